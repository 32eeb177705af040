"""Each row's period, and the earliest and latest times."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.columns import COMMON, Column
from fairsql.sql.core.expressions import Columns, col, flag, number, over, sql
from fairsql.sql.tally import periods
from fairsql.sql.tally.measures import EARLIEST, IS_BEHIND, KEPT_BECAUSE, LATEST, Measure
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tally.statistics.statistic import RowColumns, Statistic


def period_keys(question: Question) -> list[str]:
    """What tells a tally's periods apart, or without periods its rows that have a time."""
    if not question.timeline.column:
        return []
    return ["period_number" if question.period else "has_time"]


class Times(Statistic):
    @property
    def is_used(self) -> bool:
        return bool(self.question.timeline.column)

    @staticmethod
    def definition(question: Question) -> dict[str, Any]:
        own = question.timeline
        return {
            "time": own.column,
            "period": own.period,
            "time_format": own.time_format,
            "timezone": own.zone,
        }

    def key_columns(self) -> list[Column]:
        if not self.question.period:
            return [Column("has_time", "integer", "1 for rows with a time, 0 for those without.")]
        meaning = "Rises by one each period; -1000000 for no time."
        return [COMMON["period"], Column("period_number", "integer", meaning)]

    @property
    def _is_history(self) -> bool:
        return bool(self.plan.layout.is_stored and self.question.period)

    def measures(self) -> list[Measure]:
        return [LATEST, EARLIEST] if self._is_history else [LATEST]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        columns.figures["seconds"] = row.seconds()
        if self.question.period:
            day = periods.day_of_seconds(col("seconds"))
            columns.cells["period"] = periods.period_start(self.plan, day)
        else:
            columns.cells["has_time"] = flag(sql("seconds IS NOT NULL"))

    def rolled_up(self) -> Columns:
        if not self.question.period:
            return {}
        own = periods.number_of_start(self.plan, col("period"))
        own = sql("COALESCE(x, undated)", x=own, undated=periods.UNDATED)
        return {"period_number": self.plan.integer(own)}

    def stored_measures(self) -> list[Measure]:
        return [KEPT_BECAUSE, IS_BEHIND] if self._is_history else []

    def stored(self) -> Columns:
        """Stores times by period, since a cell's own time could identify a person's group."""
        plan, period = self.plan, period_keys(self.question)
        both = [over(x, period) for x in (periods.newest(plan), sql("MAX(latest_time)"))]
        found = {"latest_time": sql("COALESCE(xs)", xs=both)}
        if self.question.period:
            found["earliest_time"] = over(sql("MIN(earliest_time)"), period)
            found["kept_because"] = plan.native(plan.dialect.no_text)
            found["is_behind"] = plan.integer(0)
        return found

    def neutral(self) -> Columns:
        has_marks = IS_BEHIND in self.plan.layout.held
        return {} if has_marks else {"is_behind": number(0), "kept_because": exp.Null()}
