"""The finest cells of a tally: the rows that agree in their slice and in every attribute."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from fairsql.plan import Question
from fairsql.run.local_database import Record
from fairsql.run.results import Results
from fairsql.run.suppression.populations import Population
from fairsql.run.suppression.solver import Numbers
from fairsql.spec.resolve import grouping_name
from fairsql.sql.core.expressions import Columns, col, flag, sql, text, total
from fairsql.sql.estimators import estimators_of
from fairsql.sql.estimators.amount import AmountMean
from fairsql.sql.estimators.sampling import design_of
from fairsql.sql.operators import classify, decide
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import N_BUCKETS

ALL_ROWS, DECIDED = "rows", "rows with a prediction"
_UNDECIDED = "rows without a prediction"
# Stands in for a period, and means all the periods pooled.
POOLED = "(pooled)"


class SlicedGroup(NamedTuple):
    """One group in one slice, which is hidden or shown as a whole."""

    period: str | None
    per: tuple[Hashable, ...]
    attribute: str
    key: str


def group_of(results: Results, rows: Iterable[Record]) -> Iterator[tuple[Record, SlicedGroup]]:
    """Each row of a result table, with its group."""
    per = [axis.name for axis in results.question.per_axes]
    for row in rows:
        period = row["period"] if results.question.period else None
        yield (
            row,
            SlicedGroup(period, tuple(row[n] for n in per), row["attribute"], row["group_key"]),
        )


@dataclass(frozen=True)
class OutcomeCounts:
    """Each cell's rows that have one outcome, such as a false positive."""

    counts: Numbers
    # Whether a count of 0 discloses something. "Nobody in the group was hired" does, and "nobody
    # in it lacks a label" does not.
    is_telling: bool
    # Whether only a row with a prediction can have it.
    needs_prediction: bool


class FinestCells:
    """The finest cells, with each one's rows in every population and with every outcome."""

    def __init__(self, results: Results) -> None:
        plan = results.plan
        self.columns = [
            *plan.tally_slices,
            *map(plan.keys.__getitem__, plan.question.membership.finest_grouping),
        ]
        rows = decide.at_cuts(plan, classify.classify(plan, results.rows))
        kinds, counted = _kinds(plan.question), dict(_populations(plan))
        finest = sql(
            "attribute = x", x=text(grouping_name(plan.question.membership.finest_grouping))
        )
        rows = rows.extend("finest", "The cells, with their outcomes.", kinds, where=finest)
        sums = {f"size_{i}": value for i, value in enumerate(counted.values())}
        self._has_buckets = bool(plan.question.sampling.unit)
        keys = [*self.columns, *kinds, *(["bucket"] if self._has_buckets else [])]
        # Sorted, since a sum of fractional weights depends on its order.
        found = results.query(rows.aggregate("sizes", "Each cell's sizes.", keys, sums))
        self._found = sorted(found, key=lambda row: repr([row[name] for name in keys]))

        distinct = sorted({self._key(row) for row in self._found}, key=repr)
        self.values = [dict(zip(self.columns, key, strict=True)) for key in distinct]
        self._places = {key: i for i, key in enumerate(distinct)}
        # For each set of rows that some figure is computed from, its size in each cell. The keys
        # are the names that messages use.
        self.populations = {
            name: self._population(size) for name, size in zip(counted, sums, strict=True)
        }
        # No figure rests on the rows without a prediction, so a few of them need not hide a group.
        self.undecided = self.populations.pop(_UNDECIDED, None)
        self.outcomes = list(self._outcomes(plan, list(kinds)))

    def _key(self, row: Record) -> tuple[Hashable, ...]:
        return tuple(row[name] for name in self.columns)

    def _summed(self, rows: list[Record], column: str) -> Numbers:
        places = [self._places[self._key(row)] for row in rows]
        return np.bincount(places, [row[column] for row in rows], len(self.values)).astype(float)

    def _population(self, column: str) -> Population:
        buckets = None
        if self._has_buckets:
            buckets = np.zeros((len(self.values), N_BUCKETS + 1), bool)
            for row in self._found:
                # Rows without an id have the bucket -1, which is the last.
                buckets[self._places[self._key(row)], row["bucket"]] |= row[column] > 0
        return Population(self._summed(self._found, column), buckets)

    def _outcomes(self, plan: Plan, kinds: list[str]) -> Iterator[OutcomeCounts]:
        # Each side of the decision is an outcome too, where labels are missing on it.
        for columns in filter(None, [kinds, [k for k in kinds if k == "prediction_kind"]]):
            alike = defaultdict(list)
            for row in self._found:
                alike[tuple(row[name] for name in columns)].append(row)
            for kind in sorted(alike, key=repr):
                is_telling = not plan.question.task.sums_outcomes and None not in kind
                prediction = dict(zip(columns, kind, strict=True)).get("prediction_kind")
                counts = self._summed(alike[kind], "size_0")
                yield OutcomeCounts(counts, is_telling, needs_prediction=prediction is not None)


def _kinds(question: Question) -> Columns:
    """The columns of a cell's outcome: its label, its prediction, and whether it has a score."""
    kinds: Columns = {
        f"{role}_kind": col(f"{role}_key" if role in question.class_roles else role)
        for role in sorted(question.inputs - {"score"})
    }
    if question.has_score:
        kinds["score_kind"] = sql("NULLIF(x, 0)", x=flag(sql("score_cell IS NOT NULL")))
    return kinds


def _populations(plan: Plan) -> Iterator[tuple[str, exp.Expr]]:
    # A frequency weight counts people, and a sampling weight may be on any scale.
    is_sampled = plan.question.sampling.has_survey_weights
    size = "n_rows" if is_sampled else "weight"
    yield ALL_ROWS, total(size)
    if "prediction" in plan.question.inputs:
        yield DECIDED, total(size, sql("prediction IS NOT NULL"))
        yield _UNDECIDED, total(size, sql("prediction IS NULL"))
    if plan.question.task.sums_outcomes and plan.question.outcomes.label:
        # The means cover different rows, so subtracting one from another could reveal the mean of
        # the rows that have only a label or only a prediction.
        sides = {metric.figure for metric in plan.metrics} & {"label", "prediction"}
        for name, test in (_WITH_BOTH | (_WITH_ONE if sides else {})).items():
            yield f"rows with {name}", total(size, sql(test))
    for estimator in estimators_of(plan):
        name = f"rows in the mean of {estimator.metric.name}"
        if estimator.metric.terms:
            yield name, total(size, sql("score_cell IS NOT NULL"))
        elif estimator.metric.is_amount and isinstance(estimator, AmountMean):
            weights = [m.name for m in design_of(plan).measures_of(estimator.rows.figure)]
            # The tally does not count the rows that have a value. Kish's effective sample size is
            # never more than that count, so it is a safe stand-in.
            count = sql("COALESCE(w * w / squares, 0)", w=weights[0], squares=weights[-1])
            yield name, total(count if is_sampled else weights[0], estimator.rows.condition)


_WITH_BOTH = {"a label and a prediction": "label = 1 AND prediction = 1"}
_WITH_ONE = {
    "a label and no prediction": "label = 1 AND prediction IS NULL",
    "a prediction and no label": "label IS NULL AND prediction = 1",
}
