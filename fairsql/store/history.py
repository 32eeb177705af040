"""Rules for a stored history: where a run resumes, and what it would lose."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Iterator, Mapping

from fairsql.errors import DataError, listing
from fairsql.spec import Spec
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import reach
from fairsql.store.warehouse import LoggedRun

# Rows in each period. None is the rows without a time, or all rows where there are no periods.
Sizes = Mapping[datetime.date | None, int]
_NESTED_UNITS = ("day", "month", "quarter", "year")


def resume_from(spec: Spec, run: LoggedRun, stored: Sizes) -> datetime.date | None:
    """The first period to scan again, or None for all."""
    if not spec.period or spec.since != run.spec.since:
        return None
    # A stray row dated in the future must not make later runs skip the present.
    reached = [period for period in stored if period and period <= run.scanned_until]
    return period_holding(max(reached), spec.period, reach(spec)) if reached else None


def first_checked(spec: Spec, stored: Sizes, scanned_until: datetime.date) -> datetime.date | None:
    """A period before which no check looks, or None if one may look anywhere."""
    if spec.until or any(check.periods == "all" for check in spec.checks):
        return None
    ended = sorted(p for p in stored if p and p < period_holding(scanned_until, spec.period))
    # From the last but one, in case the database's clock is behind ours.
    return period_holding(ended[-2], spec.period, reach(spec)) if len(ended) > 1 else None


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


def on_vanished(periods: list[datetime.date], tally: str) -> str:
    days = ", ".join(f"'{period}'" for period in periods)
    return (
        f"the scan found no rows for {listing(map(str, periods), 5)}. What is stored for them is "
        "kept. To remove it, run this, and then materialize with --no-scan: "
        f"DELETE FROM {tally} WHERE period IN ({days})"
    )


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
