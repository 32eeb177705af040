"""Finds the relation that a spec means in a source, and learns its columns without reading it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlglot import exp

from fairsql import sources
from fairsql.dialects import ColumnKind
from fairsql.errors import DataError, FairsqlError, SpecError, listing, suggest
from fairsql.sources import files
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck, Files
from fairsql.sources.times import parse_times
from fairsql.spec import Spec, problems, resolve
from fairsql.spec.model import source_address
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import sql
from fairsql.sql.core.pipeline import Relation, named
from fairsql.sql.core.rendering import render
from fairsql.sql.tally.source import Source, spec_relation
from fairsql.values import match_column


@dataclass(frozen=True)
class Located:
    source: Source
    description: str
    notes: tuple[str, ...]
    # Whether SQL over the source would still run once this connection is closed.
    standalone: bool
    kinds: dict[str, ColumnKind]
    # The size of the data files, or 0 for any other source.
    n_bytes: int


def connect(
    spec: Spec, source: object, *, writable: bool = False
) -> AbstractContextManager[Database]:
    """The source that the caller passed in, or else the spec's."""
    source = source_address(spec) if source is None else source
    return sources.connect(source, spec.dialect, spec.timeout, writable=writable)


def locate(spec: Spec, database: Database) -> Located:
    description, notes, standalone = database.description, list[str](), True
    readings: Mapping[str, exp.Expr] = {}
    n_bytes = 0
    if isinstance(database, Files):
        with database.running():
            read = files.read_files(
                database.connection, database.pattern, _needs(spec, database), database.scratch
            )
        notes, standalone, readings = list(read.notes), read.standalone, read.readings
        n_bytes = read.n_bytes
        relation = _in_query(
            spec, database, read.select, Path(database.pattern).name.partition(".")[0]
        )
    elif database.view:
        relation = _in_query(spec, database, exp.select("*").from_(database.view), "predictions")
    elif not (spec.table or spec.query):
        found = (
            listing(sorted(database.tables(None)))
            or "none in its default schema; write schema.table"
        )
        raise SpecError(f"say what to read with --table or --query. {description} has: {found}.")
    else:
        relation = spec_relation(spec, database.dialect)
        description = f"{spec.table or 'a query'} in {description}"
    if spec.table and (database.view or isinstance(database, Files)):
        notes.append(f'table "{spec.table}" is not used, since {description} is itself the table.')

    relation, kinds = _describe(relation, database)
    spellings = _spellings(spec, list(kinds), description)
    if spec.time and kinds[spellings[spec.time]] in ("integer", "fraction", "double"):
        raise DataError(
            f'time: column "{spec.time}" holds numbers. Convert it to a date or a timestamp '
            "in a query."
        )
    if spec.time and kinds[spellings[spec.time]] == "text":
        relation = _with_times(spec, database, relation, spellings[spec.time])
    elif spec.time_format and not isinstance(database, Duck):
        raise SpecError("time_format applies to files, frames and DuckDB. Convert it in a query.")

    def of_kind(*wanted: ColumnKind) -> frozenset[str]:
        return frozenset(name for name, spelt in spellings.items() if kinds[spelt] in wanted)

    source = Source(
        relation,
        spellings,
        text_columns=of_kind("text"),
        fraction_columns=of_kind("fraction", "double"),
        double_columns=of_kind("double"),
        readings={name: readings[spelt] for name, spelt in spellings.items() if spelt in readings},
    )
    return Located(source, description, tuple(notes), standalone, kinds, n_bytes)


def _needs(spec: Spec, database: Database) -> files.Needs:
    attributes = resolve.keyed_attributes(spec)
    written = {f"attributes.{name}.sql": a.sql for name, a in attributes.items()}
    written["where"] = spec.where
    trees = [user_sql.expression(f, text, database.dialect) for f, text in written.items() if text]
    if spec.query:
        trees.append(user_sql.query(spec.query, database.dialect))
    banded = [a.column for a in attributes.values() if a.edges]
    grouped = [a.column for a in attributes.values() if not a.edges]
    return files.Needs(
        groups=tuple(filter(None, grouped)),
        tidied=None if spec.query or not attributes else tuple(filter(None, [spec.time, *banded])),
        columns=tuple(resolve.source_columns(spec)),
        numbers=tuple(filter(None, [spec.score, spec.weight, *banded])),
        outcomes=tuple(filter(None, [spec.label, spec.prediction])),
        in_sql=tuple(column.name for tree in trees for column in tree.find_all(exp.Column)),
        delimiter=spec.delimiter,
        encoding=spec.encoding,
        decimal=spec.decimal,
        sheet=spec.sheet,
    )


def _in_query(spec: Spec, database: Database, rows: exp.Select, stem: str) -> Relation:
    """The rows, or the spec's query over them, in which they go by `predictions` or their stem."""
    if not spec.query:
        return named(rows)
    query = user_sql.query(spec.query, database.dialect)
    own = [(cte, cte.alias.lower()) for cte in query.find_all(exp.CTE)]
    for table in list(query.find_all(exp.Table)):
        name, inside = table.name.lower(), table.find_ancestor(exp.CTE)
        hidden = any(alias == name and cte is not inside for cte, alias in own)
        if name in ("predictions", stem.lower()) and not table.db and not hidden:
            table.replace(named(rows.copy(), table.alias_or_name))
    return named(query)


def _describe(relation: Relation, database: Database) -> tuple[Relation, dict[str, ColumnKind]]:
    probe = exp.Select(expressions=[exp.Star()], from_=exp.From(this=relation.copy()))
    statement = render(probe.where(sql("1 = 0")), database.dialect, "column names")
    try:
        with database.attempt():
            return relation, database.columns(statement)
    except DataError as error:
        if not isinstance(relation, exp.Table):
            raise
        known = [relation.name]
        with suppress(FairsqlError):
            known = database.tables(relation.db or None)
        if relation.name in known:
            raise
        *prefix, name = (part.name for part in relation.parts)
        if spelt := match_column(name, known):
            return _describe(user_sql.table([*prefix, spelt]), database)
        full = ".".join([*prefix, name])
        raise DataError(
            f'table "{full}" is not in {database.description}. {suggest(name, known)}'
        ) from error


def _spellings(spec: Spec, columns: list[str], description: str) -> dict[str, str]:
    spellings, missing = {}, []
    for name, field in resolve.source_columns(spec).items():
        if spelt := match_column(name, columns):
            spellings[name] = spelt
            continue
        derived = list(spec.attributes) if field in ("by", "per", "control") else []
        hint = suggest(name, [*columns, *derived])
        if "," in name and field == "by":
            hint = f"Write a list: [{name}] for each by itself, [[{name}]] for their intersection."
        missing.append(f'{field}: column "{name}" is not in {description}. {hint}')
    problems.refuse(missing)
    return spellings


def _with_times(spec: Spec, database: Database, relation: Relation, column: str) -> Relation:
    if not isinstance(database, Duck):
        raise DataError(
            f'time: column "{column}" holds text. Cast it to a date or a timestamp in a query.'
        )
    rows = exp.Select(expressions=[exp.Star()], from_=exp.From(this=relation.copy()))
    with database.running():
        times = parse_times(database.connection, rows, column, spec.time_format)
    rows.set("expressions", [exp.Star(replace=[exp.alias_(times, column, quoted=True)])])
    return named(rows, relation.alias_or_name)
