"""The sampling design: how much evidence a set of rows carries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, Operand, joined, node, sql, total
from fairsql.sql.plan import Plan
from fairsql.sql.tally import amount_sums
from fairsql.sql.tally.measures import Measure


class Spread(NamedTuple):
    """How the values behind a mean vary, and their first two sums under squared weights."""

    mean: exp.Expr
    variance: exp.Expr
    sum_w2: exp.Expr
    squares_w2: exp.Expr

    @classmethod
    def of_proportion(cls, rate: Operand, counted: Sequence[str]) -> Spread:
        hits = joined("+", (f"{count}_w2" for count in counted))
        return cls(node(rate), sql("p * (1 - p)", p=rate), hits, hits)


class Design:
    """Each row, or each unit of a frequency weight, is one independent observation."""

    # For each sum that a count comes with: the suffix of its name, and the measure summed.
    _summed: Sequence[tuple[str, str]] = (("", "weight"),)

    @property
    def suffixes(self) -> list[str]:
        """What follows a count's name in each of the sums that it comes with."""
        return [suffix for suffix, _ in self._summed]

    def for_spread(self, *measures: Measure) -> list[Measure]:
        """What the scan must keep for a `Spread`, given the sum and the squares of the values."""
        return []

    def count(self, name: str, only: exp.Expr | None, among: str | None = None) -> Columns:
        """Aggregates for the rows that meet a condition: in the cells, or in the count `among`."""
        return {
            name + suffix: total(among + suffix if among else measure, only)
            for suffix, measure in self._summed
        }

    def count_of(self, name: str, only: exp.Expr | None, figure: str) -> Columns:
        """Like `count`, but only for the rows in which the amount `figure` has a value."""
        kept = zip(self._summed, self.measures_of(figure), strict=True)
        return {name + suffix: total(measure.name, only) for (suffix, _), measure in kept}

    def measures_of(self, figure: str) -> list[Measure]:
        both = [amount_sums.measure("rows", figure), amount_sums.squared_weights(figure)]
        return both[: len(self._summed)]

    def size(self, counts: Sequence[str], spread: Spread | None = None) -> exp.Expr:
        """How many equally weighted rows would carry the same evidence."""
        return joined("+", counts)

    def squared_weights(self, count: str) -> str:
        """The column of a count's squared weights. With frequency weights, the count itself."""
        return count + self._summed[-1][0]

    def row_weight(self, count: str) -> exp.Expr | None:
        """What one more observation would add to the count, if not 1."""
        return None


class Kish(Design):
    """Survey weights, which carry less evidence the more they differ (Kish's effective size)."""

    _summed = (("", "weight"), ("_w2", "weight_squares"))

    def for_spread(self, *measures: Measure) -> list[Measure]:
        return [measure.with_squared_weights() for measure in measures]

    def size(self, counts: Sequence[str], spread: Spread | None = None) -> exp.Expr:
        """Kish's size, or less if the heavy rows are those far from the mean."""
        sums = {"w": joined("+", counts), "w2": joined("+", (f"{count}_w2" for count in counts))}
        kish = sql("COALESCE(POWER(w, 2) / w2, 0)", **sums)
        if spread is None:
            return kish
        own = {"m": spread.mean, "v": spread.variance, **sums}
        # The sum of the squared weights times the squared distances from the mean. Within 1,000
        # standard deviations of 0, it is not lost in rounding.
        own["heavy"] = sql(
            "b - 2 * m * a + POWER(m, 2) * w2", a=spread.sum_w2, b=spread.squares_w2, **own
        )
        template = (
            "CASE WHEN heavy > v * w2 AND POWER(m, 2) < POWER(1e3, 2) * v"
            " THEN v * POWER(w, 2) / heavy ELSE kish END"
        )
        return sql(template, kish=kish, **own)

    def row_weight(self, count: str) -> exp.Expr:
        return sql("COALESCE(w2 / c, n_w2 / n)", w2=f"{count}_w2", c=count)


def design_of(plan: Plan) -> Design:
    return Kish() if plan.question.sampling.has_survey_weights else Design()
