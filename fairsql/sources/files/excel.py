"""Copy a workbook's sheet to CSV, which DuckDB reads without an extension."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairsql.errors import DataError, listing, suggest
from fairsql.sources.files.delimited import ROWS_SEARCHED, laid_out
from fairsql.sources.files.parts import FilePart
from fairsql.sources.files.storage import FilePath
from fairsql.sources.files.text_file import inspect_text, write_copy
from fairsql.sources.request import ReadRequest
from fairsql.values import match_column, number_text

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_ERROR_CELL = re.compile(
    rb' t="e"[^>/]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>(#[A-Z/0_]{1,20}[!?]?)<'
)


def excel_part(_connection: object, path: FilePath, needs: ReadRequest, scratch: Path) -> FilePart:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError as error:
        raise DataError(
            f"Reading {path} needs the excel extra: pip install 'fairsql[excel]'"
        ) from error
    try:
        with path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        rows = workbook.get_sheet_by_name(_choose_sheet(workbook, path, needs)).to_python()
        errors = _formula_errors(path)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path} can't be opened as a workbook: {error}. Save it again, without a password."
        ) from error
    lines = io.StringIO()
    cells = ([_text(cell, needs.decimal) for cell in row] for row in rows)
    csv.writer(lines, lineterminator="\n").writerows(cells)
    copy = inspect_text(write_copy(path, [lines.getvalue()], scratch), "utf-8")
    note = (
        f"{path} has cells that show {listing(errors)}. "
        "Any in the audited columns count as missing."
    )
    return replace(laid_out(path, copy, ",", needs, (note,) if errors else ()), delimiter=None)


def _formula_errors(path: FilePath) -> list[str]:
    """The errors, such as #DIV/0!, on any sheet of an xlsx file. Calamine gives them as blanks."""
    with path.open("rb") as stream:
        if not zipfile.is_zipfile(stream):
            return []
        archive = zipfile.ZipFile(stream)
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        found = {error for name in sheets for error in _ERROR_CELL.findall(archive.read(name))}
    return sorted(error.decode() for error in found)


def _choose_sheet(workbook: CalamineWorkbook, path: FilePath, needs: ReadRequest) -> str:
    """The sheet asked for, or the only one whose header names most of the needed columns."""
    names = workbook.sheet_names
    if needs.sheet is not None:
        if name := match_column(needs.sheet, names):
            return name
        raise DataError(f'{path} has no sheet "{needs.sheet}". {suggest(needs.sheet, names)}')
    needed = {}
    for name in names if len(names) > 1 else ():
        rows = workbook.get_sheet_by_name(name).to_python(nrows=ROWS_SEARCHED)
        if rows:
            needed[name] = max(needs.count_in(map(str, row)) for row in rows)
    best = [name for name in needed if needed[name] == max(needed.values())] or names[:1]
    if len(best) > 1:
        raise DataError(
            f"{path} has {len(best)} sheets that could be meant: {listing(best)}. "
            f'Choose one, for example --sheet "{best[0]}"'
        )
    return best[0]


def _text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Numeric cells must have the same decimal mark as numbers typed as text in that column.
        return number_text(cell).replace(".", decimal or ".")
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")
