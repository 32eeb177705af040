"""Reads a label or a prediction as positive or negative."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, case, flag, joined, sql, text
from fairsql.sql.tally import spelling
from fairsql.sql.tasks.reader import Branches, OutcomeReader

UNRECOGNISED = "the {} column holds values that are not known as positive or negative"
NEVER_POSITIVE = "no {} has a value named as positive"


class BinaryOutcomes(OutcomeReader):
    purpose = "1, true and Yes are 1. NULL is missing, and -1 is invalid."

    def reading(self, role: str, named: tuple[str, ...] | None) -> exp.Expr:
        branches = [*self._if_missing(role), (spelling.is_outcome(role, named or ["1"]), 1)]
        if not named:
            is_no = spelling.is_outcome(role, ["no"])
            return case([*branches, (is_no, 0), (self._is_given(role), -1)])
        if not spelling.allows_fractions(named):
            branches.append((self._is_fraction(role), -1))
        return case([*branches, (self._is_given(role), 0)])

    def flaws(self, role: str, beside_readings: Columns, after_readings: Columns) -> Branches:
        named, invalid = self.question.named_values(role), sql("x = -1", x=role)
        unrecognised = text(UNRECOGNISED.format(role))
        if named:
            never = self._is_never_positive(role, named, after_readings)
            return [(invalid, unrecognised), (never, text(NEVER_POSITIVE.format(role)))]
        if {0, -1} & set(self.question.outcomes.missing_numbers):
            return [(invalid, unrecognised)]
        # 0 and -1 each mean no, but beside each other they are two classes.
        own = {"x": f"{role}_number", "zero": f"any_{role}_zero"}
        beside_readings[own["zero"]] = self.in_any_row(sql("x = 0", **own))
        return [(sql("a OR (x = -1 AND zero = 1)", a=invalid, **own), unrecognised)]

    def _is_never_positive(self, role: str, named: tuple[str, ...], facts: Columns) -> exp.Expr:
        """Whether a column has no positives because `positive` seems not to match its values.

        A column without positives is accepted if both it and `positive` are spelt as yes or no.
        """

        def any_row(name: str, condition: exp.Expr) -> str:
            facts[f"any_{role}_{name}"] = self.in_any_row(condition)
            return f"any_{role}_{name}"

        foreign = negative = sql("x = 0", x=role)
        if any(map(spelling.is_binary, named)):
            binary = flag(spelling.is_outcome(role, ["yes", "no"]))
            foreign = sql("a AND b = 0", a=negative, b=binary)
        none = any_row("positive_or_invalid", sql("x <> 0", x=role))
        other = any_row("other", foreign)
        signs = [negative, sql("none_ = 0 AND other = 1", none_=none, other=other)]
        if role == "prediction" and self.question.outcomes.label:
            # Predictions are also accepted if the labels have the positive class and share a
            # spelling with them, since the model may just never predict that class.
            alike = sql("label_text = prediction_text OR label_number = prediction_number")
            in_labels = any_row("class_in_labels", spelling.is_outcome("label", named))
            as_label = any_row("as_label", sql("a AND b", a=negative, b=alike))
            signs.append(sql("a = 0 OR b = 0", a=in_labels, b=as_label))
        return joined("AND", signs)
