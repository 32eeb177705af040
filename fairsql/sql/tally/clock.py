"""Times as seconds since 1970 on the clock of the question's time zone.

Every day then has 86,400 seconds, so that periods need no care for a change of the clocks.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.errors import SpecError
from fairsql.sql.core.expressions import Operand, case, node, sql
from fairsql.sql.plan import Plan

_INSTEAD = "Take timezone out, and convert the time in a query."


def on_clock(plan: Plan, unix_time: Operand) -> exp.Expr:
    zone, dialect = plan.question.timeline.zone, plan.dialect
    if not zone:
        return node(unix_time)
    if not dialect.clock_in_zone:
        raise SpecError(f"timezone: {dialect.name} does not know zones such as {zone}. {_INSTEAD}")
    return plan.native(dialect.clock_in_zone.format(zone=zone), unix_time)


def now(plan: Plan) -> exp.Expr:
    return on_clock(plan, plan.native(plan.dialect.now))


def seconds_of(plan: Plan, time: exp.Expr, has_zone: bool | None) -> exp.Expr:
    """A time without a zone is on that clock already. `has_zone` is None without a connection."""
    dialect, seconds = plan.dialect, plan.native(plan.dialect.epoch, time)
    if not plan.question.timeline.zone:
        return seconds
    converted = on_clock(plan, seconds)
    if dialect.is_zoned:
        return case([(plan.native(dialect.is_zoned, time), converted)], seconds)
    if has_zone is None:
        raise SpecError(
            f"timezone: SQL for {dialect.name} can't tell whether a time has a zone. Use fairsql "
            "audit, check or materialize, which look at the column's type."
        )
    return converted if has_zone else seconds


def as_unix_time(plan: Plan, seconds: Operand) -> exp.Expr:
    """The reverse of `on_clock`. The zone's offset is taken at a first estimate of the answer."""
    if not plan.question.timeline.zone:
        return node(seconds)
    estimate = sql("2 * x - y", x=seconds, y=on_clock(plan, seconds))
    return sql("x - (a - b)", x=seconds, a=on_clock(plan, estimate), b=estimate)
