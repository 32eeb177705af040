"""An axis is a column along which an audit repeats. One value of each axis makes a slice."""

from __future__ import annotations

from dataclasses import dataclass

from fairsql.plan.columns import CLASS, Column
from fairsql.values import TOTAL


@dataclass(frozen=True)
class Axis:
    # Its name in the SQL, and its column in the results.
    key: str
    column: Column
    # For an axis whose every slice holds all the rows: the values that the spec gives, in order.
    values: tuple[str | float, ...] = ()
    # For an axis of `per`: the attribute. A table names the column so unless it has that name.
    attribute: str | None = None

    @property
    def name(self) -> str:
        """Its key in a record. No table of the audit has another column of this name."""
        return self.column.name

    @property
    def title(self) -> str:
        """What a page or a sentence calls it."""
        return self.attribute or self.name

    @property
    def usual(self) -> str | float:
        """The value that is shown where only one can be."""
        return TOTAL if self.column == CLASS else self.values[len(self.values) // 2]
