"""The author's own SQL and names: one expression, one SELECT or one table, and nothing else."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from fairsql.dialects import Dialect
from fairsql.errors import SpecError

_WRITES = (exp.DML, exp.DDL, exp.Drop, exp.Command, exp.Into, exp.Lock)
_READS_FILES = re.compile(r"(?i)read_\w+|\w+_scan")
_BRACKETS = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
_NAME_PART = r'"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^."`\[\];]+)'
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@dataclass(frozen=True)
class UserSql:
    """SQL that was parsed to be checked. It runs as it was written, since sqlglot's own version
    can mean something else."""

    text: str
    tree: exp.Expr
    dialect: Dialect
    is_query: bool = False

    @property
    def is_condition(self) -> bool:
        return isinstance(self.tree.unnest(), exp.Predicate | exp.Connector | exp.Not)

    def names(self, kind: type[exp.Column | exp.Table]) -> list[str]:
        return [found.name for found in self.tree.find_all(kind)]

    @property
    def strings(self) -> list[str]:
        """Its string literals, other than the paths of files."""
        paths = set(map(id, self._paths()))
        return [
            x.name for x in self.tree.find_all(exp.Literal) if x.is_string and id(x) not in paths
        ]

    def _paths(self) -> Iterator[exp.Expr]:
        """The files that it reads, as in FROM 'people.csv' or FROM read_csv('people.csv')."""
        for table in self.tree.find_all(exp.Table) if self.dialect.reads_files else ():
            source = table.this
            if isinstance(source, exp.Identifier) and "." in source.name and not table.db:
                yield source
            elif isinstance(source, exp.Func):
                name = source.name if isinstance(source, exp.Anonymous) else source.sql_name()
                first = next(source.iter_expressions(), None)
                if first and _READS_FILES.fullmatch(name):
                    listed = first.expressions if isinstance(first, exp.Array) else [first]
                    yield from (each for each in listed if each.is_string)

    def anchored(self, folder: Path | None) -> UserSql:
        """The same SQL, with the paths of its files made relative to the folder."""
        written = self.text
        for path in sorted(self._paths(), key=lambda each: -each.meta["start"]):
            if folder and "://" not in path.name and not path.name.startswith("~"):
                # DuckDB takes every path for a glob, and the folder's own name is none.
                whole = exp.Literal.string(str(Path(glob.escape(str(folder)), path.name)))
                start, end = path.meta["start"], path.meta["end"] + 1
                written = written[:start] + whole.sql("duckdb") + written[end:]
        return replace(self, text=written)

    def node(self) -> exp.Expr:
        """The SQL as one leaf node, which lists its tables so that no step takes their names."""
        tokens = sqlglot.tokenize(self.text, self.dialect.sqlglot)
        tokens = [token for token in tokens if token.token_type is not TokenType.SEMICOLON]
        tables = [exp.table_(name) for name in self.names(exp.Table) if name]
        tables += [exp.table_(step.alias) for step in self.tree.find_all(exp.CTE)]
        steps = None
        if tokens[0].token_type is TokenType.WITH and not self.dialect.nests_with:
            depths = accumulate(_BRACKETS.get(token.token_type, 0) for token in tokens)
            outermost = (i for i, depth in enumerate(depths) if not depth)
            last = next((i for i in outermost if tokens[i].token_type is TokenType.SELECT), None)
            if last is None:
                raise SpecError("query: take away the brackets round the SELECT after its WITH.")
            steps, tokens = self._spelt(tokens[1:last]), tokens[last:]
        leaf = exp.Var(this=self._spelt(tokens), tables=tables, steps=steps)
        return exp.Table(this=leaf) if self.is_query else leaf

    def _spelt(self, tokens: list[Token]) -> str:
        """The SQL without comments, as engines disagree on where they end and MySQL runs some."""
        pieces, end = [], tokens[0].start
        for token in tokens:
            gap, word = self.text[end : token.start], self.text[token.start : token.end + 1]
            if gap.strip():
                gap = "\n" + re.split(r"\S|\n", gap)[-1] if "\n" in gap else " "
            if token.token_type is TokenType.STRING:
                word = self._protected(word)
            pieces += [gap, word]
            end = token.end + 1
        return "".join(pieces)

    def _protected(self, literal: str) -> str:
        """The same string, where the engine would otherwise change its letters."""
        if self.dialect.national_literals and not literal.isascii():
            return "N" + literal
        return literal.replace("${", r"$\{") if self.dialect.substitutes_variables else literal


def expression(field: str, written: str, dialect: Dialect) -> UserSql:
    tree = _parse(field, written, dialect, "one SQL expression")
    is_value = isinstance(tree.unnest(), exp.Condition | exp.AtTimeZone) or isinstance(
        tree, exp.Subquery
    )
    if not is_value:
        raise SpecError(f"{field}: expected one SQL expression, such as age >= 18.")
    for call in tree.find_all(exp.AggFunc, exp.Window):
        if call.parent_select is None:
            raise SpecError(f"{field}: an aggregate or a window can't stand here. Use query.")
    return UserSql(written, tree, dialect)


def query(written: str, dialect: Dialect) -> UserSql:
    tree = _parse("query", written, dialect, "one SELECT").unnest()
    if not isinstance(tree, exp.Query):
        raise SpecError("query: expected one SELECT. To read a table, use table.")
    is_limited = tree.args.get("limit") or tree.args.get("offset")
    if tree.args.get("order") and not (is_limited or dialect.nests_order):
        raise SpecError(
            f"query: {dialect.name} allows no ORDER BY in a subquery, and an audit needs none. "
            "Take it out."
        )
    return UserSql(written, tree, dialect, is_query=True)


def _parse(field: str, written: str, dialect: Dialect, expected: str) -> exp.Expr:
    # A dbt var() inside quotes would parse as a string literal, so look for it before parsing.
    _refuse_jinja(field, written, r"\{\{-?\s*var\s*\(")
    try:
        parsed = sqlglot.parse(written, read=dialect.sqlglot)
    except (SqlglotError, RecursionError) as error:
        _refuse_jinja(field, written, r"\{\{-?\s*[a-z]|\{%")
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
    return trees[0]


def _refuse_jinja(field: str, written: str, opening: str) -> None:
    if found := re.search(rf"(?:{opening})[^}}]*\}}*", written):
        raise SpecError(
            f"{field}: {found[0][:60]} is Jinja, which only fairsql dbt fills in, and only in "
            "where and query. Here, write the value or the table's name in its place."
        )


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
    """Guesses a column's spelling. A lower-case name is upper-cased if the engine folds so."""
    folds_up = dialect.folds_to == "upper" and name.islower() and _PLAIN_NAME.fullmatch(name)
    return name.upper() if folds_up else name
