"""Read Parquet and Feather files, with their own types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources import frames
from fairsql.sources.files.parts import require_alike
from fairsql.sources.files.paths import PATH_COLUMN, folder_columns
from fairsql.sources.files.storage import FilePath
from fairsql.sources.naming import with_own_names
from fairsql.sources.nodes import named, reader, try_cast
from fairsql.sources.request import ReadRequest, SourceTable


def read_parquet(
    connection: duckdb.DuckDBPyConnection, files: Sequence[FilePath], needs: ReadRequest
) -> SourceTable:
    def described(rows: exp.Table) -> duckdb.DuckDBPyRelation:
        return connection.sql(exp.select("*").from_(rows).sql("duckdb"))

    stored = {file: _stored_names(connection, file) for file in files}
    require_alike(stored, needs)
    first, own = files[0], stored[files[0]]
    # Parquet's min and max statistics ignore NaN. If DuckDB trusted them, it could count a NaN
    # score as positive.
    options = {"can_have_nan": True, "union_by_name": True}
    rows = reader("read_parquet", files, **options)
    found, supplied = described(rows), folder_columns(first, own)
    if supplied == folder_columns(first, ()):
        return with_own_names(rows, own, found.columns, needs, first)
    # DuckDB would put a folder's value in the place of the file's own column.
    rows = reader("read_parquet", files, **options, hive_partitioning=False, filename=PATH_COLUMN)
    table = with_own_names(rows, own, described(rows).columns[:-1], needs, first)
    types = dict(zip(found.columns, map(str, found.types), strict=True))
    added = (named(try_cast(x, types[key]), key) for key, x in supplied.items() if key in types)
    return replace(table, select=table.select.select(*added))


def _stored_names(connection: duckdb.DuckDBPyConnection, file: FilePath) -> list[str]:
    """The top-level columns, before DuckDB renames those that differ only in case."""
    schema = exp.select("name", "num_children").from_(reader("parquet_schema", [file]))
    names, nested_to_come = [], 0
    for name, children in connection.execute(schema.sql("duckdb")).fetchall()[1:]:
        names += [] if nested_to_come else [name]
        nested_to_come += (children or 0) - bool(nested_to_come)
    return names


def read_feather(
    connection: duckdb.DuckDBPyConnection, on_disk: Mapping[FilePath, Path], needs: ReadRequest
) -> SourceTable:
    """`on_disk` gives each file's local path, which may be a copy's."""
    try:
        from pyarrow import ArrowException, dataset
    except ImportError as error:
        raise DataError(f"Reading {min(on_disk)} needs pyarrow: pip install pyarrow") from error
    try:
        parts = {file: dataset.dataset(path, format="ipc") for file, path in on_disk.items()}
        require_alike({file: part.schema.names for file, part in parts.items()}, needs)
        rows = dataset.dataset(list(map(str, on_disk.values())), format="ipc")
    except ArrowException as error:
        raise DataError(f"{error}. Save it again, as Feather version 2 or Parquet.") from error
    return replace(frames.registered(connection, rows, needs), standalone=False)
