"""What a result table declares, and the one way in which each becomes a statement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from sqlglot import exp

from fairsql.metrics.criteria import VERDICTS
from fairsql.spec import Spec, direction, resolve
from fairsql.sql import axes
from fairsql.sql.columns import (
    CLASS,
    COMMON,
    DESCRIBED,
    DIRECTION,
    PERIOD_COMPLETE,
    SUPPRESSED,
    Column,
)
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    all_of,
    case,
    col,
    descending,
    flag,
    over,
    position,
    rounded,
    sql,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.core.sharing import Sharing
from fairsql.sql.derive import Derivation, hiding
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods
from fairsql.values import TOTAL, unused_name


@dataclass(frozen=True)
class Query:
    """A table's rows. Each of its columns is the one of that name, unless it is `given`."""

    rows: Rows
    order: Sequence[Operand]
    given: Columns = field(default_factory=dict)
    where: exp.Expr | None = None


class Table(ABC):
    name: ClassVar[str]
    description: ClassVar[str]
    # Its columns after the slices and the group, and any meanings that are its own.
    own: ClassVar[Sequence[str]]
    meanings: ClassVar[Mapping[str, str]] = {}
    # Columns that are NULL where the spec gives them no value. To lack any other is a mistake.
    optional: ClassVar[Sequence[str]] = ()
    # Its own names, to which a `per` column gives way in this table alone.
    reserved: ClassVar[Container[str]] = ()
    # Whether all that it needs is in `disparities`, so that stored rows of that can serve.
    follows_disparities: ClassVar[bool] = False
    # Whether its stored form has the columns that a BI tool filters on.
    is_for_dashboards: ClassVar[bool] = False

    def lacks(self, spec: Spec) -> str | None:
        """Why the spec can't give this table, or None if it can."""
        return None

    def is_asked_for(self, spec: Spec) -> bool:
        """Whether JSON has it without its being named, though it may be empty."""
        return True

    def narrowed(self, plan: Plan) -> Plan:
        """The plan, cut down to what the table rests on."""
        return plan

    @abstractmethod
    def query(self, derived: Derivation) -> Query: ...

    def is_hidden(self) -> exp.Expr:
        """Whether a row's figures are hidden, in a tally that is marked."""
        return hiding.is_hidden()

    def columns(self, spec: Spec) -> list[Column]:
        return [*self.own_columns(spec), *[SUPPRESSED] * bool(spec.suppress_below)]

    def own_columns(self, spec: Spec) -> list[Column]:
        names = ["attribute", "group_name", "group_key", *self.own]
        if spec.control and "excess" in names:
            names.insert(names.index("excess") + 1, "coverage")
        last = DIRECTION.values() if "verdict" in names and direction.is_directed(spec) else ()
        own = (self.column(spec, name) for name in names)
        return [*(axis.column for axis in self.slices(spec)), *own, *last]

    def slices(self, spec: Spec) -> list[axes.Axis]:
        every, taken = axes.slice_axes(spec), axes.slice_names(spec)

        def renamed(axis: axes.Axis) -> axes.Axis:
            name = unused_name(f"{axis.name}_slice", taken)
            return replace(axis, column=replace(axis.column, name=name))

        return [renamed(axis) if axis.name.casefold() in self.reserved else axis for axis in every]

    def column(self, spec: Spec, name: str) -> Column:
        known = DESCRIBED[name]
        kind = known.kind.replace("count", "double" if spec.weight else "integer")
        return replace(known, kind=kind, meaning=self.meanings.get(name, known.meaning))

    def kinds(self, spec: Spec) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns(spec)}

    def filters(self, spec: Spec) -> dict[str, Column]:
        """By their names in the SQL. A column of the user's that has the name keeps it."""
        keys, taken = axes.attribute_keys(spec), self.kinds(spec)
        found = [
            Column(
                keys[name], "text", f"The value of {name}; NULL if missing, or not in the group."
            )
            for name in resolve.attribute_names(spec)
        ]
        found.append(PERIOD_COMPLETE)
        return {c.name: replace(c, name=unused_name(c.name, taken)) for c in found}

    def stored_columns(self, spec: Spec) -> list[Column]:
        return [
            *self.columns(spec),
            *(self.filters(spec).values() if self.is_for_dashboards else ()),
        ]

    def select(
        self,
        derived: Derivation,
        *,
        is_stored: bool = False,
        working: Columns | None = None,
        sharing: Sharing | None = None,
    ) -> exp.Select:
        """Rows that are to be stored come in no order. `working` are more columns, at the end."""
        plan, dialect, query = derived.plan, derived.plan.dialect, self.query(derived)
        casts = {"text": dialect.shown, "integer": dialect.integer, "boolean": dialect.boolean}
        keys = {axis.name: axis.key for axis in self.slices(plan.spec)}
        given, outputs = dict(query.given), dict[str | exp.Identifier, exp.Expr]()
        if plan.spec.suppress_below:
            given[SUPPRESSED.name] = self.is_hidden() if plan.is_marked else exp.false()
        filters = Columns()
        if is_stored and self.is_for_dashboards:
            for key, column in self.filters(plan.spec).items():
                is_value = key != PERIOD_COMPLETE.name
                filters[column.name] = col(key) if is_value else periods.is_complete(plan)
        given |= filters

        def shown(name: str, value: exp.Expr) -> exp.Expr:
            is_figure = plan.is_marked and name not in (*keys, *filters, *hiding.SHOWN)
            return case([(sql("NOT x", x=self.is_hidden()), value)]) if is_figure else value

        for column in (self.stored_columns if is_stored else self.columns)(plan.spec):
            name, kind = column.name, column.kind
            value = col(keys[name]) if name in keys else given.get(name) or col(name)
            if name in self.optional and name not in query.rows and name not in query.given:
                value = exp.Null() if kind == "integer" else plan.double(exp.Null())
            outputs[output_name(plan, name, keys)] = plan.native(
                casts.get(kind, "x"), shown(name, value)
            )
        outputs.update((name, shown(name, x)) for name, x in (working or {}).items())
        order = () if is_stored else query.order
        return query.rows.select(dialect, outputs, where=query.where, order=order, sharing=sharing)


def output_name(plan: Plan, name: str, slices: Container[str] = ()) -> exp.Identifier:
    """A result column's name, quoted if it is the user's, since that may be anything."""
    if name in resolve.own_names(plan.spec) or (name in slices and name not in COMMON):
        return exp.to_identifier(user_sql.column_spelling(name, plan.dialect), quoted=True)
    return exp.to_identifier(name)


def slice_order(plan: Plan, slices: Sequence[axes.Axis] | None = None) -> list[Operand]:
    # Engines disagree on where NULL sorts.
    order: list[Operand] = [flag(sql("period IS NULL"))] if plan.spec.period else []
    return order + [
        key for axis in (plan.axes if slices is None else slices) for key in _in_order(plan, axis)
    ]


def group_order(plan: Plan, slices: Sequence[axes.Axis] | None = None) -> list[Operand]:
    order = slice_order(plan, slices)
    return [*order, position("attribute", [TOTAL, *plan.groupings]), "group_name", "group_key"]


def class_order(plan: Plan, column: str) -> list[Operand]:
    """As the spec lists them, or else by number and by name."""
    if plan.spec.classes:
        return [position(column, [TOTAL, *plan.spec.classes])]
    figure = sql("COALESCE(x, 1e99)", x=plan.native(plan.dialect.parsed, column))
    return [flag(sql("x <> '(all)'", x=column)), figure, column]


def _in_order(plan: Plan, axis: axes.Axis) -> list[Operand]:
    if axis.column is CLASS:
        return class_order(plan, axis.key)
    is_listed_text = axis.values and axis.column.kind == "text"
    return [position(axis.key, map(str, axis.values)) if is_listed_text else axis.key]


def own_side(plan: Plan, *conditions: exp.Expr | None) -> exp.Expr | None:
    return all_of(*conditions, sql("side = 'group'") if plan.against_rest else None)


def worst_first(plan: Plan, *subject: str) -> Columns:
    """`place` is 1 on the row that decides a group's verdict."""
    order: list[Operand] = [
        position("verdict", VERDICTS),
        descending(rounded("excess")),
        "metric_number",
    ]
    keys = [*plan.slices, *subject, "attribute", "group_key"]
    return {"place": over(sql("ROW_NUMBER()"), keys, order)}
