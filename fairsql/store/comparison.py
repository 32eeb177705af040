"""Compares a scan with the stored tally, to decide which stored periods the scan may replace.

The decisions stay in the warehouse, so that the statements of a dry run obey the rule too.
"""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, col, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.history import contents, rule
from fairsql.sql.plan import Plan
from fairsql.store.scope import Scope
from fairsql.store.warehouse import Warehouse, as_date
from fairsql.store.writer import Writer

_KINDS = {
    "period": "date",
    "period_number": "integer",
    "rows_before": "integer",
    "rows_now": "integer",
    "was_kept": "text",
    "kept_because": "text",
    "is_behind": "integer",
}


@dataclass(frozen=True)
class ComparedPeriod:
    start: datetime.date | None
    rows_before: int
    rows_now: int
    # Why an earlier run kept the stored period in place of its scan, and why this run does.
    was_kept: str | None = None
    kept_because: str | None = None
    is_behind: bool = False


def side(name: str, plan: Plan, tally: Relation, where: exp.Expr) -> tuple[Relation, Columns]:
    """The rows of a tally that meet the condition, with the columns that the rule reads."""
    kept = ["period", *contents.cell_keys(plan), "n_rows", "earliest_time", "latest_time"]
    columns = {
        name: col(name) for name in (*kept, *contents.magnitudes(plan), "kept_because", "is_behind")
    }
    rows = tally.extend(name, "The periods to compare.", {}, where=where, merging="merge")
    return rows, columns | contents.columns(plan) | {"side": text(name)}


class ScanComparison:
    def __init__(
        self,
        warehouse: Warehouse,
        write: Writer,
        plan: Plan,
        sides: Sequence[tuple[Relation, Columns]],
        scope: Scope,
        *,
        may_erase: bool,
    ) -> None:
        """Periods outside the scope are never replaced. They only help to judge the others."""
        self._warehouse, self._write = warehouse, write
        self._table = write.temporary("periods", _KINDS)
        both = pipeline.union("both_sides", "What is stored, and what was just counted.", sides)
        is_restating = sql("1 = 1" if may_erase else "1 = 0")
        groups = rule.by_group(plan, rule.with_new_rows(plan, both))
        judged = rule.judged(plan, groups, is_restating, reaches_present=scope.reaches_present)
        columns = {name: sql("MAX(x)", x=name) for name in ("rows_before", "rows_now")}
        columns["was_kept"] = sql("MAX(kept_because)")
        columns |= {name: sql("MAX(x)", x=value) for name, value in rule.marks(plan).items()}
        rows = judged.aggregate(
            "decisions", "A row for each.", ["period", "period_number"], columns
        )
        decisions = pipeline.select(rows, plan.dialect, [*_KINDS], where=scope.rows)
        write(warehouse.insert(self._table, _KINDS, decisions))

    @cached_property
    def periods(self) -> list[ComparedPeriod]:
        """The compared periods in order, with the undated rows first. A dry run has none."""
        names = [name for name in _KINDS if name != "period_number"]
        select = exp.select(*names).from_(self._table.copy()).order_by("period_number")
        found = [] if self._write.is_dry else self._warehouse.fetch(select)
        return [ComparedPeriod(day and as_date(day), *figures) for day, *figures in found]

    def _among(self, condition: str) -> exp.Expr:
        numbers = exp.select("period_number").from_(self._table.copy()).where(sql(condition))
        return col("period_number").isin(query=numbers)

    @property
    def replaced(self) -> exp.Expr:
        """The condition that picks a tally's rows in the periods that the scan replaces."""
        return self._among("kept_because IS NULL")

    def mark(self) -> None:
        """Record in the tally why each period was kept, so that later runs come back to it."""
        tally = self._warehouse.table("tally")
        own = exp.column("period_number", table=tally.this.copy())
        theirs = exp.column("period_number", table=self._table.this.copy())
        values = {
            name: exp.select(exp.column(name, table=self._table.this.copy()))
            .from_(self._table.copy())
            .where(own.copy().eq(theirs.copy()))
            .subquery()
            for name in ("kept_because", "is_behind")
        }
        marked = self._among("kept_because IS NOT NULL OR was_kept IS NOT NULL")
        self._write(self._warehouse.update("tally", dict(values), marked))

    def drop(self) -> None:
        self._write.drop(self._table)
