"""An Iceberg table's live rows, through pyiceberg."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import InputFile
from pyiceberg.io.fsspec import FsspecInputFile
from pyiceberg.io.pyarrow import PyArrowFileIO, schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.table import DataScan, StaticTable, Table
from pyiceberg.table.metadata import TableMetadataUtil

from fairsql import addresses
from fairsql.errors import SpecError
from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.files.remote_reading import Bridge
from fairsql.sources.files.storage import FilePath
from fairsql.sources.files.stores import storage_of
from fairsql.sources.lakes import iceberg_versions
from fairsql.sources.lakes.iceberg_files import deleted_positions, live_batches
from fairsql.sources.lakes.stream import LiveRows


class _IcebergFileIO(PyArrowFileIO):
    """Reads a store as any other source does. pyarrow's S3 client has settings of its own."""

    def __init__(self, calls: CancellableCalls) -> None:
        super().__init__()
        self._calls, self._buckets = calls, dict[str, Bridge]()

    def new_input(self, location: str) -> InputFile:  # type: ignore[override]
        scheme = addresses.store_of(location)
        if scheme is None or scheme == "file":
            return super().new_input(location)
        bucket = "/".join(location.split("/")[:3])
        if bucket not in self._buckets:
            self._buckets[bucket] = Bridge(scheme, storage_of(bucket, self._calls))
        return FsspecInputFile(location, self._buckets[bucket])


def at(path: FilePath, calls: CancellableCalls) -> LiveRows:
    def opened() -> tuple[StaticTable, tuple[str, ...]]:
        file, notes = iceberg_versions.current(path) if path.is_dir() else (path, ())
        metadata = TableMetadataUtil.parse_raw(iceberg_versions.text_of(file))
        name = (metadata.location.rstrip("/").rpartition("/")[2],)
        return StaticTable(name, metadata, str(file), _IcebergFileIO(calls), NoopCatalog("")), notes

    table, notes = calls.run(path, opened)
    rows = live_rows(table, calls)
    # Compare without the scheme, which may be spelt in two ways, such as s3a and s3.
    own, given = (f"{str(each).rpartition('://')[2]}/" for each in (rows.place, path.resolve()))
    if not given.startswith(own):
        notes += (f"The rows were read from {rows.place}, which the metadata in {path} names.",)
    return replace(rows, notes=notes)


def live_rows(table: Any, calls: CancellableCalls) -> LiveRows:
    scan = table.scan() if isinstance(table, Table) else table
    if not isinstance(scan, DataScan):
        raise SpecError(f"can't audit a {type(table).__name__}. Give a Table, or its scan().")
    if scan.limit is not None:
        raise SpecError(
            "a scan with a limit returns arbitrary rows. Choose the rows with row_filter or where."
        )
    place = re.sub("^file:(//)?", "", scan.table_metadata.location).rstrip("/")
    schema = calls.run(place, scan.projection)
    tasks = calls.run(place, lambda: list(scan.plan_files()))

    # One delete file may serve many data files, so all are read at once, and once.
    deleted = cache(lambda: deleted_positions(scan, tasks))

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        used = Schema(*(field for field in schema.fields if field.name in columns))
        for task in tasks:
            yield from live_batches(scan, task, used, deleted())

    in_arrow = schema_to_pyarrow(schema, include_field_ids=False)
    return LiveRows(place.rpartition("/")[2], place, in_arrow, batches, calls)
