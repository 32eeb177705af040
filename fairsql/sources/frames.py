"""A pandas, Polars or Arrow table, as rows that DuckDB can read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources.naming import with_own_names
from fairsql.sources.request import ReadRequest, SourceTable

VIEW = "predictions"


def registered(connection: duckdb.DuckDBPyConnection, rows: Any, needs: ReadRequest) -> SourceTable:
    if hasattr(rows, "iloc"):
        # DuckDB infers an object column's type from a sample, which could round the values outside
        # it. So make it sample every row.
        connection.execute(f"SET pandas_analyze_sample = {max(len(rows), 1)}")
        rows = _plain_pandas(rows)
    elif hasattr(rows, "read_all"):
        # A stream can be read only once.
        rows = rows.read_all()
    if _refusal(connection, rows):
        rows = _readable_columns(connection, rows, needs)
        connection.register(VIEW, rows)
    # DuckDB 1.4's table() reads a view whole, and can deadlock on a frame while it does.
    return in_view(VIEW, _names(rows), connection.sql(f"FROM {VIEW}").columns, needs)


def in_view(view: str, own: Sequence[str], found: Sequence[str], needs: ReadRequest) -> SourceTable:
    if list(own) == list(found):
        return SourceTable(exp.select("*").from_(view))
    return with_own_names(exp.table_(view), own, found, needs, "the source")


def _names(rows: Any) -> list[str]:
    if hasattr(rows, "iloc"):
        return list(rows.columns)
    if hasattr(rows, "collect_schema"):
        return list(rows.collect_schema())
    return list((getattr(rows, "projected_schema", None) or rows.schema).names)


def _refusal(connection: duckdb.DuckDBPyConnection, rows: Any) -> Exception | None:
    try:
        connection.register(VIEW, rows)
    except (duckdb.NotImplementedException, duckdb.InvalidInputException, ValueError) as error:
        return error
    return None


def _readable_columns(connection: duckdb.DuckDBPyConnection, rows: Any, needs: ReadRequest) -> Any:
    """DuckDB refuses a whole table for one column of a type that it lacks."""

    def only(names: list[str]) -> Any:
        if hasattr(rows, "iloc"):
            return rows[names]
        return rows.to_table(columns=names) if hasattr(rows, "to_table") else rows.select(names)

    refused = {name: why for name in _names(rows) if (why := _refusal(connection, only([name])))}
    for name, why in refused.items():
        if needs.count_in([name]):
            raise DataError(
                f'column "{name}" has a type that DuckDB lacks ({why}). '
                "Cast it to float64 or to text first."
            )
    return only([name for name in _names(rows) if name not in refused])


def _plain_pandas(rows: Any) -> Any:
    """The frame with its named index as columns, and with types that DuckDB lacks as text."""
    # pandas 2 would copy every column to rename, add or convert one.
    plain = rows.copy(deep=False)
    for name in rows.index.names:
        if name and name not in rows.columns:
            plain[name] = rows.index.get_level_values(name)
    plain.columns = list(map(str, plain.columns))
    for place, dtype in enumerate(plain.dtypes):
        if str(dtype).startswith(("period", "interval", "Sparse", "float16", "complex")) or (
            str(dtype) == "category" and dtype.categories.inferred_type != "string"
        ):
            plain.isetitem(place, plain.iloc[:, place].astype("string").array)
    return plain
