"""Builders for DuckDB syntax, so that names and paths never pass through a SQL parser."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sqlglot import exp


def call(function: str, *arguments: exp.Expr | str | int) -> exp.Expr:
    """A call that sqlglot writes as it stands. Strings and integers become literals."""
    return exp.Anonymous(this=function, expressions=[exp.convert(a, copy=True) for a in arguments])


def column(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def try_cast(value: exp.Expr, to: str) -> exp.Expr:
    return exp.TryCast(this=value.copy(), to=exp.DataType.build(to, dialect="duckdb"))


def reader(function: str, files: Sequence[object], **options: exp.Expr | str | int) -> exp.Table:
    """A table function, such as read_csv, over exactly these files."""
    settings = [exp.var(name).eq(exp.convert(value)) for name, value in options.items()]
    return exp.Table(this=call(function, file_list(files), *settings))


def file_list(files: Sequence[object]) -> exp.Expr:
    # DuckDB expands globs in every path, and has no escape but a one-character class.
    paths = [exp.Literal.string(re.sub(r"[*?[]", r"[\g<0>]", str(file))) for file in files]
    return paths[0] if len(paths) == 1 else exp.Array(expressions=paths)


def text_columns(names: Sequence[str], n_spare: int = 0) -> exp.Expr:
    """The `columns` option of a reader that is to guess no types. Spare cells must be empty."""
    types = dict.fromkeys(names, "VARCHAR") | {
        f"spare {i + 1} ": "ENUM('')" for i in range(n_spare)
    }
    pairs = (map(exp.Literal.string, pair) for pair in types.items())
    return exp.Struct(expressions=[exp.PropertyEQ(this=a, expression=b) for a, b in pairs])


def named(value: exp.Expr, name: str) -> exp.Expr:
    """The value under the name, without an alias that says nothing."""
    return value if value == column(name) else value.as_(name, quoted=True)
