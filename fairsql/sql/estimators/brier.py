"""The Brier score, from the sums that the tally keeps of each bin's scores."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, col, joined, sql
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, Named, per_row
from fairsql.sql.estimators.mean import CLASSES, from_origin, scored
from fairsql.sql.estimators.sampling import Spread
from fairsql.sql.tally.measures import EXTREMES, SCORE_SQUARES, SCORE_SUM, Measure

# The fourth moment takes the scores within a bin to be normal about their mean.
_MOMENTS = {
    "square": "POWER(miss, 2) + variance_",
    "fourth": "POWER(miss, 4) + 6 * POWER(miss, 2) * variance_ + 3 * POWER(variance_, 2)",
}


class Brier(Estimator):
    method = IntervalMethod.STUDENT
    remark = "The Brier score's fourth moment takes the scores in a bin to be normal.\n"
    remark += "Up to z^2 / 2 unseen errors of 1 raise its upper bound, until its own add up to 30."

    def measures(self) -> list[Measure]:
        return [SCORE_SUM, SCORE_SQUARES, *EXTREMES]

    def sums(self) -> Columns:
        positive, negative = (scored(self.plan, c, [SCORE_SUM, SCORE_SQUARES]) for c in CLASSES)
        return positive | negative

    def denominators(self) -> list[list[str]]:
        return [[f"scored_{rows}" for rows in CLASSES]]

    def of_bins(self) -> Columns:
        low, high = self.plan.question.scale.range
        columns: Columns = {}
        for rows in CLASSES:
            mean, square, n = f"mean_{rows}", f"mean_square_{rows}", f"scored_{rows}"
            own = {"miss": f"miss_{rows}", "variance_": f"bin_variance_{rows}"}
            variance = distributions.variance(square, from_origin(self.plan, mean))
            columns |= {
                mean: sql("a / n", a=f"score_sum_{rows}", n=n),
                square: sql("a / n", a=f"score_squares_{rows}", n=n),
                own["miss"]: sql("x - 1" if rows == "positive" else "x", x=self.plan.scaled(mean)),
                own["variance_"]: sql(
                    "v" if high - low == 1 else "v * scale", v=variance, scale=(high - low) ** -2
                ),
            }
            columns |= {f"{name}_{rows}": sql(moment, **own) for name, moment in _MOMENTS.items()}
        return columns

    def over_bins(self) -> Columns:
        both = "COALESCE(SUM(n * a), 0) + COALESCE(SUM(m * b), 0)"
        return {
            f"brier_{moment}s{suffix}": sql(
                both,
                **{"n": f"scored_positive{suffix}", "a": f"{moment}_positive"},
                **{"m": f"scored_negative{suffix}", "b": f"{moment}_negative"},
            )
            for moment in _MOMENTS
            for suffix in self.design.suffixes
        }

    def spread(self) -> Spread:
        variance = distributions.variance(per_row("brier_fourths", *self.denominators()), self.name)
        return Spread(col(self.name), variance, col("brier_squares_w2"), col("brier_fourths_w2"))

    def of_group(self) -> Columns:
        return {self.name: sql("brier_squares / (scored_positive + scored_negative)")}

    def of_sums(self, named: Named) -> exp.Expr:
        """The tally's squares are about `origin`, so each is shifted to its label's ideal score."""
        (low, high), origin = self.plan.question.scale.range, self.plan.layout.origin
        misses = (
            sql(
                "squares + 2 * away * sums + n * rest",
                squares=named(f"score_squares_{rows}"),
                sums=named(f"score_sum_{rows}"),
                n=named(f"scored_{rows}"),
                away=origin - end,
                rest=(end - origin) * (end + origin),
            )
            for rows, end in zip(CLASSES, (high, low), strict=True)
        )
        n = joined("+", map(named, self.denominators()[0]))
        return sql("a / n / scale", a=joined("+", misses), n=n, scale=(high - low) ** 2)

    def interval_inputs(self) -> Columns:
        # A small sample can miss the rare large errors, so it takes each error to be 0 or 1.
        squares = "CASE WHEN sample_size < z * z - 1e-9 THEN brier_squares ELSE brier_fourths END"
        # For the same reason, z^2 / 2 rows with an error of 1 raise the upper bound. They fade out
        # as the errors that were seen add up.
        unseen = sql(
            "CASE WHEN sample_size * b < few"
            " THEN (1 - sample_size * b / few) * (1 - b) * z * z / (2 * sample_size + z * z) END",
            b=self.name,
            few=distributions.FEW_EVENTS,
        )
        return {"centre": col("estimate"), "mean_square": sql(f"{squares} / n"), "rise_by": unseen}
