"""A Delta table's live rows, through deltalake."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.fs import DeltaStorageHandler
from pyarrow import fs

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
        raise DataError(
            f"deltalake misreads the % in {whole}. Move the table to a path that has no %."
        )
    url = folder.absolute().as_uri() if isinstance(folder, Path) else as_url(whole)
    options = storage.delta_options()
    table = calls.run(folder, lambda: DeltaTable(url, storage_options=options))

    def with_current_credentials() -> DeltaTable:
        """deltalake keeps the credentials that it was opened with, and temporary ones run out."""
        current = storage.delta_options()
        return table if current == options else DeltaTable(url, table.version(), current)

    if sizes := storage.sizes(folder):
        _refuse_changed_files(table, sizes, calls)
    return _live_rows(table, with_current_credentials, calls)


def as_url(address: str) -> str:
    """deltalake reads a URL, in which a # would lead to another folder. It knows no gcs scheme."""
    return quote(re.sub("^gcs:", "gs:", address), ":/@")


def live_rows(table: Any, calls: CancellableCalls) -> LiveRows:
    if not isinstance(table, DeltaTable):
        raise SpecError(f"can't audit a {type(table).__name__}. Give the DeltaTable itself.")
    if not table.table_uri.startswith("file:"):
        files = fs.PyFileSystem(
            DeltaStorageHandler.from_table(table._table, table._storage_options)
        )
        listed = calls.run(
            _place(table), lambda: files.get_file_info(fs.FileSelector("", recursive=True))
        )
        _refuse_changed_files(table, {each.path: each.size for each in listed}, calls)
    return _live_rows(table, lambda: table, calls)


def _place(table: DeltaTable) -> str:
    return unquote(table.table_uri).removeprefix("file://").rstrip("/")


def _refuse_changed_files(
    table: DeltaTable, sizes: Mapping[str, int], calls: CancellableCalls
) -> None:
    """In a store, deltalake ends the whole process on a file that is shorter than its log says."""
    logged = calls.run(_place(table), lambda: pa.table(table.get_add_actions()))
    for file in logged.select(["path", "size_bytes"]).to_pylist():
        path, size = unquote(file["path"]), file["size_bytes"]
        if sizes.get(path, size) != size:
            raise DataError(
                f"{_place(table)}/{path} has {sizes[path]:,} bytes, where the table's log says "
                f"{size:,}. Restore that file."
            )


def _live_rows(
    table: DeltaTable, opened: Callable[[], DeltaTable], calls: CancellableCalls
) -> LiveRows:
    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        # Unlike to_pyarrow_dataset, this applies deletion vectors and column mapping.
        scan = opened().scan(columns=columns)
        # deltalake's own reader holds the GIL while it waits, so no timeout could end the wait.
        yield from pa.RecordBatchReader.from_stream(scan)

    place = _place(table)
    schema = calls.run(place, lambda: pa.schema(table.schema().to_arrow()))
    return LiveRows(place.rpartition("/")[2], place, schema, batches, calls)
