"""What every source offers, and how a running statement is stopped."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fairsql.dialects import ColumnKind, Dialect
from fairsql.sources.request import ReadRequest, SourceTable

Row = tuple[Any, ...]


class Database(ABC):
    """Somewhere that SQL runs."""

    dialect: Dialect
    # For people to read, so never with a password.
    description: str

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

    def columnar(self, sql: str, kinds: Mapping[str, str]) -> object:
        """The rows as NumPy columns for DuckDB to read. It avoids pandas' slow import."""
        import numpy as np

        cells = np.array(self.fetch(sql), object).reshape(-1, len(kinds))
        # Drivers give sums as Decimal, whose scale DuckDB would guess from a sample.
        return {
            name: cells[:, i].astype(float if kind in ("integer", "double") else object)
            for i, (name, kind) in enumerate(kinds.items())
        }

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
    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]:
        """Commits if the block ends well, and otherwise rolls back."""
