"""Time in SQL. Days are counted from 1970-01-01, so little depends on the engine."""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from fairsql.spec.calendar import MONTHS_IN, period_holding, span_days
from fairsql.sql.core.expressions import sql
from fairsql.sql.plan import Plan
from fairsql.sql.tally import clock

# The period number of rows without a time. Not NULL, since dbt replaces rows by this key.
UNDATED = -1_000_000
_DAY_0 = datetime.date(1970, 1, 1)
# Each period's mean length in days. A period's first day divided by this and rounded is its number.
_MEAN_DAYS = {"day": 1, "week": 7, "month": 30.436875, "quarter": 91.310625, "year": 365.2425}


@dataclass(frozen=True)
class DateToFill:
    """Placeholders for a period's first day, which a template fills in before the SQL is run."""

    day: str
    day_before: str
    number: str


Resume = DateToFill | None


def day_of(plan: Plan, date: exp.Expr) -> exp.Expr:
    return day_of_seconds(plan.native(plan.dialect.epoch, date))


def day_of_seconds(seconds: exp.Expr) -> exp.Expr:
    return sql("FLOOR(seconds / 86400)", seconds=seconds)


def today(plan: Plan) -> exp.Expr:
    return day_of_seconds(clock.now(plan))


def newest(plan: Plan) -> exp.Expr:
    """The latest time, ignoring rows dated over a day ahead, which would make old data look fresh.

    The day allows for time zones.
    """
    template = "MAX(CASE WHEN latest_time <= now + 86400 THEN latest_time END)"
    return sql(template, now=plan.native(plan.dialect.now))


def period_start(plan: Plan, day: exp.Expr) -> exp.Expr:
    """The date on which the period holding this day starts."""
    unit = plan.question.period
    if unit not in MONTHS_IN:
        return plan.native(plan.dialect.date, _first_day(plan, day))
    truncated = plan.dialect.truncated.format(unit=unit.upper(), months=MONTHS_IN[unit])
    return plan.native(truncated, plan.native(plan.dialect.date, day))


def _first_day(plan: Plan, day: exp.Expr) -> exp.Expr:
    if plan.question.period in MONTHS_IN:
        return day_of(plan, period_start(plan, day))
    # Day 0 was a Thursday, three days into its week.
    return sql("FLOOR((d + 3) / 7) * 7 - 3", d=day) if plan.question.period == "week" else day


def period_number(plan: Plan, first_day: exp.Expr) -> exp.Expr:
    """A number that rises by one from each period to the next."""
    length = _MEAN_DAYS[plan.question.period or "day"]
    return first_day if length == 1 else sql("FLOOR(d / days + 0.5)", d=first_day, days=length)


def day_in_period(plan: Plan, number: exp.Expr) -> exp.Expr:
    length = _MEAN_DAYS[plan.question.period or "day"]
    return sql("FLOOR((n + 0.5) * days)", n=plan.double(number), days=length)


def number_of(plan: Plan, first_day: datetime.date) -> int:
    """What `period_number` gives for that date."""
    return math.floor((first_day - _DAY_0).days / _MEAN_DAYS[plan.question.period or "day"] + 0.5)


def start_of(plan: Plan, number: exp.Expr) -> exp.Expr:
    """The date on which the period of this number starts."""
    return period_start(
        plan, number if plan.question.period == "day" else day_in_period(plan, number)
    )


def as_of_day(plan: Plan) -> exp.Expr:
    """Today's day number, or that of `until` if it is an earlier date."""
    if not isinstance(plan.question.timeline.until, datetime.date):
        return today(plan)
    return sql("LEAST(a, b)", a=today(plan), b=day_number(plan, plan.question.timeline.until))


def until_day(plan: Plan) -> exp.Expr | None:
    until = _bound(plan, plan.question.timeline.until)
    return day_number(plan, until) if isinstance(until, datetime.date) else until


def number_of_start(plan: Plan, first_date: exp.Expr) -> exp.Expr:
    return period_number(plan, day_of(plan, first_date))


def first_open_period(plan: Plan) -> exp.Expr:
    """The start of the first period that has not ended, or that the scan saw only part of."""
    day = today(plan)
    scanned = day_number(plan, plan.scanned_until) if plan.scanned_until else None
    for end in dict.fromkeys(filter(None, [until_day(plan), scanned])):
        day = sql("LEAST(a, b)", a=day, b=end)
    return period_start(plan, day)


def is_complete(plan: Plan) -> exp.Expr:
    """NULL for rows without a period."""
    if not plan.question.period:
        return sql("x = 1", x=plan.integer(exp.Null()))
    return sql("period < x", x=first_open_period(plan))


def day_number(plan: Plan, day: datetime.date) -> exp.Expr:
    return plan.double((day - _DAY_0).days)


def _bound(plan: Plan, bound: datetime.date | str | None) -> datetime.date | exp.Expr | None:
    if isinstance(bound, str):
        # Left to the engine, so that saved SQL keeps moving with the calendar.
        return sql("today - days", today=today(plan), days=span_days(bound))
    return bound


def time_bounds(
    plan: Plan, time: exp.Expr, seconds: exp.Expr, resume: Resume = None
) -> list[exp.Expr]:
    """Conditions for `since`, `until`, and the day from which a dbt build scans."""
    conditions, compare = [], partial(_compare, plan, time, day_of_seconds(seconds))
    for start in (_bound(plan, plan.question.timeline.since), resume):
        if isinstance(start, datetime.date):
            conditions += compare(">=", period_holding(start, plan.question.period))
        elif isinstance(start, DateToFill):
            conditions += compare(">=", start)
        elif start is not None:
            conditions += compare(">=", _first_day(plan, start))
    if (until := _bound(plan, plan.question.timeline.until)) is not None:
        conditions += compare("<", until)
    return conditions


def _compare(
    plan: Plan,
    time: exp.Expr,
    own_day: exp.Expr,
    operator: str,
    day: datetime.date | DateToFill | exp.Expr,
) -> list[exp.Expr]:
    """The bare column against a constant lets the engine use indexes and prune partitions.

    Where a time zone could shift that constant, it is moved a day outward, and a second condition
    makes the exact cut.
    """
    dialect, template = plan.dialect, f"a {operator} b"
    margin = -1 if operator == ">=" else 1
    bare = plan.native(dialect.comparable_time, time)
    if isinstance(day, exp.Expr):
        outer = plan.native(dialect.date, sql("d - 1" if margin < 0 else "d + 1", d=day))
        return [sql(template, a=bare, b=outer), sql(template, a=own_day, b=day)]
    if isinstance(day, DateToFill):
        exact, moved, number = day.day, day.day_before, plan.double(exp.Var(this=day.number))
    else:
        exact, moved = str(day), str(day + datetime.timedelta(margin))
        number = day_number(plan, day)
    if dialect.midnight_is_utc and not plan.question.timeline.zone:
        return [sql(template, a=bare, b=plan.native(dialect.midnight.format(day=exact)))]
    outer = plan.native(dialect.midnight.format(day=moved))
    return [sql(template, a=bare, b=outer), sql(template, a=own_day, b=number)]
