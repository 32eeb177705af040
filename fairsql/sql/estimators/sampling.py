"""The sampling design: how much evidence a set of rows carries."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, joined, sql, total
from fairsql.sql.plan import Plan
from fairsql.sql.tally import amount_sums
from fairsql.sql.tally.measures import Measure


class Design:
    """Each row, or each unit of a frequency weight, is one independent observation."""

    # For each sum that a count comes with: the suffix of its name, and the measure summed.
    _summed: Sequence[tuple[str, str]] = (("", "weight"),)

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

    def size(self, counts: Sequence[str]) -> exp.Expr:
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

    def size(self, counts: Sequence[str]) -> exp.Expr:
        squares = joined("+", (f"{count}_w2" for count in counts))
        return sql("COALESCE(POWER(w, 2) / squares, 0)", w=joined("+", counts), squares=squares)

    def row_weight(self, count: str) -> exp.Expr:
        return sql("COALESCE(w2 / c, n_w2 / n)", w2=f"{count}_w2", c=count)


def design_of(plan: Plan) -> Design:
    return Kish() if plan.question.sampling.has_survey_weights else Design()
