"""What blocked in the last two runs, according to the check log."""

from __future__ import annotations

import datetime

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.tables import TABLES
from fairsql.run.local_database import Record
from fairsql.sql.core.expressions import sql, text
from fairsql.store.tables import CHECK_LOG, CHECKS
from fairsql.store.warehouse import COMPLETE, Warehouse, as_date


def blocking_rows(warehouse: Warehouse, question: Question) -> list[list[Record]]:
    """Those of the run before, and of the latest. A run that logged other slices has none."""
    slices = [axis.name for axis in TABLES[CHECKS].slices(question)]
    names = ["check_name", "attribute", "group_key", "verdict", "difference", *slices]
    logged = {name.lower() for name in warehouse.columns((CHECK_LOG,)).get(CHECK_LOG, ())}

    def of_run(number: int | None) -> list[Record]:
        if number is None or not logged.issuperset(map(str.lower, names)):
            return []
        select = exp.select(*(exp.column(name, quoted=True) for name in names))
        select = select.from_(warehouse.table(CHECK_LOG))
        return warehouse.records(select.where(sql("run_number = x AND blocking", x=number)))

    return [*map(of_run, _last_two_runs(warehouse, question.timeline.last_night))]


def _last_two_runs(warehouse: Warehouse, morning: datetime.date) -> list[int | None]:
    """The runs of one day count as one, or a retry or a restatement would hide a new alert.

    A later run of the day does count by itself if it has reached further into the days that ended.
    """
    select = exp.select("run_number", "scanned_until", "latest_time").from_(warehouse.table("runs"))
    reached = {}
    for number, until, newest in warehouse.fetch(select.where(sql("status = x", x=text(COMPLETE)))):
        last_ended = as_date(until) - datetime.timedelta(1)
        reached[int(number)] = as_date(until), min(as_date(newest or until), last_ended)
    # A replay of an earlier morning sees only the runs up to that morning.
    reached = {number: own for number, own in reached.items() if own[0] <= morning}
    latest = max(reached, default=None)
    earlier = (number for number, own in reached.items() if own < reached[max(reached)])
    return [max(earlier, default=None), latest]
