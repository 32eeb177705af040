"""Find a CSV file's delimiter and header. A title row would mislead DuckDB's sniffer on both."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources.files.failures import wrong_width
from fairsql.sources.files.headers import refuse_data_as_header
from fairsql.sources.files.parts import FilePart
from fairsql.sources.files.storage import FilePath
from fairsql.sources.files.text_file import TextFile, inspect_text, write_copy
from fairsql.sources.files.totals import refuse_total_row
from fairsql.sources.naming import name_columns
from fairsql.sources.nodes import call, reader, text_columns
from fairsql.sources.request import ReadRequest
from fairsql.values import as_number

ROWS_SEARCHED = 100
_EXCEL_HINT = re.compile(r'"?sep=(.)', re.IGNORECASE)
_FILLER = " \t\x1a"
Rows = list[list[str]]


def csv_part(
    connection: duckdb.DuckDBPyConnection, path: FilePath, needs: ReadRequest, scratch: Path
) -> FilePart:
    text, readable = inspect_text(path, needs.encoding, needs.values), path
    if "\0" in text.head.partition("\n")[0]:
        raise DataError(
            f"{path} is not in CSV or any other format that fairsql reads. Save it as CSV."
        )
    hint = _EXCEL_HINT.match(text.head)
    candidates = needs.delimiter or (hint[1] if hint else ",;\t|")
    readings = {each: _rows(text.head, each) for each in candidates}
    delimiter = max(readings, key=lambda each: _likelihood(readings[each], needs))
    notes = text.notes
    if not text.duckdb_can_decode or _has_uneven_lines(text, delimiter, readings[delimiter]):
        # Blank lines stay, so that DuckDB's line numbers are the original's.
        lines = (line if line.strip(f"{_FILLER}\n{delimiter}") else "\n" for line in text.lines())
        readable = write_copy(path, lines, scratch)
        text = inspect_text(readable, "utf-8")
    part = laid_out(path, text, delimiter, needs, notes)
    if '\\"' in text.head + text.ending:
        known = {name: part.options[name] for name in ("delim", "quote", "skip")}
        sniffed = reader("sniff_csv", [readable], **known, all_varchar=True, sample_size=-1)
        with suppress(duckdb.InvalidInputException):
            query = exp.select('"Escape"').from_(sniffed).sql("duckdb")
            if connection.execute(query).fetchall() == [("\\",)]:
                text = replace(text, head=text.head.replace('\\"', '""'))
                part = laid_out(path, text, delimiter, needs, notes)
                part.options["escape"] = "\\"
    may_shift = re.search(f"{re.escape(delimiter)}[\r\n]", text.head + text.ending)
    if may_shift and "nullstr" in part.options and duckdb.__version__ < "2":
        _refuse_long_lines(part, text, delimiter)
    return part


def _refuse_long_lines(part: FilePart, text: TextFile, delimiter: str) -> None:
    """DuckDB 1 drops empty cells from the end of a long line, whatever its options."""
    escape = "\\" if part.options["escape"] == "\\" else None
    rows = csv.reader(text.lines(), delimiter=delimiter, escapechar=escape, skipinitialspace=True)
    columns, skip = part.options["columns"], part.options["skip"]
    assert isinstance(columns, exp.Struct)
    assert isinstance(skip, int)
    with suppress(csv.Error):
        for row in islice(rows, skip + 1, None):
            if len(row) > len(columns.expressions) and _filled(row):
                place = f"{part.original}, line {rows.line_num:,},"
                raise wrong_width(place, "more than the header's cells", delimiter.join(row))


def laid_out(
    path: FilePath, text: TextFile, delimiter: str, needs: ReadRequest, notes: tuple[str, ...]
) -> FilePart:
    rows = _rows(text.head, delimiter)
    if not any(map(_filled, rows)):
        raise DataError(
            f"{path} has no header in its first {ROWS_SEARCHED} rows: they are blank, "
            "or a quote is never closed. Start the file with a row of column names."
        )
    refuse_total_row(path, text.ending, delimiter)
    skip = _header_row(rows, needs)
    header, body = rows[skip], list(filter(_filled, rows[skip + 1 :]))
    refuse_data_as_header(path, header, body, needs)
    while not header[-1].strip() and all(len(row) < len(header) for row in body[:1]):
        header = header[:-1]
    # R starts each line with a unique row name that has no header. The signs are a quoted name
    # before a number, or unique values under a column that the audit needs.
    is_from_r = len({row[0] for row in body}) == len(body) > 1 and (
        needs.count_in(header[:1]) or re.search(rf'\n".*{re.escape(delimiter)}\d', text.head)
    )
    n_spare = [max(len(row) - len(header), 0) for row in body]
    if set(n_spare) == {1} and any(row[-1] for row in body) and is_from_r:
        header, n_spare = ["", *header], [0]
        notes += (f"{path}: each row starts with a cell that the header lacks, as R writes it.",)
    names = name_columns(header, needs, path)
    options: dict[str, exp.Expr | str | int] = {"auto_detect": False, "header": True, "skip": skip}
    options |= {"delim": delimiter.replace("\t", r"\t"), "quote": '"', "escape": '"'}
    # DuckDB drops NULL cells from the end of a line that is too long, so a line with a stray
    # delimiter would be read with its cells shifted. A `nullstr` that never occurs prevents that.
    # It is left out only if lines end in varying numbers of empty cells, after an audited column
    # that is never empty.
    is_ragged = (
        len(set(n_spare)) > 1 and sum(map(bool, n_spare)) > 1 and needs.count_in(header[-1:])
    )
    if is_ragged and all(any(row[len(header) - 1 :]) for row in body):
        n_spare = [0]
    else:
        options["nullstr"] = call("CHR", 0)
    options["columns"] = text_columns(names.columns, min(n_spare, default=0))
    names = names._replace(notes=(*notes, *names.notes))
    return FilePart(path, text.path, names, "read_csv", options, delimiter)


def _rows(head: str, delimiter: str) -> Rows:
    lines, rows = io.StringIO(head, newline=None), Rows()
    # If a cell is too long for Python's csv module, the rows so far are enough. DuckDB checks the
    # rest.
    with suppress(csv.Error):
        parsed = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
        rows.extend(islice(parsed, ROWS_SEARCHED))
    return [[], *rows[1:]] if _EXCEL_HINT.match(head) else rows


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _header_row(rows: Rows, needs: ReadRequest) -> int:
    """The first row that names most of the needed columns."""
    filled = {i: n for i, row in enumerate(rows) if (n := _filled(row))}
    [(usual_width, _)] = Counter(len(rows[i]) for i in reversed(filled)).most_common(1)

    half_full = max(filled.values()) / 2

    def likeness(i: int) -> tuple[int, bool, bool]:
        # Shape tells a header from a title when the spec's names are misspelt or few.
        leads_data = any(as_number(cell) is not None for row in rows[i + 1 : i + 2] for cell in row)
        is_wide = len(rows[i]) + leads_data >= usual_width
        return needs.count_in(rows[i]), is_wide, filled[i] > half_full

    return max(filled, key=likeness)


def _likelihood(rows: Rows, needs: ReadRequest) -> tuple[int, ...]:
    """Ranks a delimiter by the needed columns found, the rows as wide as the header, and width."""
    if not any(map(_filled, rows)):
        return ()
    table = rows[_header_row(rows, needs) :]
    width = len(table[0])
    return needs.count_in(table[0]), sum(len(row) == width > 1 for row in table), width


def _has_uneven_lines(text: TextFile, delimiter: str, rows: Rows) -> bool:
    """Whether line ends are mixed, or blank lines hold filler: DuckDB refuses both."""
    sample = f"{text.head}\0{text.ending}"
    # A pattern that starts with one fixed character is searched for many times as fast.
    blank = f"\n([{re.escape(_FILLER + delimiter)}]+)(?![^\n\0])"
    blanks = re.findall(blank, sample.replace("\r", "\n"))
    widths = {line.count(delimiter) + 1 for line in blanks} - {max(map(len, rows), default=0)}
    crlf = sample.count("\r\n")
    return bool(widths) or sum(sample.count(end) > crlf for end in "\r\n") + bool(crlf) > 1
