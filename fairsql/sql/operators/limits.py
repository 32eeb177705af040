"""A tolerance as SQL: whether an interval lies inside its limits or outside them, and how far."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.metrics import Metric, Scale
from fairsql.plan.tolerances import GAP_COLUMNS, Tolerance, tolerance_of
from fairsql.spec.parts import Rules
from fairsql.sql.core.expressions import Columns, Parts, col, lookup, number, quotient, sql, truth
from fairsql.sql.plan import Plan

# An excess is divided by the tolerance, which may be 0, so the divisor is at least this.
LEAST_UNIT = 0.01


@dataclass
class LimitTest:
    """The SQL that tests an interval against the limits on the ratio, or those on the gap."""

    # What the tests read. Each may read those before it.
    columns: Columns
    applies: exp.Expr
    outside: exp.Expr
    inside: exp.Expr
    # How far the interval lies beyond the limits, in units of the tolerance.
    excess: exp.Expr
    # Explains any constants in that SQL.
    remark: str = ""


def outside_and_inside(
    least: str, most: str, ends: Parts, upper_ends: Parts | None = None
) -> tuple[exp.Expr, exp.Expr]:
    """Whether the `low` and `high` ends lie outside these limits, and whether inside.

    `upper_ends` are held against the upper limit, where they are not the same. Under
    `adverse_only`, `limited_side` is 1 if only the upper limit holds, and -1 if only the lower.
    """
    # The allowance keeps a value that is exactly on a limit inside, whatever floats make of it.
    under, over = f"high < {least} - 1e-12", f"top_low > {most} + 1e-12"
    above, below = f"low >= {least} - 1e-12", f"top_high <= {most} + 1e-12"
    outside = f"({under} AND limited_side <= 0) OR ({over} AND limited_side >= 0)"
    inside = f"({above} OR limited_side > 0) AND ({below} OR limited_side < 0)"
    parts = {**ends, **{f"top_{end}": x for end, x in (upper_ends or ends).items()}}
    return sql(outside, **parts), sql(inside, **parts)


def gap_column(scale: Scale, end: str) -> str:
    """The column that a limit on the gap applies to. `end` is low, high, or "" for the estimate."""
    if scale is Scale.VALUE:
        return end or "estimate"
    return f"{GAP_COLUMNS[scale]}_{end}" if end else GAP_COLUMNS[scale]


def _judged(plan: Plan) -> list[tuple[Rules, Sequence[Metric]]]:
    """Each set of rules with its metrics. A check of the data borrows one metric's row."""
    of_checks = [(each.rules, each.judged or plan.metrics[:1]) for each in plan.checks]
    return [*of_checks] or [(plan.question.rules, plan.metrics)]


def _tolerances(plan: Plan) -> list[Tolerance]:
    return [tolerance_of(rules, metric) for rules, metrics in _judged(plan) for metric in metrics]


def _by_tolerance(plan: Plan, build: Callable[[Tolerance], exp.Expr]) -> exp.Expr:
    def under(rules: Rules, metrics: Sequence[Metric]) -> exp.Expr:
        each = {metric.name: tolerance_of(rules, metric) for metric in metrics}
        by_scale = {tolerance.scale.value: tolerance for tolerance in each.values()}
        is_by_scale = len(by_scale) == len(set(each.values()))
        key, found = ("judged_on", by_scale) if is_by_scale else ("metric", each)
        return lookup(key, {name: build(x) for name, x in found.items()}, complete=True)

    results = [under(*each) for each in _judged(plan)]
    if not plan.checks:
        return results[0]
    names = (each.name for each in plan.checks)
    return lookup("check_name", dict(zip(names, results, strict=True)), complete=True)


def _judged_ends(plan: Plan, stem: str, estimate: exp.Expr) -> Columns:
    """What is held against a limit: the interval's two ends, or under `decide_by` the estimate."""

    def end(name: str) -> exp.Expr:
        return plan.by_rules(lambda r: col(name) if r.decide_by == "interval" else estimate)

    return {f"judged_{stem}_{side}": end(f"{stem}_{side}") for side in ("low", "high")}


def _ends(stem: str) -> Parts:
    return {side: f"judged_{stem}_{side}" for side in ("low", "high")}


def on_ratio(plan: Plan) -> LimitTest | None:
    limited = [bool(tolerance.ratios) for tolerance in _tolerances(plan)]
    if not any(limited):
        return None

    def by_limits(build: Callable[[float, float], exp.Expr]) -> exp.Expr:
        return _by_tolerance(plan, lambda own: build(*own.ratios) if own.ratios else exp.Null())

    def unit(low: float, high: float) -> exp.Expr:
        """Half the width of the tolerated range, on the log scale."""
        factor = max(math.sqrt(high / low), math.exp(LEAST_UNIT))
        return sql("LN(x)", x=number(round(factor, 14), as_double=True))

    # Against a reference of 0 the ratio has no value, but it lies above any limit.
    bare = sql("CASE WHEN reference_value = 0 AND estimate > 0 THEN 1e200 ELSE ratio END")
    columns = {
        "min_ratio": by_limits(lambda low, _: plan.double(low)),
        "max_ratio": by_limits(lambda _, high: plan.double(high)),
        "excess_unit": by_limits(unit),
        **_judged_ends(plan, "ratio", bare),
        "times_over": sql("GREATEST(COALESCE(ratio_low, 0), 1e-12) / max_ratio"),
        "times_under": sql("min_ratio / GREATEST(COALESCE(ratio_high, 1e12), 1e-12)"),
    }
    beyond = sql("LN(GREATEST(times_over, times_under))")
    return LimitTest(
        columns,
        truth(True) if all(limited) else sql("min_ratio IS NOT NULL"),
        *outside_and_inside("min_ratio", "max_ratio", _ends("ratio")),
        excess=quotient(beyond, "excess_unit"),
    )


def on_gap(plan: Plan) -> LimitTest | None:
    limited = [own.max_gap is not None or own.is_of_base_rate for own in _tolerances(plan)]
    if not any(limited):
        return None

    def max_gap(own: Tolerance) -> exp.Expr:
        if own.is_of_base_rate:
            return sql("(0.5 - ABS(slice_base_rate - 0.5)) / 4")
        return exp.Null() if own.max_gap is None else plan.double(own.max_gap)

    def gap(end: str) -> exp.Expr:
        each = {scale.value: col(gap_column(scale, end)) for scale in plan.scales}
        return lookup("judged_on", each, complete=True)

    # GREATEST skips NULL on some engines and returns it on others, so it is never given one.
    beyond = sql(
        "CASE WHEN max_gap + gap_low IS NULL THEN -1e6"
        " ELSE (GREATEST(gap_low, -gap_high) - max_gap) / GREATEST(max_gap, least_) END",
        least_=LEAST_UNIT,
    )
    columns = {
        "max_gap": _by_tolerance(plan, max_gap),
        "gap_low": gap("low"),
        "gap_high": gap("high"),
    }
    columns |= _judged_ends(plan, "gap", gap("")) | {"gap_excess": beyond}
    remarks = [f"An excess is in units of max_gap, or of {LEAST_UNIT}."]
    if any(own.is_of_base_rate for own in _tolerances(plan)):
        remarks.append("Calibration may be off by a quarter of the rarer outcome's share.")
    return LimitTest(
        columns,
        truth(True) if all(limited) else sql("max_gap IS NOT NULL"),
        *outside_and_inside("-max_gap", "max_gap", _ends("gap")),
        excess=col("gap_excess"),
        remark="\n".join(remarks),
    )
