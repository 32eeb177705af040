"""The live rows of one of an Iceberg table's files, a batch at a time.

pyiceberg's readers load a file whole, and the Arrow scanner beneath them reads ahead without limit.
So the batches are read here, and pyiceberg's own steps, some of them private, are applied to each.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow import parquet
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import pyarrow as steps
from pyiceberg.manifest import FileFormat
from pyiceberg.schema import Schema, prune_columns
from pyiceberg.table import DataScan, FileScanTask

_BUFFER = 1 << 20

# By the path of a data file: the positions of its deleted rows.
Deleted = dict[str, list[pa.ChunkedArray]]


def deleted_positions(scan: DataScan, tasks: Iterable[FileScanTask]) -> Deleted:
    return steps._read_all_delete_files(scan.io, tasks)


def live_batches(
    scan: DataScan, task: FileScanTask, used: Schema, deleted: Deleted
) -> Iterator[pa.RecordBatch]:
    if task.file.file_format is FileFormat.PARQUET and scan.row_filter == AlwaysTrue():
        return _streamed(scan, task, used, deleted.get(task.file.file_path))
    whole = steps.ArrowScan(
        scan.table_metadata, scan.io, used, scan.row_filter, scan.case_sensitive
    )
    return whole._record_batches_from_scan_tasks_and_deletes([task], deleted)


def _streamed(
    scan: DataScan, task: FileScanTask, used: Schema, deleted: list[pa.ChunkedArray] | None
) -> Iterator[pa.RecordBatch]:
    table, path = scan.table_metadata, task.file.file_path
    lacks_nanoseconds = table.format_version <= 2
    with scan.io.new_input(path).open() as stream:
        file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=_BUFFER)
        stored = steps.pyarrow_to_schema(
            file.schema_arrow, table.name_mapping(), lacks_nanoseconds, table.format_version
        )
        # Columns are matched by their ids, which a rename keeps and a new column never reuses.
        present = prune_columns(stored, {field.field_id for field in used.fields})
        from_partition = steps._get_column_projection_values(
            task.file, used, table.schema(), table.specs().get(task.file.spec_id), stored.field_ids
        )
        end = 0
        for batch in file.iter_batches(columns=[field.name for field in present.fields]):
            start, end = end, end + len(batch)
            live = (
                batch.take(steps._combine_positional_deletes(deleted, start, end))
                if deleted
                else batch
            )
            yield steps._to_requested_schema(
                used,
                present,
                live,
                downcast_ns_timestamp_to_us=lacks_nanoseconds,
                projected_missing_fields=from_partition,
                allow_timestamp_tz_mismatch=True,
            )
