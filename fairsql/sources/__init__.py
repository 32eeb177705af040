"""Opens whatever the user gave as a source, as a database that runs SQL."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

import duckdb

from fairsql import addresses, dialects
from fairsql.errors import DataError, SpecError
from fairsql.sources import duck, lakes, spark
from fairsql.sources.database import Database


def backend_of(address: str) -> str | None:
    """The engine that a URL or a database file is for; None for data files."""
    if addresses.store_of(address):
        return None
    if scheme := re.match(r"(\w+)[\w+]*://", address):
        return scheme[1]
    with suppress(OSError, ValueError):
        # Only a regular file is sniffed, since reading from a pipe would consume its first bytes.
        if Path(address).is_file():
            with Path(address).open("rb") as file:
                head = file.read(16)
            if head.startswith(b"SQLite format 3") or head[8:12] == b"DUCK":
                return "sqlite" if head.startswith(b"SQLite") else "duckdb"
    return addresses.DATABASE_SUFFIXES.get(Path(address).suffix.lower())


def connect(
    source: object, dialect: str | None, timeout: float | None, *, writable: bool = False
) -> AbstractContextManager[Database]:
    if dialect:
        dialects.named(dialect)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if isinstance(source, str):
        return _connect_to_address(source, dialect, timeout, writable=writable)
    if isinstance(source, duckdb.DuckDBPyConnection):
        return nullcontext(duck.Duck(source, "DuckDB", timeout))
    if isinstance(source, duckdb.DuckDBPyRelation):
        return closing(duck.DuckRelation(source, timeout))
    if "pyspark" in libraries:
        return spark.connect(source, timeout)
    for library in libraries & lakes.LIBRARIES.keys():
        return closing(duck.LakeTable(source, lakes.LIBRARIES[library], timeout))
    if libraries & {"pandas", "polars", "pyarrow"} and not hasattr(type(source), "to_frame"):
        return closing(duck.Frame(source, timeout))
    from fairsql.sources import alchemy

    if isinstance(source, alchemy.URL | alchemy.Engine | alchemy.Connection):
        return alchemy.connect(source, dialect, timeout, writable=writable)
    if source is None:
        raise SpecError("there is no source. Give a file, a database URL, or source in the spec.")
    raise SpecError(
        f"can't audit a {type(source).__name__}. Give a path, a URL, a SQLAlchemy Engine or "
        "Connection, a DuckDB connection or relation, a dict of columns, or a pandas, Polars, "
        "Arrow, Spark, Delta or Iceberg table."
    )


def _connect_to_address(
    address: str, dialect: str | None, timeout: float | None, *, writable: bool
) -> AbstractContextManager[Database]:
    backend = backend_of(address)
    if backend is None:
        return _files(address, timeout)
    if backend in ("http", "https"):
        raise SpecError(
            f"fairsql does not read files from {backend}:// addresses. Download them, or in Python "
            "pass a query and a DuckDB connection that can reach them."
        )
    if backend == "duckdb":
        path = address.partition(":///")[2] or address
        if not Path(path).is_file():
            shown = addresses.shown(address)
            raise DataError(
                f"{shown.partition(':///')[2] or shown} does not exist. Check the path."
            )
        return duck.database_file(path, timeout, writable=writable)
    # SQLAlchemy takes a while to import, and a file's audit does without it.
    from fairsql.sources import alchemy

    url = address if "://" in address else alchemy.URL.create("sqlite", database=address)
    return alchemy.connect(url, dialect, timeout, writable=writable)


@contextmanager
def _files(pattern: str, timeout: float | None) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory(prefix="fairsql-") as scratch,
        closing(duck.Files(pattern, timeout, Path(scratch))) as files,
    ):
        yield files
