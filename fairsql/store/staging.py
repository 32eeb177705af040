"""A scan, held in a temporary table until it is known what it may take the place of."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from sqlglot import exp

from fairsql.errors import listing
from fairsql.run.column_kinds import naming_infinite_times
from fairsql.run.sizes import measured_cells, refuse_size
from fairsql.sources.duck import Duck
from fairsql.spec import Spec
from fairsql.sql.core.expressions import col, joined, one_of, sql, text, texts
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally.bounds import bounded_tally, limited_cells
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.sql.tally.source import Source
from fairsql.store import history
from fairsql.store.ageing import Oldest
from fairsql.store.warehouse import Warehouse

_STAGED = exp.table_("fairsql_staged")


def rescanned() -> exp.Expr:
    """The stored rows that the staged ones take the place of."""
    periods = exp.select("period_number").from_(_STAGED.copy())
    return exp.or_(col("period_number").isin(query=periods), sql("period IS NULL"))


@dataclass(frozen=True)
class Staging:
    warehouse: Warehouse
    plan: Plan
    source: Source
    write: Callable[[str], None]
    # In a dry run nothing is written, so nothing can be read back.
    is_dry: bool

    def scan(self, start: datetime.date | None) -> None:
        plan, warehouse = self.plan, self.warehouse
        columns = tally_kinds(plan) | {"oversized": "text"}
        # A pooled session outlives a run, and may still hold the last one's table.
        self.drop()
        self.write(warehouse.create(_STAGED, columns, temporary=True))
        with ExitStack() as stack:
            database, cells = warehouse.database, limited_cells(plan, self.source, start)
            stack.enter_context(naming_infinite_times(plan, database, self.source))
            if isinstance(database, Duck) and not self.is_dry:
                cells, _ = stack.enter_context(measured_cells(plan, database, cells))
            self.write(warehouse.insert(_STAGED, columns, bounded_tally(plan, cells)))
        largest = exp.select("MAX(oversized)").from_(_STAGED.copy())
        if not self.is_dry and (oversized := warehouse.fetch(largest)[0][0]):
            refuse_size(plan, oversized)

    def drop(self) -> None:
        self.write(self.warehouse.storage.drop_temporary.format(table=_STAGED.name))

    def discard(self, where: exp.Expr) -> None:
        statement = exp.delete(_STAGED.copy(), where)
        self.write(render(statement, self.warehouse.dialect, "materialize"))

    def sizes(self) -> history.Sizes:
        return self.warehouse.sizes(self.plan.spec, _STAGED)

    def _oldest(self, before: history.Sizes, scanned: history.Sizes, old: Spec) -> Oldest | None:
        first = history.oldest(before, scanned)
        if first and first in before and old.period == self.plan.spec.period:
            return Oldest(self.warehouse, self.plan, self.source, first, before, scanned)
        return None

    def check_rebuild(self, before: history.Sizes, old: Spec, *, may_lose: bool) -> list[str]:
        """Warnings, or an error if a full refresh would lose history."""
        spec, scanned = self.plan.spec, self.sizes()
        if not may_lose:
            history.refuse_loss(before, scanned, old.period, spec.period)
            if oldest := self._oldest(before, scanned, old):
                oldest.refuse_rebuild(old)
        return [*history.shrinkage(before, scanned)] if old.period == spec.period else []

    def protect(self, before: history.Sizes, start: datetime.date | None) -> Iterator[str]:
        """Keeps an incremental run from replacing what is ageing out, and gives warnings."""
        spec = self.plan.spec
        scanned = {p: n for p, n in self.sizes().items() if not (p and start and p < start)}
        oldest = self._oldest(before, scanned, spec)
        if oldest and oldest.is_ageing(_STAGED):
            first = oldest.period
            self.discard(sql("period = x", x=text(str(first))))
            yield (
                f"period {first} is the source's oldest and has fewer rows now, "
                f"{scanned[first]:,} of {before[first]:,}, as if ageing out. "
                "What is stored is kept."
            )
            scanned[first] = before[first]
        yield from history.shrinkage(before, scanned)
        if gone := history.vanished(spec, before, scanned, start):
            yield (
                f"the scan found no rows for {listing(map(str, gone), 5)}. What is stored for them "
                f"is kept. To remove it, run again with {history.restating(spec, gone)}"
            )

    def add_groupings(
        self, names: Sequence[str], before: history.Sizes, start: datetime.date
    ) -> None:
        """Gives stored periods before `start` the new groupings, and leaves all else in them."""
        whole = (
            [*filter(None, before)] if self.is_dry else history.still_whole(before, self.sizes())
        )
        if days := texts(str(period) for period in whole if period < start):
            self._insert(joined("AND", [one_of("attribute", texts(names)), one_of("period", days)]))
        self.discard(sql("period < x", x=text(str(start))))

    def differs(self, replaced: exp.Expr | None) -> bool:
        """Whether the scan found anything new. Floats added in another order are nothing new."""
        if self.is_dry:
            return True
        columns = tally_kinds(self.plan)
        keys = [name for name in columns if name not in merges(self.plan)]
        sums = [name for name in columns if name not in keys and columns[name] != "text"]
        old = exp.select(*columns, "-1 AS side").from_(self.warehouse.table("tally"))
        new = exp.select(*columns, "1 AS side").from_(_STAGED.copy())
        both = old.where(replaced).union(new, distinct=False).subquery("both_sides")
        unequal = (sql("ABS(SUM(side * x)) > 1e-13 * SUM(ABS(x))", x=col(name)) for name in sums)
        differing = exp.select("1").from_(both).group_by(*keys).having(joined("OR", unequal))
        return bool(self.warehouse.fetch(differing.limit(1)))

    def replace(self, replaced: exp.Expr | None) -> None:
        self.write(self.warehouse.delete("tally", replaced))
        self._insert(None)

    def _insert(self, where: exp.Expr | None) -> None:
        warehouse, columns = self.warehouse, tally_kinds(self.plan)
        staged = exp.select(*columns).from_(_STAGED.copy()).where(where)
        self.write(warehouse.insert(warehouse.table("tally"), columns, staged))
