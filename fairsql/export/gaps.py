"""One comparison, seen from the side of the group that is worse off."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairsql.metrics import Metric, Scale
from fairsql.run.derive import REFERENCE_N, Tally
from fairsql.run.local_database import Record
from fairsql.spec import Spec, direction
from fairsql.spec.checklist import NamedCheck, checklist
from fairsql.spec.parts import DEFAULT_MAX_DIFFERENCE, Rules, ratio_limits
from fairsql.sql.axes import cut_axis, slice_names
from fairsql.sql.derive.tolerances import gap_column

REST = "(rest)"
# Or a large reference would lead the findings for being worse off than a handful of people.
_MOST_LEVERAGE = 5


class Limit(NamedTuple):
    """A column of `disparities` that is judged, and the range that is tolerated."""

    column: str
    low: float
    high: float


def limits(rules: Rules, metric: Metric) -> list[Limit]:
    """None for calibration, which is judged on its own value."""
    if metric.scale is Scale.VALUE:
        return []
    if metric.scale is Scale.STANDARDIZED:
        most = rules.max_standardized_difference
        return [Limit("standardized_difference", -most, most)]
    ratios = ratio_limits(rules) if metric.scale is Scale.RATIO else None
    found = [Limit("ratio", *ratios)] if ratios else []
    if rules.max_difference is not None or not ratios:
        given = (metric.max_difference, rules.max_difference, DEFAULT_MAX_DIFFERENCE)
        most = next(limit for limit in given if limit is not None)
        found.append(Limit("difference", -most, most))
    return found


class Side(NamedTuple):
    name: str
    key: str
    value: float
    # The metric's denominator, which is not known of every reference.
    n: float | None


class Judged(NamedTuple):
    """What was held against a limit. None is unbounded, or unknown."""

    column: str
    estimate: float | None
    low: float | None
    high: float | None
    limit: float


@dataclass(frozen=True, eq=False)
class Gap:
    spec: Spec
    rules: Rules
    metric: Metric
    row: Record
    # The reference's own row for the same metric, if the table has one.
    reference_row: Record | None
    check: NamedCheck | None = None

    @property
    def window(self) -> int:
        """The periods that it pools."""
        return self.check.window if self.check else 1

    @property
    def limits(self) -> list[Limit]:
        if not (self.check and self.check.baseline) or self.metric.scale is Scale.VALUE:
            return limits(self.rules, self.metric)
        known, more = self.row["baseline_gap"], self.check.max_change
        if self.check.is_on_ratio(self.metric.scale):
            # Against a reference of 0, the baseline's ratio has no bound.
            known = math.inf if known is None else known
            return [Limit("ratio", min(known, 1) / (1 + more), max(known, 1) * (1 + more))]
        column = gap_column(self.metric.scale, "")
        return [Limit(column, min(known, 0) - more, max(known, 0) + more)]

    @property
    def is_turned(self) -> bool:
        """Whether it is the reference that is worse off."""
        return self.has_side and self.row["direction"] == "favourable"

    @property
    def has_side(self) -> bool:
        return bool(direction.is_directed(self.spec) and self.row["direction"])

    @property
    def sides(self) -> tuple[Side, Side]:
        """The group that the gap is told of, and the one that it is held against."""
        row, theirs = self.row, self.reference_row or {}
        own = Side(row["group_name"], row["group_key"], row["value"], row["n"])
        name = str(row["reference_group"])
        size = row.get(REFERENCE_N, theirs.get("n"))
        other = Side(name, theirs.get("group_key", name), row["reference_value"], size)
        return (other, own) if self.is_turned else (own, other)

    @property
    def is_higher(self) -> bool:
        return bool(self.row["difference"] > 0) != self.is_turned

    @property
    def weight(self) -> float:
        """Of the row's own group, so that a gap to a handful of people does not rank as large."""
        share = abs(self.row["difference"]) if self.metric.is_proportion else 1
        if self.metric.is_amount:
            # About the share of the rows that such a shift would move past the mean.
            share = min(0.4 * abs(self.row["standardized_difference"] or 1), 0.5)
        return float(self.row["n"] * share)

    @property
    def reach(self) -> float:
        """The weight on the side that is worse off, as far as the other's size bears it out."""
        own, other = self.sides
        if not (self.is_turned and own.n and other.n):
            return self.weight
        return self.weight * min(own.n / other.n, _MOST_LEVERAGE)

    @property
    def place(self) -> dict[str, object]:
        """Its slice, without a threshold that makes no difference to it."""
        names = (name for name in slice_names(self.spec) if self.row[name] is not None)
        is_cut = "prediction" in self.metric.needs
        return {name: self.row[name] for name in names if is_cut or name != self.cut_name}

    @property
    def cut_name(self) -> str | None:
        """The column of several thresholds or tops."""
        axis = cut_axis(self.spec)
        return axis.name if axis else None

    @property
    def class_name(self) -> str | None:
        """The class that is positive here, under multiclass."""
        return self.row["class"] if self.spec.task == "multiclass" else None

    @property
    def per_values(self) -> tuple[object, ...]:
        """Those of `per`, and then any model and class."""
        return tuple(v for name, v in self.place.items() if name not in ("period", self.cut_name))

    def judged(self) -> Iterator[Judged]:
        return map(self._as_told, self.limits)

    @property
    def difference(self) -> Judged:
        """In the metric's own units, whatever it was judged on."""
        return self._as_told(Limit("difference", -math.inf, math.inf))

    def _as_told(self, tolerated: Limit) -> Judged:
        column, least, most = tolerated
        figures = [self.row[column + end] for end in ("", "_low", "_high")]
        limit = most if self.row["difference"] > 0 else least
        if self.is_turned and column == "ratio":
            estimate, high, low = (0 if x is None else 1 / x if x else None for x in figures)
            figures, limit = [estimate, low, high], 1 / limit if limit else math.inf
        elif self.is_turned:
            estimate, high, low = (None if x is None else -x for x in figures)
            figures, limit = [estimate, low, high], -limit
        return Judged(column, figures[0], figures[1], figures[2], limit)


def gaps_in(tally: Tally, table: str, verdicts: Sequence[str] = ("fail",)) -> list[Gap]:
    """The rows of `disparities` or `checks` that have these verdicts, and a metric's value."""
    spec, metrics = tally.spec, {metric.name: metric for metric in tally.plan.metrics}
    is_checks = table == "checks"
    checks = {each.name: each for each in checklist(spec)} if is_checks else {}
    keys = [*["check_name"] * is_checks, *slice_names(spec), "attribute", "metric"]
    rows = tally.checks if is_checks else tally.with_verdicts(*verdicts, "reference")
    references = {tuple(r[key] for key in keys): r for r in rows if r["verdict"] == "reference"}

    def gap(row: Record) -> Gap:
        check, name = checks[row["check_name"]] if is_checks else None, row["metric"]
        metric = next((m for m in check.judged if m.name == name), None) if check else None
        reference = references.get(tuple(row[key] for key in keys))
        return Gap(
            spec, check.rules if check else spec, metric or metrics[name], row, reference, check
        )

    return [gap(row) for row in rows if row["verdict"] in verdicts and row["metric"] in metrics]
