"""What becomes of one gap in a later model, seen from the side of the group that is worse off."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from fairsql.export.gaps import Gap
from fairsql.export.quantities import Quantities
from fairsql.export.text import decimals, group_title
from fairsql.metrics import Scale
from fairsql.plan.reasons import UNBOUNDED_RATIO
from fairsql.run.local_database import Record

_ENDS = ("", "_low", "_high")
# The intermediate columns that are read, in addition to the published ones of `changes`.
WORKING = (
    *("reference_value", "first_reference_value", "difference", "first_difference"),
    *("difference_low", "difference_high"),
    *(f"turned_ratio_change{end}" for end in _ENDS),
)


class Fate(Enum):
    """What happens to a gap. Each value has a verb and an adjective for it."""

    NARROWS = "narrows", "narrower"
    CROSSES = "narrows, and changes sides", "narrower on the other side"
    REVERSES = "reverses", "reversed"
    WIDENS = "widens", "wider"
    UNCLEAR = "shows no clear change", "not clearly changed"
    UNKNOWN = "can't be compared", "not comparable"


def step(estimate: float | None, low: float | None, high: float | None) -> float:
    """Roughly the smallest change that can be detected: half the width of the interval."""
    return abs(estimate or 0) if low is None or high is None else (high - low) / 2


@dataclass(frozen=True)
class GapChange:
    gap: Gap
    row: Record

    def _figures(self, column: str) -> list[float | None]:
        return [self.row.get(column + end) for end in _ENDS]

    @property
    def _is_own_value(self) -> bool:
        return self.gap.metric.scale is Scale.VALUE

    @property
    def _is_on_ratio(self) -> bool:
        return any(limit.column == "ratio" for limit in self.gap.limits)

    @property
    def _loses_its_bound(self) -> bool:
        """Whether one rate falls to 0, so that the ratio is infinite even if the gap narrows."""
        return self._is_on_ratio and not self._ratio_change and self._pairs[1].count(0) == 1

    @property
    def why_unknown(self) -> str:
        is_known = self._difference_change[0] is not None
        return (
            UNBOUNDED_RATIO if is_known else str(self.row.get("reason") or "it is undefined there")
        )

    @cached_property
    def _ratio_change(self) -> list[float | None] | None:
        """The ratio's change and its bounds, if the ratio is judged and finite in both models."""
        figures = self._figures(
            "turned_ratio_change" if self.gap.reference_is_worse_off else "ratio_change"
        )
        has_ratio = self.row.get("ratio_change") is not None and None not in figures
        return figures if self._is_on_ratio and has_ratio else None

    @cached_property
    def _difference_change(self) -> list[float | None]:
        figures = self._figures("change" if self._is_own_value else "difference_change")
        if self._is_own_value or not self.gap.reference_is_worse_off:
            return figures
        return [None if figures[i] is None else -(figures[i] or 0) for i in (0, 2, 1)]

    @cached_property
    def fate(self) -> Fate:
        change, low, high = self._ratio_change or self._difference_change
        if change is None or self._loses_its_bound:
            return Fate.UNKNOWN
        if self.gap.question.rules.decide_by == "estimate":
            low = high = change
        if low is None or high is None or (low <= 1e-12 and high >= -1e-12):
            return Fate.UNCLEAR
        if self._is_own_value:
            return Fate.NARROWS if change < 0 else Fate.WIDENS
        if self.row["first_difference"] * self.row["difference"] < 0:
            return self._across()
        before = self.row["first_difference"] * (-1 if self.gap.reference_is_worse_off else 1)
        return Fate.NARROWS if before * change < 0 else Fate.WIDENS

    def _across(self) -> Fate:
        """The fate of a gap whose estimate has changed sign, which may be only by chance."""
        before, after = (
            abs((math.log(own / other) if own else math.inf) if self._ratio_change else own - other)
            for own, other in self._pairs
        )
        if after >= before - 1e-12:
            return Fate.REVERSES
        is_shown = (self.row["difference_low"] or 0) * (self.row["difference_high"] or 0) > 0
        return Fate.CROSSES if is_shown else Fate.NARROWS

    @property
    def _pairs(self) -> list[tuple[float, float]]:
        """The two sides' values in the first model, and in this one."""
        (_, *own), (_, *other) = self._sides
        return list(zip(own, other, strict=True))

    @property
    def _units(self) -> Quantities:
        return Quantities(self.gap.metric, step(*self._difference_change))

    @property
    def _sides(self) -> list[tuple[str, float, float]]:
        """Each side's name, and its values in the two models."""
        row, names = self.row, {"value": "group_name", "reference_value": "reference_group"}
        sides = [
            (group_title(self.gap.row["attribute"], row[n]), row[f"first_{x}"], row[x])
            for x, n in names.items()
        ]
        return sides[::-1] if self.gap.reference_is_worse_off else sides

    @property
    def _ratio_places(self) -> int:
        return min(max(decimals(step(*self._ratio_change or (0, 0, 0))) - 1, 2), 6)

    def sizes(self) -> str:
        units = self._units
        if self._is_own_value:
            return (
                f"from {units.value(self.row['first_value'])} to {units.value(self.row['value'])}"
            )
        if self._ratio_change:
            before, after = (f"{a / b:.{self._ratio_places}f}" for a, b in self._pairs)
            return f"from a ratio of {before} to {after}"
        was, now = (a - b for a, b in self._pairs)
        return f"from {units.signed(was)} to {units.change(now)}"

    def evidence(self) -> str:
        """The change with both groups' values, since a gap also narrows if the better off lose."""
        (change, *ends), units = self._difference_change, self._units
        if change is None:
            return ""
        size, bounds = units.change(change), units.interval(*ends)
        if self._ratio_change:
            size, low, high = (f"{x:+z.{self._ratio_places}f}" for x in self._ratio_change)
            bounds = f"{low} to {high}"
        what = (
            "It" if self._is_own_value else "The ratio" if self._ratio_change else "The difference"
        )
        pairing = "paired" if self.row["paired"] else "not paired"
        text = f"{what} changes by {size} ({bounds}, {pairing})."
        if self._is_own_value:
            return text
        own, other = (
            f"from {units.value(before)} to {units.value(after)} for {name}"
            for name, before, after in self._sides
        )
        return f"{text} The {self.gap.metric.title} goes {own}, and {other}."
