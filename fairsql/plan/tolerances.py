"""The tolerated range of each comparison. The SQL's verdicts and the reports both use it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from fairsql.metrics import Metric, Scale
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import Rules, ratio_limits

# For a metric that has no ratio.
_DEFAULT_MAX_DIFFERENCE = 0.1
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


def tolerance_of(rules: Rules, metric: Metric) -> Tolerance:
    if metric.scale is Scale.VALUE:
        return Tolerance(metric.scale, max_gap=rules.max_calibration_error)
    if metric.scale is Scale.STANDARDIZED:
        return Tolerance(metric.scale, max_gap=rules.max_standardized_difference)
    if metric.scale is Scale.RATIO:
        return Tolerance(metric.scale, ratio_limits(rules), rules.max_difference)
    given = (metric.max_difference, rules.max_difference, _DEFAULT_MAX_DIFFERENCE)
    return Tolerance(metric.scale, max_gap=next(limit for limit in given if limit is not None))


def limit_beside_baseline(check: NamedCheck, metric: Metric, baseline_gap: float | None) -> Limit:
    """Everything from parity to the baseline's gap is tolerated, and `max_change` more."""
    # Against a reference of 0, the baseline's ratio has no bound.
    known, more = math.inf if baseline_gap is None else baseline_gap, check.max_change
    if check.is_on_ratio(metric.scale):
        return Limit("ratio", min(known, 1) / (1 + more), max(known, 1) * (1 + more))
    return Limit(GAP_COLUMNS[metric.scale], min(known, 0) - more, max(known, 0) + more)
