"""Delta and Iceberg tables, which are read by their live rows and never by their files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fairsql.errors import SpecError
from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.files.formats import DELTA_MARK
from fairsql.sources.files.storage import FilePath, FileStorage
from fairsql.sources.lakes import iceberg_versions

if TYPE_CHECKING:
    from fairsql.sources.lakes.stream import LiveRows

# The library of each format's objects, with the name of the format.
LIBRARIES = {"deltalake": "Delta", "pyiceberg": "Iceberg"}


def table_at(path: FilePath, storage: FileStorage, calls: CancellableCalls) -> LiveRows | None:
    """The live rows if the path is a table's folder or metadata file, and otherwise None."""
    if path.is_dir() and (path / DELTA_MARK).is_dir():
        with _needing("Delta", path):
            from fairsql.sources.lakes import delta
        return delta.at(path, storage, calls)
    if iceberg_versions.is_table(path):
        with _needing("Iceberg", path):
            from fairsql.sources.lakes import iceberg
        return iceberg.at(path, calls)
    return None


def table_of(table: Any, table_format: str, calls: CancellableCalls) -> LiveRows:
    """The live rows of a table that the caller has opened, at the version that it is open at."""
    with _needing(table_format, "this table"):
        if table_format == "Delta":
            from fairsql.sources.lakes.delta import live_rows
        else:
            from fairsql.sources.lakes.iceberg import live_rows
    return live_rows(table, calls)


@contextmanager
def _needing(table_format: str, place: object) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        extra = table_format.lower()
        raise SpecError(
            f"{place} is in {table_format} format, which needs the {extra} extra: "
            f"pip install 'fairsql[{extra}]'"
        ) from error
