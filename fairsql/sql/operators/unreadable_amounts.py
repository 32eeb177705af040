"""An amount that holds text, or codes for missing, is undefined. The other metrics are not."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, number, over, sql, text, texts, total
from fairsql.sql.plan import Plan
from fairsql.sql.tally.measures import HAS_CODES
from fairsql.sql.tally.statistics.amounts import fault_name

# The column that counts the slice's cells whose stored amounts may include the codes for missing.
WITH_CODES = "slice_with_codes"


def column(amount: str) -> str:
    """The column that counts the slice's rows with such a text."""
    return f"slice_unreadable_{amount}"


def is_other_fault(plan: Plan) -> exp.Expr:
    """Whether a cell has an unusable number that is not an amount."""
    names = texts(map(fault_name, plan.question.amounts))
    return sql("fault NOT IN (xs)" if names else "fault IS NOT NULL", xs=names)


def _in_doubt(plan: Plan) -> list[str]:
    """An audit is refused if one of its own amounts has such a text."""
    every = plan.question.amounts.items()
    return [] if plan.validated else [name for name, own in every if own.log or not own.sql]


def sums(plan: Plan) -> Columns:
    found = {
        f"unreadable_{name}": total(1, sql("fault = x", x=text(fault_name(name))))
        for name in _in_doubt(plan)
    }
    if HAS_CODES in plan.layout.held:
        found["with_codes"] = total(1, sql("x = 1", x=HAS_CODES.name))
    return found


def of_slice(plan: Plan) -> Columns:
    keys = [*plan.slices, "attribute"]
    counted = {f"slice_{name}": over(total(name), keys) for name in sums(plan)}
    return dict.fromkeys([*map(column, plan.question.amounts), WITH_CODES], number(0)) | counted
