"""Chooses the groups to hide: the small ones, and enough others to protect the small ones.

Finding the smallest such set is NP-hard, so this is a greedy search. It hides the cheapest groups
that protect each exposed cell in turn, and then shows again any that proves needless. Last, it
tries to replace each remaining group with cheaper ones.

Each phase has an allowance of solver steps. If protection runs out of steps, it continues from a
coarser pattern, which hides more and so leaves fewer sums to reason about.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairsql.run.suppression.inference import Change, Layer, TableReader, follows, is_moved
from fairsql.run.suppression.solver import SLACK, Mask, Numbers, OutOfStepsError, Solver

# What it costs to move a cell. A group costs about 1, so these only break ties between changes.
_MOVING, _MOVING_AT_FLOOR = 0.001, 0.1

# In a trial of a pattern that shows some group, hiding that group costs this much more.
_AVOIDED = 10
# The first starting pattern hides the least, and the last is the last chance, so each of the two
# has this many times the usual steps.
_MORE_ALLOWANCES = 3
# Protecting cells one by one hides the least, but takes a linear program for each. So one more cell
# is protected at a time for every so many cells in the table.
_CELLS_FOR_ONE_MORE = 30


class Pattern(NamedTuple):
    hidden: Mask
    # Whether groups were hidden only to finish within the steps.
    is_coarse: bool


@dataclass(frozen=True)
class CrossTable:
    """The groups of a slice as sums of cells. A pattern is a mask of the hidden groups."""

    # A row for each group, with 1 for each cell that it holds.
    members: sparse.csr_array
    costs: Numbers
    # For each group, the index of the total that showing it would reveal. A slice's total has its
    # own index.
    totals: NDArray[np.intp]
    layers: Sequence[Layer]
    least: float
    solver: Solver
    # To save time: the latest changes that the reader can't rule out, and the layer and cell that
    # each group was hidden for, which is the likeliest to be exposed without it.
    _changes: deque[Change] = field(default_factory=lambda: deque(maxlen=500))
    _causes: dict[int, tuple[Layer, int]] = field(default_factory=dict)

    @property
    def too_small(self) -> Mask:
        """The groups that have too few rows behind some figure."""
        sizes = np.array([self.members @ layer.sizes for layer in self.layers])
        return np.asarray(((sizes > 0) & (sizes < self.least - SLACK)).any(axis=0))

    def protected(self, starts: Sequence[Mask], steps: float) -> Pattern | None:
        """A safe pattern, or None. If the steps run out, the next, coarser start is tried."""
        hidden, waiting = starts[0], deque(self.layers)
        for number, start in enumerate(starts):
            is_between = 0 < number < len(starts) - 1
            self.solver.allow(steps if is_between else steps * _MORE_ALLOWANCES)
            # Hiding more never exposes a cell, so the layers already proved safe stay safe.
            hidden = self._with_parts(hidden | start)
            with suppress(OutOfStepsError):
                while waiting:
                    for more in self._protected(hidden, waiting[0]):
                        hidden = more
                    waiting.popleft()
                return Pattern(hidden, is_coarse=number > 0)
        return None

    def minimised(self, hidden: Mask, settled: Mask, steps: float, most_trials: int) -> Mask:
        """A pattern as safe as this one, and as cheap as the steps can find."""
        self.solver.allow(steps)
        settled = self._with_parts(settled)
        try:
            for fewer in self._pruned(hidden, settled):
                hidden = fewer
        except OutOfStepsError:
            return self.without_those_that_follow(hidden, settled)
        with suppress(OutOfStepsError):
            for group in self._costliest_first(hidden & ~settled)[:most_trials]:
                hidden = self._avoiding(group, hidden, settled) if hidden[group] else hidden
        return hidden

    def without_those_that_follow(self, hidden: Mask, settled: Mask) -> Mask:
        """The pattern, but showing each group that the shown ones give by subtraction anyway."""
        is_given = follows(self.members[~hidden], self.members)
        return self._with_parts(hidden & (settled | ~is_given))

    def keeps_floors_unknown(self, hidden: Mask, steps: float) -> bool:
        """Whether no small group can be shown to lack an outcome, or to have a single row."""
        self.solver.allow(steps * _MORE_ALLOWANCES)
        reader = self._reader(hidden)
        with suppress(OutOfStepsError):
            return not any(
                reader.disclosed(each, reader.pinned(each)).any() for each in self.layers
            )
        return False

    def _avoiding(self, group: int, hidden: Mask, settled: Mask) -> Mask:
        is_avoided = np.arange(len(hidden)) == group
        avoiding = replace(self, costs=self.costs + np.where(is_avoided, _AVOIDED, 0))
        other = self._with_parts(hidden & ~is_avoided)
        for layer in self.layers:
            *_, other = avoiding._protected(other, layer)
        *_, other = avoiding._pruned(other, settled)
        return other if self.costs @ other < self.costs @ hidden - SLACK else hidden

    def _costliest_first(self, groups: Mask) -> list[int]:
        return sorted(map(int, np.flatnonzero(groups)), key=lambda group: -self.costs[group])

    def _protected(self, hidden: Mask, layer: Layer) -> Iterator[Mask]:
        """Yields this pattern, and then patterns that hide more, until the layer is safe."""
        yield hidden
        while cells := self._next_to_protect(hidden, layer):
            before, hidden = hidden, self._protecting(hidden, layer, cells)
            assert hidden.sum() > before.sum(), "an exposed cell was left as it was"
            added = np.flatnonzero(hidden & ~before).tolist()
            self._causes.update(dict.fromkeys(added, (layer, cells[0])))
            yield hidden

    def _next_to_protect(self, hidden: Mask, layer: Layer) -> list[int]:
        """An exposed cell, and in a large table others whose groups have rows to spare."""
        most = 1 + len(layer.sizes) // _CELLS_FOR_ONE_MORE
        exposed = self._reader(hidden).exposed(layer)[:most]
        cells, spare = exposed[:1], self.members @ layer.sizes / 2
        for cell in exposed[1:]:
            wanted = np.bincount([*cells, cell], minlength=len(layer.sizes)) * self.least
            is_short = self.members @ wanted > np.maximum(spare, self.least)
            if not is_short[~hidden].any():
                cells.append(cell)
        return cells

    def _pruned(self, hidden: Mask, settled: Mask) -> Iterator[Mask]:
        """Yields this pattern, and then a new one each time a group proves safe to show."""
        yield hidden
        for group in self._costliest_first(hidden & ~settled):
            fewer = self._with_parts(hidden & (np.arange(len(hidden)) != group))
            if not fewer[group] and self._is_safe(fewer, group):
                hidden = fewer
                yield hidden

    def _reader(self, hidden: Mask) -> TableReader:
        return TableReader(self.members, hidden, self.least, self._changes, self.solver)

    def _is_safe(self, hidden: Mask, shown_again: int) -> bool:
        reader = self._reader(hidden)
        if shown_again in self._causes and reader.exposed(*self._causes[shown_again]):
            return False
        return not any(reader.exposed(layer) for layer in self.layers)

    def _with_parts(self, hidden: Mask) -> Mask:
        return hidden | hidden[self.totals] | hidden[self.totals[self.totals]]

    def _protecting(self, hidden: Mask, layer: Layer, cells: list[int]) -> Mask:
        rises = np.zeros(len(layer.sizes))
        rises[cells] = self.least - layer.sizes[cells]
        hidden, moved = self._raising(hidden, layer, rises, layer.sizes)
        if (moved & layer.at_floor).any():
            pinned = moved & self._reader(hidden).pinned(layer)
            if pinned.any():
                room = np.where(layer.at_floor | (layer.sizes == 0), 0, np.inf)
                hidden, _ = self._raising(hidden, layer, pinned.astype(float), room)
        return hidden

    def _raising(
        self, hidden: Mask, layer: Layer, rises: Numbers, room: Numbers
    ) -> tuple[Mask, Mask]:
        """Hides the cheapest groups that let the cells rise by `rises` without it showing.

        Each other cell may fall by up to its `room`. Returns the pattern, and the cells that moved.
        """
        shown, n_cells = self.members[~hidden], len(room)
        moving = np.where(layer.at_floor, _MOVING_AT_FLOOR, _MOVING)
        costs = np.r_[moving, moving, self.costs[~hidden], self.costs[~hidden]]
        # The variables are the cells' rises, their falls, and then the same for the shown groups.
        lower, upper = np.zeros(len(costs)), np.full(len(costs), np.inf)
        upper[: 2 * n_cells] = np.r_[np.where(layer.sizes > 0, np.inf, 0), np.where(rises, 0, room)]
        lower[:n_cells] = rises
        each = sparse.eye_array(shown.shape[0], format="csr")
        sums = sparse.hstack([shown, -shown, -each, each], format="csr")
        found = self.solver.cheapest(costs, sums, lower, upper)
        change = found[:n_cells] - found[n_cells : 2 * n_cells]
        self._changes.append(Change.of(change, self.members))
        return self._with_parts(hidden | is_moved(self.members @ change)), is_moved(change)
