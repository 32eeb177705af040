"""A Spark session or DataFrame. The statement runs on the cluster, like any other."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlglot import exp

from fairsql.dialects import SPARK, ColumnKind
from fairsql.errors import DatabaseError, DataError
from fairsql.sources.database import Database, Row
from fairsql.sources.request import ReadRequest, SourceTable
from fairsql.sources.stopping import stoppable


class Spark(Database):
    dialect = SPARK
    description = "Spark"

    def __init__(self, session: Any, timeout: float | None, view: str | None = None) -> None:
        self._session, self._timeout, self._view = session, timeout, view

    def own_table(self, needs: ReadRequest) -> SourceTable | None:
        return SourceTable(exp.select("*").from_(self._view)) if self._view else None

    def _tagging(self) -> tuple[Callable[[str], object], ...]:
        """How to add a tag to this thread's jobs, remove it, and cancel by it from any thread."""
        session = self._session
        if ".connect." in type(session).__module__:
            return session.addTag, session.removeTag, session.interruptTag
        # A classic session knows a tag only in the thread that added it.
        context = session.sparkContext
        return context.addJobTag, context.removeJobTag, context.cancelJobsWithTag

    @contextmanager
    def _running(self, sql: str) -> Iterator[None]:
        tag = f"fairsql-{uuid.uuid4()}"
        add, remove, cancel = self._tagging()
        add(tag)
        with ExitStack() as stack:
            stack.callback(remove, tag)
            stack.enter_context(stoppable(lambda: cancel(tag), self._timeout, sql))
            try:
                yield
            except Exception as error:
                message = re.split(r"\n\s*(?:at |JVM stacktrace)|; line \d", str(error))[0][:600]
                if type(error).__name__ in ("AnalysisException", "ParseException"):
                    advice = "Check the spec's SQL and its columns' types."
                    raise DataError(f"Spark: {message}\n{advice}") from error
                raise DatabaseError(f"Spark: {message}", sql) from error

    def version(self) -> str:
        return str(self._session.version)

    def fetch(self, sql: str) -> list[Row]:
        with self._running(sql):
            return [tuple(row) for row in self._session.sql(sql).collect()]

    def columns(self, sql: str) -> dict[str, ColumnKind]:
        with self._running(sql):
            types = self._session.sql(sql).dtypes
        return {name: SPARK.session.kind_of(code) for name, code in types}

    def tables(self, schema: str | None) -> list[str]:
        with self._running("SHOW TABLES"):
            return [table.name for table in self._session.catalog.listTables(schema)]


@contextmanager
def connect(source: Any, timeout: float | None) -> Iterator[Spark]:
    if not hasattr(type(source), "createOrReplaceTempView"):
        yield Spark(source, timeout)
        return
    view = f"fairsql_{uuid.uuid4().hex}"
    source.createOrReplaceTempView(view)
    try:
        yield Spark(source.sparkSession, timeout, view)
    finally:
        # The catalogue's dropTempView would also evict the caller's DataFrame from the cache.
        if source.is_cached:
            source.sparkSession.range(0).createOrReplaceTempView(view)
        source.sparkSession.catalog.dropTempView(view)
