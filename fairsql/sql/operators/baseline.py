"""Judges a check with a baseline on the change in its gap.

It tolerates everything from parity to the baseline's gap, and a little more. Ratios are taken on
the log scale, where parity is 0 as it is for a difference.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.spec.checklist import NamedCheck
from fairsql.sql import contrast
from fairsql.sql.contrast import Bounded
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    flag,
    lookup,
    number,
    sql,
    text,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.operators.limits import (
    LEAST_UNIT,
    gap_column,
    judged_ratio,
    least_gap,
    least_ratio,
    outside_and_inside,
)
from fairsql.sql.plan import Plan

# Stands for the logarithm of 0, and of a ratio without bound.
_FAR = 21
_NOW, _THEN = (
    Bounded("gap_at", "gap_from", "gap_to"),
    Bounded("baseline_at", "baseline_from", "baseline_to"),
)


def _by_scale(each: NamedCheck, build: Callable[[Scale, bool], exp.Expr]) -> exp.Expr:
    """A CASE on the row's scale. `build` gets the scale, and whether the ratio is judged."""
    scales = dict.fromkeys(metric.scale for metric in each.judged if each.baseline)
    values = {scale.value: build(scale, each.is_on_ratio(scale)) for scale in scales}
    return lookup("judged_on", values, complete=True) if values else exp.Null()


def _gap(each: NamedCheck, ratio: exp.Expr, end: str) -> exp.Expr:
    return _by_scale(
        each, lambda scale, is_ratio: ratio if is_ratio else col(gap_column(scale, end))
    )


def _on_log_scale(plan: Plan, end: str) -> exp.Expr:
    def of_check(each: NamedCheck) -> exp.Expr:
        own = end if each.rules.decide_by == "interval" else ""
        unbounded = {"": " OR reference_value = 0 AND estimate > 0", "high": " OR x IS NULL"}
        template = (
            f"CASE WHEN x < 1e-9 THEN -far WHEN x > 1 / 1e-9{unbounded.get(own, '')} THEN far"
            " ELSE LN(x) END"
        )
        return _gap(each, sql(template, x=judged_ratio(plan, own), far=_FAR), own)

    return plan.by_check(of_check)


def _max_change(plan: Plan, each: NamedCheck) -> exp.Expr:
    size = plan.double(number(each.max_change))
    return _by_scale(each, lambda _, is_ratio: sql("LN(1 + x)", x=size) if is_ratio else size)


def _least_change(plan: Plan) -> Columns:
    """The gap's least size, and its least change away from parity, that chance allows."""
    on_log = "CASE WHEN x < 1 THEN 0 WHEN x < 1 / 1e-9 THEN LN(x) ELSE far END"
    ratio = sql(on_log, x=least_ratio(plan), far=_FAR)

    def least(each: NamedCheck) -> exp.Expr:
        if each.rules.decide_by != "interval":
            return sql("ABS(gap_at)")
        return _by_scale(each, lambda scale, is_ratio: ratio if is_ratio else least_gap(scale))

    # A margin that only reaches back from `_FAR` is not stretched.
    theirs = sql(
        "CASE WHEN ABS(baseline_at) < far THEN stretch ELSE 1 END"
        " * CASE WHEN gap_at > 0 THEN above ELSE below END",
        above=_THEN.above,
        below=_THEN.below,
        far=_FAR,
    )
    return {
        "least_size": plan.by_check(least),
        "least_change": sql(
            "SIGN(gap_at) * change - SQRT(POWER(ABS(gap_at) - least_size, 2) + POWER(x, 2))",
            x=theirs,
        ),
    }


def _of_baseline(plan: Plan, gaps: Columns) -> Columns:
    """A group that the baseline lacks, or has too few rows of, is held against parity."""
    against = contrast.against_baseline(plan, "metric")
    has_any = contrast.against_baseline(plan, "metric", of_group=False).fetched(1)
    is_known = sql("x IS NOT NULL AND NOT small", x=gaps["at"], small=plan.too_small("sample_size"))

    def fetched(value: Operand, parity: Operand | None = None) -> exp.Expr:
        own = against.fetched(case([(is_known, value)]))
        return own if parity is None else sql("COALESCE(a, b * c)", a=own, b=parity, c=has_any)

    ratio = plan.by_check(lambda each: _gap(each, col("ratio"), ""))
    at_parity = plan.by_check(lambda c: _by_scale(c, lambda _, is_ratio: number(int(is_ratio))))
    # Against a reference of 0 the baseline's ratio is NULL, though the baseline has a gap.
    shown = case(
        [(sql("x IS NULL", x=fetched(1)), sql("a * b", a=at_parity, b=has_any))], fetched(ratio)
    )
    return {f"baseline_{end}": fetched(gap, parity=0) for end, gap in gaps.items()} | {
        "baseline_value": fetched("estimate"),
        "baseline_reference_value": fetched("reference_value"),
        "baseline_gap": shown,
        "baseline_is_small": fetched("is_small"),
    }


def judge_change(plan: Plan, rows: Relation) -> Relation:
    """A gap fails if it is too far both from parity and from the baseline's gap."""
    if not plan.has_baselines:
        return rows.with_constants(
            has_baseline=0, lacks_baseline=0, change_verdict=None, change_excess=None
        )
    own = {"at": "", "from": "low", "to": "high"}
    gaps = {name: _on_log_scale(plan, end) for name, end in own.items()}
    columns = {f"gap_{name}": value for name, value in gaps.items()}
    columns |= _of_baseline(plan, gaps)
    columns["max_change"] = plan.by_check(lambda each: _max_change(plan, each))
    columns["has_baseline"] = flag(plan.is_check(lambda each: each.baseline or not each.judged))
    columns |= contrast.difference("change", _NOW, _THEN)
    lacks = "max_change IS NOT NULL AND baseline_at IS NULL AND estimate IS NOT NULL"
    columns["lacks_baseline"] = flag(sql(lacks))
    columns["is_small"] = flag(sql("is_small = 1 OR baseline_is_small = 1"))

    pairs = {"low": "gap_from, change_low", "high": "gap_to, change_high"}
    toward_bottom = {end: sql(f"GREATEST({pair})") for end, pair in pairs.items()}
    toward_top = {end: sql(f"LEAST({pair})") for end, pair in pairs.items()}
    outside, inside = outside_and_inside("-max_change", "max_change", toward_bottom, toward_top)
    beyond = sql("GREATEST(a, -b) - max_change", a=toward_top["low"], b=toward_bottom["high"])
    columns |= _least_change(plan)
    is_proven = sql("x AND LEAST(least_size, least_change) > max_change - 1e-9", x=outside)
    rulings = [(is_proven, text("fail")), (inside, text("pass"))]
    columns["change_verdict"] = case(rulings, text("inconclusive"))
    columns["change_excess"] = sql("x / GREATEST(max_change, least_)", x=beyond, least_=LEAST_UNIT)
    steps = [
        ("baselines", f"Beside each gap, the baseline's. A ratio is a logarithm, at most {_FAR}."),
        ("gap_changes", "The change, with bounds from the two intervals (MOVER)."),
        ("change_verdicts", "Whether it is too far both from parity and from the baseline."),
    ]
    return rows.layered(steps, columns)
