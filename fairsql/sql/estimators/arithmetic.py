"""Counts as SQL, and formulas over them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Set

from sqlglot import exp

from fairsql.metrics import Metric, formula
from fairsql.metrics.formula import ABSENT, COUNTS, NEGATIVE, POSITIVE, Cell, Count
from fairsql.sql.core.expressions import Columns, all_of, col, flag, joined, number, sql, total
from fairsql.sql.estimators.estimator import working_name
from fairsql.sql.estimators.sampling import design_of
from fairsql.sql.plan import Plan

_OPERATORS = {ast.Add: "a + b", ast.Sub: "a - b", ast.Mult: "a * b", ast.Div: "a / b"}
_TESTS: dict[tuple[str, ...], str] = {
    (POSITIVE,): "x = 1",
    (NEGATIVE,): "x = 0",
    (ABSENT,): "x IS NULL",
}
_CELL_NAMES = {cell: f"n_{cell.label}_{cell.prediction}" for cell in COUNTS["n"].cells}
_CELL_NAMES |= {min(count.cells): name for name, count in COUNTS.items() if len(count.cells) == 1}
_KINDS = {name: Count((cell.label,), (cell.prediction,), "") for cell, name in _CELL_NAMES.items()}
_KINDS |= COUNTS | {"n_not_selected": Count(COUNTS["n"].labels, (NEGATIVE,), "")}
_BY_PREDICTION = ("n_selected", "n_not_selected", "n_missing_prediction")


def counts(plan: Plan, names: Iterable[str]) -> Columns:
    """Aggregates over cells whose outcomes are 1, 0 or NULL."""
    each = (design_of(plan).count(name, condition(plan, name)) for name in names)
    return {name: value for columns in each for name, value in columns.items()}


def condition(plan: Plan, count: str, prefix: str = "") -> exp.Expr | None:
    """The condition for a cell to be in this count. Only `n` includes invalid cells.

    With the `prefix` "first_", the condition is on the first model's outcomes.
    """
    given, own = plan.question.inputs, plan.question.task.roles_by_model
    tests = (
        sql(_TESTS.get(kinds, "x IN (0, 1)"), x=prefix + role if role in own else role)
        for role, kinds in _KINDS[count].kinds.items()
        if role in given
    )
    return all_of(None if count == "n" else plan.if_valid, *tests)


def count_of_rows(count: str, tests: Mapping[str, tuple[exp.Expr, exp.Expr]]) -> exp.Expr:
    """A count taken straight from the source's rows.

    `tests` holds, for the label and the prediction, a condition for positive and one for negative.
    """

    def is_kind(role: str, kind: str) -> exp.Expr:
        if kind == ABSENT:
            return sql("x = 0", x=flag(joined("OR", tests[role])))
        return tests[role][kind == NEGATIVE]

    each = COUNTS[count].kinds.items()
    only = all_of(*(joined("OR", (is_kind(role, kind) for kind in kinds)) for role, kinds in each))
    return total(1, only) if only else sql("COUNT(*)")


def kinds_of_row(plan: Plan, metric: Metric) -> dict[str, Count]:
    """Disjoint counts that cover a formula's rows, split by label only if it needs the label."""
    assert metric.tree is not None
    cells = formula.cells_of(metric.tree)
    names = cell_names(plan, cells).values() if "label" in metric.needs else _BY_PREDICTION
    return {name: _KINDS[name] for name in names if _KINDS[name].cells <= cells}


def cell_names(plan: Plan, cells: Set[Cell]) -> dict[Cell, str]:
    """The count's name for each label and prediction pair that the spec's inputs can produce."""
    given = plan.question.inputs
    return {
        cell: _CELL_NAMES[cell]
        for cell in sorted(cells)
        if all(kind == ABSENT or role in given for role, kind in cell._asdict().items())
    }


def count_names(plan: Plan, cells: Set[Cell]) -> list[str]:
    """Counts that add up to the number of these rows."""
    for name, count in COUNTS.items():
        if count.cells == cells and count.needs <= plan.question.inputs:
            return [name]
    return list(cell_names(plan, cells).values())


def compiled(metric: Metric, resolved: Callable[[str], exp.Expr] = col) -> exp.Expr:
    """The metric's formula, in which every name is a double."""
    signed = {part.name for part in metric.parts if part.bounds[0] < 0}
    columns = {part.name: working_name(part) for part in metric.parts}

    def build(node: ast.expr | None) -> exp.Expr:
        match node:
            case ast.Name(name):
                return resolved(columns.get(name, name))
            case ast.Constant(int() | float() as value):
                return number(value, as_double=True)
            case ast.UnaryOp(_, operand):
                return sql("-x", x=build(operand))
            case ast.Call(ast.Name("abs"), [argument]):
                return sql("ABS(x)", x=build(argument))
            case ast.Call(_, [argument]) if formula.can_be_negative(argument, signed):
                return sql("CASE WHEN x >= 0 THEN SQRT(x) END", x=build(argument))
            case ast.Call(_, [argument]):
                return sql("SQRT(x)", x=build(argument))
            case ast.BinOp(left, ast.Div(), ast.Constant(int() | float() as by)) if by:
                return exp.Div(this=dividend(left), expression=build(node.right), typed=True)
            case ast.BinOp(left, operator, right):
                # Between two whole numbers, division would truncate and a product overflow.
                first = build(left) if formula.names(node) else dividend(left)
                return sql(_OPERATORS[type(operator)], a=first, b=build(right))
        raise AssertionError(f"{metric.name} is no formula that the reader would let through")

    def dividend(node: ast.expr) -> exp.Expr:
        built = build(node)
        if not formula.names(node):
            return exp.Cast(this=built, to=exp.DataType.build("DOUBLE"))
        return exp.Paren(this=built) if isinstance(node, ast.BinOp) else built

    return build(metric.tree)
