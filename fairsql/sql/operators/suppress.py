"""Under `suppress_below`, keeps the figures of hidden groups out of the results.

`run/suppression` chooses those groups, and marks their rows of the tally.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.contrast import against_baseline
from fairsql.sql.core.expressions import case, over, sql, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan

# Columns that are 1 on a hidden group's tally rows, and are summed like any count. POOLED_MARK is
# for results that pool all periods.
MARK, POOLED_MARK = "n_hidden", "n_hidden_pooled"
# The columns that a hidden row still shows, beside those of its slice. All others are NULL, so a
# new column is hidden by default.
SHOWN = frozenset({
    *("attribute", "group_name", "group_key", "metric", "criterion", "label", "prediction"),
    *("verdict", "reason", "excluded", "suppressed"),
    *("check_name", "severity", "offending", "blocking", "failing_since", "accepted_until", "note"),
})  # fmt: skip


def marks(plan: Plan) -> list[str]:
    """The tally's columns that mark hidden groups."""
    if not plan.suppression_applied:
        return []
    return [MARK, POOLED_MARK] if plan.question.period else [MARK]


def with_marks(plan: Plan, tally: Relation) -> Relation:
    return tally if plan.suppression_applied else tally.with_constants(**{MARK: 0})


def is_hidden() -> exp.Expr:
    return sql("x > 0", x=MARK)


def leaves_groups_out(plan: Plan) -> bool:
    """Whether hidden groups go unjudged. A check judges them, and gives only the verdict."""
    return plan.suppression_applied and not plan.checks


def unless_hidden(plan: Plan, eligible: exp.Expr) -> exp.Expr:
    return case([(is_hidden(), 0)], eligible) if leaves_groups_out(plan) else eligible


def _pools_hidden_periods(plan: Plan) -> bool:
    return bool(plan.suppression_applied and plan.checks and plan.question.period)


def mark_hidden_periods(plan: Plan, counts: Relation) -> Relation:
    if not _pools_hidden_periods(plan):
        return counts
    whole = {"in_hidden_period": over(sql("MIN(x)", x=MARK), [*plan.data_slices, "attribute"])}
    rows = counts.extend("hidden_periods", "Whether all of a period's groups are hidden.", whole)
    return rows.with_measures("SUM", *whole)


def hide_windows(plan: Plan, pooled: Relation) -> Relation:
    """Hides every group of a window that includes a wholly hidden period.

    The window's standard deviation is taken over all its rows, including that period's.
    """
    if not _pools_hidden_periods(plan):
        return pooled
    in_window = over(total("in_hidden_period"), [*plan.slices, "attribute"])
    columns = {MARK: sql("a + b", a=MARK, b=in_window)}
    return pooled.extend("hidden_windows", "Each group of a window with such a period.", columns)


def hide_comparisons(plan: Plan, rows: Relation) -> Relation:
    """A check's figures rest on the group and its reference, in the window and in any baseline."""
    if not (plan.suppression_applied and plan.checks):
        return rows
    hidden = sql("own + COALESCE(reference_hidden, 0)", own=MARK)
    if plan.has_baselines:
        before = against_baseline(plan, "metric").fetched(hidden)
        hidden = sql("a + COALESCE(b, 0)", a=hidden, b=before)
    return rows.extend("hidden_comparisons", "Whether any side is hidden.", {MARK: hidden})
