"""The sums that are kept of an amount, or of a regression's label, prediction and error.

A sum of squares loses the variance of large values that lie close together. So each value is cut
into a lead of 14 bits and a tail. Sums of leads and their squares are exact, a tail is small, and
all still add up across cells. Stored tallies hold them, so the cut can't change.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core.expressions import Columns, Operand, col, flag, number, sql
from fairsql.sql.tally.measures import Measure
from fairsql.sql.tally.score_cells import is_finite

LEAD_BITS = 14
# For each kind of sum: the parts of a value that are multiplied, and the words that describe it.
_PRODUCTS = {
    "rows": (("has",), "rows with a value of {}"),
    "lead": (("lead",), "leads of {}, which are its first 14 bits"),
    "tail": (("tail",), "tails of {}, which are the rest"),
    "lead2": (("lead", "lead"), "squared leads of {}"),
    "cross": (("lead", "tail"), "leads times tails of {}"),
    "tail2": (("tail", "tail"), "squared tails of {}"),
    "size": (("size",), "absolute values of {}"),
    "sum": (("value",), "values of {}"),
    "squares": (("value",) * 2, "squares of {}"),
    "cubes": (("value",) * 3, "cubes of {}"),
    "fourths": (("value",) * 4, "fourth powers of {}"),
}


def measure(stem: str, figure: str) -> Measure:
    parts, what = _PRODUCTS[stem]
    factors = tuple(f"{part}_{figure}" for part in parts)
    meaning = f"The weighted sum of the {what.format(figure)}."
    return Measure(f"{stem}_of_{figure}", meaning, factors=factors, is_weighted=True)


def squared_weights(figure: str) -> Measure:
    meaning = f"The sum of the squared weights of the rows with a value of {figure}."
    return Measure(f"w2_of_{figure}", meaning, factors=(f"has_{figure}", "weight", "weight"))


def errors_by_label(power: int) -> Measure:
    meaning = f"The weighted sum of the squared errors times the label to the power {power}."
    factors = ("value_error",) * 2 + ("value_label",) * power
    return Measure(f"squares_by_label{power}", meaning, factors=factors, is_weighted=True)


def leading_bits(value: Operand, bits: int = LEAD_BITS) -> exp.Expr:
    """The value, rounded to so many bits by plain arithmetic (Veltkamp's splitting)."""
    return sql("x * k - (x * k - x)", x=value, k=number(2 ** (53 - bits) + 1))


def has_value(figure: str) -> exp.Expr:
    return flag(is_finite(col(f"number_{figure}")))


def value(figure: str) -> exp.Expr:
    """The value to sum, or 0 if it is missing or out of range. Underflow is a Postgres error."""
    template = "CASE WHEN ABS(x) BETWEEN 1e-50 AND most THEN x ELSE 0 END"
    return sql(template, x=f"number_{figure}", most=LARGEST_NUMBER)


def logarithm(figure: str) -> exp.Expr:
    """The value to sum for a geometric mean."""
    template = "CASE WHEN x > 0 AND x <= most THEN LN(x) ELSE 0 END"
    return sql(template, x=f"number_{figure}", most=LARGEST_NUMBER)


def parts(figure: str) -> Columns:
    """The lead and the tail of `value_<figure>`."""
    own = f"value_{figure}"
    tail = sql("x - lead_", x=own, lead_=leading_bits(own))
    return {f"lead_{figure}": leading_bits(own), f"tail_{figure}": tail}
