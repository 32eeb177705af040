"""Where lines end. sqlglot lays out the clauses, and writes every expression.

Left to itself it gives each column, bracket and THEN a line, so it is handed the expressions
already written: short ones side by side, and long ones broken between their parts, never in a call.
"""

from __future__ import annotations

import re
import sys
from typing import cast

import sqlglot
from sqlglot import exp

WIDTH = 100
# Without the indent of a step's columns, and the comma.
_ROOM = WIDTH - 5
# Marks a line that belongs at the end of the one before it. No name or value can hold it.
_JOIN = "\0"
_SHORT_CALL = exp.Sum | exp.Lower | exp.Trim


def laid_out(statement: exp.Expr, dialect: sqlglot.Dialect) -> str:
    pretty = dialect.generator(pretty=True, max_text_width=sys.maxsize)
    statement = pretty.preprocess(statement)
    lines = _Lines(dialect, pretty.SENTINEL_LINE_BREAK)
    for users in statement.find_all(exp.Var):
        # A line break inside a name or a value must not be indented.
        users.set("this", users.name.replace("\n", pretty.SENTINEL_LINE_BREAK))
    # Only the outermost statement and its steps: a subquery may be the user's own.
    last = statement.expression if isinstance(statement, exp.Insert) else statement
    for step in list(last.ctes) if isinstance(last, exp.Select) else ():
        if not isinstance(step, exp.CTE):
            continue
        if isinstance(step.this, exp.Union) and step.this.left.comments:
            for part in step.this.iter_expressions():
                lines.fill(cast(exp.Select, part))
        elif step.this.comments:
            lines.fill(step.this)
        elif whole := lines.constants(step.this):
            step.replace(exp.Var(this=f"{step.alias} AS (\n{pretty.indent(whole)}\n)"))
    if isinstance(last, exp.Select):
        lines.fill(last)
    return re.sub(f"\n *{_JOIN}", " ", pretty.generate(statement, copy=False))


def _is_simple(value: exp.Expr) -> bool:
    """Whether it is a column or constant, a short call on one, a difference, or a sort key."""
    if isinstance(value.unalias(), exp.Sub):
        return all(map(_is_simple, value.unalias().iter_expressions()))
    while isinstance(value, exp.Alias | exp.Cast | exp.Collate | exp.Count | _SHORT_CALL):
        value = value.this
    return isinstance(
        value, exp.Column | exp.Null | exp.Literal | exp.Star | exp.Tuple | exp.Ordered
    )


def _glued(first: list[str], second: list[str], room: int) -> list[str]:
    if len(second) == 1 and len(line := f"{first[-1]} {second[0]}") <= room:
        return [*first[:-1], line]
    return [*first, *(f"  {line}" for line in second)]


def _led(word: str, lines: list[str]) -> list[str]:
    return [word + lines[0], *(" " * len(word) + line for line in lines[1:])]


class _Lines:
    def __init__(self, dialect: sqlglot.Dialect, kept_line_break: str) -> None:
        self._generator = dialect.generator(comments=False)
        self._kept_line_break = kept_line_break

    def flat(self, value: exp.Expr) -> str:
        return self._generator.sql(value).replace("\n", self._kept_line_break)

    def constants(self, query: exp.Expr) -> str | None:
        """The text of a list of constants, unless it is long and has no VALUES."""
        whole, values = self.flat(query), query.find(exp.Values)
        if len(whole) <= _ROOM:
            return whole
        rows = values.expressions if values else []
        listed = " " + ", ".join(map(self.flat, rows))
        if not rows or listed not in whole:
            return None
        before, _, after = whole.partition(listed)
        return f"{before}\n  " + ",\n  ".join(self._packed(rows)) + f"\n{after}"

    def fill(self, select: exp.Select) -> None:
        for clause in filter(None, [select.args.get("order"), select.args.get("group")]):
            written = self._packed(clause.expressions, "GROUP BY")
            clause.set("expressions", [exp.Var(this=item) for item in written])
        # As aliases without a name, which no dialect then tries to name.
        outputs = self._packed(select.expressions, "SELECT")
        select.set("expressions", [exp.Alias(this=exp.Var(this=item)) for item in outputs])
        joins = select.args.get("joins") or []
        if [join.kind for join in joins] == ["CROSS"] and isinstance(joins[0].this, exp.Table):
            first, second = select.args["from_"].this, self.flat(select.args.pop("joins")[0])
            first.replace(exp.Var(this=f"{self.flat(first)} {second.strip()}"))
        if where := select.args.get("where"):
            written_out = "\n".join(self._packed([where.this], "WHERE"))
            where.set("this", exp.Alias(this=exp.Var(this=written_out)))

    def _packed(self, items: list[exp.Expr], keyword: str = "") -> list[str]:
        """The first line follows the keyword, if it fits there."""
        written: list[str] = []
        is_open = False
        for item in items:
            text, simple = "\n".join(self._broken(item, _ROOM)), _is_simple(item)
            room = _ROOM - len(keyword) * (len(written) < 2)
            if keyword and not written and "\n" not in text and len(text) < room:
                written.append(_JOIN + text)
            elif is_open and simple and len(written[-1]) + len(text) + 2 <= room:
                written[-1] += f", {text}"
            else:
                written.append(text)
            is_open = simple and "\n" not in text
        return written

    def _broken(self, value: exp.Expr, room: int) -> list[str]:
        """The lines hold the same words as sqlglot's one line, whatever it makes of a node."""
        whole = self.flat(value)
        if len(whole) <= room:
            return [whole]
        if isinstance(value, exp.Paren):
            *lines, end = _led("(", self._broken(value.this, room - 2))
            return [*lines, f"{end})"]
        if isinstance(value, exp.Not) and whole == f"NOT {self.flat(value.this)}":
            return _led("NOT ", self._broken(value.this, room - 4))
        if isinstance(value, exp.Case) and whole.startswith("CASE "):
            return self._branches(value, room)
        if isinstance(value, exp.In) and value.expressions:
            return self._listed(value, whole, room)
        if not isinstance(value, exp.Alias | exp.Window | exp.Binary | exp.Ordered):
            return [whole]
        start = self.flat(value.this)
        if not f"{whole} ".startswith(f"{start} "):
            return [whole]
        first, rest = self._broken(value.this, room), whole[len(start) + 1 :]
        if isinstance(value, exp.Binary) and rest.endswith(end := self.flat(value.right)):
            sign = rest.removesuffix(end)
            return _glued(first, _led(sign, self._broken(value.right, room - len(sign) - 2)), room)
        if isinstance(value, exp.Window) and len(rest) > room - 2 and value.args.get("order"):
            keys, word, order = rest.partition(" ORDER BY ")
            return _glued(first, [keys, f"     {word}{order}"] if order else [rest], room)
        return _glued(first, [rest], room) if rest else first

    def _listed(self, test: exp.In, whole: str, room: int) -> list[str]:
        items = [self.flat(item) for item in test.expressions]
        opening = whole.removesuffix(", ".join(items) + ")")
        if opening == whole:
            return [whole]
        first, *others = [*(f"{item}," for item in items[:-1]), f"{items[-1]})"]
        lines = [opening + first]
        for item in others:
            lines = _glued(lines, [item], room)
        return lines

    def _branches(self, case: exp.Case, room: int) -> list[str]:
        inner, lines = room - len("CASE "), []
        for branch in case.args["ifs"]:
            test = _led("WHEN ", self._broken(branch.this, inner - 5))
            lines += _glued(
                test, _led("THEN ", self._broken(branch.args["true"], inner - 7)), inner
            )
        if default := case.args.get("default"):
            lines += _led("ELSE ", self._broken(default, inner - 5))
        if case.this:
            lines.insert(0, self.flat(case.this))
        return _glued(_led("CASE ", lines), ["END"], room)
