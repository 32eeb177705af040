"""Which periods each check judges, and whether the table has gone too long without rows."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.spec import expectations
from fairsql.spec.calendar import periods_a_year
from fairsql.spec.checklist import NamedCheck
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    col,
    flag,
    least,
    number,
    over,
    sql,
)
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods

# The table's regular breaks are learnt from this many of its last days, or of longer periods.
_RECENT_DAYS, _RECENT_PERIODS = 91, 13


def regular_break(plan: Plan, n_present: Operand, span: Operand) -> exp.Expr:
    """How many periods in a row are usually absent, if `n_present` of `span` periods are there.

    That is the mean gap between two of them, or for days the number that a week lacks, if more.
    """
    between = "span / n - 1"
    if plan.question.period == "day":
        between = f"GREATEST({between}, 7 - 7 * n / span)"
    return sql(f"FLOOR({between} + 0.5)", n=plan.double(n_present), span=span)


def _grace(plan: Plan) -> exp.Expr:
    """The periods that a group may be absent beyond its regular break."""
    if plan.question.period == "day":
        return number(expectations.DAYS_OF_GRACE)
    if plan.layout.is_stored or plan.question.timeline.until:
        return number(0)
    # An export may end early in its last week or month, which is then thin without any loss.
    template = "x AND last_with_rows = last_ended AND last_filled < last_ended"
    return flag(sql(template, x=plan.is_check(lambda each: not each.periods_back)))


def of_counts(plan: Plan) -> Columns:
    """What `of_table` reads."""
    present = {"present_period": periods.first_open_period(replace(plan, scanned_until=None))}
    return {"open_period": periods.first_open_period(plan)} | present


def of_table(plan: Plan) -> Columns:
    """Windows over the whole table. Each may read those before it."""

    def latest(test: str, value: str = "period_number", function: str = "MAX") -> exp.Expr:
        return sql(f"{function}(CASE WHEN {test} THEN {value} END) OVER ()")

    delay = max(each.delay for each in plan.checks)
    n_recent = _RECENT_DAYS if plan.question.period == "day" else _RECENT_PERIODS
    is_recent = f"period_number BETWEEN last_ended - {n_recent - 1} AND last_ended"
    return {
        "last_ended": latest("period < open_period"),
        "last_with_rows": latest("period <= open_period"),
        "last_filled": sql(
            "MAX(CASE WHEN newest >= x + half * 86400 THEN period_number END) OVER ()",
            x=plan.native(plan.dialect.epoch, "period"),
            half=365 // periods_a_year(plan.question.period or "day") // 2,
        ),
        "nth_period": plan.double(over(sql("DENSE_RANK()"), order=["period_number"])),
        "last_labelled": latest(f"period IS NOT NULL AND period_number <= last_ended - {delay}"),
        "first_recent": latest(is_recent, function="MIN"),
        "nth_first_recent": latest(is_recent, "nth_period", "MIN"),
        "nth_last_recent": latest(is_recent, "nth_period"),
    }


def of_checks(plan: Plan) -> Columns:
    """The first and the last period that the row's check judges, and whether rows are overdue."""
    n_present, span = sql("nth_last_recent - nth_first_recent + 1"), "last_ended - first_recent + 1"
    present = _number_of(plan, "present_period" if plan.scanned_until else "open_period")
    is_overdue = sql(
        "present - 1 - last_with_rows > COALESCE(usual, 0) + allowed",
        present=present,
        usual=regular_break(plan, n_present, sql(span)),
        allowed=expectations.DAYS_OF_GRACE if plan.question.period == "day" else 1,
    )
    return {
        "last_judged": plan.by_check(lambda each: _last_judged(plan, each)),
        "first_judged": plan.by_check(lambda each: _first_judged(plan, each)),
        "is_overdue": flag(is_overdue),
        "grace": _grace(plan),
        "first_stale": sql(
            "CASE WHEN last_with_rows < x THEN last_with_rows + 1 ELSE last_with_rows END",
            x=present,
        ),
    }


def _number_of(plan: Plan, start: str) -> exp.Expr:
    return plan.double(periods.number_of_start(plan, col(start)))


def judges_several(plan: Plan) -> bool:
    """Whether a period before the last may block, though no check has `periods: all`."""
    return bool(plan.question.period and (plan.added or any(_reach(plan, c) for c in plan.checks)))


def _reach(plan: Plan, each: NamedCheck) -> int:
    """A repeated row spoils every verdict that rests on it, so it blocks for as long as they do."""
    if each.measures != expectations.REPEATS:
        return 0
    return max(other.periods_back + other.window - 1 for other in plan.checks)


def _last_judged(plan: Plan, each: NamedCheck) -> exp.Expr:
    if each.measures == expectations.AGE:
        # All the rows as one period, which has ended.
        return number(0)
    if each.measures == expectations.ROWS:
        return sql("x - 1", x=_number_of(plan, "open_period"))
    if each.delay > each.check.lag:
        return col("last_labelled")
    return sql("last_ended - n" if each.check.lag else "last_ended", n=each.check.lag)


def _first_judged(plan: Plan, each: NamedCheck) -> exp.Expr:
    """A job that has not run for some periods judges each of them, as if it had."""
    last, reach = _last_judged(plan, each), _reach(plan, each)
    firsts = [sql("x - n", x=last, n=reach) if reach else last]
    if plan.added and each.measures != expectations.AGE:
        counts_rows = each.measures == expectations.ROWS
        first = plan.added.first_ended if counts_rows else plan.added.first_filled
        added = sql(
            "x - n" if each.periods_back else "x", x=plan.double(first), n=each.periods_back
        )
        firsts.append(sql("COALESCE(a, b)", a=added, b=last) if plan.added.columns else added)
    return least(firsts)
