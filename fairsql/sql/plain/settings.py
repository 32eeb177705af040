"""The values that a plain statement with verdicts holds."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from fairsql.plan.tolerances import tolerance_of
from fairsql.sql import group_tests
from fairsql.sql.core.expressions import joined, number, sql
from fairsql.sql.plan import Plan


@dataclass(frozen=True)
class Settings:
    """Each is a constant from the spec, or in the dbt package a macro's argument."""

    threshold: exp.Expr | None
    ratios: tuple[exp.Expr, exp.Expr] | None
    max_difference: exp.Expr | None
    min_group_size: exp.Expr
    # The conditions for a group that may be the reference, and for a metric that is wanted.
    is_eligible: exp.Expr
    is_wanted: exp.Expr | None = None

    @classmethod
    def of(cls, plan: Plan) -> Settings:
        question = plan.question
        limits = tolerance_of(question.rules, plan.metrics[0])
        tests = [sql("x IS NOT NULL", x=plan.keys[name]) for name in question.membership.attributes]
        named = question.reference.named.items()
        tests += [group_tests.is_named_group(plan, name, group) for name, group in named]
        return cls(
            None if question.prediction else number(question.thresholds[0], as_double=True),
            limits.ratios and (number(limits.ratios[0]), number(limits.ratios[1])),
            None if limits.max_gap is None else number(limits.max_gap),
            number(question.rules.min_group_size),
            joined("AND", tests),
        )
