"""Carries Jinja's expressions, the user's and our own, through the compiler as plain names."""

from __future__ import annotations

import re
from typing import NoReturn

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.export.dbt.jinja import PLACEHOLDER, escape
from fairsql.sql.core.rendering import render

_NAME = r"""(?:'[\w .-]+'|"[\w .-]+")"""
_RELATION = (
    rf"(?:ref\(\s*{_NAME}(?:\s*,\s*{_NAME})?(?:\s*,\s*(?:v|version)\s*=\s*(?:\d+|{_NAME}))?\s*\)"
    rf"|source\(\s*{_NAME}\s*,\s*{_NAME}\s*\))"
)
_CONSTANT = r"""(?:'[^'\\{}\n]*'|"[^"\\{}\n]*"|-?\d+(?:\.\d+)?|[Tt]rue|[Ff]alse)"""
_VARIABLE = re.compile(
    rf"\{{\{{-?\s*var\s*\(\s*({_NAME})(?:\s*,\s*(?:default\s*=\s*)?({_CONSTANT}))?\s*\)\s*-?\}}\}}"
)
_TOKEN = re.compile(
    rf"""(?P<quoted>'(?:[^']|'')*'|"[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?\*/"""
    rf"|\{{\{{-?\s*(?P<relation>{_RELATION})\s*-?\}}\}}|(?P<other>\{{[{{%#].*?(?:[}}%#]\}}|$))",
    re.DOTALL,
)
# Inside a SQL string, braces are plain text, as in the array '{{1, 2}}'. This matches those that
# are clearly meant as Jinja.
_MEANT_FOR_DBT = re.compile(
    r"\{\{-?\s*(?:target|modules|this|run_started_at|invocation_id)\b[^{}]*\}\}"
    r"|\{\{[^{}]*(?:\w\(|\b(?:var|ref|source) +\(| if | [|~] )[^{}]*\}\}"
    r"|\{%-?\s*(?:if|for|set|do|call|raw)\b[^{}]*%\}"
)
_MAY_BE_A_NAME = re.compile(r"\{\{-?\s*[A-Za-z_][\w.]*\s*-?\}\}")


class Placeholders:
    def __init__(self) -> None:
        self._expressions: list[str] = []
        # The user's calls of var(), in order.
        self.variables: list[str] = []
        self.notes: list[str] = []

    def of(self, expression: str) -> str:
        if expression not in self._expressions:
            self._expressions.append(expression)
        return f"fairsql_dbt_{self._expressions.index(expression)}_"

    def of_table(self, table: str) -> str | None:
        """A placeholder for a `table` that is a ref() or a source(), or None for a plain one."""
        if call := re.fullmatch(rf"\s*(?:\{{\{{)?\s*({_RELATION})\s*(?:\}}\}})?\s*", table):
            return self.of(" ".join(call[1].split()))
        if re.search(r"\b(ref|source)\s*\(|\{\{", table):
            raise SpecError(
                "table: expected ref('model'), source('name', 'table') or a table. "
                "To choose the table by var(), use query."
            )
        return None

    def hide(self, field: str, sql: str) -> str:
        """The user's SQL, with placeholders for its calls of ref(), source() and var()."""

        def relation(found: re.Match[str]) -> str:
            if found["other"]:
                _refuse(field, found["other"])
            return self.of(" ".join(found["relation"].split())) if found["relation"] else found[0]

        sql = _VARIABLE.sub(lambda v: self.of(f"var({', '.join(filter(None, v.groups()))})"), sql)
        sql = _TOKEN.sub(relation, sql)
        code = _TOKEN.sub(lambda found: found["quoted"] or " ", sql)
        if quoted := _MEANT_FOR_DBT.search(code):
            _refuse(field, quoted[0])
        used = (self._expressions[int(number)] for number in re.findall(PLACEHOLDER, code))
        self.variables += (call for call in used if call.startswith("var("))
        self.notes += (
            f"{field}: {name} is between quotes, and stays text. For a variable, write "
            "{{ var('name') }}."
            for name in _MAY_BE_A_NAME.findall(code)
        )
        return sql

    def template(self, statement: exp.Expr, dialect: Dialect, *, is_compact: bool = False) -> str:
        """The SQL as a Jinja template, with the expressions back in place."""
        return re.sub(
            PLACEHOLDER,
            lambda found: "{{ " + self._expressions[int(found[1])] + " }}",
            escape(render(statement, dialect, is_compact=is_compact)),
        )


def _refuse(field: str, jinja: str) -> NoReturn:
    raise SpecError(
        f"{field}: {jinja[:60]} is Jinja that fairsql does not run. Only {{{{ ref('model') }}}}, "
        "{{ source('name', 'table') }} and {{ var('name') }} work here, the last with an optional "
        "constant default. Put the rest in a model of your own, and ref() that."
    )
