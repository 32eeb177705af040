"""Chooses the groups to hide in each slice and in the pooled periods, with bounded work."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from fairsql.run.suppression.cells import POOLED, SlicedGroup
from fairsql.run.suppression.groups import KNOWN, SliceGroups
from fairsql.run.suppression.solver import Mask, steps_for
from fairsql.values import TOTAL

# Each slice gets at least this many solver steps, and enough for this many linear programs.
_FEWEST_STEPS, _FEWEST_PROGRAMS = 100, 6
# If the steps run out, the fallback patterns hide every intersection that is smaller than each of
# these multiples of `suppress_below` in turn.
_COARSER = (3, 6, 12, 36, np.inf)
# In those patterns a group's size is multiplied by its cost of hiding, capped at this, so that a
# costly group is hidden later than others of its size.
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
        """Hides enough that each period, already safe alone, stays safe beside the pooled ones.

        `without_periods` takes values of `per`, and gives their groups with the periods pooled.
        """
        in_periods, too_small = own.among(self.hidden), own.table.too_small
        is_pooled = np.array([group.period == POOLED for group in own.groups])
        small = {(group.attribute, group.key) for group in compress(own.groups, too_small)}
        was_small = is_pooled & np.array([(g.attribute, g.key) in small for g in own.groups])
        coarser = [was_small & own.is_intersection, was_small]
        if not self._protect_from(own, in_periods | too_small, coarser):
            # A group that is shown in every period can be shown pooled too, as that is only a sum.
            self._keep_coarse(own, in_periods | is_pooled, in_periods)

        hidden = own.among(self.hidden)
        is_mostly_hidden = _is_most(hidden[is_pooled]) and _is_most(hidden[~is_pooled])
        if is_mostly_hidden and (pooled := without_periods(own.groups[0].per)):
            self._prefer_pooled(own, pooled)

    def _prefer_pooled(self, own: SliceGroups, pooled: SliceGroups) -> None:
        """Hides every single period, if at least half of the pooled groups can then be shown."""
        alone = Chooser(self.steps_of, self.most_trials)
        alone.protect(pooled, {})
        if _is_most(pooled.among(alone.hidden)):
            return
        hidden = dict.fromkeys(own.groups, True) | alone.hidden
        # A pooled count of 0 for an outcome would reveal a 0 in each of the group's small periods.
        if own.table.keeps_floors_unknown(own.among(hidden), self._steps(own)):
            self.hidden |= hidden

    def _steps(self, own: SliceGroups) -> float:
        for_programs = _FEWEST_PROGRAMS * steps_for(own.table.members)
        return max(self.steps_of(own), _FEWEST_STEPS, for_programs)

    def _protect_from(self, own: SliceGroups, settled: Mask, coarser: list[Mask]) -> bool:
        """Records a pattern that hides at least `settled`, and says whether one was proved safe."""
        table, steps = own.table, self._steps(own)
        pattern = table.protected([settled, *coarser], steps)
        if pattern and pattern.is_coarse:
            self._keep_coarse(own, pattern.hidden, settled)
        elif pattern:
            self._keep(own, table.minimised(pattern.hidden, settled, steps, self.most_trials))
        return pattern is not None

    def _keep_coarse(self, own: SliceGroups, hidden: Mask, settled: Mask) -> None:
        self.is_coarse = True
        self._keep(own, own.table.without_those_that_follow(hidden, settled))

    def _keep(self, own: SliceGroups, hidden: Mask) -> None:
        self.hidden |= zip(own.groups, hidden.tolist(), strict=True)


def _is_most(hidden: Mask) -> bool:
    return bool(2 * hidden.sum() > len(hidden))


def _coarser(own: SliceGroups) -> Iterator[Mask]:
    """Fallback patterns that hide more and more of the intersections, smallest first.

    Small intersections take the most work to protect. Size is weighted by cost, so unknown groups
    are hidden first, and groups with a gap last.
    """
    worth = own.sizes * np.minimum(own.table.costs, _MOST_WEIGHT) / own.table.least
    for times in _COARSER:
        yield (worth < times) & own.is_intersection


def _all_but_total(own: SliceGroups) -> Mask:
    """The pattern that hides every group but the total, which is safe without a proof.

    The total is hidden too if it would reveal that a figure is at its minimum in every cell, as
    when each group has one row.
    """
    is_all_at_floor = any(layer.at_floor[layer.sizes > 0].all() for layer in own.table.layers)
    return np.array([group.key != TOTAL or is_all_at_floor for group in own.groups])
