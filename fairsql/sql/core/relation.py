"""A relation is a table, a list of constants, or a named step that reads another relation.

Each step is read once: several engines run a CTE again for every reference to it, so this is what
makes a statement one scan. What would be a self-join is a window.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from sqlglot import exp

from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    col,
    fill,
    name_of,
    node,
    nodes_of,
    read_by,
    sql,
)
from fairsql.sql.core.folding import folded, is_constant, is_true

FromItem = exp.Table | exp.Subquery
Constants = Sequence[Mapping[str, str | float | None]]
Merging = Literal["merge", "fence", "apart", "scan"]
_MERGEABLE: dict[type, str] = {exp.Sum: "SUM", exp.Min: "MIN", exp.Max: "MAX"}


class UnknownColumnError(LookupError):
    """A mistake in the compiler: a step reads a column that no earlier step has."""


def _bare_name(value: exp.Expr) -> str | None:
    return name_of(value) if type(value) is exp.Column and not value.args.get("table") else None


def _depths(columns: Columns) -> dict[str, int]:
    """For each column, how many steps must come before the one that works it out."""
    depths: dict[str, int] = {}
    read: set[str] = set()
    for name, value in columns.items():
        own = set(read_by(value))
        depth = 1 + max((depths.get(other, -1) for other in own), default=-1)
        # Another name for a column is never written, so it need not wait for that column.
        depths[name] = depth - (_bare_name(value) in depths)
        read |= own
    # Windows over one partition share a sort if they share a step, so those that can wait do.
    partitions = defaultdict(list)
    for name, value in columns.items():
        if windows := nodes_of(exp.Window, value):
            partitions[tuple(windows[0].args["partition_by"])].append(name)
    for names in partitions.values():
        depths |= dict.fromkeys(set(names) - read, max(depths[name] for name in names))
    return depths


@dataclass(frozen=True, eq=False)
class Relation:
    name: str = ""
    purpose: str = ""
    # Columns that are passed on as they are, and columns that are worked out here.
    carried: Sequence[str] = ()
    defined: Mapping[str, exp.Expr] = field(default_factory=dict)
    source: Relation | FromItem | None = None
    constants: Constants = ()
    join: Relation | None = None
    on: exp.Expr | None = None
    is_outer: bool = False
    where: exp.Expr | None = None
    # The GROUP BY keys, if the step aggregates. The keys determine its other carried columns.
    keys: Sequence[str] = ()
    limit: int | None = None
    # How the engine may combine this step with the next. "merge" leaves it free. "fence" keeps the
    # step's expressions from being copied into the next step. "apart" asks for the step to be
    # materialised because that plans better, and "scan" so that the source is scanned only once.
    merging: Merging = "apart"
    offered: Sequence[str] | None = None
    # In place of a source: steps whose rows follow each other, by UNION ALL.
    parts: Sequence[Relation] = ()
    # Whether it was merged from other steps, whose constants are folded already.
    is_scheduled: bool = False
    # Columns that are not written here, each a constant or an expression over the other columns.
    fixed: Mapping[str, exp.Expr] = field(default_factory=dict)

    # The columns that together identify a row.
    grain: Sequence[str] = ()
    # Columns that are constant within a group, which `grouped` therefore carries along.
    facts: Sequence[str] = ()
    # Columns that `grouped` merges, each with its aggregate function.
    measures: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[str]:
        return list(self.offered or dict.fromkeys([*self.carried, *self.defined, *self.fixed]))

    @property
    def sums(self) -> list[str]:
        """The measures that add up."""
        return [name for name, function in self.measures.items() if function == "SUM"]

    @property
    def earlier(self) -> Relation | None:
        """The relation that this step reads, unless it reads a table of the engine's itself."""
        return self.source if isinstance(self.source, Relation) else None

    @cached_property
    def joined(self) -> Relation | None:
        """The joined relation, or None if it is one row of constants that can be inlined."""
        other = self.join
        is_idle = other and len(other.constants) == 1 and other.fixed.keys() >= set(other.columns)
        return None if is_idle and not self.on else other

    @cached_property
    def condition(self) -> exp.Expr | None:
        """`where`, unless it is always true."""
        test = self.where and self.over_inputs(self.where, is_test=True)
        return None if test is None or is_true(test) else test

    @property
    def only_adds(self) -> bool:
        """Whether this step gives each row of another step more columns, and does no more."""
        reshapes = self.joined or self.condition or self.keys or self.limit
        return self.earlier is not None and not reshapes

    @property
    def _folds(self) -> bool:
        return self.earlier is not None and not self.is_scheduled

    def over_inputs(self, value: exp.Expr, *, is_test: bool = False) -> exp.Expr:
        """Simplifies an expression over the step's inputs, using what is known of them."""
        return folded(value, self._known_of_inputs, is_test=is_test) if self._folds else value

    def resolved(self, value: exp.Expr) -> exp.Expr:
        """Simplifies an expression over the step's own columns, using `known`."""
        return folded(value, self.known)

    @cached_property
    def _known_of_inputs(self) -> Columns:
        known = self.earlier.known if self.earlier and self._folds else {}
        if not self.join:
            return known
        return {n: x for n, x in known.items() if n not in self.join.columns} | self.join.known

    @cached_property
    def computed(self) -> Columns:
        """The columns that do not come from the step before as they are, each with its value."""
        carried = set(self.carried)
        found = {name: x for name, x in self._known_of_inputs.items() if name in carried}
        found |= {name: self.over_inputs(value) for name, value in self.defined.items()}
        return {name: x for name, x in found.items() if _bare_name(x) != name}

    def value(self, name: str) -> exp.Expr:
        return self.computed.get(name) or col(name)

    @cached_property
    def known(self) -> Columns:
        """The columns that need not be written, each with what a reader puts in its place."""
        real = set(self.columns) - self.fixed.keys()
        passed_on, found = real - self.computed.keys(), Columns()
        # Folding may make two windows the same, as when two columns are fetched that are one.
        windows: dict[exp.Expr, str] = {}
        for name, value in self.computed.items() if self._folds else ():
            if name not in real:
                continue
            if is_constant(value) or _bare_name(value) in passed_on:
                found[name] = value
            elif type(value) is exp.Window and windows.setdefault(value, name) != name:
                found[name] = col(windows[value])
        for name, value in self.fixed.items():
            found[name] = folded(value, found)
        return found

    def extend(
        self,
        name: str,
        purpose: str,
        columns: Columns,
        *,
        join: Relation | None = None,
        on: exp.Expr | None = None,
        where: exp.Expr | None = None,
        merging: Merging = "apart",
    ) -> Relation:
        """A step with these columns and some more. Without `on`, a join is a cross join."""
        carried = [*self.columns, *join.columns] if join else self.columns
        return Relation(
            *(name, purpose, carried, columns, self),
            join=join,
            on=on,
            where=where,
            merging=merging,
            grain=self.grain,
            facts=self.facts,
            measures=self.measures,
        )

    def joined_to(
        self, other: Relation, on: exp.Expr | None = None, *, is_outer: bool = False
    ) -> Relation:
        """This step with a join added.

        The other relation's constant columns are inlined, so an outer join does not make them NULL.
        """
        carried = self.carried if self.keys else [*self.carried, *other.columns]
        return replace(self, carried=carried, join=other, on=on, is_outer=is_outer)

    def only(self, names: Iterable[str]) -> Relation:
        """The same rows, offering these columns and no others."""
        offered = list(dict.fromkeys(names))
        if unknown := sorted(set(offered) - set(self.columns)):
            raise UnknownColumnError(
                f"{self.name} is to offer {', '.join(unknown)}, which it lacks"
            )
        # A fixed column may equal one that is left out, so it is offered by a step of its own.
        rows = self.extend("chosen", "The columns that go on.", {}, merging=self.merging)
        facts = [name for name in self.facts if name in offered]
        measures = {name: f for name, f in self.measures.items() if name in offered}
        return replace(
            rows if self.fixed else self, offered=offered, facts=facts, measures=measures
        )

    def with_constants(self, **columns: Operand | None) -> Relation:
        """Adds `facts` columns, each a constant or an alias of another fact. None means NULL."""
        return self.inlined(**columns).with_facts(*columns)

    def inlined(self, **columns: Operand | None) -> Relation:
        """Adds columns without adding a step. Later steps get their expressions inlined."""
        values = {name: exp.Null() if x is None else node(x) for name, x in columns.items()}
        offered = self.offered and [*dict.fromkeys([*self.offered, *values])]
        return replace(self, fixed={**self.fixed, **values}, offered=offered)

    def with_facts(self, *names: str) -> Relation:
        return replace(self, facts=[*dict.fromkeys([*self.facts, *names])])

    def with_measures(self, function: str, *names: str) -> Relation:
        return replace(self, measures={**self.measures, **dict.fromkeys(names, function)})

    def with_grain(self, *keys: str) -> Relation:
        """The same rows, after a join that has repeated each for every value of these keys."""
        return replace(self, grain=[*self.grain, *keys])

    def aggregate(self, name: str, purpose: str, keys: Sequence[str], columns: Columns) -> Relation:
        """A step with a row for each value of the keys, and only these columns beside them."""
        return Relation(name, purpose, keys, columns, self, keys=keys, grain=keys)

    def grouped(self, name: str, purpose: str, grain: Sequence[str], columns: Columns) -> Relation:
        """Like `aggregate`, but it also carries the facts and merges the measures.

        Any new column that is a SUM, MIN or MAX becomes a measure too.
        """
        merges = {own: sql(f"{function}(x)", x=own) for own, function in self.measures.items()}
        merges |= columns
        measures = {n: _MERGEABLE[type(x)] for n, x in merges.items() if type(x) in _MERGEABLE}
        facts = [fact for fact in self.facts if fact not in measures]
        rows = self.aggregate(name, purpose, grain, merges)
        return replace(rows, carried=[*grain, *facts], facts=facts, measures=measures)

    def without(self, *keys: str) -> list[str]:
        """The grain that is left when the rows are merged along these keys."""
        return [key for key in self.grain if key not in keys]

    def layered(
        self,
        steps: Sequence[tuple[str, str]],
        columns: Columns,
        where: exp.Expr | None = None,
        join: Relation | None = None,
    ) -> Relation:
        """Columns that may read those before them, each in the earliest step that can have it.

        `steps` holds each step's name and purpose, and the last is reused if more steps are needed.
        `where` and `join` apply to the first step.
        """
        rows, depths = self, _depths(columns)
        for depth in sorted(set(depths.values())):
            layer = {name: value for name, value in columns.items() if depths[name] == depth}
            own = list(layer)
            aliases = {
                name: value
                for name, value in layer.items()
                if type(value) is exp.Column and value.name in own[: own.index(name)]
            }
            layer = {name: value for name, value in layer.items() if name not in aliases}
            name, purpose = steps[min(depth, len(steps) - 1)]
            rows = rows.extend(name, purpose, layer, where=where, join=join)
            where = join = None
            rows = replace(rows, fixed=aliases) if aliases else rows
        return rows

    def with_columns(self, columns: Columns) -> Relation:
        """More columns in this same step, or in a new one if this is a table."""
        if not self.name:
            return self.extend("prepared", "What the next step reads.", columns, merging="merge")
        own = {**self.defined, **{name: fill(x, self.defined) for name, x in self.fixed.items()}}
        added = {column: fill(value, own) for column, value in columns.items()}
        offered = self.offered and [*self.offered, *added]
        fixed = {name: value for name, value in self.fixed.items() if name not in added}
        return replace(self, defined={**self.defined, **added}, offered=offered, fixed=fixed)

    @property
    def written_columns(self) -> list[str]:
        """The columns that must be stored to keep these rows. The others follow from `known`."""
        return [name for name in self.columns if name not in self.known]

    def kept_in(self, table: exp.Table) -> Relation:
        """The same relation, read from a table that holds its `written_columns`."""
        rows = Relation(carried=self.written_columns, source=table, fixed=self.known)
        return replace(rows, grain=self.grain, facts=self.facts, measures=self.measures)
