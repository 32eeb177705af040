"""Chooses the groups to hide: the small ones, and few enough others that those don't follow.

To find the very fewest is NP-hard. This hides the cheapest groups that protect each exposed cell in
turn, and shows again every one that proves needless. It then tries to do without each of the rest.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairsql.run.suppression.inference import (
    SLACK,
    Change,
    Layer,
    Mask,
    Numbers,
    Reader,
    is_moved,
    solved,
)

# Beside a group's cost of about 1, these only choose among changes that hide as much.
_MOVING, _MOVING_AT_FLOOR = 0.001, 0.1

# A group that is to be done without costs this much more.
_AVOIDED = 10


@dataclass(frozen=True)
class CrossTable:
    # A row for each group, with 1 for each cell that it holds.
    members: sparse.csr_array
    costs: Numbers
    # For each group, the total that its figures give away, or itself.
    totals: NDArray[np.intp]
    layers: Sequence[Layer]
    least: float
    # To save time: the latest changes that the reader can't rule out, and the cell that each group
    # was hidden for, which is the likeliest to be exposed without it.
    _changes: deque[Change] = field(default_factory=lambda: deque(maxlen=500))
    _causes: dict[int, int] = field(default_factory=dict)

    def hidden(self, settled: Mask, most_trials: int) -> Mask:
        """The groups to hide, which include those that are settled."""
        for layer in self.layers:
            sizes = self.members @ layer.sizes
            settled = settled | ((sizes > 0) & (sizes < self.least - SLACK))
        settled = self._with_parts(settled)
        hidden = self._pruned(self._protected(settled), settled)
        for group in self._costliest_first(hidden & ~settled)[:most_trials]:
            is_it = np.arange(len(hidden)) == group
            if (hidden & is_it).any():
                avoiding = replace(self, costs=self.costs + _AVOIDED * is_it)
                other = avoiding._pruned(avoiding._protected(hidden & ~is_it), settled)
                if self.costs @ other < self.costs @ hidden - SLACK:
                    hidden = other
        return hidden

    def _costliest_first(self, groups: Mask) -> list[int]:
        return sorted(map(int, np.flatnonzero(groups)), key=lambda group: -self.costs[group])

    def _protected(self, hidden: Mask) -> Mask:
        hidden = self._with_parts(hidden)
        while exposed := next(self._exposed(hidden), None):
            before, hidden = hidden, self._protecting(hidden, *exposed)
            assert hidden.sum() > before.sum(), "an exposed cell was left as it was"
            self._causes.update(
                dict.fromkeys(np.flatnonzero(hidden & ~before).tolist(), exposed[1])
            )
        return hidden

    def _pruned(self, hidden: Mask, settled: Mask) -> Mask:
        for group in self._costliest_first(hidden & ~settled):
            fewer = self._with_parts(hidden & (np.arange(len(hidden)) != group))
            if not (fewer[group] or any(self._exposed(fewer, self._causes.get(group)))):
                hidden = fewer
        return hidden

    def _reader(self, hidden: Mask) -> Reader:
        return Reader(self.members, hidden, self.least, self._changes)

    def _exposed(self, hidden: Mask, first: int | None = None) -> Iterator[tuple[Layer, int]]:
        is_first, reader = np.arange(self.members.shape[1]) == first, self._reader(hidden)
        if first is not None:
            yield from reader.exposed(self.layers, is_first)
        yield from reader.exposed(self.layers, ~is_first)

    def _with_parts(self, hidden: Mask) -> Mask:
        return hidden | hidden[self.totals] | hidden[self.totals[self.totals]]

    def _protecting(self, hidden: Mask, layer: Layer, cell: int) -> Mask:
        lacking = self.least - layer.sizes[cell]
        hidden, moved = self._raising(hidden, layer, cell, lacking, layer.sizes)
        room = np.where(layer.at_floor | (layer.sizes == 0), 0, np.inf)
        for pinned in np.flatnonzero(moved & self._reader(hidden).pinned(layer)):
            hidden, _ = self._raising(hidden, layer, int(pinned), 1, room)
        return hidden

    def _raising(
        self, hidden: Mask, layer: Layer, cell: int, rise: float, room: Numbers
    ) -> tuple[Mask, Mask]:
        """Hide what the cheapest such rise would change, where each cell can fall by its `room`."""
        shown, n_cells = self.members[~hidden], len(room)
        each = sparse.eye_array(shown.shape[0])
        moving = np.where(layer.at_floor, _MOVING_AT_FLOOR, _MOVING)
        costs = np.r_[moving, moving, self.costs[~hidden], self.costs[~hidden]]
        # The rises and falls of the cells, and then those of the shown groups.
        lower, upper = np.zeros(len(costs)), np.full(len(costs), np.inf)
        upper[: 2 * n_cells] = np.r_[np.where(layer.sizes > 0, np.inf, 0), room]
        lower[cell], upper[n_cells + cell] = rise, 0
        sums = sparse.hstack([shown, -shown, -each, each], format="csr")
        found = solved(costs, sums, lower, upper)
        change = found[:n_cells] - found[n_cells : 2 * n_cells]
        return self._with_parts(hidden | is_moved(self.members @ change)), is_moved(change)
