"""Sums the cells by group and part, and marks each comparison's reference."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from statistics import NormalDist

from sqlglot import exp

from fairsql.metrics.formula import COUNTS
from fairsql.spec import resolve
from fairsql.spec.parts import Rules
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    all_of,
    case,
    col,
    descending,
    flag,
    joined,
    number,
    over,
    sql,
    text,
    total,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import (
    check_periods,
    classes,
    clusters,
    decisions,
    every_stratum,
    hiding,
    obstacles,
    pairing,
)
from fairsql.sql.estimators import arithmetic, statistics
from fairsql.sql.plan import Plan
from fairsql.sql.tally.buckets import N_BUCKETS, NO_ID
from fairsql.sql.tally.measures import EMPTY_SOURCE, IS_BEHIND

SHOWN_COUNTS = (
    *("n", "n_missing_label", "n_missing_prediction", "tp", "fp", "tn", "fn"),
    *("n_selected", "n_positive"),
)
# By what a model gives: the count of the rows for which it gives none.
UNDECIDED = {role: f"n_missing_{role}" for role in ("prediction", "score")}
_POOLED_STEPS = [
    ("pooled_counts", "Beside each count, those of the whole slice."),
    ("slice_facts", "Whether the slice's labels and bins can bear its metrics."),
]
_PART_STEPS = [
    ("marked_groups", "The reference is the largest group that may be one; ties break by name."),
    ("part_spreads", "How much each bin or stratum varies."),
    ("part_margins", "How far off each could be."),
    ("part_pairs", "Beside each, the reference's."),
]


def merged(each: Iterable[Columns]) -> Columns:
    return {name: value for columns in each for name, value in columns.items()}


def group_facts(plan: Plan) -> list[str]:
    """These are the same on all of a group's rows, so they travel with its key."""
    values = [plan.keys[name] for name in resolve.attribute_names(plan.spec)]
    own = ("group_name", "eligible", "is_known", "has_share", "problem")
    return [*own, *obstacles.FACTS, *decisions.TOP_FACTS, *check_periods.FACTS, *values]


def sums(plan: Plan) -> Columns:
    """Aggregates over cells: what `groups` shows, and what the estimators ask for."""
    given = resolve.inputs(plan.spec)
    shown = [name for name in SHOWN_COUNTS if COUNTS[name].needs <= given]
    if plan.spec.task == "regression":
        shown = [name for name in shown if not COUNTS[name].tells_classes_apart]
    found = arithmetic.counts(plan, shown)
    if resolve.has_score(plan.spec):
        found["n_missing_score"] = total("weight", all_of(plan.if_valid, sql("score_cell IS NULL")))
    if not plan.is_sound:
        # Counted in rows, since a row may be invalid for want of a weight.
        rows = "n_rows" if plan.spec.weight else "weight"
        found["n_invalid"] = total(rows, sql("flaw IS NOT NULL"))
    if plan.is_marked:
        found[hiding.MARK] = total(hiding.MARK)
    if IS_BEHIND in plan.layout.held:
        found["n_behind"] = total(1, sql("is_behind = 1 OR kept_because = x", x=text(EMPTY_SOURCE)))
    # For the share that top takes, and for the report's account of the rows.
    others = arithmetic.counts(plan, ["n_with_prediction", "n_complete"])
    return (
        found
        | obstacles.label_sums(plan)
        | decisions.top_sums(plan)
        | merged(estimator.sums() for estimator in plan.estimators)
        | pairing.columns(plan, pairing.Pairing.sums)
        | others
    )


def parts(plan: Plan, cells: Rows) -> Rows:
    """A row for each slice, group and part, with its sums, is_reference and z."""
    group, aggregates = [*plan.slices, "attribute", "group_key"], sums(plan)
    purpose, facts = "Each group's counts and sums.", group_facts(plan)
    keys, cells = [*group, *plan.cell_keys], decisions.decided(plan, cells)
    additive = [name for name, sum_ in aggregates.items() if type(sum_) is exp.Sum]
    if plan.checks:
        each_period = aggregates | check_periods.sums(plan)
        more = [*facts, "is_named", "period_number"]
        rows = cells.aggregate("counts", purpose, keys[1:], each_period, facts=more)
        if plan.is_marked and plan.spec.period:
            rows = _pooled_with_hidden_periods(plan, rows, aggregates, facts)
        else:
            rows = check_periods.pooled(plan, rows, aggregates, facts)
    else:
        rows = cells.aggregate("counts", purpose, keys, aggregates, facts=facts)
    if plan.has_every_stratum:
        rows = every_stratum.filled(plan, rows, additive)
    if plan.against_rest and plan.is_binned:
        bins = range(-1, len(plan.layout.cells.edges) - 1)
        rows = _filled(plan, rows, keys, "score_bin", bins, aggregates)
    if plan.against_rest and plan.spec.unit:
        rows = _filled(plan, rows, keys, "bucket", range(NO_ID, N_BUCKETS), aggregates)

    pooled = merged(estimator.pooled() for estimator in plan.estimators)
    if plan.part_keys:
        pooled["group_size"] = over(total("n"), group)
        pooled["part_number"] = over(sql("ROW_NUMBER()"), group, plan.part_keys)
    if plan.layout.is_stored:
        pooled["nth_in_attribute"] = over(sql("ROW_NUMBER()"), group[:-1], ["group_key"])
    pooled |= (
        obstacles.label_coverage(plan) | decisions.top_facts(plan) | _shares(plan, rows, group)
    )
    rows = rows.layered(_POOLED_STEPS, pooled)
    is_simultaneous = any(rules.simultaneous for rules in plan.all_rules)
    marks = _bonferroni(plan, rows) if is_simultaneous else {}
    marks["z"] = plan.by_rules(partial(_z, plan))
    marks |= plan.pinned("is_reference", _is_reference(plan, rows))
    if plan.against_rest:
        rows = _with_rest(plan, rows, additive)
    if plan.spec.unit:
        rows = clusters.without_buckets(plan, rows, additive, facts)
    columns = merged(each.of_parts() for each in plan.estimators)
    columns |= pairing.columns(plan, pairing.Pairing.moments) if plan.spec.control else {}
    return rows.layered(_PART_STEPS, marks | columns)


def _pooled_with_hidden_periods(
    plan: Plan, rows: Rows, aggregates: Columns, facts: list[str]
) -> Rows:
    """A window's standard deviation is of all its rows, so a hidden period hides every group."""
    keys = [*plan.slices, "attribute"]
    whole = {"in_hidden_period": over(sql("MIN(x)", x=hiding.MARK), keys[1:])}
    rows = rows.extend("hidden_periods", "Whether all of a period's groups are hidden.", whole)
    sums = aggregates | {name: total(name) for name in whole}
    spread = over(total("in_hidden_period"), keys)
    return check_periods.pooled(plan, rows, sums, facts).extend(
        "hidden_windows",
        "Each group of a window that holds such a period.",
        {hiding.MARK: sql("a + b", a=hiding.MARK, b=spread)},
    )


def _shares(plan: Plan, rows: Rows, group: list[str]) -> Columns:
    """A group under `min_share` of its slice is neither judged nor a reference."""
    if not any(rules.min_share for rules in plan.all_rules):
        return {}
    own, everyone = over(total("n"), group), over(total("n"), group[:-1])
    least = plan.by_rules(lambda rules: number(rules.min_share, as_double=True))
    is_small = sql("group_share < least - 1e-12", least=least)
    is_here = sql("gone_since IS NULL") if "gone_since" in rows else None
    # Rows with an invalid weight count for nothing, and must not take their group out of sight.
    is_valid = None if plan.is_sound else sql("x = 0", x=over(total("n_invalid"), group))
    return {
        "group_share": sql("own / everyone", own=own, everyone=everyone),
        "has_share": case([(joined("AND", [is_small, is_here, is_valid]), 0)], 1),
        "eligible": case([(is_small, 0)], "eligible"),
    }


def are_judged(rows: Rows) -> list[str]:
    """The tests that a group must meet to be compared."""
    return [f"{name} = 1" for name in ("is_known", "has_share") if name in rows]


def _filled(
    plan: Plan, rows: Rows, keys: list[str], key: str, values: range, aggregates: Columns
) -> Rows:
    here, noun = sql("a = b", a=key, b=f"listed_{key}"), key.removeprefix("score_")
    columns = {key: col(f"listed_{key}")} | {
        name: total(name, here) if type(value) is exp.Sum else sql("MAX(x)", x=case([(here, name)]))
        for name, value in aggregates.items()
    }
    purpose = f"A row for every {noun}, since the rest may fill one that the group leaves empty."
    listed = pipeline.constants(f"{noun}s", [{f"listed_{key}": i} for i in values])
    filled = rows.aggregate(f"every_{noun}", purpose, keys, columns, facts=group_facts(plan))
    return filled.joined_to(listed)


def _with_rest(plan: Plan, rows: Rows, additive: list[str]) -> Rows:
    everyone = [*plan.attribute_keys, *plan.cell_keys]
    known = sql("is_known = 1") if "is_known" in rows else None
    own = "is_known * x" if known else "x"
    template = f"CASE WHEN side = 'rest' THEN everyone - {own} ELSE x END"
    columns = {
        name: sql(template, everyone=over(total(name, known), everyone), x=name)
        for name in additive
    }
    sides = pipeline.constants("sides", [{"side": "group"}, {"side": "rest"}])
    return rows.extend("both_sides", "Beside each group, everyone else.", columns, join=sides)


def _is_reference(plan: Plan, rows: Rows) -> exp.Expr:
    if plan.against_rest:
        return flag(sql("side = 'rest'"))
    size = rows.first_of("group_size", "n")
    order: list[Operand] = [descending("eligible"), descending(size), "group_name", "group_key"]
    place = over(sql("DENSE_RANK()"), plan.attribute_keys, order)
    return case([(joined("AND", [sql("x = 1", x=place), *_has_rows(rows)]), "eligible")], 0)


def _has_rows(rows: Rows) -> list[exp.Expr]:
    """A check keeps a row for a group that has vanished."""
    size = rows.first_of("group_size", "n")
    return [sql("gone_since IS NULL OR x > 0", x=size)] if "gone_since" in rows else []


def _bonferroni(plan: Plan, rows: Rows) -> Columns:
    """For all the rows of a slice's disparities that can get a verdict other than `reference`."""
    tests = ["attribute <> '(all)'", *["part_number = 1"] * ("part_number" in rows)]
    tests += ["side = 'group'"] * plan.against_rest + are_judged(rows)
    groups = over(total(1, joined("AND", [*map(sql, tests), *_has_rows(rows)])), plan.slices)
    compared = [metric for metric in plan.all_metrics if metric.is_compared]
    spared: Operand = (
        0 if plan.against_rest else classes.count_of(plan, compared * len(plan.groupings))
    )
    if plan.layout.is_stored and not plan.against_rest:
        # An attribute that was added later is not in the older periods.
        is_first = sql("nth_in_attribute = 1 AND attribute <> '(all)'")
        spared = over(total(classes.count_of(plan, compared), is_first), plan.slices)
    each = classes.count_of(plan, plan.all_metrics)
    count = sql("GREATEST(n_groups * m - spared, 1)", m=each, spared=spared)
    alpha = plan.by_rules(lambda rules: number(round(1 - rules.confidence, 12)))
    return {"n_groups": plan.double(groups), "log_log_tail": statistics.log_log_tail(alpha, count)}


def _z(plan: Plan, rules: Rules) -> exp.Expr:
    if rules.simultaneous:
        return statistics.normal_quantile("log_log_tail")
    return plan.double(round(NormalDist().inv_cdf((1 + rules.confidence) / 2), 14))
