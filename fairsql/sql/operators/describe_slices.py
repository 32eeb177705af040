"""Puts beside each group's sums what is true of its whole slice."""

from __future__ import annotations

from fairsql.sql.core.expressions import Columns, case, merged, number, over, sql, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import estimators_of
from fairsql.sql.estimators.by_probability import moment_column
from fairsql.sql.operators import label_coverage, standardise, top_cuts, unreadable_amounts
from fairsql.sql.plan import Plan

_BINS = "Bins are coarse if over a third of the pairs share one at an end of the scale."


def describe_slices(plan: Plan, rows: Relation) -> Relation:
    columns = merged(estimator.of_slice_bins() for estimator in estimators_of(plan))
    columns.setdefault("has_coarse_bins", number(0))
    columns |= standardise.pooled_mix(plan) | label_coverage.of_slice(plan)
    columns |= top_cuts.of_slice(plan) | _shares(plan)
    columns |= (unreadable := unreadable_amounts.of_slice(plan))
    facts = ("has_coarse_bins", "has_share", *label_coverage.FACTS, *top_cuts.FACTS, *unreadable)
    purposes = [label_coverage.SIDE_RULE] if plan.question.has_confusion_counts else []
    purposes += [_BINS] if columns["has_coarse_bins"] != number(0) else []
    steps = [("slice_counts", "Slice totals."), ("slice_facts", "\n".join(purposes))]
    return rows.layered(steps, columns).with_facts(*facts)


def _shares(plan: Plan) -> Columns:
    """A group under `min_share` of its slice's known rows is neither judged nor a reference."""
    if not any(rules.min_share for rules in plan.all_rules):
        return {"has_share": number(1)}
    slice_ = [*plan.slices, "attribute"]
    group = [*slice_, "group_key"]
    least = plan.by_rules(lambda rules: number(rules.min_share, as_double=True))
    is_small = sql("group_share < least - 1e-12", least=least)
    # Rows with an invalid weight count for nothing, and must not take their group out of sight.
    invalid = over(total("n_invalid"), group)
    is_left_out = sql("small AND x = 0", small=is_small, x=invalid)
    counts_unknown = plan.question.membership.shares_count_unknown
    # Under `probabilities`, `n` counts only the group's expected members.
    size = moment_column("n", 0, 0) if plan.question.membership.estimated else "n"
    whole = over(total(size, None if counts_unknown else sql("is_named = 1")), slice_)
    return {
        "group_share": sql("a / b", a=over(total("n"), group), b=whole),
        "has_share": case([(is_left_out, 0)], 1),
        "eligible": case([(is_small, 0)], "eligible"),
    }
