"""Escapes text from the data, and formats numbers and names for people."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fairsql.plan.axes import Axis
from fairsql.run.local_database import Record
from fairsql.values import number_text, visible

Key = tuple[Any, ...]
# A slice, or part of one: a value for each of some axes.
Place = Mapping[Axis, Any]


def markdown_cell(text: str) -> str:
    # An underscore between letters is no emphasis, so metric names stay legible.
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def amount(count: float | None) -> str:
    if count is None:
        return "-"
    return f"{count:,.0f}" if count >= 100 or float(count).is_integer() else f"{count:.3g}"


# This is shown whenever any group is hidden, so that it gives away nothing about their gaps.
MAY_HIDE_A_GAP = "Some groups are hidden, so there may be a gap that is not shown here."


def is_hidden(row: Record) -> bool:
    """Whether `suppress_below` hid the row. A `per` column named "suppressed" holds only text."""
    return row.get("suppressed") is True


def figure(value: float | None, *, share: bool = False) -> str:
    if value is None:
        return "-"
    if share:
        return f"{value:.1%}" if value >= 0.001 or not value else f"{value * 100:.2g}%"
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:#.3g}"


def decimals(size: float) -> int:
    """The number of decimal places that shows two significant digits of `size`."""
    return max(1 - math.floor(math.log10(size)), 0) if size else 0


def limit_text(limit: float) -> str:
    return f"{limit:,.0f}" if limit >= 1000 else f"{limit:.3g}"


def shown_name(name: str) -> str:
    """A group's name, in quotes if it is empty or only white space."""
    return visible(name) if name.strip() else f'"{visible(name)}"'


def place_of(row: Mapping[str, Any], axes: Iterable[Axis]) -> dict[Axis, Any]:
    return {axis: row[axis.name] for axis in axes}


def place_at(key: Key, axes: Iterable[Axis]) -> dict[Axis, Any]:
    """The key holds the values of the first axes, and may leave out the later ones."""
    return dict(zip(axes, key, strict=False))


def slice_title(place: Place) -> str:
    """As in "region north, threshold 0.5". A cut is left out for a model that does not have it."""
    shown = ((axis, x) for axis, x in place.items() if x is not None or not axis.values)
    return ", ".join(f"{axis.title} {slice_value(x)}" for axis, x in shown)


def slice_value(value: Any) -> str:
    return "(none)" if value is None else number_text(value) if isinstance(value, float) else value


def grouped(rows: Iterable[Record], columns: list[str]) -> dict[Key, list[Record]]:
    found = defaultdict(list)
    for row in rows:
        found[tuple(row[name] for name in columns)].append(row)
    return found


def even_share(sizes: list[int], room: int) -> int:
    """How many of each list to show, at least two, so that all of them fit the room.

    >>> even_share([2, 50, 50], 12)
    5
    """
    each = 2
    while each < room and sum(min(size, each + 1) for size in sizes) <= room:
        each += 1
    return each


def thinned(values: Sequence[Any], most: int) -> list[Any]:
    """At most so many of the values, evenly spaced."""
    return list(values[:: -(-len(values) // most) or 1])


def capitalised(text: str) -> str:
    """The text with its first letter in upper case, and the rest unchanged."""
    return text[:1].upper() + text[1:]
