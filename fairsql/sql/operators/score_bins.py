"""For the metrics that need score bins: works out each bin's part in them, and adds those up."""

from __future__ import annotations

from dataclasses import replace

from fairsql.sql.core.expressions import case, merged, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import estimators_of
from fairsql.sql.plan import Plan
from fairsql.sql.tally.score_cells import clamped

_RANKING_STEPS = [
    ("ranked_bins", ""),
    ("bin_variances", ""),
    ("separations", "How far apart the two classes' scores are in the bin."),
    ("ordered_shares", "The share of its pairs in order, were they normal (Page)."),
    ("placements", "The share of the other class that a row outranks (DeLong)."),
]
_STEPS = [
    ("bin_rates", "Each bin's rates."),
    ("bin_spreads", "How much each bin varies."),
    ("bin_margins", "How far off each could be."),
    ("bin_pairs", "Beside each, the reference's."),
]


def rank(plan: Plan, rows: Relation) -> Relation:
    """Works out what rests on the scores' order, and merges the bins that were split for it."""
    if not plan.ranks_scores:
        return rows
    estimators, edges = estimators_of(plan), plan.layout.cells.edges
    below = plan.bin_edges.index(edges[1]) - 1
    whole_bin = clamped(sql("score_bin - x", x=below), len(edges) - 2)
    columns = merged(each.of_ranked_bins() for each in estimators)
    columns["whole_bin"] = case([(sql("score_bin < 0"), -1)], whole_bin)
    purpose = "The finer bins, merged. A bin's share of pairs, squared, over 10 is AUC's error."
    sums = merged(each.over_ranked_bins() for each in estimators)
    rows = rows.layered(_RANKING_STEPS, columns)
    merged_bins = rows.grouped("bins", purpose, [*rows.without("score_bin"), "whole_bin"], sums)
    return replace(merged_bins.inlined(score_bin="whole_bin"), grain=rows.grain)


def describe(plan: Plan, rows: Relation) -> Relation:
    return rows.layered(_STEPS, merged(each.of_bins() for each in estimators_of(plan)))


def add_up(plan: Plan, rows: Relation) -> Relation:
    if not plan.is_binned:
        return rows
    columns = merged(each.over_bins() for each in estimators_of(plan))
    return rows.grouped(
        "totals", "Each group's bins, added up.", rows.without("score_bin"), columns
    )
