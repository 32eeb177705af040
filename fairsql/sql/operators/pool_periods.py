"""Gives each check its own copy of the counts, pooled over each of its windows and its baseline.

Every window in the tally is judged, and not only the last, so that a fail's start is known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from sqlglot import exp

from fairsql.plan.question import MODEL_KEY
from fairsql.spec import expectations
from fairsql.spec.checklist import VANISHING_SIZE, NamedCheck
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    among,
    case,
    col,
    flag,
    joined,
    lookup,
    number,
    one_of,
    over,
    sql,
    text,
    texts,
    total,
)
from fairsql.sql.core.relation import Constants, Relation
from fairsql.sql.operators.absences import IN_BASELINE, size_column, with_absences
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods

# The defaults for tables other than `checks`, in which nothing is pooled and no group has vanished.
# `periods_ago` is 0 in the latest window that a check judges.
FACTS = dict.fromkeys(["measured", "absence", "periods_gone", "gone_since"]) | {
    "periods_ago": 0,
    "is_baseline": 0,
}


def sums(plan: Plan) -> Columns:
    """What each period's counts must have, beside those that the metrics need."""
    if not plan.checks:
        return {}
    newest = {"newest": periods.newest(plan)} if plan.question.timeline.column else {}
    return {"n_rows": total("n_rows"), **newest}


def pool_periods(plan: Plan, counts: Relation) -> Relation:
    rows = counts.with_constants(**FACTS)
    if not plan.checks:
        return rows
    rows = _for_each_check(plan, rows).with_grain("check_name")
    if not plan.question.period:
        has_slices_to_pool = any(each.expectation for each in plan.checks)
        return (
            rows.grouped("pooled", "What each check pools.", rows.grain, {})
            if has_slices_to_pool
            else rows
        )
    rows = _in_windows(plan, with_absences(plan, rows, _expects(plan, expectations.ROWS)))
    # A group that is gone has its row, with nothing in it.
    is_counted, columns = sql("use_as <> 'gone'"), Columns()
    for name, function in rows.measures.items():
        extreme = sql(f"{function}(x)", x=case([(is_counted, name)]))
        columns[name] = total(name, is_counted) if name in rows.sums else extreme
    columns |= {
        "period": periods.start_of(plan, col("judged_period")),
        "periods_ago": sql("last_judged - judged_period"),
        "is_baseline": flag(sql("judged_period > last_judged")),
        "periods_gone": sql("last_judged - last_seen"),
        "gone_since": case([(sql("absence > 0"), periods.start_of(plan, sql("last_seen + 1")))]),
    }
    keys = ["judged_period", *rows.without("period"), "last_judged", "last_seen", "absence"]
    purpose = "What each check pools, under the date of the last period."
    rows = replace(rows, facts=[name for name in rows.facts if name != "period_number"])
    return replace(rows.grouped("pooled", purpose, keys, columns), grain=rows.grain)


def is_checked(plan: Plan) -> exp.Expr | None:
    """Whether the row's check judges the row's metric. A check of the data uses the first."""
    any_one = [metric.name for metric in plan.metrics[:1]]
    return _is_listed(plan, "metric", lambda each: each.metrics or any_one) if plan.checks else None


def _is_listed(plan: Plan, key: str, values: Callable[[NamedCheck], Iterable[str]]) -> exp.Expr:
    """Whether the column holds one of the values that the row's check lists."""
    alike = defaultdict(list)
    for each in plan.checks:
        alike[tuple(values(each))].append(each.name)
    every = [each.name for each in plan.checks]
    tests = (
        sql("a AND b", a=among("check_name", names, every), b=one_of(key, texts(listed)))
        for listed, names in alike.items()
    )
    return joined("OR", tests)


def _expects(plan: Plan, metric: str) -> exp.Expr:
    return plan.is_check(lambda each: each.expectation and each.expectation.metric == metric)


def _measured(plan: Plan, expectation: expectations.Expectation) -> exp.Expr:
    """What a check of the data measures. Models, cuts and classes repeat rows, so stay apart."""
    keys = [axis.key for axis in plan.question.axes if axis.key == "period" or axis.values]
    if expectation.metric == expectations.AGE:
        return sql("(now - MAX(newest) OVER ()) / 86400", now=plan.native(plan.dialect.now))
    own = sql("attribute = x", x=text(expectation.attribute or "(all)"))
    if expectation.metric == expectations.ROWS:
        return over(total(size_column(plan), own), keys)
    part = total(sql("n - n_missing_label"), own)
    if expectation.metric == expectations.MISSING_SHARE:
        part = total("n", sql("x AND is_named = 0", x=own))
    return sql("a / b", a=over(part, keys), b=over(total("n", own), keys))


def _for_each_check(plan: Plan, counts: Relation) -> Relation:
    question, of_data = plan.question, {c.name: c.expectation for c in plan.checks if c.expectation}
    measures = {name: f"measured_{i}" for i, name in enumerate(of_data, start=1)}
    dated = {measures[name]: _measured(plan, each) for name, each in of_data.items()}
    if question.period:
        counts = counts.with_columns({"open_period": periods.first_open_period(plan)})
        latest = "MAX(CASE WHEN {} THEN period_number END) OVER ()"
        slice_ = [*(axis.key for axis in plan.question.axes), "attribute"]
        dated |= {
            "last_ended": sql(latest.format("period < open_period")),
            "last_labelled": sql(
                latest.format("period IS NOT NULL AND period_number <= last_ended - delay"),
                delay=max(each.delay for each in plan.checks),
            ),
            "group_rows": over(total(size_column(plan)), [*slice_, "group_key"]),
            "slice_rows": over(total(size_column(plan)), slice_),
        }
    steps = [
        ("dated_counts", "What each period holds as a whole, and the last period to end."),
        ("labelled_counts", "The last period whose labels are due."),
    ]
    rows, columns = counts.layered(steps, dated), Columns()
    if of_data:
        columns["measured"] = lookup("check_name", {n: col(x) for n, x in measures.items()})
        # A check of the data has one row, whatever the slices.
        is_sliced = sql("attribute <> '(all)'")
        columns |= {key: case([(is_sliced, key)]) for key in plan.series_slices[1:]}
    if question.period:
        columns["last_judged"] = plan.by_check(lambda each: _last_judged(plan, each))
        columns["period_number"] = case([(_expects(plan, expectations.AGE), 0)], "period_number")
    listed = pipeline.constants("check_scopes", [_scope(plan, each) for each in plan.checks])
    # Bonferroni's correction counts the comparisons of every attribute.
    needed = _is_listed(
        plan,
        "attribute",
        lambda each: (
            plan.groupings if each.rules.simultaneous and each.metrics else each.attributes
        ),
    )
    if any(each.model for each in plan.checks):
        judged = _is_listed(
            plan, MODEL_KEY, lambda c: [c.model] if c.model else question.models.named
        )
        needed = joined("AND", [needed, judged])
    purpose = "The counts once for each check."
    return rows.extend("check_counts", purpose, columns, join=listed, where=needed, merging="merge")


def _scope(plan: Plan, each: NamedCheck) -> dict[str, str | float]:
    # Without a baseline, its first period comes after its last.
    ends = [periods.number_of(plan, day) for day in each.baseline_periods] or [0, -1]
    return {
        "check_name": each.name,
        "window_periods": each.window,
        "baseline_first": ends[0],
        "baseline_last": ends[-1],
        "many_rows": VANISHING_SIZE * each.rules.min_group_size,
    }


def _last_judged(plan: Plan, each: NamedCheck) -> exp.Expr:
    metric = each.expectation and each.expectation.metric
    if metric == expectations.AGE:
        # All the rows as one period, which has ended.
        return number(0)
    if metric == expectations.ROWS:
        return periods.last_due(plan, col("open_period"), col("last_ended"))
    if each.delay > each.check.lag:
        return col("last_labelled")
    return sql("last_ended - n" if each.check.lag else "last_ended", n=each.check.lag)


def _in_windows(plan: Plan, rows: Relation) -> Relation:
    """Repeats each period's counts for every rolling window that includes the period."""
    others = [("gone", 0), ("baseline", 0)] if plan.has_baselines else [("gone", 0)]
    uses: Constants = [
        {"use_window": window, "use_as": use, "periods_on": i}
        for window in sorted({each.window for each in plan.checks})
        for use, i in [*(("window", i) for i in range(window)), *others]
    ]
    judged = "WHEN 'window' THEN period_number + periods_on WHEN 'gone' THEN last_judged"
    kept = "use_as = 'window' OR use_as = 'gone' AND absence > 0 AND period_number = last_seen"
    if plan.has_baselines:
        # Under the period after the last, which keeps it apart from every window.
        judged += " ELSE last_judged + 1"
        kept += f" OR use_as = 'baseline' AND {IN_BASELINE}"
    is_now = "use_as = 'gone' OR use_as = 'window' AND period_number + periods_on = last_judged"
    columns = {
        "judged_period": sql(f"CASE use_as {judged} END"),
        "absence": sql(f"CASE WHEN {is_now} THEN absence END"),
        # A check of the data measures 0 in a period without rows. Other checks keep their NULL.
        "measured": sql("CASE WHEN use_as = 'gone' THEN 0 * measured ELSE measured END"),
    }
    has_ended = "period_number > undated AND period_number + periods_on <= last_judged"
    return rows.extend(
        "windows",
        "Each period's counts in every window that holds them.",
        columns,
        join=pipeline.constants("uses", uses),
        on=sql("use_window = window_periods"),
        where=sql(f"{has_ended} AND ({kept})", undated=periods.UNDATED),
        merging="merge",
    )
