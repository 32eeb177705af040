"""Text in an amount's column makes that amount undefined, and leaves the other metrics alone."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, number, over, sql, text, texts, total
from fairsql.sql.plan import Plan
from fairsql.sql.tally.statistics.amounts import fault_name


def column(amount: str) -> str:
    """The column that counts the slice's rows with such a text."""
    return f"slice_unreadable_{amount}"


def is_other_fault(plan: Plan) -> exp.Expr:
    """Whether a cell has an unusable number that is not an amount."""
    names = texts(map(fault_name, plan.question.amounts))
    return sql("fault NOT IN (xs)" if names else "fault IS NOT NULL", xs=names)


def _in_doubt(plan: Plan) -> list[str]:
    """An audit is refused if one of its own amounts has such a text."""
    return [] if plan.validated else list(plan.question.amount_columns)


def sums(plan: Plan) -> Columns:
    return {
        f"unreadable_{name}": total(1, sql("fault = x", x=text(fault_name(name))))
        for name in _in_doubt(plan)
    }


def of_slice(plan: Plan) -> Columns:
    keys = [*plan.slices, "attribute"]
    counted = {column(name): over(total(f"unreadable_{name}"), keys) for name in _in_doubt(plan)}
    return {column(name): number(0) for name in plan.question.amounts} | counted
