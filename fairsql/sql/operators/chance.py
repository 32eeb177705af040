"""How small each gap could be, once chance is allowed for. A fail must hold at that size too.

Among many groups some 95% interval will miss, and Wilson's is too bold about a few events. So both
sides' margins are stretched, and combined by MOVER again. For two large groups nothing is
stretched, which gives the ends of the printed intervals. docs/statistics.md explains.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics import Interval
from fairsql.spec.parts import Rules
from fairsql.sql.core.expressions import Columns, case, number, over, quotient, sql, total, truth
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import is_wilson
from fairsql.sql.estimators.distributions import FEW_EVENTS
from fairsql.sql.operators import suppress
from fairsql.sql.plan import Plan

PURPOSE = f"A fail's margins grow by stretch, and more under {FEW_EVENTS} events."
GROWTH_PURPOSE = "Among m comparisons, Bonferroni's z^2 grows by about 1.85 ln(m)."


def count_comparisons(plan: Plan, rows: Relation) -> Relation:
    """Adds how much z squared grows if the error rate is divided among the comparisons."""
    # A check keeps the groups under `min_share`, to see if they are lost.
    is_counted = sql("has_share = 1") if plan.checks else truth(True)
    # Whether a hidden group is large enough to fail must not show in another's verdict.
    can_fail = sql(
        "(NOT small OR hidden) AND counted",
        counted=is_counted,
        small=plan.too_small("sample_size"),
        hidden=suppress.is_hidden(),
    )
    # ClickHouse has no common type for a count and a fraction, so this count is a fraction too.
    n_judged, keys = total(sql("1e0"), can_fail), [*plan.attribute_keys, "metric"]
    # Where each group is held against its own rest, none of them is the reference.
    lacks_reference = sql(
        "a OR b",
        a=plan.is_attribute(plan.question.membership.against_rest),
        b=plan.is_metric(lambda metric: metric.class_of_group),
    )
    n_others = sql("n_groups - x", x=case([(lacks_reference, 0)], 1))
    counts, with_reference = {"n_groups": over(n_judged, keys)}, n_others
    if "class_name" in keys:
        # The classes divide the same rows. Two groups are judged on their intervals all the same.
        counts["n_of_classes"] = over(n_judged, [k for k in keys if k != "class_name"])
        in_each_class = sql("x * n_of_classes / n_groups", x=n_others)
        with_reference = case([(sql("x > 1", x=n_others), in_each_class)], 1)
    is_chosen = plan.is_metric(plan.question.reference_end)

    def comparisons(rules: Rules) -> exp.Expr:
        # Simultaneous intervals have allowed for each group already.
        each = number(1) if rules.simultaneous else with_reference
        # A reference that is chosen by its value could have been any group, so every pair counts.
        count = case([(is_chosen, sql("x * n_groups / 2", x=each))], each)
        return sql("GREATEST(x, 1)", x=count)

    rows = rows.extend("group_counts", "", counts).inlined(n_comparisons=plan.by_rules(comparisons))
    growth = z_growth(plan.double("n_comparisons"))
    return rows.extend("z_growths", GROWTH_PURPOSE, {"z_growth": growth})


def z_growth(n_comparisons: exp.Expr) -> exp.Expr:
    return sql("1.85 * LN(x)", x=n_comparisons)


def least_gaps(plan: Plan) -> Columns:
    """`least_gap`, and `least_ratio` of the larger value to the smaller."""
    root = "SQRT(ABS(POWER(larger * rise, 2) + fall * fall * (smaller * smaller - rise * rise)))"
    usual = sql("(larger * larger - fall * fall) / (larger * smaller + least_root)")
    on_logs = sql(
        "larger / smaller * EXP(-SQRT(POWER(LN(GREATEST(1 - fall / larger, 1e-9)), 2)"
        " + POWER(LN(1 + rise / smaller), 2)))"
    )
    is_on_logs = plan.is_metric(lambda metric: metric.is_compared_on_logs)
    are_positive = sql("x AND estimate > 0 AND reference_value > 0", x=is_on_logs)
    return _margins(plan) | {
        "least_gap": sql("ABS(difference) - SQRT(fall * fall + rise * rise)"),
        "margin_share": sql("1 - least_gap / ABS(difference)"),
        "least_root": sql(root),
        "least_ratio": case([(are_positive, on_logs)], usual),
        # A calibration metric is judged on its own value.
        "least_value": sql("estimate - stretch * (estimate - low)"),
    }


def _margins(plan: Plan) -> Columns:
    """How far the larger value may `fall`, and the smaller `rise`."""

    def of_larger(own: str, theirs: str) -> exp.Expr:
        return sql(f"CASE WHEN estimate > reference_value THEN {own} ELSE {theirs} END")

    is_on_log = plan.is_metric(lambda metric: metric.interval is Interval.LOG_FORMULA)
    is_of_counts = sql("a OR b", a=is_wilson(plan), b=is_on_log)
    log_fall = of_larger("LN(estimate / low)", "LN(reference_value / reference_low)")
    # The upper bound of a ratio of counts grows with z squared where its numerator is near 0.
    rising = case([(is_on_log, sql("POWER(stretch, 2 - smaller / smaller_high)"))], "stretch")
    fall = case([(is_of_counts, fall_of_counts())], sql("stretch * (larger - larger_low)"))
    rise = sql("(smaller_high - smaller) * x", x=rising)
    if plan.has_quantiles:
        # Where values are heaped, a quantile's margin is often 0, and stretching would do nothing.
        wider = "CASE WHEN far > own THEN far ELSE own END"
        fall = sql(wider, far=of_larger("far_drop", "reference_far_drop"), own=fall)
        rise = sql(wider, far=of_larger("reference_far_rise", "far_rise"), own=rise)
    return {
        "stretch": stretch(sql("LEAST(sample_size, reference_size)")),
        "larger": sql("GREATEST(estimate, reference_value)"),
        "smaller": sql("LEAST(estimate, reference_value)"),
        "larger_low": of_larger("low", "reference_low"),
        "smaller_high": of_larger("reference_high", "high"),
        "log_fall": case([(is_of_counts, log_fall)]),
        "fall": fall,
        "rise": rise,
    }


def stretch(size: exp.Expr) -> exp.Expr:
    """The factor by which a margin grows. Its second part is Student's t growing faster than z."""
    template = "SQRT(1 + x) * EXP(z_growth / GREATEST(4 * n - 8, 4))"
    return sql(template, x=quotient("z_growth", sql("z * z")), n=size)


def fall_of_counts() -> exp.Expr:
    # A bound that rests on k events lies about z / sqrt(k) lower on the log scale. The last factor
    # is 1 from `FEW_EVENTS` up, and below that it brings the bound close to the exact one.
    on_log = sql("stretch * log_fall * GREATEST(0.73 + 1.5 * x, 1)", x=quotient("log_fall", "z"))
    return sql("larger * (1 - EXP(-LEAST(x, 50)))", x=on_log)
