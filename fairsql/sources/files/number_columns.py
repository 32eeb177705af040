"""Which of a text file's columns are respelt as numbers, and from which notation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

import duckdb
from sqlglot import exp

from fairsql.errors import DataError
from fairsql.sources import notations
from fairsql.sources.notations import Evidence
from fairsql.sources.numbers import Notation
from fairsql.sources.request import NumberStyle, ReadRequest


@dataclass(frozen=True)
class Uses:
    """The columns that the spec uses, under the file's own names."""

    numeric: Sequence[str]
    outcomes: Sequence[str]
    in_sql: Sequence[str]
    computed: Sequence[str]
    as_text: Sequence[str]

    @property
    def may_be_numeric(self) -> list[str]:
        own = (name for name in self.in_sql if name not in self.outcomes)
        return list(dict.fromkeys([*self.numeric, *own]))


def notations_of(
    connection: duckdb.DuckDBPyConnection,
    cells: exp.Subquery,
    uses: Uses,
    delimiters: Set[str | None],
    needs: ReadRequest,
    place: str,
) -> tuple[dict[str, Notation], NumberStyle]:
    """The notation of each column to respell, and what the file shows of its style.

    A column keeps its text if its signs are mixed, or if it has a currency and the user's SQL picks
    or converts its values as text. What is left of it is read afterwards.
    """
    evidence = _evidence(connection, cells, uses, delimiters, needs)
    witnesses = evidence.keys() & {*uses.numeric, *uses.outcomes}
    style = NumberStyle(delimiters, {mark for name in witnesses for mark in evidence[name].marks})
    _refuse_mixed_arithmetic({n: evidence[n] for n in uses.computed if n in evidence}, place)
    found = {}
    for name in uses.may_be_numeric:
        own = evidence.get(name, Evidence())
        if own.has_currency:
            keeps_sign = name not in uses.in_sql or name in uses.as_text
        else:
            keeps_sign = name not in uses.numeric
        if own.has_other_text and name not in uses.numeric:
            # It will stay text, so its decimal mark is not worth asking for.
            own = replace(own, unclear={})
        if not (own.mix or (own.sign and keeps_sign)):
            found[name] = notations.notation(name, own, style, needs, place)
    return found, style


def _refuse_mixed_arithmetic(computed: Mapping[str, Evidence], place: str) -> None:
    signs = (own.signs for own in computed.values() if own.has_currency)
    together = Evidence(signs={sign: each for own in signs for sign, each in own.items()})
    if mix := next((own.mix for own in (*computed.values(), together) if own.mix), None):
        raise DataError(
            f"In {place}, your SQL computes with columns that mix {mix}. "
            "Write all their numbers on one scale."
        )


def _evidence(
    connection: duckdb.DuckDBPyConnection,
    cells: exp.Subquery,
    uses: Uses,
    delimiters: Set[str | None],
    needs: ReadRequest,
) -> dict[str, Evidence]:
    """What all the rows show, or nothing if the first rows leave no doubt."""
    if not uses.may_be_numeric:
        return {}
    names, head = (
        list(dict.fromkeys([*uses.may_be_numeric, *uses.outcomes])),
        notations.head_of(cells),
    )
    is_usual = bool(needs.decimal) or delimiters <= {",", None}
    odd = notations.not_plain(connection, head, names, needs)
    if is_usual and not odd:
        return {}
    first = notations.gather(connection, head, names, needs)
    # A column that starts with blanks may go on with signs.
    has_signs = any(
        first[name].signs or (name in odd and first[name] == Evidence() and name in uses.numeric)
        for name in uses.may_be_numeric
    )
    has_commas = any("," in each.marks or "," in each.unclear for each in first.values())
    has_points = any("." in first[name].marks for name in (*uses.numeric, *uses.outcomes))
    is_clear = not has_commas and (is_usual or (has_points and len(delimiters) == 1))
    if not has_signs and (needs.decimal or is_clear):
        return {}
    return notations.gather(connection, cells, names, needs)
