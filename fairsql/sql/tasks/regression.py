"""In a regression any number is read as 1, so the counts tell only which rows have one."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import case, sql
from fairsql.sql.tasks.reader import OutcomeReader


class NumberOutcomes(OutcomeReader):
    purpose = "Any number is 1, and NULL is missing."

    def reading(self, role: str, named: tuple[str, ...] | None) -> exp.Expr:
        return case([(sql("x = 1", x=f"has_{role}"), 1)])
