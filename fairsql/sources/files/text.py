"""Assemble the SELECT over text files: trim cells, respell numbers, type what SQL mentions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
from sqlglot import exp

from fairsql.sources import numbers
from fairsql.sources.files.column_types import typed_columns
from fairsql.sources.files.delimited import csv_part
from fairsql.sources.files.excel import excel_part
from fairsql.sources.files.formats import Format
from fairsql.sources.files.json_lines import json_part
from fairsql.sources.files.number_columns import Uses, notations_of
from fairsql.sources.files.parts import cells_of, require_alike, tidy
from fairsql.sources.files.storage import FilePath
from fairsql.sources.naming import fold
from fairsql.sources.nodes import column, named
from fairsql.sources.numbers import Notation
from fairsql.sources.request import ReadRequest, SourceTable
from fairsql.values import match_column

_READERS = {Format.CSV: csv_part, Format.JSON: json_part, Format.EXCEL: excel_part}


def read_text(
    connection: duckdb.DuckDBPyConnection,
    files: Sequence[FilePath],
    file_format: Format,
    needs: ReadRequest,
    scratch: Path,
) -> SourceTable:
    parts = [_READERS[file_format](connection, file, needs, scratch) for file in files]
    require_alike({part.original: part.columns for part in parts}, needs)
    spellings: dict[str, str] = {}
    for name in (name for part in parts for name in part.columns):
        spellings.setdefault(fold(name), name)
    names, renamed, cells = list(spellings.values()), parts[0].names.renamed, cells_of(parts, None)

    def present(wanted: Iterable[str]) -> list[str]:
        found = (match_column(renamed.get(name, name), names) for name in wanted)
        return list(dict.fromkeys(filter(None, found)))

    numeric, outcomes, in_sql = map(present, (needs.numbers, needs.outcomes, needs.in_sql))
    notations, style = notations_of(
        connection,
        cells,
        Uses(
            numeric,
            outcomes,
            in_sql,
            present(needs.computed),
            present((*needs.as_text, *needs.groups)),
        ),
        {part.delimiter for part in parts},
        needs,
        str(files[0]) + (" and the files beside it" if len(files) > 1 else ""),
    )
    respelt = {name: numbers.respelt_number(column(name), own) for name, own in notations.items()}
    readings: dict[str, exp.Expr] = {}
    if needs.tidied is not None:
        raw, tidied = column("x"), tidy(column("x"))
        offers = [(name, tidied) for name in present(needs.groups)]
        offers += [(name, numbers.respelt_outcome(tidied, needs.decimal)) for name in outcomes]
        offers += [(name, numbers.number_in(raw, tidied)) for name in numeric]
        # A column is left raw only if one expression can read it. That rules out a column with
        # two uses, and numbers with decimal commas or a sign.
        uses = Counter([*dict.fromkeys([*in_sql, *present(needs.tidied)]), *(n for n, _ in offers)])
        special = {name for name in numeric if notations.get(name) != Notation()}
        readings = {name: way for name, way in offers if uses[name] == 1 and name not in special}
    values: dict[str, exp.Expr] = {name: column(name) for name in names}
    values |= {name: numbers.respelt_outcome(column(name), needs.decimal) for name in outcomes}
    values |= {name: respelt[name] for name in numeric if name in respelt}
    values |= {n: numbers.as_group_name(values[n]) for n in present(needs.groups) if n in numeric}
    as_numbers = {
        name: values[name] if name in numeric else respelt.get(name, values[name])
        for name in in_sql
    }
    grouped = set(present(needs.columns)).difference(numeric, outcomes)
    typed, notes = typed_columns(connection, cells, as_numbers, grouped, needs.missing, needs.zone)
    values |= typed | {name: column(name) for name in readings}
    if readings:
        cells = cells_of(parts, {fold(n) for n in present(needs.names) if n not in readings})
    select = exp.select(*(named(value, name) for name, value in values.items())).from_(cells)
    notes = [*(note for part in parts for note in part.names.notes), *notes]
    standalone = all(part.readable == part.original for part in parts)
    return SourceTable(
        select, tuple(notes), standalone, renamed, readings, set(numeric) & set(respelt), style
    )
