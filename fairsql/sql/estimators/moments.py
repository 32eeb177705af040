"""The mean, variance and skew of an amount, or of a regression's label or prediction.

They come from sums of each value's leading bits (its lead) and of the remainder (its tail).
`sql/tally/amount_sums.py` explains why.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, all_of, col, over, sql, total
from fairsql.sql.estimators.estimator import Named
from fairsql.sql.estimators.sampling import Spread, design_of
from fairsql.sql.plan import Plan
from fairsql.sql.tally import amount_sums
from fairsql.sql.tally.measures import Measure

_AMONG = {
    "selected": "prediction = 1",
    "positive": "label = 1",
    "negative": "label = 0",
    "with_label": "label = 1",
    "with_prediction": "prediction = 1",
    "complete": "label = 1 AND prediction = 1",
}
_STEMS = ("lead", "tail", "lead2", "cross", "tail2")
# Sums of third and fourth powers keep enough digits only if the mean is within 1,000 standard
# deviations of 0.
IS_NEAR_ZERO = "POWER(mean_, 2) < POWER(1e3, 2) * variance_"


def skew_template(mean_cube: str) -> str:
    """The third central moment over the variance, in terms of `mean_` and `variance_`."""
    third = f"{mean_cube} - 3 * mean_ * variance_ - POWER(mean_, 3)"
    return f"CASE WHEN {IS_NEAR_ZERO} THEN ({third}) / variance_ ELSE 0 END"


@dataclass(frozen=True)
class Moments:
    """The moments of the column `figure`, over the rows that `among` names.

    In a regression, `label = 1` and `prediction = 1` mean only that the value is present.
    """

    plan: Plan
    figure: str
    among: str
    # "slice_" for the rows of all the groups together.
    scope: str = ""

    @property
    def _is_outcome(self) -> bool:
        return self.figure not in self.plan.question.amounts

    @property
    def count(self) -> str:
        return f"{self.among}_rows" if self._is_outcome else f"{self.among}_rows_of_{self.figure}"

    def name(self, stem: str) -> str:
        return f"{self.scope}{self.among}_{stem}_of_{self.figure}"

    def measures(self, *more: str) -> list[Measure]:
        counts = [] if self._is_outcome else design_of(self.plan).measures_of(self.figure)
        return [*counts, *(amount_sums.measure(stem, self.figure) for stem in (*_STEMS, *more))]

    @property
    def spread_measures(self) -> list[Measure]:
        """The leads are close enough to the values to tell how the weights follow them."""
        leads = [amount_sums.measure(stem, self.figure) for stem in ("lead", "lead2")]
        if not self._is_outcome:
            counts = f"rows_of_{self.figure}", amount_sums.squared_weights(self.figure).name
            leads = [replace(measure, counts=counts) for measure in leads]
        return design_of(self.plan).for_spread(*leads)

    @property
    def spread(self) -> Spread:
        sums = (col(f"{self.among}_{measure.name}") for measure in self.spread_measures)
        return Spread(sql("a / n", a=self.name("lead"), n=self.count), self.variance, *sums)

    @property
    def condition(self) -> exp.Expr | None:
        return all_of(self.plan.if_valid, sql(_AMONG[self.among]) if self.among in _AMONG else None)

    def sums(self, measures: Sequence[Measure]) -> Columns:
        """The count of these rows, and their sums of any of the measures."""
        design, only = design_of(self.plan), self.condition
        sums = {f"{self.among}_{m.name}": total(m.name, only) for m in measures}
        if self._is_outcome:
            return design.count(self.count, only) | sums
        return sums | design.count_of(self.count, only, self.figure)

    def mean(self, named: Named = col) -> exp.Expr:
        return sql("lead_ / n + tail_ / n", **self._sums(named, "lead", "tail"))

    def _sums(self, named: Named, *stems: str) -> Columns:
        sums = {f"{stem}_": named(self.name(stem)) for stem in stems}
        return sums | {"n": named(self.scope + self.count)}

    def columns(self, named: Named = col) -> Columns:
        """The mean, the variance and its rounding error. Each column may read those before it."""
        own = {f"{stem}_": self.name(stem) for stem in ("mean", "pivot", "spread", "rounding")}
        parts = self._sums(named, *_STEMS) | {word: col(name) for word, name in own.items()}
        # The squares are taken about a pivot near the mean. If every value has the same lead, all
        # the spread is in the tails. With weights the sums are not exact, so that has an allowance.
        slack = "1e-13 * POWER(pivot_, 2) * n" if self.plan.question.sampling.weight else "0"
        leads = "(lead2_ - pivot_ * lead_ - pivot_ * (lead_ - pivot_ * n))"
        of_both = (
            f"({leads} + 2 * (cross_ - pivot_ * tail_) + tail2_) / n"
            " - POWER((lead_ - pivot_ * n + tail_) / n, 2)"
        )
        rounding = "1e-13" if self.plan.question.sampling.weight else "1e-19"
        either = f"CASE WHEN {leads} <= {slack} THEN {{}} ELSE {{}} END"
        return {
            own["mean_"]: self.mean(named),
            own["pivot_"]: amount_sums.leading_bits(sql("lead_ / n", **parts)),
            own["spread_"]: sql(
                either.format("tail2_ / n - POWER(tail_ / n, 2)", of_both), **parts
            ),
            # A spread under this may be only rounding.
            own["rounding_"]: sql(
                either.format("1e-12 * tail2_ / n", f"{rounding} * POWER(pivot_, 2)"), **parts
            ),
        }

    @property
    def variance(self) -> exp.Expr:
        """The variance, raised to its rounding error so that an interval is never too narrow."""
        return self._over("CASE WHEN spread_ > rounding_ THEN spread_ ELSE rounding_ END")

    @property
    def proven_variance(self) -> exp.Expr:
        """The variance, or NULL if it is so small that the values may all be equal."""
        return self._over("CASE WHEN spread_ > rounding_ THEN spread_ END")

    @property
    def skew_term(self) -> exp.Expr:
        return self._over(skew_template("cubes_ / n"))

    def _over(self, template: str) -> exp.Expr:
        names = {f"{stem}_": self.name(stem) for stem in ("mean", "spread", "rounding", "cubes")}
        return sql(template, **names, variance_=names["spread_"], n=self.scope + self.count)

    @property
    def _of_slice(self) -> Moments:
        return Moments(self.plan, self.figure, self.among, "slice_")

    def slice_columns(self) -> Columns:
        """The same sums and moments for all the groups together."""
        keys = self.plan.attribute_keys
        sums = {f"slice_{name}": over(total(name), keys) for name in self.sums(self.measures())}
        return sums | self._of_slice.columns()

    def slice_interval_inputs(self) -> Columns:
        size = design_of(self.plan).size([f"slice_{self.count}"])
        return {"slice_mean_square": self._of_slice.proven_variance, "slice_size": size}
