"""Under `normalize_groups`, names that differ only in punctuation or width are one group.

They are matched by their bare form, and shown under one of their own spellings. So a name without
a twin is never changed.
"""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    joined,
    native,
    one_of,
    over,
    sql,
    text,
    texts,
)
from fairsql.values import DASHES, PUNCTUATION, bare_name, folded_spellings, plain_form

_OF_NUMBERS = (*(f"%{digit}%" for digit in range(10)), "i-%", "i/%")
BARE_STEP = (
    "bare_names",
    "Names without punctuation, unless they are numbered. A hyphen that ends a word is\n"
    "a minus sign, and a full stop holds its place while the other hyphens are taken out.",
)
SIZES_STEP = "spellings", "Whether a spelling has 1 in 10 of the rows of its bare name."


def _replaced(value: exp.Expr, changes: Iterable[tuple[str, str]]) -> exp.Expr:
    for old, new in changes:
        value = sql("REPLACE(x, old, new_)", x=value, old=text(old), new_=text(new))
    return value


def narrow_columns(dialect: Dialect, key: str, name: exp.Expr) -> Columns:
    dashes = [*((dash, "-") for dash in DASHES), (" - ", "-")]
    return {f"narrow_{key}": _replaced(native(dialect, dialect.narrowed, name), dashes)}


def bare(key: str) -> exp.Expr:
    return col(f"bare_{key}")


def bare_columns(key: str) -> Columns:
    """`values.bare_name` of the name in the column `key`, from its `narrow_columns`."""
    narrow = f"narrow_{key}"
    has_digit = joined(
        "OR", (sql("x LIKE y", x=narrow, y=text(pattern)) for pattern in _OF_NUMBERS)
    )
    changes = [
        *((mark, " ") for mark in PUNCTUATION),
        ("- ", "."),
        ("-", ""),
        (" ", ""),
        (".", "-"),
    ]
    letters = _replaced(sql("x || ' '", x=narrow), changes)
    unless_empty = sql("COALESCE(NULLIF(x, ''), y)", x=letters, y=narrow)
    return {bare(key).name: case([(has_digit, narrow)], unless_empty)}


def is_twin(key: str, values: Iterable[str]) -> exp.Expr:
    """Whether the name has the bare form of any of the values."""
    spellings = (each for value in values for each in folded_spellings(plain_form(value)))
    return one_of(bare(key), texts(map(bare_name, spellings)))


def size_columns(key: str) -> Columns:
    return {
        f"is_usual_{key}": sql(
            "CASE WHEN 10 * own >= every THEN 1 ELSE 0 END",
            own=over(sql("SUM(n_rows)"), [key]),
            every=over(sql("SUM(n_rows)"), [bare(key).name]),
        )
    }


def usual_spelling(key: str, is_named: exp.Expr | None) -> exp.Expr:
    """The spelling that the spec names, or the first of those with a tenth of the rows.

    The commonest would change from one night's scan to the next if two were about as common, and
    the first of all would change with a single stray row.
    """
    tests = filter(None, [is_named, sql("x = 1", x=f"is_usual_{key}")])
    candidates = [*(case([(test, key)]) for test in tests), col(key)]
    firsts = (sql("MIN(x)", x=x) for x in candidates)
    return sql("COALESCE(xs)", xs=[over(first, [bare(key).name]) for first in firsts])
