"""Since when a group has failed a check, or has gone unjudged.

A verdict near the limit changes from night to night, so fails that are at most a window apart count
as one episode.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import expectations
from fairsql.sql.core.expressions import Columns, case, col, descending, number, running, sql
from fairsql.sql.operators import data_checks, losses
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods


def _so_far(plan: Plan, aggregate: exp.Expr, *, with_own: bool) -> exp.Expr:
    series = [*plan.series_slices, "attribute", "group_key"]
    return running(aggregate, series, [descending("periods_ago")], with_own=with_own)


def _is_undecided(plan: Plan) -> exp.Expr:
    strict = plan.is_check(lambda each: each.check.strict)
    return sql("verdict = 'undefined' OR verdict = 'inconclusive' AND x", x=strict)


def earlier_verdicts(plan: Plan) -> Columns:
    """How many periods ago the group last had a fail, no verdict, and any rows at all."""
    tests = {
        "last_fail": sql("verdict = 'fail'"),
        "last_undecided": sql("has_rows = 1 AND x", x=_is_undecided(plan)),
        "last_verdict": sql("has_rows = 1"),
    }
    return {
        name: _so_far(plan, sql("MIN(x)", x=case([(test, "periods_ago")])), with_own=False)
        for name, test in tests.items()
    }


def start(plan: Plan) -> exp.Expr:
    """The first period of the row's episode."""
    window = plan.by_check(lambda each: number(each.window))
    # A period without rows is no sign that an episode has ended.
    continues = sql("last_fail - periods_ago <= x OR last_fail = last_verdict", x=window)
    fail_starts = [(sql("verdict = 'fail'"), case([(continues, exp.Null())], "periods_ago"))]
    other_starts = [
        (sql("last_undecided = last_verdict"), exp.Null()),
        (_is_undecided(plan), col("periods_ago")),
    ]
    first_fail, first_undecided = (
        _so_far(plan, sql("MIN(x)", x=starts), with_own=True)
        for starts in (case(fail_starts), case(other_starts))
    )
    is_empty = sql("has_rows = 0 OR x", x=data_checks.measures(plan, expectations.AGE))
    ago = case(
        [
            (sql(losses.IS_ABSENT), "absent_since"),
            (is_empty, sql("last_judged - gone_since")),
            (sql("verdict = 'fail'"), first_fail),
            (_is_undecided(plan), first_undecided),
        ],
        "periods_ago",
    )
    return periods.start_of(plan, sql("last_judged - x", x=ago))
