"""Under `unit`, a person's rows are not independent. docs/statistics.md explains the method.

Each bucket of people is left out in turn, which gives an estimate's variance (the jackknife). Its
ratio to the variance for independent rows, the design effect, then shrinks the sample size.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics import Interval
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    flag,
    greatest,
    joined,
    least,
    over,
    sql,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import Estimator, distributions, intervals, shown_estimators
from fairsql.sql.estimators.estimator import IntervalMethod
from fairsql.sql.operators import pair_models, standardise
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import N_BUCKETS

NO_INTERVAL = "its interval can't allow for repeated people; decide_by: estimate judges it without"
_STEPS = [
    ("bucket_totals", "Beside each bucket of people, its whole group."),
    ("other_buckets", "The group without that bucket."),
    ("deviations", "How far that moves each metric: its jackknife deviation."),
    ("first_deviations", "Beside each, the first model's."),
]
# These make the margin m wider by a factor of k on the log scale. The factor on the estimate is
# capped at e^10, beyond which the bound is only rounding error.
_ON_LOG_SCALE = {
    "drop_by": "estimate * (1 - EXP(GREATEST(k * LN(GREATEST(1 - m / estimate, 1e-9)), -10)))",
    "rise_by": "estimate * (EXP(LEAST(k * LN(1 + m / estimate), 10)) - 1)",
}


def keys(plan: Plan) -> list[str]:
    return ["bucket"] if plan.question.sampling.unit else []


def without_interval(plan: Plan) -> list[str]:
    """The metrics that can't be computed from a group's sums alone, and so have no jackknife."""
    estimators = shown_estimators(plan) if keys(plan) else []
    return [each.metric.name for each in estimators if each.of_sums(col) is None]


def _denominators(estimator: Estimator) -> dict[str, list[str]]:
    """The counts in each denominator, keyed by the column for a bucket's share of it.

    A metric without a jackknife interval uses all the rows.
    """
    sets = [["n"]] if estimator.of_sums(col) is None else estimator.denominators()
    return {"bucket_share_" + "_".join(counts): counts for counts in sets}


def leave_out_buckets(plan: Plan, rows: Relation) -> Relation:
    """Merges a group's buckets into one row, with the sums of squared jackknife deviations."""
    if not keys(plan):
        return rows
    grain, bucket = rows.without("bucket"), [*plan.group_keys, "bucket"]

    def in_bucket(value: exp.Expr) -> exp.Expr:
        return over(total(value), bucket) if plan.part_keys else value

    # A bucket has a row for each score bin or stratum, and must be counted once.
    once = sql("nth_in_bucket = 1") if plan.part_keys else None
    columns = {"nth_in_bucket": over(sql("ROW_NUMBER()"), bucket, plan.part_keys)}
    for name in rows.sums:
        whole, own = f"{name}_whole", f"{name}_in_bucket"
        columns[whole] = over(
            total(name), rows.without("bucket", "score_bin") if plan.is_binned else grain
        )
        columns[own] = in_bucket(col(name)) if plan.is_binned else col(name)
        # If one bucket holds the whole sum, the remainder must be exactly 0, as it may be a
        # divisor.
        template = "CASE WHEN ABS(a - b) > 1e-12 * ABS(a) THEN a - b ELSE 0 END"
        columns[f"{name}_left"] = sql(template, a=whole, b=own)
    # Any other column is the same in all the buckets.
    declared = {*rows.grain, *rows.facts, *rows.measures}
    sums = {name: sql("MIN(x)", x=name) for name in rows.columns if name not in declared}
    for estimator in shown_estimators(plan):
        for share, counts in _denominators(estimator).items():
            size = joined("+", counts)
            columns[share] = sql("a / b", a=in_bucket(size), b=over(total(size), plan.group_keys))
            sums[f"n_{share}"] = total(1, joined("AND", [once, sql("x > 1e-12", x=share)]))
            sums[f"squared_{share}"] = total(sql("POWER(x, 2)", x=share), once)
        left, all_ = (estimator.of_sums(lambda n, s=s: col(n + s)) for s in ("_left", "_whole"))  # type: ignore[misc]
        if left and all_:
            name, moved = f"{estimator.name}_deviation", sql("a - b", a=left, b=all_)
            columns[name] = standardise.across_strata(plan, estimator, moved, bucket)
            sums[f"{name}_squares"] = total(sql("POWER(x, 2)", x=name), once)
    columns |= pair_models.of_buckets(plan)
    sums |= pair_models.over_buckets(plan, once)
    purpose = "The buckets added up, with how much they differ."
    return rows.layered(_STEPS, columns).grouped("people", purpose, grain, sums)


def estimate_columns(estimator: Estimator) -> Columns:
    """What `allow_for_people` reads on a metric's row. These add up across strata."""
    plan, shares = estimator.plan, _denominators(estimator)
    if not keys(plan):
        return {}
    has_deviations = estimator.of_sums(col) is not None
    return {
        "buckets": plan.double(least([col(f"n_{share}") for share in shares])),
        "concentration": greatest([col(f"squared_{share}") for share in shares]),
        "squared_deviations": col(f"{estimator.name}_deviation_squares")
        if has_deviations
        else exp.Null(),
    }


def allow_for_people(plan: Plan, rows: Relation) -> Relation:
    """Divides the sample sizes by the design effect, since one person's rows are correlated."""
    if not keys(plan):
        return rows.with_constants(
            design_effect=1, widening=1, buckets=N_BUCKETS, has_interval=1, never_has_interval=0
        )
    used = {each.method for each in shown_estimators(plan)}
    methods = [method for method in IntervalMethod if method in used]
    independent = {
        IntervalMethod.WILSON: sql("estimate * (1 - estimate) / trials"),
        IntervalMethod.STUDENT: sql("row_variance / sample_size"),
        IntervalMethod.MARGINS: col("margin_variance"),
    }
    # Where nothing varies, as at a rate of 0, each person is taken for one observation. The
    # buckets' sizes tell how many rows a person has.
    as_people = f"sample_size * ({N_BUCKETS} * concentration - 1) / {N_BUCKETS - 1}"
    effect = sql(
        "CASE WHEN plain_variance > 0 AND jackknife_squares > 1e-9 * plain_variance"
        f" THEN jackknife_squares * (buckets - 1) / buckets / plain_variance ELSE {as_people} END"
    )
    t = sql("f * SQRT(buckets - 1)", f=distributions.t_factor("buckets"))
    columns = {
        "plain_variance": intervals.by_method(methods, independent),
        "jackknife_squares": sql("squared_deviations / (mix_weight * mix_weight)"),
        "t_of_buckets": case([(sql("buckets > 1 AND jackknife_squares IS NOT NULL"), t)]),
        "design_effect": sql("GREATEST(COALESCE(x, 1), 1)", x=effect),
    }
    steps = [
        ("variances", "Each estimate's variance for independent rows."),
        ("design_effects", f"How much more it varies among the {N_BUCKETS} buckets of people."),
    ]
    rows = rows.layered(steps, columns)
    purpose = "The sizes, cut down by that."
    if any(metric.interval is Interval.LOG_FORMULA for metric in plan.metrics):
        purpose += " A bound on the log scale stays within a factor of e^10."
    return rows.extend("effective_sizes", purpose, _widened(plan, methods))


def _widened(plan: Plan, methods: list[IntervalMethod]) -> Columns:
    widening, lacking = sql("design_effect * POWER(t_of_buckets / z, 2)"), without_interval(plan)
    columns = {
        "widening": widening,
        "has_interval": flag(sql("t_of_buckets IS NOT NULL")),
        "never_has_interval": flag(plan.is_metric(lambda metric: metric.name in lacking)),
    }
    columns |= {n: sql("x / design_effect", x=n) for n in ("sample_size", "shared_size")}
    columns |= {n: sql("x / w", x=n, w=widening) for n in ("trials", "own_shared_trials")}
    quantiles = dict.fromkeys(methods, col("z")) | {IntervalMethod.STUDENT: col("t_of_buckets")}
    columns["z"] = intervals.by_method(methods, quantiles)
    is_on_log = plan.is_metric(lambda metric: metric.interval is Interval.LOG_FORMULA)
    for name, on_log in _ON_LOG_SCALE.items():
        parts = {"k": sql("SQRT(w)", w=widening), "m": col(name)}
        is_log = sql("x AND estimate > 0", x=is_on_log)
        margins = {
            IntervalMethod.WILSON: col(name),
            # Student's margin is a number of unseen rows, each of which now stands for a person.
            IntervalMethod.STUDENT: sql("m * design_effect", **parts),
            IntervalMethod.MARGINS: case([(is_log, sql(on_log, **parts))], sql("m * k", **parts)),
        }
        columns[name] = intervals.by_method(methods, margins)
    return columns
