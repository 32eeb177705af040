"""The limits on a ratio or a gap, and whether an interval lies inside or outside them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.metrics import Metric, Scale
from fairsql.spec.parts import DEFAULT_MAX_DIFFERENCE, Rules, ratio_limits
from fairsql.sql.core.expressions import (
    Columns,
    Parts,
    case,
    col,
    lookup,
    number,
    one_of,
    sql,
    texts,
)
from fairsql.sql.plan import Plan

_GAPS = {Scale.VALUE: "", Scale.STANDARDIZED: "standardized_difference"}


@dataclass
class Tolerance:
    """A limit on the ratio or on the gap. `applies` is None if it does on every row."""

    limits: Columns
    outside: exp.Expr
    inside: exp.Expr
    applies: str
    # How far the interval lies beyond it, in units of itself, after what that is made of.
    working: Columns
    excess: exp.Expr


def tolerances_of(plan: Plan) -> list[Tolerance]:
    return list(filter(None, [_on_ratio(plan), _on_gap(plan)]))


def outside_and_inside(
    plan: Plan, least: str, most: str, ends: Parts, upper_ends: Parts | None = None
) -> tuple[exp.Expr, exp.Expr]:
    """Whether the ends lie outside these limits, and whether inside.

    `upper_ends` are held against the upper limit, where they are not the same.
    """
    # The allowance keeps a value that is exactly on a limit inside, whatever floats make of it.
    under, over = f"high < {least} - 1e-12", f"top_low > {most} + 1e-12"
    above, below = f"low >= {least} - 1e-12", f"top_high <= {most} + 1e-12"
    if any(rules.adverse_only for rules in plan.all_rules):
        under, over = f"({under} AND limited_side <= 0)", f"({over} AND limited_side >= 0)"
        above, below = f"({above} OR limited_side > 0)", f"({below} OR limited_side < 0)"
    parts = {**ends, **{f"top_{end}": x for end, x in (upper_ends or ends).items()}}
    return sql(f"{under} OR {over}", **parts), sql(f"{above} AND {below}", **parts)


def gap_column(scale: Scale, end: str) -> str:
    """What is judged where a ratio is not: its `low` or `high`, or without an end its estimate."""
    return f"{_GAPS.get(scale, 'difference')}_{end}".strip("_") or "estimate"


def _ends(
    plan: Plan, stem: str, bounds: Columns, estimate: exp.Expr
) -> tuple[Columns, dict[str, str]]:
    """What is held against a limit: the columns that it takes, and the names of its two ends."""
    if all(rules.decide_by == "interval" for rules in plan.all_rules):
        return {}, {end: f"{stem}_{end}" for end in bounds}
    columns = {
        f"judged_{stem}_{end}": plan.by_rules(
            lambda rules, bound=bound: bound if rules.decide_by == "interval" else estimate  # type: ignore[misc]
        )
        for end, bound in bounds.items()
    }
    return columns, dict(zip(bounds, columns, strict=True))


def _on_ratio(plan: Plan) -> Tolerance | None:
    scales = {metric.scale for metric in plan.metrics}
    if Scale.RATIO not in scales or not any(map(ratio_limits, plan.all_rules)):
        return None

    def by_limits(build: Callable[[float, float], exp.Expr]) -> exp.Expr:
        return plan.by_rules(
            lambda r: build(*ends) if (ends := ratio_limits(r)) else plan.double(exp.Null())
        )

    limits = {"min_ratio": by_limits(lambda low, _: plan.double(low))}
    limits["max_ratio"] = by_limits(lambda _, high: plan.double(high))
    if len(scales) > 1:
        limits = {name: case([(sql("judged_on = 'ratio'"), x)]) for name, x in limits.items()}
    unit = by_limits(lambda low, high: number(round(max(math.log(high / low) / 2, 0.01), 14)))
    # Against a reference of 0 the ratio has no value, but it lies above any limit.
    bare = sql("CASE WHEN reference_value = 0 AND estimate > 0 THEN 1e200 ELSE ratio END")
    columns, ends = _ends(plan, "ratio", {"low": col("ratio_low"), "high": col("ratio_high")}, bare)
    return Tolerance(
        limits | columns,
        *outside_and_inside(plan, "min_ratio", "max_ratio", ends),
        applies="min_ratio",
        working={
            "times_over": sql("GREATEST(COALESCE(ratio_low, 0), 1e-12) / max_ratio"),
            "times_under": sql("min_ratio / GREATEST(COALESCE(ratio_high, 1e12), 1e-12)"),
        },
        excess=sql("LN(GREATEST(times_over, times_under)) / unit", unit=unit),
    )


def _on_gap(plan: Plan) -> Tolerance | None:
    judged = [*plan.metrics, *(metric for each in plan.checks for metric in each.judged)]
    scales = list(dict.fromkeys(metric.scale for metric in judged))
    if scales == [Scale.RATIO] and all(r.max_difference is None for r in plan.all_rules):
        return None

    def by_scale(values: dict[Scale, exp.Expr]) -> exp.Expr:
        return lookup("judged_on", {scale.value: values[scale] for scale in scales}, complete=True)

    def max_gap(rules: Rules, metrics: Sequence[Metric]) -> exp.Expr:
        given, calibration = rules.max_difference, rules.max_calibration_error
        quarter = sql("(0.5 - ABS(slice_base_rate - 0.5)) / 4")
        usual = by_scale({
            Scale.RATIO: plan.double(exp.Null() if given is None else given),
            Scale.DIFFERENCE: plan.double(DEFAULT_MAX_DIFFERENCE if given is None else given),
            Scale.STANDARDIZED: plan.double(rules.max_standardized_difference),
            Scale.VALUE: quarter if calibration is None else plan.double(calibration),
        })  # fmt: skip
        own = {
            m.name: plan.double(m.max_difference) for m in metrics if m.max_difference is not None
        }
        if len(own) == len(metrics) > 0:
            return lookup("metric", own, complete=True)
        return case(((one_of("metric", texts([name])), x) for name, x in own.items()), usual)

    def gap(end: str) -> exp.Expr:
        return by_scale({scale: col(gap_column(scale, end)) for scale in Scale})

    columns, ends = _ends(plan, "gap", {"low": gap("low"), "high": gap("high")}, gap(""))
    columns |= {"gap_low": gap("low"), "gap_high": gap("high")}
    beyond = (
        "CASE WHEN max_gap + gap_low IS NULL THEN -1e6"
        " ELSE (GREATEST(gap_low, -gap_high) - max_gap) / GREATEST(max_gap, 0.01) END"
    )
    return Tolerance(
        {"max_gap": plan.by_judged(max_gap), **columns},
        *outside_and_inside(plan, "-max_gap", "max_gap", ends),
        applies="max_gap",
        working={"gap_excess": sql(beyond)},
        excess=col("gap_excess"),
    )
