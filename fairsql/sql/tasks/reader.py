"""The base class for the SQL that reads a task's labels and predictions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from sqlglot import exp

from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    flag,
    joined,
    number,
    one_of,
    over,
    sql,
    text,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling
from fairsql.values import TOTAL

Branches = list[tuple[exp.Expr, Operand]]
# Whether a row's slice has one positive class. Only multiclass has another kind of slice.
HAS_POSITIVE_CLASS = f"class_name <> '{TOTAL}'"


class OutcomeReader(ABC):
    """A `role` is "label" or "prediction". Classes are read from `<role>_text` and `_number`."""

    # The comment on the step that reads them.
    purpose: ClassVar[str]

    def __init__(self, plan: Plan) -> None:
        self.plan, self.question = plan, plan.question

    @abstractmethod
    def reading(self, role: str, named: tuple[str, ...] | None) -> exp.Expr:
        """1 or 0, NULL for missing, or -1 for invalid. `named` are the spec's values for it."""

    def identities(self, role: str) -> Columns | None:
        """Columns that say which class a value is, such as `<role>_key`, if `reading` does not."""
        return None

    def flaws(self, role: str, beside_readings: Columns, after_readings: Columns) -> Branches:
        """Tests that put the whole column in doubt, with reasons. Adds the columns they read."""
        return []

    def with_classes(self, cells: Relation) -> Relation:
        """The cells once for each `class_name`, which is then the positive class."""
        return cells.with_constants(class_name=text("positive"))

    def in_any_row(self, condition: exp.Expr) -> exp.Expr:
        """1 if any row of the same model meets the condition. Each model has its own columns."""
        return over(sql("MAX(x)", x=flag(condition)), model_axis.keys(self.question))

    def _if_missing(self, role: str) -> Branches:
        """The CASE branch for missing values. It goes first, as they may also spell yes or no."""
        outcomes = self.question.outcomes
        if not outcomes.missing:
            return []
        codes = [number(code) for code in outcomes.missing_numbers]
        is_code = one_of(f"{role}_number", codes) if codes else None
        is_word = one_of(f"{role}_text", spelling.missing_words(outcomes))
        return [(joined("OR", [is_word, is_code]), exp.Null())]

    def _is_given(self, role: str) -> exp.Expr:
        return spelling.is_given(self.question.outcomes, f"{role}_text")

    def _is_fraction(self, role: str) -> exp.Expr:
        return sql("a AND x <> FLOOR(x)", a=self._is_given(role), x=f"{role}_number")
