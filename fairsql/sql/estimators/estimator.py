"""What an estimator declares, from the tally's cells to a group's estimate."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from sqlglot import exp

from fairsql.metrics import Metric
from fairsql.sql.core.expressions import Columns, col, joined, sql
from fairsql.sql.estimators import statistics
from fairsql.sql.tally.measures import Measure

if TYPE_CHECKING:
    from fairsql.sql.plan import Plan


def working_name(metric: Metric) -> str:
    """A user's name is kept from meeting a keyword or a working column."""
    if metric.is_amount:
        return f"amount_{metric.name}_mean"
    return f"user_{metric.name}" if metric.is_users else metric.name


class Estimator(ABC):
    """A group's parts are its score bins or strata. Without either it has one.

    Estimators that declare the same column share it, and one that nothing reads is not written.
    """

    is_binned = False

    def __init__(self, plan: Plan, metric: Metric) -> None:
        self.plan, self.metric, self.design = plan, metric, plan.design
        self.name = working_name(metric)

    def measures(self) -> list[Measure]:
        """What the scan must keep, beyond the counts."""
        return []

    @abstractmethod
    def sums(self) -> Columns:
        """Aggregates over the cells of a group's part. They are added up for the group too."""

    def pooled(self) -> Columns:
        """Windows over the parts of all an attribute's groups. Each may read those before it."""
        return {}

    def of_parts(self) -> Columns:
        """Columns of a part's row. Each may read those before it."""
        return {}

    def totals(self) -> Columns:
        """Aggregates over a group's parts."""
        return {}

    @abstractmethod
    def of_groups(self) -> Columns:
        """Columns of a group's row, with the metric's value under `name`."""

    @abstractmethod
    def denominators(self) -> list[list[str]]:
        """Sets of counts. The smallest total among them is the metric's denominator."""

    def evidence(self) -> Columns:
        """What `intervals.columns` makes an interval of, as expressions over a group's row."""
        sets = self.denominators()
        return {
            "estimate": col(self.name),
            "n": least([joined("+", names) for names in sets]),
            "sample_size": least([self.design.size(names) for names in sets]),
        }

    def of_sums(self, named: Callable[[str], exp.Expr]) -> exp.Expr | None:
        """The value, if it follows from a group's sums alone. `named` gives each of them."""
        return None

    def of_buckets(self) -> Columns:
        """Columns that `swing` reads."""
        return {}

    def swing(self) -> exp.Expr | None:
        """How far the value moves when one bucket of people is left out."""
        left = self.of_sums(lambda name: col(f"{name}_left"))
        whole = self.of_sums(lambda name: col(f"{name}_whole"))
        return sql("a - b", a=left, b=whole) if left and whole else None

    def swings(self) -> exp.Expr:
        """The sum of their squares, over a group's row."""
        return col(f"{self.name}_swings")

    def variance(self, evidence: Columns) -> exp.Expr | None:
        """That of the estimate, as the evidence has it for independent rows."""
        if "trials" in evidence:
            return sql("p * (1 - p) / n", p=self.name, n=evidence["trials"])
        if "mean_square" in evidence:
            return sql("v / n", v=spread(evidence), n=evidence["sample_size"])
        return None


class Average(Estimator):
    """A mean, which `control` can standardise."""

    def moments(self) -> Columns:
        """Columns that `shape` reads, on a row of sums. Each may read those before it."""
        return {}

    @abstractmethod
    def shape(self, mean: str) -> Columns:
        """The evidence on how the rows vary, where the column `mean` is their mean."""

    def of_slice(self) -> tuple[Columns, Columns]:
        """Columns of a group's row, and the evidence for the slice's standard deviation."""
        return {}, {}

    @abstractmethod
    def of_sums(self, named: Callable[[str], exp.Expr]) -> exp.Expr: ...

    def of_groups(self) -> Columns:
        return {self.name: self.of_sums(col)} | self.moments() | self.of_slice()[0]

    def evidence(self) -> Columns:
        return super().evidence() | self.shape(self.name) | self.of_slice()[1]


def spread(evidence: Columns) -> exp.Expr:
    """The rows' variance. Without a `centre`, the squares are about the mean already."""
    if "centre" not in evidence:
        return evidence["mean_square"]
    return statistics.variance(evidence["mean_square"], evidence["centre"])


def least(values: list[exp.Expr]) -> exp.Expr:
    return values[0] if len(values) == 1 else sql("LEAST(xs)", xs=values)
