"""A check against a baseline tolerates everything from parity to the baseline's gap, and a little
more. Ratios are taken on the log scale, where parity is 0 as it is for a difference."""

from __future__ import annotations

import math

from sqlglot import exp

from fairsql.spec.checklist import NamedCheck
from fairsql.sql.core.expressions import Columns, col, flag, lookup, number, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive.tolerances import Tolerance, gap_column, outside_and_inside
from fairsql.sql.plan import Plan

NO_CHANGE = "no change shown"
NO_BASELINE = "the baseline has no gap for this group; give one that has its rows"
# Stands for the logarithm of 0, and of a ratio without bound.
_FAR = 21


def _by_scale(plan: Plan, each: NamedCheck, ratio: exp.Expr, end: str) -> exp.Expr:
    """The ratio, or that end of whatever else the row's metric is judged on."""
    scales = dict.fromkeys(metric.scale for metric in each.judged if each.baseline)
    values = {s.value: ratio if each.is_on_ratio(s) else col(gap_column(s, end)) for s in scales}
    return lookup("judged_on", values, complete=True) if values else plan.double(exp.Null())


def _working(plan: Plan, end: str) -> exp.Expr:
    def of_check(each: NamedCheck) -> exp.Expr:
        own = end if each.rules.decide_by == "interval" else ""
        is_far = {"": "reference_value = 0 AND estimate > 0", "high": "x IS NULL"}.get(own)
        template = (
            f"CASE WHEN x < 1e-9 THEN -far WHEN x > 1e9{f' OR {is_far}' * bool(is_far)} THEN far"
            " ELSE LN(x) END"
        )
        return _by_scale(plan, each, sql(template, x=f"ratio_{own}".strip("_"), far=_FAR), own)

    return plan.by_check(of_check)


def beside_baseline(plan: Plan, rows: Rows, is_small: exp.Expr) -> Rows:
    own = {"at": _working(plan, ""), "from": _working(plan, "low"), "to": _working(plan, "high")}
    theirs = plan.baseline_contrast("metric").beside(
        **own,
        value="estimate",
        reference_value="reference_value",
        gap=plan.by_check(lambda each: _by_scale(plan, each, col("ratio"), "")),
        is_small=flag(is_small),
    )
    columns = {f"gap_{name}": value for name, value in own.items()} | theirs
    return rows.extend("baselines", "Beside each gap, the same one in the baseline.", columns)


def tolerance(plan: Plan) -> Tolerance:
    """A gap is beyond it if it is too far both from parity and from the baseline's gap."""

    def allowed(each: NamedCheck) -> exp.Expr:
        on_log = number(round(math.log1p(each.max_change), 14))
        scales = dict.fromkeys(metric.scale for metric in each.judged)
        sizes = {
            s.value: on_log if each.is_on_ratio(s) else number(each.max_change) for s in scales
        }
        return lookup("judged_on", sizes, complete=True) if each.baseline else exp.Null()

    change = "gap_at - baseline_at {} SQRT(POWER(gap_at - {}, 2) + POWER({} - baseline_at, 2))"
    limits: Columns = {
        "max_change": plan.double(plan.by_check(allowed)),
        "change_low": sql(change.format("-", "gap_from", "baseline_to")),
        "change_high": sql(change.format("+", "gap_to", "baseline_from")),
    }
    pairs = {"low": "gap_from, change_low", "high": "gap_to, change_high"}
    toward_bottom = {end: sql(f"GREATEST({pair})") for end, pair in pairs.items()}
    toward_top = {end: sql(f"LEAST({pair})") for end, pair in pairs.items()}
    beyond = sql("GREATEST(a, -b)", a=toward_top["low"], b=toward_bottom["high"])
    return Tolerance(
        limits,
        *outside_and_inside(plan, "-max_change", "max_change", toward_bottom, toward_top),
        applies="max_change",
        working={},
        excess=sql("(x - max_change) / GREATEST(max_change, 0.01)", x=beyond),
    )
