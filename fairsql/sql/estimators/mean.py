"""The mean of a formula in the score, with Student's interval."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    fill,
    joined,
    over,
    read_by,
    sql,
    total,
)
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, Named, per_row
from fairsql.sql.estimators.sampling import Spread, design_of
from fairsql.sql.plan import Plan
from fairsql.sql.tally.measures import EXTREMES, SCORE_SQUARES, SCORE_SUM, Measure, sum_and_squares

CLASSES = ("positive", "negative")
_SCORED_LABELS = {"positive": "scored_label = 1", "negative": "scored_label = 0"}


def is_scored(plan: Plan) -> exp.Expr:
    return joined("AND", [plan.if_valid, sql("score_bin >= 0")])


def scored(plan: Plan, rows: str, measures: Iterable[Measure] = ()) -> Columns:
    """The count of these rows that have a score, and their sums of the measures."""
    only = is_scored(plan) if rows == "all" else sql(_SCORED_LABELS[rows])
    sums = {f"{measure.name}_{rows}": total(measure.name, only) for measure in measures}
    return design_of(plan).count(f"scored_{rows}", only) | sums


def from_origin(plan: Plan, score: Operand) -> exp.Expr:
    """The score as it is measured in the sums of squares."""
    origin = plan.layout.origin
    return sql("x - origin" if origin else "x", x=score, origin=origin)


class Mean(Estimator):
    method = IntervalMethod.STUDENT

    @property
    def _is_of_scores(self) -> bool:
        return set(self.metric.terms.values()) == {"score"}

    def _terms(self) -> dict[str, list[Measure]]:
        """For each kind of row: its sum and squares, and any such with squared weights."""
        pairs = {
            rows: [SCORE_SUM, SCORE_SQUARES]
            if self._is_of_scores
            else sum_and_squares(f"{self.name}_{i}", term)
            for i, (rows, term) in enumerate(self.metric.terms.items(), start=1)
        }
        return {rows: [*pair, *self.design.for_spread(*pair)] for rows, pair in pairs.items()}

    def _added(self, which: int, prefix: str = "") -> exp.Expr:
        """One of the measures of `_terms`, added up over the kinds of row."""
        terms = self._terms().items()
        return joined("+", (f"{prefix}{own[which].name}_{rows}" for rows, own in terms))

    def _centred(self, mean: Operand) -> exp.Expr:
        return from_origin(self.plan, mean) if self._is_of_scores else sql("x", x=mean)

    def measures(self) -> list[Measure]:
        own = [measure for pair in self._terms().values() for measure in pair]
        return [*own, *EXTREMES] if self.metric.needs_scaled_scores else own

    def sums(self) -> Columns:
        each = (scored(self.plan, rows, pair) for rows, pair in self._terms().items())
        return {name: value for sums in each for name, value in sums.items()}

    def denominators(self) -> list[list[str]]:
        return [[f"scored_{rows}" for rows in self.metric.terms]]

    def of_sums(self, named: Named) -> exp.Expr:
        mean = per_row(self._added(0), self.denominators()[0])
        return fill(mean, {name: named(name) for name in read_by(mean)})

    def of_group(self) -> Columns:
        keys = self.plan.attribute_keys
        return super().of_group() | {f"slice_{n}": over(total(n), keys) for n in self.sums()}

    def spread(self) -> Spread:
        [counts], mean, total_w2 = self.denominators(), self._centred(self.name), self._added(2)
        if origin := self._is_of_scores and self.plan.layout.origin:
            weights = joined("+", map(self.design.squared_weights, counts))
            total_w2 = sql("x - origin * w2", x=total_w2, origin=origin, w2=weights)
        variance = distributions.variance(per_row(self._added(1), counts), mean)
        return Spread(mean, variance, total_w2, self._added(3))

    def interval_inputs(self) -> Columns:
        [counts] = self.denominators()
        own = {"centre": self._centred("estimate"), "mean_square": per_row(self._added(1), counts)}
        if self.metric.scale is not Scale.STANDARDIZED:
            return own
        counts = [f"slice_{name}" for name in counts]
        mean, mean_square = (per_row(self._added(which, "slice_"), counts) for which in (0, 1))
        of_slice = {"slice_centre": self._centred(mean), "slice_mean_square": mean_square}
        return own | of_slice | {"slice_size": self.design.size(counts)}
