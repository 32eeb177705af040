"""Compares each estimate with its reference's."""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.spec import direction
from fairsql.sql.contrast import Contrast, is_extreme
from fairsql.sql.core.expressions import (
    Columns,
    all_of,
    case,
    lookup,
    number,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import hiding, shared_strata
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import FEWEST_BUCKETS


def compared(plan: Plan, rows: Rows) -> Rows:
    """With differences, ratios and their intervals (MOVER), and the z of a pooled test."""
    rows = _with_own_references(plan, rows)
    size = rows.first_of("sample_size", "n")
    fetched = {"group": "group_name", "value": "estimate", "low": "low", "high": "high"}
    fetched |= {"size": size, "trials": "trials", "invalid": "n_invalid"}
    fetched |= {"buckets": "buckets", "widening": "widening", "n": "n"}
    fetched |= {"design_effect": "design_effect", "hidden": hiding.MARK}
    fetched |= {"correlation": "correlation", "damping": "damping"}
    contrast = Contrast([*plan.comparison_keys, "metric"])
    pairs = contrast.beside(**{name: column for name, column in fetched.items() if column in rows})
    if plan.against_rest:
        pairs["reference_group"] = text("(rest)")
    rows = rows.extend("pairs", "Beside each estimate, the reference's.", pairs)
    if "own_shared_mean_square" in rows:
        rows = shared_strata.with_means_restated(rows)

    columns = {"difference": sql("estimate - reference_value")}
    for side, value in (("", "estimate"), ("reference_", "reference_value")):
        ends = {"x": value, "low": f"{side}low", "high": f"{side}high"}
        columns[f"{side}below"] = sql("x - low", **ends)
        columns[f"{side}above"] = sql("high - x", **ends)
        columns[f"{side}low_term"] = sql("low * (2 * x - low)", **ends)
    bounds = {
        "difference_low": "difference - SQRT(POWER(below, 2) + POWER(reference_above, 2))",
        "difference_high": "difference + SQRT(POWER(above, 2) + POWER(reference_below, 2))",
    }
    columns |= {
        n: sql(f"CASE WHEN is_reference = 0 THEN {bound} END") for n, bound in bounds.items()
    }
    for end in ("", "_low", "_high") if "slice_deviation" in rows else ():
        columns[f"standardized_difference{end}"] = sql("x / slice_deviation", x=f"difference{end}")
    columns |= _ratios(plan)
    steps = [
        ("gaps", "Each gap, and how far the two intervals reach."),
        ("gap_margins", "Its margins are recovered from those (MOVER)."),
        ("comparisons", "The bounds of the ratio."),
    ]
    own_side = sql("side = 'group'") if plan.against_rest else None
    if "own_shared" in rows:
        rows = shared_strata.restated(plan, rows.layered(steps, columns, where=own_side))
        return rows.layered([("tests", "The pooled z test.")], _pooled_test(plan, rows))
    return rows.layered(steps, columns | _pooled_test(plan, rows), where=own_side)


def _ratios(plan: Plan) -> Columns:
    """Donner and Zou's bounds. The lower is rationalised, since theirs can divide by 0."""
    scales = {metric.scale for metric in plan.metrics}
    if Scale.RATIO not in scales:
        return {}
    has_ratio = sql("judged_on = 'ratio'") if len(scales) > 1 else None
    ratio, applies = sql("estimate / reference_value"), all_of(sql("is_reference = 0"), has_ratio)
    assert applies is not None
    at_zero = sql("x AND low = 0 AND reference_value IS NOT NULL", x=applies)
    low = sql("low_term / (estimate * reference_value + low_root)")
    high = sql("(estimate * reference_value + high_root) / reference_low_term")
    return {
        "low_root": sql(
            "SQRT(ABS(POWER(reference_value * below, 2) + POWER(reference_above, 2) * low_term))"
        ),
        "high_root": sql(
            "SQRT(ABS(POWER(estimate * reference_below, 2) + POWER(above, 2) * reference_low_term))"
        ),
        "ratio": case([(has_ratio, ratio)]) if has_ratio else ratio,
        "ratio_low": case([(at_zero, 0), (applies, low)]),
        # NULL where the reference's value may be 0.
        "ratio_high": case([(applies, high)]),
    }


def _pooled_test(plan: Plan, rows: Rows) -> Columns:
    others = [m.name for m in plan.metrics if not m.is_proportion]
    if len(others) == len(plan.metrics):
        return {}
    tested = sql("NOT x", x=one_of("metric", texts(others))) if others else None
    applies = all_of(sql("is_reference = 0"), tested)
    assert applies is not None
    pooled = (
        "(estimate * trials + reference_value * reference_trials) / (trials + reference_trials)"
    )
    sizes = {"trials": rows.first_of("trials", "sample_size", "n")}
    sizes["reference_trials"] = "reference_trials" if "trials" in rows else "reference_size"
    return {
        "pooled_rate": case([(applies, sql(pooled, **sizes))]),
        "rarity": sql("1 / trials + 1 / reference_trials", **sizes),
        "z_score": sql("ABS(difference) / SQRT(ABS(pooled_rate * (1 - pooled_rate) * rarity))"),
    }


def is_too_small(plan: Plan, rows: Rows) -> exp.Expr:
    """To be the reference for having the highest or the lowest value."""
    is_small = plan.too_small(rows.first_of("sample_size", "n"))
    if "buckets" not in rows:
        return is_small
    return sql("a OR buckets < fewest", a=is_small, fewest=FEWEST_BUCKETS)


def _with_own_references(plan: Plan, rows: Rows) -> Rows:
    """A metric whose reference is at neither end keeps the largest group."""
    ends = {metric.name: direction.reference_end(plan.spec, metric) for metric in plan.metrics}
    if not any(ends.values()):
        return rows
    end = lookup("metric", {name: number(end) for name, end in ends.items() if end}, complete=True)
    is_small = is_too_small(plan, rows)
    keys = [*plan.attribute_keys, "metric"]
    extreme = is_extreme(keys, "estimate", end, is_small)
    others = texts(name for name, end in ends.items() if not end)
    marker = case([(one_of("metric", others), "is_reference")] if others else [], extreme)
    purpose = f"Each metric's reference is its {plan.spec.reference} group."
    steps = [("ranked", purpose), ("as_in_baseline", "Under a baseline, it is the baseline's.")]
    return rows.layered(steps, plan.pinned("is_reference", marker, "metric"))
