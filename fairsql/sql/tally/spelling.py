"""Matching the values that a spec names against the text that engines give for them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterable

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.plan.inputs import Outcomes
from fairsql.sql.core.expressions import (
    Operand,
    Parts,
    case,
    col,
    flag,
    joined,
    native,
    number,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.plan import Plan
from fairsql.values import (
    FALSE_WORDS,
    NO_BREAK_SPACES,
    TRUE_WORDS,
    as_number,
    folded_spellings,
    is_plain_number,
    number_text,
    plain_form,
)


def is_group(
    group: exp.Expr, values: Iterable[str], *, folded: bool, others: Container[str] = ()
) -> exp.Expr:
    """Whether a group's text is any spelling of the values. Variants in `others` don't count."""
    spellings = []
    for value in values:
        forms = [plain_form(value), unicodedata.normalize("NFD", value)]
        if value.lower() in ("true", "false"):
            forms += [value.lower(), value.capitalize(), str(int(value.lower() == "true"))]
        elif re.fullmatch(r"-?\d+", value):
            forms.append(value + ".0")
        elif (figure := as_number(value)) is not None and value == repr(figure):
            forms.append(number_text(figure))
        forms = [value, *(form for form in forms if form not in others)]
        spellings += (
            [each for form in forms for each in folded_spellings(form)] if folded else forms
        )
    return one_of(group, texts(spellings))


def plain_name(dialect: Dialect, name: exp.Expr) -> exp.Expr:
    """The first half of `normalize_groups`: ordinary spaces, composed accents and lower case."""
    for space in NO_BREAK_SPACES:
        name = sql("REPLACE(x, odd, ' ')", x=name, odd=text(space))
    return native(dialect, dialect.folded, native(dialect, dialect.composed, name))


def plain_code(dialect: Dialect, name: exp.Expr) -> exp.Expr:
    """The second half of `normalize_groups`: a numeric code such as 1.0 becomes 1."""
    is_whole = sql(
        "x LIKE '%.0' AND n IS NOT NULL", x=name, n=native(dialect, dialect.parsed, name)
    )
    return case([(is_whole, sql("REPLACE(x, '.0', '')", x=name))], name)


def is_yes(value: str) -> bool:
    return value.strip().lower() in TRUE_WORDS or as_number(value) == 1


def is_binary(value: str) -> bool:
    return value.strip().lower() in (*TRUE_WORDS, *FALSE_WORDS) or as_number(value) in (1, 0, -1)


def is_outcome(role: str, values: Iterable[str]) -> exp.Expr:
    """Whether the label or the prediction is one of the values, or a synonym of one."""
    figures: list[float] = []
    words: list[str] = []
    codes: list[exp.Expr] = []
    for value in values:
        word, figure = value.strip().lower(), as_number(value)
        if is_yes(value):
            figures.append(1)
            words += TRUE_WORDS
        elif word in FALSE_WORDS or figure in (0, -1):
            # 0 and -1 each mean no, but beside each other they are two classes.
            figures += [0, -1] if figure is None else [figure]
            words += FALSE_WORDS
        elif figure is not None:
            codes.append(is_class(role, value))
        else:
            words += folded_spellings(value)
    tests = [one_of(col(f"{role}_text"), texts(words))] if words else []
    if figures:
        tests.append(one_of(col(f"{role}_number"), [number(f) for f in dict.fromkeys(figures)]))
    return joined("OR", [*tests, *codes])


def missing_words(outcomes: Outcomes) -> list[exp.Expr]:
    # Oracle reads '' as NULL, and NOT IN a list that holds NULL is never true.
    return texts(filter(None, outcomes.missing_classes))


def is_given(outcomes: Outcomes, folded: Operand) -> exp.Expr:
    """Whether a label's or a prediction's text, trimmed and in lower case, is a value."""
    return sql("NULLIF(x, '') NOT IN (words)", x=folded, words=missing_words(outcomes))


def has_outcome(plan: Plan, value: exp.Expr) -> exp.Expr:
    """Whether a prediction's text is neither a word nor a code for missing."""
    outcomes = plan.question.outcomes
    is_word = is_given(outcomes, plan.native(plan.dialect.folded, value))
    if not (codes := [number(code) for code in outcomes.missing_numbers]):
        return is_word
    is_code = flag(one_of(plan.native(plan.dialect.parsed, value), codes))
    return sql("a AND b = 0", a=is_word, b=is_code)


def is_class(role: str, name: str) -> exp.Expr:
    """Whether a value is this class. Codes such as 042 and 42 differ, and 1.0 is 1."""
    as_text = one_of(f"{role}_text", texts(folded_spellings(name)))
    figure = as_number(name)
    if figure is None or not is_plain_number(name):
        return as_text
    # A decimal column writes 1 as 1.00, and some engines write a large float as 1.0E7.
    template = "a OR x = figure AND word LIKE '%.%' AND word NOT LIKE '0_%.%'"
    parts: Parts = {
        "x": f"{role}_number",
        "word": f"{role}_text",
        "figure": number(figure, as_double=True),
    }
    as_text = one_of(f"{role}_text", texts([name.strip(), number_text(figure)]))
    return sql(template, a=as_text, **parts)


def allows_fractions(positive: tuple[str, ...] | None) -> bool:
    return any((as_number(value) or 0) % 1 for value in positive or ())
