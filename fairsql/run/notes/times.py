"""Notes on rows without a time, and on windows that the time bounds cut short."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

from fairsql.run.derive import Tally
from fairsql.run.diagnose import count_of_rows
from fairsql.spec import Spec
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import checklist
from fairsql.sql.core.expressions import sql


def notes(tally: Tally) -> Iterator[str]:
    yield from _undated(tally)
    yield from _cut_windows(tally)


def _undated(tally: Tally) -> Iterator[str]:
    if tally.spec.time:
        undated = sql("attribute = '(all)' AND latest_time IS NULL")
        if count := tally.summary({"n": sql("SUM(n_rows)")}, where=undated)[0]["n"]:
            unread = " If it has values, they can't be read here: make them ISO dates in a query."
            yield on_undated(tally.spec, count) + unread * (count == tally.n_rows)


def on_undated(spec: Spec, count: int) -> str:
    fate = "They are left out, since they can't be placed within the time bounds."
    if spec.period:
        fate = "They form a slice whose period is NULL, which no check judges."
    elif not (spec.since or spec.until):
        fate = "They are audited with the others."
    return f'time "{spec.time}" is missing in {count_of_rows(count)}. {fate}'


def _cut_windows(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    if not (spec.since and spec.period and any(check.window > 1 for check in spec.checks)):
        return
    start = period_holding(as_day(spec.since), spec.period)
    judged = [row for row in tally.records("checks") if row["period"]]
    for check in checklist(spec):
        periods = [row["period"] for row in judged if row["check_name"] == check.name]
        last = datetime.date.fromisoformat(max(periods)) if periods else None
        if last and period_holding(last, spec.period, check.check.window - 1) < start:
            yield (
                f'check "{check.name}" pools fewer than its {check.check.window} periods, because '
                f"since starts the scan at {start}. Move since back."
            )
