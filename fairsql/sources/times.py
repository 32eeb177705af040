"""Read a text column of a DuckDB relation as times, without guessing in silence."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any, NoReturn

import duckdb
from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.sources.nodes import call, try_cast
from fairsql.values import MISSING_WORDS

ISO_DATE = r"\d{4}-\d\d-\d\d"
LOOKS_LIKE_TIME = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|"
    r"\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})((T|,? )\d\d?:\d\d.*)?"
)

_ISO_IN_UTC = ISO_DATE + r"([T ]\d\d?:\d\d(:\d\d(\.\d+)?(Z| UTC|\+00(:?00)?)?)?)?"
_ISO_WITH_OFFSET = ISO_DATE + r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)? ?(Z|[-+]\d\d(:?\d\d)?)"
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]\d{4}"
_DAY_FIRST = ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y")
# %y precedes %Y, which would read 25 as the year 25.
_CLEAR_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"),
    *("%d %b %y", "%d-%b-%y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%d-%B-%Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
# A month or a quarter is read as its first day.
_QUARTER = "quarter"
_MONTHS = (
    *(f"{month}{gap}%Y" for month in ("%m", "%b", "%B") for gap in "/-. "),
    *(f"%Y{gap}{month}" for month in ("%b", "%B") for gap in "- "),
    *("%Y/%m", "%YM%m", "%B, %Y", _QUARTER),
)
_YEAR = r"(19|20)\d\d"
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%n", "%I:%M %p", "%I:%M:%S %p")
_TIMES_OF_DAY = (
    "",
    *(f"{gap}{clock}" for gap in (" ", ", ", "T") for clock in _CLOCKS),
    *(f"{gap}%H:%M:%S{zone}" for gap in (" ", "T") for zone in ("Z", " UTC", "%z", " %z")),
)
# These formats are ambiguous, so an error may suggest them but they are never assumed.
_OFFERED = ("%d%b%Y", "%d%b%Y:%H:%M:%S", "%Y%m%d", "%Y%m%d%H%M%S", "%Y%m", "%d/%m/%y", "%m/%d/%y")
_OFFERED_MONTHS = ("%b-%y", "%b %y", "%B %y", "%y-%b", "%m/%y", "%m-%y", "%Y.%m", "%b%Y", "%m%Y")
# Each unit of Unix time, with the number of digits that a time in this century has.
_UNIX = {"unix": 10, "unix_ms": 13, "unix_us": 16, "unix_ns": 19}
_HEAD_ROWS, _MOST_SHAPES = 1_000, 200
_UNREADABLE = "Can't read a time in column "
_REMEDY = "Correct the value, list it in --missing, or give --time-format in strptime's codes."


def parse_times(
    connection: duckdb.DuckDBPyConnection,
    relation: exp.Query,
    column: str,
    time_format: str | None,
    missing_words: Sequence[str] = MISSING_WORDS,
    zone: str | None = None,
) -> exp.Expr:
    """An expression that gives the column as a TIMESTAMP on the zone's clock, or else in UTC.

    It raises, as it runs, on a value that is neither a time nor missing: see `explain_time_error`.
    """
    text = call("TRIM", exp.column(column, quoted=True))
    given = ~call("LOWER", text).isin(*missing_words)
    if time_format is None:
        values = exp.select(text.as_("value")).from_(relation.subquery("source")).where(given)
        formats = _find_formats(connection, values, column)
        readings = [_as_iso(text, zone), *(_read(text, each, zone) for each in formats)]
    else:
        try:
            _fetch(connection, exp.select(_read(exp.Literal.string(""), time_format)))
        except duckdb.Error as error:
            raise SpecError(
                f'--time-format "{time_format}" is not in strptime\'s codes, such as %d/%m/%Y.'
            ) from error
        readings = [_read(text, time_format, zone)]
    after = f'" does not fit {time_format}. {_REMEDY}' if time_format else f'". {_REMEDY}'
    message = call("CONCAT", f'{_UNREADABLE}"{column}": "', call("LEFT", text, 80), after)
    return exp.case().when(given, call("COALESCE", *readings, call("ERROR", message)))


def explain_time_error(error: duckdb.Error) -> DataError | None:
    """The error that an expression from `parse_times` raised, if this is one."""
    _, found, rest = str(error).partition(f"Error: {_UNREADABLE}")
    return DataError(_UNREADABLE + rest) if found else None


def _as_iso(text: exp.Expr, zone: str | None) -> exp.Expr:
    """Reads ISO times. Only matching text is cast, since a cast alone can misread it.

    A cast drops offsets and PM, and takes 04-03-25 for the year 4.
    """
    # DuckDB 1 wants seconds before an offset, and no version allows a space there.
    with_seconds = call("REGEXP_REPLACE", text, r"([T ]\d\d?:\d\d) ?([-+Z])", r"\1:00\2")
    with_offset = call("REGEXP_REPLACE", with_seconds, " ([-+Z])", r"\1")
    plain = try_cast(text, "TIMESTAMP")
    if zone:
        says_utc = call("REGEXP_MATCHES", text, r"[ZC+]")
        plain = exp.case().when(says_utc, _from_utc(plain, zone)).else_(plain)
    return (
        exp.case()
        .when(call("REGEXP_FULL_MATCH", text, _ISO_IN_UTC), plain)
        .when(
            call("REGEXP_FULL_MATCH", text, _ISO_WITH_OFFSET),
            _from_utc(_in_utc(try_cast(with_offset, "TIMESTAMPTZ")), zone),
        )
    )


def _read(text: exp.Expr, time_format: str, zone: str | None = None) -> exp.Expr:
    """Reads the text in one format.

    DuckDB also accepts a list of formats, but if one has a time zone, the others are read in the
    session's zone.
    """
    if digits := _UNIX.get(time_format):
        fits = call("REGEXP_FULL_MATCH", text, rf"\d{{{digits - 1},{digits}}}(\.\d+)?")
        microseconds = call("FLOOR", try_cast(call("CONCAT", text, f"e{16 - digits}"), "DOUBLE"))
        moment = call("MAKE_TIMESTAMP", try_cast(microseconds, "BIGINT"))
        return exp.case().when(fits, _from_utc(moment, zone))
    if time_format == _QUARTER:
        fits = call("REGEXP_FULL_MATCH", text, rf"(?i){_YEAR}[- /]?Q[1-4]|Q[1-4][- /]{_YEAR}")
        year, quarter = (
            try_cast(call("REGEXP_EXTRACT", text, pattern, 1), "INT")
            for pattern in (r"(\d{4})", r"[Qq](\d)")
        )
        return exp.case().when(
            fits, try_cast(call("MAKE_DATE", year, quarter * 3 - 2, 1), "TIMESTAMP")
        )
    reading = call("TRY_STRPTIME", text, time_format)
    reading = _in_utc(reading) if re.search("%[zZn]", time_format) else reading
    return _from_utc(reading, zone) if re.search("%z|Z|UTC|GMT", time_format) else reading


def _find_formats(
    connection: duckdb.DuckDBPyConnection, values: exp.Select, column: str
) -> list[str]:
    """The formats other than ISO that the column uses. Only those cost a pass over it."""
    value = exp.column("value")
    is_other = exp.not_(call("REGEXP_FULL_MATCH", value, f"{_ISO_IN_UTC}|{_ISO_WITH_OFFSET}"))
    head = values.limit(_HEAD_ROWS).subquery("head")
    if not _fetch(connection, exp.select(value).from_(head).where(is_other).limit(1)):
        return []
    # Four digits could be a clock time or a stray code, unless every value is a year.
    is_no_year = ~call("REGEXP_FULL_MATCH", value, rf"{_YEAR}(\.0)?")
    if not _fetch(
        connection, exp.select(value).from_(values.subquery("times")).where(is_no_year).limit(1)
    ):
        return ["%Y", "%Y.0"]
    # Values of one shape, such as 99/99/9999, share a format, so one example stands for them all.
    shape = call("REGEXP_REPLACE", call("REGEXP_REPLACE", value, r"\d", "9", "g"), r"\pL", "a", "g")
    first, second = (
        try_cast(call("REGEXP_EXTRACT", value, _DAY_AND_MONTH, place), "INT") for place in (1, 2)
    )
    kinds = (exp.true(), first > 12, second > 12, first.neq(second))
    shapes = _fetch(
        connection,
        exp.select(*(call("MIN", exp.case().when(kind, value)) for kind in kinds))
        .from_(values.subquery("times"))
        .where(is_other)
        .group_by(shape)
        .order_by("1")
        .limit(_MOST_SHAPES),
    )
    examples, day_first, month_first, unequal = (
        [v for v in found if v is not None] for found in zip(*shapes, strict=True)
    )
    if day_first and month_first:
        raise DataError(
            f'Column "{column}" has the day first in "{day_first[0]}" but the month first in '
            f'"{month_first[0]}". Write every date one way, such as 2025-03-25.'
        )
    if unequal and not (day_first or month_first):
        _refuse(connection, column, unequal[0], "could have the day or the month first")
    dates = (*_CLEAR_DATES, *(_MONTH_FIRST if month_first else _DAY_FIRST))
    formats = [*_with_clocks(dates), *_MONTHS]
    fitting = _fitting(connection, examples, formats)
    for example in (example for example in examples if not fitting[example]):
        _refuse(connection, column, example, "is not in a date format that fairsql guesses")
    return [each for each in formats if any(each in f for f in fitting.values())]


def _with_clocks(dates: Sequence[str]) -> list[str]:
    return [date + time for date in dates for time in _TIMES_OF_DAY]


def _refuse(connection: duckdb.DuckDBPyConnection, column: str, value: str, why: str) -> NoReturn:
    formats = [*_UNIX, *_with_clocks([*_DAY_FIRST, *_MONTH_FIRST, *_OFFERED]), *_OFFERED_MONTHS]
    flags = [f"--time-format '{each}'" for each in _fitting(connection, [value], formats)[value]]
    remedy = "Give " + " or ".join(flags[:2]) if flags else _REMEDY
    if "%y" in remedy:
        remedy += ", in which %y is the year"
    if re.fullmatch(r"\d{5}([.,]\d+)?", value):
        why = "looks like a spreadsheet's day number"
        remedy = "Format the column as dates in the spreadsheet, and save it again."
    raise DataError(f'{_UNREADABLE}"{column}": "{value[:80]}" {why}. {remedy}')


def _fitting(
    connection: duckdb.DuckDBPyConnection, examples: Sequence[str], formats: Sequence[str]
) -> dict[str, list[str]]:
    # %Y also matches a two-digit year, where it is unclear even which number is the year. So a
    # format fits only if it gives a year from 1000 on.
    fits = [call("YEAR", _read(exp.column("example"), each)) >= 1000 for each in formats]
    rows = exp.values([(e,) for e in examples], alias="examples", columns=["example"])
    found = _fetch(connection, exp.select("example", *fits).from_(rows))
    return {example: list(compress(formats, fitted)) for example, *fitted in found}


def _in_utc(moment: exp.Expr) -> exp.Expr:
    return call("MAKE_TIMESTAMP", call("EPOCH_US", moment))


def _from_utc(time: exp.Expr, zone: str | None) -> exp.Expr:
    return call("TIMEZONE", zone, call("TIMEZONE", "UTC", time)) if zone else time


def _fetch(connection: duckdb.DuckDBPyConnection, query: exp.Query) -> list[tuple[Any, ...]]:
    return connection.execute(query.sql("duckdb")).fetchall()
