"""A comment that says what the recurring constants of a statement are.

A constant that belongs to one formula is explained by its step's purpose.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import nodes_of

_WIDTH = 94
_BEFORE: dict[type, str] = {exp.Neg: "-", exp.Offset: "OFFSET "}
# By their spelling in the templates.
_MEANINGS = {
    "Allowance for rounding": (
        *("1e-6", "1e-7", "1e-9", "1e-10", "1e-12", "1e-13", "1e-19"),
        *("1.000001", "1.0000000000001"),
    ),
    "In place of infinity": ("-1e6", "1e12", "1e30", "1e99", "1e200"),
    "To sort by nine decimals": ("1e9",),
    "Too small or too large to sum": ("1e-50", "1e50", "1e51"),
    "The largest exact whole number": ("1e15",),
    "Rounds a number to its leading bits (Veltkamp)": ("549755813889", "2199023255553"),
    "Standard deviations from 0, past which skew is lost in rounding": ("1e3",),
    "The least number that is taken for seconds since 1970": ("1e8",),
    "The period of rows without a time": ("-1000000",),
    "Seconds in a day": ("86400",),
    "Days in a mean period": ("30.436875", "91.310625", "365.2425"),
    "No limit, but it keeps a step apart": ("18446744073709551615",),
    "Keeps a step apart": ("OFFSET 0",),
}


def legend(statement: exp.Expr) -> list[str]:
    """The comment's lines. There are none if the statement has none of these constants."""
    used = {_spelling(each) for each in nodes_of(exp.Literal, statement) if not each.is_string}
    lines: list[str] = []
    for meaning, spellings in _MEANINGS.items():
        if own := [each for each in spellings if each in used]:
            entry = f"{meaning}: {', '.join(own)}."
            shares_line = lines and len(f"{lines[-1]} {entry}") <= _WIDTH
            lines.append(f"{lines.pop()} {entry}" if shares_line else entry)
    return [f"/* {line} */" for line in lines]


def _spelling(number: exp.Literal) -> str:
    """With its sign or keyword, and without the exponent that only makes it a double."""
    before = _BEFORE.get(type(number.parent), "")
    return before + number.name.removesuffix("e0")
