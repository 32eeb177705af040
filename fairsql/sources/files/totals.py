"""Refuse a file that ends in a row of totals, which would be audited as one more person."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fairsql.errors import DataError
from fairsql.sources.files.storage import FilePath
from fairsql.values import as_number

_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)
_ROWS_COMPARED = 1_000


def refuse_total_row(original: FilePath, ending: str, delimiter: str) -> None:
    """Raises if the last row looks like a row of totals.

    A real group called Total passes, since it has other rows or its row looks like the rest.
    """
    rows = _last_first(ending, delimiter)
    last = next(rows, [""])
    title = next(filter(None, last), "")
    above = list(rows)[::-1] if _TOTAL.fullmatch(title) else []
    if not above or any(title in row for row in above[1:]):
        return
    last += [""] * (len(above[-1]) - len(last))
    alike = [row for row in above if len(row) == len(last)]
    if any(_stands_out(cell, others) for cell, *others in zip(last, *alike, strict=True)):
        raise DataError(
            f'{original} ends in a "{title}" row, which looks like sums of the rows above. '
            "Delete that row or, if it is data, move it up."
        )


def _last_first(ending: str, delimiter: str) -> Iterator[list[str]]:
    """The last rows that are not blank, from the end backward."""
    for line in reversed(ending.rstrip(f" \t\r\n{delimiter}").splitlines()[-_ROWS_COMPARED:]):
        with suppress(csv.Error):
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
            if any(cells):
                yield cells


def _stands_out(cell: str, others: Sequence[str]) -> bool:
    """Whether the cell is its column's only blank, or is as large as a sum would be."""
    if not cell:
        return bool(others) and all(others)
    number, *numbers = (as_number(text.replace(",", ".")) for text in (cell, *others))
    known = [n for n in numbers if n is not None]
    if number is None or not known:
        return False
    return number > max(known) and number >= 2 * sum(known) / len(known)
