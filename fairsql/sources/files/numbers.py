"""Respell numbers as people write them (1.234,5 or 85%) so that a cast to DOUBLE is right."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources.nodes import call, column, try_cast
from fairsql.values import MISSING_WORDS

_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[-+{_MINUS}]?"
_OTHER_MARK = {".": ",", ",": "."}
_HEAD_ROWS = 10_000


@dataclass(frozen=True)
class _Evidence:
    """What a column's values say about its decimal mark."""

    marks: set[str]
    # An example, by mark, of values such as 1,234 that are numbers either way.
    unclear: dict[str, str]
    only_numbers: bool


def respelt_number(cell: exp.Expr, mark: str, percent: bool = True) -> exp.Expr:
    """The cell with its number in SQL's spelling. Other text is left as it is, to be shown."""
    respelt = _respelt(cell, mark, percent)
    if mark == ",":
        return respelt
    return exp.case().when(try_cast(cell, "DOUBLE").is_(exp.null()), respelt).else_(cell)


def as_group_name(respelt: exp.Expr) -> exp.Expr:
    """A respelt number in a form fit to name a group: 50%, respelt as 50e-2, becomes 0.5."""
    plain = call("COALESCE", try_cast(try_cast(respelt, "DOUBLE"), "TEXT"), respelt)
    return exp.case().when(call("ENDS_WITH", respelt, "e-2"), plain).else_(respelt)


def number_in(raw: exp.Expr, tidy: exp.Expr) -> exp.Expr:
    """The number in a cell whose mark is a point. A plain one costs a single cast."""
    return call("COALESCE", try_cast(raw, "DOUBLE"), try_cast(_respelt(tidy, ".", True), "DOUBLE"))


def _respelt(cell: exp.Expr, mark: str, percent: bool) -> exp.Expr:
    plain = call("REGEXP_REPLACE", cell, f"[{_separators(mark)}]", "", "g")
    plain = call("TRANSLATE", plain, f"{_MINUS},", "-.")
    if percent:
        # An exponent keeps 7.3% exact, which dividing by 100 would not.
        plain = call("REPLACE", plain, "%", "e-2")
    return exp.case().when(_matches(cell, _number(mark, percent)), plain).else_(cell)


def respelt_outcome(cell: exp.Expr, given_mark: str | None) -> exp.Expr:
    """A label may be any text, such as 50%, so only a minus sign or decimal comma changes."""
    fraction = r"(\.\d+)?" if given_mark == "." else r"([.,]\d+)?"
    is_respellable = exp.and_(call("STRLEN", cell) > 2, _matches(cell, rf"{_SIGN}\d+{fraction}"))
    return exp.case().when(is_respellable, call("TRANSLATE", cell, f"{_MINUS},", "-.")).else_(cell)


def decimal_marks(
    connection: duckdb.DuckDBPyConnection,
    cells: exp.Subquery,
    *,
    required: Sequence[str],
    optional: Sequence[str],
    outcomes: Sequence[str],
    delimiters: Set[str | None],
    given: str | None,
    place: str,
) -> dict[str, str]:
    """The decimal mark of each `required` column, and of each `optional` one that holds numbers."""
    names = list(dict.fromkeys([*required, *(n for n in optional if n not in outcomes)]))
    if given or not names:
        return dict.fromkeys(names, given or ".")
    witnesses = [*required, *outcomes]
    examined = list(dict.fromkeys([*names, *outcomes]))
    head = exp.select("*").from_(cells).limit(_HEAD_ROWS).subquery("head")
    if delimiters <= {",", None} and not _has_comma(connection, head, examined):
        return dict.fromkeys(names, ".")
    evidence = _gather(connection, head, examined)
    no_commas = not any("," in e.marks or "," in e.unclear for e in evidence.values())
    point_seen = any("." in evidence[name].marks for name in witnesses)
    if no_commas and (delimiters <= {",", None} or (point_seen and len(delimiters) == 1)):
        return dict.fromkeys(names, ".")

    evidence = _gather(connection, cells, examined)
    file_marks = {mark for name in witnesses for mark in evidence[name].marks}
    marks = {}
    for name in names:
        mark = _settle(evidence[name], file_marks, delimiters)
        if mark is None and (name in required or evidence[name].only_numbers):
            unclear = next(iter(evidence[name].unclear.values()))
            raise DataError(
                f'In {place}, column "{name}" holds {unclear}, where the mark could stand before '
                "decimals or between thousands. Say which is the decimal mark: "
                "--decimal . or --decimal ,"
            )
        marks[name] = mark or "."
    return marks


def _settle(own: _Evidence, file_marks: set[str], delimiters: Set[str | None]) -> str | None:
    marks = own.marks or file_marks
    if not own.unclear:
        return "," if "," in own.marks else "."
    if marks == {","}:
        # A program that writes commas between cells, JSON or a workbook writes 1.234 as a decimal.
        return None if "." in own.unclear and delimiters & {",", None} else ","
    if marks:
        return "." if marks == {"."} else None
    if delimiters == {","} or (";" not in delimiters and "," not in own.unclear):
        return "."
    return None


def _has_comma(
    connection: duckdb.DuckDBPyConnection, rows: exp.Subquery, names: Sequence[str]
) -> bool:
    """Whether any cell has a comma. It is cheap, and lets most files skip `_gather`."""
    found = call("CONTAINS", call("CONCAT", *map(column, names)), ",")
    query = exp.select("1").from_(rows).where(found).limit(1)
    return bool(connection.execute(query.sql("duckdb")).fetchall())


def _gather(
    connection: duckdb.DuckDBPyConnection, rows: exp.Subquery, names: Sequence[str]
) -> dict[str, _Evidence]:
    aggregates = []
    for cell in map(column, names):
        point, comma = _matches(cell, _number(".")), _matches(cell, _number(","))
        aggregates.append(
            call(
                "LIST_VALUE",
                _example(cell, exp.and_(call("CONTAINS", cell, "."), point, exp.not_(comma))),
                _example(cell, exp.and_(call("CONTAINS", cell, ","), comma, exp.not_(point))),
                _example(cell, exp.and_(call("CONTAINS", cell, "."), comma, point)),
                _example(cell, exp.and_(call("CONTAINS", cell, ","), point, comma)),
                _example(
                    cell, exp.not_(exp.or_(point, comma, call("LOWER", cell).isin(*MISSING_WORDS)))
                ),
            )
        )
    [row] = connection.execute(exp.select(*aggregates).from_(rows).sql("duckdb")).fetchall()
    return {
        name: _Evidence(
            marks={mark for mark, seen in ((".", point), (",", comma)) if seen},
            unclear={m: seen for m, seen in ((".", odd_point), (",", odd_comma)) if seen},
            only_numbers=other is None,
        )
        for name, (point, comma, odd_point, odd_comma, other) in zip(names, row, strict=True)
    }


def _example(cell: exp.Expr, condition: exp.Expr) -> exp.Expr:
    return call("MIN", exp.case().when(condition, cell))


def _matches(cell: exp.Expr, pattern: str) -> exp.Expr:
    return call("REGEXP_FULL_MATCH", cell, pattern)


def _separators(mark: str) -> str:
    """What may stand between thousands: the other mark, any space, or a Swiss apostrophe."""
    return rf"{_OTHER_MARK[mark]}\pZ'" + "\N{RIGHT SINGLE QUOTATION MARK}"


def _number(mark: str, percent: bool = True) -> str:
    separator = f"[{_separators(mark)}]"
    # Pairs before the last three digits are the Indian way: 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{2,3}})*{separator}\d{{3}})"
    ending = rf"([eE]{_SIGN}\d+" + (r"|\pZ?%)?" if percent else ")?")
    return rf"{_SIGN}({whole}([{mark}]\d+)?|[{mark}]\d+){ending}"
