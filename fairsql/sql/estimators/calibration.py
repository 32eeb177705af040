"""How far each bin's observed rate lies from its mean score, or from the reference's rate."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.contrast import against_reference
from fairsql.sql.core.expressions import Columns, case, over, sql, total
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod
from fairsql.sql.estimators.mean import scored
from fairsql.sql.tally.measures import EXTREMES, SCORE_SUM, Measure


class Calibration(Estimator):
    method = IntervalMethod.MARGINS
    # docs/statistics.md derives the figure.
    remark = "Noise inflates a calibration gap by up to 0.4 of its bins' half-widths."

    def measures(self) -> list[Measure]:
        return [SCORE_SUM, *EXTREMES]

    def sums(self) -> Columns:
        return scored(self.plan, "positive") | scored(self.plan, "labelled", [SCORE_SUM])

    def denominators(self) -> list[list[str]]:
        return [["scored_shared" if self.metric.is_compared else "scored_labelled"]]

    def of_bins(self) -> Columns:
        wilson = {"p": "observed_rate", "n": "bin_size", "spread": "bin_spread"}
        low, high = distributions.wilson_bounds("observed_rate", "bin_size")
        contrast = against_reference(self.plan, "score_bin")
        theirs = contrast.beside(rate="observed_rate", half_width="half_width")
        theirs = {name: case([(sql("is_known = 1"), x)]) for name, x in theirs.items()}
        columns = {
            "observed_rate": sql("scored_positive / scored_labelled"),
            "bin_mean": sql("score_sum_labelled / scored_labelled"),
            "bin_size": self.design.size(["scored_labelled"]),
            "expected_rate": self.plan.scaled("bin_mean"),
            "bin_spread": sql(distributions.WILSON_SPREAD, **wilson),
            "rate_low": low,
            "rate_high": high,
            # Wilson's width is capped at 1, so in a small bin it would stop growing with z.
            "half_width": sql(
                "CASE WHEN n < z * z - 1e-9 THEN z / (2 * SQRT(n))"
                " ELSE z * spread / (n + z * z) END",
                **wilson,
            ),
            **theirs,
        }
        no_bounds = ("rate_low", "rate_high") if self.plan.question.sampling.unit else ()
        return columns | dict.fromkeys(no_bounds, exp.Null())

    def over_bins(self) -> Columns:
        target, half, shared = "expected_rate", sql("half_width"), {}
        if self.metric.is_compared:
            target = "reference_rate"
            half = sql("SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2))")
            is_shared = sql("reference_rate IS NOT NULL")
            shared = self.design.count("scored_shared", is_shared, among="scored_labelled")
        parts = {"n": sql("scored_labelled"), "half": half, "target": sql(target)}
        return shared | {
            f"{self.name}_sum": sql("SUM(n * ABS(observed_rate - target))", **parts),
            f"{self.name}_bias": sql("SUM(n * half)", **parts),
            f"{self.name}_noise": sql("SUM(POWER(n * half, 2))", **parts),
        }

    def of_group(self) -> Columns:
        keys, [[n]] = self.plan.attribute_keys, self.denominators()
        counts = ("scored_positive", "scored_labelled")
        value = sql("a / n", a=f"{self.name}_sum", n=n)
        return {self.name: value} | {f"slice_{c}": over(total(c), keys) for c in counts}

    def interval_inputs(self) -> Columns:
        own = {"bias": f"{self.name}_bias", "noise": f"{self.name}_noise"}
        own["n"] = self.denominators()[0][0]
        # The reference's gap from itself is exactly 0.
        is_exact = [(sql("is_reference = 1"), 0)] if self.metric.is_compared else []
        return {
            "drop_by": case(is_exact, sql("(0.4 * bias + SQRT(noise)) / n", **own)),
            "rise_by": case(is_exact, sql("SQRT(noise) / n", **own)),
            "slice_base_rate": sql("slice_scored_positive / slice_scored_labelled"),
        }
