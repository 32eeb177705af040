"""A fetched tally in a private DuckDB, and views of it that answer narrower questions."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB
from fairsql.errors import DataError
from fairsql.metrics import Metric
from fairsql.plan import Question
from fairsql.run.local_database import TALLY, LocalDatabase, Record
from fairsql.run.sizes import n_distinct
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, all_of, case, col, flag, sql, text, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.operators import classify, suppress
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bands
from fairsql.sql.tally.measures import EXTREMES
from fairsql.sql.tally.roll_up import tally_kinds


@dataclass
class Tally:
    plan: Plan
    database: LocalDatabase
    relation: str = TALLY
    # The first period that was asked for. Any earlier ones serve only the checks.
    first_period: datetime.date | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (replace(self.plan), self.database, TALLY, self.first_period)

    @property
    def question(self) -> Question:
        return self.plan.question

    @property
    def metrics(self) -> list[Metric]:
        return self.plan.metrics

    @property
    def rows(self) -> Relation:
        if self.first_period is None:
            return self._every_row
        shown = sql("period >= x OR period IS NULL", x=text(str(self.first_period)))
        return self._every_row.extend("shown", "The periods that were asked for.", {}, where=shown)

    @property
    def cells(self) -> Relation:
        """The rows without those of the amounts' bands, so that each counts some source rows."""
        is_ordinary = bands.is_ordinary(self.plan)
        return self.rows.extend("ordinary", "", {}, where=is_ordinary) if is_ordinary else self.rows

    @property
    def _every_row(self) -> Relation:
        columns = [*tally_kinds(self.plan), *suppress.marks(self.plan)]
        columns += ["period_number"] if self.plan.pools_periods else []
        return pipeline.table(exp.table_(self.relation), columns)

    def under(self, question: Question) -> Self:
        """This tally under another question, which must need no counts that the tally lacks."""
        return replace(self, plan=self.plan.under(question))

    def narrowed(self, metrics: Sequence[Metric]) -> Self:
        """This tally with only these of its metrics."""
        return replace(self, plan=self.plan.narrowed(metric.name for metric in metrics))

    def widened(self, metrics: Sequence[Metric]) -> Self:
        """This tally with extra metrics, which are not counted among the audit's comparisons."""
        return replace(self, plan=replace(self.plan, also=tuple(metrics)))

    def _viewed(self, columns: Columns, where: exp.Expr | None = None) -> Self:
        rows = self.rows.extend("viewed", "Part of the tally.", columns, where=where)
        return replace(self, relation=self.database.view(rows), first_period=None)

    def pooled(self) -> Self:
        """The same counts, with all periods as one."""
        columns = {"has_time": flag(sql("period IS NOT NULL"))}
        if self.plan.suppression_applied:
            columns[suppress.MARK] = col(suppress.POOLED_MARK)
        has_periods = bool(self.question.period) or self.plan.pools_periods
        plan = replace(self.plan.under(self.question.pooled()), pools_periods=has_periods)
        return replace(self._viewed(columns), plan=plan)

    def in_spans(self, starts: Sequence[str]) -> Self:
        """The counts with each of these periods standing for those up to the next of them."""
        days = [sql("CAST(x AS DATE)", x=text(start)) for start in reversed(starts)]
        span = case((sql("period >= x", x=day), day) for day in days)
        return self._viewed({"period": span}, sql("period >= x", x=days[-1]))

    def within_score_cells(self, metrics: Sequence[Metric]) -> Self:
        """These metrics, standardised over the finest ranges of the score that the tally has."""
        keys = ["score_cell", *(["top_cell"] if self.plan.layout.tops else [])]
        stratum = sql("CONCAT_WS('&', xs)", xs=[*map(col, keys)])
        scored = self._viewed({"stratum": stratum}, sql("score_cell IS NOT NULL"))
        return scored.under(self.question.controlling_for_score().measuring_only(metrics))

    def slice(self, values: Sequence[str]) -> Self:
        """The counts for these values of `per`. The whole tally must have been validated."""
        pairs = zip(self.question.per_axes, values, strict=True)
        tests = (sql("a = b", a=axis.key, b=text(value)) for axis, value in pairs)
        return self._viewed({}, all_of(*tests)).under(self.question.without_per())

    @cached_property
    def of_models(self) -> dict[str, Self]:
        """Each model's counts, under a question about that model alone."""
        found, validated = {}, self.plan.validated
        for name in self.question.models.named:
            own = self._viewed({}, model_axis.is_among([name]))
            unscaled = ("",) if validated and name in validated.unscaled_models else ()
            plan = own.plan.under(self.question.of_model(name))
            plan = replace(
                plan, validated=validated and replace(validated, unscaled_models=unscaled)
            )
            found[name] = replace(own, plan=plan)
        return found

    @property
    def once(self) -> Self:
        """The first model's counts, which hold each of the source's rows only once."""
        return next(iter(self.of_models.values()), self)

    @cached_property
    def totals(self) -> Self:
        """The counts of all groups together."""
        return self._viewed({}, sql("attribute = '(all)'"))

    def query(self, rows: Relation, where: exp.Expr | None = None) -> list[Record]:
        return self.database.records(pipeline.select(rows, DUCKDB, rows.columns, where=where))

    def summary(self, columns: Columns, *keys: str, where: exp.Expr | None = None) -> list[Record]:
        """Aggregates of the tally's own rows, in order of the keys."""
        outputs = {key: col(key) for key in keys} | columns
        select = pipeline.select(self.cells, DUCKDB, outputs, where=where, order=keys)
        return self.database.records(select.group_by(*keys, copy=False))

    @cached_property
    def n_rows(self) -> int:
        [whole] = self.once.summary({"n": sql("SUM(n_rows)")}, where=sql("attribute = '(all)'"))
        return int(whole["n"] or 0)

    @cached_property
    def n_decisions(self) -> int:
        """The most thresholds or classes under which a row of the tally is counted."""
        question, n_found = self.question, 0
        if question.task.finds_classes:
            [found] = self.summary({role: n_distinct([role]) for role in question.class_roles})
            n_found = min(max(found.values()), limits.MAX_CLASSES)
        n_cuts = max(len(model.cuts) for model in question.models.every)
        return len(question.task.classes) + n_cuts + n_found

    def n_comparisons(self, n_groups: int) -> int:
        """The rows of `disparities`, if all the slices together have so many groups."""
        return n_groups * len(self.question.models.every) * self.n_decisions * len(self.metrics)

    def refuse_many_comparisons(self) -> None:
        sizes = {"n": n_distinct(["group_key", *self.plan.tally_slices])}
        [groups] = self.summary(sizes, where=sql("attribute <> '(all)'"))
        if (n := self.n_comparisons(groups["n"])) > limits.MAX_COMPARISONS:
            later = ", give a later --since" if self.question.period else ""
            raise DataError(
                f"the groups, slices and thresholds or classes give {n:,} comparisons, over the "
                f"limit of {limits.MAX_COMPARISONS:,}. Use fewer of any of them{later}, or select "
                "fewer metrics."
            )

    def distinct(self, *names: str) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.summary({}, *names)]

    def values(self, attribute: str) -> list[str]:
        """The values that an attribute takes, without NULL."""
        return [value for (value,) in self.distinct(self.plan.keys[attribute]) if value is not None]

    def slice_sizes(self) -> dict[tuple[str, ...], int]:
        """For each combination of `per` values, a size proportional to its rows that are shown."""
        keys = [axis.key for axis in self.question.per_axes]
        shown = sql("NOT x", x=suppress.is_hidden()) if self.plan.suppression_applied else None
        sizes = self.summary({"n": total("n_rows", shown)}, *keys)
        return {tuple(row[key] for key in keys): row["n"] for row in sizes}

    def period_sizes(self) -> list[Record]:
        """For each period, its number of rows `n`, and its `latest_time` in seconds."""
        sizes = {"n": total("n_rows"), "latest_time": sql("MAX(latest_time)")}
        dated = sql("attribute = '(all)' AND period IS NOT NULL")
        return self.once.summary(sizes, "period", where=dated)

    def score_cell_ranges(self) -> list[Record] | None:
        """The `low` and `high` score of each score cell, or None if the tally lacks them."""
        if EXTREMES[0] not in self.plan.layout.held:
            return None
        ends = {"low": sql("MIN(score_min)"), "high": sql("MAX(score_max)")}
        return self.summary(ends, "score_cell", where=sql("score_cell IS NOT NULL"))

    @property
    def has_unscaled_scores(self) -> bool:
        return bool(self.plan.validated and self.plan.validated.unscaled_models)

    @property
    def classes(self) -> list[str]:
        """The classes that the spec lists, or else those that were found in the data."""
        found = self.plan.validated and self.plan.validated.classes
        return list(self.question.task.classes or found or ())

    @property
    def has_missing_labels(self) -> bool:
        if not self.question.outcomes.label:
            return False
        cells, _ = classify.readings(self.plan, self.cells)
        unlabelled = pipeline.select(cells, DUCKDB, ["attribute"], where=sql("label IS NULL"))
        return bool(self.database.records(unlabelled.limit(1, copy=False)))

    @cached_property
    def has_hidden_groups(self) -> bool:
        """Whether `suppress_below` hides any group, in any slice or in all periods as one."""
        most = {mark: sql("MAX(x)", x=mark) for mark in suppress.marks(self.plan)}
        return bool(most) and any(self.summary(most)[0].values())
