"""The tolerated range of each comparison. The SQL's verdicts and the reports both use it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairsql.metrics import Metric, Scale
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.own_limits import within_share
from fairsql.spec.parts import Rules, ratio_limits

# For a metric that has no ratio.
_DEFAULT_MAX_DIFFERENCE = 0.1
_DEFAULT_MAX_STANDARDIZED = 0.2
# An amount must by default also be within this share of the reference's mean.
_DEFAULT_MAX_SHARE = 0.05
# For each scale, the column of `disparities` that a limit on the gap applies to.
GAP_COLUMNS = {
    Scale.RATIO: "difference",
    Scale.DIFFERENCE: "difference",
    Scale.STANDARDIZED: "standardized_difference",
    Scale.VALUE: "value",
}


class Limit(NamedTuple):
    """A column of `disparities` that is judged, and the range that is tolerated."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class Tolerance:
    """A comparison must be within each limit that it has."""

    scale: Scale
    ratios: tuple[float, float] | None = None
    # The largest tolerated absolute gap. If it is None for a calibration metric, the limit is a
    # quarter of the base rate, or of one minus the base rate if that is smaller.
    max_gap: float | None = None
    # Whether the limits on the ratio hold only where there is one, as an amount's default does.
    needs_ratio: bool = False

    @property
    def is_of_base_rate(self) -> bool:
        return self.scale is Scale.VALUE and self.max_gap is None

    @property
    def limits(self) -> list[Limit]:
        """The limits on the gap to the reference. Calibration has none: its value is judged."""
        found = [Limit("ratio", *self.ratios)] if self.ratios else []
        if self.max_gap is not None and self.scale is not Scale.VALUE:
            found.append(Limit(GAP_COLUMNS[self.scale], -self.max_gap, self.max_gap))
        return found

    def limits_of(self, metric: Metric, row: Mapping[str, Any]) -> list[Limit]:
        """The limits that held for this comparison. A mean that may be 0 or less has no ratio."""
        if not (self.ratios and metric.has_own_units and row["ratio"] is None):
            return self.limits
        others, size = self.limits[1:], abs(row["reference_value"] or 0)
        in_units = Limit("difference", *((ratio - 1) * size for ratio in self.ratios))
        return others if self.needs_ratio else [in_units, *others]


def tolerance_of(rules: Rules, metric: Metric) -> Tolerance:
    if metric.scale is Scale.VALUE:
        return Tolerance(metric.scale, max_gap=rules.max_calibration_error)
    if metric.scale is Scale.STANDARDIZED:
        if (deviations := rules.max_standardized_difference) is not None:
            return Tolerance(metric.scale, metric.ratios, deviations)
        ratios = within_share(_DEFAULT_MAX_SHARE) if metric.has_percentage else None
        return Tolerance(metric.scale, ratios, _DEFAULT_MAX_STANDARDIZED, needs_ratio=bool(ratios))
    if metric.has_own_limits:
        return Tolerance(metric.scale, metric.ratios, metric.max_difference)
    if metric.scale is Scale.RATIO:
        return Tolerance(metric.scale, ratio_limits(rules), rules.max_difference)
    given = rules.max_difference
    return Tolerance(metric.scale, max_gap=_DEFAULT_MAX_DIFFERENCE if given is None else given)


def limit_beside_baseline(check: NamedCheck, metric: Metric, baseline_gap: float | None) -> Limit:
    """Everything from parity to the baseline's gap is tolerated, and `max_change` more."""
    # Against a reference of 0, the baseline's ratio has no bound.
    known, more = math.inf if baseline_gap is None else baseline_gap, check.max_change
    if check.is_on_ratio(metric.scale):
        return Limit("ratio", min(known, 1) / (1 + more), max(known, 1) * (1 + more))
    return Limit(GAP_COLUMNS[metric.scale], min(known, 0) - more, max(known, 0) + more)
