"""Gives each check its own copy of the counts, pooled over each of its windows and its baseline.

Every window in the tally is judged, and not only the last, so that a fail's start is known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp

from fairsql.spec import expectations
from fairsql.spec.checklist import VANISHING_SIZE, NamedCheck
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    all_of,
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
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive.absences import IN_BASELINE, size_column, with_absences
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods

# The same on all of a group's rows. `periods_ago` is 0 in the window that a check judges now.
FACTS = ("measured", "periods_ago", "is_baseline", "absence", "periods_gone", "gone_since")


def sums(plan: Plan) -> Columns:
    """What each period's counts must have, beside those that the metrics need."""
    newest = {"newest": periods.newest(plan)} if plan.spec.time else {}
    return {"n_rows": total("n_rows"), **newest}


def pooled(plan: Plan, counts: Rows, merged: Columns, facts: Sequence[str]) -> Rows:
    """`merged` are the aggregates that gave the counts, and `facts` come along with each group."""
    spec, rows = plan.spec, _for_each_check(plan, counts)
    keys = [*plan.series_slices, "attribute", "group_key", *plan.cell_keys]
    is_counted = None
    if spec.period:
        marked = with_absences(plan, rows, _having(plan, expectations.ROWS))
        rows, is_counted = _in_windows(plan, marked), sql("use_as <> 'gone'")
        keys = ["judged_period", *keys, "last_judged", "last_seen", "absence"]
    elif not any(each.expectation for each in plan.checks):
        return rows
    columns = {}
    for name, value in merged.items():
        # A group that is gone has its row, with nothing in it.
        extreme = sql(f"{value.key}(x)", x=case([(is_counted, name)]) if is_counted else name)
        columns[name] = total(name, is_counted) if type(value) is exp.Sum else extreme
    if spec.period:
        columns |= {
            "period": periods.start_of(plan, col("judged_period")),
            "periods_ago": sql("last_judged - judged_period"),
            "is_baseline": flag(sql("judged_period > last_judged")),
            "periods_gone": sql("last_judged - last_seen"),
            "gone_since": case(
                [(sql("absence > 0"), periods.start_of(plan, sql("last_seen + 1")))]
            ),
        }
    purpose = "What each check pools" + ", under the date of the last period" * bool(spec.period)
    return rows.aggregate("pooled", f"{purpose}.", keys, columns, facts=facts)


def where_listed(plan: Plan, key: str, values: Callable[[NamedCheck], Iterable[str]]) -> exp.Expr:
    """Whether the column holds one of the values that the row's check lists."""
    alike = defaultdict(list)
    for each in plan.checks:
        alike[tuple(values(each))].append(each.name)
    tests = (
        all_of(plan.is_check(names) if len(alike) > 1 else None, one_of(key, texts(listed)))
        for listed, names in alike.items()
    )
    return joined("OR", tests)


def _having(plan: Plan, metric: str) -> list[str]:
    return [c.name for c in plan.checks if c.expectation and c.expectation.metric == metric]


def _measured(plan: Plan, expectation: expectations.Expectation) -> exp.Expr:
    """Over a whole period. Each model, cut or class repeats its rows."""
    keys = [axis.key for axis in plan.axes if axis.key == "period" or axis.values]
    if expectation.metric == expectations.AGE:
        return sql("(now - MAX(newest) OVER ()) / 86400", now=plan.native(plan.dialect.now))
    own = sql("attribute = x", x=text(expectation.attribute or "(all)"))
    if expectation.metric == expectations.ROWS:
        return over(total(size_column(plan), own), keys)
    part = total(sql("n - n_missing_label"), own)
    if expectation.metric == expectations.MISSING_SHARE:
        part = total("n", sql("x AND is_named = 0", x=own))
    return sql("a / b", a=over(part, keys), b=over(total("n", own), keys))


def _for_each_check(plan: Plan, counts: Rows) -> Rows:
    spec, of_data = plan.spec, {c.name: c.expectation for c in plan.checks if c.expectation}
    measures = {name: f"measured_{i}" for i, name in enumerate(of_data, start=1)}
    dated = {measures[name]: _measured(plan, each) for name, each in of_data.items()}
    if spec.period:
        counts = counts.also({"open_period": periods.first_open_period(plan)})
        latest = "MAX(CASE WHEN {} THEN period_number END) OVER ()"
        slice_ = [*(axis.key for axis in plan.axes), "attribute"]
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
    if spec.period:
        columns["last_judged"] = plan.by_check(lambda each: _last_judged(plan, each))
    if spec.period and (ages := _having(plan, expectations.AGE)):
        columns["period_number"] = case([(plan.is_check(ages), 0)], "period_number")
    listed = pipeline.constants("check_scopes", [_scope(plan, each) for each in plan.checks])
    # Bonferroni's correction counts the comparisons of every attribute.
    needed = where_listed(
        plan,
        "attribute",
        lambda each: (
            plan.groupings if each.rules.simultaneous and each.metrics else each.attributes
        ),
    )
    if any(each.model for each in plan.checks):
        judged = where_listed(plan, model_axis.KEY, lambda c: [c.model] if c.model else spec.models)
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


def _in_windows(plan: Plan, rows: Rows) -> Rows:
    """A period's counts are in as many windows as a window has periods."""
    others = [("gone", 0), *[("baseline", 0)] * bool(plan.baselines)]
    uses: pipeline.Constants = [
        {"use_window": window, "use_as": use, "periods_on": i}
        for window in sorted({each.window for each in plan.checks})
        for use, i in [*(("window", i) for i in range(window)), *others]
    ]
    judged = "WHEN 'window' THEN period_number + periods_on WHEN 'gone' THEN last_judged"
    kept = "use_as = 'window' OR use_as = 'gone' AND absence > 0 AND period_number = last_seen"
    if plan.baselines:
        # Under the period after the last, which keeps it apart from every window.
        judged += " ELSE last_judged + 1"
        kept += f" OR use_as = 'baseline' AND {IN_BASELINE}"
    is_now = "use_as = 'gone' OR use_as = 'window' AND period_number + periods_on = last_judged"
    columns = {
        "judged_period": sql(f"CASE use_as {judged} END"),
        "absence": sql(f"CASE WHEN {is_now} THEN absence END"),
    }
    if "measured" in rows:
        # A period that is gone has no rows. Only a check of the data has measured any.
        columns["measured"] = sql("CASE WHEN use_as = 'gone' THEN 0 * measured ELSE measured END")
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
