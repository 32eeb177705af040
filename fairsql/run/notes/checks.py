"""Notes on checks whose window or baseline is incomplete, or whose `accept` matches nothing."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from dataclasses import replace

from fairsql.errors import suggest
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.spec.calendar import period_holding


def notes(results: Results) -> Iterator[Note]:
    yield from _cut_windows(results)
    yield from _partial_baselines(results)
    yield from dict.fromkeys(_unmatched_acceptances(replace(results, first_period=None)))


def _cut_windows(results: Results) -> Iterator[Note]:
    question, checks = results.question, results.question.checklist.runnable
    since = question.timeline.since
    # A check of stored history reads the periods before `since` too.
    if results.first_period or not (
        since and question.period and any(check.window > 1 for check in checks)
    ):
        return
    start = period_holding(question.timeline.day(since), question.period)
    judged = [row for row in results.records("checks") if row["period"]]
    for check in checks:
        periods = [row["period"] for row in judged if row["check_name"] == check.name]
        last = datetime.date.fromisoformat(max(periods)) if periods else None
        if last and period_holding(last, question.period, check.check.window - 1) < start:
            yield Note(
                f'check "{check.name}" pools fewer than its {check.check.window} periods, because '
                f"the rows are read only from {start}.",
                "Move since back.",
            )


def _partial_baselines(results: Results) -> Iterator[Note]:
    since = results.question.timeline.since
    checks = [check for check in results.question.checklist.runnable if check.baseline]
    dated = replace(results, first_period=None).distinct("period") if checks else []
    periods = [period for (period,) in dated if period]
    for check in checks if periods else ():
        first, last = (str(check.baseline_periods[end]) for end in (0, -1))
        if first < periods[0]:
            remedy = f"Give --since {first}" if since else "Start the baseline there"
            yield Note(
                f'check "{check.name}" lacks some or all of its baseline, since the counts start '
                f"at {periods[0]}.",
                f"{remedy}.",
            )
        own = (row["period"] for row in results.checks if row["check_name"] == check.name)
        if (judged := max(filter(None, own), default=None)) and judged <= last:
            yield Note(
                f'check "{check.name}" judges {judged}, which is not after its baseline, so it '
                "can show little change.",
                "Check the baseline's until.",
            )


def _unmatched_acceptances(results: Results) -> Iterator[Note]:
    checks = results.question.checklist.written
    question = results.question
    for accepted in dict.fromkeys(each for check in checks for each in check.accept):
        values, group = accepted.split(question.per)
        for name, value in values.items():
            if value not in (known := results.values(name)):
                yield Note(advice=f'accept: {name} has no value "{value}". {suggest(value, known)}')
        if group and group not in (keys := [key for (key,) in results.distinct("group_key")]):
            yield Note(advice=f'accept: no group has the key "{group}". {suggest(group, keys)}')
