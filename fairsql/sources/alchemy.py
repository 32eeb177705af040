"""Every engine that is reached through SQLAlchemy."""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from fairsql import addresses, dialects
from fairsql.dialects import ColumnKind, Dialect
from fairsql.dialects.declaration import Session, Setting
from fairsql.errors import DataError, FairsqlError, SpecError
from fairsql.sources import postgres_copy
from fairsql.sources.database import BATCH_ROWS, IN_TRANSACTION, Batch, Row, Writable, as_columns
from fairsql.sources.driver_errors import described, explained, no_timeout, not_loaded
from fairsql.sources.senders import SENDERS, Description, Sender
from fairsql.sources.stopping import stoppable

__all__ = ["URL", "Connection", "Engine", "connect"]


def _parsed(address: str | URL) -> URL:
    try:
        return sqlalchemy.make_url(address)
    except (ArgumentError, ValueError):
        # The error would quote a piece of the password, taken for a port.
        raise SpecError(addresses.MALFORMED) from None


@contextmanager
def connect(
    source: str | URL | Engine | Connection,
    dialect_name: str | None,
    timeout: float | None,
    *,
    writable: bool,
) -> Iterator[Alchemy]:
    """What is opened here is closed here; what the caller passed in is left as it was."""
    with ExitStack() as stack:
        if isinstance(source, str | URL):
            source = _engine(_parsed(source), dialect_name)
            stack.callback(source.dispose)
        url = source.engine.url
        if isinstance(source, Engine):
            try:
                source = stack.enter_context(source.connect())
            except Exception as error:
                raise explained(error, url, "can't connect to ") from None
        backend = (
            "mariadb" if getattr(source.dialect, "is_mariadb", False) else url.get_backend_name()
        )
        dialect = dialects.named(dialect_name) if dialect_name else dialects.for_backend(backend)
        database = Alchemy(source, dialect, dialects.find(backend), timeout)
        stack.enter_context(database.session_settings(writable=writable))
        yield database


def _engine(url: URL, dialect_name: str | None) -> Engine:
    known = dialects.find(url.get_backend_name())
    if known is None and dialect_name is None:
        dialects.for_backend(url.get_backend_name())
    if known and known.default_driver and "+" not in url.drivername:
        url = url.set(drivername=known.default_driver)
    path = url.database or ":memory:"
    is_file = url.get_backend_name() == "sqlite" and not path.startswith((":memory:", "file:"))
    if is_file and not Path(path).is_file():
        raise DataError(f"{path} does not exist. Check the path.")
    try:
        options = known.session.connect_options.get(url.get_driver_name(), {}) if known else {}
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args=options)
    except (NoSuchModuleError, ImportError) as error:
        raise not_loaded(error, url) from error
    except Exception as error:
        # The driver's own error may quote a secret, so it is not chained here or on connecting.
        raise SpecError(str(explained(error, url, "can't use "))) from None


def _md5(text: str | None) -> str | None:
    return None if text is None else hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


class Alchemy(Writable):
    def __init__(
        self,
        connection: Connection,
        dialect: Dialect,
        engine: Dialect | None,
        timeout: float | None,
    ) -> None:
        """`dialect` writes the SQL. `engine` is the backend's own dialect, if it is known."""
        self.dialect, self.description = dialect, described(connection.engine.url)
        self._connection, self._timeout = connection, timeout
        self._session = engine.session if engine else Session()
        self._driver: Any = None
        self._sender: Sender
        # The settings that fairsql made in its own transaction, or None if the transaction is the
        # caller's.
        self._own_settings: tuple[Setting, ...] | None = None

    @contextmanager
    def session_settings(self, *, writable: bool) -> Iterator[None]:
        """Apply the session's settings, and afterwards undo them."""
        connection, session = self._connection, self._session
        with ExitStack() as undo:
            with self._translating():
                self._driver = connection.connection.driver_connection
                sender = SENDERS[session.cancelled_by]
                self._sender = sender(connection, session, self._timeout, undo)
                if session.lent_md5:
                    # Defining a function twice is an error while the caller has a cursor open.
                    with suppress(sqlite3.OperationalError):
                        self._driver.create_function(session.lent_md5, 1, _md5, deterministic=True)
            if self._timeout and not self._sender.can_cancel:
                raise no_timeout(connection.engine.url)
            if not writable:
                undo.enter_context(self._applying((*session.read_only, *session.settings)))
            yield

    @contextmanager
    def _applying(self, settings: tuple[Setting, ...]) -> Iterator[None]:
        connection, session = self._connection, self._session
        callers = connection.in_transaction()
        with ExitStack() as undo:
            if not callers:
                self._own_settings = settings
                undo.callback(self._quietly, connection.rollback)
            if session.rolls_back_settings and self._commits_each_statement:
                self.fetch("BEGIN")
                undo.callback(self._quietly, self.fetch, "ROLLBACK")
            elif session.rolls_back_settings and callers:
                with self._translating():
                    undo.callback(self._quietly, connection.begin_nested().rollback)
            elif callers:
                settings = tuple(setting for setting in settings if setting.restore)
            self._apply(settings, undo)
            yield

    def _apply(self, settings: tuple[Setting, ...], undo: ExitStack) -> None:
        for setting in settings:
            if setting.read and setting.restore:
                before = self.fetch(setting.read)[0][0]
                undo.callback(self._quietly, self.fetch, setting.restore.format(before))
            self.fetch(setting.change)
        # Last, since a transaction may have to be made read-only before its first query.
        if self._session.connection_id:
            self._sender.id = self.fetch(self._session.connection_id)[0][0]

    @staticmethod
    def _quietly(action: Any, *arguments: object) -> None:
        """Runs a clean-up step and ignores its errors, which would hide the original one."""
        with suppress(FairsqlError, SQLAlchemyError):
            action(*arguments)

    @contextmanager
    def _translating(self, sql: str | None = None) -> Iterator[None]:
        try:
            yield
        except FairsqlError:
            raise
        except Exception as error:
            # Not every driver's errors are ones that SQLAlchemy knows to wrap.
            url = self._connection.engine.url
            raise explained(error, url, sql=sql, mistakes=self._session.mistakes) from error

    def _cancel(self) -> None:
        with self._translating():
            self._sender.cancel()

    def _send(self, sql: str) -> tuple[Description, list[Row]]:
        with stoppable(self._cancel, self._timeout, sql), self._translating(sql):
            return self._sender.send(sql)

    @property
    def location(self) -> str | None:
        url = self._connection.engine.url
        if url.get_backend_name() != "sqlite":
            return self.description
        return self.fetch("PRAGMA database_list")[0][2] or None

    def version(self) -> str:
        with self._translating():
            parts = getattr(self._connection.dialect, "server_version_info", None)
        return ".".join(map(str, parts or ()))

    def fetch(self, sql: str) -> list[Row]:
        return self._send(sql)[1]

    def stream(self, sql: str, kinds: Mapping[str, str], receive: Callable[[Batch], None]) -> None:
        with stoppable(self._cancel, self._timeout, sql), self._translating(sql):
            if self._connection.dialect.driver == "psycopg":
                with postgres_copy.as_csv(self._driver, sql) as path:
                    receive(path)
                return
            # A driver that commits each statement refuses to keep a cursor open on the server.
            options = {"no_parameters": True, "stream_results": not self._commits_each_statement}
            with self._connection.exec_driver_sql(sql, execution_options=options) as result:
                for rows in result.partitions(BATCH_ROWS):
                    receive(as_columns([*map(tuple, rows)], kinds))

    def columns(self, sql: str) -> dict[str, ColumnKind]:
        kind_of = self._session.kind_of
        return {column[0]: kind_of(column[1], *column[5:6]) for column in self._send(sql)[0]}

    def tables(self, schema: str | None) -> list[str]:
        with self._translating():
            inspector = sqlalchemy.inspect(self._connection)
            names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        # Where the URL names no dataset, BigQuery's driver puts one before each name.
        return [name.removeprefix(f"{schema}.") for name in names] if schema else names

    def attempt(self) -> AbstractContextManager[object]:
        if self._session.rolls_back_settings:
            return self._savepoint()
        if self._session.error_ends_transaction and self._own_settings is not None:
            return self._starting_over(self._own_settings)
        return super().attempt()

    @contextmanager
    def _starting_over(self, settings: tuple[Setting, ...]) -> Iterator[None]:
        try:
            yield
        except DataError:
            with self._translating():
                self._connection.rollback()
            for setting in settings:
                self.fetch(setting.change)
            raise

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        self.fetch("SAVEPOINT fairsql_attempt")
        try:
            yield
        except DataError:
            self.fetch("ROLLBACK TO SAVEPOINT fairsql_attempt")
            raise

    @contextmanager
    def transaction(self) -> Iterator[list[str]]:
        connection, storage = self._connection, self.dialect.storage
        assert storage is not None
        if connection.in_transaction() and not self._commits_each_statement:
            raise SpecError(IN_TRANSACTION)
        at_end: list[str] = []
        with ExitStack() as undo:
            # The statements that restore the session start a transaction of their own.
            undo.callback(self._quietly, connection.rollback)
            undo.callback(lambda: [self._quietly(self.fetch, each) for each in at_end])
            if self._commits_each_statement and self._session.rolls_back_settings:
                self.fetch("BEGIN")
            try:
                self._apply((*storage.begin, *self._session.settings), undo)
                yield at_end
                self._end("COMMIT", connection.commit)
            except BaseException:
                self._quietly(self._end, "ROLLBACK", connection.rollback)
                raise

    @property
    def _commits_each_statement(self) -> bool:
        return getattr(self._driver, "autocommit", False) is True

    def _end(self, statement: str, method: Callable[[], None]) -> None:
        if self._commits_each_statement:
            # In that mode, some drivers' own methods send nothing.
            self.fetch(statement)
        with self._translating():
            method()

    def insert(self, table: str, kinds: Mapping[str, str], rows: Sequence[Row]) -> None:
        statement = sqlalchemy.table(table, *map(sqlalchemy.column, kinds)).insert()
        with stoppable(self._cancel, self._timeout, str(statement)), self._translating():
            self._connection.execute(statement, [dict(zip(kinds, r, strict=True)) for r in rows])
