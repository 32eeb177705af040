"""An axis is a column along which an audit repeats. One value of each axis makes a slice."""

from __future__ import annotations

from dataclasses import dataclass

from fairsql.plan.columns import CLASS, Column
from fairsql.values import TOTAL


@dataclass(frozen=True)
class Axis:
    # The axis's column in the generated SQL, and its column in the result tables.
    key: str
    column: Column
    # The values that the spec lists, in order, if the axis repeats all the rows for each value
    # (models, cuts and classes). It is empty if the axis divides the rows, as the period does.
    values: tuple[str | float, ...] = ()
    # For an axis of `per`, the attribute's name. A result table gives the column this name, unless
    # another of its columns has it.
    attribute: str | None = None

    @property
    def name(self) -> str:
        """The axis's name in a result record, which no other column of any result table has."""
        return self.column.name

    @property
    def title(self) -> str:
        """What a page or a sentence calls it."""
        return self.attribute or self.name

    @property
    def usual(self) -> str | float:
        """The value that is shown where only one can be."""
        return TOTAL if self.column == CLASS else self.values[len(self.values) // 2]
