"""From a group's parts to its value for each metric, and to a row with each value's interval."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sqlglot import exp

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    all_of,
    case,
    col,
    lookup,
    number,
    sql,
    text,
    total,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import (
    check_periods,
    classes,
    clusters,
    counts,
    hiding,
    obstacles,
    pairing,
    thin_spreads,
)
from fairsql.sql.derive.counts import group_facts, merged
from fairsql.sql.estimators import delta_method, intervals, statistics
from fairsql.sql.plan import Plan

_INTERVAL_STEPS = [
    ("spreads", "How much each estimate varies."),
    ("intervals", "Wilson's interval for a proportion, Student's for a mean, or a margin."),
    ("bounded_intervals", "Bounds stay within what the metric can be."),
]


def values(plan: Plan, rows: Rows) -> Rows:
    """A row for each slice and group, with a column for each metric."""
    if plan.part_keys:
        earlier = counts.sums(plan) | clusters.sums(plan)
        sums = {name: total(name) for name, sum_ in earlier.items() if type(sum_) is exp.Sum}
        sums |= merged(estimator.totals() for estimator in plan.estimators)
        sums |= pairing.columns(plan, pairing.Pairing.of_strata) if plan.spec.control else {}
        facts = [*group_facts(plan), "is_reference", "z"]
        rows = rows.aggregate(
            "totals", "Each group's parts, added up.", plan.group_keys, sums, facts=facts
        )
    steps = [
        ("metrics", "Each group's metrics. An empty denominator gives NULL."),
        ("derived_metrics", "What follows from them."),
    ]
    columns = merged(estimator.of_groups() for estimator in plan.estimators)
    columns |= {} if plan.spec.control else pairing.columns(plan, pairing.Pairing.moments)
    return rows.layered(
        steps, classes.where_given(plan, obstacles.unless_obstructed(plan, columns))
    )


def with_intervals(plan: Plan, rows: Rows, every_group_with: Sequence[str] = ()) -> Rows:
    """A row for each slice, group and metric, with estimate, low and high.

    Given some more columns to bring along, it keeps the groups that are not judged too.
    """
    estimators = [each for each in plan.estimators if each.metric in plan.metrics]
    if formulas := [each for each in estimators if isinstance(each, delta_method.Formula)]:
        rows = delta_method.with_margins(rows, formulas)
    each = {estimator.metric.name: estimator.evidence() for estimator in estimators}
    is_wilson = all(own.keys() & {"trials", "drop_by"} == {"trials"} for own in each.values())
    for estimator in estimators if plan.spec.unit else ():
        each[estimator.metric.name] |= clusters.evidence(estimator, each[estimator.metric.name])
    for paired in pairing.pairings(plan):
        each[paired.estimator.metric.name] |= paired.evidence()
    for stem in ("", "slice_"):
        # Beside squares that are about some centre, the others are about 0.
        if any(f"{stem}centre" in own for own in each.values()):
            for own in (own for own in each.values() if f"{stem}mean_square" in own):
                own.setdefault(f"{stem}centre", plan.double(0))
    for metric in () if is_wilson else plan.metrics:
        ends = zip(("lowest", "highest"), metric.bounds, strict=True)
        each[metric.name] |= {name: number(end) for name, end in ends if math.isfinite(end)}

    evidence: Columns = {}
    same_as: dict[str, str] = {}
    for name in dict.fromkeys(name for own in each.values() for name in own):
        found = lookup(
            "metric", {m: own.get(name) or exp.Null() for m, own in each.items()}, complete=True
        )
        twin = next((other for other in evidence if evidence[other] == found), None)
        # Under `unit`, sizes that are equal here are cut down in different ways.
        if twin and not plan.spec.unit:
            same_as[name] = twin
        else:
            evidence[name] = found
    listed = pipeline.constants(
        "metric_list",
        [
            {
                "metric": m.name,
                "metric_number": i,
                "judged_on": m.scale.value,
                "undefined_when": m.undefined_when,
            }
            for i, m in enumerate(plan.metrics, start=1)
        ],
    )
    # The total is no group, but a check of the data is made on its row, under any one metric.
    subjects = None if plan.by_score or plan.has_total else sql("attribute <> '(all)'")
    if plan.checks:
        any_one = [plan.metrics[0].name]
        subjects = check_periods.where_listed(plan, "metric", lambda each: each.metrics or any_one)
    kept = all_of(
        sql("move = 1") if formulas else None,
        *map(sql, () if every_group_with else counts.are_judged(rows)),
        subjects,
        classes.has_metric(plan),
    )
    identity = [*plan.group_keys, *group_facts(plan), "is_reference", "z", "n_invalid", hiding.MARK]
    identity.append("n_behind")
    identity += counts.UNDECIDED.values() if plan.has_total else ()
    columns = evidence | _scales_of_checks(plan)
    rows = rows.extend("estimates", "A row for each metric.", columns, join=listed, where=kept)
    rows = rows.only([*identity, *every_group_with, *listed.columns, *evidence])
    if plan.spec.unit:
        rows = clusters.widened(plan, rows)
    if "lean" in rows:
        rows = thin_spreads.floored(plan, rows, same_as)

    known = [*evidence, *same_as]
    clamps = {"low": ("<", "lowest"), "high": (">", "highest")}
    clamps = {end: clamp for end, clamp in clamps.items() if clamp[1] in known}
    low, high = (f"raw_{end}" if end in clamps else end for end in ("low", "high"))
    is_mixed = any(
        0 < sum(k in own for own in each.values()) < len(each) for k in ("trials", "mean_square")
    )
    columns = intervals.columns(known, is_mixed=is_mixed, same_as=same_as, bounds=(low, high))
    for end in (low, high) if plan.spec.unit else ():
        columns[end] = sql("CASE WHEN t_of_buckets IS NOT NULL THEN x END", x=columns[end])
    for end, (beyond, limit) in clamps.items():
        template = f"CASE WHEN x {beyond} most THEN most ELSE x END"
        columns[end] = sql(template, x=f"raw_{end}", most=same_as.get(limit, limit))
    if "slice_size" in known:
        of_slice = (same_as.get(name, name) for name in ("slice_mean_square", "slice_centre"))
        squares, centre = of_slice
        is_centred = "slice_centre" not in known
        columns["slice_variance"] = (
            col(squares) if is_centred else statistics.variance(squares, centre)
        )
        # A variance that is so small beside the squares may be only their rounding.
        columns["slice_deviation"] = sql(
            "CASE WHEN slice_size > 1 AND slice_variance > 1e-10 * slice_mean_square"
            " THEN SQRT(slice_variance * slice_size / (slice_size - 1)) END",
            slice_mean_square=squares,
            slice_size=same_as.get("slice_size", "slice_size"),
        )
    # The sizes fall back on one another, so they need no second name.
    sizes = ("n", "sample_size")
    twins = {
        n: col(to) for n, to in same_as.items() if n not in (*sizes, "trials") or to not in sizes
    }
    return rows.layered(_INTERVAL_STEPS, columns | twins)


def _scales_of_checks(plan: Plan) -> Columns:
    """A check may judge in its own units what is otherwise judged in standard deviations."""
    usual = {metric.name: metric.scale for metric in plan.metrics}
    branches = [
        (sql("a AND metric = b", a=plan.is_check([each.name]), b=text(m.name)), text(m.scale.value))
        for each in plan.checks
        for m in each.judged
        if m.scale is not usual[m.name]
    ]
    return {"judged_on": case(branches, "judged_on")} if branches else {}
