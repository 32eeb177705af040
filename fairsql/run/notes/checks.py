"""Notes on checks that do less than they say."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from dataclasses import replace

from fairsql.errors import suggest
from fairsql.run.derive import Tally
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import checklist, checks_to_report


def notes(tally: Tally) -> Iterator[str]:
    yield from _cut_windows(tally)
    yield from _partial_baselines(tally)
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


def _partial_baselines(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    checks = checks_to_report(spec) if any(check.baseline for check in spec.checks) else []
    dated = replace(tally, first_period=None).distinct("period") if checks else []
    periods = [period for (period,) in dated if period]
    for check in (check for check in checks if check.baseline and periods):
        first, last = (str(check.baseline_periods[end]) for end in (0, -1))
        if first < periods[0]:
            remedy = f"Give --since {first}" if spec.since else "Start the baseline there"
            yield (
                f'check "{check.name}" lacks some or all of its baseline, since the counts start '
                f"at {periods[0]}. {remedy}."
            )
        own = (row["period"] for row in tally.checks if row["check_name"] == check.name)
        if (judged := max(filter(None, own), default=None)) and judged <= last:
            yield (
                f'check "{check.name}" judges {judged}, which is not after its baseline, so it '
                "can show little change. Check the baseline's until."
            )


def _unmatched_acceptances(tally: Tally) -> Iterator[str]:
    if accepted := dict.fromkeys(each.group for c in tally.spec.checks for each in c.accept):
        keys = [key for (key,) in tally.distinct("group_key")]
        for group in (group for group in accepted if group not in keys):
            yield f'accept: no group has the key "{group}". {suggest(group, keys)}'
