"""The operators that the result tables have in common, in their order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from fairsql.sql.core.relation import Relation
from fairsql.sql.operators import (
    add_rest,
    adjust,
    aggregate,
    background,
    baseline,
    bound,
    chance,
    classify,
    common_rows,
    compare,
    confidence,
    decide,
    describe_slices,
    envelope,
    estimate,
    jackknife,
    judge,
    label_coverage,
    listed_groups,
    paired_cases,
    pool_periods,
    quantiles,
    references,
    score_bins,
    shared_strata,
    standardise,
    suppress,
    top_cuts,
)
from fairsql.sql.plan import Plan

Operator = Callable[[Plan, Relation], Relation]
Operators = tuple[Operator, ...]

# These turn the tally into a row of sums for each group, stratum, score bin and bucket of people.
COUNT: Operators = (
    classify.classify,
    label_coverage.mark_ranges,
    listed_groups.weigh_by_probability,
    decide.at_cuts,
    decide.for_each_class,
    top_cuts.share_periods,
    top_cuts.find_next_ties,
    common_rows.keep_common_rows,
    aggregate.aggregate,
    suppress.mark_hidden_periods,
    pool_periods.pool_periods,
    suppress.hide_windows,
    quantiles.read_off_bands,
)
# These merge the buckets, add facts about each slice, and mark the reference group.
DESCRIBE: Operators = (
    add_rest.fill_bins_and_buckets,
    describe_slices.describe_slices,
    add_rest.add_rest,
    jackknife.leave_out_buckets,
    references.by_size,
    confidence.set_confidence,
    score_bins.rank,
    score_bins.describe,
)
# These merge the score bins, and add the intermediate columns that the metrics need.
ADD_UP: Operators = (score_bins.add_up, estimate.work_out_metrics)
# These give a row for each group and metric, with its interval.
ESTIMATE: Operators = (
    estimate.as_rows,
    standardise.standardise,
    jackknife.allow_for_people,
    bound.bound,
    bound.in_own_units,
)
# These add each row's gaps to the reference group.
COMPARE: Operators = (
    compare.beside_reference,
    adjust.against_expected,
    background.against_background,
    envelope.against_estimated_reference,
    paired_cases.within_cases,
    listed_groups.as_one_attribute,
    chance.count_comparisons,
    shared_strata.restate_means,
    compare.gaps,
    shared_strata.restate_gaps,
    envelope.restate_gaps,
    paired_cases.restate_gaps,
    compare.test_proportions,
    paired_cases.test_exactly,
)
JUDGE: Operators = (
    judge.weigh_evidence,
    baseline.judge_change,
    judge.judge,
    envelope.state_assumption,
    suppress.hide_comparisons,
    adjust.describe,
    judge.as_disparities,
)

PARTS = (*COUNT, *DESCRIBE)
SUMS = (*PARTS, *ADD_UP)
VALUES = (*SUMS, estimate.as_columns)
VERDICTS = (
    *(*SUMS, estimate.judged_groups, estimate.without_total),
    *(*ESTIMATE, references.by_value, *COMPARE, *JUDGE),
)


@dataclass
class Derivation:
    """Applies operators to a tally. Tables that start with the same ones share their rows."""

    plan: Plan
    tally: Relation
    # Saves a relation's rows, and gives the relation that reads them.
    keep: Callable[[Relation], Relation] | None = None
    # The rows after each of these are worth saving when several tables come from one tally.
    kept: tuple[Operators, ...] = (PARTS, SUMS, VERDICTS)
    known: dict[Operators, Relation] = field(default_factory=dict)

    def through(self, operators: Operators) -> Relation:
        if not operators:
            return self.tally
        if operators not in self.known:
            rows = operators[-1](self.plan, self.through(operators[:-1]))
            if self.keep and operators in self.kept:
                rows = self.keep(rows)
            self.known[operators] = rows
        return self.known[operators]
