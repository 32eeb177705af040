"""Small builders for expression trees. A user's name or value only ever enters as a node."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, TypeVar, cast

import sqlglot
from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.values import number_text

# A string is the name of one of fairsql's own columns.
Operand = exp.Expr | float | str
Parts = Mapping[str, Operand | Sequence[exp.Expr]]
Columns = dict[str, exp.Expr]
Kind = TypeVar("Kind", bound=exp.Expr)

# From the loosest binding to the tightest.
_PRECEDENCE: tuple[tuple[type[exp.Expr], ...], ...] = (
    (exp.Or,),
    (exp.And,),
    (exp.Not,),
    (exp.Predicate, exp.RegexpLike),
    (exp.Add, exp.Sub, exp.DPipe),
    (exp.Mul, exp.Div, exp.Mod),
    (exp.Neg, exp.Binary),
)
# `ladder` writes one flat CASE for up to 16 cut points, and nests CASEs of 8 branches for more. A
# flat CASE could make a thousand comparisons a row, and SQL Server nests at most ten deep.
_FLAT_LADDER, _LADDER_FANOUT = 16, 8
# A stand-in parent that marks a node as used, so that `node` copies it on any later use.
_RESERVED = exp.Placeholder()
_WITHOUT_PARTS = {exp.Column, exp.Literal, type(None), bool, str}
_PORTABLE = sqlglot.Dialect()
_OPPOSITES: dict[type, str] = {exp.EQ: "<>", exp.LT: ">="}
_QUOTIENT = exp.Div(this=exp.column("a"), expression=exp.column("b"), typed=True)


def col(name: str) -> exp.Expr:
    return exp.Column(this=identifier(name))


@lru_cache(maxsize=4096)
def identifier(name: str) -> exp.Identifier:
    """A column's name is never changed in place, so all its uses can share one node."""
    return exp.to_identifier(name)


def text(value: str) -> exp.Expr:
    return exp.Literal.string(value)


def texts(values: Iterable[str]) -> list[exp.Expr]:
    return [text(value) for value in dict.fromkeys(values)]


def number(value: float, *, as_double: bool = False) -> exp.Expr:
    """A literal. Trino misrounds long decimals, so those get an exponent, which makes a double."""
    digits = number_text(abs(value))
    if "e" not in digits and (len(digits) > 9 or (as_double and "." in digits)):
        digits += "e0"
    literal = exp.Literal(this=digits.replace("e+", "e"), is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def constant(value: str | float | None) -> exp.Expr:
    if value is None:
        return exp.Null()
    return text(value) if isinstance(value, str) else number(value)


def sql(template: str, /, **parts: Operand | Sequence[exp.Expr]) -> exp.Expr:
    """A constant piece of SQL with the named columns replaced by trees. Division is made safe.

    >>> sql("part / whole", part="tp", whole=sql("tp + fn")).sql()
    'tp / NULLIF(tp + fn, 0)'
    """
    return fill(_parse_portable(template), parts)


@cache
def _parse_portable(template: str) -> exp.Expr:
    tree = sqlglot.parse_one(template, read=_PORTABLE)
    for division in nodes_of(exp.Div, tree):
        # Every dividend is a double already, so no engine needs sqlglot to cast it.
        division.set("typed", True)
        if not _is_never_zero(division.right):
            zero = exp.Literal.number(0)
            division.set("expression", exp.Nullif(this=division.right.unnest(), expression=zero))
    return tree.transform(_as_is_not, copy=False) if "NOT" in template else tree


def _is_never_zero(divisor: exp.Expr) -> bool:
    if isinstance(divisor, exp.Greatest):
        return any(each.is_number and each.to_py() > 0 for each in divisor.expressions)
    return divisor.is_number


def _as_is_not(test: exp.Expr) -> exp.Expr:
    """sqlglot would write x IS NOT NULL as NOT x IS NULL."""
    if isinstance(test, exp.Not) and isinstance(test.this, exp.Is):
        return exp.Is(this=test.this.this, expression=exp.Null(), negate=True)
    return test


def native(dialect: Dialect, template: str, x: Operand = 0) -> exp.Expr:
    """One of the dialect's templates, applied to x."""
    return fill(_parse_native(template, dialect.sqlglot), {"x": x})


@cache
def _parse_native(template: str, read: str) -> exp.Expr:
    return sqlglot.parse_one(template, read=read)


def fill(template: exp.Expr, parts: Parts) -> exp.Expr:
    """A copy of the template with the parts in place, bracketed where precedence demands."""
    filled = _filled(template, parts)
    if isinstance(filled, list):
        [filled] = filled
    return filled


def node(value: Operand) -> exp.Expr:
    """The value, ready to be put in a tree. A node has one parent, so a second use is a copy."""
    if not isinstance(value, exp.Expr):
        return col(value) if isinstance(value, str) else number(value)
    unused = value if value.parent is None else fill(value, {})
    unused.parent = _RESERVED
    return unused


def _filled(template: exp.Expr, parts: Parts) -> exp.Expr | list[exp.Expr]:
    """Copies and fills in one walk, several times as fast as sqlglot's copy and replace."""
    kind = type(template)
    if kind is exp.Column and parts and (part := parts.get(name_of(template))) is not None:
        if isinstance(part, (exp.Expr, str, int, float)):
            return _placed(part, template)
        return [_placed(item, template) for item in part]
    if kind is exp.Column or kind is exp.Literal:
        return kind(**template.args)
    arguments = template.args.copy()
    for key, child in template.args.items():
        if type(child) is list:
            arguments[key] = items = list[Any]()
            for item in child:
                new = _filled(item, parts) if isinstance(item, exp.Expr) else item
                items += new if type(new) is list else [new]
        elif isinstance(child, exp.Expr):
            arguments[key] = _filled(child, parts)
    for key in ("this", "expression"):
        if type(several := arguments.get(key)) is list:
            # A function keeps its first argument apart from the others.
            arguments[key], *others = several
            if others:
                arguments["expressions"] = others
    if kind is exp.Nullif and arguments["this"].is_number and arguments["this"].to_py() > 0:
        # A constant divisor needs no guard.
        return cast(exp.Expr, arguments["this"])
    copy = kind(**arguments)
    if isinstance(template, (exp.Func, exp.Ordered)) and template.meta:
        copy.meta.update(template.meta)
    return copy


def _placed(part: Operand, slot: exp.Expr) -> exp.Expr:
    value = node(part)
    return exp.Paren(this=value) if needs_brackets(value, slot) else value


def name_of(column: exp.Expr) -> str:
    """What sqlglot's `name` gives for a column, at a fraction of its cost. A * has none."""
    return cast(str, column.args["this"].args.get("this", ""))


@cache
def _precedence(kind: type) -> int | None:
    if issubclass(kind, exp.Pow):
        # A binary operator to sqlglot, but written as a function.
        return None
    return next((rank for rank, kinds in enumerate(_PRECEDENCE) if issubclass(kind, kinds)), None)


def needs_brackets(value: exp.Expr, slot: exp.Expr) -> bool:
    """Whether the value needs brackets when it replaces `slot` in a tree."""
    kinds: tuple[type, type] = type(value), type(slot.parent)
    if (inner := _precedence(kinds[0])) is None or (outer := _precedence(kinds[1])) is None:
        return False
    chains = slot.arg_key == "this" or isinstance(value, exp.Connector | exp.DPipe)
    return inner < outer or (inner == outer and not (chains and inner not in (2, 3, 6)))


def quotient(dividend: Operand, divisor: Operand) -> exp.Expr:
    """A division without a guard, for a divisor that can't be 0."""
    return fill(_QUOTIENT, {"a": dividend, "b": divisor})


def joined(operator: str, operands: Iterable[Operand | None]) -> exp.Expr:
    """Those operands that are given, with AND, OR, +, * or || between them."""
    given = (x if isinstance(x, exp.Expr) else node(x) for x in operands if x is not None)
    return reduce(lambda a, b: sql(f"a {operator} b", a=a, b=b), given)


def all_of(*conditions: exp.Expr | None) -> exp.Expr | None:
    """None, which is no condition, if none is given."""
    return joined("AND", conditions) if any(conditions) else None


def one_of(value: Operand, choices: Sequence[exp.Expr]) -> exp.Expr:
    return sql("x = xs" if len(choices) == 1 else "x IN (xs)", x=value, xs=choices)


def truth(holds: bool) -> exp.Expr:
    """A condition that is known beforehand. It is folded away before any SQL is written."""
    return exp.Boolean(this=holds)


def negated(test: exp.Expr) -> exp.Expr:
    """The opposite test, without a NOT where SQL has another way to say it."""
    if isinstance(test, exp.Boolean):
        return truth(not test.this)
    if isinstance(test, exp.Is):
        return sql("x IS NULL" if test.args.get("negate") else "x IS NOT NULL", x=test.this)
    if opposite := _OPPOSITES.get(type(test)):
        return sql(f"a {opposite} b", a=test.this, b=test.expression)
    return sql("NOT x", x=test)


def among(value: Operand, chosen: Iterable[str], every: Iterable[str]) -> exp.Expr:
    """Whether a column that holds one of `every` holds one of the `chosen`."""
    names = list(dict.fromkeys(chosen))
    others = [name for name in dict.fromkeys(every) if name not in names]
    if not names or not others:
        return truth(bool(names))
    if 2 * len(others) < len(names):
        return negated(one_of(value, texts(others)))
    return one_of(value, texts(names))


def merged(each: Iterable[Columns]) -> Columns:
    return {name: value for columns in each for name, value in columns.items()}


def least(values: Sequence[exp.Expr]) -> exp.Expr:
    return values[0] if len(values) == 1 else sql("LEAST(xs)", xs=values)


def greatest(values: Sequence[exp.Expr]) -> exp.Expr:
    return values[0] if len(values) == 1 else sql("GREATEST(xs)", xs=values)


def nodes_of(kind: type[Kind], *trees: exp.Expr | None) -> list[Kind]:
    """The trees' nodes of this class, outermost first, in a fifth of the time of `find_all`."""
    found, waiting = [], list[Any](trees)
    for item in waiting:
        own = type(item)
        if own is kind:
            found.append(item)
        if own is list:
            waiting += item
        elif own not in _WITHOUT_PARTS and isinstance(item, exp.Expr):
            waiting += item.args.values()
    return found


def read_by(*trees: exp.Expr | None) -> list[str]:
    """The names of the columns that the trees read, once for each time that they do."""
    return list(map(name_of, nodes_of(exp.Column, *trees)))


def case(
    branches: Iterable[tuple[exp.Expr, Operand]], otherwise: Operand | None = None
) -> exp.Expr:
    ifs = [exp.If(this=node(condition), true=node(result)) for condition, result in branches]
    default = None if otherwise is None or type(otherwise) is exp.Null else node(otherwise)
    return exp.Case(ifs=ifs, default=default) if ifs else default or exp.Null()


def flag(condition: exp.Expr) -> exp.Expr:
    """1 or 0, since not every engine has a boolean type."""
    return case([(condition, 1)], 0)


def lookup(key: str, results: Mapping[str, exp.Expr], *, complete: bool = False) -> exp.Expr:
    """A CASE on the column `key`. `complete` says that `results` covers all of its values."""
    alike: dict[exp.Expr, list[str]] = {}
    for name, result in results.items():
        alike.setdefault(result, []).append(name)
    commonest = max(alike, key=lambda result: len(alike[result])) if complete else None
    if commonest and len(alike) == 1:
        return commonest
    others = [(names, result) for result, names in alike.items() if result is not commonest]
    if len(others) > 1 and all(len(names) == 1 for names, _ in others):
        # With a result for each value, naming the last is clearer than an ELSE.
        is_each = len(alike) == len(results)
        listed = results.items() if is_each else ((name, result) for [name], result in others)
        simple = case(((text(name), x) for name, x in listed), None if is_each else commonest)
        simple.set("this", col(key))
        return simple
    return case(((one_of(key, texts(names)), result) for names, result in others), commonest)


def position(key: str, names: Iterable[str]) -> exp.Expr:
    """A sort key that puts the column's values in this order."""
    places = {name: number(i) for i, name in enumerate(names)}
    # A bare number would be taken for a column's position.
    return lookup(key, places, complete=True) if len(places) > 1 else col(key)


def ladder(value: exp.Expr, cuts: Sequence[float], results: Sequence[exp.Expr]) -> exp.Expr:
    """results[i], where i cut points are at or below the value. FLOOR would miss at the edges."""
    step = 1 if len(cuts) <= _FLAT_LADDER else -(-len(results) // _LADDER_FANOUT)
    rungs = [
        ladder(value, cuts[i : i + step - 1], results[i : i + step]) if step > 1 else results[i]
        for i in range(0, len(results), step)
    ]
    below = [sql("x < cut", x=value, cut=number(c, as_double=True)) for c in cuts[step - 1 :: step]]
    return case(zip(below, rungs[:-1], strict=True), rungs[-1])


def total(value: Operand, only: exp.Expr | None = None) -> exp.Expr:
    """The sum over the rows that meet a condition; 0 if there are none."""
    return sql("SUM(x)", x=value if only is None else case([(only, value)], 0))


def over(
    function: exp.Expr, partition: Sequence[str] = (), order: Sequence[Operand] = ()
) -> exp.Expr:
    """A window. An ordered SUM runs from the first row to the present one."""
    if order and isinstance(function, exp.Sum):
        return running(function, partition, order)
    return _window(function, partition, order)


def running(
    aggregate: exp.Expr,
    partition: Sequence[str],
    order: Sequence[Operand],
    *,
    with_own: bool = True,
) -> exp.Expr:
    """An aggregate from the first row to the present one, or to the one before it."""
    end = {"end": "CURRENT ROW"} if with_own else {"end": "1", "end_side": "PRECEDING"}
    window = _window(aggregate, partition, order)
    window.set(
        "spec", exp.WindowSpec(kind="ROWS", start="UNBOUNDED", start_side="PRECEDING", **end)
    )
    return window


def _window(function: exp.Expr, partition: Sequence[str], order: Sequence[Operand]) -> exp.Expr:
    keys, sorting = [col(key) for key in partition], order_by(order) if order else None
    return exp.Window(this=node(function), partition_by=keys, order=sorting, over="OVER")


def totalled(value: exp.Expr, keys: Sequence[str]) -> exp.Expr:
    """The value, with each column in it summed over the rows that share these keys."""
    return fill(value, {name: over(total(name), keys) for name in read_by(value)})


def _ordered(key: Operand) -> exp.Expr:
    # Marked so that the dialect's own place for NULLs can be filled in, and none is spelt out.
    ordered = node(key if isinstance(key, exp.Ordered) else exp.Ordered(this=node(key)))
    ordered.meta["default_nulls"] = True
    return ordered


def order_by(keys: Sequence[Operand]) -> exp.Order:
    return exp.Order(expressions=[_ordered(key) for key in keys])


def descending(key: Operand) -> exp.Expr:
    return exp.Ordered(this=node(key), desc=True)


def rounded(value: Operand) -> exp.Expr:
    """A sort key of nine decimals, so that numbers which differ only by rounding are tied."""
    return sql("FLOOR(COALESCE(x, 0) * 1e9 + 0.5)", x=value)
