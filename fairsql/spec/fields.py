"""The types of the spec's fields, and the looser forms in which each may be written."""

from __future__ import annotations

import datetime
import numbers
import os
import re
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    WithJsonSchema,
    WrapValidator,
)

from fairsql import addresses, limits
from fairsql.values import MISSING, REST, TOTAL, as_number, is_plain_number, number_text, slug

_SPAN = re.compile(r"(\d{1,4})\s*(h|hours?|d|days?|w|weeks?)", re.IGNORECASE)
_HOURS = {"h": 1, "d": 24, "w": 168}
# The `max_age` that lifts the default one.
NO_AGE = "none"
UTC_NAMES = ("UTC", "Etc/UTC")
# Larger scores count as infinite: their squares and fourth powers must stay finite.
LARGEST_NUMBER = 1e50


def _listed(value: Any) -> list[Any]:
    many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if many else [value]


def _text(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise ValueError("holds a character that no database accepts")
    return value


def _value_text(value: Any) -> Any:
    # NumPy's scalars arrive when a value is taken from a DataFrame.
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return number_text(value)
    return str(value) if isinstance(value, int | Decimal | datetime.date) else _text(value)


class Percentage(float):
    """A number written with %. It is marked, since it may be a share of something else.

    A limit of 5% on an amount is of the reference's mean, and a threshold of 90% may be a mistake
    for a percentile.
    """


def _quoted(value: object) -> str:
    return repr((addresses.shown(str(value)) if "://" in str(value) else str(value))[:40])


def _number(value: Any) -> float:
    number = None
    if isinstance(value, str):
        text = value.strip().replace("\N{MINUS SIGN}", "-")
        number = as_number(text[:-1].strip() + "e-2" if text.endswith("%") else text)
    elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        number = as_number(str(value))
    if number is None or abs(number) > LARGEST_NUMBER:
        raise ValueError(f"expected a finite number such as 0.5, not {_quoted(value)}")
    return number


def _share(value: Any) -> float:
    if not 0 <= (share := _number(value)) < 1:
        raise ValueError(f"expected a share such as 2% or 0.02, not {_quoted(value)}")
    return share


def _quantile(value: Any) -> float:
    with suppress(ValueError):
        share = 0.5 if _keyword(value) == "median" else _number(value)
        if 0 < share < 1:
            return share
    raise ValueError(f"expected median, or a share such as 0.9 or 90%, not {_quoted(value)}")


def _portion(value: Any) -> float:
    return 1 if _number(value) == 1 else _share(value)


def _rising(value: Any) -> tuple[float, ...]:
    parts = value.split(",") if isinstance(value, str) else _listed(value)
    edges = tuple(_number(part) for part in parts)
    if not edges or any(low >= high for low, high in pairwise(edges)):
        raise ValueError("expected numbers in rising order")
    if len(edges) > limits.MAX_BINS + 1:
        raise ValueError(f"more than {limits.MAX_BINS:,} bins. Use fewer")
    return edges


def _range(value: Any) -> tuple[float, ...]:
    ends = _rising(value)
    if len(ends) != 2 or ends[1] - ends[0] < 1e-30:
        raise ValueError("expected the lowest and the highest score, as in [1, 10]")
    return ends


def _bins(value: Any) -> int | tuple[float, ...]:
    edges = _rising(value)
    if len(edges) > 1 or isinstance(value, list | tuple):
        return edges
    if not edges[0].is_integer() or not 1 <= edges[0] <= limits.MAX_BINS:
        raise ValueError(f"expected a whole number from 1 to {limits.MAX_BINS:,}, or the edges")
    return int(edges[0])


def _cut(value: Any) -> float:
    in_percent = isinstance(value, Percentage) or str(value).strip().endswith("%")
    return Percentage(_number(value)) if in_percent else _number(value)


def _gap_limit(value: Any, as_plain_float: Callable[[float], float]) -> float:
    as_plain_float(limit := _cut(value))
    return limit


def _as_written(limit: float) -> float | str:
    return f"{limit * 100:.12g}%" if isinstance(limit, Percentage) else limit


def _threshold(value: Any, _as_plain_floats: object) -> float | tuple[float, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return _cut(value)
    cuts = tuple(sorted({_cut(cut) for cut in value}))
    if not 1 <= len(cuts) <= limits.MAX_THRESHOLDS:
        raise ValueError(f"expected 1 to {limits.MAX_THRESHOLDS:,} thresholds, not {len(cuts):,}")
    return cuts


def _one_top(value: Any) -> int | str:
    text = str(value).strip()
    if text.endswith("%") and 0 < (percent := as_number(text[:-1]) or 0) <= 100:
        return f"{number_text(percent)}%"
    number = as_number(text) or 0.0
    # 1.0 could be one row or all of them.
    if number.is_integer() and 1 <= number <= 10**15 and text != "1.0":
        return int(number)
    hint = f". For that share, write {number * 100:.12g}%" if 0 < number <= 1 else ""
    raise ValueError(
        f"expected a share such as 3% or a count such as 500, not {_quoted(value)}{hint}"
    )


def _top(value: Any) -> int | str | tuple[int | str, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return _one_top(value)
    tops = set(map(_one_top, value))
    if not 1 <= len(tops) <= limits.MAX_TOPS:
        raise ValueError(f"expected 1 to {limits.MAX_TOPS} values, not {len(tops):,}")
    if len(set(map(type, tops))) > 1:
        raise ValueError("expected shares or counts, and not some of each")
    return tuple(sorted(tops, key=lambda top: float(str(top).removesuffix("%"))))


def _class_list(value: Any) -> list[Any]:
    return [*map(str.strip, value.split(","))] if isinstance(value, str) else _listed(value)


def _classes(names: tuple[str, ...]) -> tuple[str, ...]:
    if not 2 <= len(names) <= limits.MAX_CLASSES:
        raise ValueError(f"expected 2 to {limits.MAX_CLASSES} classes, as in [low, medium, high]")
    keys = [as_number(name) if is_plain_number(name) else name.strip().lower() for name in names]
    for name, key in zip(names, keys, strict=True):
        if key in ("", TOTAL):
            raise ValueError(f'a class can\'t be called "{name}". Rename it in a query')
        if keys.count(key) > 1:
            raise ValueError(f'"{name}" is listed twice, perhaps in another spelling. Keep one')
    return names


def span_hours(span: str) -> int | None:
    """The length of a span such as 36h, 2d or 4w, or None if the text is no span."""
    match = _SPAN.fullmatch(span.strip())
    return int(match[1]) * _HOURS[match[2][0].lower()] if match else None


def _span(value: Any) -> str:
    if not isinstance(value, str) or not span_hours(value):
        raise ValueError("expected a span in hours, days or weeks, such as 36h, 2d or 1w")
    return value.strip()


def _age(value: Any) -> str:
    if str(value).strip().lower() == NO_AGE:
        return NO_AGE
    try:
        return _span(value)
    except ValueError as error:
        raise ValueError(f"{error}, or {NO_AGE}") from None


def _zone(value: Any) -> str:
    # The name goes into SQL, so only one from the list will do. Engines disagree on short ones:
    # to Postgres, CET has no summer time.
    names = (name for name in zoneinfo.available_timezones() if "/" in name or name == "UTC")
    known = {name.lower(): name for name in names}
    if name := known.get(str(value).strip().lower()):
        return name
    alike = [name for key, name in known.items() if key.endswith(f"/{slug(str(value))}")]
    raise ValueError(f"expected a zone's name, such as {min(alike, default='America/New_York')}")


def _bound(value: Any) -> datetime.date | str:
    text = str(value).strip().removesuffix(" 00:00:00")
    hours = span_hours(text)
    if hours is not None and hours % 24 == 0:
        return text
    try:
        day = datetime.date.fromisoformat(text)
    except ValueError:
        day = datetime.date.min
    if not 1000 <= day.year <= 9000:
        raise ValueError(
            f"expected a date such as 2025-03-01 or a span such as 30d or 4w, not {_quoted(text)}"
        )
    return day


def _day(value: Any) -> datetime.date:
    with suppress(ValueError):
        if isinstance(day := _bound(value), datetime.date):
            return day
    raise ValueError(f"expected a fixed date such as 2025-03-01, not {_quoted(value)}")


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("names an attribute twice")
    return names


def _named_after_columns(value: Any) -> Any:
    is_list = isinstance(value, str | list | tuple)
    if not (is_list and all(isinstance(name, str) for name in _listed(value))):
        return value
    return {name: name for name in _listed(value)}


def _group_columns(columns: dict[str, str]) -> dict[str, str]:
    for name, column in columns.items():
        if name.strip() in ("", TOTAL, MISSING, REST):
            raise ValueError(f'a group can\'t be called "{name}". Give it another name')
        if [*columns.values()].count(column) > 1:
            raise ValueError(f'two groups have the column "{column}". Give each its own')
    return columns


def _delimiter(value: str) -> str:
    character = "\t" if value in (r"\t", "tab") else value
    if len(character) != 1 or character in '"\r\n':
        raise ValueError("expected one character, such as ';', or tab")
    return character


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("expected a name such as utf-8, cp1252, utf-16 or shift_jis") from None
    return name


def _keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _selection(value: Any) -> list[Any]:
    lists = (item.split(",") if isinstance(item, str) else [item] for item in _listed(value))
    return [_keyword(name) for names in lists for name in names]


def _either(forms: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    return {"anyOf": list(forms)} if len(forms) > 1 else forms[0]


def _written_as(*forms: dict[str, Any]) -> WithJsonSchema:
    """For editors: the forms that a file may use, which are looser than the Python type."""
    return WithJsonSchema(_either(forms))


def _list_of(*forms: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": _either(forms)}


_STRING, _SCALAR = {"type": "string"}, {"type": ["string", "number", "boolean"]}
_NUMBER = {"type": ["number", "string"], "pattern": r"^[-+0-9.eE]+ ?%?$"}
_NUMBERS = ({"type": "string", "pattern": "^[-+0-9.eE%, ]+$"}, _list_of(_NUMBER))
_NAMES = (_STRING, _list_of(_STRING))
_SPAN_TEXT = {"type": "string", "pattern": f"^{_SPAN.pattern}$"}
_DAY_TEXT = {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d$"}
_REFERENCE_RULES = ("largest", "best", "highest", "rest")

Keyword = BeforeValidator(_keyword)
Text = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
Delimiter = Annotated[Text, AfterValidator(_delimiter)]
Encoding = Annotated[Text, AfterValidator(_encoding)]
Value = Annotated[str, BeforeValidator(_value_text), _written_as(_SCALAR)]
Values = Annotated[
    tuple[Value, ...],
    Field(min_length=1),
    BeforeValidator(_listed),
    _written_as(_SCALAR, _list_of(_SCALAR)),
]
Names = Annotated[
    tuple[Text, ...], BeforeValidator(_listed), AfterValidator(_distinct), _written_as(*_NAMES)
]
GroupColumns = Annotated[
    dict[Value, Text],
    Field(min_length=1),
    BeforeValidator(_named_after_columns),
    AfterValidator(_group_columns),
    _written_as(*_NAMES, {"type": "object", "additionalProperties": _STRING}),
]
Selection = Annotated[tuple[Text, ...], BeforeValidator(_selection), _written_as(*_NAMES)]
Groupings = Annotated[
    tuple[Annotated[Names, Field(min_length=1)], ...],
    BeforeValidator(_listed),
    _written_as(_STRING, _list_of(*_NAMES)),
]
Number = Annotated[float, BeforeValidator(_number), _written_as(_NUMBER)]
GapLimit = Annotated[
    float,
    Field(ge=0),
    WrapValidator(_gap_limit),
    PlainSerializer(_as_written),
    _written_as(_NUMBER),
]
Share = Annotated[float, BeforeValidator(_share), _written_as(_NUMBER)]
Portion = Annotated[float, BeforeValidator(_portion), _written_as(_NUMBER)]
Quantile = Annotated[float, BeforeValidator(_quantile), _written_as(_NUMBER, {"const": "median"})]
Edges = Annotated[tuple[float, ...], BeforeValidator(_rising), _written_as(_NUMBER, *_NUMBERS)]
Range = Annotated[tuple[float, float], BeforeValidator(_range), _written_as(*_NUMBERS)]
Bins = Annotated[
    int | tuple[float, ...], BeforeValidator(_bins), _written_as({"type": "integer"}, *_NUMBERS)
]
Threshold = Annotated[
    float | tuple[float, ...], WrapValidator(_threshold), _written_as(_NUMBER, _list_of(_NUMBER))
]
Top = Annotated[
    int | str | tuple[int | str, ...],
    BeforeValidator(_top),
    _written_as(_NUMBER, _list_of(_NUMBER)),
]
Classes = Annotated[
    tuple[Value, ...],
    BeforeValidator(_class_list),
    AfterValidator(_classes),
    _written_as(_STRING, _list_of(_SCALAR)),
]
Span = Annotated[str, BeforeValidator(_span), _written_as(_SPAN_TEXT)]
Age = Annotated[str, BeforeValidator(_age), _written_as(_SPAN_TEXT, {"const": NO_AGE})]
Zone = Annotated[str, BeforeValidator(_zone), _written_as(_STRING)]
Day = Annotated[datetime.date, BeforeValidator(_day), _written_as(_DAY_TEXT)]
Bound = Annotated[datetime.date | str, BeforeValidator(_bound), _written_as(_DAY_TEXT, _SPAN_TEXT)]


def _reference(value: Any) -> str | dict[str, str]:
    if isinstance(value, Mapping):
        named = {name: _value_text(group) for name, group in value.items()}
        if all(isinstance(text, str) for pair in named.items() for text in pair):
            return named
    elif isinstance(value, str) and _keyword(value) in _REFERENCE_RULES:
        return str(_keyword(value))
    raise ValueError(
        "expected largest, best, highest, rest, or one group for each attribute, "
        "as in {race: White}"
    )


Reference = Annotated[
    str | dict[str, str],
    BeforeValidator(_reference),
    _written_as(
        {"enum": list(_REFERENCE_RULES)}, {"type": "object", "additionalProperties": _SCALAR}
    ),
]
