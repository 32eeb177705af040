"""DuckDB through its own client: database files, connections, relations, frames and data files."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import duckdb

from fairsql.dialects import DUCKDB, ColumnKind
from fairsql.errors import DatabaseError, DataError, FairsqlError, SpecError
from fairsql.sources.database import Row, Writable
from fairsql.sources.files import explain_read_error
from fairsql.sources.stopping import stoppable
from fairsql.sources.times import explain_time_error

_MISTAKES = (
    *(duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException),
    *(duckdb.ConversionException, duckdb.InvalidInputException),
)


def embedded() -> duckdb.DuckDBPyConnection:
    """A private database in memory."""
    return _prepared(duckdb.connect())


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
        """Statements on the connection in this block can be stopped, and fail in our words."""
        with (
            stoppable(lambda: self.connection.interrupt(), self._timeout, sql),
            self.translating(sql),
        ):
            yield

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
        message = str(error).partition("\n\nLINE ")[0].strip()
        if isinstance(error, _MISTAKES):
            return DataError(
                f"{self.description}: {message}\nCheck the spec's SQL and its columns' types."
            )
        return DatabaseError(f"{self.description}: {message}", sql)

    def version(self) -> str:
        return duckdb.__version__

    def fetch(self, sql: str) -> list[Row]:
        with self.running(sql):
            return self.connection.execute(sql).fetchall()

    def columnar(self, sql: str, kinds: Mapping[str, str]) -> object:
        with self.running(sql):
            return self.connection.execute(sql).df().set_axis(list(kinds), axis="columns")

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
    def transaction(self) -> Iterator[None]:
        self.fetch("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self.connection.rollback()
            raise
        self.fetch("COMMIT")


class Files(Duck):
    """An empty database that reads data files. `scratch` holds any converted copies."""

    is_private = True

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        pattern: str,
        timeout: float | None,
        scratch: Path,
    ) -> None:
        super().__init__(connection, Path(pattern).name, timeout)
        self.pattern, self.scratch = pattern, scratch

    def _explained(self, error: duckdb.Error, sql: str) -> FairsqlError:
        if "Cannot compare values of type VARCHAR" in str(error):
            return DataError(
                f"{self.description}: your SQL compares a number with a column that is text, since "
                "some of its cells are no numbers. Mend them, or write TRY_CAST(column AS DOUBLE)."
            )
        return explain_read_error(error, self.pattern) or super()._explained(error, sql)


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


@contextmanager
def relation(rows: duckdb.DuckDBPyRelation, timeout: float | None) -> Iterator[Duck]:
    if timeout:
        raise SpecError(
            "a DuckDB relation can't be given a timeout. Pass its connection and a query."
        )
    view = f"fairsql_{uuid.uuid4().hex}"
    client = _RelationClient(rows, view)
    database = Duck(cast(duckdb.DuckDBPyConnection, client), "a DuckDB relation", None)
    database.view = view
    try:
        yield database
    finally:
        with suppress(duckdb.Error):
            client.sql(f"DROP VIEW IF EXISTS {view}")


@contextmanager
def frame(rows: Any, timeout: float | None) -> Iterator[Duck]:
    library = type(rows).__module__.partition(".")[0]
    connection = embedded()
    database = Duck(connection, f"a {library} {type(rows).__name__}", timeout)
    database.view, database.is_private = "predictions", True
    with database.running():
        if hasattr(rows, "iloc"):
            # A type guessed from a sample of a column of objects would round the others.
            connection.execute(f"SET pandas_analyze_sample = {max(len(rows), 1)}")
            rows = _plain_pandas(rows)
        elif hasattr(rows, "read_all"):
            # A stream can be read only once.
            rows = rows.read_all()
        connection.register(database.view, rows)
    yield database
    connection.unregister("predictions")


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
