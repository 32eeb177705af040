"""Tests of a tally row's group: whether it is known, and whether it may be the reference."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, case, col, joined, one_of, sql, text
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling
from fairsql.sql.tally.group_names import is_grouped_by


def eligible(plan: Plan) -> exp.Expr:
    """A group may be the reference if all its parts are known, and match the named values."""
    unfit = _unknown_tests(plan)
    for name, group in plan.question.reference.named.items():
        unfit[name] = sql("a OR NOT b", a=unfit[name], b=is_named_group(plan, name, group))
    return _unless(plan, unfit)


def is_named(plan: Plan) -> exp.Expr:
    """1 unless some part of the group is missing or `unknown`."""
    return _unless(plan, _unknown_tests(plan))


def is_named_group(plan: Plan, attribute: str, group: str) -> exp.Expr:
    key, attributes = col(plan.keys[attribute]), plan.question.attributes
    if group in (attributes.definition(attribute).map or {}):
        return one_of(key, [text(group)])
    return spelling.is_group(key, [group], folded=attributes.is_normalized)


def _unknown_tests(plan: Plan) -> Columns:
    membership, tests = plan.question.membership, Columns()
    for name in membership.attributes:
        named = (is_named_group(plan, name, value) for value in membership.unknown)
        tests[name] = joined("OR", [sql("x IS NULL", x=plan.keys[name]), *named])
    return tests


def _unless(plan: Plan, tests: Columns) -> exp.Expr:
    """1, or 0 if any attribute of the row's grouping meets its test."""
    return case(((sql("a AND b", a=x, b=is_grouped_by(plan, n)), 0) for n, x in tests.items()), 1)
