"""Turns each comparison's evidence into a verdict."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.spec.parts import DEFAULT_MAX_DIFFERENCE, Rules, ratio_limits
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    all_of,
    case,
    col,
    flag,
    joined,
    lookup,
    number,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive.obstacles import obstacles
from fairsql.sql.estimators import statistics
from fairsql.sql.plan import Plan

INVALID = "invalid values in this group or its reference"
# In `disparities`, after the slices and the group. A number that no metric has is left out.
SHOWN = (
    *("metric", "n", "value", "low", "high", "reference_group", "reference_value"),
    *("difference", "difference_low", "difference_high", "ratio", "ratio_low", "ratio_high"),
    *("standardized_difference", "standardized_difference_low", "standardized_difference_high"),
    *("p_value", "verdict", "reason", "excess"),
)
_GAPS = {Scale.VALUE: "", Scale.STANDARDIZED: "standardized_difference"}


@dataclass
class _Tolerance:
    """A limit on the ratio or on the gap. `applies` is None if it does on every row."""

    limits: Columns
    outside: exp.Expr
    inside: exp.Expr
    applies: str
    # How far the interval lies beyond it, in units of itself, after what that is made of.
    working: Columns
    excess: exp.Expr


def judged(plan: Plan, rows: Rows) -> Rows:
    """With p_value, verdict, reason and excess."""
    tolerances = list(filter(None, [_on_ratio(plan), _on_gap(plan)]))
    alone = [metric.name for metric in plan.metrics if not metric.is_compared]
    compared = sql("NOT x", x=one_of("metric", texts(alone))) if alone else None
    is_reference = joined("AND", [sql("is_reference = 1"), compared])
    theirs = all_of(plan.too_small("reference_size"), compared)
    columns = {name: value for each in tolerances for name, value in each.limits.items()}
    columns["why_undefined"] = _why_undefined(plan, rows, is_reference, compared, columns)
    own = plan.too_small(rows.first_of("sample_size", "n"))
    shared = plan.too_small("shared_size") if "shared_size" in rows else None
    columns["is_small"] = flag(joined("OR", [own, theirs, shared]))
    if "z_score" in rows:
        columns["t"] = sql("4 / (4 + z_score)")
    rows = rows.extend("evidence", "Each row's limits, and why it can't be judged.", columns)

    inside, beyond = tolerances[0].inside, [each.excess for each in tolerances]
    excess = sql("CASE WHEN verdict = 'fail' THEN x END", x=beyond[0])
    if len(tolerances) > 1:
        each = (sql("x IS NULL OR (ok)", x=t.applies, ok=t.inside) for t in tolerances)
        inside = joined("AND", each)
        # GREATEST skips NULL on some engines and returns it on others, so it is never given one.
        excess = sql(
            "CASE WHEN verdict <> 'fail' THEN NULL WHEN min_ratio IS NULL THEN b"
            " ELSE GREATEST(a, b) END",
            a=beyond[0],
            b=beyond[1],
        )
    rulings = [
        (sql("why_undefined IS NOT NULL"), "undefined"),
        (is_reference, "reference"),
        (sql("is_small = 1"), "inconclusive"),
        (joined("OR", (each.outside for each in tolerances)), "fail"),
        (inside, "pass"),
    ]
    columns = {"verdict": case(((test, text(v)) for test, v in rulings), text("inconclusive"))}
    columns |= {name: value for each in tolerances for name, value in each.working.items()}
    columns |= {"log_tail": statistics.log_tail("t")} if "t" in rows else {}
    rows = rows.extend("verdicts", "An undefined number is never a pass.", columns)

    under_size = plan.by_rules(
        lambda rules: text(f"a denominator is under min_group_size ({rules.min_group_size})")
    )
    reason = (
        "CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when"
        " WHEN verdict <> 'inconclusive' THEN why_undefined WHEN is_small = 1 THEN under_size"
        " ELSE 'the interval straddles a limit' END"
    )
    columns = {"value": col("estimate"), "reason": sql(reason, under_size=under_size)}
    columns["excess"] = excess
    if "n_invalid" in rows:
        tests = [sql("n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0")]
        columns["is_valid"] = flag(
            joined("AND", tests + [sql("problem IS NULL")] * ("problem" in rows))
        )
    if "t" in rows:
        # Past 37, EXP underflows, which is an error on Postgres.
        columns["p_value"] = sql(
            "CASE WHEN z_score < 1e-9 THEN 1 WHEN z_score > 37 THEN 0"
            " ELSE t * EXP(log_tail - z_score * z_score / 2) END"
        )
    rows = rows.extend("explained", "Why, and by how much.", columns)
    others = ("coverage", "metric_number", "problem", "newest", "is_valid")
    return rows.only([*plan.slices, "attribute", "group_name", "group_key", *SHOWN, *others])


def _why_undefined(
    plan: Plan, rows: Rows, is_reference: exp.Expr, compared: exp.Expr | None, limits: Columns
) -> exp.Expr:
    branches: list[tuple[exp.Expr, Operand]] = []
    if "problem" in rows:
        branches.append((sql("problem IS NOT NULL"), "problem"))
    if "n_invalid" in rows:
        branches.append((sql("n_invalid > 0 OR reference_invalid > 0"), text(INVALID)))
    for obstacle in obstacles(plan):
        if names := [metric.name for metric in plan.metrics if metric in obstacle.metrics]:
            among = one_of("metric", texts(names)) if len(names) < len(plan.metrics) else None
            is_met = sql("NOT x", x=obstacle.is_absent)
            branches.append((joined("AND", [is_met, among]), obstacle.reason))
    if "shares_nothing" in rows:
        branches.append(
            (sql("shares_nothing = 1"), text("no stratum in common with the reference"))
        )
    no_reference = "the reference group is absent"
    if plan.spec.reference == "highest":
        no_reference = "no group is large enough to be the reference"
    lacking = joined("AND", [sql("reference_value IS NULL"), compared])
    branches += [
        (is_reference, exp.Null()),
        (sql("reference_group IS NULL"), text(no_reference)),
        (sql("estimate IS NULL"), "undefined_when"),
        (lacking, sql("'the reference has ' || undefined_when")),
    ]
    if "slice_deviation" in rows:
        no_spread = sql("judged_on = 'standardized difference' AND slice_deviation IS NULL")
        why = "the scores do not vary, or too little for their size; give score_range"
        branches.append((no_spread, text(why)))
    if "min_ratio" in limits:
        applies = sql("x IS NOT NULL", x=limits["min_ratio"]) if "max_gap" in limits else None
        why = "both values are 0, so there is no ratio; use max_difference"
        branches.append(
            (joined("AND", [sql("estimate = 0 AND reference_value = 0"), applies]), text(why))
        )
    return case(branches)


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


def _on_ratio(plan: Plan) -> _Tolerance | None:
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
    return _Tolerance(
        limits | columns,
        # The allowance keeps a value that is exactly on a limit inside, whatever floats make of it.
        outside=sql("high < min_ratio - 1e-12 OR low > max_ratio + 1e-12", **ends),
        inside=sql("low >= min_ratio - 1e-12 AND high <= max_ratio + 1e-12", **ends),
        applies="min_ratio",
        working={
            "times_over": sql("GREATEST(COALESCE(ratio_low, 0), 1e-12) / max_ratio"),
            "times_under": sql("min_ratio / GREATEST(COALESCE(ratio_high, 1e12), 1e-12)"),
        },
        excess=sql("LN(GREATEST(times_over, times_under)) / unit", unit=unit),
    )


def _on_gap(plan: Plan) -> _Tolerance | None:
    scales = list(dict.fromkeys(metric.scale for metric in plan.metrics))
    if scales == [Scale.RATIO] and all(r.max_difference is None for r in plan.all_rules):
        return None

    def by_scale(values: dict[Scale, exp.Expr]) -> exp.Expr:
        return lookup("judged_on", {scale.value: values[scale] for scale in scales}, complete=True)

    def max_gap(rules: Rules) -> exp.Expr:
        given, calibration = rules.max_difference, rules.max_calibration_error
        quarter = sql("(0.5 - ABS(slice_base_rate - 0.5)) / 4")
        return by_scale({
            Scale.RATIO: plan.double(exp.Null() if given is None else given),
            Scale.DIFFERENCE: plan.double(DEFAULT_MAX_DIFFERENCE if given is None else given),
            Scale.STANDARDIZED: plan.double(rules.max_standardized_difference),
            Scale.VALUE: quarter if calibration is None else plan.double(calibration),
        })  # fmt: skip

    def gap(end: str) -> exp.Expr:
        names = (f"{_GAPS.get(scale, 'difference')}_{end}".strip("_") for scale in Scale)
        return by_scale({s: col(name or "estimate") for s, name in zip(Scale, names, strict=True)})

    columns, ends = _ends(plan, "gap", {"low": gap("low"), "high": gap("high")}, gap(""))
    columns |= {"gap_low": gap("low"), "gap_high": gap("high")}
    beyond = (
        "CASE WHEN max_gap + gap_low IS NULL THEN -1e6"
        " ELSE (GREATEST(gap_low, -gap_high) - max_gap) / GREATEST(max_gap, 0.01) END"
    )
    return _Tolerance(
        {"max_gap": plan.by_rules(max_gap), **columns},
        outside=sql("high < -max_gap - 1e-12 OR low > max_gap + 1e-12", **ends),
        inside=sql("low >= -max_gap - 1e-12 AND high <= max_gap + 1e-12", **ends),
        applies="max_gap",
        working={"gap_excess": sql(beyond)},
        excess=col("gap_excess"),
    )
