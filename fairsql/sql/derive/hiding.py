"""Under `suppress_below`, how the marks on a tally's rows keep figures out of the results."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import sql

# 1 on a hidden group's rows, which are summed like any count. The second is for periods as one.
MARK, POOLED_MARK = "n_hidden", "n_hidden_pooled"
HIDDEN = "hidden by suppress_below"
# Of a hidden row, after its slice. Any other column is NULL, and so is one that is added later.
SHOWN = frozenset({
    *("attribute", "group_name", "group_key", "metric", "criterion", "label", "prediction"),
    *("verdict", "reason", "excluded", "suppressed"),
    *("check_name", "severity", "offending", "blocking", "failing_since", "accepted_until", "note"),
})  # fmt: skip


def is_hidden() -> exp.Expr:
    return sql("x > 0", x=MARK)
