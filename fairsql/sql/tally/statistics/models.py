"""The model that a cell is counted for, and the first model's decision on the same rows."""

from __future__ import annotations

from typing import Any

from fairsql.plan import Question
from fairsql.plan.columns import Column
from fairsql.plan.question import MODEL_KEY
from fairsql.sql.core.expressions import Columns, case, col, joined
from fairsql.sql.tally import each_model, spelling
from fairsql.sql.tally.attribute_texts import key_as_text
from fairsql.sql.tally.layout import FIRST_PREDICTION, FIRST_SCORE_CELL, LACKING_MODELS
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tally.statistics.statistic import RowColumns, Statistic


class ModelKeys(Statistic):
    @property
    def is_used(self) -> bool:
        return bool(self.question.models.named)

    @staticmethod
    def definition(question: Question) -> dict[str, Any]:
        # A list, since it matters which is first.
        each = question.models.named.items()
        return {"models": [{name: model.model_dump(exclude_none=True)} for name, model in each]}

    def key_columns(self) -> list[Column]:
        return [Column(MODEL_KEY, "text", "The model. Each of them counts every row.")]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        if each_model.figures(self.plan):
            columns.cells[each_model.NUMBER] = col(each_model.NUMBER)


class PairingKeys(Statistic):
    @property
    def is_used(self) -> bool:
        return bool(self.plan.layout.paired_by)

    def key_columns(self) -> list[Column]:
        name = self.plan.layout.paired_by or ""
        kind = "text" if name == FIRST_PREDICTION else "integer"
        return [Column(name, kind, "The same for the first model, by which changes are paired.")]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        if self.plan.layout.paired_by == FIRST_SCORE_CELL:
            cells = each_model.first_cells(self.plan)
            columns.cells[FIRST_SCORE_CELL] = cells.of(self.plan.dialect, col("score_1"))


class LackingModels(Statistic):
    """A model's output is its prediction column if it has one, and otherwise its score."""

    @property
    def is_used(self) -> bool:
        return self.plan.layout.marks_lacking_models

    def key_columns(self) -> list[Column]:
        meaning = "The sum of 1, 2, 4 and 8 for those of the models that lack an output."
        return [Column(LACKING_MODELS, "integer", meaning)]

    def _numbers(self) -> dict[int, str]:
        """By each model's bit: the scan's column for its output, if that is a number."""
        models, found = self.question.models, {}
        for i, model in enumerate(models.every):
            if not model.prediction:
                found[2**i] = models.key("score", i + 1)
            elif self.question.task.sums_outcomes:
                found[2**i] = f"number_{models.key('prediction', i + 1)}"
        return found

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        if numbers := self._numbers():
            bits = (case([(is_finite(col(name)), 0)], bit) for bit, name in numbers.items())
            columns.cells[LACKING_MODELS] = joined("+", bits)

    def texts(self, source: Source) -> Columns:
        """Predicted classes can be told to be missing only once they are text."""
        models, numbers = self.question.models, self._numbers()
        bits = [col(LACKING_MODELS)] if numbers else []
        for i, model in enumerate(models.every):
            if 2**i not in numbers:
                value = key_as_text(
                    self.plan, source, model.prediction, models.key("prediction", i + 1)
                )
                bits.append(case([(spelling.has_outcome(self.plan, value), 0)], 2**i))
        return {LACKING_MODELS: self.plan.integer(joined("+", bits))}

    def stand_ins(self) -> Columns:
        return {LACKING_MODELS: self.plan.integer(0)}
