"""What blocked in the run before the latest, according to the check log."""

from __future__ import annotations

import datetime

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.tables import TABLES
from fairsql.run.local_database import Record
from fairsql.sql.core.expressions import sql, text
from fairsql.store.tables import CHECK_LOG, CHECKS
from fairsql.store.warehouse import COMPLETE, Warehouse, as_date


def blocked_before(warehouse: Warehouse, question: Question) -> list[Record]:
    """That run's blocking rows. There are none if it did not log checks with these slices."""
    slices = [axis.name for axis in TABLES[CHECKS].slices(question)]
    names = ["check_name", "attribute", "group_key", "verdict", *slices]
    logged = {name.lower() for name in warehouse.columns((CHECK_LOG,)).get(CHECK_LOG, ())}
    number = _run_before(warehouse, question.timeline.last_night)
    if number is None or not logged.issuperset(map(str.lower, names)):
        return []
    select = exp.select(*(exp.column(name, quoted=True) for name in names))
    select = select.from_(warehouse.table(CHECK_LOG))
    return warehouse.records(select.where(sql("run_number = x AND blocking", x=number)))


def _run_before(warehouse: Warehouse, morning: datetime.date) -> int | None:
    """The runs of one day count as one, or a retry or a restatement would hide a new alert.

    A later run of the day does count by itself if it has reached further into the days that ended.
    """
    select = exp.select("run_number", "scanned_until", "latest_time").from_(warehouse.table("runs"))
    reached = {}
    for number, until, newest in warehouse.fetch(select.where(sql("status = x", x=text(COMPLETE)))):
        last_ended = as_date(until) - datetime.timedelta(1)
        reached[int(number)] = as_date(until), min(as_date(newest or until), last_ended)
    # A replay of an earlier morning is held against the run before that morning.
    latest = reached[max(reached)]
    present = latest if morning >= latest[0] else (morning, datetime.date.min)
    return max((number for number, own in reached.items() if own < present), default=None)
