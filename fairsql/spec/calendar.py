"""Periods and spans on the calendar, in UTC."""

from __future__ import annotations

import datetime

from fairsql.spec.fields import span_hours

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def span_days(span: str) -> int:
    return (span_hours(span) or 0) // 24


def as_day(bound: datetime.date | str) -> datetime.date:
    """The day that `since` or `until` means today."""
    return today() - datetime.timedelta(span_days(bound)) if isinstance(bound, str) else bound


def period_holding(day: datetime.date, unit: str | None, back: int = 0) -> datetime.date:
    """The first day of the period that holds this day, or of the one `back` periods earlier."""
    if unit in MONTHS_IN:
        month = ((day.year * 12 + day.month - 1) // MONTHS_IN[unit] - back) * MONTHS_IN[unit]
        return datetime.date(max(month // 12, 2), month % 12 + 1, 1)
    return day - datetime.timedelta(day.weekday() + 7 * back if unit == "week" else back)
