"""Give real types to the text columns that the author's SQL mentions, where nothing is lost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources import times
from fairsql.sources.nodes import call, column, try_cast

# No leading zero or plus sign, as in a code, and no more whole digits than a DOUBLE holds.
_DECIMAL = r"-?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?|-?(?i:inf(inity)?)"


def typed_columns(
    connection: duckdb.DuckDBPyConnection,
    cells: exp.Subquery,
    as_numbers: Mapping[str, exp.Expr],
    grouped: Set[str],
    missing_words: Sequence[str],
    zone: str | None,
) -> tuple[dict[str, exp.Expr], list[str]]:
    """Expressions for the columns whose every value has one type, and notes.

    `as_numbers` holds each column with its numbers respelt. Those in `grouped` may name groups,
    so they stay text if a type would merge two spellings, such as the codes 250.1 and 250.10.
    """
    if not as_numbers:
        return {}, []
    missing = {name: call("LOWER", column(name)).isin(*missing_words) for name in as_numbers}
    verdicts = [_type_name(column(n), x, missing[n], n in grouped) for n, x in as_numbers.items()]
    [row] = connection.execute(exp.select(*verdicts).from_(cells).sql("duckdb")).fetchall()
    typed: dict[str, exp.Expr] = {}
    notes = []
    for name, type_name in zip(as_numbers, row, strict=True):
        if type_name == "TIMESTAMP":
            try:
                parsed = times.parse_times(connection, cells.this, name, None, missing_words, zone)
                every = exp.select(call("MAX", parsed)).from_(cells)
                connection.execute(every.sql("duckdb")).fetchall()
                typed[name] = parsed
            except (DataError, duckdb.InvalidInputException):
                notes.append(
                    f'Column "{name}" looks like dates, but some are ambiguous or invalid, so '
                    "your SQL compares it as text. Convert it there with strptime."
                )
        elif type_name is not None:
            typed[name] = try_cast(exp.case().when(~missing[name], as_numbers[name]), type_name)
    return typed, notes


def _type_name(
    cell: exp.Expr, number: exp.Expr, missing: exp.Expr, keep_distinct: bool
) -> exp.Expr:
    """An aggregate that names the narrowest type to hold every value, or is NULL."""

    def always(condition: exp.Expr) -> exp.Expr:
        return call("BOOL_AND", exp.case().when(exp.not_(missing), condition))

    def round_trips(value: exp.Expr, through: str) -> exp.Expr:
        return exp.NullSafeEQ(this=try_cast(try_cast(value, through), "TEXT"), expression=value)

    def matches(value: exp.Expr, pattern: str) -> exp.Expr:
        return call("REGEXP_FULL_MATCH", value, pattern)

    def distinct(value: exp.Expr) -> exp.Expr:
        present = exp.case().when(exp.not_(missing), value)
        return exp.Count(this=exp.Distinct(expressions=[present]))

    is_double = always(matches(number, _DECIMAL))
    if keep_distinct:
        is_double = exp.and_(is_double, distinct(cell).eq(distinct(try_cast(number, "DOUBLE"))))
    tests = {
        "BIGINT": always(round_trips(number.copy(), "BIGINT")),
        "DOUBLE": is_double,
        "DATE": always(exp.and_(matches(cell, times.ISO_DATE), round_trips(cell.copy(), "DATE"))),
        "TIMESTAMP": always(matches(cell, times.LOOKS_LIKE_TIME)),
    }
    verdict = exp.case()
    for type_name, test in tests.items():
        verdict = verdict.when(test, exp.Literal.string(type_name))
    return verdict
