"""A statement as named steps that know their columns, written backward from its last SELECT.

A column that nothing reads is not written, nor is a step that is left with nothing to do. Each
step is read once: several engines run a CTE again for every reference to it, so this is what
makes a statement one scan. What would be a self-join is a window.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    col,
    fill,
    native,
    node,
    number,
    order_by,
    text,
)
from fairsql.sql.core.sharing import Sharing
from fairsql.values import unused_name

Relation = exp.Table | exp.Subquery
Constants = Sequence[Mapping[str, str | float]]
# By name, or by identifier where the name is the user's.
Outputs = Mapping[Any, exp.Expr]
Merging = Literal["merge", "fence", "apart", "scan"]
_NO_LIMIT = "18446744073709551615"


class UnknownColumnError(LookupError):
    """A mistake in the compiler: a step reads a column that no earlier step has."""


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

    @cached_property
    def columns(self) -> list[str]:
        return list(self.offered or dict.fromkeys([*self.carried, *self.defined]))

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    @property
    def only_adds(self) -> bool:
        """Whether this step gives each row of another step more columns, and does no more."""
        reshapes = self.join or self.where or self.keys or self.limit
        return isinstance(self.source, Rows) and not reshapes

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
            depths[name] = 1 + max((depths.get(c.name, -1) for c in _read_by(value)), default=-1)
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
        return _Statement(dialect, self, sharing).finish(given, where, order)


def table(relation: Relation, columns: Iterable[str]) -> Rows:
    return Rows(carried=list(columns), source=relation)


def constants(name: str, rows: Constants) -> Rows:
    return Rows(name, carried=list(rows[0]), constants=rows)


def named(query: exp.Expr, name: str = "predictions") -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(name)))


def _read_by(*trees: exp.Expr | None) -> list[exp.Column]:
    """What sqlglot's find_all gives, in a third of the time."""
    found, waiting = [], list[object](trees)
    for item in waiting:
        if isinstance(item, exp.Column):
            found.append(item)
        elif isinstance(item, exp.Expr):
            waiting += item.args.values()
        elif type(item) is list:
            waiting += item
    return found


def _aliased(name: str | exp.Identifier, value: exp.Expr) -> exp.Expr:
    alias = exp.to_identifier(name)
    if isinstance(value, exp.Column) and not value.table and value.this == alias:
        return node(value)
    return exp.Alias(this=node(value), alias=alias)


class _Statement:
    def __init__(self, dialect: Dialect, last: Rows, sharing: Sharing | None) -> None:
        self._dialect, self._last, self._sharing = dialect, last, sharing
        self._steps: list[exp.CTE] = []
        # By step, the columns that it was written with. After a *, they are more than are wanted.
        self._written: dict[str, set[str]] = {}
        # The user's tables, which a step's name must not hide, and the steps so far.
        self._taken = list(self._users_tables(last))
        self._shadowed: list[tuple[exp.Column, exp.Identifier]] = []

    def _users_tables(self, rows: Rows) -> Iterable[str]:
        if rows.join:
            yield from self._users_tables(rows.join)
        if isinstance(rows.source, Rows):
            yield from self._users_tables(rows.source)
        elif rows.source:
            trees = filter(None, [rows.source, rows.where, *rows.defined.values()])
            yield from (found.name for tree in trees for found in tree.find_all(exp.Table))

    def finish(
        self,
        columns: Outputs,
        where: exp.Expr | None,
        order: Sequence[Operand],
    ) -> exp.Select:
        rows, sorting = self._last, order_by(order) if order else None
        while isinstance(rows.source, Rows) and rows.only_adds and not (where or self._sharing):
            reads = Counter(column.name for column in _read_by(*columns.values()))
            reads.update(column.name for column in _read_by(sorting) * 2)
            if any(reads[name] > 1 for name in rows.defined):
                break
            # The last step would be read once, as it is, so the last SELECT can be that step.
            columns = {name: fill(value, rows.defined) for name, value in columns.items()}
            rows = rows.source
        outputs = [_aliased(name, value) for name, value in columns.items()]
        select = self._select(Rows("the result", source=rows, where=where), outputs, sorting)
        for column, owner in self._shadowed:
            column.set("table", owner.copy())
        if len(self._steps) > (most := self._dialect.most_steps or len(self._steps)):
            raise SpecError(
                f"this statement would have {len(self._steps)} steps, and {self._dialect.name} "
                f"allows {most}. Select fewer metrics, or use fairsql audit, which sends only the "
                "first of them."
            )
        if self._steps:
            select.set("with_", exp.With(expressions=self._steps))
        return select

    def _relation(self, rows: Rows, wanted: set[str]) -> Relation:
        """Write what it takes to give these columns, and return what to read them from."""
        if rows.constants:
            names = [name for name in rows.columns if name in wanted] or rows.columns[:1]
            query = self._constants(rows.constants, names)
            return self._add(rows.name, query, set(names), materialized=False)
        if not rows.name:
            assert isinstance(rows.source, Relation)
            return rows.source.copy()
        if self._sharing:
            wanted = self._sharing.widened(rows.name, rows.defined, rows.columns, wanted)
        defined = {name: value for name, value in rows.defined.items() if name in wanted}
        if isinstance(rows.source, Rows) and rows.only_adds and not defined:
            return self._relation(rows.source, wanted)
        earlier = rows.source
        if isinstance(earlier, Rows) and rows.only_adds and earlier.only_adds:
            theirs = {name: value for name, value in earlier.defined.items() if name in wanted}
            reads = {column.name for column in _read_by(*defined.values())}
            if theirs and rows.merging == earlier.merging and not reads & earlier.defined.keys():
                # Neither waits for the other, so one step can do both.
                purpose = f"{earlier.purpose}\n{rows.purpose}"
                both = replace(
                    earlier, purpose=purpose, defined=theirs | defined, offered=rows.columns
                )
                return self._relation(both, wanted)
        carried = [name for name in rows.columns if name in wanted and name not in defined]
        outputs = [*map(col, carried), *(_aliased(name, value) for name, value in defined.items())]
        select = self._select(rows, outputs, keys=list(dict.fromkeys([*rows.keys, *carried])))
        written = {*carried, *defined}
        if self._sharing and isinstance(rows.source, Rows) and not (rows.keys or rows.join):
            written |= self._carry_all(select, len(carried), set(defined))
        select.add_comments(rows.purpose.splitlines())
        way, apart = self._dialect.materialize, rows.merging in ("apart", "scan")
        if rows.limit or (way == "limit" and apart):
            select.set("limit", exp.Limit(expression=exp.Literal.number(rows.limit or _NO_LIMIT)))
        if rows.merging == "fence" and self._dialect.fences_rows:
            # A bare 0 would not yet be a constant when Postgres decides on parallel workers.
            select.set("offset", exp.Offset(expression=exp.cast(text("0"), "BIGINT")))
        materialized = (way == "keyword" and apart) or way == rows.merging == "scan"
        return self._add(rows.name, select, written, materialized=materialized)

    def _carry_all(self, select: exp.Select, n_carried: int, defined: set[str]) -> set[str]:
        """Put * in place of the carried columns, unless one is replaced. Gives those it brings."""
        earlier = select.args["from_"].this
        brought = self._columns_of(earlier)
        if not brought or brought & defined:
            return set()
        # Oracle allows no bare * beside other columns.
        star = exp.Column(this=exp.Star(), table=earlier.this.copy())
        select.set("expressions", [star, *select.expressions[n_carried:]])
        return brought

    def _columns_of(self, relation: Relation) -> set[str]:
        """Empty for a table, whose columns are not all known."""
        return self._written.get(relation.name, set())

    def _select(
        self,
        rows: Rows,
        outputs: list[exp.Expr],
        sorting: exp.Order | None = None,
        keys: Sequence[str] = (),
    ) -> exp.Select:
        select = exp.Select(expressions=outputs, order=sorting)
        if rows.where:
            select.set("where", exp.Where(this=node(rows.where)))
        if rows.keys:
            grouped = [node(rows.defined.get(key) or key) for key in keys]
            select.set("group", exp.Group(expressions=grouped))
        if not isinstance(rows.source, Rows):
            assert rows.source is not None
            return select.from_(rows.source.copy(), copy=False)
        on = rows.on and node(rows.on)
        read = _read_by(select, on)
        inputs = [rows.source, *filter(None, [rows.join])]
        owners = {name: i for i, each in enumerate(inputs) for name in each.columns}
        if unknown := sorted({column.name for column in read} - owners.keys()):
            raise UnknownColumnError(f"{rows.name} reads {', '.join(unknown)}, which it lacks")
        relations = [
            self._relation(each, {c.name for c in read if owners[c.name] == i})
            for i, each in enumerate(inputs)
        ]
        if self._dialect.double_literals:
            _make_literals_double(select)
        # In ORDER BY, and on some engines anywhere, a bare name would mean the output of that name.
        aliases = {output.alias for output in outputs}
        at_risk = read if self._dialect.aliases_shadow_columns else _read_by(sorting)
        unclear = [column for column in at_risk if column.name in aliases]
        if rows.join:
            in_both = set.intersection(*map(self._columns_of, relations))
            unclear += [column for column in read if column.name in in_both]
        for column in unclear:
            owner = relations[owners[column.name]]
            self._shadowed.append((column, (owner.args.get("alias") or owner).this))
        select.set("from_", exp.From(this=relations[0]))
        if rows.join:
            side, kind = "LEFT" if rows.is_outer else None, None if on else "CROSS"
            select.set("joins", [exp.Join(this=relations[1], on=on, side=side, kind=kind)])
        return select

    def _add(
        self, stem: str, query: exp.Query, columns: set[str], *, materialized: bool
    ) -> exp.Table:
        name = unused_name(stem, self._taken)
        self._taken.append(name)
        self._written[name] = columns
        alias = exp.TableAlias(this=exp.to_identifier(name))
        self._steps.append(exp.CTE(this=query, alias=alias, materialized=materialized or None))
        return exp.Table(this=exp.to_identifier(name))

    def _constants(self, rows: Constants, names: list[str]) -> exp.Query:
        dialect = self._dialect

        def cell(value: str | float) -> exp.Expr:
            if isinstance(value, str):
                return native(dialect, dialect.constant_text, text(value))
            return number(value)

        cells = [[cell(row[name]) for name in names] for row in rows]
        if dialect.constants == "union":
            selects = [exp.Select(expressions=list(map(_aliased, names, row))) for row in cells]
            queries: list[exp.Query] = [
                select.from_(dialect.dual, copy=False) if dialect.dual else select
                for select in selects
            ]
            return reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=False), queries)
        values = exp.Values(expressions=[exp.Tuple(expressions=row) for row in cells])
        outputs: list[exp.Expr] = [exp.Star()]
        if dialect.constants == "numbered":
            outputs = [_aliased(name, col(f"column{i}")) for i, name in enumerate(names, start=1)]
        else:
            columns = [exp.to_identifier(name) for name in names]
            values.set("alias", exp.TableAlias(this=exp.to_identifier("list"), columns=columns))
        return exp.Select(expressions=outputs, from_=exp.From(this=values))


def _make_literals_double(select: exp.Select) -> None:
    for literal in select.find_all(exp.Literal):
        if not literal.is_string and "e" not in literal.name:
            literal.set("this", literal.name + "e0")
