"""The area under the ROC curve, from each bin's place in the ranking."""

from __future__ import annotations

from fairsql.sql.core.expressions import Columns, case, col, flag, over, sql, total
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod
from fairsql.sql.estimators.mean import CLASSES, scored
from fairsql.sql.tally.measures import EXTREMES, SCORE_SQUARES, SCORE_SUM, Measure

# Stand-ins for a cell's lowest and highest score, which a stored tally lacks. They need only show
# whether a bin's scores differ. Both are the cell's mean, with the lowest nudged up so that
# rounding can't look like a difference. The highest is 1e99 if the cell's scores vary.
_STORED_ENDS = (
    "(score_sum + 1e-9 * ABS(score_sum)) / weight",
    "CASE WHEN scores_vary = 1 THEN 1e99 ELSE score_sum / weight END",
)


class Auc(Estimator):
    method = IntervalMethod.WILSON

    def measures(self) -> list[Measure]:
        # The note on coarse bins works out finer ones from the scores' moments.
        return [SCORE_SUM, SCORE_SQUARES, *EXTREMES]

    def sums(self) -> Columns:
        valid = self.plan.if_valid
        own = map(sql, _STORED_ENDS if self.plan.layout.is_stored else ("score_min", "score_max"))
        ends = zip(EXTREMES, (case([(valid, end)]) if valid else end for end in own), strict=True)
        extremes = {m.name: sql(f"{m.merged_by}(x)", x=end) for m, end in ends}
        return scored(self.plan, "positive") | scored(self.plan, "negative") | extremes

    def denominators(self) -> list[list[str]]:
        return [[f"scored_{rows}"] for rows in CLASSES]

    def of_slice_bins(self) -> Columns:
        keys = [*self.plan.slices, "attribute", "score_bin"]
        ends = (over(sql("MIN(score_min)"), keys), over(sql("MAX(score_max)"), keys))
        tied = total(sql("scored_positive * bin_negative"), sql("bin_width > 0"))
        positive, negative = (over(total(f"scored_{rows}"), keys[:-1]) for rows in CLASSES)
        return {
            "bin_width": sql("high - low", low=ends[0], high=ends[1]),
            "bin_negative": over(total("scored_negative"), keys),
            "slice_pairs": sql("a * b", a=positive, b=negative),
            # Whether over a third of the slice's pairs share a bin of unequal scores.
            "has_coarse_bins": flag(sql("3 * x > slice_pairs", x=over(tied, keys[:-1]))),
        }

    def of_bins(self) -> Columns:
        keys, columns = self.plan.group_keys, {}
        for rows in CLASSES:
            own = {"n": f"scored_{rows}", "so_far": f"{rows}_so_far", "whole": f"all_{rows}"}
            columns[own["so_far"]] = over(total(own["n"]), keys, ["score_bin"])
            columns[own["whole"]] = over(total(own["n"]), keys)
            columns[f"{rows}_below"] = sql("(so_far - n / 2) / whole", **own)
        return columns

    def over_bins(self) -> Columns:
        return {
            "auc_sum": sql("SUM(scored_positive * negative_below)"),
            "auc_squares_positive": sql("SUM(scored_positive * POWER(negative_below, 2))"),
            "auc_squares_negative": sql("SUM(scored_negative * POWER(1 - positive_below, 2))"),
            "auc_unranked": total(sql("scored_positive * scored_negative"), sql("bin_width > 0")),
        }

    def of_group(self) -> Columns:
        sizes = [self.design.size(counts) for counts in self.denominators()]
        columns = {self.name: sql("auc_sum / scored_positive")}
        for rows, size in zip(CLASSES, sizes, strict=True):
            mean_square = sql("a / n", a=f"auc_squares_{rows}", n=f"scored_{rows}")
            variance = distributions.variance(mean_square, self.name)
            columns[f"delong_{rows}"] = sql("v / size", v=variance, size=size)
        # Within a bin of unequal scores, any share of the pairs may be in order.
        return columns | {
            "auc_binning_error": sql("auc_unranked / (2 * scored_positive * scored_negative)")
        }

    def interval_inputs(self) -> Columns:
        # With perfect ranking DeLong's variance is 0, and the smaller class sets the precision.
        trials = sql(
            "CASE WHEN v > 0 THEN a * (1 - a) / v ELSE size END",
            a=self.name,
            v=sql("delong_positive + delong_negative"),
            size="sample_size",
        )
        return {
            "trials": trials,
            "drop_by": col("auc_binning_error"),
            "rise_by": col("auc_binning_error"),
        }
