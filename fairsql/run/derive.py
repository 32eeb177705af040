"""A fetched tally, and the result tables that embedded DuckDB derives from it."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB
from fairsql.errors import DataError
from fairsql.run.local_database import TALLY, LocalDatabase, Record
from fairsql.spec import Spec, models, resolve
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, all_of, col, flag, one_of, sql, text, texts
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, hiding, outcomes
from fairsql.sql.plan import Plan
from fairsql.sql.results import TABLES
from fairsql.sql.results.table import group_order, own_side
from fairsql.sql.tally.roll_up import tally_kinds

if TYPE_CHECKING:
    import pandas as pd

_WORKING = "fairsql_"
REFERENCE_N = f"{_WORKING}reference_n"


@dataclass
class Tally:
    """The rows that several tables rest on are derived once, when the first is wanted."""

    plan: Plan
    database: LocalDatabase
    relation: str = TALLY
    # Earlier periods are there only for the checks, as a baseline.
    first_period: datetime.date | None = None
    # Under multiclass, the one class whose rows `records` gives.
    shown_class: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (replace(self.plan), self.database, TALLY, self.first_period)

    @property
    def spec(self) -> Spec:
        return self.plan.spec

    @property
    def rows(self) -> Rows:
        if self.first_period is None:
            return self._every_row
        shown = sql("period >= x OR period IS NULL", x=text(str(self.first_period)))
        return self._every_row.extend("shown", "The periods that were asked for.", {}, where=shown)

    @property
    def _every_row(self) -> Rows:
        marks = [hiding.MARK, *[hiding.POOLED_MARK] * bool(self.spec.period)] * self.plan.is_marked
        return pipeline.table(exp.table_(self.relation), [*tally_kinds(self.plan), *marks])

    def under(self, **fields: Any) -> Tally:
        """The same counts under a spec that needs no others."""
        return replace(self, plan=self.plan.under(**fields))

    def _viewed(self, columns: Columns, where: exp.Expr | None = None) -> Tally:
        rows = self.rows.extend("viewed", "Part of the tally.", columns, where=where)
        view = self.database.keep(rows, "VIEW").source
        assert isinstance(view, exp.Table)
        return replace(self, relation=view.name, first_period=None)

    def pooled(self) -> Tally:
        """The same counts, with all periods as one."""
        columns = {"has_time": flag(sql("period IS NOT NULL"))}
        columns |= {hiding.MARK: col(hiding.POOLED_MARK)} if self.plan.is_marked else {}
        return self._viewed(columns).under(period=None)

    def slice(self, values: Sequence[str]) -> Tally:
        """The counts for these values of `per`, from a tally that was found sound as a whole."""
        pairs = zip(self.spec.per, values, strict=True)
        tests = (sql("a = b", a=self.plan.keys[name], b=text(value)) for name, value in pairs)
        return self._viewed({}, all_of(*tests)).under(per=())

    @cached_property
    def of_models(self) -> dict[str, Tally]:
        """Each model's counts, under a spec of that model alone."""
        found = {}
        for name in self.spec.models:
            own = self._viewed({}, model_axis.is_among([name]))
            own = own.under(**models.alone(self.spec, name))
            is_unscaled = self.plan.known_unscaled and name in self.plan.unscaled_models
            found[name] = replace(own, plan=replace(own.plan, known_unscaled=is_unscaled))
        return found

    @property
    def once(self) -> Tally:
        """Counts that hold each of the source's rows once."""
        return next(iter(self.of_models.values()), self)

    @cached_property
    def totals(self) -> Tally:
        """The counts of all groups together."""
        return self._viewed({}, sql("attribute = '(all)'"))

    def query(self, rows: Rows, where: exp.Expr | None = None) -> list[Record]:
        return self.database.records(rows.select(DUCKDB, rows.columns, where=where))

    def summary(self, columns: Columns, *keys: str, where: exp.Expr | None = None) -> list[Record]:
        """Aggregates of the tally's own rows, in order of the keys."""
        select = self.rows.select(
            DUCKDB, {key: col(key) for key in keys} | columns, where=where, order=keys
        )
        return self.database.records(select.group_by(*keys, copy=False))

    @cached_property
    def n_rows(self) -> int:
        [total] = self.once.summary({"n": sql("SUM(n_rows)")}, where=sql("attribute = '(all)'"))
        return int(total["n"] or 0)

    def distinct(self, *names: str) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.summary({}, *names)]

    def values(self, attribute: str) -> list[str]:
        """The values that an attribute takes, without NULL."""
        return [value for (value,) in self.distinct(self.plan.keys[attribute]) if value is not None]

    @property
    def has_missing_labels(self) -> bool:
        if not self.spec.label:
            return False
        cells, _ = outcomes.readings(self.plan, self.rows)
        unlabelled = cells.select(DUCKDB, ["attribute"], where=sql("label IS NULL"))
        return bool(self.database.records(unlabelled.limit(1, copy=False)))

    @cached_property
    def has_hidden_groups(self) -> bool:
        """Whether `suppress_below` hides any group, in any slice or in all periods as one."""
        if not self.plan.is_marked:
            return False
        marks = [hiding.MARK, hiding.POOLED_MARK] if self.spec.period else [hiding.MARK]
        [most] = self.summary({mark: sql("MAX(x)", x=mark) for mark in marks})
        return any(most.values())

    def facts(self, name: str) -> list[Any]:
        """A working column's value for each slice, or none if nothing needs that column."""
        # With many slices, deriving every group's rows for the sake of the totals costs far more.
        parts = (self.totals if self.plan.tally_slices else self)._derivation.parts
        if name not in parts:
            return []
        totals = parts.select(DUCKDB, [*self.plan.slices, name], where=sql("attribute = '(all)'"))
        return [row[name] for row in self.database.records(totals.distinct(copy=False))]

    def of_totals(self, names: Sequence[str]) -> list[Record]:
        """Each slice, with working columns of its total's row."""
        tally = self.totals if self.plan.tally_slices else self
        assert not self.plan.is_marked, "working columns are not kept from a hidden group"
        columns = {axis.name: col(axis.key) for axis in self.plan.axes} | {n: col(n) for n in names}
        outputs = {exp.to_identifier(name, quoted=True): x for name, x in columns.items()}
        where = own_side(self.plan, sql("attribute = '(all)'"))
        select = tally._derivation.groups.select(
            DUCKDB, outputs, where=where, order=group_order(self.plan)
        )
        return self.database.records(select)

    def of_tops(self, names: Sequence[str]) -> dict[str, list[Record]]:
        """For each top, its rows among `of_totals`. A single top is no slice, and has them all."""
        tops = resolve.tops(self.spec)
        rows = self.of_totals(names) if tops else []
        return {top: [row for row in rows if len(tops) == 1 or row["top"] == top] for top in tops}

    def reference_keys(self) -> set[str]:
        """The groups that are a reference for any metric, in any slice."""
        marked = sql("verdict = 'reference'")
        keys = self._derivation.verdicts.select(DUCKDB, ["group_key"], where=marked)
        return {row["group_key"] for row in self.database.records(keys.distinct(copy=False))}

    def small_groups(self, table: str) -> list[Record]:
        """The groups that `min_share` keeps out of a table of comparisons, in any slice."""
        parts = self._derivation_for(table).parts
        names = [n for n in ("check_name", "attribute", "group_name", "group_key") if n in parts]
        is_small = sql("has_share = 0" + " AND periods_ago = 0" * ("periods_ago" in parts))
        if self.plan.is_marked:
            is_small = sql("a AND NOT b", a=is_small, b=hiding.is_hidden())
        select = parts.select(DUCKDB, names, where=is_small, order=names)
        return self.database.records(select.distinct(copy=False))

    def compares_groups(self) -> bool:
        """Whether any group was judged against another, or by itself if no metric compares."""
        metrics = [metric for metric in self.plan.metrics if metric.is_compared]
        compared = [text(metric.name) for metric in metrics or self.plan.metrics]
        judged = sql("verdict NOT IN ('undefined', 'reference') AND metric IN (xs)", xs=compared)
        select = self._derivation.verdicts.select(DUCKDB, ["metric"], where=judged)
        return bool(compared and self.database.records(select.limit(1, copy=False)))

    def records(self, table: str) -> list[Record]:
        """A result table. It has no rows if the spec lacks what it needs."""
        if table == "checks" and table not in self._records:
            self._records[table] = [
                {k: row[k] for k in row if k != REFERENCE_N} for row in self.checks
            ]
        if table not in self._records:
            select = self._select(table)
            rows = self.database.records(select) if select else []
            if shown := self.shown_class:
                rows = [row for row in rows if row.get("class", shown) == shown]
            self._records[table] = rows
        return self._records[table]

    @cached_property
    def checks(self) -> list[Record]:
        """That table, with the reference's denominator, which an alert gives too."""
        table, working = TABLES["checks"], {REFERENCE_N: col("reference_n")}
        if table.lacks(self.spec):
            return []
        return self.database.records(table.select(self._derivation_for("checks"), working=working))

    def with_working(self, name: str, columns: Sequence[str]) -> list[tuple[Record, Record]]:
        """Each row of a table: its slice, and the rest with any of these working columns.

        They are kept apart, since a `per` column may have any name.
        """
        table, derived = TABLES[name], self._derivation_for(name)
        rows, slices = table.query(derived).rows, [axis.name for axis in self.plan.axes]
        working = {_WORKING + column: col(column) for column in columns if column in rows}
        found = []
        for row in self.database.records(table.select(derived, working=working)):
            place = dict(zip(slices, row.values(), strict=False))
            rest = [*row.items()][len(slices) :]
            found.append((place, {key.removeprefix(_WORKING): x for key, x in rest}))
        return found

    @property
    def n_stratum_rows(self) -> int:
        """At most so many are in `drivers`, where a group also has the strata that it lacks."""
        sizes = {name: sql("COUNT(DISTINCT x)", x=name) for name in ("group_key", "stratum")}
        each = self.summary(sizes, *self.plan.tally_slices, "attribute")
        repeats = math.prod(len(axis.values) or 1 for axis in self.plan.axes)
        return sum(r["group_key"] * r["stratum"] for r in each) * repeats * len(self.plan.metrics)

    def with_verdicts(self, *verdicts: str) -> list[Record]:
        """Those rows of `disparities`. With many periods, the others are most of the work."""
        select = self._select("disparities")
        assert select is not None
        return self.database.records(select.where(one_of("verdict", texts(verdicts)), copy=False))

    def frame(self, table: str) -> pd.DataFrame:
        """A frame of the caller's own. From version 3, pandas copies it if it is changed."""
        import pandas as pd

        if table not in self._frames:
            self._frames[table] = self.database.frame(self._select(table), self.kinds(table))
        return self._frames[table].copy(deep=pd.__version__.startswith("2."))

    def kinds(self, table: str) -> dict[str, str]:
        return TABLES[table].kinds(self.spec)

    @cached_property
    def _records(self) -> dict[str, list[Record]]:
        return {}

    @cached_property
    def _frames(self) -> dict[str, pd.DataFrame]:
        return {}

    @cached_property
    def _derivation(self) -> Derivation:
        return Derivation(self.plan, self.rows, self.database.keep)

    def _derivation_for(self, table: str) -> Derivation:
        own = TABLES[table].narrowed(self.plan)
        # The rows that are kept have every metric, so a table that only wants fewer can use them.
        is_shared = self.plan.covers(own)
        if own.has_every_stratum and (n_rows := self.n_stratum_rows) > limits.MAX_COMPARISONS:
            raise DataError(
                f"the {table} table would have up to {n_rows:,} rows, over the limit of "
                f"{limits.MAX_COMPARISONS:,}. Use fewer strata or groups, or select fewer metrics."
            )
        rows = self._every_row if own.checks else self.rows
        return self._derivation if is_shared else Derivation(own, rows)

    def _select(self, name: str) -> exp.Select | None:
        table = TABLES[name]
        return None if table.lacks(self.spec) else table.select(self._derivation_for(name))
