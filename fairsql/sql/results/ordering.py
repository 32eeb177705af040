"""The order of a table's rows, which is the same on every engine."""

from __future__ import annotations

from collections.abc import Sequence

from fairsql.metrics.criteria import VERDICTS
from fairsql.plan.axes import Axis
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    descending,
    flag,
    over,
    position,
    rounded,
    sql,
)
from fairsql.sql.plan import Plan
from fairsql.values import TOTAL


def slice_order(plan: Plan, axes: Sequence[Axis] | None = None) -> list[Operand]:
    # Engines disagree on where NULL sorts.
    order: list[Operand] = [flag(sql("period IS NULL"))] if plan.question.period else []
    every = plan.question.axes if axes is None else axes
    return order + [key for axis in every for key in _in_order(plan, axis)]


def group_order(plan: Plan, axes: Sequence[Axis] | None = None) -> list[Operand]:
    order = slice_order(plan, axes)
    return [*order, position("attribute", [TOTAL, *plan.groupings]), "group_name", "group_key"]


def class_order(plan: Plan, column: str) -> list[Operand]:
    """As the spec lists them, or else by number and by name."""
    if classes := plan.question.task.classes:
        return [position(column, [TOTAL, *classes])]
    figure = sql("COALESCE(x, 1e99)", x=plan.native(plan.dialect.parsed, column))
    return [flag(sql("x <> '(all)'", x=column)), figure, column]


def _in_order(plan: Plan, axis: Axis) -> list[Operand]:
    if axis == plan.question.task.class_axis:
        return class_order(plan, axis.key)
    is_listed_text = axis.values and axis.column.kind == "text"
    return [position(axis.key, map(str, axis.values)) if is_listed_text else axis.key]


def worst_first(plan: Plan, *subject: str, then: Sequence[Operand] = ()) -> Columns:
    """`place` is 1 on the row that decides a group's verdict. `then` orders equal verdicts."""
    order: list[Operand] = [
        position("verdict", VERDICTS),
        *then,
        descending(rounded("excess")),
        "metric_number",
    ]
    keys = [*plan.slices, *subject, "attribute", "group_key"]
    return {"place": over(sql("ROW_NUMBER()"), keys, order)}
