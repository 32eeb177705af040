"""Each group's rate of the favourable outcome, beside that of the group with the highest."""

from __future__ import annotations

from fairsql.sql.contrast import against_reference
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, col, flag, number, over, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.operators.references import is_extreme, is_too_small
from fairsql.sql.plan import Plan

_STEPS = [
    ("candidates", "Whether any group is large enough to be the comparator."),
    ("comparators", "It is the one with the highest rate; ties break by name."),
    ("comparator_strata", "It is the same in every stratum."),
]


def add_whole(plan: Plan, tally: Relation) -> Relation:
    """If each stratum is a slice, adds the slice (all) for all strata together."""
    if plan.split_by != "stratum":
        return tally
    return tally.extend(
        "whole_and_strata",
        "Each cell in its stratum, and once more with all the others.",
        {"stratum": sql("CASE WHEN is_whole = 1 THEN '(all)' ELSE stratum END")},
        join=pipeline.constants("copies", [{"is_whole": 1}, {"is_whole": 0}]),
    )


def choose_comparator(plan: Plan, rows: Relation) -> Relation:
    """Marks the comparator, and adds the cells of each group's 2 x 2 table against it."""
    # As in New York City's rule, `min_share` is the only exclusion if it is given.
    is_small = number(0) if plan.question.rules.min_share else flag(is_too_small(plan))
    columns = _favourable(plan) | {"is_small": is_small}
    purpose = f"A {plan.question.direction.favourable} prediction is the favourable one."
    rows = rows.extend("favourable_rates", purpose, columns).layered(_STEPS, _comparator(plan))
    theirs = against_reference(plan)
    cells = {f"cell_other_{side}": theirs.fetched(f"cell_{side}") for side in ("yes", "no")}
    return rows.extend("paired_counts", "The comparator's counts.", cells)


def _favourable(plan: Plan) -> Columns:
    selected, others = col("numerator"), sql("n - numerator")
    if plan.question.direction.favourable == "positive":
        return {"cell_yes": selected, "cell_no": others}
    ends = {"estimate": "estimate", "low": "high", "high": "low"}
    turned = {name: sql("1 - x", x=other) for name, other in ends.items()}
    return {"cell_yes": others, "cell_no": selected} | turned


def _comparator(plan: Plan) -> Columns:
    keys = plan.attribute_keys
    is_large = flag(sql("eligible = 1 AND estimate IS NOT NULL AND is_small = 0"))
    # A small group may be the comparator if no group is large, as an exact test holds at any size.
    is_passed_over = sql("is_small = 1 AND any_large = 1")
    marker = is_extreme(keys, "estimate", number(1), is_passed_over)
    columns = {"any_large": over(sql("MAX(x)", x=is_large), keys)}
    if plan.split_by != "stratum":
        return columns | {"is_reference": marker}
    group = [key for key in plan.group_keys if key != "stratum"]
    of_whole = over(sql("MAX(CASE WHEN stratum = '(all)' THEN is_highest END)"), group)
    return columns | {"is_highest": marker, "is_reference": of_whole}
