"""Which groups are hidden in each slice and in all periods as one, within a bound on the work."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from fairsql.run.suppression.cells import POOLED, SlicedGroup
from fairsql.run.suppression.groups import KNOWN, SliceGroups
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
    # A slice's allowance of steps, and how many other patterns may be tried for a cheaper one.
    steps_of: Callable[[SliceGroups], float]
    most_trials: int
    hidden: dict[SlicedGroup, bool] = field(default_factory=dict)
    # Whether any slice has groups that were hidden only to finish within the steps.
    is_coarse: bool = False

    @property
    def of_listed_groups(self) -> dict[SlicedGroup, bool]:
        return {group: is_hidden for group, is_hidden in self.hidden.items() if group.key != KNOWN}

    def protect(self, own: SliceGroups, hidden_before: Mapping[SlicedGroup, bool]) -> None:
        settled = own.among(hidden_before) | own.table.too_small
        if not self._protect_from(own, settled, list(_coarser(own))):
            self._keep_coarse(own, settled | _all_but_total(own), settled)

    def protect_pooled(
        self,
        own: SliceGroups,
        without_periods: Callable[[tuple[Hashable, ...]], SliceGroups | None],
    ) -> None:
        """Each period is safe by itself already, and must stay so beside all periods as one.

        `without_periods` gives the same rows with no period, by their values of `per`.
        """
        in_periods, too_small = own.among(self.hidden), own.table.too_small
        is_pooled = np.array([group.period == POOLED for group in own.groups])
        small = {(group.attribute, group.key) for group in compress(own.groups, too_small)}
        was_small = is_pooled & np.array([(g.attribute, g.key) in small for g in own.groups])
        coarser = [was_small & own.is_intersection, was_small]
        if not self._protect_from(own, in_periods | too_small, coarser):
            # A group that is shown in every period can still be shown for all of them as one.
            self._keep_coarse(own, in_periods | is_pooled, in_periods)

        hidden = own.among(self.hidden)
        is_mostly_hidden = _is_most(hidden[is_pooled]) and _is_most(hidden[~is_pooled])
        if is_mostly_hidden and (pooled := without_periods(own.groups[0].per)):
            self._prefer_pooled(own, pooled)

    def _prefer_pooled(self, own: SliceGroups, pooled: SliceGroups) -> None:
        """Hide every period, if that lets the main findings of all periods as one be shown."""
        alone = Chooser(self.steps_of, self.most_trials)
        alone.protect(pooled, {})
        if _is_most(pooled.among(alone.hidden)):
            return
        hidden = dict.fromkeys(own.groups, True) | alone.hidden
        # That nobody in a group has an outcome would also tell of the group's small periods.
        if own.table.keeps_floors_unknown(own.among(hidden), self._steps(own)):
            self.hidden |= hidden

    def _steps(self, own: SliceGroups) -> float:
        for_programs = _FEWEST_PROGRAMS * steps_for(own.table.members)
        return max(self.steps_of(own), _FEWEST_STEPS, for_programs)

    def _protect_from(self, own: SliceGroups, settled: Mask, coarser: list[Mask]) -> bool:
        """Whether a pattern was proved safe within the steps."""
        table, steps = own.table, self._steps(own)
        pattern = table.protected([settled, *coarser], steps)
        if pattern and pattern.is_coarse:
            self._keep_coarse(own, pattern.hidden, settled)
        elif pattern:
            self._keep(own, table.lessened(pattern.hidden, settled, steps, self.most_trials))
        return pattern is not None

    def _keep_coarse(self, own: SliceGroups, hidden: Mask, settled: Mask) -> None:
        self.is_coarse = True
        self._keep(own, own.table.without_those_that_follow(hidden, settled))

    def _keep(self, own: SliceGroups, hidden: Mask) -> None:
        self.hidden |= zip(own.groups, hidden.tolist(), strict=True)


def _is_most(hidden: Mask) -> bool:
    return bool(2 * hidden.sum() > len(hidden))


def _coarser(own: SliceGroups) -> Iterator[Mask]:
    """Small intersections make the most work. As ever the unknown go first, and a gap last."""
    worth = own.sizes * np.minimum(own.table.costs, _MOST_WEIGHT) / own.table.least
    for times in _COARSER:
        yield (worth < times) & own.is_intersection


def _all_but_total(own: SliceGroups) -> Mask:
    """A pattern that needs no proof. The total goes too if it says that each group has one row."""
    is_all_at_floor = any(layer.at_floor[layer.sizes > 0].all() for layer in own.table.layers)
    return np.array([group.key != TOTAL or is_all_at_floor for group in own.groups])
