"""Sends the statements that change the stored tables, and keeps a run's temporary tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlglot import exp

from fairsql.sources.database import Row, Writable
from fairsql.sql.core.rendering import render
from fairsql.store.warehouse import Warehouse, as_date

# Drivers give a number as a Decimal, an integer or a float, and a date as a date or as text.
_PLAIN: dict[str, Callable[[Any], object]] = {
    "integer": int,
    "double": float,
    "text": str,
    "date": lambda value: str(as_date(value)),
}
_ROWS_AT_ONCE = 20_000


class Writer:
    """Sends a run's statements, or in a dry run only lists them."""

    def __init__(self, warehouse: Warehouse, *, is_dry: bool) -> None:
        # In a dry run nothing is written, so nothing can be read back.
        self._warehouse, self.is_dry = warehouse, is_dry
        self.statements: list[str] = []

    def __call__(self, statement: str) -> None:
        self.statements.append(statement)
        if not self.is_dry:
            self._warehouse.database.fetch(statement)

    def load(self, table: exp.Table, kinds: Mapping[str, str], rows: Sequence[Row]) -> None:
        """Adds rows that another engine has returned."""
        marks = exp.Values(expressions=[exp.Tuple(expressions=[exp.Var(this="?") for _ in kinds])])
        self.statements.append(self._warehouse.insert(table, kinds, marks))
        database, readers = self._warehouse.database, [_PLAIN[kind] for kind in kinds.values()]
        assert isinstance(database, Writable)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            plain = [
                tuple(x if x is None else read(x) for read, x in zip(readers, row, strict=True))
                for row in rows[start : start + _ROWS_AT_ONCE]
            ]
            database.insert(table.name, kinds, plain)

    def temporary(
        self, name: str, kinds: Mapping[str, str], scan: exp.Select | None = None
    ) -> exp.Table:
        """A new table, which is empty unless a scan of the source is given to fill it."""
        warehouse = self._warehouse
        if scan and warehouse.storage.creates_from_select:
            return self.temporary_copy(name, scan)
        table = self._unused(name)
        self(warehouse.create(table, kinds, temporary=True))
        if scan:
            self(warehouse.insert(table, kinds, scan))
        return table

    def temporary_copy(self, name: str, rows: exp.Select) -> exp.Table:
        table, lifetime = self._unused(name), exp.Properties(expressions=[exp.TemporaryProperty()])
        made = exp.Create(this=table.copy(), kind="TABLE", expression=rows, properties=lifetime)
        self(render(made, self._warehouse.dialect, "materialize"))
        return table

    def _unused(self, name: str) -> exp.Table:
        table = exp.table_(f"fairsql_{name}")
        # A pooled session outlives a run, and may still hold the last one's table.
        self.drop(table)
        return table

    def drop(self, temporary: exp.Table) -> None:
        self(self._warehouse.storage.drop_temporary.format(table=temporary.name))
