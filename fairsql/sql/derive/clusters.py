"""Under `unit`, a person's rows are not independent. docs/statistics.md explains the method.

Each bucket of people is left out in turn, which gives an estimate's variance (the jackknife). Its
ratio to the variance for independent rows, the design effect, then shrinks the sample size.
"""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.metrics import Interval
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    joined,
    one_of,
    over,
    sql,
    texts,
    total,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import pairing
from fairsql.sql.estimators import Estimator, statistics
from fairsql.sql.estimators.estimator import least
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import N_BUCKETS

NO_INTERVAL = "its interval can't allow for repeated people; decide_by: estimate judges it without"
_STEPS = [
    ("bucket_totals", "Beside each bucket of people, its whole group."),
    ("other_buckets", "The group without that bucket."),
    ("swings", "How far that moves each metric."),
]


def without_interval(plan: Plan) -> list[str]:
    """The metrics that are no function of a group's sums, so that no bucket can be left out."""
    estimators = plan.estimators if plan.spec.unit else []
    return [e.metric.name for e in estimators if e.metric in plan.metrics and not e.swing()]


def _shares(estimator: Estimator) -> dict[str, list[str]]:
    """For each denominator, the name of a bucket's share of it. Without an interval, all rows."""
    sets = enumerate(estimator.denominators() if estimator.swing() else [["n"]], start=1)
    return {f"{estimator.name}_part{i}": counts for i, counts in sets}


def sums(plan: Plan) -> Columns:
    """Aggregates over a group's buckets, each counted once however many parts it has."""
    once, found = sql("nth_in_bucket = 1") if plan.part_keys else None, Columns()
    for estimator in plan.estimators if plan.spec.unit else ():
        for share in _shares(estimator):
            has_rows = joined("AND", [once, sql("x > 1e-12", x=share)])
            found[f"{share}_buckets"] = total(1, has_rows)
            found[f"{share}_squares"] = total(sql("POWER(x, 2)", x=share), once)
        if swing := estimator.swing():
            found[f"{estimator.name}_swings"] = total(sql("POWER(x, 2)", x=swing), once)
    return found | (pairing.columns(plan, lambda each: each.over_buckets(once)) if found else {})


def without_buckets(plan: Plan, rows: Rows, additive: Sequence[str], facts: Sequence[str]) -> Rows:
    """From a row for each group, part and bucket, to one for each group and part."""
    keys, bucket = [*plan.group_keys, *plan.part_keys], [*plan.group_keys, "bucket"]
    # These are the same in all of a part's buckets.
    others = {name: sql("MIN(x)", x=name) for name in rows.columns if name not in (*keys, *facts)}

    def in_bucket(value: exp.Expr) -> exp.Expr:
        return over(total(value), bucket) if plan.part_keys else value

    columns = {"nth_in_bucket": over(sql("ROW_NUMBER()"), bucket, plan.part_keys)}
    for name in additive:
        whole, own = f"{name}_whole", f"{name}_in_bucket" if plan.is_binned else name
        columns[whole] = over(total(name), keys if plan.spec.control else plan.group_keys)
        columns |= {own: in_bucket(col(name))} if plan.is_binned else {}
        # What rounding leaves of a sum less itself must not become a divisor.
        columns[f"{name}_left"] = sql(
            "CASE WHEN ABS(a - b) > 1e-12 * ABS(a) THEN a - b ELSE 0 END", a=whole, b=own
        )
    for estimator in plan.estimators:
        for share, counts in _shares(estimator).items():
            size = joined("+", counts)
            columns[share] = sql("a / b", a=in_bucket(size), b=over(total(size), plan.group_keys))
        columns |= estimator.of_buckets()
    columns |= pairing.columns(plan, pairing.Pairing.of_buckets)
    added = others | {name: total(name) for name in additive} | sums(plan)
    purpose = "The buckets added up, with how much they differ."
    return rows.layered(_STEPS, columns).aggregate("people", purpose, keys, added, facts=facts)


def evidence(estimator: Estimator, plain: Columns) -> Columns:
    """What `widened` needs, beside the evidence for independent rows."""
    plan, shares = estimator.plan, _shares(estimator)
    squares = [col(f"{share}_squares") for share in shares]
    return {
        "buckets": plan.double(least([col(f"{share}_buckets") for share in shares])),
        "concentration": squares[0] if len(squares) == 1 else sql("GREATEST(xs)", xs=squares),
        "swings": estimator.swings() if estimator.swing() else plan.double(exp.Null()),
        "plain_variance": estimator.variance(plain) or plan.double(exp.Null()),
    }


def widened(plan: Plan, rows: Rows) -> Rows:
    """The same evidence, worth as much as the people behind it."""
    # Where nothing varies, as at a rate of 0, each person is taken for one observation. The
    # buckets' sizes tell how many rows a person has.
    as_people = f"sample_size * ({N_BUCKETS} * concentration - 1) / {N_BUCKETS - 1}"
    effect = sql(
        "CASE WHEN plain_variance > 0 AND swings > 1e-9 * plain_variance"
        f" THEN swings * (buckets - 1) / buckets / plain_variance ELSE {as_people} END"
    )
    t = sql("f * SQRT(buckets - 1)", f=statistics.t_factor("buckets"))
    columns = {
        "design_effect": sql("GREATEST(COALESCE(x, 1), 1)", x=effect),
        "t_of_buckets": case([(sql("buckets > 1 AND swings IS NOT NULL"), t)]),
    }
    rows = rows.extend("design_effects", "How much more it varies among people.", columns)

    widening = sql("design_effect * POWER(t_of_buckets / z, 2)")
    columns = {"widening": widening}
    for name in ("sample_size", "shared_size"):
        columns[name] = sql("x / design_effect", x=name)
    for name in ("trials", "own_shared_trials"):
        columns[name] = sql("x / w", x=name, w=widening)
    columns["z"] = sql("CASE WHEN mean_square IS NULL THEN z ELSE t_of_buckets END")
    columns = {name: x for name, x in columns.items() if name in rows or name == "widening"}
    if "mean_square" not in rows:
        del columns["z"]
    formulas = [m for m in plan.metrics if m.interval in (Interval.FORMULA, Interval.LOG_FORMULA)]
    on_log = texts(m.name for m in formulas if m.interval is Interval.LOG_FORMULA)
    for name, stretched in _ON_LOG.items() if formulas else ():
        parts = {"k": sql("SQRT(w)", w=widening), "m": col(name)}
        is_log = [sql("x AND estimate > 0", x=one_of("metric", on_log))] if on_log else []
        columns[name] = case([(x, sql(stretched, **parts)) for x in is_log], sql("m * k", **parts))
    return rows.extend("effective_sizes", "The evidence, cut down by that.", columns)


# A margin that is k times as wide on the log scale. Past a factor of e^10, only rounding is left.
_ON_LOG = {
    "drop_by": "estimate * (1 - EXP(GREATEST(k * LN(GREATEST(1 - m / estimate, 1e-9)), -10)))",
    "rise_by": "estimate * (EXP(LEAST(k * LN(1 + m / estimate), 10)) - 1)",
}
