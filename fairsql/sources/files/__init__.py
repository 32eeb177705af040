"""Turn a path or glob of CSV, JSON Lines, Excel, Parquet or Feather files into a DuckDB SELECT."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import duckdb
from sqlglot import exp

from fairsql.sources.files.columnar import read_feather, read_parquet
from fairsql.sources.files.failures import explain_read_error, reading
from fairsql.sources.files.formats import Format, common_format
from fairsql.sources.files.paths import as_glob, find_files
from fairsql.sources.files.storage import FilePath, FileStorage
from fairsql.sources.files.text import read_text
from fairsql.sources.nodes import file_list
from fairsql.sources.request import ReadRequest, SourceTable

__all__ = ["explain_read_error", "read_files", "reading"]


def read_files(
    connection: duckdb.DuckDBPyConnection,
    storage: FileStorage,
    pattern: str,
    needs: ReadRequest,
    scratch: Path,
) -> SourceTable:
    """Files that DuckDB can't read as they are get a copy in `scratch`, which the SELECT reads."""
    files, notes = find_files(storage, pattern)
    file_format = common_format(files, pattern)
    if file_format is Format.PARQUET:
        table = replace(read_parquet(connection, files, needs), counts_nulls=True)
    elif file_format is Format.FEATHER:
        table = read_feather(connection, {f: storage.on_disk(f, scratch) for f in files}, needs)
    else:
        table = read_text(connection, files, file_format, needs, scratch)
    if table.standalone and (glob := as_glob(storage, pattern, files)):
        _restore_glob(connection, storage, table.select, files, glob)
    n_bytes = sum(file.stat().st_size for file in files)
    return replace(table, notes=tuple(dict.fromkeys([*notes, *table.notes])), n_bytes=n_bytes)


def _restore_glob(
    connection: duckdb.DuckDBPyConnection,
    storage: FileStorage,
    select: exp.Select,
    files: list[FilePath],
    glob: str,
) -> None:
    """Where one reader takes all the files, give it the glob, so that saved SQL sees later ones."""
    matched = connection.execute("SELECT file FROM glob(?)", [glob]).fetchall()
    if sorted(storage.path(file) for (file,) in matched) == files:
        for table in select.find_all(exp.Table):
            if (listed := table.this.expressions[0]) == file_list(files):
                listed.replace(exp.Literal.string(glob))
