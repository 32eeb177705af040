"""A Delta table's live rows, through deltalake."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from deltalake import DeltaTable

from fairsql.errors import DataError, SpecError
from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.files.formats import DELTA_MARK
from fairsql.sources.files.storage import FilePath, FileStorage
from fairsql.sources.lakes.stream import LiveRows


def at(folder: FilePath, storage: FileStorage, calls: CancellableCalls) -> LiveRows:
    for commit in folder.glob(f"{DELTA_MARK}/*.json"):
        # deltalake reads an empty file as an empty commit, which would restore the rows it deleted.
        if not commit.stat().st_size:
            raise DataError(f"{commit} is empty, so the live rows are unknown. Restore that file.")
    if unquote(whole := str(folder.absolute())) != whole:
        raise DataError(f"deltalake misreads the % in {whole}. Move the table to a path without.")
    # deltalake reads a URL, in which a # would lead to another folder.
    url = folder.absolute().as_uri() if isinstance(folder, Path) else quote(whole, ":/")
    options = storage.delta_options()
    table = calls.run(folder, lambda: DeltaTable(url, storage_options=options))
    return live_rows(table, calls)


def live_rows(table: Any, calls: CancellableCalls) -> LiveRows:
    if not isinstance(table, DeltaTable):
        raise SpecError(f"can't audit a {type(table).__name__}. Give the DeltaTable itself.")

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        # Unlike to_pyarrow_dataset, this applies deletion vectors and column mapping.
        scan = table.scan(columns=columns)
        # deltalake's own reader holds the GIL while it waits, so no timeout could end the wait.
        yield from pa.RecordBatchReader.from_stream(scan)

    place = unquote(table.table_uri).removeprefix("file://").rstrip("/")
    schema = calls.run(place, lambda: pa.schema(table.schema().to_arrow()))
    return LiveRows(place.rpartition("/")[2], place, schema, batches, calls)
