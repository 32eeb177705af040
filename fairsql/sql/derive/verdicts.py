"""Turns each comparison's evidence into a verdict."""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.spec import direction
from fairsql.sql.columns import DIRECTION, OF_CHECKS
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    all_of,
    case,
    col,
    flag,
    joined,
    lookup,
    number,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import change, check_periods, clusters, counts, hiding
from fairsql.sql.derive.obstacles import obstacles
from fairsql.sql.derive.tolerances import Tolerance, tolerances_of
from fairsql.sql.estimators import statistics
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import FEWEST_BUCKETS

INVALID = "invalid values in this group or its reference"
BEHIND = "out of date, as the source has lost some of what is stored"
_FEW_PEOPLE = f"too few people: a denominator fills under {FEWEST_BUCKETS} of unit's buckets"
_NO_SPREAD = {
    False: "the scores do not vary, or too little for their size; give score_range",
    True: "the values do not vary, or too little for their size; judge them with max_difference",
}
# In `disparities`, after the slices and the group. A number that no metric has is left out.
SHOWN = (
    *("metric", "n", "value", "low", "high", "reference_group", "reference_value"),
    *("difference", "difference_low", "difference_high", "ratio", "ratio_low", "ratio_high"),
    *("standardized_difference", "standardized_difference_low", "standardized_difference_high"),
    *("p_value", "verdict", "reason", "excess"),
)


def judged(plan: Plan, rows: Rows) -> Rows:
    """With p_value, verdict, reason and excess."""
    tolerances = tolerances_of(plan)
    alone = [metric.name for metric in plan.metrics if not metric.is_compared]
    compared = sql("NOT x", x=one_of("metric", texts(alone))) if alone else None
    is_reference = joined("AND", [sql("is_reference = 1"), compared])
    theirs = all_of(plan.too_small("reference_size"), compared)
    own = plan.too_small(rows.first_of("sample_size", "n"))
    shared = plan.too_small("shared_size") if "shared_size" in rows else None
    few = _has_few_people(compared) if plan.spec.unit else None
    is_small = joined("OR", [own, theirs, shared, few])
    columns = {name: value for each in tolerances for name, value in each.limits.items()}
    if moved := change.tolerance(plan) if plan.baselines else None:
        rows = change.beside_baseline(plan, rows, is_small)
        is_small = sql("x OR baseline_is_small = 1", x=is_small)
        columns |= moved.limits
    columns["why_undefined"] = _why_undefined(plan, rows, is_reference, compared, columns)
    columns["is_small"] = flag(is_small)
    if direction.is_directed(plan.spec):
        columns |= _sides(plan)
    if "z_score" in rows:
        columns["t"] = statistics.tail_argument("z_score")
    rows = rows.extend("evidence", "Each row's limits, and why it can't be judged.", columns)

    by_limits, excess = _rulings(tolerances)
    straddles = text("the interval straddles a limit")
    if moved:
        has_baseline = sql("max_change IS NOT NULL")
        by_change, change_excess = _rulings([moved])
        if len(plan.baselines) == sum(bool(each.metrics) for each in plan.checks):
            by_limits, excess, straddles = by_change, change_excess, text(change.NO_CHANGE)
        else:
            by_limits = [*by_change, (has_baseline, "inconclusive"), *by_limits]
            excess = case([(has_baseline, change_excess)], excess)
            straddles = case([(has_baseline, text(change.NO_CHANGE))], straddles)
    rulings = [
        (sql("why_undefined IS NOT NULL"), "undefined"),
        (is_reference, "reference"),
        (sql("is_small = 1"), "inconclusive"),
        *by_limits,
    ]
    columns = {"verdict": case(((test, text(v)) for test, v in rulings), text("inconclusive"))}
    columns |= {name: value for each in tolerances for name, value in each.working.items()}
    columns |= {"log_tail": statistics.log_tail("t")} if "t" in rows else {}
    rows = rows.extend("verdicts", "An undefined number is never a pass.", columns)

    under_size = plan.by_rules(
        lambda rules: text(f"a denominator is under min_group_size ({rules.min_group_size})")
    )
    if few:
        under_size = case([(few, text(_FEW_PEOPLE))], under_size)
    reason = (
        "CASE WHEN verdict = 'reference' AND estimate IS NULL THEN undefined_when"
        " WHEN verdict <> 'inconclusive' THEN why_undefined WHEN is_small = 1 THEN under_size"
        " ELSE straddles END"
    )
    columns = {
        "value": col("estimate"),
        "reason": sql(reason, under_size=under_size, straddles=straddles),
    }
    columns["excess"] = case([(sql("low IS NOT NULL"), excess)]) if plan.spec.unit else excess
    if "n_invalid" in rows:
        tests = [sql("n_invalid = 0 AND COALESCE(reference_invalid, 0) = 0")]
        columns["is_valid"] = flag(
            joined("AND", tests + [sql("problem IS NULL")] * ("problem" in rows))
        )
    if "t" in rows:
        columns["p_value"] = statistics.two_sided_p("z_score", "t", "log_tail")
    if "harm" in rows:
        columns |= _direction(plan)
    if plan.is_marked and plan.checks:
        columns[hiding.MARK] = _hidden_in_comparison(plan)
    rows = rows.extend("explained", "Why, and by how much.", columns)
    others = ["coverage", "metric_number", "problem", "is_valid", *DIRECTION, *plan.keys.values()]
    others += [hiding.MARK, *counts.UNDECIDED.values()]
    others += [*check_periods.FACTS, *OF_CHECKS["baseline"], "reference_n"] if plan.checks else []
    return rows.only([*plan.slices, "attribute", "group_name", "group_key", *SHOWN, *others])


def _hidden_in_comparison(plan: Plan) -> exp.Expr:
    """A check's figures rest on the group and its reference, in the window and in any baseline."""
    now = sql("own + COALESCE(reference_hidden, 0)", own=hiding.MARK)
    if not plan.baselines:
        return now
    [before] = plan.baseline_contrast("metric").beside(hidden=now).values()
    return sql("a + COALESCE(b, 0)", a=now, b=before)


def _rulings(tolerances: list[Tolerance]) -> tuple[list[tuple[exp.Expr, str]], exp.Expr]:
    """When a row fails and when it passes, and a fail's excess."""
    inside, beyond = tolerances[0].inside, [each.excess for each in tolerances]
    excess = sql("CASE WHEN verdict = 'fail' THEN x END", x=beyond[0])
    if len(tolerances) > 1:
        each = (sql("x IS NULL OR (ok)", x=t.applies, ok=t.inside) for t in tolerances)
        inside = joined("AND", each)
        # GREATEST skips NULL on some engines and returns it on others, so it is never given one.
        excess = sql(
            "CASE WHEN verdict <> 'fail' THEN NULL WHEN min_ratio IS NULL THEN b"
            " ELSE GREATEST(a, b) END",
            a=beyond[0],
            b=beyond[1],
        )
    return [(joined("OR", (t.outside for t in tolerances)), "fail"), (inside, "pass")], excess


def _has_few_people(compared: exp.Expr | None) -> exp.Expr:
    own, theirs = (sql("x < n", x=x, n=FEWEST_BUCKETS) for x in ("buckets", "reference_buckets"))
    return joined("OR", [own, all_of(theirs, compared)])


def harm_of_metric(plan: Plan) -> exp.Expr:
    """1 where a higher value is adverse, and -1 where a lower one is."""
    sides = {metric.name: number(direction.harm(plan.spec, metric)) for metric in plan.metrics}
    return lookup("metric", sides, complete=True)


def _sides(plan: Plan) -> Columns:
    harm = harm_of_metric(plan)
    limited = plan.by_rules(lambda rules: harm if rules.adverse_only else number(0))
    return {"harm": harm, "limited_side": limited}


def _direction(plan: Plan) -> Columns:
    adverse = sql("why_undefined IS NULL AND harm * difference > 1e-12")
    favourable = sql("why_undefined IS NULL AND harm * difference < -1e-12")
    shares = [metric.name for metric in plan.metrics if metric.is_proportion]
    is_share = one_of("metric", texts(shares)) if len(shares) < len(plan.metrics) else None
    affected = plan.double(exp.Null())
    if shares:
        affected = case([(joined("AND", [adverse, is_share]), sql("n * ABS(difference)"))])
    return {
        "direction": case([(adverse, text("adverse")), (favourable, text("favourable"))]),
        "affected": affected,
    }


def unsound(plan: Plan, rows: Rows) -> list[tuple[exp.Expr, Operand]]:
    """What keeps any comparison from being made, whatever its rules, each with its reason."""
    branches: list[tuple[exp.Expr, Operand]] = []
    if plan.is_marked and not plan.checks:
        branches.append((hiding.is_hidden(), text(hiding.HIDDEN)))
    if "problem" in rows:
        branches.append((sql("problem IS NOT NULL"), "problem"))
    if "n_invalid" in rows:
        branches.append((sql("n_invalid > 0 OR reference_invalid > 0"), text(INVALID)))
    if plan.checks and "n_behind" in rows:
        branches.append((sql("n_behind > 0"), text(BEHIND)))
    for obstacle in obstacles(plan):
        if names := [metric.name for metric in plan.metrics if metric in obstacle.metrics]:
            among = one_of("metric", texts(names)) if len(names) < len(plan.metrics) else None
            is_met = sql("NOT x", x=obstacle.is_absent)
            branches.append((joined("AND", [is_met, among]), obstacle.reason))
    return branches


def _why_undefined(
    plan: Plan, rows: Rows, is_reference: exp.Expr, compared: exp.Expr | None, limits: Columns
) -> exp.Expr:
    branches = unsound(plan, rows)
    if "shares_nothing" in rows:
        branches.append(
            (sql("shares_nothing = 1"), text("no stratum in common with the reference"))
        )
    no_reference = "the reference group is absent"
    if direction.has_reference_by_metric(plan.spec):
        no_reference = "no group is large enough to be the reference"
    elif any(rules.min_share for rules in plan.all_rules):
        no_reference += " or under min_share"
    no_reference += ", or it is hidden" * (plan.is_marked and not plan.checks)
    lacking = joined("AND", [sql("reference_value IS NULL"), compared])
    branches.append((is_reference, exp.Null()))
    if plan.baselines:
        has_one = plan.is_check(each.name for each in plan.baselines)
        lacks_one = sql("x AND baseline_at IS NULL AND estimate IS NOT NULL", x=has_one)
        branches.append((lacks_one, text(change.NO_BASELINE)))
    branches += [
        (sql("reference_group IS NULL"), text(no_reference)),
        (sql("estimate IS NULL"), "undefined_when"),
        (lacking, sql("'the reference has ' || undefined_when")),
    ]
    if names := clusters.without_interval(plan):
        by_interval = plan.by_rules(lambda rules: number(rules.decide_by == "interval"))
        lacks = sql("a AND b = 1", a=one_of("metric", texts(names)), b=by_interval)
        branches.append((lacks, text(clusters.NO_INTERVAL)))
    if "slice_deviation" in rows:
        no_spread = sql("judged_on = 'standardized difference' AND slice_deviation IS NULL")
        means = (m for m in plan.metrics if m.scale is Scale.STANDARDIZED or m.has_own_units)
        reasons = {m.name: text(_NO_SPREAD[m.has_own_units]) for m in means}
        branches.append((no_spread, lookup("metric", reasons, complete=True)))
    if "min_ratio" in limits:
        applies = sql("x IS NOT NULL", x=limits["min_ratio"]) if "max_gap" in limits else None
        why = "both values are 0, so there is no ratio; use max_difference"
        branches.append(
            (joined("AND", [sql("estimate = 0 AND reference_value = 0"), applies]), text(why))
        )
    if "min_ratio" in limits and any(metric.figure for metric in plan.metrics):
        is_exact = sql("judged_on = 'ratio' AND reference_high = 0")
        why = "the reference's value is exactly 0, so there is no ratio; use max_difference"
        branches.append((joined("AND", [is_exact, applies]), text(why)))
    return case(branches)
