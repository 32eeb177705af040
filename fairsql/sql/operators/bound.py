"""Gives each estimate its interval, `low` to `high`."""

from __future__ import annotations

import math

from sqlglot import exp

from fairsql.metrics import Metric
from fairsql.sql.core.expressions import Columns, case, lookup, number, over, quotient, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import intervals, shown_estimators
from fairsql.sql.estimators.estimator import IntervalMethod
from fairsql.sql.operators.standardise import SHARED_STEMS
from fairsql.sql.plan import Plan

_PURPOSES = {
    IntervalMethod.WILSON: "Wilson's interval for a proportion.",
    IntervalMethod.STUDENT: "Student's interval for a mean, with twice the skew's expansion term.",
    IntervalMethod.MARGINS: "The estimate with its margins.",
    IntervalMethod.RANKS: "A quantile lies between two order statistics, if there are enough rows.",
}


def _floor_variances(plan: Plan, rows: Relation) -> Relation:
    """Puts a floor under each group's variance, so that a small sample does not look exact.

    A few rows of a score or an amount that is mostly near 0 can show no spread, which would make
    any gap significant. The floor is what four more rows with the pooled variance would add. A
    group at the floor also takes the pooled skew. For a rare event, the upper bound is then about
    3 / n.
    """
    if all(each.method is not IntervalMethod.STUDENT for each in shown_estimators(plan)):
        return rows

    def summed(template: str) -> exp.Expr:
        return over(sql(f"SUM({template})"), [*plan.attribute_keys, "metric"])

    squares = summed("sample_size * row_variance")
    sizes = summed("CASE WHEN row_variance >= 0 THEN sample_size END")
    usual = {
        "usual_variance": sql("a / b", a=squares, b=sizes),
        "usual_skew": sql("a / b", a=summed("sample_size * row_variance * skew_term"), b=squares),
    }
    rows, columns = rows.extend("usual_spreads", "The spread within all the groups.", usual), {}
    for stem in ("", *SHARED_STEMS) if plan.question.control else ("",):
        own = {name: stem + name for name in ("row_variance", "skew_term")}
        least = quotient(sql("4 * usual_variance"), sql("n + 4", n=f"{stem}sample_size"))
        is_thin = sql("row_variance < least", **own, least=least)
        columns[own["row_variance"]] = case([(is_thin, least)], own["row_variance"])
        columns[own["skew_term"]] = case([(is_thin, "usual_skew")], own["skew_term"])
    purpose = "A group varies at least as much as four rows with that spread would make it."
    return rows.extend("least_spreads", purpose, columns)


def bound(plan: Plan, rows: Relation) -> Relation:
    methods = list(dict.fromkeys(each.method for each in shown_estimators(plan)))
    columns = intervals.bounds(methods)
    t_factor = {"t_factor": columns.pop("t_factor")}
    purpose = "Student's t over the root of its degrees of freedom, by Cornish and Fisher's series."
    purpose += "\nIt takes two rows, or with weights an effective 1.5."
    rows = _floor_variances(plan, rows.extend("t_factors", purpose, t_factor))
    rows = rows.extend("intervals", "\n".join(_PURPOSES[method] for method in methods), columns)
    rows = rows.extend(
        "metric_ranges", "The least and the most that a metric can be.", _metric_ranges(plan)
    )
    # A variance under 1e-10 of the mean square may be only rounding error.
    deviation = sql(
        "CASE WHEN slice_size > 1 AND slice_variance > 1e-10 * slice_mean_square"
        " THEN SQRT(slice_variance * slice_size / (slice_size - 1)) END"
    )
    purpose = "The standard deviation of all groups together."
    rows = rows.extend("slice_deviations", purpose, {"slice_deviation": deviation})
    within = Columns()
    for end, beyond, limit in (("low", "<", "lowest"), ("high", ">", "highest")):
        kept = sql(f"CASE WHEN {end} {beyond} {limit} THEN {limit} ELSE {end} END")
        within[end] = case([(sql("has_interval = 1"), kept)])
    return rows.extend("bounded_intervals", "Bounds stay within that range.", within)


def as_shown(plan: Plan, value: str | exp.Expr) -> exp.Expr:
    """An estimate or a bound of the row's metric, in that metric's own units."""
    each = {e.metric.name: e.in_own_units(sql("x", x=value)) for e in shown_estimators(plan)}
    return lookup("metric", each, complete=True)


def in_own_units(plan: Plan, rows: Relation) -> Relation:
    columns = {name: as_shown(plan, name) for name in ("estimate", "low", "high")}
    return rows.extend("own_units", "From logarithms back to the amount's own units.", columns)


def _metric_ranges(plan: Plan) -> Columns:
    """The least and the most that each metric can be. Wilson's interval keeps within them."""
    is_within = all(metric.is_proportion for metric in plan.metrics) and not plan.question.control

    def limit(metric: Metric, end: int) -> exp.Expr:
        value = metric.bounds[end]
        return number(value) if math.isfinite(value) and not is_within else exp.Null()

    return {
        "lowest": plan.by_metric(lambda metric: limit(metric, 0)),
        "highest": plan.by_metric(lambda metric: limit(metric, 1)),
    }
