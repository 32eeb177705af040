"""The mean of a column in its own units: an amount, or a regression's label or prediction."""

from __future__ import annotations

from functools import cached_property

from sqlglot import exp

from fairsql.metrics import Metric
from fairsql.sql.core.expressions import Columns, sql, total
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, Named
from fairsql.sql.estimators.moments import Moments
from fairsql.sql.estimators.sampling import Spread
from fairsql.sql.tally.measures import Measure


def absent_column(amount: Metric) -> str:
    """The name of the column that counts the rows left out of the mean for lack of a value."""
    return f"absent_{amount.name}"


class AmountMean(Estimator):
    method = IntervalMethod.STUDENT

    @cached_property
    def rows(self) -> Moments:
        metric = self.metric
        assert metric.figure is not None
        among = metric.among if metric.is_amount else f"with_{metric.figure}"
        return Moments(self.plan, metric.figure, among)

    def measures(self) -> list[Measure]:
        return [*self.rows.measures("cubes"), *self.rows.spread_measures]

    def sums(self) -> Columns:
        sums = self.rows.sums(self.measures())
        if self.metric.is_amount:
            absent = sql("weight - x", x=self.measures()[0].name)
            sums[absent_column(self.metric)] = total(absent, self.rows.condition)
        return sums

    def denominators(self) -> list[list[str]]:
        return [[self.rows.count]]

    def of_sums(self, named: Named) -> exp.Expr:
        return self.rows.mean(named)

    def of_group(self) -> Columns:
        return super().of_group() | self.rows.columns() | self.rows.slice_columns()

    def spread(self) -> Spread:
        return self.rows.spread

    def interval_inputs(self) -> Columns:
        shape = {"mean_square": self.rows.variance, "skew_term": self.rows.skew_term}
        return shape | self.rows.slice_interval_inputs()


class GeometricMean(AmountMean):
    """The scan sums the logarithms, and everything up to the interval is worked out on those."""

    remark = "A geometric mean is first a mean of logarithms. LN(1e50) is about 115."

    def in_own_units(self, value: exp.Expr) -> exp.Expr:
        template = "CASE WHEN x > 115 THEN 1e50 WHEN x < -115 THEN 1e-50 ELSE EXP(x) END"
        return sql(template, x=value)
