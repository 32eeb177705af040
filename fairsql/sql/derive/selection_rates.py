"""Each group's rate of the favourable outcome, beside that of the group with the highest."""

from __future__ import annotations

from dataclasses import replace

from fairsql.sql.contrast import Contrast, is_extreme
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, col, flag, number, over, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, comparisons, estimates
from fairsql.sql.plan import Plan
from fairsql.values import MISSING

METRIC = "selection_rate"
_STEPS = [
    ("candidates", "Whether any group is large enough to be the comparator."),
    ("comparators", "It is the one with the highest rate; ties break by name."),
    ("comparator_strata", "It is the same in every stratum."),
]


def raw_plan(plan: Plan) -> Plan:
    """Rates are raw. Under `control`, each stratum is a slice beside the whole one."""
    fields = {"select": (METRIC,), "checks": (), "control": (), "reference": "largest"}
    raw = plan.under(**fields, unknown=plan.spec.unknown or (MISSING,)).narrowed([METRIC])
    return replace(raw, by_stratum=bool(plan.spec.control))


def compared(plan: Plan, tally: Rows) -> Rows:
    """A row for each slice of a `raw_plan` and each group, with the cells of its 2 x 2 table."""
    if plan.by_stratum:
        tally = tally.extend(
            "whole_and_strata",
            "Each cell in its stratum, and once more with all the others.",
            {"stratum": sql("CASE WHEN is_whole = 1 THEN '(all)' ELSE stratum END")},
            join=pipeline.constants("copies", [{"is_whole": 1}, {"is_whole": 0}]),
        )
    groups = Derivation(plan, tally).groups
    rows = estimates.with_intervals(plan, groups, every_group_with=["n_selected"])
    columns = _favourable(plan) | {"is_small": flag(comparisons.is_too_small(plan, rows))}
    purpose = f"A {plan.spec.favourable} prediction is the favourable one."
    rows = rows.extend("favourable_rates", purpose, columns).layered(_STEPS, _comparator(plan))
    theirs = Contrast(plan.attribute_keys).beside(yes="cell_yes", no="cell_no")
    cells = {name.replace("reference", "cell_other"): value for name, value in theirs.items()}
    return comparisons.compared(
        plan, rows.extend("paired_counts", "The comparator's counts.", cells)
    )


def _favourable(plan: Plan) -> Columns:
    selected, others = col("n_selected"), sql("n - n_selected")
    if plan.spec.favourable == "positive":
        return {"cell_yes": selected, "cell_no": others}
    ends = {"estimate": "estimate", "low": "high", "high": "low"}
    turned = {name: sql("1 - x", x=other) for name, other in ends.items()}
    return {"cell_yes": others, "cell_no": selected} | turned


def _comparator(plan: Plan) -> Columns:
    keys = plan.attribute_keys
    is_large = flag(sql("eligible = 1 AND estimate IS NOT NULL AND is_small = 0"))
    # An exact test holds at any size, so small groups alone are still compared.
    is_passed_over = sql("is_small = 1 AND any_large = 1")
    marker = is_extreme(keys, "estimate", number(1), is_passed_over)
    columns = {"any_large": over(sql("MAX(x)", x=is_large), keys)}
    if not plan.by_stratum:
        return columns | {"is_reference": marker}
    group = [key for key in plan.group_keys if key != "stratum"]
    of_whole = over(sql("MAX(CASE WHEN stratum = '(all)' THEN is_highest END)"), group)
    return columns | {"is_highest": marker, "is_reference": of_whole}
