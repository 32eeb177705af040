"""The relation to scan, and what a connection has revealed of its columns, if anything."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.spec import Spec
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import fill
from fairsql.sql.core.pipeline import Relation, named


@dataclass(frozen=True)
class Source:
    relation: Relation
    # From the spec's names for columns to the catalogue's.
    spellings: Mapping[str, str] = field(default_factory=dict)
    text_columns: frozenset[str] = frozenset()
    fraction_columns: frozenset[str] = frozenset()
    double_columns: frozenset[str] = frozenset()
    # For columns that a text file's reader left raw: how to read `x`, at the cheapest moment.
    readings: Mapping[str, exp.Expr] = field(default_factory=dict)

    def read(self, name: str | None, value: exp.Expr) -> exp.Expr:
        return fill(self.readings[name], {"x": value}) if name and name in self.readings else value


def spec_relation(spec: Spec, dialect: Dialect) -> Relation:
    """The spec's table or query."""
    if spec.query:
        return named(user_sql.query(spec.query, dialect).node())
    if not spec.table:
        raise SpecError("say what to read: --table NAME, or --query with a SELECT.")
    return user_sql.table(user_sql.name_parts("table", spec.table, dialect))
