"""The result tables of an audit, which embedded DuckDB derives from its tally."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB
from fairsql.errors import DataError
from fairsql.plan.tables import TABLES
from fairsql.plan.tolerances import Limit, limit_beside_baseline, tolerance_of
from fairsql.run.local_database import Record
from fairsql.run.tally import Tally
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import col, joined, one_of, sql, text, texts
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import PARTS, VALUES, VERDICTS, Derivation
from fairsql.sql.operators.label_coverage import IN_RANGE
from fairsql.sql.results import query_of
from fairsql.sql.results.ordering import group_order

if TYPE_CHECKING:
    import pandas as pd

# What `with_verdicts` adds to the columns of `disparities`.
OF_CHANCE = ("n_comparisons", "least_gap", "least_ratio")
_WORKING = "fairsql_"
REFERENCE_N = f"{_WORKING}reference_n"


@dataclass
class Results(Tally):
    """A tally with its result tables. Rows that several tables share are derived once.

    A record has each slice under its `Axis.name`, which is the same in every table. `frame`,
    `kinds` and `published` give a table as users get it, where a `per` column keeps its own name.
    """

    # Under multiclass, the one class whose rows `records` gives.
    shown_class: str | None = None

    def records(self, table: str) -> list[Record]:
        """A result table. It has no rows if the question lacks what it needs."""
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

    def published(self, table: str) -> list[Record]:
        names = list(self.kinds(table))
        return [dict(zip(names, row.values(), strict=True)) for row in self.records(table)]

    def frame(self, table: str) -> pd.DataFrame:
        """A copy of a result table. A shallow one is enough in pandas 3, which copies on write."""
        import pandas as pd

        if table not in self._frames:
            kinds = self.kinds(table)
            self._frames[table] = self.database.frame(self._select(table), kinds)
            self._frames[table].columns = pd.Index(kinds)
        return self._frames[table].copy(deep=pd.__version__.startswith("2."))

    def kinds(self, table: str) -> dict[str, str]:
        return TABLES[table].kinds(self.question)

    @cached_property
    def checks(self) -> list[Record]:
        """The `checks` table, plus the reference's denominator, which alerts quote."""
        select = self._select("checks", ["reference_n"])
        return self.database.records(select) if select else []

    def with_verdicts(
        self, *verdicts: str, table: str = "disparities", **values: str
    ) -> list[Record]:
        """The comparisons with these verdicts, and these values in other columns."""
        tests = (sql("a = b", a=name, b=text(value)) for name, value in values.items())
        return self.comparisons(joined("AND", [one_of("verdict", texts(verdicts)), *tests]), table)

    def comparisons(self, where: exp.Expr, table: str = "disparities") -> list[Record]:
        """Those that meet the condition. Fetching all can take far longer."""
        working = {name: col(name) for name in OF_CHANCE}
        derivation = self._derivation_for(table)
        select = query_of(self.question, table).select(derivation, working=working, as_records=True)
        return self.database.records(select.where(where, copy=False))

    @cached_property
    def like_for_like(self) -> Results:
        """These results under the limits that adjusted or paired gaps are held against."""
        return self.under(self.question.with_paired_limits()) if self.question.pair else self

    def verdict_counts(self) -> list[Record]:
        """The number `n` of comparisons, by attribute, metric, verdict and reason."""
        keys = ["attribute", "metric", "verdict", "reason"]
        outputs = {key: col(key) for key in keys} | {"n": sql("COUNT(*)")}
        select = pipeline.select(self._derivation.through(VERDICTS), DUCKDB, outputs, order=keys)
        return self.database.records(select.group_by(*keys, copy=False))

    def has_fails(self) -> bool:
        """Whether a comparison fails, in any slice, in all periods as one, or in a check."""
        pooled = [self.pooled()] if self.question.period else []
        if any(each.metrics and each.with_verdicts("fail") for each in (self, *pooled)):
            return True
        others = (*self.records("adjusted"), *self.records("pairs"), *self.checks)
        return any(row["verdict"] == "fail" for row in others)

    def with_working(self, table: str, columns: Sequence[str]) -> list[tuple[Record, Record]]:
        """Each row of a table as a pair: its slice columns, and its other columns.

        The second also has `columns`, which are intermediate columns that the table leaves out.
        """
        select, slices = self._select(table, columns), self.question.slice_names
        return [
            (
                {name: row[name] for name in slices},
                {key.removeprefix(_WORKING): x for key, x in row.items() if key not in slices},
            )
            for row in (self.database.records(select) if select else ())
        ]

    def limits(self, row: Record, check_name: str | None = None) -> list[Limit]:
        """The limits that a row of `disparities`, or of the named check, was judged against."""
        check = next((c for c in self.question.checklist.runnable if c.name == check_name), None)
        metrics = [*(check.judged if check else ()), *self.metrics]
        metric = next(each for each in metrics if each.name == row["metric"])
        usual = tolerance_of(check.rules if check else self.question.rules, metric)
        if check and check.baseline and usual.limits:
            return [limit_beside_baseline(check, metric, row["baseline_gap"])]
        expected = row.get("expected") if self.question.covariates else None
        return usual.limits_of(
            metric, row if expected is None else row | {"reference_value": expected}
        )

    def facts(self, name: str) -> list[Any]:
        """The value of an intermediate column of the derivation, for each slice in order."""
        parts, slices = self._of_totals._derivation.through(PARTS), self.plan.slices
        found = self._distinct(parts, [*slices, name], sql("attribute = '(all)'"), order=slices)
        return [row[name] for row in found]

    def has_unlabelled_range(self) -> list[bool]:
        """For each slice, whether some range of the scores lacks labels."""
        return list(map(any, zip(*map(self.facts, IN_RANGE.values()), strict=True)))

    def of_totals(self, names: Sequence[str]) -> list[Record]:
        """For each slice, these intermediate columns from its row for all groups together."""
        assert not self.plan.suppression_applied, "working columns are not kept from a hidden group"
        columns = {axis.name: col(axis.key) for axis in self.question.axes}
        columns |= {name: col(name) for name in names}
        outputs = {exp.to_identifier(name, quoted=True): x for name, x in columns.items()}
        rows, order = self._of_totals._derivation.through(VALUES), group_order(self.plan)
        where = sql("attribute = '(all)' AND side = 'group'")
        return self.database.records(
            pipeline.select(rows, DUCKDB, outputs, where=where, order=order)
        )

    @property
    def _of_totals(self) -> Results:
        # With many slices, deriving every group's rows for the sake of the totals costs far more.
        return self.totals if self.plan.tally_slices else self

    def of_tops(self, names: Sequence[str]) -> dict[str, list[Record]]:
        """The rows of `of_totals`, by top. With only one top, they have no `top` column."""
        tops = self.question.tops
        rows = self.of_totals(names) if tops else []
        return {top: [row for row in rows if len(tops) == 1 or row["top"] == top] for top in tops}

    def reference_keys(self) -> set[str]:
        """The groups that are a reference for any metric, in any slice."""
        rows, marked = self._derivation.through(VERDICTS), sql("verdict = 'reference'")
        return {row["group_key"] for row in self._distinct(rows, ["group_key"], marked)}

    def small_groups(self, table: str) -> list[Record]:
        """The groups that `min_share` keeps out of a table of comparisons, in any slice."""
        derivation, names = self._derivation_for(table), ["attribute", "group_name", "group_key"]
        names = ["check_name", *names] if derivation.plan.checks else names
        is_small = sql(
            "has_share = 0 AND has_rows = 1 AND periods_ago = 0 AND n_hidden = 0"
            " AND is_background = 0"
        )
        return self._distinct(derivation.through(PARTS), names, is_small, order=names)

    def attributes_with_unknowns(self) -> set[str]:
        """The attributes that have rows whose group is not known, and so is not compared."""
        if not (self.question.membership.unknown or self.question.membership.listed):
            return set()
        rows, is_unknown = self._derivation.through(PARTS), sql("is_known = 0 AND side = 'group'")
        return {row["attribute"] for row in self._distinct(rows, ["attribute"], is_unknown)}

    @property
    def n_stratum_rows(self) -> int:
        """An upper bound on the rows of `drivers`, which lists every stratum for every group."""
        sizes = {name: sql("COUNT(DISTINCT x)", x=name) for name in ("group_key", "stratum")}
        each = self.summary(sizes, *self.plan.tally_slices, "attribute")
        repeats = math.prod(len(axis.values) or 1 for axis in self.question.axes)
        return sum(r["group_key"] * r["stratum"] for r in each) * repeats * len(self.metrics)

    def _distinct(
        self, rows: Relation, names: list[str], where: exp.Expr, order: Sequence[str] = ()
    ) -> list[Record]:
        select = pipeline.select(rows, DUCKDB, names, where=where, order=order)
        return self.database.records(select.distinct(copy=False))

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
        own = query_of(self.question, table).narrowed(self.plan)
        has_strata = table == "drivers" and self.question.control
        if has_strata and (n_rows := self.n_stratum_rows) > limits.MAX_COMPARISONS:
            raise DataError(
                f"the {table} table would have up to {n_rows:,} rows, over the limit of "
                f"{limits.MAX_COMPARISONS:,}. Use fewer strata or groups, or select fewer metrics."
            )
        # The cached rows have every metric, so a table that needs only some can reuse them.
        if self.plan.covers(own):
            return self._derivation
        return Derivation(own, self._every_row if own.checks else self.rows)

    def _select(self, table: str, working: Sequence[str] = ()) -> exp.Select | None:
        if TABLES[table].missing_requirement(self.question):
            return None
        # Any other tally was held to this limit when it was fetched.
        if table == "disparities" and self.plan.layout.is_stored:
            self.refuse_many_comparisons()
        more = {_WORKING + name: col(name) for name in working}
        return query_of(self.question, table).select(
            self._derivation_for(table), working=more, as_records=True
        )
