"""The model that a cell is counted for, and the first model's decision on the same rows."""

from __future__ import annotations

from typing import Any

from fairsql.plan import Question
from fairsql.plan.columns import Column
from fairsql.plan.question import MODEL_KEY
from fairsql.sql.core.expressions import col
from fairsql.sql.tally import each_model
from fairsql.sql.tally.layout import FIRST_PREDICTION, FIRST_SCORE_CELL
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
