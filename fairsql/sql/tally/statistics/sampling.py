"""How many rows a cell has, what they weigh, and which bucket of people they are from."""

from __future__ import annotations

from typing import Any

from fairsql.plan import Question
from fairsql.plan.columns import Column
from fairsql.sql.tally import buckets
from fairsql.sql.tally.measures import N_ROWS, WEIGHTS, Measure
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tally.statistics.statistic import RowColumns, Statistic


class RowCounts(Statistic):
    @staticmethod
    def definition(question: Question) -> dict[str, Any]:
        rows, weight = question.rows, question.sampling.weight
        return {"table": rows.table, "query": rows.query, "where": rows.where, "weight": weight}

    def measures(self) -> list[Measure]:
        return [N_ROWS, *WEIGHTS] if self.question.sampling.weight else [N_ROWS]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        if name := self.question.sampling.weight:
            columns.figures["weight"] = row.number(name)
            row.note_unusable_weight(name)


class Buckets(Statistic):
    @property
    def is_used(self) -> bool:
        return bool(self.question.sampling.unit)

    @staticmethod
    def definition(question: Question) -> dict[str, Any]:
        return {"unit": question.sampling.unit}

    def key_columns(self) -> list[Column]:
        meaning = "0 to 31, from the MD5 of the person's id; -1 for none."
        return [Column("bucket", "integer", meaning)]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        plan, dialect, name = self.plan, self.plan.dialect, self.question.sampling.unit or ""
        is_text = name in row.source.text_columns
        as_text = dialect.text if is_text else dialect.group_text or dialect.text
        columns.figures["digest"] = plan.native(
            dialect.md5, plan.native(dialect.hashed_text or as_text, row.column(name))
        )
        columns.cells["bucket"] = plan.integer(buckets.of_digest("digest"))
