"""The ways in which a statement is sent through a driver, and cancelled from another thread."""

from __future__ import annotations

import math
import threading
import uuid
from abc import ABC, abstractmethod
from concurrent.futures import Future
from contextlib import ExitStack, closing
from typing import Any

from sqlalchemy import Connection, event

from fairsql.dialects.declaration import CancelledBy, Session
from fairsql.sources.database import Row

# For each column: its name, its type code and, sixth, its scale, as in PEP 249.
Description = list[Any]
_SECONDS_TO_CANCEL_A_JOB = 10


class Sender(ABC):
    can_cancel = True

    def __init__(
        self, connection: Connection, session: Session, timeout: float | None, undo: ExitStack
    ) -> None:
        """`undo` takes what must be closed or restored when fairsql leaves the connection."""
        self._connection, self._session, self._timeout = connection, session, timeout
        self._driver: Any = connection.connection.driver_connection
        self._undo = undo
        # The id by which a cancelling statement names this connection's statements.
        self.id: object = f"fairsql-{uuid.uuid4()}"
        self._prepare()

    def _prepare(self) -> None:  # noqa: B027
        """Finds out what `cancel` will need. It is called before the first statement."""

    def send(self, sql: str) -> tuple[Description, list[Row]]:
        options: dict[str, Any] = {"no_parameters": True}
        if settings := self._session.statement_settings:
            known = {"id": self.id, "timeout": math.ceil(self._timeout or 0)}
            wanted = {k: v for k, v in settings.items() if self._timeout or "{timeout}" not in v}
            options["settings"] = {name: value.format(**known) for name, value in wanted.items()}
        if self._session.halves_percent_signs:
            sql = sql.replace("%", "%%")
        result = self._connection.exec_driver_sql(sql, execution_options=options)
        if not result.returns_rows:
            return [], []
        return list(result.cursor.description or ()), [tuple(row) for row in result]

    @abstractmethod
    def cancel(self) -> None:
        """Asks the server to stop. Another thread calls this repeatedly until `send` ends."""

    def _send_cancelling_statement(self, connection: Any) -> None:
        with closing(connection.cursor()) as cursor:
            cursor.execute(self._session.cancel.format(id=self.id))


class _ByDriver(Sender):
    """PEP 249 has no way to cancel, but most drivers add one to the connection or the cursor."""

    def _prepare(self) -> None:
        with closing(self._connection.connection.cursor()) as self._cursor:
            self.can_cancel = bool(self._ways())
        hook = (self._connection, "before_cursor_execute", self._remember_cursor)
        event.listen(*hook)
        self._undo.callback(event.remove, *hook)

    def _remember_cursor(self, _connection: Connection, cursor: Any, *_: object) -> None:
        self._cursor = cursor

    def _ways(self) -> list[Any]:
        ways = ((self._driver, "cancel"), (self._driver, "interrupt"), (self._cursor, "cancel"))
        return [getattr(owner, way) for owner, way in ways if hasattr(owner, way)]

    def cancel(self) -> None:
        self._ways()[0]()


class _FromOtherConnection(Sender):
    _other: Any = None

    def cancel(self) -> None:
        if self._other is None:
            # The caller's pool may have no second connection to give.
            pool = self._connection.engine.pool.recreate()
            self._undo.callback(pool.dispose)
            self._other = self._undo.enter_context(closing(pool.connect()))
        self._send_cancelling_statement(self._other)


class _InSameSession(Sender):
    """For Snowflake, where another login may open a browser or want a new passcode."""

    def send(self, sql: str) -> tuple[Description, list[Row]]:
        # Use the driver directly. On a signal, SQLAlchemy would log out before the statement had
        # been cancelled.
        with closing(self._driver.cursor()) as cursor:
            cursor.execute(sql, timeout=self._timeout and math.ceil(self._timeout))
            return list(cursor.description), cursor.fetchall()

    def cancel(self) -> None:
        self._send_cancelling_statement(self._driver)


class _AsJob(Sender):
    """For BigQuery, whose cursor gives out its job only once that has ended."""

    def _prepare(self) -> None:
        # The driver has no public name for its client, which carries the URL's options for every
        # job.
        self._client = self._driver._client
        self._job: Future[Any] = Future()

    def send(self, sql: str) -> tuple[Description, list[Row]]:
        self._job = Future()
        # Submit from another thread. A signal in this one could lose track of a job that BigQuery
        # had already accepted.
        threading.Thread(target=self._submit, args=(sql, self._job), daemon=True).start()
        rows = self._job.result(self._timeout).result()
        description = [(field.name, field.field_type, *[None] * 5) for field in rows.schema]
        return description, [tuple(row) for row in rows]

    def _submit(self, sql: str, job: Future[Any]) -> None:
        try:
            from google.cloud.bigquery import QueryJobConfig

            config = QueryJobConfig()
            if self._timeout:
                # This holds even if fairsql is killed.
                config.job_timeout_ms = math.ceil(self._timeout * 1000)
            job.set_result(self._client.query(sql, job_config=config))
        except Exception as error:
            job.set_exception(error)

    def cancel(self) -> None:
        job = self._job.result(_SECONDS_TO_CANCEL_A_JOB)
        self._client.cancel_job(job, retry=None, timeout=_SECONDS_TO_CANCEL_A_JOB)


SENDERS: dict[CancelledBy, type[Sender]] = {
    "driver": _ByDriver,
    "other connection": _FromOtherConnection,
    "same session": _InSameSession,
    "job": _AsJob,
}
