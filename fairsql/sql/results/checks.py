"""Each check is judged as a slice with rules of its own. Its worst metric gives its verdict."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest

from sqlglot import exp

from fairsql.plan.reasons import (
    BEHIND,
    HIDDEN,
    INVALID,
    LOST,
    NO_CHANGE,
    NO_MEMBERS,
    NO_PAIRS,
    ONE_GROUP,
)
from fairsql.spec import expectations
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import Acceptance
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    all_of,
    case,
    col,
    descending,
    flag,
    joined,
    lookup,
    one_of,
    over,
    position,
    sql,
    text,
    texts,
    truth,
)
from fairsql.sql.core.relation import Constants, Relation
from fairsql.sql.derivation import VERDICTS
from fairsql.sql.operators import (
    data_checks,
    episodes,
    judged_periods,
    losses,
    repeated_looks,
    suppress,
)
from fairsql.sql.operators.losses import IS_ABSENT, IS_LOST
from fairsql.sql.plan import Plan
from fairsql.sql.results.ordering import group_order, worst_first
from fairsql.sql.results.query import Output, TableQuery
from fairsql.sql.tally import group_names, periods
from fairsql.sql.tally.measures import IS_BEHIND

_OF_DATA = ("period", "group_name", "group_key", "metric", "value", "began", "added_ago")


def _verdict_alone() -> Columns:
    """Masks a hidden group's metric and reason, since either could reveal its figures or size."""
    is_telling = sql(
        "x AND NOT COALESCE(reason IN (reasons), FALSE)",
        x=suppress.is_hidden(),
        reasons=texts([NO_CHANGE, ONE_GROUP]),
    )
    return {
        "metric": case([(suppress.is_hidden(), exp.Null())], "metric"),
        "reason": case([(is_telling, case([(sql(IS_LOST), text(LOST))], text(HIDDEN)))], "reason"),
    }


def _over_time(plan: Plan, rows: Relation) -> Relation:
    """Holds each verdict against the check's other periods. A baseline is none of those."""
    if not plan.question.period:
        return rows.extend("losses", "Whether many rows lack a time.", losses.without_periods(plan))
    purposes = zip_longest(losses.STEPS, repeated_looks.PURPOSES, fillvalue="")
    steps = [(step[0], f"{step[1]}\n{other}".strip()) for step, other in purposes]
    columns = repeated_looks.columns(plan) | losses.columns(plan)
    return rows.layered(steps, columns, where=sql("is_baseline = 0"))


def _decided(plan: Plan, rows: Relation) -> Relation:
    """A row for each check, slice and group."""
    is_absent = sql(IS_ABSENT)
    # A reference that is judged on its own calibration has been compared with nothing.
    is_judged = "verdict IN ('pass', 'fail', 'inconclusive') AND group_name <> reference_group"
    columns = {
        "is_judged": flag(
            sql(f"has_share = 1 AND {is_judged}" if plan.question.period else is_judged)
        ),
        "verdict": case([(is_absent, text("undefined"))], "verdict"),
        "reason": case([(is_absent, "why_absent")], "reason"),
    }
    rows = rows.extend("with_losses", "What is absent is undefined.", columns)
    columns = worst_first(plan, then=[descending("absence")]) | data_checks.verdicts(plan)
    if plan.question.period:
        whole = ["check_name", *model_axis.keys(plan.question), "period", "attribute"]
        columns["has_break"] = over(sql("MAX(is_on_break)"), whole)
    rows = rows.extend("check_metrics", "Each check's metrics, the worst verdict first.", columns)
    is_peer = sql("has_rows = 1 AND has_share = 1") if plan.question.period else None
    peers = sql("COUNT(x)", x=case([(is_peer, 1)]) if is_peer else exp.Star())
    columns = {
        # The cast stops constant folding, which would give 1 even where the outer join finds no
        # row.
        "is_found": plan.integer(1),
        "is_of_groups": flag(sql("attribute <> '(all)'")),
        "peers": over(peers, [*plan.slices, "attribute"]),
    }
    columns |= episodes.earlier_verdicts(plan) if plan.question.period else {}
    return rows.extend(
        "decided", "A row for each check and group.", columns, where=sql("place = 1")
    )


def _dated(plan: Plan, rows: Relation) -> Relation:
    """Adds `began`, and marks the rows of the periods that the check judges."""
    if not plan.question.period:
        return rows.inlined(is_shown=1, has_break=0)
    is_row = sql(
        f"has_rows = 1 AND has_share = 1 OR {IS_ABSENT} OR is_of_groups = 0"
        # A lag may fall on the whole table's day off.
        " OR is_on_break = 1 AND table_rows = 0 AND periods_ago = 0"
    )
    # A job that ran every night would have judged an empty period only under `min_rows`.
    is_added = sql("is_added = 1 AND (table_rows > 0 OR is_of_groups = 0)")
    is_asked = joined("OR", [sql("periods_ago = 0"), _is_rolling(plan)])
    # Without a row in its last period, a check must be left to say that it has none.
    has_last = over(
        sql("MAX(x)", x=flag(sql("periods_ago = 0 AND x", x=is_row))), ["check_name", "attribute"]
    )
    is_shown = case([(sql("NOT x", x=is_row), 0), (is_asked, 1), (is_added, has_last)], 0)
    columns = {"began": episodes.start(plan), "is_shown": is_shown}
    columns["added_ago"] = case([(_is_rolling(plan), 0)], "periods_ago")
    purpose = "Fails that are at most a window apart are one episode."
    return rows.extend("episodes", purpose, columns)


def _is_rolling(plan: Plan) -> exp.Expr:
    return plan.is_check(lambda each: each.check.periods == "all" and not each.expectation)


def _expected_flags(plan: Plan, each: NamedCheck, attribute: str) -> list[str]:
    """The spec names these groups, so one that never has a row must not go unmentioned."""
    membership = plan.question.membership
    own = (group.name for group in membership.flags if group.attribute == attribute)
    return [] if each.rules.min_share else [name for name in own if name not in membership.unknown]


def _every_check(plan: Plan, decided: Relation) -> Relation:
    listed: Constants = [
        {
            "listed_check": each.name,
            "listed_attribute": attribute,
            "listed_flag": name,
            "is_of_flag": int(bool(name)),
            "listed_criterion": (each.check.criterion or "-") if each.metrics else "-",
            "severity": each.check.severity,
            "is_strict": int(each.check.strict),
        }
        for each in plan.checks
        for attribute in each.attributes
        for name in ("", *_expected_flags(plan, each, attribute))
    ]
    flagged = dict.fromkeys(row["listed_attribute"] for row in listed if row["is_of_flag"])
    is_of_flag = sql("is_of_flag = 1") if flagged else truth(False)
    # On ClickHouse an unmatched outer join gives 0 or '', so each column is set to NULL explicitly.
    found = sql("is_found = 1")
    alone = sql("peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined'")
    against_rest = plan.is_attribute(plan.question.membership.against_rest)
    alone = sql("a AND NOT b", a=alone, b=against_rest)
    on = sql(
        "check_name = listed_check AND attribute = listed_attribute"
        " AND (is_shown = 1 AND NOT x OR x AND group_name = listed_flag)",
        x=is_of_flag,
    )
    has_data_checks = any(each.expectation for each in plan.checks)
    of_groups = sql("is_of_groups = 1") if has_data_checks else found
    columns = {n: case([(found if n in _OF_DATA else of_groups, n)]) for n in decided.columns} | {
        "check_name": col("listed_check"),
        "attribute": col("listed_attribute"),
        "criterion": sql("NULLIF(listed_criterion, '-')"),
        "verdict": case([(alone, text("undefined")), (found, "verdict")], text("undefined")),
        "reason": case([(alone, text(ONE_GROUP)), (found, "reason")], text(data_checks.NO_ROWS)),
    }
    keys = {x: group_names.key(plan, [x], ["listed_flag"]) for x in map(str, flagged)}
    of_flag = {"group_name": col("listed_flag"), "group_key": lookup("listed_attribute", keys)}
    of_flag["reason"] = text(NO_MEMBERS)
    columns |= {name: case([(is_of_flag, x)], columns[name]) for name, x in of_flag.items()}
    rows = pipeline.constants("check_list", listed)
    rows = rows.extend("every_check", "A check with no rows still gets one.", columns)
    rows = rows.joined_to(decided, decided.resolved(on), is_outer=True)
    if not flagged:
        return rows
    is_kept = sql("is_of_flag = 0 OR is_found IS NULL")
    return rows.extend("every_flag", "So does a flag that never had any.", {}, where=is_kept)


def _accepted_before(plan: Plan) -> exp.Expr:
    """The day from which the row blocks again, if it was ever accepted."""

    def is_named(each: NamedCheck, accepted: Acceptance) -> exp.Expr:
        values, key = accepted.split(plan.question.per)
        named = {"check_name": each.name} | {plan.keys[name]: x for name, x in values.items()}
        named |= {"group_key": key} if key else {}
        return joined("AND", (sql("a = b", a=name, b=text(x)) for name, x in named.items()))

    return case(
        (is_named(each, accepted), periods.day_number(plan, accepted.until))
        for each in plan.checks
        for accepted in sorted(each.check.accept, key=lambda own: own.until, reverse=True)
    )


def _never_has_rows(plan: Plan) -> exp.Expr:
    """Whether the row is of a group that the spec lists, and that no row belongs to."""
    membership = plan.question.membership
    # In one small slice, a rare group's probabilities may all be rounded to 0.
    names = [g.attribute for g in (membership.flags if plan.tally_slices else membership.listed)]
    is_listed = one_of("attribute", texts(dict.fromkeys(names))) if names else truth(False)
    return sql("x AND reason = why", x=is_listed, why=text(NO_MEMBERS))


def _with_offences(plan: Plan, rows: Relation) -> Relation:
    # On a group's regular day off, it is no fault that nothing is left to compare.
    judged = sql("is_judged = 1 OR has_break = 1 OR attribute = '(all)' AND verdict <> 'undefined'")
    keys = ["check_name", *model_axis.keys(plan.question), "attribute"]
    if judged_periods.judges_several(plan):
        keys.append("added_ago")
    columns = {"any_judged": over(sql("MAX(x)", x=flag(judged)), keys)}
    is_open = None
    if any(each.check.accept for each in plan.checks):
        columns["accepted_before"] = _accepted_before(plan)
        is_open = sql("accepted_before IS NULL OR accepted_before <= x", x=periods.as_of_day(plan))
    rows = rows.extend("outcomes_of_checks", "Whether each could judge anything.", columns)
    none_judged = sql("any_judged = 0")
    if plan.question.membership.flags:
        none_judged = sql("x AND is_of_flag = 0", x=none_judged)
    unsound = [none_judged, sql("reason = why", why=text(INVALID))]
    if plan.question.pair:
        unsound.append(sql("reason = why", why=text(NO_PAIRS)))
    if IS_BEHIND in plan.layout.held:
        unsound.append(sql("reason = why", why=text(BEHIND)))
    unsound.append(sql("problem IS NOT NULL"))
    is_news = sql("reason <> x", x=text(NO_CHANGE)) if plan.has_baselines else None
    is_doubtful = joined("AND", [sql("verdict = 'inconclusive'"), is_news])
    is_acceptable = sql(
        f"verdict = 'fail' OR {IS_LOST} OR never_seen"
        " OR is_strict = 1 AND (verdict = 'undefined' OR x)",
        never_seen=_never_has_rows(plan),
        x=is_doubtful,
    )
    offences = [
        all_of(is_acceptable, is_open),
        sql("verdict = 'undefined' AND x", x=joined("OR", unsound)),
    ]
    purpose = "A check that could judge nothing offends, strict or not."
    return rows.extend("offences", purpose, {"offends": flag(joined("OR", offences))})


def _latest_offences(plan: Plan, rows: Relation) -> Relation:
    """A period before the last is listed only where it is the group's latest to offend."""
    if not judged_periods.judges_several(plan):
        return rows
    group = [*plan.series_slices, "attribute", "group_key"]
    latest = {"last_offence": over(sql("MIN(CASE WHEN offends = 1 THEN added_ago END)"), group)}
    rows = rows.extend("last_offences", "When each group last offended.", latest)
    is_listed = sql("COALESCE(added_ago, 0) = 0 OR added_ago = last_offence")
    return rows.extend("listed", "", {}, where=is_listed, merging="merge")


class ChecksQuery(TableQuery):
    name = "checks"
    operators = (
        *(*VERDICTS, _over_time, _decided, _dated),
        *(_every_check, _with_offences, _latest_offences),
    )

    def is_hidden(self) -> exp.Expr:
        # A check of the data measures rows across the slices, and groups that may be hidden.
        template = "attribute = '(all)' AND COALESCE(metric <> age, TRUE)"
        of_data = sql(template, age=text(expectations.AGE))
        return sql("COALESCE(a, FALSE) OR b", a=suppress.is_hidden(), b=of_data)

    def narrowed(self, plan: Plan) -> Plan:
        checks = plan.question.checklist.required()
        wanted = {name for check in checks for name in check.metrics} or {plan.metrics[0].name}
        return replace(
            plan.narrowed(wanted), checks=checks, is_like_for_like=bool(plan.question.like_for_like)
        )

    def output(self, plan: Plan) -> Output:
        notes = {each.name: text(each.check.note) for each in plan.checks if each.check.note}
        given = {
            "failing_since": sql(
                f"CASE WHEN offends = 1 OR verdict = 'fail' OR {IS_ABSENT} THEN began END"
            ),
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
