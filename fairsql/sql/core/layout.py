"""Where lines end. sqlglot lays out the clauses, and writes every expression.

sqlglot's pretty printer gives each column, bracket and THEN a line. So this module replaces the
expressions with their finished text first. Short ones share a line, and long ones are broken
between their parts, but never inside a function call.
"""

from __future__ import annotations

import re
import sys
from typing import cast

import sqlglot
from sqlglot import Generator, exp

from fairsql.sql.core.expressions import nodes_of

WIDTH = 100
# The width that is left for a step's column, after its indent and its comma.
_ROOM = WIDTH - 5
# Marks a line that belongs at the end of the one before it. No name or value can hold it.
_JOIN = "\0"
# Marks a line to which the next line is to be joined.
_JOIN_NEXT = "\0\0"
# Marks an OFFSET that goes at the end of the line before it, if it fits there.
_ENDS_LINE = "\0\1"
# A lookup's branches may share a line if they are short, and so may an ELSE of a word or two.
_SHORT_BRANCH, _SHORT_ELSE = 60, 8
# A column's alias may pass the margin by this many characters, so as not to stand alone on a line.
_OVERHANG = 5


def laid_out(statement: exp.Expr, dialect: sqlglot.Dialect, *, is_compact: bool = False) -> str:
    """In a compact statement, any CASE's branches share lines, and a FROM follows the columns."""
    pretty = dialect.generator(pretty=True, max_text_width=sys.maxsize)
    statement = pretty.preprocess(statement)
    lines = _Lines(dialect, pretty.SENTINEL_LINE_BREAK, is_compact=is_compact)
    for users in nodes_of(exp.Var, statement):
        # A line break inside a name or a value must not be indented.
        users.set("this", users.name.replace("\n", pretty.SENTINEL_LINE_BREAK))
    # Only the outermost statement and its steps: a subquery may be the user's own.
    last = statement.expression if isinstance(statement, exp.Insert | exp.Create) else statement
    for step in list(last.ctes) if isinstance(last, exp.Select) else ():
        if not isinstance(step, exp.CTE):
            continue
        if isinstance(step.this, exp.Union) and step.this.left.meta.get("is_step"):
            for part in step.this.iter_expressions():
                lines.fill(cast(exp.Select, part))
        elif step.this.meta.get("is_step"):
            lines.fill(step.this, in_any_order=True)
            _lead_with_comment(step)
        elif whole := lines.constants(step.this):
            step.replace(exp.Var(this=_listed(step.alias, whole, pretty)))
    if isinstance(last, exp.Select):
        lines.fill(last)
    written = re.sub(f"{_JOIN_NEXT}\n *", " ", pretty.generate(statement, copy=False))
    written = re.sub(rf"\n *(/\* )?{_JOIN}", r" \1", written)
    written = re.sub(f"(?m)^(.*)\n *(OFFSET {_ENDS_LINE}.*)", _with_offset, written)
    return written.replace(_ENDS_LINE, "")


def _with_offset(lines: re.Match[str]) -> str:
    line = " ".join(lines.groups())
    return line if len(line) - len(_ENDS_LINE) <= WIDTH + _OVERHANG else lines[0]


def _listed(name: str, constants: str, pretty: Generator) -> str:
    """A step of constants. If they have lines of their own, the SELECT follows its name."""
    select, *rows = constants.split("\n", 1)
    start = f"{name} AS ({select}" if rows else f"{name} AS ("
    return f"{start}\n{pretty.indent(rows[0] if rows else select)}\n)"


def _lead_with_comment(step: exp.CTE) -> None:
    """A step's comments start after its name, and share lines where they fit."""
    keyword = "MATERIALIZED " if step.args.get("materialized") else ""
    lines, room = [""], WIDTH - len(f"), {step.alias} AS {keyword}( /*  */")
    for comment in step.this.comments or ():
        if len(both := f"{lines[-1]} {comment}".strip()) <= room:
            lines[-1] = both
        else:
            lines, room = [*lines, comment], WIDTH - len("  /*  */")
    step.this.comments = [_JOIN + lines[0], *lines[1:]] if lines[0] else lines[1:]


def _is_lookup(case: exp.Case) -> bool:
    """Whether every branch only compares one column with constants."""
    tests = [branch.this for branch in case.args["ifs"]]
    are_ranges = all(isinstance(test, exp.LT | exp.GT) for test in tests)
    are_choices = len(tests) > 3 and all(
        isinstance(t, exp.EQ | exp.In | exp.Literal) for t in tests
    )
    return (are_ranges or are_choices) and bool(case.this or len({t.this for t in tests}) == 1)


def _glued(first: list[str], second: list[str], room: int) -> list[str]:
    if len(second) == 1 and len(line := f"{first[-1]} {second[0]}") <= room:
        return [*first[:-1], line]
    return [*first, *(f"  {line}" for line in second)]


def _led(word: str, lines: list[str]) -> list[str]:
    return [word + lines[0], *(" " * len(word) + line for line in lines[1:])]


class _Lines:
    def __init__(self, dialect: sqlglot.Dialect, kept_line_break: str, *, is_compact: bool) -> None:
        self._is_compact = is_compact
        self._generator = dialect.generator(comments=False)
        self._kept_line_break = kept_line_break
        # By the node's id. The node is held too, so that its id is not given to another.
        self._texts: dict[int, tuple[exp.Expr, str]] = {}

    def flat(self, value: exp.Expr) -> str:
        if id(value) not in self._texts:
            text = self._generator.sql(value).replace("\n", self._kept_line_break)
            self._texts[id(value)] = value, text
        return self._texts[id(value)][1]

    def constants(self, query: exp.Expr) -> str | None:
        """The text of a list of constants, unless it is long and has no VALUES or UNION."""
        whole, values = self.flat(query), query.find(exp.Values)
        if len(whole) <= _ROOM:
            return whole
        if isinstance(query, exp.Union):
            first, *others = map(self.flat, query.find_all(exp.Select, bfs=False))
            lines = [first]
            for other in (f"UNION ALL {other}" for other in others):
                fits = len(f"{lines[-1]} {other}") <= _ROOM
                lines.append(f"{lines.pop()} {other}" if fits else other)
            return "\n".join(["", *lines])
        rows = values.expressions if values else []
        listed = " " + ", ".join(map(self.flat, rows))
        if not rows or listed not in whole:
            return None
        before, _, after = whole.partition(listed)
        return (
            f"{before}\n  "
            + ",\n  ".join(self._packed(rows, in_any_order=self._is_compact))
            + f"\n{after}"
        )

    def fill(self, select: exp.Select, *, in_any_order: bool = False) -> None:
        group, where = select.args.get("group"), select.args.get("where")
        for clause in filter(None, [select.args.get("order"), group]):
            written = self._packed(clause.expressions, "GROUP BY")
            clause.set("expressions", [exp.Var(this=item) for item in written])
        items = select.expressions
        outputs = self._packed(items, "SELECT", in_any_order=in_any_order)
        source, joins = select.args.get("from_"), select.args.get("joins") or []
        first = source.this if source else exp.Null()
        if self._is_compact and isinstance(first, exp.Subquery):
            # The reader of a file lists every column, and is of no interest to a reviewer.
            first = first.replace(exp.Var(this=self.flat(first)))
        # A * has already named the step that it reads, and an alias alone leaves it in plain sight.
        ends_in_alias = outputs[-1].splitlines()[-1].startswith("  AS ")
        may_follow = ends_in_alias or (items[0].is_star and not (group or joins))
        may_follow = may_follow or (self._is_compact and select.meta.get("is_step"))
        offset = select.args.get("offset")
        short_group = group if group and len(group.expressions) == 1 else None
        rest = [self.flat(each).strip() for each in (source, *joins, short_group, offset) if each]
        last_line = f"    {outputs[-1].splitlines()[-1]} {' '.join(rest)}"
        has_room = len(last_line) <= WIDTH + _OVERHANG or isinstance(first, exp.Var)
        if may_follow and has_room and len(outputs) > 1:
            outputs[-1] += _JOIN_NEXT
        # The text is wrapped in an Alias without a name, so that no dialect adds an alias to it.
        select.set("expressions", [exp.Alias(this=exp.Var(this=item)) for item in outputs])
        if offset:
            offset.set("expression", exp.Var(this=_ENDS_LINE + self.flat(offset.expression)))
        if where:
            written_out = "\n".join(self._packed([where.this], "WHERE"))
            where.set("this", exp.Alias(this=exp.Var(this=written_out)))
        if [join.kind for join in joins] == ["CROSS"] and isinstance(joins[0].this, exp.Table):
            second = self.flat(select.args.pop("joins")[0])
            first.replace(exp.Var(this=f"{self.flat(first)} {second.strip()}"))
        elif (clause := group or select.args.get("order")) and not (joins or where):
            line = f"  FROM {self.flat(first)} GROUP BY {clause.expressions[0].name}"
            if len(clause.expressions) == 1 and len(line) <= WIDTH and isinstance(first, exp.Table):
                first.replace(exp.Var(this=self.flat(first) + _JOIN_NEXT))

    def _fits(self, earlier: str, text: str, room: int) -> bool:
        """Whether `text` fits after `earlier`. Usually only a name may follow several lines."""
        *above, last = earlier.split("\n")
        is_allowed = text.isidentifier() if above and not self._is_compact else "\n" not in text
        return is_allowed and len(f"{last}, {text}") <= room

    def _packed(
        self, items: list[exp.Expr], keyword: str = "", *, in_any_order: bool = False
    ) -> list[str]:
        """Short items share lines. The first line follows the keyword, if it fits there."""
        written: list[str] = []
        for item in items:
            text = "\n".join(self._broken(item, _ROOM))
            places = range(len(written)) if in_any_order else range(len(written))[-1:]
            free = (
                i
                for i in places
                if self._fits(written[i], text, _ROOM - (0 if i else len(keyword) - 2))
            )
            if keyword and not written and "\n" not in text and len(text) < _ROOM - len(keyword):
                written.append(_JOIN + text)
            elif (place := next(free, None)) is not None:
                written[place] += f", {text}"
            else:
                written.append(text)
        return written

    def _broken(self, value: exp.Expr, room: int) -> list[str]:
        """The expression split into lines, with exactly the words of sqlglot's one-line text."""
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
            if isinstance(value.this, exp.Literal) and len(lead := f"{start} {sign}") < _SHORT_ELSE:
                return _led(lead, self._broken(value.right, room - len(lead)))
            return _glued(first, _led(sign, self._broken(value.right, room - len(sign) - 2)), room)
        if isinstance(value, exp.Window) and len(rest) > room - 2 and value.args.get("order"):
            keys, word, order = rest.partition(" ORDER BY ")
            return _glued(first, [keys, f"     {word}{order}"] if order else [rest], room)
        room += _OVERHANG if isinstance(value, exp.Alias) else 0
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
        inner, branches = room - len("CASE "), []
        for branch in case.args["ifs"]:
            test = _led("WHEN ", self._broken(branch.this, inner - 5))
            then = _led("THEN ", self._broken(branch.args["true"], inner - 7))
            branches.append(_glued(test, then, inner))
        if default := case.args.get("default"):
            branches.append(_led("ELSE ", self._broken(default, inner - 5)))
        lines, is_open, may_share = list[str](), False, self._is_compact or _is_lookup(case)
        for own in branches:
            is_short = len(own) == 1 and len(own[0]) <= _SHORT_BRANCH
            is_last = own is branches[-1] and default
            fits = is_short and lines and len(f"{lines[-1]} {own[0]}") <= inner
            if fits and ((may_share and is_open) or (is_last and len(own[0]) < _SHORT_ELSE)):
                lines[-1] += f" {own[0]}"
            else:
                lines += own
            is_open = is_short
        if case.this:
            lines.insert(0, self.flat(case.this))
        return _glued(_led("CASE ", lines), ["END"], room)
