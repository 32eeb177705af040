"""Under `control`, a group is compared with its reference over the strata that both have."""

from __future__ import annotations

from fairsql.sql.core.expressions import Columns, case, col, flag, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import intervals
from fairsql.sql.estimators.estimator import IntervalMethod
from fairsql.sql.operators.compare import has_ratio
from fairsql.sql.plan import Plan

# Maps the prefix of each side's shared-strata columns to the prefix and the value column that they
# replace.
_SIDES = {"own_shared_": ("", "estimate"), "their_shared_": ("reference_", "reference_value")}
_READ = ("estimate", "sample_size", "row_variance", "skew_term", "trials")


def restate_means(plan: Plan, rows: Relation) -> Relation:
    """Replaces both means and their intervals with those over the shared strata.

    Unlike a proportion, a mean has no range that could bound it in the strata that a group lacks.
    """
    if not (plan.question.control and any(metric.is_mean for metric in plan.metrics)):
        return rows
    columns = Columns()
    for stem, (side, _) in _SIDES.items():
        for name in (f"{stem}row_variance", f"{stem}skew_term"):
            columns[name] = sql("x * effect", x=name, effect=f"{side}design_effect")
        columns |= intervals.prefixed(stem, intervals.bounds([IntervalMethod.STUDENT]), _READ)
    is_shared = sql("own_shared_sample_size > 0 AND own_shared_estimate IS NOT NULL")
    for stem, (side, value) in _SIDES.items():
        low = sql("CASE WHEN x < lowest THEN lowest ELSE x END", x=f"{stem}low")
        high = sql("CASE WHEN x > highest THEN highest ELSE x END", x=f"{stem}high")
        new = {value: col(f"{stem}estimate"), f"{side}low": low, f"{side}high": high}
        columns |= {name: case([(is_shared, x)], name) for name, x in new.items()}
    steps = [
        ("shared_spreads", "How much each mean varies in the strata that both sides have."),
        ("shared_intervals", "Student's interval there, by Cornish and Fisher's expansion."),
        ("shared_means", "These take the place of the whole means."),
    ]
    return rows.layered(steps, columns)


def restate_gaps(plan: Plan, rows: Relation) -> Relation:
    """Recomputes the gaps over the shared strata, and widens the intervals to contain them."""
    if not plan.question.control:
        return rows.with_constants(shares_nothing=0)
    is_pair = sql("estimate IS NOT NULL AND reference_value IS NOT NULL")
    columns = {
        name: case([(is_pair, f"{stem}estimate")], name) for stem, (_, name) in _SIDES.items()
    }
    ratio = sql("own_shared_estimate / their_shared_estimate")
    columns |= {
        "shares_nothing": flag(sql("pair AND own_shared_estimate IS NULL", pair=is_pair)),
        "difference": sql("own_shared_estimate - their_shared_estimate"),
        "ratio": case([(has_ratio(plan), ratio)]),
        "trials": sql("own_shared_trials"),
        "reference_trials": sql("their_shared_trials / reference_widening"),
    }
    rows = rows.extend("shared_strata", "Both values, over the strata that both have.", columns)
    bounds = Columns()
    for stem, value in (("", "estimate"), ("difference_", "difference"), ("ratio_", "ratio")):
        for end, beyond in (("low", "<"), ("high", ">")):
            # Against a reference of 0, the ratio is unbounded.
            is_unbounded = " OR their_shared_estimate = 0" if stem + end == "ratio_high" else ""
            template = (
                f"CASE WHEN shares_nothing = 1{is_unbounded} THEN NULL"
                f" WHEN x {beyond} bound THEN x ELSE bound END"
            )
            bounds[stem + end] = sql(template, x=value, bound=stem + end)
    for name in (f"standardized_difference{end}" for end in ("", "_low", "_high")):
        bounds[name] = case([(sql("shares_nothing = 0"), name)])
    return rows.extend("shared_bounds", "Each interval holds its estimate.", bounds)
