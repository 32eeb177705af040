"""What is compared with what: each row with the marked one among those that share its keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fairsql.sql.core.expressions import Columns, over, sql


@dataclass(frozen=True)
class Contrast:
    keys: Sequence[str]
    # The other side is the row on which `is_<role>` is 1.
    role: str = "reference"

    def beside(self, **columns: str) -> Columns:
        """The other side's values of these columns, each as `<role>_<keyword>`."""
        fetch, marker = "MAX(CASE WHEN marker = 1 THEN x END)", f"is_{self.role}"
        return {
            f"{self.role}_{name}": over(sql(fetch, marker=marker, x=column), self.keys)
            for name, column in columns.items()
        }
