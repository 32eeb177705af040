"""A private DuckDB in memory, which holds a tally and the rows derived from it."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from fairsql.dialects import DUCKDB
from fairsql.run import window_rewrites
from fairsql.sources.database import Batch
from fairsql.sources.duck import Duck, embedded
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import text
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.rendering import render

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

# A row of plain Python values, with None for NULL and dates as text.
Record = dict[str, Any]
TALLY = "tally"
_TINY, _SMALL = 5_000, 100_000
_OPTIMIZERS = {"unused_columns", "cte_inlining", "filter_pushdown"}
_AS_POSTGRES_WRITES = "FORMAT csv, AUTO_DETECT false, HEADER false, ALLOW_QUOTED_NULLS false"
_TYPES = {
    "integer": "int64",
    "double": "float64",
    "boolean": "bool",
    "text": "object",
    "date": "datetime64[us]",
}


class LocalDatabase:
    """Tables and their columns are named by fairsql alone, so the names go into SQL as text."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.duck = Duck(connection, "deriving the results", None)
        self._lock, self._numbers = threading.Lock(), itertools.count(1)
        self._is_small, self._is_tiny = True, False

    @classmethod
    def holding(cls, kinds: Mapping[str, str], *batches: Batch) -> LocalDatabase:
        """A new database whose tally table has these columns, and these rows."""
        assert DUCKDB.storage is not None
        local, types = cls(embedded()), DUCKDB.storage.types
        columns = ", ".join(f"{name} {types[kind]}" for name, kind in kinds.items())
        local._execute(f"CREATE TEMPORARY TABLE {TALLY} ({columns})")
        # DuckDB 1.4 infers a column's type from a sample, and fails if the sample is all NULL. So
        # make it sample every row.
        local._execute(f"SET pandas_analyze_sample = {2**40}")
        for batch in batches:
            local.add(batch)
        return local

    def add(self, batch: Batch) -> None:
        """Adds rows to the tally."""
        if isinstance(batch, Path):
            path = text(str(batch)).sql(DUCKDB.sqlglot)
            self._execute(f"COPY {TALLY} FROM {path} ({_AS_POSTGRES_WRITES})")
            return
        connection = self.duck.connection.register("fetched", batch)
        self._execute(f"INSERT INTO {TALLY} FROM fetched")
        connection.unregister("fetched")

    def __reduce__(self) -> tuple[Any, ...]:
        # A connection can't be pickled. The tally is enough, since the rest is derived from it.
        with self._running(f"FROM {TALLY}") as result:
            named = {"BIGINT": "integer", "INTEGER": "integer", "DOUBLE": "double", "DATE": "date"}
            kinds = {name: named.get(str(kind), "text") for name, kind, *_ in result.description}
            return LocalDatabase.holding, (kinds, result.df())

    def make_deterministic(self, table: str, work: int) -> None:
        """Sorts a small table and uses one thread, so that runs agree to the last digit.

        A sum of floats depends on the order of its terms. `work` is the size of the job in rows.
        """
        self._is_small = work <= _SMALL
        self._execute("SET threads = 1" if self._is_small else "RESET threads")
        if self._is_small:
            self._execute(f"CREATE OR REPLACE TEMPORARY TABLE {table} AS FROM {table} ORDER BY ALL")

    def tune_for_size(self, work: int) -> None:
        """Tunes DuckDB to the job's size. `work` is the tally's rows times its cuts or classes."""
        self.make_deterministic(TALLY, work)
        self._is_tiny = work <= _TINY
        if self._is_tiny:
            # On so few rows, the other optimizers take more time than they save.
            with self._running("FROM duckdb_optimizers()") as result:
                every = {name for (name,) in result.fetchall()}
            self._execute(f"SET disabled_optimizers = '{','.join(every - _OPTIMIZERS)}'")
        else:
            # The scan of a Delta or Iceberg table may have turned some optimizers off.
            self._execute("RESET disabled_optimizers")

    def _written(self, select: exp.Select) -> str:
        if self._is_tiny:
            window_rewrites.as_sorts(select)
        elif not self._is_small:
            window_rewrites.as_joins(select)
        return render(select, DUCKDB, laid_out=False)

    @contextmanager
    def _running(self, statement: str | exp.Select) -> Iterator[duckdb.DuckDBPyConnection]:
        sql = statement if isinstance(statement, str) else self._written(statement)
        with self._lock, self.duck.translating(sql):
            yield self.duck.connection.execute(sql)

    def _execute(self, sql: str) -> None:
        with self._running(sql):
            pass

    def keep(self, rows: Relation) -> Relation:
        """Stores the rows in a temporary table, and returns a relation that reads that table."""
        return rows.kept_in(exp.table_(self._create("TABLE", rows, rows.written_columns)))

    def view(self, rows: Relation) -> str:
        """The name of a new view of the rows."""
        return self._create("VIEW", rows, rows.columns)

    def _create(self, kind: str, rows: Relation, columns: list[str]) -> str:
        name = f"kept_{next(self._numbers)}"
        select = self._written(pipeline.select(rows, DUCKDB, columns))
        self._execute(f"CREATE TEMPORARY {kind} {name} AS {select}")
        return name

    def keep_only(self, attributes: list[str]) -> None:
        """Deletes the tally's rows of every grouping but these."""
        others = exp.column("attribute").isin(*attributes).not_()
        self._execute(render(exp.delete(TALLY, where=others), DUCKDB, laid_out=False))

    def mark_all_but(self, column: str, keys: list[str], spared: list[tuple[Any, ...]]) -> None:
        """Adds a column to the tally: 0 on rows whose `keys` are in `spared`, and 1 on others."""
        import pandas as pd

        self._execute(f"ALTER TABLE {TALLY} ADD COLUMN {column} BIGINT DEFAULT 1")
        self.duck.connection.register("spared", pd.DataFrame(spared, columns=keys, dtype=object))
        same = (f"{TALLY}.{key}::TEXT IS NOT DISTINCT FROM spared.{key}::TEXT" for key in keys)
        self._execute(f"UPDATE {TALLY} SET {column} = 0 FROM spared WHERE {' AND '.join(same)}")
        self.duck.connection.unregister("spared")

    def records(self, select: exp.Select) -> list[Record]:
        with self._running(select) as result:
            described = {name: str(kind) for name, kind, *_ in result.description}
            found = [dict(zip(described, row, strict=True)) for row in result.fetchall()]
        for name, kind in described.items():
            for record in found if kind in ("DATE", "DOUBLE") else ():
                if (value := record[name]) is not None and kind == "DATE":
                    record[name] = value.isoformat()
                elif value and not math.isfinite(value):
                    record[name] = None
        return found

    def frame(self, select: exp.Select | None, kinds: Mapping[str, str]) -> pd.DataFrame:
        """The statement's rows as a DataFrame, or an empty one if there is no statement."""
        import pandas as pd

        if not select:
            return pd.DataFrame({name: pd.Series(dtype=_TYPES[k]) for name, k in kinds.items()})
        if self._is_small:
            with self._running(select) as result:
                return result.df()
        from fairsql.run import large_frames

        sql = self._written(select)
        with self._lock, self.duck.translating(sql):
            return large_frames.fetched(self.duck.connection, sql)
