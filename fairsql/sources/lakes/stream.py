"""A table's live rows, as a stream that starts anew for each of DuckDB's scans."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import duckdb
import pyarrow as pa
from pyarrow import dataset

from fairsql.sources import frames
from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.request import ReadRequest, SourceTable


@dataclass(frozen=True)
class LiveRows:
    """One version of a table, so that two scans agree whatever is written between them."""

    name: str
    place: str
    schema: pa.Schema
    # Reads the rows, given the names of the columns that are wanted.
    batches: Callable[[list[str]], Iterable[pa.RecordBatch]]
    calls: CancellableCalls
    notes: tuple[str, ...] = ()

    def registered(self, connection: duckdb.DuckDBPyConnection, needs: ReadRequest) -> SourceTable:
        # DuckDB is to apply every condition itself: Arrow compares NaN differently.
        connection.execute("SET disabled_optimizers = 'filter_pushdown,join_filter_pushdown'")
        connection.register(frames.VIEW, _Scannable(self))
        found = connection.sql(f"FROM {frames.VIEW}").columns
        table = frames.in_view(frames.VIEW, self.schema.names, found, needs)
        notes = (*self.notes, *table.notes)
        return SourceTable(
            table.select, notes, standalone=False, renamed=table.renamed, name=self.name
        )

    def read(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        # A library's batches may differ from its schema in layout and in the order of columns.
        def conformed() -> Iterator[pa.RecordBatch]:
            for batch in self.batches(schema.names):
                yield batch.select(schema.names).cast(schema)

        batches = conformed()
        while (batch := self.calls.run(self.place, lambda: next(batches, None))) is not None:
            yield batch


class _Scannable(dataset.Dataset):  # type: ignore[misc]
    """Poses as an Arrow Dataset, the only Arrow type that DuckDB tells which columns it needs."""

    def __init__(self, rows: LiveRows) -> None:
        self._rows = rows

    @property
    def schema(self) -> pa.Schema:
        return self._rows.schema

    def scanner(self, columns: list[str] | None = None, filter: Any = None) -> object:
        schema = pa.schema(map(self.schema.field, columns or self.schema.names))

        def to_reader() -> pa.RecordBatchReader:
            batches = self._rows.read(schema)
            kept = batches if filter is None else (batch.filter(filter) for batch in batches)
            return pa.RecordBatchReader.from_batches(schema, kept)

        # Arrow's own Scanner would read ahead without limit.
        return SimpleNamespace(projected_schema=schema, to_reader=to_reader)
