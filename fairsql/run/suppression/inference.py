"""What a reader can work out about the cells from the groups that are shown.

The reader is assumed to know which cells are empty. The reader can't rule out any change to the
cells that leaves the sum of every shown group as it is. If such a change can raise a small cell to
the least size (`suppress_below`), then no small set of cells that contains it has a known sum. So
one linear program for each small cell covers all the sets.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from fairsql.run.suppression.solver import SLACK, Mask, Numbers, Solver, steps_for

# Examining a layer counts as this share of a linear program's steps, even if it needs no program.
_SHARE_FOR_A_LOOK = 0.05


@dataclass(frozen=True)
class Layer:
    """One kind of figure, such as the false positives or the rows behind a mean."""

    # The rows in each cell, or 0 where the cell has no part in the figure.
    sizes: Numbers
    # The cells in which the figure is at its floor, its lowest possible value (usually 0).
    at_floor: Mask
    # The groups for which the reader must not learn even that the figure is at its floor.
    guarded: Mask


def is_moved(change: Numbers) -> Mask:
    return np.abs(change) > SLACK


def follows(shown: sparse.csr_array, sets: sparse.csr_array) -> Mask:
    """Whether the sum of each of these sets of cells can be worked out from the shown sums.

    A sum can be worked out if it is unaffected by every change that preserves the shown sums. Two
    random such changes are tested, since a random one almost surely moves any sum that can move.
    """
    found, chance = np.ones(sets.shape[0], bool), np.random.default_rng(0)
    for change in chance.normal(size=(2, sets.shape[1])):
        explained = shown.T @ lsqr(shown.T, change, atol=1e-14, btol=1e-14, iter_lim=5_000)[0]
        found &= ~is_moved(sets @ (change - explained))
    return found


@dataclass(frozen=True)
class Change:
    """A change to some cells that a reader can't rule out for as long as `groups` are hidden."""

    cells: NDArray[np.intp]
    amounts: Numbers
    groups: NDArray[np.intp]

    @classmethod
    def of(cls, change: Numbers, members: sparse.csr_array) -> Change:
        cells, groups = (np.flatnonzero(is_moved(x)) for x in (change, members @ change))
        return cls(cells, change[cells], groups)


class TableReader:
    """Someone who sees the groups that are not hidden, and reasons about the cells."""

    def __init__(
        self,
        members: sparse.csr_array,
        hidden: Mask,
        least: float,
        changes: deque[Change],
        solver: Solver,
    ) -> None:
        self._members, self._hidden, self._shown = members, hidden, members[~hidden]
        self._least, self._changes, self._solver = least, changes, solver
        self._holders = self._shown.T

    def exposed(self, layer: Layer, only: int | None = None) -> list[int]:
        """Cells that may be in a small set whose figure can be worked out. Empty if none is.

        The result is every cell that subtraction exposes, or else the first that a linear program
        finds. With `only`, the programs that test a cell's size are run for that cell alone.
        """
        self._solver.spend(_SHARE_FOR_A_LOOK * steps_for(self._members))
        pinned, is_present = self.pinned(layer), layer.sizes > 0
        found = [
            next(int(i) for i in self._members[[group]].indices if is_present[i])
            for group in np.flatnonzero(self.disclosed(layer, pinned))
        ]
        free = self._undetermined(is_present & ~pinned)
        is_small = is_present & ~pinned & (layer.sizes < self._least - SLACK)
        found += np.flatnonzero(is_small & ~free).tolist()
        if only is not None:
            is_small &= np.arange(len(free)) == only
        return list(dict.fromkeys(found or islice(self._capped(layer.sizes, free, is_small), 1)))

    def disclosed(self, layer: Layer, pinned: Mask) -> Mask:
        """The guarded groups in which the figure can be shown to be at the floor."""
        is_open = (layer.sizes > 0) & ~pinned
        return np.asarray(layer.guarded & (self._members @ is_open.astype(float) == 0))

    def pinned(self, layer: Layer) -> Mask:
        """The cells that a reader can prove to be at the floor, given that none is below it."""
        if not layer.at_floor.any():
            return layer.at_floor
        free = self._undetermined(layer.sizes > 0)
        # A cell at the floor is not pinned if another cell in the same shown groups is above the
        # floor, since rows could move from that cell to this one.
        at_floor = layer.at_floor & ~(free & (self._among_alike(free & ~layer.at_floor) > 0))
        for change in self._possible(free):
            signs = np.sign(change.amounts[at_floor[change.cells]])
            if abs(signs.sum()) == len(signs):
                at_floor[change.cells] = False
        doubtful = free & at_floor
        pinned, n_doubtful = at_floor & ~free, int(doubtful.sum())
        if n_doubtful:
            # A change can be scaled up, so one solution lifts by 1 every cell that can be lifted.
            cells = np.r_[np.flatnonzero(doubtful), np.flatnonzero(free)]
            others = np.where(at_floor[free], 0, -np.inf)
            lifts = self._solver.cheapest(
                np.r_[-np.ones(n_doubtful), np.zeros(len(others))],
                self._shown[:, cells],
                np.r_[np.zeros(n_doubtful), others],
                np.r_[np.ones(n_doubtful), np.full(len(others), np.inf)],
            )
            pinned[doubtful] = lifts[:n_doubtful] < 0.5
            lifting = np.bincount(cells, lifts, len(free)).astype(float)
            self._changes.append(Change.of(lifting, self._members))
        return pinned

    @cached_property
    def _kinds(self) -> NDArray[np.intp]:
        """A label for each cell. Cells that are in the same shown groups get the same label."""
        marks = np.random.default_rng(0).integers(2**52, size=self._shown.shape[0])
        return np.unique(self._holders.astype(np.int64) @ marks, return_inverse=True)[1]

    def _among_alike(self, values: Numbers | Mask) -> Numbers:
        """For each cell, the sum of `values` over the cells in exactly the same shown groups."""
        return np.bincount(self._kinds, values)[self._kinds].astype(float)

    def _possible(self, free: Mask) -> Iterator[Change]:
        """The changes found so far that move only these cells, and no shown group."""
        return (c for c in self._changes if self._hidden[c.groups].all() and free[c.cells].all())

    def _undetermined(self, free: Mask) -> Mask:
        """The free cells that plain subtraction does not give. Only they need a linear program."""
        while (alone := self._shown @ free.astype(float) == 1).any():
            free = free & (self._holders @ alone.astype(float) == 0)
        return free

    def _capped(self, sizes: Numbers, free: Mask, is_small: Mask) -> Iterator[int]:
        """The small cells that a reader can prove to be under the least size."""
        waiting = is_small & (self._among_alike(sizes * free) < self._least - SLACK)
        for change in self._possible(free):
            if not waiting.any():
                break
            waiting[self._raised_by(change, sizes)] = False
        while waiting.any():
            # One program that raises all the waiting cells clears many of them. If it clears none,
            # the first is tried alone.
            raised, first = self._raised(sizes, free, waiting), int(waiting.argmax())
            if not (raised & waiting).any():
                if waiting.sum() > 1:
                    raised = self._raised(sizes, free, np.arange(len(sizes)) == first)
                if not raised[first]:
                    yield first
                raised[first] = True
            waiting &= self._among_alike(raised) == 0

    def _raised_by(self, change: Change, sizes: Numbers) -> NDArray[np.intp]:
        """The cells that reach the least size if the change is scaled up fully, in either sign."""
        before, is_raised = sizes[change.cells], np.zeros(len(change.cells), bool)
        for amounts in (change.amounts, -change.amounts):
            falls = amounts < 0
            scale = np.min(before[falls] / -amounts[falls], initial=self._least / SLACK)
            is_raised |= before + scale * amounts >= self._least - SLACK
        return change.cells[is_raised]

    def _raised(self, sizes: Numbers, free: Mask, wanted: Mask) -> Mask:
        """The cells that reach the least size when a program raises the `wanted` ones toward it."""
        change, lacking = np.zeros(len(sizes)), self._least - sizes
        upper = np.where(wanted, lacking, np.inf)
        gains = wanted[free] / np.maximum(lacking[free], 1)
        sums = self._shown[:, free]
        change[free] = self._solver.cheapest(-gains, sums, -sizes[free], upper[free])
        self._changes.append(Change.of(change, self._members))
        return free & (change >= lacking - SLACK)
