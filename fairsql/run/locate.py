"""Finds the relation that a spec means in a source, and learns its columns without reading it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from sqlglot import exp

from fairsql import dialects, sources
from fairsql.dialects import ColumnKind
from fairsql.errors import DataError, FairsqlError, SpecError, listing, suggest
from fairsql.plan import Question
from fairsql.plan.inputs import RowSelection
from fairsql.run import column_kinds, text_numbers
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck
from fairsql.sources.request import NumberStyle, ReadRequest, SourceTable
from fairsql.sources.times import parse_times
from fairsql.spec import Spec, problems
from fairsql.spec.places import source_address
from fairsql.sql.core import column_uses, user_sql
from fairsql.sql.core.expressions import native, sql
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.relation import FromItem
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally import clock
from fairsql.sql.tally.source import Source, selected_rows
from fairsql.values import as_number, match_column


@dataclass(frozen=True)
class Located:
    """The rows to audit, and what the connection has revealed of them."""

    source: Source
    description: str
    notes: tuple[str, ...]
    kinds: dict[str, ColumnKind]
    # The source, if it is itself one table, as a file or a frame is, and no database.
    table: SourceTable | None
    # Gives the readings that make numbers of these text columns, where a cast would not.
    number_readings: Callable[[Iterable[str]], dict[str, exp.Expr]]


def connect(
    spec: Spec, source: object, *, writable: bool = False
) -> AbstractContextManager[Database]:
    """The source that the caller passed in, or else the spec's."""
    source = source_address(spec) if source is None else source
    return sources.connect(source, spec.dialect, spec.timeout, writable=writable)


def locate(spec: Spec, question: Question, database: Database) -> Located:
    """The spec says how a file is read. The question says which rows and columns are needed."""
    rows, timeline = question.rows, question.timeline
    needs = _needs(spec, question, database)
    description, table = database.description, database.own_table(needs)
    notes = [*(table.notes if table else ()), *_unused(spec, database, table)]
    if table:
        relation = _in_query(rows, database, table)
    elif not (rows.table or rows.query):
        found = (
            listing(sorted(database.tables(None)))
            or "none in its default schema; write schema.table"
        )
        raise SpecError(f"say what to read with --table or --query. {description} has: {found}.")
    else:
        relation = selected_rows(rows, database.dialect)
        description = f"{rows.table or 'a query'} in {description}"

    relation, kinds = _describe(relation, database)
    if isinstance(database, Duck):
        relation, kinds = _with_fields(question, database, relation, kinds)
    spellings = _spellings(question, list(kinds), table.renamed if table else {}, description)
    column_kinds.refuse_unreadable(question, database.dialect, spellings, kinds)
    time = timeline.column
    if time and kinds[spellings[time]] in ("text", "integer", "fraction", "double"):
        relation = _with_times(question, database, relation, spellings[time], kinds)
    elif timeline.time_format and not isinstance(database, Duck):
        raise SpecError("time_format applies to files, frames and DuckDB. Convert it in a query.")
    require_zone(question, database)
    raw = table.readings if table else {}
    readings = {name: raw[spelt] for name, spelt in spellings.items() if spelt in raw}

    def number_readings(names: Iterable[str]) -> dict[str, exp.Expr]:
        if not isinstance(database, Duck):
            return {}
        unread = {
            name: spellings[name]
            for name in names
            if kinds[spellings[name]] == "text" and not (table and spellings[name] in table.respelt)
        }
        style = table.number_style if table else NumberStyle()
        return text_numbers.readings(question, database, relation, unread, needs, style)

    # A column that also names groups or classes must keep its text.
    keyed = (*needs.groups, *needs.outcomes)
    readings |= number_readings(name for name in question.number_columns if name not in keyed)

    def of_kind(*wanted: ColumnKind) -> frozenset[str]:
        return frozenset(name for name, spelt in spellings.items() if kinds[spelt] in wanted)

    source = Source(
        relation,
        spellings,
        text_columns=of_kind("text"),
        fraction_columns=of_kind("fraction", "double"),
        double_columns=of_kind("double"),
        time_has_zone=time in of_kind("zoned"),
        readings=readings,
    )
    return Located(source, description, tuple(notes), kinds, table, number_readings)


def require_zone(question: Question, database: Database) -> None:
    """Where zones must be loaded by hand, a missing one would turn every time into NULL."""
    zone, dialect = question.timeline.zone, database.dialect
    if zone and dialect.zone_setup:
        probe = exp.select(clock.now(Plan(question, dialect)))
        if database.fetch(render(probe, dialect, "time zone"))[0][0] is None:
            raise DataError(
                f"timezone: this server does not know {zone}. Load its zones with: "
                f"{dialect.zone_setup}"
            )


def _unused(spec: Spec, database: Database, table: SourceTable | None) -> Iterator[str]:
    """Notes on options that don't apply here. One spec may serve both a file and a warehouse."""
    source = database.description
    if table and spec.table:
        yield f'table "{spec.table}" is not used, since {source} is itself the table.'
    if spec.dialect and dialects.named(spec.dialect) is not database.dialect:
        yield f'dialect "{spec.dialect}" is not used, since {database.dialect.name} reads {source}.'
    for name in () if table else ("delimiter", "encoding", "decimal", "sheet"):
        if getattr(spec, name) and not (name == "decimal" and isinstance(database, Duck)):
            yield f"{name} is not used, since {source} is not a data file."


def _needs(spec: Spec, question: Question, database: Database) -> ReadRequest:
    attributes, query = question.keyed_attributes, question.rows.query
    written = {f"attributes.{name}.sql": a.sql for name, a in attributes.items()}
    written |= {f"amounts.{name}.sql": amount.sql for name, amount in question.amounts.items()}
    written["where"] = question.rows.where
    trees = [user_sql.expression(f, text, database.dialect) for f, text in written.items() if text]
    if query:
        trees.append(user_sql.query(query, database.dialect))
    banded = [a.column for a in attributes.values() if a.edges]
    grouped = [a.column for a in attributes.values() if not a.edges]
    read_by_row = [
        question.timeline.column,
        question.sampling.unit,
        question.pair,
        *question.checklist.unique,
        *banded,
    ]
    return ReadRequest(
        groups=tuple(filter(None, grouped)),
        tidied=None if query or not attributes else tuple(filter(None, read_by_row)),
        columns=tuple(question.source_columns),
        numbers=tuple(question.number_columns),
        outcomes=tuple(question.yes_or_class_columns),
        # A covariate is a number if its values are, just as a column in the user's SQL is.
        in_sql=(
            *question.covariate_columns,
            *(n for tree in trees for n in tree.names(exp.Column)),
        ),
        computed=tuple(name for tree in trees for name in column_uses.as_number(tree.tree)),
        as_text=tuple(name for tree in trees for name in column_uses.as_text(tree.tree)),
        # A numeric code such as -99 means missing only in an outcome or a score. It may be a real
        # value in another column, so only words are passed on.
        missing=tuple(word for word in question.outcomes.missing_words if as_number(word) is None),
        codes=tuple(question.outcomes.missing_numbers),
        values=(*_named_values(question), *(text for tree in trees for text in tree.strings)),
        delimiter=spec.delimiter,
        encoding=spec.encoding,
        decimal=spec.decimal,
        sheet=spec.sheet,
        zone=question.timeline.zone,
    )


def _named_values(question: Question) -> Iterator[str]:
    """The values that the spec's fields look for in the source."""
    yield from (*question.outcomes.missing, *question.named_groups())
    for role in question.class_roles:
        yield from question.named_values(role) or ()


def _in_query(selection: RowSelection, database: Database, table: SourceTable) -> FromItem:
    """The table's rows, or the rows of the user's query of that table.

    The query may call the table `predictions`, or by the file's name.
    """
    if not selection.query:
        return named(table.select)
    query = user_sql.query(selection.query, database.dialect).anchored(
        selection.folders.get("query")
    )
    rows = exp.select("*").from_(named(query.node(), "query"))
    for name in sorted(
        {"predictions", table.name.lower()} & {*map(str.lower, query.names(exp.Table))}
    ):
        rows = rows.with_(
            exp.TableAlias(this=exp.to_identifier(name, quoted=True)), table.select.copy()
        )
    return named(rows)


def _with_fields(
    question: Question, database: Database, relation: FromItem, kinds: dict[str, ColumnKind]
) -> tuple[FromItem, dict[str, ColumnKind]]:
    """The relation with a column for each name such as user.sex that leads into a struct."""
    for name in question.source_columns:
        top, *inner = name.split(".")
        if inner and not match_column(name, list(kinds)) and kinds.get(top) == "other":
            value = exp.Dot.build([exp.to_identifier(part, quoted=True) for part in (top, *inner)])
            rows = exp.select("*", exp.alias_(value, name, quoted=True)).from_(relation)
            with suppress(DataError):
                relation, kinds = _describe(named(rows), database)
    return relation, kinds


def _describe(relation: FromItem, database: Database) -> tuple[FromItem, dict[str, ColumnKind]]:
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


def _spellings(
    question: Question, columns: list[str], renamed: Mapping[str, str], description: str
) -> dict[str, str]:
    spellings, missing = {}, []
    for name, field in question.source_columns.items():
        if spelt := match_column(renamed.get(name, name), columns):
            spellings[name] = spelt
            continue
        may_be_derived = field in ("by", "per", "control", "adjust")
        derived = list(question.attributes.derived) if may_be_derived else []
        hint = suggest(name, [*columns, *derived])
        if "," in name and field == "adjust":
            hint = f"Give --adjust once for each covariate, or in a spec write a list: [{name}]."
        if "," in name and field == "by":
            hint = f"Write a list: [{name}] for each by itself, [[{name}]] for their intersection."
        missing.append(f'{field}: column "{name}" is not in {description}. {hint}')
    problems.refuse(missing)
    return spellings


def _with_times(
    question: Question,
    database: Database,
    relation: FromItem,
    name: str,
    kinds: Mapping[str, ColumnKind],
) -> FromItem:
    """The relation with its column of times, which holds text or numbers, read as timestamps."""
    if not isinstance(database, Duck):
        what = "text" if kinds[name] == "text" else "numbers"
        raise DataError(
            f'time: column "{name}" holds {what}. Convert it to a date or a timestamp in a query.'
        )

    def replaced(rows: FromItem, value: exp.Expr) -> exp.Select:
        every = exp.Star(replace=[exp.alias_(value, name, quoted=True)])
        return exp.Select(expressions=[every], from_=exp.From(this=rows.copy()))

    as_text = native(database.dialect, database.dialect.text, exp.column(name, quoted=True))
    rows = exp.select("*").from_(relation) if kinds[name] == "text" else replaced(relation, as_text)
    with database.running():
        words, own = question.outcomes.missing_words, question.timeline
        times = parse_times(database.connection, rows, name, own.time_format, words, own.zone)
    return named(
        replaced(relation if kinds[name] == "text" else named(rows), times), relation.alias_or_name
    )
