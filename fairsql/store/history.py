"""Rules for a stored history: where a run resumes, and what it would lose."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from fairsql.errors import DataError, listing
from fairsql.spec import Spec
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import reach

# Rows in each period. None is the rows without a time, or all rows where there are no periods.
Sizes = Mapping[datetime.date | None, int]
_NESTED_UNITS = ("day", "month", "quarter", "year")


def resume_from(spec: Spec, scanned_until: datetime.date, stored: Sizes) -> datetime.date | None:
    """The first period to scan again, or None for all."""
    # A stray row dated in the future must not make later runs skip the present.
    reached = [period for period in stored if period and period <= scanned_until]
    return period_holding(max(reached), spec.period, reach(spec)) if reached else None


def restated(spec: Spec) -> tuple[datetime.date, datetime.date]:
    """The first of the periods that `since` and `until` touch, and the one after the last."""
    assert spec.since is not None
    assert spec.until is not None
    last_day = as_day(spec.until) - datetime.timedelta(1)
    return period_holding(as_day(spec.since), spec.period), period_holding(
        last_day, spec.period, -1
    )


def restating(spec: Spec, periods: Sequence[datetime.date]) -> str:
    """The flags that restate these periods."""
    end = period_holding(max(periods), spec.period, back=-1)
    return f"--restate --since {min(periods)} --until {end}"


def on_restating(
    stored: Sizes, scanned: Sizes, first: datetime.date, end: datetime.date
) -> Iterator[str]:
    within: Sizes = {p: n for p, n in stored.items() if p and first <= p < end}
    if emptied := [str(period) for period in within if period not in scanned]:
        yield f"the source has no rows for {listing(emptied, 5)}, so what was stored is removed."


def still_whole(stored: Sizes, scanned: Sizes) -> list[datetime.date]:
    """The stored periods of which the source has lost nothing."""
    return [period for period in stored if period and scanned.get(period, 0) >= stored[period]]


def on_added(name: str, stored: Sizes, own: Sizes) -> str:
    first = min(filter(None, own), default=None)
    if first is None:
        return f"{name} is added, and has no period yet. All other history is kept."
    gaps = [str(period) for period in stored if period and period > first and period not in own]
    lacks = f" It lacks {listing(gaps, 3)}, for which the source has lost rows." * bool(gaps)
    return f"{name} is added, and starts at {first}.{lacks} All other history is kept."


def most_strays(n_rows: int) -> int:
    """So few rows, beside a period of this size, are wrongly dated or were left behind."""
    return n_rows // 100


def oldest(stored: Sizes, scanned: Sizes) -> datetime.date | None:
    """The first period that the scan found, apart from those that only ever held strays."""
    strays = most_strays(max(stored.values(), default=0))
    return min((p for p in scanned if p and stored.get(p, scanned[p]) > strays), default=None)


def shrinkage(stored: Sizes, scanned: Sizes) -> Iterator[str]:
    """Warnings of stored rows that fewer take the place of."""
    for period, before in stored.items():
        now = scanned.get(period, 0)
        if now < before and (now or not period):
            what = "the tally" if len(stored) == 1 else "the undated slice"
            what = f"period {period}" if period else what
            yield f"{what} had {before:,} rows, and is replaced by one with fewer: {now:,}."


def vanished(
    spec: Spec, stored: Sizes, scanned: Sizes, start: datetime.date | None
) -> list[datetime.date]:
    """The stored periods in which the scan looked for rows, and found none."""
    since = period_holding(as_day(spec.since), spec.period) if spec.since else None
    first = max(filter(None, [start, since]), default=datetime.date.min)
    end = as_day(spec.until) if spec.until else datetime.date.max
    return [
        period for period in stored if period and first <= period < end and period not in scanned
    ]


def refuse_loss(stored: Sizes, scanned: Sizes, old_unit: str | None, new_unit: str | None) -> None:
    """Stop a rebuild that would drop history which the source can't give again."""
    if not old_unit:
        return
    lost = [str(period) for period in stored if period and period not in scanned]
    if old_unit != new_unit:
        # Periods of two lengths can be compared only by the rows in the longer one.
        units = {old_unit, new_unit}
        longer = max(units, key=_NESTED_UNITS.index) if units <= set(_NESTED_UNITS) else None
        fewer = _pooled(stored, longer) - _pooled(scanned, longer)
        lost = [str(period or "some stored rows") for period in fewer]
    if lost:
        raise loss(listing(lost, 5))


def loss(what: str) -> DataError:
    return DataError(
        f"a full refresh would drop history that the source no longer has: {what}. "
        "Add --drop-history to let it go, or keep it by storing under another name."
    )


def _pooled(sizes: Sizes, unit: str | None) -> Counter[datetime.date | None]:
    pooled: Counter[datetime.date | None] = Counter()
    for period, count in sizes.items():
        pooled[period_holding(period, unit) if period and unit else None] += count
    return pooled
