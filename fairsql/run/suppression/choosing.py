"""Which groups are hidden in each slice and in all periods as one, within a bound on the work."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fairsql.run.suppression.cells import POOLED, Group
from fairsql.run.suppression.groups import KNOWN, Slice
from fairsql.run.suppression.pattern import Pattern
from fairsql.run.suppression.solver import Mask, steps_for
from fairsql.values import TOTAL

# However many slices share the steps, each has so many, and enough for so many of its programs.
_FEWEST_STEPS, _FEWEST_PROGRAMS = 100, 6
# The coarser patterns hide every intersection that is under so many times the least size.
_COARSER = (3, 6, 12, 36, np.inf)
# A group's size is weighed by its cost, up to this, so that it outlasts others of its size.
_MOST_WEIGHT = 2


@dataclass
class Chooser:
    hidden: dict[Group, bool] = field(default_factory=dict)
    # Whether any slice has groups that were hidden only to finish within the steps.
    is_coarse: bool = False

    @property
    def of_listed_groups(self) -> dict[Group, bool]:
        return {group: is_hidden for group, is_hidden in self.hidden.items() if group.key != KNOWN}

    def protect(
        self, own: Slice, steps: float, trials: int, hidden_before: Mapping[Group, bool]
    ) -> None:
        table, steps = own.table, _enough(own, steps)
        settled = own.among(hidden_before) | table.too_small
        pattern = table.protected([settled, *_coarser(own)], steps)
        self._keep(
            own, pattern or Pattern(settled | _all_but_total(own), True), settled, steps, trials
        )

    def protect_pooled(self, own: Slice, steps: float, trials: int) -> None:
        """Each period is safe by itself already, and must stay so beside all periods as one."""
        table, steps, in_periods = own.table, _enough(own, steps), own.among(self.hidden)
        settled = in_periods | table.too_small
        pattern = table.protected([settled], steps)
        is_pooled = np.array([group.period == POOLED for group in own.groups])
        is_total = np.array([group.key == TOTAL for group in own.groups])
        if pattern and not (pattern.hidden & is_total & ~is_pooled & ~in_periods).any():
            self._keep(own, pattern, settled, steps, trials)
        else:
            # A group that is shown in every period can still be shown for all of them as one.
            self._keep(own, Pattern(in_periods | is_pooled, True), in_periods, steps, trials)

    def _keep(self, own: Slice, pattern: Pattern, settled: Mask, steps: float, trials: int) -> None:
        if pattern.is_coarse:
            hidden = own.table.without_those_that_follow(pattern.hidden, settled)
        else:
            hidden = own.table.lessened(pattern.hidden, settled, steps, trials)
        self.hidden |= zip(own.groups, hidden.tolist(), strict=True)
        self.is_coarse |= pattern.is_coarse


def _enough(own: Slice, steps: float) -> float:
    return max(steps, _FEWEST_STEPS, _FEWEST_PROGRAMS * steps_for(own.table.members))


def _coarser(own: Slice) -> Iterator[Mask]:
    """Small intersections make the most work. As ever the unknown go first, and a gap last."""
    worth = own.sizes * np.minimum(own.table.costs, _MOST_WEIGHT) / own.table.least
    for times in _COARSER:
        yield (worth < times) & own.is_intersection


def _all_but_total(own: Slice) -> Mask:
    """A pattern that needs no proof. The total goes too if it says that each group has one row."""
    is_all_at_floor = any(layer.at_floor[layer.sizes > 0].all() for layer in own.table.layers)
    return np.array([group.key != TOTAL or is_all_at_floor for group in own.groups])
