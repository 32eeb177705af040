"""The author's own SQL and names: one expression, one SELECT or one table, and nothing else."""

from __future__ import annotations

import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from fairsql.dialects import Dialect
from fairsql.errors import SpecError

_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Command, exp.Into, exp.Lock)
_NAME_PART = r'"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^."`\[\];]+)'
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


def expression(field: str, written: str, dialect: Dialect) -> exp.Expr:
    tree = _parse(field, written, dialect, "one SQL expression")
    is_value = isinstance(tree.unnest(), exp.Condition | exp.AtTimeZone) or isinstance(
        tree, exp.Subquery
    )
    if not is_value:
        raise SpecError(f"{field}: expected one SQL expression, such as age >= 18.")
    for call in tree.find_all(exp.AggFunc, exp.Window):
        if call.parent_select is None:
            raise SpecError(f"{field}: an aggregate or a window can't stand here. Use query.")
    return tree


def query(written: str, dialect: Dialect) -> exp.Query:
    tree = _parse("query", written, dialect, "one SELECT").unnest()
    if not isinstance(tree, exp.Query):
        raise SpecError("query: expected one SELECT. To read a table, use table.")
    return tree


def _parse(field: str, written: str, dialect: Dialect, expected: str) -> exp.Expr:
    try:
        parsed = sqlglot.parse(written, read=dialect.sqlglot)
    except (SqlglotError, RecursionError) as error:
        place = ""
        if isinstance(error, ParseError) and error.errors:
            first = error.errors[0]
            place = f' at "{first["highlight"]}" (line {first["line"]}, column {first["col"]})'
        raise SpecError(
            f"{field}: can't be read as {dialect.name} SQL{place}. Expected {expected}."
        ) from error
    trees = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        raise SpecError(f"{field}: holds {len(trees)} statements. Expected {expected}.")
    if trees[0].find(*_WRITES):
        raise SpecError(f"{field}: may only read. Expected {expected}.")
    for node in trees[0].walk():
        node.pop_comments()
    return trees[0]


def name_parts(field: str, written: str, dialect: Dialect) -> list[str]:
    """A dotted name's parts as the catalogue holds them: unquoted ones fold as the engine does."""
    if re.match(r"[{\s]*(ref|source)\s*\(", written):
        raise SpecError(f"{field}: only fairsql dbt can resolve {written}. Give --table NAME.")
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", written.strip()):
        raise SpecError(
            f'{field}: "{written}" is not a name such as predictions or schema.predictions.'
        )
    parts = []
    for quoted, ticked, bracketed, bare in re.findall(_NAME_PART, written.strip()):
        if dialect.folds_to and _PLAIN_NAME.fullmatch(bare):
            bare = bare.lower() if dialect.folds_to == "lower" else bare.upper()
        parts.append(quoted.replace('""', '"') or ticked or bracketed or bare)
    return parts


def table(parts: list[str]) -> exp.Table:
    names = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    return exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))


def column_spelling(name: str, dialect: Dialect) -> str:
    """The likely spelling when there is no catalogue to ask: as given, but race for RACE."""
    folds_up = dialect.folds_to == "upper" and name.islower() and _PLAIN_NAME.fullmatch(name)
    return name.upper() if folds_up else name
