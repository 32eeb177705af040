"""The mean of a formula in the score, with Student's interval."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    all_of,
    col,
    fill,
    joined,
    over,
    sql,
    total,
)
from fairsql.sql.estimators.estimator import Average
from fairsql.sql.tally.measures import EXTREMES, SCORE_SQUARES, SCORE_SUM, Measure, sum_and_squares

if TYPE_CHECKING:
    from fairsql.sql.plan import Plan

CLASSES = ("positive", "negative")
_SCORED = {
    "all": "score_bin >= 0",
    "positive": "score_bin >= 0 AND label = 1",
    "negative": "score_bin >= 0 AND label = 0",
    "labelled": "score_bin >= 0 AND label >= 0",
}


def scored(plan: Plan, rows: str, measures: Iterable[Measure] = ()) -> Columns:
    """The count of these rows that have a score, and their sums of the measures."""
    only = all_of(plan.if_valid, sql(_SCORED[rows]))
    sums = {f"{measure.name}_{rows}": total(measure.name, only) for measure in measures}
    return plan.design.count(f"scored_{rows}", only) | sums


def from_origin(plan: Plan, score: Operand) -> exp.Expr:
    """The score as it is measured in the sums of squares."""
    origin = plan.layout.origin
    return sql("x - origin" if origin else "x", x=score, origin=origin)


class Mean(Average):
    @property
    def _is_of_scores(self) -> bool:
        return set(self.metric.terms.values()) == {"score"}

    def _terms(self) -> dict[str, list[Measure]]:
        return {
            rows: [SCORE_SUM, SCORE_SQUARES]
            if self._is_of_scores
            else sum_and_squares(f"{self.name}_{i}", term)
            for i, (rows, term) in enumerate(self.metric.terms.items(), start=1)
        }

    def _added(self, which: int) -> exp.Expr:
        return joined("+", (f"{pair[which].name}_{rows}" for rows, pair in self._terms().items()))

    def _centred(self, mean: Operand) -> exp.Expr:
        return from_origin(self.plan, mean) if self._is_of_scores else sql("x", x=mean)

    def measures(self) -> list[Measure]:
        own = [measure for pair in self._terms().values() for measure in pair]
        return own + EXTREMES * self.metric.needs_scaled_scores

    def sums(self) -> Columns:
        each = (scored(self.plan, rows, pair) for rows, pair in self._terms().items())
        return {name: value for sums in each for name, value in sums.items()}

    def denominators(self) -> list[list[str]]:
        return [[f"scored_{rows}" for rows in self.metric.terms]]

    def of_sums(self, named: Callable[[str], exp.Expr]) -> exp.Expr:
        mean = sql("a / n", a=self._added(0), n=joined("+", self.denominators()[0]))
        return fill(mean, {name: named(name) for name in self.sums()})

    def shape(self, mean: str) -> Columns:
        mean_square = sql("a / n", a=self._added(1), n=joined("+", self.denominators()[0]))
        return {"centre": self._centred(mean), "mean_square": mean_square}

    def of_slice(self) -> tuple[Columns, Columns]:
        if self.metric.scale is not Scale.STANDARDIZED:
            return {}, {}
        keys, counts = self.plan.attribute_keys, [f"slice_{n}" for n in self.denominators()[0]]
        of_slice = {name: col(f"slice_{name}") for name in self.sums()}
        mean, mean_square = (
            sql("a / n", a=fill(self._added(which), of_slice), n=joined("+", counts))
            for which in (0, 1)
        )
        evidence = {"slice_centre": self._centred(mean), "slice_mean_square": mean_square}
        evidence["slice_size"] = self.design.size(counts)
        return {f"slice_{name}": over(total(name), keys) for name in self.sums()}, evidence
