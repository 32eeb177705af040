"""Matching the values that a spec names against the text that engines give for them."""

from __future__ import annotations

import string
from collections.abc import Iterable

from sqlglot import exp

from fairsql.sql.core.expressions import col, joined, number, one_of, texts
from fairsql.values import FALSE_WORDS, TRUE_WORDS, as_number, number_text

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def folded_spellings(value: str) -> list[str]:
    """The value in lower case, also as engines that only know ASCII would put it."""
    value = value.strip()
    forms = (value.lower(), value, value.upper(), value.capitalize())
    return [form.translate(_ASCII_LOWER) for form in forms]


def is_group(group: exp.Expr, values: Iterable[str], *, folded: bool) -> exp.Expr:
    """Whether a group's text is one of the values, allowing for how engines print its type."""
    spellings = []
    for value in values:
        spellings += folded_spellings(value) if folded else [value]
        if value.lower() in ("true", "false"):
            spellings += [value.lower(), value.capitalize(), str(int(value.lower() == "true"))]
        elif (figure := as_number(value)) is not None and value == repr(figure):
            spellings.append(number_text(figure))
    return one_of(group, texts(spellings))


def is_binary(value: str) -> bool:
    return value.strip().lower() in (*TRUE_WORDS, *FALSE_WORDS) or as_number(value) in (1, 0, -1)


def is_outcome(role: str, values: Iterable[str]) -> exp.Expr:
    """Whether the label or the prediction is one of the values, or a synonym of one."""
    figures: list[float] = []
    words: list[str] = []
    for value in values:
        word, figure = value.strip().lower(), as_number(value)
        if word in TRUE_WORDS or figure == 1:
            figures.append(1)
            words += TRUE_WORDS
        elif word in FALSE_WORDS or figure in (0, -1):
            # 0 and -1 each mean no, but beside each other they are two classes.
            figures += [0, -1] if figure is None else [figure]
            words += FALSE_WORDS
        elif figure is not None:
            figures.append(figure)
        else:
            words += folded_spellings(value)
    tests = [one_of(col(f"{role}_text"), texts(words))] if words else []
    if figures:
        tests.append(one_of(col(f"{role}_number"), [number(f) for f in dict.fromkeys(figures)]))
    return joined("OR", tests)


def allows_fractions(positive: tuple[str, ...] | None) -> bool:
    return any((as_number(value) or 0) % 1 for value in positive or ())
