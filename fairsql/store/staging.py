"""Holds a scan in a temporary table, until it is known which stored periods it may replace."""

from __future__ import annotations

import datetime
from contextlib import ExitStack
from dataclasses import replace

from sqlglot import exp

from fairsql.run.column_kinds import naming_infinite_times
from fairsql.run.sizes import measured_cells, refuse_size
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import all_of, col, joined, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally.bounds import bounded_tally, limited_cells
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.sql.tally.source import Source
from fairsql.store.intersection import is_of_listed
from fairsql.store.tables import INTERSECTION
from fairsql.store.warehouse import Warehouse, as_date
from fairsql.store.writer import Writer


class Staging:
    def __init__(
        self, warehouse: Warehouse, write: Writer, plan: Plan, database: Database, source: Source
    ) -> None:
        """Scans the source in that database, within the bounds of the plan's question."""
        self._warehouse, self._write, self.plan = warehouse, write, plan
        self._kinds = tally_kinds(plan)
        columns = self._kinds | {"oversized": "text"}
        with ExitStack() as stack:
            scanning = replace(plan, dialect=database.dialect)
            cells = limited_cells(scanning, source)
            stack.enter_context(naming_infinite_times(scanning, database, source))
            if isinstance(database, Duck) and not write.is_dry:
                cells, _ = stack.enter_context(measured_cells(scanning, database, cells))
            tally = bounded_tally(scanning, cells)
            if database is warehouse.database:
                self.table = write.temporary("staged", columns, tally)
            else:
                self.table = write.temporary("staged", columns)
                statement = render(tally, database.dialect, "the scan, which the source runs")
                write.statements.append(statement)
                write.load(self.table, columns, [] if write.is_dry else database.fetch(statement))
        largest = exp.select("MAX(oversized)").from_(self.table.copy())
        if not write.is_dry and (oversized := warehouse.fetch(largest)[0][0]):
            refuse_size(plan, oversized)

    @property
    def rows(self) -> Relation:
        return pipeline.table(self.table, self._kinds)

    def drop(self) -> None:
        self._write.drop(self.table)

    def _parts(self) -> dict[str, exp.Expr | None]:
        """The stored tables that the scan fills, each with the condition for its rows."""
        if not self.plan.has_intersection:
            return {"tally": None}
        is_listed = is_of_listed(self.plan.question)
        return {"tally": is_listed, INTERSECTION: sql("NOT x", x=is_listed)}

    def differing(self, replaced: exp.Expr | None) -> dict[str, set[datetime.date | None]]:
        """For each table, the periods in which the scan differs from what is stored."""
        return {part: self._differing(part, own, replaced) for part, own in self._parts().items()}

    def _differing(
        self, part: str, own: exp.Expr | None, replaced: exp.Expr | None
    ) -> set[datetime.date | None]:
        """The periods that differ. Sums of floats depend on their order, so get a tolerance."""
        keys = [name for name in self._kinds if name not in merges(self.plan)]
        sums = [name for name, kind in self._kinds.items() if name not in keys and kind != "text"]
        # A period of format 1 has no earliest_time, and is_behind is not counted from the rows.
        sums = [name for name in sums if name not in ("earliest_time", "is_behind")]
        old = exp.select(*self._kinds, "-1 AS side").from_(self._warehouse.table(part))
        new = exp.select(*self._kinds, "1 AS side").from_(self.table.copy())
        both = old.where(replaced).union(new.where(all_of(own, replaced)), distinct=False)
        unequal = (sql("ABS(SUM(side * x)) > 1e-13 * SUM(ABS(x))", x=col(name)) for name in sums)
        differing = exp.select("period" if self.plan.question.period else "NULL").distinct()
        differing = differing.from_(both.subquery("both_sides")).group_by(*keys)
        found = self._warehouse.fetch(differing.having(joined("OR", unequal)))
        return {period and as_date(period) for (period,) in found}

    def replace(self, replaced: exp.Expr | None) -> None:
        """Replaces the stored rows that meet the condition with the staged rows that meet it."""
        warehouse = self._warehouse
        for part, own in self._parts().items():
            self._write(warehouse.delete(part, replaced))
            staged = exp.select(*self._kinds).from_(self.table.copy()).where(all_of(own, replaced))
            self._write(warehouse.insert(warehouse.table(part), self._kinds, staged))
