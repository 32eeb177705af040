"""Arithmetic over a group's counts: the counts' names, and how a formula is read and checked."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, NoReturn

from fairsql import limits
from fairsql.errors import SpecError, suggest

POSITIVE, NEGATIVE, ABSENT = "positive", "negative", "missing"
_KNOWN = (POSITIVE, NEGATIVE)
_ANY = (POSITIVE, NEGATIVE, ABSENT)


class Cell(NamedTuple):
    """One of the nine kinds of row. Label and prediction are each positive, negative or missing."""

    label: str
    prediction: str


@dataclass(frozen=True)
class Count:
    """The rows whose label and prediction are of the given kinds."""

    labels: tuple[str, ...]
    predictions: tuple[str, ...]
    meaning: str

    @cached_property
    def cells(self) -> frozenset[Cell]:
        return frozenset(Cell(*pair) for pair in product(self.labels, self.predictions))

    @cached_property
    def kinds(self) -> dict[str, tuple[str, ...]]:
        """What the label and the prediction must be, where that matters."""
        kinds = {"label": self.labels, "prediction": self.predictions}
        return {role: allowed for role, allowed in kinds.items() if allowed != _ANY}

    @property
    def needs(self) -> frozenset[str]:
        return frozenset(self.kinds)

    @property
    def tells_classes_apart(self) -> bool:
        return any(kinds in ((POSITIVE,), (NEGATIVE,)) for kinds in self.kinds.values())


COUNTS = {
    "n": Count(_ANY, _ANY, "All rows."),
    "tp": Count((POSITIVE,), (POSITIVE,), "Truly positive rows predicted positive."),
    "fp": Count((NEGATIVE,), (POSITIVE,), "Truly negative rows predicted positive."),
    "tn": Count((NEGATIVE,), (NEGATIVE,), "Truly negative rows predicted negative."),
    "fn": Count((POSITIVE,), (NEGATIVE,), "Truly positive rows predicted negative."),
    "n_complete": Count(_KNOWN, _KNOWN, "Rows with both a label and a prediction."),
    "n_with_label": Count(_KNOWN, _ANY, "Rows with a label."),
    "n_positive": Count((POSITIVE,), _ANY, "Truly positive rows."),
    "n_with_prediction": Count(_ANY, _KNOWN, "Rows with a prediction."),
    "n_selected": Count(_ANY, (POSITIVE,), "Rows predicted positive."),
    "n_missing_label": Count((ABSENT,), _ANY, "Rows without a label."),
    "n_missing_prediction": Count(_ANY, (ABSENT,), "Rows without a prediction."),
}

_FUNCTIONS = ("abs", "sqrt")
_ALLOWED = "A formula holds names, numbers, + - * /, brackets, abs() and sqrt()."
_LONGEST_FORMULA = 2_000
# The digits assumed for a count, and the most that a result may have if its square is to be finite.
_COUNT_DIGITS, _MOST_DIGITS = 12, 140


class Reader:
    """Parses formulas and expands the metrics in them, until only counts and `opaque` remain."""

    def __init__(
        self, formulas: Mapping[str, str], known: Mapping[str, ast.expr], opaque: Set[str]
    ) -> None:
        self._formulas, self._known, self._opaque = formulas, known, opaque
        self._read: dict[str, ast.expr] = {}

    def read(self, name: str, through: tuple[str, ...] = ()) -> ast.expr:
        """The named formula, with every metric that it names written out."""
        if name not in self._read:
            tree = self._expand(self._parse(name), (*through, name), depth=len(through))
            self._check_size(name, tree)
            self._read[name] = tree
        return self._read[name]

    def _text(self, name: str) -> str:
        return " ".join(self._formulas[name].split())

    def _refuse(self, name: str, place: int, problem: str) -> NoReturn:
        start = max(0, place - 50)
        shown = self._text(name)[start : start + 70]
        raise SpecError(f"metrics.{name}: {problem}\n    {shown}\n    {' ' * (place - start)}^")

    def _parse(self, name: str) -> ast.expr:
        text = self._text(name).lower()
        if len(text) > _LONGEST_FORMULA:
            self._refuse(name, _LONGEST_FORMULA, f"longer than {_LONGEST_FORMULA:,} characters.")
        depth = 0
        for place, character in enumerate(text):
            depth += (character == "(") - (character == ")")
            if depth > limits.MAX_FORMULA_DEPTH:
                self._refuse_depth(name, place)
            if character == ";":
                self._refuse(name, place, f"a second statement is not allowed. {_ALLOWED}")
            if text[place:].startswith("select "):
                self._refuse(name, place, f"a subquery is not allowed. {_ALLOWED}")
            if not (character.isascii() and (character.isalnum() or character in "_.+-*/() ")):
                self._refuse(name, place, f"{character!r} is not allowed. {_ALLOWED}")
        try:
            return ast.parse(text, mode="eval").body
        except SyntaxError as error:
            place = error.offset - 1 if error.offset else len(text)
            self._refuse(name, place, f"the formula can't be read here. {_ALLOWED}")
        except (RecursionError, MemoryError):
            self._refuse_depth(name, 0)

    def _refuse_depth(self, name: str, place: int) -> NoReturn:
        most = limits.MAX_FORMULA_DEPTH
        self._refuse(name, place, f"nested more than {most} deep. Simplify the formula.")

    def _expand(self, node: ast.expr, path: tuple[str, ...], depth: int) -> ast.expr:
        name = path[-1]
        if depth > limits.MAX_FORMULA_DEPTH:
            self._refuse_depth(name, node.col_offset)

        def inner(child: ast.expr) -> ast.expr:
            return self._expand(child, path, depth + 1)

        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if number and not 1e-30 <= number <= 1e30:
                    self._refuse(name, node.col_offset, "a number must be from 1e-30 to 1e30.")
                return node
            case ast.Name(word):
                return self._resolve(word, node, path)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as op, right):
                return ast.BinOp(inner(left), op, inner(right))
            case ast.UnaryOp(ast.USub() as op, operand):
                return ast.UnaryOp(op, inner(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return inner(operand)
            case ast.Call(ast.Name(function), [argument], []) if function in _FUNCTIONS:
                return ast.Call(ast.Name(function), [inner(argument)], [])
            case _:
                self._refuse(name, node.col_offset, f"this is not allowed. {_ALLOWED}")

    def _resolve(self, word: str, node: ast.expr, path: tuple[str, ...]) -> ast.expr:
        if word in path:
            cycle = " -> ".join((*path[path.index(word) :], word))
            self._refuse(path[-1], node.col_offset, f"a cycle, {cycle}. Write one out in counts.")
        if word in self._formulas:
            return self.read(word, path)
        if word in self._known:
            return self._known[word]
        if word not in COUNTS and word not in self._opaque:
            hint = suggest(word, [*COUNTS, *self._formulas, *self._known, *sorted(self._opaque)])
            self._refuse(path[-1], node.col_offset, f'unknown name "{word}". {hint}')
        return ast.Name(word)

    def _check_size(self, name: str, tree: ast.expr) -> None:
        for seen, _ in enumerate(_walk(tree)):
            if seen > limits.MAX_FORMULA_TERMS:
                most = limits.MAX_FORMULA_TERMS
                self._refuse(name, 0, f"more than {most} terms once written out. Simplify it.")
        if _height(tree) > limits.MAX_FORMULA_DEPTH:
            self._refuse_depth(name, 0)
        if _digits(tree) > _MOST_DIGITS:
            self._refuse(name, 0, "it multiplies so many terms that it could overflow.")
        if not names(tree):
            self._refuse(name, 0, "it names no count or metric, so no group can differ.")


def _children(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.UnaryOp(_, operand) | ast.Call(_, [operand]):
            return [operand]
    return []


def _walk(node: ast.expr) -> Iterator[ast.expr]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _height(node: ast.expr) -> int:
    return max((1 + _height(child) for child in _children(node)), default=0)


def _digits(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return abs(math.log10(number)) if number else 0
        case ast.BinOp(left, ast.Mult() | ast.Div(), right):
            return _digits(left) + _digits(right)
    return max(map(_digits, _children(node)), default=_COUNT_DIGITS)


def names(tree: ast.expr) -> list[str]:
    """The names in a formula, in order of first use."""
    return list(dict.fromkeys(node.id for node in _walk(tree) if isinstance(node, ast.Name)))


def cells_of(tree: ast.expr) -> frozenset[Cell]:
    """The kinds of row that a formula's value depends on."""
    return frozenset(cell for name in names(tree) if name in COUNTS for cell in COUNTS[name].cells)


def can_be_negative(tree: ast.expr, signed_names: Set[str]) -> bool:
    match tree:
        case ast.Name(name):
            return name in signed_names
        case ast.BinOp(_, ast.Sub(), _) | ast.UnaryOp():
            return True
        case ast.Call():
            return False
    return any(can_be_negative(child, signed_names) for child in _children(tree))


def is_proportion(tree: ast.expr) -> bool:
    """Whether the formula is the share of some rows that are of a certain kind."""
    match tree:
        case ast.BinOp(left, ast.Div(), right):
            part, whole = _distinct_cells(left), _distinct_cells(right)
            return part is not None and whole is not None and part < whole
    return False


def _distinct_cells(node: ast.expr) -> frozenset[Cell] | None:
    match node:
        case ast.Name(name) if name in COUNTS:
            return COUNTS[name].cells
        case ast.BinOp(left, ast.Add(), right):
            first, second = _distinct_cells(left), _distinct_cells(right)
            if first and second and not first & second:
                return first | second
    return None


def denominators(tree: ast.expr) -> list[frozenset[Cell]]:
    """The sets of rows that a formula divides by; all its rows if it divides by none."""
    found = [
        cells
        for node in _walk(tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)
        for factor in _factors(node.right)
        if not any(isinstance(getattr(inner, "op", None), ast.Div) for inner in _walk(factor))
        and (cells := cells_of(factor))
    ]
    return [cells for cells in dict.fromkeys(found or [cells_of(tree)]) if cells]


def _factors(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(_, ast.Mult(), _) | ast.Call():
            return [factor for child in _children(node) for factor in _factors(child)]
    return [node]
