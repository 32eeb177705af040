"""What a reader can work out about the cells from the groups that are shown.

The reader is taken to know which cells are empty. A change to the cells that leaves every shown
group's sum alone is one that the reader can't rule out. If such a change brings a small cell up to
the least size, no smaller set that holds the cell can have a known sum. So one linear program for
each small cell answers for all the sets.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]
SLACK = 1e-6


@dataclass(frozen=True)
class Layer:
    """One kind of figure, such as the false positives or the rows behind a mean."""

    # The rows in each cell, or 0 where the cell has no part in the figure.
    sizes: Numbers
    # The cells in which the figure is as low as it can be, so that it can only be higher.
    at_floor: Mask
    # The groups in which even that must not follow.
    guarded: Mask


def solved(costs: Numbers, sums: sparse.csr_array, lower: Numbers, upper: Numbers) -> Numbers:
    """The cheapest values within the bounds that leave each of these sums at 0."""
    bounds = np.column_stack([lower, upper])
    result = linprog(costs, A_eq=sums, b_eq=np.zeros(sums.shape[0]), bounds=bounds)
    assert result.success, result.message
    return np.asarray(result.x)


def is_moved(change: Numbers) -> Mask:
    return np.abs(change) > SLACK


@dataclass(frozen=True)
class Change:
    """One that was found to bring some cells up to the least size, and may serve again."""

    cells: NDArray[np.intp]
    sizes_before: Numbers
    groups: NDArray[np.intp]
    raised: NDArray[np.intp]


class Reader:
    def __init__(
        self, members: sparse.csr_array, hidden: Mask, least: float, changes: deque[Change]
    ) -> None:
        self._members, self._hidden, self._shown = members, hidden, members[~hidden]
        self._least, self._changes = least, changes

    def exposed(self, layers: Sequence[Layer], among: Mask) -> Iterator[tuple[Layer, int]]:
        """Each of these cells that may be part of a small set whose figure follows."""
        for layer in layers:
            pinned, is_present = self.pinned(layer), layer.sizes > 0
            is_told = self._members @ (is_present & ~pinned).astype(float) == 0
            for group in np.flatnonzero(layer.guarded & is_told):
                yield layer, next(int(i) for i in self._members[[group]].indices if is_present[i])
            free = self._undetermined(is_present & ~pinned)
            is_small = among & is_present & ~pinned & (layer.sizes < self._least - SLACK)
            yield from ((layer, cell) for cell in self._capped(layer.sizes, free, is_small))

    def pinned(self, layer: Layer) -> Mask:
        """The cells that can be shown to be at the floor, as no figure is below it."""
        free = self._undetermined(layer.sizes > 0)
        doubtful = free & layer.at_floor
        pinned, n_doubtful = layer.at_floor & ~free, int(doubtful.sum())
        if n_doubtful:
            # A change can be scaled up, so one solution lifts by 1 every cell that can be lifted.
            sums = sparse.hstack([self._shown[:, doubtful], self._shown[:, free]], format="csr")
            others = np.where(layer.at_floor[free], 0, -np.inf)
            lifts = solved(
                np.r_[-np.ones(n_doubtful), np.zeros(len(others))],
                sums,
                np.r_[np.zeros(n_doubtful), others],
                np.r_[np.ones(n_doubtful), np.full(len(others), np.inf)],
            )
            pinned[doubtful] = lifts[:n_doubtful] < 0.5
        return pinned

    def _undetermined(self, free: Mask) -> Mask:
        """Without the cells that plain subtraction gives, which spares most of the programs."""
        while (alone := self._shown @ free.astype(float) == 1).any():
            free = free & (self._shown.T @ alone.astype(float) == 0)
        return free

    def _capped(self, sizes: Numbers, free: Mask, is_small: Mask) -> Iterator[int]:
        """The small cells that can't be as large as the least size."""
        yield from map(int, np.flatnonzero(is_small & ~free))
        waiting = is_small & free
        for change in self._changes:
            fits = self._hidden[change.groups].all() and free[change.cells].all()
            if fits and np.array_equal(sizes[change.cells], change.sizes_before):
                waiting[change.raised] = False
        while waiting.any():
            # Raising them all at once settles many. Where it settles none, the first goes alone.
            raised, first = self._raised(sizes, free, waiting), int(waiting.argmax())
            if not (raised & waiting).any():
                raised = self._raised(sizes, free, np.arange(len(sizes)) == first)
                if not raised[first]:
                    yield first
                raised[first] = True
            waiting &= ~raised

    def _raised(self, sizes: Numbers, free: Mask, wanted: Mask) -> Mask:
        """The cells that reach the least size, in a change that raises those wanted toward it."""
        change, lacking = np.zeros(len(sizes)), self._least - sizes
        upper = np.where(wanted, lacking, np.inf)
        gains = wanted[free] / np.maximum(lacking[free], 1)
        change[free] = solved(-gains, self._shown[:, free], -sizes[free], upper[free])
        raised = free & (change >= lacking - SLACK)
        cells, groups = (np.flatnonzero(is_moved(x)) for x in (change, self._members @ change))
        self._changes.append(
            Change(cells, sizes[cells], groups, np.flatnonzero(raised & (lacking > 0)))
        )
        return raised
