"""Refuses a file without a header, whose first row would be lost to the columns' names."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fairsql.errors import DataError
from fairsql.sources.files.storage import FilePath
from fairsql.sources.request import ReadRequest
from fairsql.values import MISSING_WORDS

_NUMBER = re.compile(r"\W*\d[\d\W]*")
_YEAR_OR_DATE = re.compile(r"(19|20)\d\d(\W\d\d?){0,2}")
# A column with this many values, each of which occurs twice on average, holds categories.
_ROWS_OF_CATEGORIES = 10


def refuse_data_as_header(
    path: FilePath, header: list[str], body: Sequence[list[str]], needs: ReadRequest
) -> None:
    """A row in which the spec finds all its columns, under words, is a header whatever is below."""
    named = set(needs.columns)
    is_named = 0 < len(named) <= needs.count_in(header) and not any(map(_NUMBER.fullmatch, named))
    if not is_named and _is_data(header, [row for row in body if row != header]):
        raise DataError(
            f"the header of {path} looks like a row of data: {', '.join(header)[:80]}. If it is, "
            "put a line above it that names the columns. If these are their names, change them to "
            "words that are not among their values."
        )


def _is_data(header: list[str], body: Sequence[list[str]]) -> bool:
    """Whether the header's cells are more like the values below them than like names."""
    numbers, n_recurring, n_names = [], 0, 0
    for place, name in enumerate(cell.strip() for cell in header):
        cells = (row[place].strip() for row in body if place < len(row))
        values = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
        if name.lower() in MISSING_WORDS or not values:
            continue
        is_numeric = 2 * sum(bool(_NUMBER.fullmatch(value)) for value in values) > len(values)
        if is_numeric and not _NUMBER.fullmatch(name):
            return False
        if is_numeric:
            numbers.append(name)
        elif name in values:
            n_recurring += 1
        elif len(values) >= max(2 * len(set(values)), _ROWS_OF_CATEGORIES):
            n_names += 1
    if n_recurring > n_names:
        # One word alone may name a column and be a value in it, as "hired" can.
        return n_recurring + len(numbers) > 1
    # Wide tables have years for names, and pandas numbers the columns that have none.
    are_years = all(map(_YEAR_OR_DATE.fullmatch, numbers))
    are_places = all(name.strip() in (str(i), str(i - 1), "") for i, name in enumerate(header))
    return not (n_names or are_years or are_places)
