"""Fetches a large result as a DataFrame, with the types that DuckDB gives a small one.

DuckDB makes a Python object of each text, which takes most of the time and the memory.
"""

from __future__ import annotations

from typing import Any

import duckdb
import pandas as pd

_VECTORS_A_PIECE = 16


def fetched(connection: duckdb.DuckDBPyConnection, sql: str) -> pd.DataFrame:
    # DuckDB would keep the memory that it has freed, which the frame can't use.
    connection.execute("SET allocator_bulk_deallocation_flush_threshold = '1MiB'")
    # pandas 3 keeps text in Arrow, if pyarrow is installed.
    if getattr(_text_type(), "storage", None) != "pyarrow":
        return _in_pieces(connection.execute(sql))
    table = connection.sql(sql).to_arrow_table()
    names, columns = table.column_names, table.columns
    del table
    # Each of Arrow's columns is released as soon as pandas has its own.
    return pd.DataFrame({name: _series(columns.pop(0)) for name in names}, copy=False)


def _text_type() -> Any:
    return pd.Series([""]).dtype


def _series(column: Any) -> pd.Series[Any]:
    kind = str(column.type)
    if kind == "string" and column.null_count == len(column):
        return pd.Series([None] * len(column), dtype=object)
    types = {"int64": pd.Int64Dtype(), "bool": pd.BooleanDtype()} if column.null_count else {}
    wanted = _text_type() if kind == "string" else types.get(kind)
    series: pd.Series[Any] = column.to_pandas(date_as_object=False, types_mapper=lambda _: wanted)
    return series.dt.as_unit("us") if kind.startswith("date") else series


def _in_pieces(result: duckdb.DuckDBPyConnection) -> pd.DataFrame:
    pieces = [result.fetch_df_chunk(_VECTORS_A_PIECE)]
    while len(piece := result.fetch_df_chunk(_VECTORS_A_PIECE)):
        pieces.append(piece)
    return pd.concat(pieces, ignore_index=True).infer_objects()
