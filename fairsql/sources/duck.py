"""DuckDB through its own client: database files, connections, relations, frames and data files."""

from __future__ import annotations

import atexit
import json
import os
import re
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import duckdb

from fairsql import addresses
from fairsql.dialects import DUCKDB, ColumnKind
from fairsql.errors import DatabaseError, DataError, FairsqlError, SpecError
from fairsql.sources import frames, lakes
from fairsql.sources.cancellable_calls import CancellableCalls
from fairsql.sources.database import BATCH_ROWS, IN_TRANSACTION, Batch, Row, Writable
from fairsql.sources.files import explain_read_error, read_files, reading
from fairsql.sources.files.stores import storage_of
from fairsql.sources.request import ReadRequest, SourceTable
from fairsql.sources.stopping import stoppable
from fairsql.sources.times import explain_time_error

if TYPE_CHECKING:
    from fairsql.sources.lakes.stream import LiveRows

AS_NUMBER_IN_SQL = (
    "Take any sign and thousands separators out of it with REPLACE, and convert it with "
    "TRY_CAST(... AS DOUBLE)."
)
_MISTAKES = (
    *(duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException),
    *(duckdb.ConversionException, duckdb.InvalidInputException),
)
_VECTOR_ROWS = 2048
_EMBEDDED = weakref.WeakSet[duckdb.DuckDBPyConnection]()


def embedded() -> duckdb.DuckDBPyConnection:
    """A private database in memory."""
    connection = _prepared(duckdb.connect())
    _EMBEDDED.add(connection)
    return connection


@atexit.register
def _close_embedded() -> None:
    """Closing removes the folder that DuckDB spilled to, and the command collects no garbage."""
    for connection in list(_EMBEDDED):
        connection.close()


def _prepared(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    # DuckDB's own bar is drawn on standard output, among the results.
    connection.execute("SET enable_progress_bar = false")
    return connection


class Duck(Writable):
    dialect = DUCKDB
    # Whether the database is fairsql's own, in memory. It lasts for as long as its tally is held.
    is_private = False

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, description: str, timeout: float | None
    ) -> None:
        self.connection, self.description, self._timeout = connection, description, timeout

    @contextmanager
    def running(self, sql: str = "") -> Iterator[None]:
        """Makes the block's statements cancellable, and translates DuckDB's errors."""
        with stoppable(self._interrupt, self._timeout, sql), self.translating(sql):
            yield

    def _interrupt(self) -> None:
        self.connection.interrupt()

    @contextmanager
    def translating(self, sql: str) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise self._explained(error, sql) from error
        except RuntimeError as error:
            if "interrupted" not in str(error):
                raise
            raise KeyboardInterrupt from None

    def _explained(self, error: duckdb.Error, sql: str) -> FairsqlError:
        if explained := explain_time_error(error):
            return explained
        if "Cannot compare values of type VARCHAR" in str(error):
            return DataError(
                f"{self.description}: your SQL compares a number with a column that is text, or "
                f"that has cells which are not plain numbers. {AS_NUMBER_IN_SQL}"
            )
        message = str(error).partition("\n\nLINE ")[0].strip()
        if isinstance(error, _MISTAKES):
            return DataError(
                f"{self.description}: {message}\nCheck the spec's SQL and its columns' types."
            )
        return DatabaseError(f"{self.description}: {message}", sql)

    @property
    def location(self) -> str | None:
        own = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
        [(path,)] = self.fetch(own)
        return os.path.realpath(path) if path else None

    def version(self) -> str:
        return duckdb.__version__

    def fetch(self, sql: str) -> list[Row]:
        with self.running(sql):
            # Through a relation, DuckDB 1 gives None for a statement without rows.
            result = self.connection.execute(sql)
            return [] if result is None else result.fetchall()

    def columnar(self, sql: str, kinds: Mapping[str, str]) -> Batch:
        with self.running(sql):
            return self.connection.execute(sql).df().set_axis(list(kinds), axis="columns")

    def stream(self, sql: str, kinds: Mapping[str, str], receive: Callable[[Batch], None]) -> None:
        with self.running(sql):
            result = self.connection.execute(sql)
            while len(rows := result.fetch_df_chunk(BATCH_ROWS // _VECTOR_ROWS)):
                receive(rows.set_axis(list(kinds), axis="columns"))

    def columns(self, sql: str) -> dict[str, ColumnKind]:
        with self.running(sql):
            described = self.connection.sql(sql)
        kinds = map(DUCKDB.session.kind_of, described.types)
        return dict(zip(described.columns, kinds, strict=True))

    def tables(self, schema: str | None) -> list[str]:
        rows = self.fetch(
            "SELECT table_schema, table_name, current_schema() FROM information_schema.tables"
            " WHERE table_catalog IN (current_database(), 'temp')"
        )
        return [name for held, name, default in rows if held.lower() == (schema or default).lower()]

    @contextmanager
    def transaction(self) -> Iterator[list[str]]:
        # A second BEGIN would abort the caller's transaction. Outside one, the two ids differ.
        if self.fetch("SELECT txid_current()") == self.fetch("SELECT txid_current()"):
            raise SpecError(IN_TRANSACTION)
        self.fetch("BEGIN")
        at_end: list[str] = []
        try:
            yield at_end
        except BaseException:
            with suppress(duckdb.Error):
                self.connection.rollback()
            raise
        else:
            self.fetch("COMMIT")
        finally:
            for statement in at_end:
                self.fetch(statement)

    def insert(self, table: str, kinds: Mapping[str, str], rows: Sequence[Row]) -> None:
        # One text of JSON is many times as fast to pass as that many Python values.
        assert DUCKDB.storage is not None
        types = DUCKDB.storage.types
        columns = (f"UNNEST(CAST(CAST(? AS JSON) AS {types[kind]}[]))" for kind in kinds.values())
        statement = f"INSERT INTO {table} ({', '.join(kinds)}) SELECT {', '.join(columns)}"
        with self.running(statement):
            self.connection.execute(statement, [*map(json.dumps, zip(*rows, strict=True))])


class _Private(Duck):
    """An empty database of fairsql's own, which reads rows that are kept elsewhere."""

    is_private, keeps_tables = True, False

    def __init__(self, description: str, timeout: float | None) -> None:
        super().__init__(embedded(), description, timeout)
        self._calls, self._was_stopped = CancellableCalls(), False

    @contextmanager
    def running(self, sql: str = "") -> Iterator[None]:
        """Also restores a Ctrl-C that DuckDB turned into an error while reading in Python."""
        self._was_stopped = False
        try:
            with super().running(sql):
                yield
        except FairsqlError as error:
            cause = error.__cause__
            quotes_it = re.search(r"(^|Error: )KeyboardInterrupt\b", str(cause), re.MULTILINE)
            # A timeout is not mistaken for Ctrl-C, since its cause is a FairsqlError and not
            # DuckDB's.
            if isinstance(cause, duckdb.Error) and (self._was_stopped or quotes_it):
                raise KeyboardInterrupt from None
            raise

    def _interrupt(self) -> None:
        self._was_stopped = True
        super()._interrupt()
        self._calls.cancel()

    def _explained(self, error: duckdb.Error, sql: str) -> FairsqlError:
        return self._calls.failure_behind(error) or super()._explained(error, sql)

    def close(self) -> None:
        """Releases the frame and the stores' clients, since the database stays open."""
        with suppress(duckdb.Error):
            self.connection.unregister(frames.VIEW)
            for scheme in self.connection.list_filesystems():
                if scheme in addresses.STORES:
                    self.connection.unregister_filesystem(scheme)


class Files(_Private):
    """Data files, or a table that is made of them. `scratch` holds any converted copies."""

    def __init__(self, pattern: str, timeout: float | None, scratch: Path) -> None:
        super().__init__(Path(pattern).name, timeout)
        self._pattern, self._scratch = pattern, scratch
        self._storage = storage_of(pattern, self._calls)
        self._storage.open_to(self.connection)

    @property
    def location(self) -> str:
        is_remote = addresses.store_of(self._pattern)
        return addresses.shown(self._pattern) if is_remote else os.path.abspath(self._pattern)  # noqa: PTH100

    @cached_property
    def _live_rows(self) -> LiveRows | None:
        return lakes.table_at(self._storage.path(self._pattern), self._storage, self._calls)

    def own_table(self, needs: ReadRequest) -> SourceTable:
        with self.running(), reading(self._pattern):
            if self._live_rows:
                return self._live_rows.registered(self.connection, needs)
            table = read_files(self.connection, self._storage, self._pattern, needs, self._scratch)
        return replace(table, name=self.description.partition(".")[0])

    def _explained(self, error: duckdb.Error, sql: str) -> FairsqlError:
        if failure := self._calls.failure_behind(error):
            return failure
        return explain_read_error(error, self._pattern) or super()._explained(error, sql)


@contextmanager
def database_file(path: str, timeout: float | None, *, writable: bool) -> Iterator[Duck]:
    try:
        try:
            connection = duckdb.connect(path, read_only=not writable)
        except duckdb.ConnectionException:
            # This process already has the file open in the other mode, and must share it.
            connection = duckdb.connect(path, read_only=writable)
    except duckdb.Error as error:
        if "lock" in str(error).lower():
            raise DatabaseError(
                f"{path} is locked by another process. Close that process's connection, "
                "or audit a copy of the file."
            ) from error
        raise DatabaseError(f"can't open {path}: {error}") from error
    with connection:
        yield Duck(_prepared(connection), Path(path).name, timeout)


class _RelationClient:
    """Runs SQL on the connection behind a relation, which DuckDB does not hand out."""

    def __init__(self, relation: duckdb.DuckDBPyRelation, view: str) -> None:
        self._relation, self._view = relation, view

    def sql(self, sql: str) -> duckdb.DuckDBPyRelation | None:
        return self._relation.query(self._view, sql)

    execute = sql


class DuckRelation(Duck):
    keeps_tables = False

    def __init__(self, rows: duckdb.DuckDBPyRelation, timeout: float | None) -> None:
        if timeout:
            raise SpecError(
                "a DuckDB relation can't be given a timeout. Pass its connection and a query."
            )
        self._view, self._columns = f"fairsql_{uuid.uuid4().hex}", rows.columns
        client = cast(duckdb.DuckDBPyConnection, _RelationClient(rows, self._view))
        super().__init__(client, "a DuckDB relation", None)

    def own_table(self, needs: ReadRequest) -> SourceTable:
        found = list(self.columns(f"SELECT * FROM {self._view}"))
        return frames.in_view(self._view, self._columns, found, needs)

    def close(self) -> None:
        with suppress(duckdb.Error):
            self.connection.sql(f"DROP VIEW IF EXISTS {self._view}")


class Frame(_Private):
    def __init__(self, rows: Any, timeout: float | None) -> None:
        library = type(rows).__module__.partition(".")[0]
        super().__init__(f"a {library} {type(rows).__name__}", timeout)
        self._rows = rows

    def own_table(self, needs: ReadRequest) -> SourceTable:
        with self.running():
            return frames.registered(self.connection, self._rows, needs)


class LakeTable(_Private):
    """A Delta or Iceberg table that the caller has opened."""

    def __init__(self, table: object, table_format: str, timeout: float | None) -> None:
        super().__init__(f"a table in {table_format} format", timeout)
        with self.running():
            self._live_rows = lakes.table_of(table, table_format, self._calls)
        self.description = self._live_rows.name

    def own_table(self, needs: ReadRequest) -> SourceTable:
        with self.running():
            return self._live_rows.registered(self.connection, needs)
