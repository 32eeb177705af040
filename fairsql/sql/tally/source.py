"""The relation to scan, and what a connection has revealed of its columns, if anything."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.plan.inputs import RowSelection
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import fill
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.relation import FromItem


@dataclass(frozen=True)
class Source:
    relation: FromItem
    # From the spec's names for columns to the catalogue's.
    spellings: Mapping[str, str] = field(default_factory=dict)
    text_columns: frozenset[str] = frozenset()
    fraction_columns: frozenset[str] = frozenset()
    double_columns: frozenset[str] = frozenset()
    # What the type of the time's column says, on an engine whose SQL can't tell.
    time_has_zone: bool | None = None
    # For each column that a text file's reader left raw, an expression in `x` that cleans or parses
    # it. Keys are cleaned after the GROUP BY, where that is cheaper.
    readings: Mapping[str, exp.Expr] = field(default_factory=dict)

    def read(self, name: str | None, value: exp.Expr) -> exp.Expr:
        return fill(self.readings[name], {"x": value}) if name and name in self.readings else value


def selected_rows(rows: RowSelection, dialect: Dialect) -> FromItem:
    """The table or query."""
    if rows.query:
        return named(user_sql.query(rows.query, dialect).anchored(rows.folders.get("query")).node())
    if not rows.table:
        raise SpecError("say what to read: --table NAME, or --query with a SELECT.")
    return user_sql.table(user_sql.name_parts("table", rows.table, dialect))


def row_filter(rows: RowSelection, dialect: Dialect) -> exp.Expr | None:
    """The condition in `where`."""
    if not rows.where:
        return None
    where = user_sql.expression("where", rows.where, dialect)
    return exp.Paren(this=where.anchored(rows.folders.get("where")).node())
