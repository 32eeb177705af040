"""Under `control`: a proportion or a mean, as if every group had the pooled mix of strata.

This is direct standardisation. A group is compared with its reference over the strata that both
have, so there are three weighted means: the group's own, and each side's over the shared strata.
"""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.sql.contrast import Bounded, against_reference
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    fill,
    joined,
    number,
    over,
    read_by,
    sql,
    total,
    totalled,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import Estimator, intervals, shown_estimators
from fairsql.sql.estimators.estimator import IntervalMethod
from fairsql.sql.estimators.sampling import design_of
from fairsql.sql.operators import references
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import N_BUCKETS

SHARED_STEMS = ("own_shared_", "their_shared_")
# By the prefix of each weighted mean: the prefix of its strata's figures, and their weights.
_MEANS = {
    "mix_": ("", "share"),
    "own_shared_": ("", "shared"),
    "their_shared_": ("reference_", "shared"),
}
_OVER_STRATA = {
    "weight": "SUM(CASE WHEN sample_size > 0 THEN share ELSE 0 END)",
    "sum": "SUM(share * estimate)",
    "adjusted": "SUM(share * adjusted_rate)",
    "variance": "SUM(POWER(share, 2) * stratum_variance)",
    "third": "SUM(POWER(share, 3) * stratum_third)",
    "n": "SUM(CASE WHEN share > 0 THEN sample_size ELSE 0 END)",
}
_OF_STRATUM = ("estimate", "sample_size", "adjusted_rate", "stratum_variance", "stratum_third")
_STEPS = [
    ("stratum_spreads", "With two events and two non-events added, an empty stratum varies too."),
    ("stratum_variances", "The variance of each stratum's rate or mean."),
    ("whole_groups", "Beside each stratum, the standardised value and its variance."),
    ("whole_bounds", "Bounds by which to choose the reference."),
]
_PAIRING_STEPS = [
    ("stratum_pairs", "Beside each stratum, the reference's."),
    ("stratum_weights", "Its share in the pooled mix, if both sides have it."),
]


def _share(estimator: Estimator) -> str:
    """The column of a stratum's share in the pooled mix of this metric's denominator."""
    return "share_" + "_".join(estimator.denominators()[0])


def pooled_mix(plan: Plan) -> Columns:
    """For a TPR, the mix is that of the positive rows."""
    keys, columns = [*plan.slices, "attribute"], Columns()
    for estimator in shown_estimators(plan) if plan.question.control else ():
        rows = total(joined("+", estimator.denominators()[0]))
        here, everywhere = over(rows, [*keys, "stratum"]), over(rows, keys)
        columns[_share(estimator)] = sql("a / b", a=here, b=everywhere)
    return columns


def estimate_columns(estimator: Estimator) -> Columns:
    return {"share": col(_share(estimator))} if estimator.plan.question.control else {}


def weighted(estimator: Estimator, value: Operand, power: int) -> exp.Expr:
    """A stratum's part in a moment of the standardised estimate."""
    template = "POWER(share, k) * x" if estimator.plan.question.control else "x"
    return sql(template, share=_share(estimator), k=power, x=value)


def across_strata(
    plan: Plan, estimator: Estimator, move: exp.Expr, keys: Sequence[str]
) -> exp.Expr:
    """The change in the weighted sum of the strata's rates, when each changes by `move`."""
    if not plan.question.control:
        return move
    return over(sql("SUM(share * COALESCE(x, 0))", share=_share(estimator), x=move), keys)


def group_values(plan: Plan, rows: Relation, values: Columns) -> tuple[Relation, Columns]:
    """Merges a group's strata into one row, and standardises `values`, keyed by estimator."""
    if not plan.question.control:
        return rows, values
    columns = {}
    for each in shown_estimators(plan):
        size = each.design.size(each.denominators()[0])
        columns[each.name] = _weighted_mean(values[each.name], size, _share(each))
    purpose = "Each metric over the strata that the group has, by their shares in the pooled mix."
    rows = rows.grouped("standardised", purpose, rows.without("stratum"), columns)
    return rows, {name: col(name) for name in columns}


def _weighted_mean(value: Operand, size: Operand, share: str) -> exp.Expr:
    parts = {"estimate": value, "sample_size": size, "share": share}
    return sql(f"{_OVER_STRATA['sum']} / {_OVER_STRATA['weight']}", **parts)


def standardise(plan: Plan, rows: Relation) -> Relation:
    """From a row for each group, metric and stratum, to one for each group and metric."""
    if not plan.question.control:
        return rows.with_constants(
            mix_weight=1, shared_size=None, own_shared_trials=None, coverage=None
        )
    methods = list(dict.fromkeys(each.method for each in shown_estimators(plan)))
    rows = with_references(plan, rows).layered(_PAIRING_STEPS, _beside_reference(plan))
    sums = {
        "own_shared_rows": sql("SUM(CASE WHEN shared > 0 THEN n END)"),
        "their_shared_rows": sql("SUM(CASE WHEN shared > 0 THEN reference_n END)"),
        "their_rows": sql("MAX(reference_rows)"),
    }
    for prefix, (side, share) in _MEANS.items():
        parts = {name: side + name for name in _OF_STRATUM} | {"share": share}
        sums |= {prefix + name: sql(template, **parts) for name, template in _OVER_STRATA.items()}
    purpose = "Sums over the group's strata, and over those that it shares with the reference."
    rows = rows.grouped("over_strata", purpose, rows.without("stratum"), sums)
    steps = [
        ("standardised", "Each weighted mean, and the size of a simple sample that is as precise."),
        ("coverage", "In the strata that a group lacks, a proportion could be anything."),
    ]
    return rows.layered(steps, _estimates(plan, methods))


def with_references(plan: Plan, rows: Relation) -> Relation:
    """A reference that is chosen by its value must be known before the strata are added up."""
    methods = list(dict.fromkeys(each.method for each in shown_estimators(plan)))
    group = [*plan.group_keys, "metric"]
    columns = _of_strata(plan, methods)
    for name in ("sum", "weight", "variance"):
        columns[f"whole_{name}"] = over(sql(_OVER_STRATA[name]), group)
    columns["whole_size"] = totalled(design_of(plan).size(["n"]), group)
    columns |= {"whole_effect": number(1), "whole_buckets": number(N_BUCKETS)}
    if plan.question.sampling.unit:
        among_people = over(total("squared_deviations"), group)
        columns["whole_effect"] = sql(
            "GREATEST(COALESCE(x / whole_variance, 1), 1)", x=among_people
        )
        columns["whole_buckets"] = over(total("buckets"), group)
    whole = Bounded.named("whole_value")
    columns[whole.value] = sql("whole_sum / whole_weight")
    margin = sql("z * SQRT(whole_variance * whole_effect) / whole_weight")
    for end, sign, room in ((whole.low, "-", "x"), (whole.high, "+", "1 - x")):
        # A proportion could be anything in the strata that the group lacks.
        unknown = {IntervalMethod.WILSON: sql(f"(1 - whole_weight) * ({room})", x=whole.value)}
        parts = {"x": col(whole.value), "m": margin, "u": intervals.by_method(methods, unknown)}
        columns[end] = sql(f"x {sign} m {sign} COALESCE(u, 0)", **parts)
    is_small = references.is_too_small(plan, sql("whole_size / whole_effect"), "whole_buckets")
    return references.at_extremes(plan, rows.layered(_STEPS, columns), whole, is_small)


def _of_strata(plan: Plan, methods: list[IntervalMethod]) -> Columns:
    group = [*plan.group_keys, "metric"]
    squares = over(sql("SUM(row_variance * sample_size)"), group)
    freedom = over(sql("SUM(CASE WHEN sample_size > 1.000001 THEN sample_size - 1 END)"), group)
    variances = {
        IntervalMethod.WILSON: sql("adjusted_rate * (1 - adjusted_rate) / sample_size"),
        # One more row of the group's usual spread, so that a stratum of one row has a variance.
        IntervalMethod.STUDENT: sql(
            "(row_variance * sample_size + usual_variance) / POWER(sample_size, 2)"
        ),
    }
    return {
        # Agresti and Coull's rate.
        "adjusted_rate": sql("(estimate * sample_size + 2) / (sample_size + 4)"),
        "usual_variance": sql("a / b", a=squares, b=freedom),
        "stratum_variance": intervals.by_method(methods, variances),
        "stratum_third": sql("COALESCE(skew_term, 0) * row_variance / POWER(sample_size, 2)"),
    }


def _beside_reference(plan: Plan) -> Columns:
    theirs = {name: name for name in (*_OF_STRATUM, "n")}
    columns = against_reference(plan, "metric", "stratum").beside(**theirs)
    own_rows = total("n", sql("is_reference = 1"))
    columns["reference_rows"] = over(own_rows, against_reference(plan, "metric").keys)
    in_both = sql("sample_size > 0 AND reference_sample_size > 0")
    return columns | {"shared": case([(in_both, "share")])}


def _estimates(plan: Plan, methods: list[IntervalMethod]) -> Columns:
    def of_proportion(value: exp.Expr) -> exp.Expr:
        return intervals.by_method(methods, {IntervalMethod.WILSON: value})

    def of_mean(value: exp.Expr) -> exp.Expr:
        return intervals.by_method(methods, {IntervalMethod.STUDENT: value})

    of_each = {
        "estimate": sql("sum / weight"),
        "trials": of_proportion(sql("adjusted * (weight - adjusted) / variance")),
        "sample_size": of_mean(col("n")),
        "row_variance": of_mean(sql("variance * ABS(n - 1) / POWER(weight, 2)")),
        "skew_term": of_mean(sql("COALESCE(third * n / variance / weight * n / (n - 1), 0)")),
    }
    columns = Columns()
    for prefix in _MEANS:
        for name, value in of_each.items():
            sums = {own: prefix + own for own in read_by(value) if own in _OVER_STRATA}
            columns[prefix.removeprefix("mix_") + name] = fill(value, sums)
    sizes = {
        IntervalMethod.WILSON: design_of(plan).size(["n"]),
        IntervalMethod.STUDENT: col("mix_n"),
    }
    return columns | {
        "sample_size": intervals.by_method(methods, sizes),
        "shared_size": sql("LEAST(own_shared_n, their_shared_n)"),
        "compared_share": sql("LEAST(own_shared_rows / n, their_shared_rows / their_rows)"),
        "lacking": sql("CASE WHEN mix_weight < 1 - 1e-9 THEN 1 - mix_weight ELSE 0 END"),
        "coverage": sql("1 - lacking"),
        "drop_by": of_proportion(sql("lacking * estimate")),
        "rise_by": of_proportion(sql("lacking * (1 - estimate)")),
    }
