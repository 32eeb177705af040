"""Since when a group has failed a check.

A verdict near the limit changes from night to night, so fails that are at most a window apart count
as one episode.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, descending, flag, joined, number, running, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.operators.absences import ALWAYS_REPORTED
from fairsql.sql.plan import Plan


def _so_far(plan: Plan, aggregate: exp.Expr, *, with_own: bool) -> exp.Expr:
    series = [*plan.series_slices, "attribute", "group_key"]
    return running(aggregate, series, [descending("periods_ago")], with_own=with_own)


def earlier_verdicts(plan: Plan) -> Columns:
    """Adds how many periods ago the group's previous fail and previous verdict were."""
    fails = sql("MIN(CASE WHEN verdict = 'fail' THEN periods_ago END)")
    return {
        "last_fail": _so_far(plan, fails, with_own=False),
        "last_verdict": _so_far(plan, sql("MIN(periods_ago)"), with_own=False),
    }


def dated(plan: Plan, rows: Relation) -> Relation:
    """Adds `failing_since`. For a vanished group, that is the first period without its rows."""
    window = plan.by_check(lambda each: number(each.window))
    # A period without rows is no sign that a fail has ended.
    continues = sql("last_fail - periods_ago <= x OR last_fail = last_verdict", x=window)
    starts = sql("MAX(CASE WHEN x THEN NULL WHEN verdict = 'fail' THEN period END)", x=continues)
    has_vanished = sql("absence > 0 AND attribute <> '(all)'")
    was_failing = sql("verdict = 'fail' OR last_fail <= periods_gone + x", x=window)
    rolling = plan.is_check(lambda each: each.check.periods == "all" and not each.expectation)
    is_shown = sql(
        "asked AND (absence IS NULL OR absence = missed OR failing)",
        asked=joined("OR", [sql("periods_ago = 0"), rolling]),
        missed=ALWAYS_REPORTED,
        failing=was_failing,
    )
    columns = {
        "failing_since": sql(
            "COALESCE(gone_since, CASE WHEN verdict = 'fail' THEN x END)",
            x=_so_far(plan, starts, with_own=True),
        ),
        "has_vanished": flag(has_vanished),
        "vanished_failing": flag(sql("a AND b", a=has_vanished, b=was_failing)),
        "is_shown": flag(is_shown),
    }
    return rows.extend(
        "episodes", "Fails that are at most a window apart are one episode.", columns
    )
