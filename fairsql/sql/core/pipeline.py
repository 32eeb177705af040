"""The relations that a pipeline of steps starts from, and the statement in which it ends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.sql.core.expressions import Columns, Operand, col, constant
from fairsql.sql.core.relation import Constants, FromItem, Relation
from fairsql.sql.core.sharing import Sharing
from fairsql.sql.core.statement import Outputs, Statement


def table(item: FromItem, columns: Iterable[str]) -> Relation:
    return Relation(carried=list(columns), source=item)


def union(name: str, purpose: str, parts: Sequence[tuple[Relation, Columns]]) -> Relation:
    """A UNION ALL. Each part is a relation and its output columns, named alike in all parts."""
    steps = [rows.extend(name, purpose, columns) for rows, columns in parts]
    return Relation(name, purpose, list(parts[0][1]), parts=steps)


def constants(name: str, rows: Constants, foldable: Iterable[str] = ()) -> Relation:
    """A table of constants. A `foldable` column with only one value is inlined as a constant."""
    alike = {key: rows[0][key] for key in foldable if len({row[key] for row in rows}) == 1}
    fixed = {key: constant(value) for key, value in alike.items()}
    return Relation(name, carried=list(rows[0]), constants=rows, fixed=fixed)


def named(query: exp.Expr, name: str = "predictions") -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(name)))


def select(
    rows: Relation,
    dialect: Dialect,
    columns: Iterable[str] | Outputs,
    *,
    where: exp.Expr | None = None,
    order: Sequence[Operand] = (),
    sharing: Sharing | None = None,
) -> exp.Select:
    """The whole statement that gives these columns."""
    given: Outputs = columns if isinstance(columns, Mapping) else {c: col(c) for c in columns}
    return Statement(dialect, rows, sharing).finish(given, where, order)
