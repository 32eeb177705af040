"""What is compared with what: each row with the marked one among those that share its keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    descending,
    flag,
    number,
    over,
    rounded,
    sql,
)


@dataclass(frozen=True)
class Contrast:
    keys: Sequence[str]
    # The other side is the row on which `is_<role>` is 1.
    role: str = "reference"
    # Or else the row that meets this condition.
    marked: exp.Expr | None = None

    def beside(self, **columns: Operand) -> Columns:
        """The other side's values of these columns, each as `<role>_<keyword>`."""
        fetch = "MAX(CASE WHEN marker THEN x END)"
        marker = self.marked or sql("x = 1", x=f"is_{self.role}")
        return {
            f"{self.role}_{name}": over(sql(fetch, marker=marker, x=column), self.keys)
            for name, column in columns.items()
        }


def is_extreme(keys: Sequence[str], value: str, end: exp.Expr, is_small: exp.Expr) -> exp.Expr:
    """1 on the rows of the highest group that may be a reference, or the lowest if `end` is -1."""
    fit = flag(sql("eligible = 1 AND x IS NOT NULL AND NOT small", x=value, small=is_small))
    height = sql("x" if end == number(1) else "end_ * x", x=value, end_=end)
    order: list[Operand] = [descending(fit), descending(rounded(height)), "group_name", "group_key"]
    return case([(sql("x = 1", x=over(sql("DENSE_RANK()"), keys, order)), fit)], 0)
