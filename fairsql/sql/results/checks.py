"""Each check is judged as a slice with rules of its own. Its worst metric gives its verdict."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.plan.reasons import BEHIND, HIDDEN, INVALID, NO_CHANGE, VANISHED
from fairsql.spec import expectations
from fairsql.spec.checklist import VANISHING_SIZE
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
    over,
    position,
    sql,
    text,
    texts,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import VERDICTS
from fairsql.sql.operators import episodes, suppress
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order, worst_first
from fairsql.sql.results.query import Output, TableQuery
from fairsql.sql.tally import periods
from fairsql.sql.tally.measures import IS_BEHIND

_NO_ROWS = "no rows to judge"
_ONE_GROUP = "only one group, so there is nothing to compare"
_OF_DATA = ("period", "group_name", "group_key", "metric", "value", "failing_since")


def _verdict_alone() -> Columns:
    """Masks a hidden group's metric and reason, since either could reveal its figures or size."""
    is_telling = sql(
        "x AND NOT COALESCE(reason IN (reasons) OR reason LIKE vanished, FALSE)",
        x=suppress.is_hidden(),
        reasons=texts([NO_CHANGE, _ONE_GROUP]),
        vanished=text(f"{VANISHED}%"),
    )
    return {
        "metric": case([(suppress.is_hidden(), exp.Null())], "metric"),
        "reason": case([(is_telling, text(HIDDEN))], "reason"),
    }


def _decided(plan: Plan, rows: Relation) -> Relation:
    """A row for each check, slice and group."""
    rows = rows.extend(
        "check_metrics",
        "The metrics that each check names, the worst verdict first.",
        worst_first(plan) | _expectation_columns(plan),
        where=sql("is_baseline = 0"),
    )
    slice_ = [*plan.slices, "attribute"]
    has_rows = sql("gone_since IS NULL OR n > 0") if plan.question.period else None
    columns = {
        # The cast stops constant folding, which would give 1 even where the outer join finds no
        # row.
        "is_found": plan.integer(1),
        "is_of_groups": flag(sql("attribute <> '(all)'")),
        "peers": over(sql("COUNT(x)", x=case([(has_rows, 1)]) if has_rows else exp.Star()), slice_),
    }
    columns |= episodes.earlier_verdicts(plan) if plan.question.period else {}
    rows = rows.extend(
        "decided", "A row for each check and group.", columns, where=sql("place = 1")
    )
    return episodes.dated(plan, rows) if plan.question.period else rows


def _expectation_columns(plan: Plan) -> Columns:
    """A check of the data has one row, whose value is what was measured."""
    each = {check.name: check.expectation for check in plan.checks if check.expectation}
    if not each:
        return {}

    def by_check(values: dict[str, exp.Expr]) -> exp.Expr:
        return lookup("check_name", values, complete=True)

    of_data, columns = sql("attribute = '(all)'"), Columns()
    is_age = plan.is_check(lambda c: c.expectation and c.expectation.metric == expectations.AGE)
    if plan.question.period:
        columns["period"] = case([(sql("NOT x", x=is_age), "period")])
    margins = {
        name: sql("x - measured" if own.is_ceiling else "measured - x", x=own.limit)
        for name, own in each.items()
    }
    is_met = sql("x >= -1e-12", x=by_check(margins))
    # Without any time there is no age, and that is a fail.
    is_unknown = sql("measured IS NULL AND NOT x", x=is_age)
    reasons = by_check({name: text(own.reason) for name, own in each.items()})
    own = {
        "metric": by_check({name: text(own.metric) for name, own in each.items()}),
        "value": col("measured"),
        "verdict": case([(is_met, text("pass")), (is_unknown, text("undefined"))], text("fail")),
        "reason": case([(is_met, exp.Null()), (is_unknown, text(_NO_ROWS))], reasons),
    }
    return columns | {name: case([(of_data, value)], name) for name, value in own.items()}


def _every_check(plan: Plan, decided: Relation) -> Relation:
    listed = [
        {"listed_check": each.name, "listed_attribute": attribute}
        | {"listed_criterion": (each.check.criterion or "-") if each.metrics else "-"}
        | {"severity": each.check.severity, "is_strict": int(each.check.strict)}
        for each in plan.checks
        for attribute in each.attributes
    ]
    # On ClickHouse an unmatched outer join gives 0 or '', so each column is set to NULL explicitly.
    found = sql("is_found = 1")
    alone = sql("peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined'")
    undefined: list[tuple[exp.Expr, exp.Expr]] = [(alone, text(_ONE_GROUP))]
    on = sql("check_name = listed_check AND attribute = listed_attribute")
    if plan.question.period:
        why = plan.by_rules(
            lambda rules: text(
                f"{VANISHED}: it has no rows now, and had "
                f"{VANISHING_SIZE * rules.min_group_size or 1:,} or more before"
            )
        )
        undefined.insert(0, (sql("has_vanished = 1"), why))
        on = sql("x AND is_shown = 1", x=on)
    unjudged = joined("OR", (test for test, _ in undefined))
    has_data_checks = any(each.expectation for each in plan.checks)
    of_groups = sql("is_of_groups = 1") if has_data_checks else found
    columns = {n: case([(found if n in _OF_DATA else of_groups, n)]) for n in decided.columns} | {
        "check_name": col("listed_check"),
        "attribute": col("listed_attribute"),
        "criterion": sql("NULLIF(listed_criterion, '-')"),
        "verdict": case([(unjudged, text("undefined")), (found, "verdict")], text("undefined")),
        "reason": case([*undefined, (found, "reason")], text(_NO_ROWS)),
    }
    rows = pipeline.constants("check_list", listed)
    rows = rows.extend("every_check", "A check with no rows still gets one.", columns)
    return rows.joined_to(decided, on, is_outer=True)


def _accepted_before(plan: Plan) -> exp.Expr:
    """The day from which the row's fail blocks again, if it was ever accepted."""
    branches = (
        (
            sql("check_name = a AND group_key = b", a=text(each.name), b=text(accepted.group)),
            periods.day_number(plan, accepted.until),
        )
        for each in plan.checks
        for accepted in sorted(each.check.accept, key=lambda own: own.until, reverse=True)
    )
    return case(branches)


def _with_offences(plan: Plan, rows: Relation) -> Relation:
    # A reference that is judged on its own calibration has been compared with nothing.
    compared = sql("attribute = '(all)' OR group_name <> reference_group")
    judged = flag(sql("verdict IN ('pass', 'fail', 'inconclusive') AND x", x=compared))
    keys = ["check_name", *model_axis.keys(plan.question), "attribute"]
    columns = {"any_judged": over(sql("MAX(x)", x=judged), keys)}
    # A group that vanishes while failing still fails, or losing its rows would make the check pass.
    is_failing = "verdict = 'fail'"
    is_failing += " OR vanished_failing = 1" if plan.question.period else ""
    is_open = None
    if any(each.check.accept for each in plan.checks):
        columns["accepted_before"] = _accepted_before(plan)
        is_open = sql("accepted_before IS NULL OR accepted_before <= x", x=periods.as_of_day(plan))
    rows = rows.extend("outcomes_of_checks", "Whether each could judge anything.", columns)
    unsound = [sql("any_judged = 0 OR reason = why", why=text(INVALID))]
    if IS_BEHIND in plan.layout.held:
        unsound.append(sql("reason = why", why=text(BEHIND)))
    unsound.append(sql("problem IS NOT NULL"))
    is_news = sql("reason <> x", x=text(NO_CHANGE)) if plan.has_baselines else None
    # An accepted fail must not start to block a strict check by becoming inconclusive.
    is_doubtful = joined("AND", [sql("verdict = 'inconclusive'"), is_news, is_open])
    offences = [
        all_of(sql(is_failing), is_open),
        sql("is_strict = 1 AND (verdict = 'undefined' OR x)", x=is_doubtful),
        sql("verdict = 'undefined' AND x", x=joined("OR", unsound)),
    ]
    purpose = "A check that could judge nothing offends, strict or not."
    return rows.extend("offences", purpose, {"offends": flag(joined("OR", offences))})


class ChecksQuery(TableQuery):
    name = "checks"
    operators = (*VERDICTS, _decided, _every_check, _with_offences)

    def is_hidden(self) -> exp.Expr:
        # A check of the data measures rows across the slices, and groups that may be hidden.
        template = "attribute = '(all)' AND COALESCE(metric <> age, TRUE)"
        of_data = sql(template, age=text(expectations.AGE))
        return sql("COALESCE(a, FALSE) OR b", a=suppress.is_hidden(), b=of_data)

    def narrowed(self, plan: Plan) -> Plan:
        checks = plan.question.checklist.required()
        wanted = {name for check in checks for name in check.metrics} or {plan.metrics[0].name}
        return replace(plan.narrowed(wanted), checks=checks)

    def output(self, plan: Plan) -> Output:
        notes = {each.name: text(each.check.note) for each in plan.checks if each.check.note}
        given = {
            "offending": sql("offends = 1"),
            "blocking": sql("offends = 1 AND severity = 'error'"),
            "accepted_until": plan.native(plan.dialect.date, "accepted_before"),
            "note": lookup("check_name", notes),
        }
        order = [position("check_name", (check.name for check in plan.checks)), *group_order(plan)]
        if not plan.suppression_applied:
            return Output(order, given)
        is_told = sql("verdict <> 'reference' OR NOT x", x=suppress.is_hidden())
        return Output(order, given | _verdict_alone(), is_told)
