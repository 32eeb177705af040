"""Constant folding: works out what is known of an expression before any row is read.

Folding lets operators ignore each other. An operator that does not apply leaves a neutral constant,
such as `design_effect = 1`, and the expressions that read it are simplified away.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp

from fairsql.sql.core.expressions import fill, name_of, needs_brackets, node, truth

# By column, the constant or the expression that it always equals.
Known = Mapping[str, exp.Expr]
Arguments = dict[str, Any]

_LEAVES = {exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.Identifier, exp.DataType, exp.Subquery}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
# These give NULL on every engine if an operand is NULL.
_STRICT = {*_COMPARISONS, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Pow, exp.Not}
_STRICT |= {exp.Abs, exp.Sqrt, exp.Ln, exp.Exp, exp.Floor, exp.In, exp.Between}
# The number that changes nothing, and the sides on which it may stand.
_IDENTITIES = {
    exp.Add: ("0", ("expression", "this")),
    exp.Mul: ("1", ("expression", "this")),
    exp.Sub: ("0", ("expression",)),
    exp.Div: ("1", ("expression",)),
}


def is_constant(value: exp.Expr) -> bool:
    if type(value) is exp.Neg:
        return type(value.this) is exp.Literal
    return type(value) in (exp.Literal, exp.Null, exp.Boolean)


def is_true(value: exp.Expr) -> bool:
    return type(value) is exp.Boolean and bool(value.this)


def folded(tree: exp.Expr, known: Known, *, is_test: bool = False) -> exp.Expr:
    """The same tree if nothing in it is known, and otherwise a simpler one.

    `is_test` marks a condition, as after WHEN or WHERE, in which NULL can be treated as false.

    >>> from fairsql.sql.core.expressions import number, sql
    >>> folded(sql("CASE WHEN hidden > 0 THEN NULL ELSE n END"), {"hidden": number(0)}).sql()
    'n'
    """
    kind = type(tree)
    if kind is exp.Column:
        value = None if tree.args.get("table") else known.get(name_of(tree))
        return tree if value is None else _as_result(fill(value, {}), is_test)
    if kind in _LEAVES:
        return tree
    of_tests = kind is exp.If or (is_test and kind in (exp.And, exp.Or, exp.Paren))
    arguments, has_changed = dict(tree.args), False
    for key, child in tree.args.items():
        if isinstance(child, exp.Expr):
            new = arguments[key] = folded(child, known, is_test=of_tests and key != "true")
            has_changed = has_changed or new is not child or type(new) is exp.Boolean
        elif type(child) is list:
            items = [folded(x, known) if isinstance(x, exp.Expr) else x for x in child]
            has_changed = has_changed or any(map(operator.is_not, items, child))
            arguments[key] = items
    if not (has_changed or (kind is exp.Sum and type(tree.this) is exp.Null)):
        return tree
    simpler = _simplified(kind, arguments)
    return _rebuilt(tree, arguments) if simpler is None else _as_result(simpler, is_test)


def _as_result(value: exp.Expr, is_test: bool) -> exp.Expr:
    # The parent adds any brackets that it needs. Those round a user's SQL must stay.
    while type(value) is exp.Paren and type(value.this) is not exp.Var:
        value = value.this
    return truth(False) if is_test and type(value) is exp.Null else value


def _rebuilt(old: exp.Expr, arguments: Arguments) -> exp.Expr:
    for key, child in arguments.items():
        if isinstance(child, exp.Expr):
            slot, own = old.args.get(key), node(child)
            is_loose = slot is not None and child is not slot and needs_brackets(own, slot)
            arguments[key] = exp.Paren(this=own) if is_loose else own
        elif type(child) is list:
            arguments[key] = [node(x) if isinstance(x, exp.Expr) else x for x in child]
    new = type(old)(**arguments)
    if isinstance(old, exp.Func | exp.Ordered) and old.meta:
        new.meta.update(old.meta)
    return new


def _simplified(kind: type, arguments: Arguments) -> exp.Expr | None:
    """The node's simpler form, or None if it must stay. Rules may drop some of `arguments`."""
    this: Any = arguments.get("this")
    other: Any = arguments.get("expression")
    if kind in _STRICT and exp.Null in (type(this), type(other)):
        return exp.Null()
    if kind in _COMPARISONS and is_constant(this) and is_constant(other):
        return truth(_COMPARISONS[kind](this.to_py(), other.to_py()))
    if kind in _IDENTITIES:
        digit, sides = _IDENTITIES[kind]
        idle = next((side for side in sides if _is_number(arguments[side], digit)), None)
        return {"this": other, "expression": this}.get(idle or "")
    rule = _RULES.get(kind)
    return rule(this, arguments) if rule else None


def _are_equal(constant: exp.Expr, other: exp.Expr) -> bool:
    return type(constant) is not exp.Null and bool(constant.to_py() == other.to_py())


def _is_number(value: exp.Expr, digit: str) -> bool:
    return type(value) is exp.Literal and not value.is_string and value.this == digit


def _connective(deciding: bool) -> Callable[[exp.Expr, Arguments], exp.Expr | None]:
    def rule(this: exp.Expr, arguments: Arguments) -> exp.Expr | None:
        for side, other in ((this, arguments["expression"]), (arguments["expression"], this)):
            if type(side) is exp.Boolean:
                return side if side.this == deciding else other
        return None

    return rule


def _is(this: exp.Expr, arguments: Arguments) -> exp.Expr | None:
    if not is_constant(this) or type(arguments["expression"]) is not exp.Null:
        return None
    return truth((type(this) is exp.Null) != bool(arguments.get("negate")))


def _in(this: exp.Expr, arguments: Arguments) -> exp.Expr | None:
    choices = arguments.get("expressions")
    if choices and is_constant(this) and all(map(is_constant, choices)):
        return truth(this.to_py() in [choice.to_py() for choice in choices])
    return None


def _coalesce(this: exp.Expr, arguments: Arguments) -> exp.Expr | None:
    first, *others = [x for x in (this, *arguments["expressions"]) if type(x) is not exp.Null] or [
        this
    ]
    arguments.update(this=first, expressions=others)
    return first if is_constant(first) or not others else None


def _extreme(this: exp.Expr, arguments: Arguments) -> exp.Expr | None:
    """Folds GREATEST or LEAST only if every argument is NULL, as engines differ if some are."""
    is_null = (type(x) is exp.Null for x in (this, *arguments["expressions"]))
    return this if all(is_null) else None


def _nullif(this: exp.Expr, arguments: Arguments) -> exp.Expr | None:
    other = arguments["expression"]
    if type(this) is exp.Null or (is_constant(this) and is_constant(other)):
        return exp.Null() if _are_equal(this, other) else this
    return None


def _case(subject: exp.Expr | None, arguments: Arguments) -> exp.Expr | None:
    branches, default = [], arguments.get("default") or exp.Null()
    for branch in arguments["ifs"]:
        test = branch.this
        if subject is not None and is_constant(subject):
            test = truth(_are_equal(subject, test))
        if is_true(test):
            default = branch.args["true"]
            break
        if type(test) is not exp.Boolean:
            branches.append(branch)
    while branches and branches[-1].args["true"] == default:
        branches.pop()
    arguments.update(ifs=branches, default=None if type(default) is exp.Null else default)
    return None if branches else default


def _window(function: exp.Expr, arguments: Arguments) -> exp.Expr | None:
    keys = arguments.get("partition_by") or []
    arguments["partition_by"] = [key for key in dict.fromkeys(keys) if not is_constant(key)]
    if arguments.get("order") and not arguments["order"].expressions:
        arguments["order"] = None
    return function if is_constant(function) else None


def _order(_: exp.Expr, arguments: Arguments) -> None:
    arguments["expressions"] = [x for x in arguments["expressions"] if not is_constant(x.this)]


_RULES: dict[type, Callable[[Any, Arguments], exp.Expr | None]] = {
    exp.Paren: lambda this, _: this,
    exp.Not: lambda this, _: truth(not this.this) if type(this) is exp.Boolean else None,
    exp.And: _connective(False),
    exp.Or: _connective(True),
    exp.Is: _is,
    exp.In: _in,
    exp.Coalesce: _coalesce,
    exp.Nullif: _nullif,
    exp.Greatest: _extreme,
    exp.Least: _extreme,
    exp.Case: _case,
    exp.Window: _window,
    exp.Order: _order,
    # No step aggregates an empty set of rows.
    exp.Min: lambda this, _: this if is_constant(this) else None,
    exp.Max: lambda this, _: this if is_constant(this) else None,
    exp.Sum: lambda this, _: this if type(this) is exp.Null or _is_number(this, "0") else None,
}
