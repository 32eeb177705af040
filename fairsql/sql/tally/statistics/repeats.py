"""Under `expect.unique`, the rows that repeat another's key are counted apart."""

from __future__ import annotations

from sqlglot import exp

from fairsql.plan.columns import Column
from fairsql.sql.core.expressions import Columns, flag, node, number, order_by, sql
from fairsql.sql.tally import periods
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tally.statistics.statistic import RowColumns, Statistic

IS_REPEAT = "is_repeat"


class Repeats(Statistic):
    """It is no part of a tally's definition, so that it can be added to a stored history."""

    @property
    def is_used(self) -> bool:
        return bool(self.question.checklist.unique)

    def key_columns(self) -> list[Column]:
        meaning = "1 for rows with the same expect.unique as another that is 0."
        return [Column(IS_REPEAT, "integer", meaning)]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        plan, names = self.plan, self.question.checklist.unique
        keys = [plan.native(plan.dialect.exact, row.column(name)) for name in names]
        # A nightly run scans only some periods, and must find what an audit of them all would.
        if self.question.period:
            keys.append(periods.period_start(plan, periods.day_of_seconds(row.seconds())))
        keys = [node(key) for key in keys]
        nth = exp.Window(this=sql("ROW_NUMBER()"), partition_by=keys, order=order_by(keys[:1]))
        columns.keys[IS_REPEAT] = flag(sql("x > 1", x=nth))

    def neutral(self) -> Columns:
        return {} if self.is_used else {IS_REPEAT: number(0)}
