"""Finds out how a column of text writes its numbers: its decimal mark, and its sign."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources import numbers
from fairsql.sources.nodes import call, column, try_cast
from fairsql.sources.numbers import PERCENT, Notation
from fairsql.sources.request import NumberStyle, ReadRequest

_HEAD_ROWS = 10_000


@dataclass(frozen=True)
class Evidence:
    """What a column's values show. The defaults are those of a column of plain numbers."""

    # The decimal marks of the values that can be read in only one way.
    marks: Set[str] = frozenset()
    # An example, by mark, of values such as 1,234 that are numbers either way.
    unclear: Mapping[str, str] = field(default_factory=dict)
    # An example for each of at most two signs, and one of a number without a sign.
    signs: Mapping[str, str] = field(default_factory=dict)
    bare: str | None = None
    has_other_text: bool = False

    @property
    def sign(self) -> str:
        return next(iter(self.signs), "")

    @property
    def has_currency(self) -> bool:
        return self.sign not in ("", PERCENT)

    @property
    def mix(self) -> str | None:
        """Two values that are not on one scale, in words. A currency need not be on every value."""
        examples = [*self.signs.values()]
        if self.bare and self.sign == PERCENT:
            examples.append(self.bare)
        return f'"{examples[0]}" with "{examples[1]}"' if len(examples) > 1 else None


def head_of(cells: exp.Subquery) -> exp.Subquery:
    return exp.select("*").from_(cells).limit(_HEAD_ROWS).subquery("head")


def not_plain(
    connection: duckdb.DuckDBPyConnection,
    rows: exp.Subquery,
    names: Sequence[str],
    needs: ReadRequest,
) -> list[str]:
    """The columns with digits that a cast can't read, or with no value to go by.

    This test is cheap, and lets most sources skip `gather`.
    """
    tests = []
    for cell in map(column, names):
        is_odd = exp.and_(
            try_cast(cell, "DOUBLE").is_(exp.null()), call("REGEXP_MATCHES", cell, r"\d")
        )
        of_values = exp.case().when(~call("LOWER", cell).isin(*needs.missing), is_odd)
        tests.append(call("COALESCE", call("BOOL_OR", of_values), exp.true()))
    [row] = connection.execute(exp.select(*tests).from_(rows).sql("duckdb")).fetchall()
    return [name for name, is_found in zip(names, row, strict=True) if is_found]


def gather(
    connection: duckdb.DuckDBPyConnection,
    rows: exp.Subquery,
    names: Sequence[str],
    needs: ReadRequest,
) -> dict[str, Evidence]:
    aggregates = []
    for name in names:
        cell = exp.case().when(~call("LOWER", column(name)).isin(*needs.missing), column(name))
        point, comma = (numbers.is_number(cell, mark) for mark in ".,")
        has_point, has_comma = (call("REGEXP_MATCHES", cell, rf"[{mark}]\d") for mark in ".,")
        tests = [
            exp.and_(point, exp.not_(comma)),
            exp.and_(comma, exp.not_(point)),
            exp.and_(has_point, point, comma),
            exp.and_(has_comma, point, comma),
            numbers.is_bare(cell, needs.codes),
            exp.not_(exp.or_(point, comma)),
        ]
        examples = [call("MIN", exp.case().when(test, cell)) for test in tests]
        sign = numbers.sign_of(cell)
        has_sign = exp.and_(exp.or_(point, comma), sign.neq(""))
        signed = exp.case().when(has_sign, call("CONCAT", sign, " ", cell))
        aggregates.append(call("LIST_VALUE", *examples, call("MIN", signed), call("MAX", signed)))
    [row] = connection.execute(exp.select(*aggregates).from_(rows).sql("duckdb")).fetchall()
    found = {}
    for name, own in zip(names, row, strict=True):
        point, comma, odd_point, odd_comma, bare, other, *signed = own
        found[name] = Evidence(
            marks={mark for mark, seen in ((".", point), (",", comma)) if seen},
            unclear={mark: seen for mark, seen in ((".", odd_point), (",", odd_comma)) if seen},
            signs=dict(each.split(" ", 1) for each in signed if each),
            bare=bare,
            has_other_text=other is not None,
        )
    return found


def of_examples(examples: Sequence[str]) -> Evidence:
    """What a few of a column's values show, for a source whose rows are elsewhere."""
    rows = exp.values([(each.strip(),) for each in examples], alias="examples", columns=["x"])
    cells = exp.select("*").from_(rows).subquery("cells")
    with duckdb.connect() as connection:
        return gather(connection, cells, ["x"], ReadRequest(("x",)))["x"]


def decimal_mark(own: Evidence, style: NumberStyle) -> str | None:
    """The column's decimal mark, or None if it could be either."""
    marks, delimiters = own.marks or style.marks, style.delimiters
    if not own.unclear:
        return "," if "," in own.marks else "."
    if marks == {","}:
        # A program that writes commas between cells, JSON or a workbook writes 1.234 as a decimal.
        return (
            None
            if "." in own.unclear and delimiters & {",", None} and not own.has_currency
            else ","
        )
    # Money seldom has three decimals, nor a percentage four digits. So no kind of file settles
    # 45.000 € or 6,125%.
    if (own.has_currency and "." in own.unclear) or (
        own.sign == PERCENT and "," in own.unclear and not own.marks
    ):
        return None
    if marks:
        return "." if marks == {"."} else None
    if delimiters == {","} or (
        ";" not in delimiters and ("," not in own.unclear or own.has_currency)
    ):
        return "."
    return None


def notation(
    name: str, own: Evidence, style: NumberStyle, needs: ReadRequest, place: str
) -> Notation:
    """Raises if the decimal mark is neither given nor clear."""
    mark = needs.decimal or decimal_mark(own, style)
    if mark is None:
        unclear = next(iter(own.unclear.values()))
        raise DataError(
            f'In {place}, column "{name}" holds {unclear}, where the mark could stand before '
            "decimals or between thousands. Say which is the decimal mark: "
            "--decimal . or --decimal ,"
        )
    return Notation(mark, own.sign, needs.codes if own.sign == PERCENT else ())
