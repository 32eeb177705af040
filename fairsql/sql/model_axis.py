"""Under `models`, the tally holds every row once for each model."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.question import MODEL_KEY
from fairsql.sql.core.expressions import one_of, texts


def keys(question: Question) -> list[str]:
    return [MODEL_KEY] if question.models.named else []


def is_among(names: Iterable[str]) -> exp.Expr:
    return one_of(MODEL_KEY, texts(names))


def is_first(question: Question) -> exp.Expr:
    return is_among([next(iter(question.models.named))])


def once(question: Question) -> exp.Expr | None:
    """The condition under which a sum of the tally counts each of the source's rows once."""
    return is_first(question) if question.models.named else None
