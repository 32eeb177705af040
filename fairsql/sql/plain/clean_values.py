"""The tests by which a plain query reads an outcome as positive or as negative."""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core.expressions import Columns, Operand, Parts, sql
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source

# Whether a value is positive, and whether it is negative. It may be neither.
YesAndNo = tuple[exp.Expr, exp.Expr]


def of_flags(plan: Plan, source: Source, values: Columns) -> dict[str, YesAndNo]:
    """The tests of the label and of the prediction, where the source has a column for it."""
    tests = {}
    for role, name in plan.question.outcome_columns.items():
        template = plan.dialect.is_flag
        if name in source.text_columns:
            template = "LOWER(x) IN ('{digit}', '{digit}.0', '{word}')"
        yes = plan.native(template.format(digit=1, word="true"), values[role])
        tests[role] = yes, plan.native(template.format(digit=0, word="false"), values[role])
    return tests


def of_score(
    score: exp.Expr, cut: Operand, low: float = -LARGEST_NUMBER, high: float = LARGEST_NUMBER
) -> YesAndNo:
    # NaN compares above every number on Postgres, so a bare >= would count it as positive.
    parts: Parts = {"x": score, "cut": cut, "low": low, "high": high}
    return sql("x BETWEEN cut AND high", **parts), sql("x >= low AND x < cut", **parts)
