"""Periods and spans on the calendar."""

from __future__ import annotations

import datetime
import math
from zoneinfo import ZoneInfo

from fairsql.spec.fields import span_hours

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_USUAL_DAYS = {"day": 1, "week": 7, "month": 30, "quarter": 90, "year": 365}


def today(zone: str | None) -> datetime.date:
    return datetime.datetime.now(ZoneInfo(zone) if zone else datetime.UTC).date()


def span_days(span: str) -> int:
    return (span_hours(span) or 0) // 24


def span_periods(span: str | None, unit: str | None) -> int:
    """How many periods it takes to cover the span."""
    return math.ceil((span_hours(span) or 0) / 24 / _USUAL_DAYS[unit]) if span and unit else 0


def period_holding(day: datetime.date, unit: str | None, back: int = 0) -> datetime.date:
    """The first day of the period that holds this day, or of the one `back` periods earlier."""
    if unit in MONTHS_IN:
        month = ((day.year * 12 + day.month - 1) // MONTHS_IN[unit] - back) * MONTHS_IN[unit]
        return datetime.date(max(month // 12, 2), month % 12 + 1, 1)
    return day - datetime.timedelta(day.weekday() + 7 * back if unit == "week" else back)


def periods_a_year(unit: str) -> int:
    return 365 // _USUAL_DAYS[unit]


def whole_periods(
    since: datetime.date, until: datetime.date, unit: str | None
) -> list[datetime.date]:
    """The first days of the periods that lie wholly from `since` to before `until`."""
    found, start = [], period_holding(since - datetime.timedelta(1), unit, back=-1)
    while (end := period_holding(start, unit, back=-1)) <= until:
        found.append(start)
        start = end
    return found
