"""A regression's errors: their mean, their mean size, their root mean square, and R-squared."""

from __future__ import annotations

from functools import cached_property

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.sql.core.expressions import Columns, col, fill, sql
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, Named
from fairsql.sql.estimators.moments import IS_NEAR_ZERO, Moments, skew_template
from fairsql.sql.estimators.sampling import Spread
from fairsql.sql.tally import amount_sums
from fairsql.sql.tally.measures import Measure

# For each kind of error, the measures that hold the sums of its first, second and any third power.
_POWERS = {
    "error": ("sum", "squares", "cubes"),
    "absolute_error": ("size", "squares"),
    "squared_error": ("squares", "fourths"),
}


class Errors(Estimator):
    method = IntervalMethod.STUDENT

    @cached_property
    def labels(self) -> Moments:
        return Moments(self.plan, "label", "complete")

    @property
    def _of_errors(self) -> list[Measure]:
        return [amount_sums.measure(stem, "error") for stem in _POWERS[self.metric.figure or ""]]

    def _mean(self, power: int, named: Named = col) -> exp.Expr:
        summed = named(f"complete_{self._of_errors[power - 1].name}")
        return sql("a / n", a=summed, n=named(self.labels.count))

    @property
    def _is_signed(self) -> bool:
        return self.metric.figure == "error"

    def measures(self) -> list[Measure]:
        of_labels = self.labels.measures() if self._is_signed else []
        return [*self._of_errors, *of_labels, *self._for_spread]

    @property
    def _for_spread(self) -> list[Measure]:
        return self.design.for_spread(*self._of_errors[:2])

    def spread(self) -> Spread:
        variance = distributions.variance(self._mean(2), self._mean(1))
        sums = (col(f"complete_{measure.name}") for measure in self._for_spread)
        return Spread(self._mean(1), variance, *sums)

    def sums(self) -> Columns:
        return self.labels.sums(self.measures())

    def denominators(self) -> list[list[str]]:
        return [[self.labels.count]]

    def of_sums(self, named: Named) -> exp.Expr:
        mean = self._mean(1, named)
        return mean if self.metric.is_mean else sql("SQRT(ABS(x))", x=mean)

    @property
    def _variance(self) -> str:
        return f"{self.name}_row_variance"

    @property
    def _is_standardized(self) -> bool:
        return self.metric.scale is Scale.STANDARDIZED

    def of_group(self) -> Columns:
        variance = {self._variance: distributions.variance(self._mean(2), self._mean(1))}
        of_slice = self.labels.slice_columns() if self._is_standardized else {}
        return super().of_group() | variance | of_slice

    def interval_inputs(self) -> Columns:
        return self._shape() | (
            self.labels.slice_interval_inputs() if self._is_standardized else {}
        )

    def _shape(self) -> Columns:
        parts = {"mean_": self.name, "variance_": self._variance}
        if self._is_signed:
            return {
                "mean_square": col(self._variance),
                "skew_term": sql(skew_template("cubes_"), cubes_=self._mean(3), **parts),
            }
        # Absolute and squared errors are assumed to have the skew of a gamma distribution with the
        # same mean and variance.
        variance, skew = "variance_", "2 * variance_ / mean_"
        if not self.metric.is_mean:
            variance, skew = "variance_ / (4 * POWER(mean_, 2))", "variance_ / POWER(mean_, 3)"
        return {
            name: sql(f"CASE WHEN variance_ = 0 THEN 0 ELSE {template} END", **parts)
            for name, template in (("mean_square", variance), ("skew_term", skew))
        }


class RSquared(Errors):
    """R-squared is 1 - MSE / label variance. The delta method is applied to that ratio's log."""

    def measures(self) -> list[Measure]:
        joint = [amount_sums.errors_by_label(power) for power in (1, 2)]
        return [
            *self._of_errors,
            *self.labels.measures("cubes", "fourths"),
            *joint,
            *self._for_spread,
        ]

    def of_sums(self, named: Named) -> exp.Expr:
        variance = self.labels.proven_variance
        for name, value in reversed(self.labels.columns(named).items()):
            variance = fill(variance, {name: value})
        return sql("1 - a / b", a=self._mean(1, named), b=variance)

    def of_group(self) -> Columns:
        labels = self.labels
        means = {
            f"{stem}_": sql("a / n", a=name, n=labels.count)
            for stem, name in {
                "cubes": labels.name("cubes"),
                "fourths": labels.name("fourths"),
                "by_label1": "complete_squares_by_label1",
                "by_label2": "complete_squares_by_label2",
            }.items()
        }
        parts = {
            "mean_": col(labels.name("mean")),
            "variance_": col(labels.name("spread")),
            **means,
        }
        own = {"square_": self._mean(1), "error_fourths": self._mean(2)}
        fourth = (
            "fourths_ - 4 * mean_ * cubes_ + 6 * POWER(mean_, 2) * variance_ + 3 * POWER(mean_, 4)"
        )
        joint = "by_label2_ - 2 * mean_ * by_label1_ + POWER(mean_, 2) * square_"
        of_labels = f"({fourth}) / variance_ / variance_ - 2 * ({joint}) / square_ / variance_"
        # If the labels' mean is far from 0, their higher moments are lost to rounding. The labels
        # are then assumed to be normal, and independent of the errors' size.
        template = (
            "ABS(error_fourths / square_ / square_"
            f" + CASE WHEN {IS_NEAR_ZERO} THEN {of_labels} ELSE 1 END)"
        )
        return labels.columns() | {
            self.name: sql("1 - a / b", a=self._mean(1), b=labels.proven_variance),
            f"{self.name}_log_variance": sql(template, **parts, **own),
        }

    def interval_inputs(self) -> Columns:
        parts = {
            "left_": sql("1 - x", x=self.name),
            "v": sql("COALESCE(x, 0)", x=f"{self.name}_log_variance"),
        }
        return {
            "mean_square": sql("POWER(left_, 2) * v", **parts),
            "skew_term": sql("-left_ * v", **parts),
        }
