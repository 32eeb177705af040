"""A statement's text in a dialect."""

from __future__ import annotations

import sqlglot
from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.sql.core import layout
from fairsql.sql.core.expressions import joined, native, nodes_of, text
from fairsql.sql.core.legend import legend
from fairsql.version import VERSION


def render(
    statement: exp.Expr,
    dialect: Dialect,
    purpose: str | None = None,
    *,
    laid_out: bool = True,
    is_compact: bool = False,
) -> str:
    """The statement's text, led by a comment that identifies it in query logs. Consumes it."""
    target = sqlglot.Dialect.get_or_raise(dialect.sqlglot)
    leaves = [] if dialect.nests_with else nodes_of(exp.Var, statement)
    # A query that two passes read has its steps written once.
    for users_steps in dict.fromkeys(filter(None, (leaf.args.get("steps") for leaf in leaves))):
        steps = statement.args.get("with_") or exp.With(expressions=[])
        steps.set("expressions", [exp.Var(this=users_steps), *steps.expressions])
        statement.set("with_", steps)
    for window in nodes_of(exp.Window, statement) if dialect.partition_key else ():
        keys = window.args.get("partition_by") or []
        window.set("partition_by", [native(dialect, dialect.partition_key or "x", k) for k in keys])
    if dialect.floor:
        for floor in reversed(nodes_of(exp.Floor, statement)):
            floor.replace(native(dialect, dialect.floor, floor.this))
    is_usual = target.NULL_ORDERING == "nulls_are_last"
    for key in () if is_usual else nodes_of(exp.Ordered, statement):
        if key.meta.get("default_nulls"):
            large_first = bool(key.args.get("desc"))
            places = {"nulls_are_large": large_first, "nulls_are_small": not large_first}
            key.set("nulls_first", places.get(target.NULL_ORDERING, False))
    respells = dialect.national_literals or dialect.substitutes_variables
    for node in nodes_of(exp.Literal, statement) if respells else ():
        if node.is_string and dialect.national_literals and not node.name.isascii():
            node.replace(exp.National(this=node.name))
        elif node.is_string and dialect.substitutes_variables and "${" in node.name:
            pieces = node.name.replace("${", "$\0{").split("\0")
            node.replace(exp.Paren(this=joined("||", map(text, pieces))))
    comments = [f"/* fairsql {VERSION}: {purpose} */"] if purpose else []
    if not laid_out:
        return "\n".join([*comments, target.generate(statement, copy=False, comments=False)])
    comments += legend(statement) if statement.find(exp.CTE) else []
    written = "\n".join([*comments, layout.laid_out(statement, target, is_compact=is_compact)])
    if dialect.most_bytes and (size := len(written.encode())) > dialect.most_bytes:
        raise SpecError(
            f"this statement has {size:,} bytes, and {dialect.name} takes {dialect.most_bytes:,}. "
            "Ask for fewer metrics or amounts at a time, with --select."
        )
    return written
