"""Respells numbers as people write them (1.234,5 or $1,200 or 85%), so that a cast is right."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sqlglot import exp

from fairsql.sources.nodes import call, try_cast

PERCENT = "%"
OTHER_MARK = {".": ",", ",": "."}
# A symbol such as € or US$, or a currency's code or abbreviation.
_CURRENCY = (
    r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK"
    r"|HUF|(?:[Kk]r|Rs|Fr)\.?|zł|Kč|Ft|円|元)"
)
MINUS = "\N{MINUS SIGN}"
_PLUS_OR_MINUS = f"[-+{MINUS}]?"


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers."""

    mark: str = "."
    # The percent sign or the currency that its numbers carry, if any.
    sign: str = ""
    # The codes for missing. Like 0, they need no percent sign in a column of percentages.
    codes: tuple[float, ...] = ()


def respelt_number(cell: exp.Expr, notation: Notation) -> exp.Expr:
    """The cell with its number in SQL's spelling. Other text is left as it is, to be shown."""
    respelt = _respelt(cell, notation)
    if notation.sign == PERCENT:
        # Saved SQL may meet a 7 among later percentages, and must not take it for 700%.
        lacking = call("CONCAT", cell, " without %")
        value = exp.case().when(is_bare(cell, notation.codes), lacking)
        if notation.codes:
            unsigned = _respelt(call("RTRIM", cell, "% "), Notation(notation.mark))
            value = value.when(try_cast(unsigned, "DOUBLE").isin(*notation.codes), unsigned)
        return value.else_(respelt)
    if notation.mark == ",":
        return respelt
    return exp.case().when(try_cast(cell, "DOUBLE").is_(exp.null()), respelt).else_(cell)


def as_group_name(respelt: exp.Expr) -> exp.Expr:
    """A respelt number in a form fit to name a group: 50%, respelt as 50e-2, becomes 0.5."""
    plain = call("COALESCE", try_cast(try_cast(respelt, "DOUBLE"), "TEXT"), respelt)
    return exp.case().when(call("ENDS_WITH", respelt, "e-2"), plain).else_(respelt)


def number_in(raw: exp.Expr, tidy: exp.Expr) -> exp.Expr:
    """The number in a cell with a decimal point and no sign. A plain one costs a single cast."""
    return call("COALESCE", try_cast(raw, "DOUBLE"), try_cast(_respelt(tidy, Notation()), "DOUBLE"))


def _respelt(cell: exp.Expr, notation: Notation) -> exp.Expr:
    plain, sign = cell, notation.sign
    if sign:
        # An exponent keeps 7.3% exact, which dividing by 100 would not.
        plain = call("REPLACE", plain, sign, "e-2" if sign == PERCENT else "")
    plain = call("REGEXP_REPLACE", plain, f"[{_separators(notation.mark)}]", "", "g")
    plain = call("TRANSLATE", plain, f"{MINUS},", "-.")
    currency = "" if sign == PERCENT else re.escape(sign)
    fits = _matches(cell, _number(notation.mark, currency, percent=sign == PERCENT))
    return exp.case().when(fits, plain).else_(cell)


def respelt_outcome(cell: exp.Expr, given_mark: str | None) -> exp.Expr:
    """A label may be any text, such as 50%, so only a minus sign or decimal comma changes."""
    fraction = r"(\.\d+)?" if given_mark == "." else r"([.,]\d+)?"
    is_number = _matches(cell, rf"{_PLUS_OR_MINUS}\d+{fraction}")
    is_respellable = exp.and_(call("STRLEN", cell) > 2, is_number)
    return exp.case().when(is_respellable, call("TRANSLATE", cell, f"{MINUS},", "-.")).else_(cell)


def is_number(cell: exp.Expr, mark: str) -> exp.Expr:
    """Whether the cell is a number with this decimal mark, with any sign or none."""
    return _matches(cell, _number(mark, _CURRENCY, percent=True))


def sign_of(cell: exp.Expr) -> exp.Expr:
    """The percent sign or the currency of a cell that is a number, or an empty text."""
    return call("REGEXP_EXTRACT", cell, f"{PERCENT}|{_CURRENCY}")


def is_bare(cell: exp.Expr, codes: tuple[float, ...]) -> exp.Expr:
    """Whether the cell is a number without a sign, other than 0 and the codes for missing."""
    value = try_cast(call("TRANSLATE", cell, f"{MINUS},", "-."), "DOUBLE")
    is_number = _matches(cell, f"{_number('.')}|{_number(',')}")
    return exp.and_(is_number, call("COALESCE", ~value.isin(0, *codes), exp.true()))


def _matches(cell: exp.Expr, pattern: str) -> exp.Expr:
    return call("REGEXP_FULL_MATCH", cell, pattern)


def _separators(mark: str) -> str:
    """What may stand between thousands: the other mark, any space, or a Swiss apostrophe."""
    return rf"{OTHER_MARK[mark]}\pZ'" + "\N{RIGHT SINGLE QUOTATION MARK}"


def _number(mark: str, currency: str = "", *, percent: bool = False) -> str:
    separator = f"[{_separators(mark)}]"
    # Pairs before the last three digits are the Indian way: 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{2,3}})*{separator}\d{{3}})"
    digits = rf"({whole}([{mark}]\d+)?|[{mark}]\d+)"
    signs = filter(None, [PERCENT if percent else "", currency])
    endings = [rf"[eE]{_PLUS_OR_MINUS}\d+", *(rf"\pZ*{sign}" for sign in signs)]
    pattern = f"{_PLUS_OR_MINUS}{digits}({'|'.join(endings)})?"
    if not currency:
        return pattern
    start = rf"({_PLUS_OR_MINUS}{currency}\pZ*|{currency}\pZ*{_PLUS_OR_MINUS})"
    return f"{pattern}|{start}{digits}"
