"""Each check is a slice with its own rules, which is then cut down to its own subject."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.spec import Spec
from fairsql.spec.checklist import NamedCheck, checklist
from fairsql.spec.fields import span_hours
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    flag,
    joined,
    lookup,
    number,
    one_of,
    over,
    position,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation, verdicts
from fairsql.sql.plan import Plan
from fairsql.sql.results.disparities import Disparities
from fairsql.sql.results.table import Query, group_order, worst_first

_NO_ROWS = "no rows to judge"
_ONE_GROUP = "only one group, so there is nothing to compare"
_GROUP = ("check_name", "attribute", "group_name", "group_key")


class Checks(Disparities):
    name = "checks"
    description = "A row for each check, group and slice."
    own = ("check_name", "criterion", *Disparities.own, "severity", "offending", "blocking")

    def lacks(self, spec: Spec) -> str | None:
        return None if spec.checks else "needs checks in the spec"

    def narrowed(self, plan: Plan) -> Plan:
        checks = tuple(checklist(plan.spec))
        wanted = {name for check in checks for name in check.metrics} or {plan.metrics[0].name}
        return replace(plan.narrowed(wanted), checks=checks)

    def query(self, derived: Derivation) -> Query:
        plan = derived.plan
        rows = _with_offences(_every_check(plan, _decided(plan, derived.verdicts)))
        given = {
            "offending": sql("offends = 1"),
            "blocking": sql("offends = 1 AND severity = 'error'"),
        }
        order = [position("check_name", (check.name for check in plan.checks)), *group_order(plan)]
        return Query(rows, order, given)


def _decided(plan: Plan, rows: Rows) -> Rows:
    """A row for each check and group."""
    subjects = [
        {"subject_check": check.name, "subject_metric": metric}
        for check in plan.checks
        for metric in check.metrics or [plan.metrics[0].name]
    ]
    names = [name for name in rows.columns if name not in ("metric_number", "newest")]
    rows = rows.extend(
        "check_metrics",
        "The metrics that each check names, the worst verdict first.",
        worst_first(plan),
        join=pipeline.constants("subjects", subjects),
        on=sql("subject_check = check_name AND subject_metric = metric"),
    )
    ages = [check for check in plan.checks if check.max_age]
    columns = _age_columns(plan, ages, names) if ages else {}
    columns["peers"] = over(sql("COUNT(*)"), [*plan.slices, "attribute"])
    purpose = "A row for each check and group."
    return rows.extend("decided", purpose, columns, where=sql("place = 1")).only([*names, "peers"])


def _age_columns(plan: Plan, ages: list[NamedCheck], names: list[str]) -> Columns:
    """A check of age has one row, whose value is the newest row's age in days."""
    is_age = one_of("check_name", texts(check.name for check in ages))
    columns = {n: case([(sql("NOT x", x=is_age), n)]) for n in names if n not in _GROUP}
    age = sql("now - newest", now=plan.native(plan.dialect.now))
    seconds = {c.name: number(3600 * (span_hours(c.max_age or "") or 0)) for c in ages}
    fresh = sql("age <= most", age=age, most=lookup("check_name", seconds, complete=True))
    too_old = {check.name: text(f"no row is newer than {check.max_age}") for check in ages}
    own = {
        "metric": text("age_in_days"),
        "value": sql("age / 86400", age=age),
        "verdict": case([(fresh, text("pass"))], text("fail")),
        "reason": case([(fresh, exp.Null())], lookup("check_name", too_old, complete=True)),
    }
    return columns | {name: case([(is_age, value)], name) for name, value in own.items()}


def _every_check(plan: Plan, decided: Rows) -> Rows:
    listed = [
        {"listed_check": each.name, "listed_attribute": attribute}
        | {"listed_criterion": (each.check.criterion or "-") if each.metrics else "-"}
        | {"severity": each.check.severity, "is_strict": int(each.check.strict)}
        for each in plan.checks
        for attribute in each.attributes
    ]
    # A missed outer join gives 0 or '' on ClickHouse, so each column is made NULL by hand.
    found = sql("peers > 0")
    alone = sql("peers = 1 AND attribute <> '(all)' AND verdict <> 'undefined'")
    columns = {name: case([(found, name)]) for name in decided.columns} | {
        "check_name": col("listed_check"),
        "attribute": col("listed_attribute"),
        "criterion": sql("NULLIF(listed_criterion, '-')"),
        "verdict": case([(alone, text("undefined")), (found, "verdict")], text("undefined")),
        "reason": case([(alone, text(_ONE_GROUP)), (found, "reason")], text(_NO_ROWS)),
    }
    rows = pipeline.constants("check_list", listed)
    on = sql("check_name = listed_check AND attribute = listed_attribute")
    rows = rows.extend("every_check", "A check with no rows still gets one.", columns)
    return rows.joined_to(decided, on, is_outer=True)


def _with_offences(rows: Rows) -> Rows:
    # A reference that is judged on its own calibration has been compared with nothing.
    compared = sql("attribute = '(all)' OR group_name <> reference_group")
    judged = flag(sql("verdict IN ('pass', 'fail', 'inconclusive') AND x", x=compared))
    any_judged = over(sql("MAX(x)", x=judged), ["check_name", "attribute"])
    rows = rows.extend(
        "outcomes_of_checks", "Whether each could judge anything.", {"any_judged": any_judged}
    )
    unsound = [sql("any_judged = 0 OR reason = why", why=text(verdicts.INVALID))]
    unsound += [sql("problem IS NOT NULL")] * ("problem" in rows)
    offends = sql(
        "verdict = 'fail' OR (is_strict = 1 AND verdict IN ('inconclusive', 'undefined'))"
        " OR (verdict = 'undefined' AND unsound)",
        unsound=joined("OR", unsound),
    )
    purpose = "A check that could judge nothing offends, strict or not."
    return rows.extend("offences", purpose, {"offends": flag(offends)})
