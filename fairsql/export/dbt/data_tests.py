"""The tests: of the input, of each check, and of whether each check could decide."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from sqlglot import exp

from fairsql.export.dbt.audit import TAG, DbtAudit, tagged
from fairsql.export.dbt.messages import Messages
from fairsql.plan import tables
from fairsql.plan.reasons import NO_CHANGE
from fairsql.plan.tables import TABLES
from fairsql.spec.checklist import NamedCheck
from fairsql.sql.core.expressions import case, col, joined, one_of, sql, text, texts
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods
from fairsql.values import slug, unused_name

_INCONCLUSIVE_TAG = f"{TAG}_inconclusive"


def data_tests(audit: DbtAudit) -> Iterator[tuple[str, str]]:
    """Each test's name and text."""
    # A test's name must differ from every model's, and stay the same under --result.
    usual = tables.given(audit.question)
    taken = [audit.model("tally"), *(audit.model(t.name) for t in (*usual, *audit.tables))]

    def test(stem: str, config: str, build: Callable[[Plan], exp.Expr]) -> tuple[str, str]:
        taken.append(unused_name(audit.model(stem), taken))
        return taken[-1], audit.file(config, audit.on_each_target(build))

    yield test("input_is_valid", tagged("severity='error'"), lambda _: _unsound_input(audit))
    checklist = audit.question.checklist
    checks = list(checklist.required()) if checklist.is_given else []
    for each in checks:
        config = tagged(f"severity='{each.check.severity}'")
        yield test(slug(each.name), config, _rows_of(audit, each, _offends))
    # In an expectation or a strict check, a row that can't be decided already fails the test above.
    for each in (c for c in checks if not (c.expectation or c.check.strict)):
        config = tagged("severity='warn'", also=[_INCONCLUSIVE_TAG])
        yield test(f"{slug(each.name)}_is_conclusive", config, _rows_of(audit, each, _is_undecided))
    if checks:
        build = partial(_absent_checks, audit, checks)
        yield test("checks_are_built", tagged("severity='error'"), build)


def _absent_checks(audit: DbtAudit, checks: list[NamedCheck], plan: Plan) -> exp.Select:
    """A test that fails if the checks model lacks one of the spec's checks.

    A check's own test finds no rows, and so passes, if the model was built before the check was
    added to the spec.
    """
    own = plan.native(plan.dialect.collated, col("check_name"))
    found = exp.select(sql("COUNT(DISTINCT x)", x=own).as_("n_found")).from_(audit.ref("checks"))
    found = found.where(one_of(own, texts(each.name for each in checks)))
    model = audit.model("checks")
    message = text(f"{model} lacks some of the spec's checks. Run dbt build --select {model}")
    rows = exp.select("n_found", message.as_("message")).from_(found.subquery("checks_found"))
    return rows.where(sql("n_found < n", n=len(checks)))


def _unsound_input(audit: DbtAudit) -> exp.Select:
    totals = exp.select("COUNT(*) AS n_groups", "SUM(n_invalid) AS n_invalid")
    totals = totals.from_(audit.ref("groups")).where(sql("attribute = '(all)'"))
    invalid = "Some values are invalid, or positive is misspelt. fairsql audit names them."
    message = case([(sql("n_groups = 0"), text("The source has no rows."))], text(invalid))
    rows = exp.select("n_groups", "n_invalid", message.as_("message"))
    return rows.from_(totals.subquery("totals")).where(sql("n_groups = 0 OR n_invalid > 0"))


def _offends(plan: Plan) -> exp.Expr:
    return col("offending") if plan.dialect.boolean == "x" else sql("offending = 1")


def _is_undecided(plan: Plan) -> exp.Expr:
    conditions = [sql("verdict IN ('inconclusive', 'undefined') AND NOT x", x=_offends(plan))]
    if any(check.baseline for check in plan.question.checklist.written):
        conditions.append(sql("reason <> x", x=text(NO_CHANGE)))
    if "accepted_until" in TABLES["checks"].kinds(plan.question):
        # A gap that is accepted must not begin to warn on a night when it looks smaller.
        tonight = plan.native(plan.dialect.date, periods.as_of_day(plan))
        conditions.append(sql("accepted_until IS NULL OR accepted_until <= x", x=tonight))
    return joined("AND", conditions)


def _rows_of(
    audit: DbtAudit, each: NamedCheck, condition: Callable[[Plan], exp.Expr]
) -> Callable[[Plan], exp.Expr]:
    def build(plan: Plan) -> exp.Expr:
        stored, columns = audit.ref("checks"), TABLES["checks"].kinds(plan.question)
        message = Messages(audit).of(each).as_(unused_name("message", columns))
        own = plan.native(plan.dialect.collated, col("check_name"))
        rows = exp.select(f"{stored.alias}.*", message).from_(stored)
        return rows.where(sql("own = name AND x", own=own, name=text(each.name), x=condition(plan)))

    return build
