"""Writes steps as one statement, backward from its last SELECT.

A column that nothing reads is not written, nor is a step that is left with nothing to do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.sql.core.expressions import (
    Operand,
    col,
    constant,
    descending,
    fill,
    identifier,
    name_of,
    native,
    node,
    nodes_of,
    order_by,
    read_by,
    sql,
    text,
)
from fairsql.sql.core.folding import is_constant
from fairsql.sql.core.relation import Constants, FromItem, Merging, Relation, UnknownColumnError
from fairsql.sql.core.scheduling import scheduled
from fairsql.sql.core.sharing import Sharing
from fairsql.values import unused_name

# By name, or by identifier where the name is the user's.
Outputs = Mapping[Any, exp.Expr]
_NO_LIMIT = "18446744073709551615"
# Fewer columns are clearer by name than as a *.
_FEWEST_FOR_STAR = 4


def _aliased(name: str | exp.Identifier, value: exp.Expr) -> exp.Expr:
    alias = identifier(name) if isinstance(name, str) else name.copy()
    if type(value) is exp.Column and value.this == alias and not value.table:
        return node(value)
    return exp.Alias(this=node(value), alias=alias)


def _union_all(queries: Sequence[exp.Query]) -> exp.Query:
    return reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=False), queries)


class Statement:
    def __init__(self, dialect: Dialect, last: Relation, sharing: Sharing | None) -> None:
        self._dialect, self._last, self._sharing = dialect, last, sharing
        self._steps: list[exp.CTE] = []
        # The columns that each written step has. With a *, that can be more than were asked for.
        self._written: dict[str, set[str]] = {}
        # The user's tables, which a step's name must not hide, and the steps so far.
        self._taken = list(self._users_tables(last))
        self._shadowed: list[tuple[exp.Column, exp.Identifier]] = []

    def _users_tables(self, rows: Relation) -> Iterable[str]:
        for other in filter(None, [rows.join, *rows.parts]):
            yield from self._users_tables(other)
        if rows.earlier:
            yield from self._users_tables(rows.earlier)
        elif isinstance(rows.source, exp.Expr):
            trees = filter(None, [rows.source, rows.where, *rows.defined.values()])
            yield from (found.name for found in nodes_of(exp.Table, *trees))

    def finish(
        self,
        columns: Outputs,
        where: exp.Expr | None,
        order: Sequence[Operand],
    ) -> exp.Select:
        rows = self._last
        columns = {name: rows.resolved(value) for name, value in columns.items()}
        sorting = rows.resolved(order_by(order))
        last = rows.extend("the result", "", {}, where=where)
        if not (last.condition or self._sharing):
            reads = Counter(read_by(*columns.values()))
            self._require(last, set(reads) - set(rows.columns))
            sorted_by = set(read_by(sorting))
            once = (name for name, n in reads.items() if n == 1 and name not in sorted_by)
            rows, own = scheduled(rows, [*reads, *sorted_by], self._dialect, None, once)
            columns = {name: fill(value, own) for name, value in columns.items()}
            last = replace(rows.extend("the result", "", {}), is_scheduled=True)
        outputs = [_aliased(name, value) for name, value in columns.items()]
        select = self._select(last, outputs, node(sorting) if sorting.expressions else None)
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

    def _relation(self, rows: Relation, wanted: set[str], *, is_joined: bool = False) -> FromItem:
        """Write what it takes to give these columns, and return what to read them from."""
        if rows.constants:
            names = [name for name in rows.columns if name in wanted] or rows.columns[:1]
            query = self._constants(rows.constants, names)
            return self._add(rows.name, query, set(names), materialized=False)
        if rows.parts:
            return self._union(rows, [name for name in rows.columns if name in wanted])
        if not rows.name:
            assert isinstance(rows.source, exp.Expr)
            return rows.source.copy()
        if rows.only_adds and not rows.is_scheduled:
            rows, _ = scheduled(rows, wanted, self._dialect, self._sharing)
            return self._relation(rows, wanted, is_joined=is_joined)
        if self._sharing:
            own = rows.defined if rows.is_scheduled else self._sharing.widened(rows, wanted)
            wanted = wanted.union(own)
        names = [name for name in rows.columns if name in wanted]
        defined = {name: rows.computed[name] for name in names if name in rows.computed}
        carried = [name for name in names if name not in defined]
        outputs = [*map(col, carried), *(_aliased(name, value) for name, value in defined.items())]
        keys = [*rows.keys, *(name for name in names if name not in rows.defined)]
        select = self._select(rows, outputs, keys=keys)
        written = {*carried, *defined}
        if rows.earlier and not (rows.keys or self._dialect.limits_passes):
            written |= self._carry_all(select, carried, set(defined))
        select.add_comments(rows.purpose.splitlines())
        select.meta["is_step"] = True
        if rows.limit:
            select.set("limit", exp.Limit(expression=exp.Literal.number(rows.limit)))
        materialized = self._keep_apart(select, rows.merging, is_joined=is_joined)
        return self._add(rows.name, select, written, materialized=materialized)

    def _keep_apart(self, select: exp.Select, merging: Merging, *, is_joined: bool) -> bool:
        """Adds any clause that keeps a step from the next. Returns whether to materialize it."""
        way = self._dialect.materialize
        if way == "offset" and merging == "fence":
            # A bare 0 would not yet be a constant when Postgres decides on parallel workers.
            select.set("offset", exp.Offset(expression=exp.cast(text("0"), "BIGINT")))
        if merging in ("merge", "fence"):
            return False
        if way == "limit" and not select.args.get("limit"):
            select.set("limit", exp.Limit(expression=exp.Literal.number(_NO_LIMIT)))
        # A joined step could be run again for each row of the other. A step of groups is cheap to
        # keep, and ends a chain whose time to plan grows with the square of its length.
        if way == "offset" and merging == "apart" and not (is_joined or select.args.get("group")):
            # Postgres never merges a step that has windows.
            if not nodes_of(exp.Window, select):
                select.set("offset", exp.Offset(expression=exp.Literal.number(0)))
            return False
        return way in ("keyword", "offset") or way == merging == "scan"

    def _union(self, rows: Relation, names: list[str]) -> exp.Table:
        selects = [
            self._select(part, [_aliased(name, part.value(name)) for name in names])
            for part in rows.parts
        ]
        selects[0].add_comments([rows.purpose])
        selects[0].meta["is_step"] = True
        return self._add(rows.name, _union_all(selects), set(names), materialized=False)

    def _carry_all(self, select: exp.Select, carried: list[str], defined: set[str]) -> set[str]:
        """Replaces the carried columns with a * where it can. Returns the columns that * covers."""
        earlier = select.args["from_"].this
        brought = self._columns_of(earlier)
        joined = {n for join in select.args.get("joins") or () for n in self._columns_of(join.this)}
        n_wanted = len(brought.intersection(carried))
        # Unread columns cost the engine time, so at least a third of those under * must be needed.
        is_worth_it = n_wanted >= _FEWEST_FOR_STAR and 3 * n_wanted >= len(brought)
        if not brought or brought & (defined | joined) or not (is_worth_it or self._sharing):
            return set()
        # Oracle allows no bare * beside other columns.
        star = exp.Column(this=exp.Star(), table=earlier.this.copy())
        others = (x for x in select.expressions if x.alias_or_name not in brought)
        select.set("expressions", [star, *others])
        return brought

    def _require(self, rows: Relation, unknown: set[str]) -> None:
        if unknown:
            names = ", ".join(sorted(unknown))
            raise UnknownColumnError(f"{rows.name} reads {names}, which it lacks")

    def _columns_of(self, relation: FromItem) -> set[str]:
        """Empty for a table, whose columns are not all known."""
        return self._written.get(relation.name, set())

    def _select(
        self,
        rows: Relation,
        outputs: list[exp.Expr],
        sorting: exp.Expr | None = None,
        keys: Sequence[str] = (),
    ) -> exp.Select:
        select = exp.Select(expressions=outputs, order=sorting)
        if rows.condition:
            # Not every engine has FALSE.
            test = sql("1 = 0") if is_constant(rows.condition) else node(rows.condition)
            select.set("where", exp.Where(this=test))
        if rows.keys:
            values = dict.fromkeys(map(rows.value, keys))
            grouped = [node(value) for value in values if not is_constant(value)]
            select.set("group", exp.Group(expressions=grouped))
        if not rows.earlier:
            assert isinstance(rows.source, exp.Expr)
            return select.from_(rows.source.copy(), copy=False)
        on = rows.on and node(rows.over_inputs(rows.on, is_test=True))
        orders = _sort_for_extremes(select) if self._dialect.rescans_extremes else []
        read = nodes_of(exp.Column, select, on)
        names = set(map(name_of, read))
        inputs = [rows.earlier, *filter(None, [rows.joined])]
        owners = {name: i for i, each in enumerate(inputs) for name in each.columns}
        self._require(rows, names - owners.keys())
        relations = [
            self._relation(each, {name for name in names if owners[name] == i}, is_joined=i > 0)
            for i, each in enumerate(inputs)
        ]
        if self._dialect.double_literals:
            _make_literals_double(select)
        # In ORDER BY, and on some engines anywhere, a bare name would mean the output of that name.
        aliases = {output.alias for output in outputs if type(output) is exp.Alias}
        sorted_by = nodes_of(exp.Column, sorting, *orders)
        at_risk = read if self._dialect.aliases_shadow_columns else sorted_by
        unclear = [column for column in at_risk if name_of(column) in aliases]
        # On BigQuery, the name of a step that is read would mean its whole row.
        steps = {relation.alias_or_name for relation in relations}
        unclear += [column for column in read if name_of(column) in steps]
        if rows.joined:
            in_both = set.intersection(*map(self._columns_of, relations))
            unclear += [column for column in read if name_of(column) in in_both]
        for column in unclear:
            owner = relations[owners[column.name]]
            self._shadowed.append((column, (owner.args.get("alias") or owner).this))
        select.set("from_", exp.From(this=relations[0]))
        if rows.joined:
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

        def cell(value: str | float | None) -> exp.Expr:
            if isinstance(value, str):
                return native(dialect, dialect.constant_text, text(value))
            literal = constant(value)
            if dialect.double_literals:
                _make_literals_double(literal)
            return literal

        cells = [[cell(row[name]) for name in names] for row in rows]
        if dialect.constants == "union":
            named = list(map(_aliased, names, cells[0]))
            selects = [exp.Select(expressions=row) for row in (named, *cells[1:])]
            dual = dialect.dual
            return _union_all([each.from_(dual, copy=False) if dual else each for each in selects])
        values = exp.Values(expressions=[exp.Tuple(expressions=row) for row in cells])
        outputs: list[exp.Expr] = [exp.Star()]
        if dialect.constants == "numbered":
            outputs = [_aliased(name, col(f"column{i}")) for i, name in enumerate(names, start=1)]
        else:
            columns = [exp.to_identifier(name) for name in names]
            values.set("alias", exp.TableAlias(this=exp.to_identifier("list"), columns=columns))
        return exp.Select(expressions=outputs, from_=exp.From(this=values))


def _make_literals_double(tree: exp.Expr) -> None:
    for literal in nodes_of(exp.Literal, tree):
        if not literal.is_string and "e" not in literal.name:
            literal.set("this", literal.name + "e0")


def _sort_for_extremes(select: exp.Select) -> list[exp.Order]:
    """Rewrites each partition's MIN or MAX as the first of its sorted values, and gives the orders.

    It takes NULL to sort below every value.
    """
    orders = []
    for window in nodes_of(exp.Window, select):
        if isinstance(window.this, exp.Min | exp.Max) and not window.args.get("order"):
            value, is_max = window.this.this, isinstance(window.this, exp.Max)
            keys = [descending(value)] if is_max else [sql("x IS NULL", x=value), value]
            orders.append(order_by(keys))
            window.set("order", orders[-1])
            window.set("this", sql("FIRST_VALUE(x)", x=value))
    return orders
