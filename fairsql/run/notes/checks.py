"""Notes on checks that do less than they say."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

from fairsql.errors import suggest
from fairsql.run.derive import Tally
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import checklist, checks_to_report


def notes(tally: Tally) -> Iterator[str]:
    yield from _cut_windows(tally)
    yield from _cut_baselines(tally)
    yield from _unmatched_acceptances(tally)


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


def _cut_baselines(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    if not spec.since or tally.first_period:
        return
    start = period_holding(as_day(spec.since), spec.period)
    for check in checks_to_report(spec):
        if check.baseline and check.baseline_periods[0] < start:
            yield (
                f'check "{check.name}" lacks some or all of its baseline, because since starts the '
                f"scan at {start}. Give --since {check.baseline_periods[0]}, or use --stored."
            )


def _unmatched_acceptances(tally: Tally) -> Iterator[str]:
    if accepted := dict.fromkeys(each.group for c in tally.spec.checks for each in c.accept):
        keys = [key for (key,) in tally.distinct("group_key")]
        for group in (group for group in accepted if group not in keys):
            yield f'accept: no group has the key "{group}". {suggest(group, keys)}'
