"""Finds the groups that have vanished: they had many rows, and have none in the judged period."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.spec.calendar import ARCHIVED_AFTER, span_periods
from fairsql.sql.core.expressions import case, joined, number, over, sql, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan

# The values of `absence`. MISSED is always reported, and WATCHED only if the group was failing.
ALWAYS_REPORTED, REPORTED_IF_FAILING = 2, 1
IN_BASELINE = "period_number BETWEEN baseline_first AND baseline_last"


def size_column(plan: Plan) -> str:
    """The column that counts rows. Survey weights may be on any scale, so they are not used."""
    return "n_rows" if plan.question.sampling.has_survey_weights else "n"


def with_absences(plan: Plan, rows: Relation, counts_rows: exp.Expr) -> Relation:
    """Adds `absence`. Where `counts_rows` holds, it is MISSED whenever the last period is empty."""
    group = [*plan.series_slices, "attribute", "group_key"]

    def latest(test: str, keys: Sequence[str], **parts: exp.Expr) -> exp.Expr:
        return over(sql(f"MAX(CASE WHEN {test} THEN period_number END)", **parts), keys)

    is_large = "period_number <= last_judged AND group_rows >= many_rows"
    if any(rules.min_share for rules in plan.all_rules):
        is_large += " AND group_rows >= share * slice_rows"
    share = plan.by_rules(lambda rules: number(rules.min_share, as_double=True))
    columns = {
        "last_seen": latest("period_number <= last_judged", group),
        "last_large": latest(is_large, group, share=share),
        "last_with_rows": latest("period_number <= last_judged", ["check_name"]),
        "period_before": latest("period_number < last_judged", ["check_name"]),
    }
    # The group's last period may be small only because its rows stopped partway through, so a large
    # period just before it counts too.
    was_large = "last_large >= last_seen - 1"
    is_recent = "last_seen = period_before OR last_seen >= last_judged - window_periods"
    is_missed = f"{was_large} AND ({is_recent})"
    is_empty = "last_seen <= last_judged - window_periods"
    if plan.has_baselines:
        columns["baseline_rows"] = over(total(size_column(plan), sql(IN_BASELINE)), group)
        is_missed += (
            f" OR {is_empty} AND baseline_rows > 0 AND baseline_rows * window_periods"
            " >= many_rows * (baseline_last - baseline_first + 1)"
        )
    last_window = sql("period_number BETWEEN last_seen - window_periods + 1 AND last_seen")
    is_watched = sql(
        f"{is_empty} AND last_seen >= last_judged - window_periods - most"
        f" AND ({was_large} OR in_last_window >= many_rows)",
        most=span_periods(ARCHIVED_AFTER, plan.question.period),
        in_last_window=over(total(size_column(plan), last_window), group),
    )
    is_absent = "last_seen < last_judged AND last_with_rows = last_judged AND is_named = 1"
    is_due = sql("x AND last_seen < last_judged", x=counts_rows)
    columns["absence"] = case([
        (joined("OR", [sql(f"{is_absent} AND ({is_missed})"), is_due]), ALWAYS_REPORTED),
        (sql(f"{is_absent} AND x", x=is_watched), REPORTED_IF_FAILING),
    ])  # fmt: skip
    steps = [
        ("sightings", "When each group last had rows, and last had many."),
        (
            "absences",
            f"No rows now: {ALWAYS_REPORTED} is always reported, "
            f"and {REPORTED_IF_FAILING} if it was failing.",
        ),
    ]
    return rows.layered(steps, columns)
