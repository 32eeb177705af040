"""How far each bin's observed rate lies from its mean score, and from the reference in that."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.contrast import against_reference
from fairsql.sql.core.expressions import Columns, case, col, joined, merged, over, sql, total
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, per_row
from fairsql.sql.estimators.mean import CLASSES, scored
from fairsql.sql.estimators.sampling import Spread
from fairsql.sql.tally.measures import EXTREMES, SCORE_SUM, Measure

_LABELLED = [f"scored_{rows}" for rows in CLASSES]


class Calibration(Estimator):
    method = IntervalMethod.MARGINS
    # docs/statistics.md derives the figure.
    remark = "Noise inflates a calibration gap by up to 0.4 of its bins' half-widths."

    def measures(self) -> list[Measure]:
        return [SCORE_SUM, *EXTREMES]

    def sums(self) -> Columns:
        return merged(scored(self.plan, rows, [SCORE_SUM]) for rows in CLASSES)

    def denominators(self) -> list[list[str]]:
        return [["scored_shared"] if self.metric.is_compared else _LABELLED]

    def of_bins(self) -> Columns:
        wilson = {"p": "observed_rate", "n": "bin_size", "spread": "bin_spread"}
        low, high = distributions.wilson_bounds("observed_rate", "bin_size")
        contrast = against_reference(self.plan, "score_bin")
        theirs = contrast.beside(rate="observed_rate", miss="bin_miss", half_width="half_width")
        theirs = {name: case([(sql("is_known = 1"), x)]) for name, x in theirs.items()}
        spread = Spread.of_proportion("observed_rate", ["scored_positive"])
        columns = {
            **{
                f"labelled{s}": joined("+", (n + s for n in _LABELLED))
                for s in self.design.suffixes
            },
            "observed_rate": per_row("scored_positive", _LABELLED),
            "bin_mean": per_row(sql("score_sum_positive + score_sum_negative"), _LABELLED),
            "bin_size": self.design.size(["labelled"], spread),
            "expected_rate": self.plan.scaled("bin_mean"),
            "bin_miss": sql("observed_rate - expected_rate"),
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
        miss, half, shared = col("bin_miss"), sql("half_width"), {}
        if self.metric.is_compared:
            # Two groups' scores may differ within a bin, so each is held against its own.
            miss = sql("bin_miss - reference_miss")
            half = sql("SQRT(POWER(half_width, 2) + POWER(reference_half_width, 2))")
            is_shared = sql("reference_rate IS NOT NULL")
            shared = self.design.count("scored_shared", is_shared, among="labelled")
        parts = {"n": sql("labelled"), "half": half, "miss": miss}
        return shared | {
            f"{self.name}_sum": sql("SUM(n * ABS(miss))", **parts),
            f"{self.name}_bias": sql("SUM(n * half)", **parts),
            f"{self.name}_noise": sql("SUM(POWER(n * half, 2))", **parts),
        }

    def of_group(self) -> Columns:
        keys, [counts] = self.plan.attribute_keys, self.denominators()
        value = per_row(f"{self.name}_sum", counts)
        return {self.name: value} | {f"slice_{c}": over(total(c), keys) for c in _LABELLED}

    def interval_inputs(self) -> Columns:
        own = {"bias": f"{self.name}_bias", "noise": f"{self.name}_noise"}
        columns = {
            "drop_by": sql("(0.4 * bias + SQRT(noise)) / n", **own),
            "rise_by": sql("SQRT(noise) / n", **own),
        }
        if self.metric.is_compared:
            # The reference's gap from itself is exactly 0.
            columns = {name: sql("x * (1 - is_reference)", x=x) for name, x in columns.items()}
            columns["compared_share"] = per_row("scored_shared", _LABELLED)
        return columns | {
            "slice_base_rate": per_row("slice_scored_positive", [f"slice_{c}" for c in _LABELLED]),
        }
