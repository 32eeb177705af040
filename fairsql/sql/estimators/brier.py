"""The Brier score, from the sums that the tally keeps of each bin's scores."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from fairsql.spec import resolve
from fairsql.sql.core.expressions import Columns, case, col, joined, sql
from fairsql.sql.estimators import statistics
from fairsql.sql.estimators.estimator import Estimator
from fairsql.sql.estimators.mean import CLASSES, from_origin, scored
from fairsql.sql.tally.measures import EXTREMES, SCORE_SQUARES, SCORE_SUM, Measure

# The fourth moment takes the scores within a bin to be normal about their mean.
_MOMENTS = {
    "square": "POWER(miss, 2) + scatter",
    "fourth": "POWER(miss, 4) + 6 * POWER(miss, 2) * scatter + 3 * POWER(scatter, 2)",
}


class Brier(Estimator):
    is_binned = True

    def measures(self) -> list[Measure]:
        return [SCORE_SUM, SCORE_SQUARES, *EXTREMES]

    def sums(self) -> Columns:
        positive, negative = (scored(self.plan, c, [SCORE_SUM, SCORE_SQUARES]) for c in CLASSES)
        return positive | negative

    def denominators(self) -> list[list[str]]:
        return [[f"scored_{rows}" for rows in CLASSES]]

    def of_parts(self) -> Columns:
        low, high = resolve.score_range(self.plan.spec)
        columns: Columns = {}
        for rows in CLASSES:
            mean, square, n = f"mean_{rows}", f"mean_square_{rows}", f"scored_{rows}"
            own = {"miss": f"miss_{rows}", "scatter": f"scatter_{rows}"}
            variance = statistics.variance(square, from_origin(self.plan, mean))
            columns |= {
                mean: sql("a / n", a=f"score_sum_{rows}", n=n),
                square: sql("a / n", a=f"score_squares_{rows}", n=n),
                own["miss"]: sql("x - 1" if rows == "positive" else "x", x=self.plan.scaled(mean)),
                own["scatter"]: sql(
                    "v" if high - low == 1 else "v * scale", v=variance, scale=(high - low) ** -2
                ),
            }
            columns |= {f"{name}_{rows}": sql(moment, **own) for name, moment in _MOMENTS.items()}
        return columns

    def totals(self) -> Columns:
        both = "COALESCE(SUM(scored_positive * a), 0) + COALESCE(SUM(scored_negative * b), 0)"
        return {f"brier_{m}s": sql(both, a=f"{m}_positive", b=f"{m}_negative") for m in _MOMENTS}

    def of_groups(self) -> Columns:
        return {self.name: sql("brier_squares / (scored_positive + scored_negative)")}

    def of_sums(self, named: Callable[[str], exp.Expr]) -> exp.Expr:
        """A class's squares about the origin are moved to its own end of the scale."""
        (low, high), origin = resolve.score_range(self.plan.spec), self.plan.layout.origin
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

    def evidence(self) -> Columns:
        evidence = super().evidence()
        # A thin sample can miss the rare large errors, so it takes each error to be 0 or 1.
        template = "CASE WHEN size < z * z - 1e-9 THEN brier_squares ELSE brier_fourths END / n"
        mean_square = sql(template, size=evidence["sample_size"], n=evidence["n"])
        defined = case([(sql("x IS NOT NULL", x=self.name), mean_square)])
        return evidence | {"centre": col(self.name), "mean_square": defined}
