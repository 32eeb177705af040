"""Tells a period that is ageing out of the source from one whose rows were changed on purpose."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.spec import Spec
from fairsql.spec.calendar import period_holding
from fairsql.sql.core.expressions import all_of, sql, text
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.store.history import Sizes, loss, most_strays
from fairsql.store.warehouse import Warehouse


@dataclass(frozen=True)
class Oldest:
    """The first period that a scan found, where rows are stored for it too."""

    warehouse: Warehouse
    plan: Plan
    source: Source
    period: datetime.date
    stored: Sizes
    scanned: Sizes

    def refuse_rebuild(self, stored_spec: Spec) -> None:
        # Newer rows must not make up for lost ones, nor a narrower condition count as a loss.
        latest = self._latest(self.warehouse.table("tally"))
        is_same_time = stored_spec.time == self.plan.spec.time
        as_stored = self.plan.under(where=stored_spec.where, weight=None)
        try:
            with self.warehouse.database.attempt():
                now = self._count(as_stored, latest if is_same_time else None)
        except DataError:
            now = self.scanned[self.period]
        if now < self.stored[self.period] and not self._has_rows_before(self.period):
            raise loss(f"{self.period} has {now:,} of its {self.stored[self.period]:,} rows")

    def is_ageing(self, staged: exp.Table) -> bool:
        """Whether what is stored must be kept. An error if newer rows would be lost by that."""
        unit, before = self.plan.spec.period, self.stored[self.period]
        has_fewer = self.scanned[self.period] < before
        if unit == "day" or self._has_rows_before(self.period + datetime.timedelta(1)):
            has_later = max(filter(None, self.scanned)) > self.period
            return has_fewer and has_later and not self._has_rows_before(self.period)
        latest = self._latest(self.warehouse.table("tally"))
        if self._latest(staged) <= latest:
            return has_fewer
        if (left := self._count(self.plan, latest)) < before:
            raise DataError(
                f"the source has only {left:,} of the {before:,} rows stored for the {unit} of "
                f"{self.period}, and newer ones too: it keeps rows for less than a {unit}. Nothing "
                "was replaced. Store a shorter period, with --period day and another --into. If "
                "rows were deleted on purpose, use --full-refresh --drop-history."
            )
        return False

    def _latest(self, table: exp.Table) -> float:
        here = sql("period = x", x=text(str(self.period)))
        newest = exp.select("MAX(latest_time)").from_(table.copy()).where(here)
        return float(self.warehouse.fetch(newest)[0][0])

    def _rows(self, plan: Plan, column: str, until_second: float | None = None) -> exp.Select:
        row = SourceRow(plan, self.source)
        figures = row.figures()
        dated = sql("t IS NOT NULL", t=figures["seconds"])
        if until_second is not None:
            # A stored latest time leaves out what is dated in the future.
            now = plan.native(plan.dialect.now)
            dated = sql("t <= x OR t > now + 86400", t=figures["seconds"], x=until_second, now=now)
        counted = sql("w <> 0", w=figures["weight"]) if plan.spec.weight else None
        where = all_of(row.condition(None), dated, counted)
        return exp.select(column).from_(self.source.relation.copy()).where(where)

    def _has_rows_before(self, day: datetime.date) -> bool:
        earlier = self._rows(self.plan.under(since=None, until=day), "1 AS one")
        strays = most_strays(self.stored[self.period])
        found = exp.select("COUNT(*)").from_(earlier.limit(strays + 1).subquery("earlier"))
        return bool(self.warehouse.fetch(found)[0][0] > strays)

    def _count(self, plan: Plan, until_second: float | None = None) -> int:
        end = period_holding(self.period, plan.spec.period, back=-1)
        within = self._rows(plan.under(since=self.period, until=end), "COUNT(*)", until_second)
        return int(self.warehouse.fetch(within)[0][0])
