"""Named steps that know their columns, from which a statement is written.

Each step is read once: several engines run a CTE again for every reference to it, so this is what
makes a statement one scan. What would be a self-join is a window.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    col,
    fill,
)
from fairsql.sql.core.sharing import Sharing
from fairsql.sql.core.statement import Outputs, Statement, read_by

Relation = exp.Table | exp.Subquery
Constants = Sequence[Mapping[str, str | float]]
Merging = Literal["merge", "fence", "apart", "scan"]


@dataclass(frozen=True, eq=False)
class Rows:
    """A table, a list of constants, or a step that reads other rows."""

    name: str = ""
    purpose: str = ""
    # Columns that are passed on as they are, and columns that are worked out here.
    carried: Sequence[str] = ()
    defined: Mapping[str, exp.Expr] = field(default_factory=dict)
    source: Rows | Relation | None = None
    constants: Constants = ()
    join: Rows | None = None
    on: exp.Expr | None = None
    is_outer: bool = False
    where: exp.Expr | None = None
    # The keys of an aggregate. Its other carried columns are the same wherever the keys are.
    keys: Sequence[str] = ()
    limit: int | None = None
    # What the engine may do with the step: merge it into the next, but for a "fence" not its
    # expressions; keep it apart where that plans better; or keep it apart so as to scan once.
    merging: Merging = "apart"
    offered: Sequence[str] | None = None
    # In place of a source: steps whose rows follow each other, by UNION ALL.
    parts: Sequence[Rows] = ()

    @cached_property
    def columns(self) -> list[str]:
        return list(self.offered or dict.fromkeys([*self.carried, *self.defined]))

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    @property
    def earlier(self) -> Rows | None:
        """The rows that this step reads, unless it reads a table of the engine's itself."""
        return self.source if isinstance(self.source, Rows) else None

    @property
    def only_adds(self) -> bool:
        """Whether this step gives each row of another step more columns, and does no more."""
        reshapes = self.join or self.where or self.keys or self.limit
        return self.earlier is not None and not reshapes

    def first_of(self, *names: str) -> str:
        """The first of these columns that the rows have."""
        return next(name for name in names if name in self)

    def extend(
        self,
        name: str,
        purpose: str,
        columns: Columns,
        *,
        join: Rows | None = None,
        on: exp.Expr | None = None,
        where: exp.Expr | None = None,
        merging: Merging = "apart",
    ) -> Rows:
        """A step with these rows' columns and some more. Without `on`, a join is a cross join."""
        step = Rows(name, purpose, self.columns, columns, self, where=where, merging=merging)
        return step.joined_to(join, on) if join else step

    def joined_to(self, other: Rows, on: exp.Expr | None = None, *, is_outer: bool = False) -> Rows:
        """The same step, which also reads the other rows."""
        carried = self.carried if self.keys else [*self.carried, *other.columns]
        return replace(self, carried=carried, join=other, on=on, is_outer=is_outer)

    def only(self, names: Iterable[str]) -> Rows:
        """The same rows, offering those of these columns that they have, and no others."""
        return replace(self, offered=[name for name in dict.fromkeys(names) if name in self])

    def aggregate(
        self,
        name: str,
        purpose: str,
        keys: Sequence[str],
        columns: Columns,
        *,
        facts: Iterable[str] = (),
    ) -> Rows:
        """A step with a row for each value of the keys. `facts` come along, if there are any."""
        carried = [*keys, *(fact for fact in facts if fact in self)]
        return Rows(name, purpose, carried, columns, self, keys=keys)

    def layered(
        self, steps: Sequence[tuple[str, str]], columns: Columns, where: exp.Expr | None = None
    ) -> Rows:
        """Columns that may read those before them, each in the earliest step that can have it.

        `steps` are names and purposes. The last serves again if there are too few.
        """
        depths: dict[str, int] = {}
        for name, value in columns.items():
            depths[name] = 1 + max((depths.get(c.name, -1) for c in read_by(value)), default=-1)
        rows = self
        for depth in sorted(set(depths.values())):
            layer = {name: value for name, value in columns.items() if depths[name] == depth}
            name, purpose = steps[min(depth, len(steps) - 1)]
            rows = rows.extend(name, purpose, layer, where=None if depth else where)
        return rows

    def also(self, columns: Columns) -> Rows:
        """More columns in this same step, or in a new one if these rows are a table."""
        if not self.name:
            return self.extend("prepared", "What the next step reads.", columns, merging="merge")
        added = {column: fill(value, self.defined) for column, value in columns.items()}
        offered = self.offered and [*self.offered, *added]
        return replace(self, defined={**self.defined, **added}, offered=offered)

    def select(
        self,
        dialect: Dialect,
        columns: Iterable[str] | Outputs,
        *,
        where: exp.Expr | None = None,
        order: Sequence[Operand] = (),
        sharing: Sharing | None = None,
    ) -> exp.Select:
        """The whole statement that gives these columns."""
        given: Outputs = columns if isinstance(columns, Mapping) else {c: col(c) for c in columns}
        return Statement(dialect, self, sharing).finish(given, where, order)


def table(relation: Relation, columns: Iterable[str]) -> Rows:
    return Rows(carried=list(columns), source=relation)


def union(name: str, purpose: str, parts: Sequence[tuple[Rows, Columns]]) -> Rows:
    """All the rows of each part, as the columns that come with it. Those have the same names."""
    steps = [rows.extend(name, purpose, columns) for rows, columns in parts]
    return Rows(name, purpose, list(parts[0][1]), parts=steps)


def constants(name: str, rows: Constants) -> Rows:
    return Rows(name, carried=list(rows[0]), constants=rows)


def named(query: exp.Expr, name: str = "predictions") -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(name)))
