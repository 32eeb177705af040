"""For the metrics that need score bins: works out each bin's part in them, and adds those up."""

from __future__ import annotations

from fairsql.sql.core.expressions import merged
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import estimators_of
from fairsql.sql.plan import Plan

_STEPS = [
    ("bin_rates", "Each bin's rates, and its place in the ranking."),
    ("bin_spreads", "How much each bin varies."),
    ("bin_margins", "How far off each could be."),
    ("bin_pairs", "Beside each, the reference's."),
]


def describe(plan: Plan, rows: Relation) -> Relation:
    return rows.layered(_STEPS, merged(each.of_bins() for each in estimators_of(plan)))


def add_up(plan: Plan, rows: Relation) -> Relation:
    if not plan.is_binned:
        return rows
    columns = merged(each.over_bins() for each in estimators_of(plan))
    return rows.grouped(
        "totals", "Each group's bins, added up.", rows.without("score_bin"), columns
    )
