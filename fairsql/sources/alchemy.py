"""Every engine that is reached through SQLAlchemy."""

from __future__ import annotations

import hashlib
import math
import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import URL, Connection, Engine, event
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from fairsql import addresses, dialects
from fairsql.dialects import ColumnKind, Dialect
from fairsql.dialects.declaration import Session, Setting
from fairsql.errors import DatabaseError, DataError, FairsqlError, SpecError
from fairsql.sources.database import Row, Writable
from fairsql.sources.stopping import stoppable

__all__ = ["URL", "Connection", "Engine", "connect"]

_ADVICE = (
    (r"password|authentication|\(1045, ", "Check the user name and the password in the source."),
    (r"permission denied|denied to|access denied|privileges", "Ask for the privilege it names."),
    (r"refused|connect to|resolve|translate host", "Check the host and port, and that it is up."),
    (r"MD5 does not exist", "unit needs it: INSTALL COMPONENT 'file://component_classic_hashing'"),
    (r"database is locked", "Wait for the other writer to finish, and run again."),
    (r"read.?only", "An audit only reads: take what writes out of the spec's SQL."),
)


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
                raise _explained(error, url, "can't connect to ") from None
        backend = (
            "mariadb" if getattr(source.dialect, "is_mariadb", False) else url.get_backend_name()
        )
        dialect = dialects.named(dialect_name) if dialect_name else dialects.for_backend(backend)
        database = Alchemy(source, dialect, dialects.find(backend), timeout)
        stack.enter_context(database.visit(writable=writable))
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
        package = f"pip install '{known.install}'" if known else "its SQLAlchemy package"
        if known and known.default_driver not in (None, url.drivername):
            package = f"it, or write {known.default_driver}:// and {package}"
        raise SpecError(f"the driver for {url.drivername} is missing. Install {package}") from error
    except Exception as error:
        # Not chained, here or on connecting: the driver's own error may quote a secret.
        raise SpecError(str(_explained(error, url, "can't use "))) from None


def _describe(url: URL) -> str:
    if url.get_backend_name() == "sqlite":
        return Path(url.database or ":memory:").name
    place = URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database)
    return addresses.shown(place.render_as_string())


def _explained(
    error: Exception, url: URL, doing: str = "", sql: str | None = None, mistakes: str = "(?!)"
) -> FairsqlError:
    cause = getattr(error, "orig", None) or error
    message = addresses.without_secrets(str(cause), url.render_as_string(hide_password=False))
    # Drivers go on to quote the statement, which is long and which the error keeps anyway.
    message = re.split(r"\nLINE \d|\n\[SQL: |\. In scope |\nStack trace", message)[0].strip()[:600]
    state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
    summary = f"{doing}{_describe(url)}: {message}"
    if re.fullmatch(mistakes, f"{state} {cause}", re.DOTALL):
        return DataError(f"{summary}\nCheck the spec's SQL and its columns' types.")
    advice = (advice for sign, advice in _ADVICE if re.search(sign, message, re.IGNORECASE))
    return DatabaseError(f"{summary}\n{next(advice, 'Run with --debug to see more.')}", sql)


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
        """`engine` is what the connection really is, which a borrowed dialect may not be."""
        self.dialect, self.description = dialect, _describe(connection.engine.url)
        self._connection, self._timeout = connection, timeout
        self._session = engine.session if engine else Session()
        self._id = f"fairsql-{uuid.uuid4()}"
        self._cursor: Any = None
        self._driver: Any = None

    @contextmanager
    def visit(self, *, writable: bool) -> Iterator[None]:
        """Apply the session's settings, and afterwards undo them."""
        connection, session = self._connection, self._session
        with self._translating():
            self._driver = connection.connection.driver_connection
            if session.lent_md5:
                # Defining a function twice is an error while the caller has a cursor open.
                with suppress(sqlite3.OperationalError):
                    self._driver.create_function(session.lent_md5, 1, _md5, deterministic=True)
        with ExitStack() as undo:
            event.listen(connection, "before_cursor_execute", self._remember_cursor)
            undo.callback(event.remove, connection, "before_cursor_execute", self._remember_cursor)
            if not writable:
                undo.enter_context(self._applying((*session.read_only, *session.settings)))
            yield

    @contextmanager
    def _applying(self, settings: tuple[Setting, ...]) -> Iterator[None]:
        connection, session = self._connection, self._session
        callers = connection.in_transaction()
        with ExitStack() as undo:
            if not callers:
                undo.callback(self._quietly, connection.rollback)
            if session.rolls_back_settings and getattr(self._driver, "autocommit", False) is True:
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
        if self._session.connection_id:
            self._id = self.fetch(self._session.connection_id)[0][0]
        for setting in settings:
            if setting.read and setting.restore:
                before = self.fetch(setting.read)[0][0]
                undo.callback(self._quietly, self.fetch, setting.restore.format(before))
            self.fetch(setting.change)

    @staticmethod
    def _quietly(action: Any, *arguments: object) -> None:
        """Tidying up fails when the connection is gone, and must not hide why it went."""
        with suppress(FairsqlError, SQLAlchemyError):
            action(*arguments)

    def _remember_cursor(self, _connection: Connection, cursor: object, *_: object) -> None:
        self._cursor = cursor

    @contextmanager
    def _translating(self, sql: str | None = None) -> Iterator[None]:
        try:
            yield
        except FairsqlError:
            raise
        except Exception as error:
            # Not every driver's errors are ones that SQLAlchemy knows to wrap.
            url = self._connection.engine.url
            raise _explained(error, url, sql=sql, mistakes=self._session.mistakes) from error

    def _cancel(self) -> None:
        if self._session.cancel:
            with self._connection.engine.connect() as other:
                other.exec_driver_sql(self._session.cancel.format(id=self._id))
            return
        ways = ((self._driver, "cancel"), (self._driver, "interrupt"), (self._cursor, "cancel"))
        next(getattr(owner, way) for owner, way in ways if hasattr(owner, way))()

    def _send(self, sql: str) -> tuple[list[Any], list[Row]]:
        options: dict[str, Any] = {"no_parameters": True}
        if settings := self._session.statement_settings:
            known = {"id": self._id, "timeout": math.ceil(self._timeout or 0)}
            wanted = {k: v for k, v in settings.items() if self._timeout or "{timeout}" not in v}
            options["settings"] = {name: value.format(**known) for name, value in wanted.items()}
        if self._session.halves_percent_signs:
            sql = sql.replace("%", "%%")
        with stoppable(self._cancel, self._timeout, sql), self._translating(sql):
            result = self._connection.exec_driver_sql(sql, execution_options=options)
            if not result.returns_rows:
                return [], []
            description = list(result.cursor.description or ())
            return description, [tuple(row) for row in result]

    def version(self) -> str:
        with self._translating():
            parts = getattr(self._connection.dialect, "server_version_info", None)
        return ".".join(map(str, parts or ()))

    def fetch(self, sql: str) -> list[Row]:
        return self._send(sql)[1]

    def columns(self, sql: str) -> dict[str, ColumnKind]:
        return {column[0]: self._session.kind_of(column[1]) for column in self._send(sql)[0]}

    def tables(self, schema: str | None) -> list[str]:
        with self._translating():
            inspector = sqlalchemy.inspect(self._connection)
            return [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]

    def attempt(self) -> AbstractContextManager[object]:
        if not self._session.rolls_back_settings:
            return super().attempt()
        return self._savepoint()

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        self.fetch("SAVEPOINT fairsql_attempt")
        try:
            yield
        except DataError:
            self.fetch("ROLLBACK TO SAVEPOINT fairsql_attempt")
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with ExitStack() as undo:
            undo.callback(self._quietly, self._connection.rollback)
            self._apply(self._session.settings, undo)
            yield
            with self._translating():
                self._connection.commit()
