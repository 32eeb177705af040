"""What every source offers, and how a running statement is stopped."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fairsql.dialects import ColumnKind, Dialect
from fairsql.sources.request import ReadRequest, SourceTable

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[Any, ...]
# Rows as DuckDB can read them: NumPy columns, a frame, or a CSV file as Postgres writes one.
Batch: TypeAlias = "Mapping[str, Any] | pd.DataFrame | Path"
BATCH_ROWS = 2**16
IN_TRANSACTION = (
    "this connection is in a transaction, and materialize must commit one of its own. Commit or "
    "roll back first, or pass another connection or a SQLAlchemy Engine."
)


def as_columns(rows: Sequence[Sequence[object]], kinds: Mapping[str, str]) -> Batch:
    """The rows as NumPy columns, which avoids pandas' slow import."""
    import numpy as np

    cells = np.array(rows, object).reshape(-1, len(kinds))
    # Drivers give sums as Decimal, whose scale DuckDB would guess from a sample.
    return {
        name: cells[:, i].astype(float if kind in ("integer", "double") else object)
        for i, (name, kind) in enumerate(kinds.items())
    }


class Database(ABC):
    """Somewhere that SQL runs."""

    dialect: Dialect
    # For people to read, so never with a password.
    description: str
    # Whether a table that is written here would outlast the connection.
    keeps_tables = False

    @property
    def location(self) -> str | None:
        """An absolute path, or an address without a user or secrets. Rows in memory have none."""
        return None

    @property
    def engine(self) -> str:
        """The engine's name and version."""
        return f"{self.dialect.name} {self.version()}".strip()

    def own_table(self, needs: ReadRequest) -> SourceTable | None:
        """The rows, where the source is itself one table, as a file or a frame is."""
        return None

    @abstractmethod
    def version(self) -> str:
        """The engine's version, or an empty string if the driver does not say."""

    @abstractmethod
    def fetch(self, sql: str) -> list[Row]:
        """Send the text unchanged, and return its rows, if it has any."""

    def columnar(self, sql: str, kinds: Mapping[str, str]) -> Batch:
        return as_columns(self.fetch(sql), kinds)

    @abstractmethod
    def columns(self, sql: str) -> dict[str, ColumnKind]:
        """The columns of a SELECT that has no rows."""

    @abstractmethod
    def tables(self, schema: str | None) -> list[str]:
        """The tables and views of a schema, or of the default one."""

    def attempt(self) -> AbstractContextManager[object]:
        """A block that may raise DataError and still leave the connection usable."""
        return nullcontext()


class Writable(Database):
    keeps_tables = True

    @abstractmethod
    def transaction(self) -> AbstractContextManager[list[str]]:
        """Commits if the block ends well, and otherwise rolls back.

        Statements that the block adds to the list are sent after that. A connection that is in a
        transaction of the caller's is refused, since that must be neither committed nor undone.
        """

    @abstractmethod
    def insert(self, table: str, kinds: Mapping[str, str], rows: Sequence[Row]) -> None:
        """Adds rows of numbers and texts to a table. fairsql names it and its columns."""

    @abstractmethod
    def stream(self, sql: str, kinds: Mapping[str, str], receive: Callable[[Batch], None]) -> None:
        """Passes on the rows of a stored table in batches, since they may not fit in memory."""
