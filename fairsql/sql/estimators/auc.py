"""The area under the ROC curve, from each bin's place in the ranking.

Within a bin, each class's scores are taken to be normal, which gives the share of pairs in order.
"""

from __future__ import annotations

from itertools import permutations, product

from fairsql.sql.core.expressions import Columns, case, col, flag, joined, merged, over, sql, total
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod
from fairsql.sql.estimators.mean import CLASSES, from_origin, scored
from fairsql.sql.estimators.sampling import Spread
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
        return [SCORE_SUM, SCORE_SQUARES, *EXTREMES]

    def sums(self) -> Columns:
        valid = self.plan.if_valid
        own = map(sql, _STORED_ENDS if self.plan.layout.is_stored else ("score_min", "score_max"))
        ends = zip(EXTREMES, (case([(valid, end)]) if valid else end for end in own), strict=True)
        extremes = {m.name: sql(f"{m.merged_by}(x)", x=end) for m, end in ends}
        return merged(scored(self.plan, c, [SCORE_SUM, SCORE_SQUARES]) for c in CLASSES) | extremes

    def denominators(self) -> list[list[str]]:
        return [[f"scored_{rows}"] for rows in CLASSES]

    def of_slice_bins(self) -> Columns:
        keys = [*self.plan.slices, "attribute", "score_bin"]
        ends = (over(sql("MIN(score_min)"), keys), over(sql("MAX(score_max)"), keys))
        is_at_end = sql("score_bin IN (0, x)", x=len(self.plan.bin_edges) - 2)
        tied = total(sql("scored_positive * bin_negative"), sql("bin_width > 0"))
        positive, negative = (over(total(f"scored_{rows}"), keys[:-1]) for rows in CLASSES)
        return {
            "bin_width": sql("high - low", low=ends[0], high=ends[1]),
            "bin_negative": over(total("scored_negative", is_at_end), keys),
            "slice_pairs": sql("a * b", a=positive, b=negative),
            # Scores crowd toward the ends of the scale, where they are far from normal.
            "has_coarse_bins": flag(sql("3 * x > slice_pairs", x=over(tied, keys[:-1]))),
        }

    def of_ranked_bins(self) -> Columns:
        keys, columns, variances = self.plan.group_keys, {}, []
        for rows in CLASSES:
            n, mean = f"scored_{rows}", f"{rows}_mean"
            columns[f"{rows}_so_far"] = over(total(n), keys, ["score_bin"])
            columns[f"all_{rows}"] = over(total(n), keys)
            columns[mean] = sql("a / n", a=f"score_sum_{rows}", n=n)
            # The bin's share of the class, if its scores differ.
            template = "CASE WHEN bin_width > 0 THEN n / whole ELSE 0 END"
            columns[f"{rows}_tied"] = sql(template, n=n, whole=f"all_{rows}")
            own = {
                "a": col(f"score_squares_{rows}"),
                "n": col(n),
                "m": from_origin(self.plan, mean),
            }
            variances.append(sql("a / n - POWER(m, 2)", **own))
        low, high = self.plan.question.scale.range
        # A floor under the variance keeps rounding from ordering equal scores.
        floor = sql("1e-12 * x" if high - low != 1 else "1e-12", x=(high - low) ** 2)
        columns["bin_variance"] = joined("+", [*variances, floor])
        columns["separation"] = sql("(positive_mean - negative_mean) / SQRT(ABS(bin_variance))")
        columns["in_order"] = distributions.normal_share("separation")
        return columns | {
            # Where the classes overlap fully, places spread evenly, with a variance of 1 / 12.
            "overlap": sql("in_order * (1 - in_order) / 3"),
            "positive_place": sql(
                "(negative_so_far - scored_negative * (1 - in_order)) / all_negative"
            ),
            "negative_place": sql(
                "1 - (positive_so_far - scored_positive * in_order) / all_positive"
            ),
        }

    def over_ranked_bins(self) -> Columns:
        columns = {"auc_binning_error": sql("SUM(POWER(positive_tied * negative_tied, 2) / 10)")}
        for (rows, other), suffix in product(permutations(CLASSES), self.design.suffixes):
            own = {"n": f"scored_{rows}{suffix}", "x": f"{rows}_place", "tied": f"{other}_tied"}
            columns[f"auc_sum_{rows}{suffix}"] = sql("SUM(n * x)", **own)
            # Among unequal scores, the places spread over the other class's share.
            squares = sql("SUM(n * (POWER(x, 2) + POWER(tied, 2) * overlap))", **own)
            columns[f"auc_squares_{rows}{suffix}"] = squares
        return columns

    def of_group(self) -> Columns:
        columns, variances = {self.name: sql("auc_sum_positive / scored_positive")}, []
        for rows, counts in zip(CLASSES, self.denominators(), strict=True):
            own = {"a": f"auc_squares_{rows}", "n": f"scored_{rows}", "x": self.name}
            variance = sql("a / n - POWER(x, 2)", **own)
            sums = (col(f"auc_{stem}_{rows}_w2") for stem in ("sum", "squares"))
            size = self.design.size(counts, Spread(col(self.name), variance, *sums))
            variances.append(sql("v / size", v=variance, size=size))
        return columns | {"delong": joined("+", variances)}

    def interval_inputs(self) -> Columns:
        # With perfect ranking DeLong's variance is 0, and the smaller class sets the precision.
        trials = sql(
            "CASE WHEN delong * sample_size > 1e-12 THEN a * (1 - a) / delong ELSE sample_size END",
            a=self.name,
        )
        return {
            "trials": trials,
            "drop_by": col("auc_binning_error"),
            "rise_by": col("auc_binning_error"),
        }
