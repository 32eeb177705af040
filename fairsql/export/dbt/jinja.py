"""The little Jinja that the generated files need, and the escaping of everything else."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile

from fairsql.sql.core.layout import WIDTH

CONFIG_OPENS, CONFIG_CLOSES = "{{ config(", ") }}"
# Matches the plain name that stands in the SQL for a Jinja expression until it is put back.
PLACEHOLDER = r"fairsql_dbt_(\d+)_"


def escape(text: str) -> str:
    """The text as Jinja that renders to itself.

    >>> escape("{{ x }}")
    "{{ '{' }}{ x }}"
    """
    return re.sub(rf"\{{(?=[{{%#]|{PLACEHOLDER})", "{{ '{' }}", text)


def macro(name: str, parameters: Sequence[str], body: str) -> str:
    return f"{{% macro {name}({', '.join(parameters)}) -%}}\n{body}\n{{%- endmacro %}}"


def config(settings: Sequence[str]) -> str:
    if len(line := f"{CONFIG_OPENS}{', '.join(settings)}{CONFIG_CLOSES}") <= WIDTH:
        return line
    return f"{CONFIG_OPENS}\n    " + ",\n    ".join(settings) + f"\n{CONFIG_CLOSES}"


def n_leading(*lists: Sequence[str]) -> int:
    """The length of the prefix that all the lists share."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def lines(template: str) -> Iterator[str]:
    """Splits a template into lines, but keeps each Jinja `if` or config block in one piece.

    A branch that is added around some lines then can't begin inside a block and end outside it.
    """
    block, depth = [], 0
    # Don't split after trailing white space. A branch's `{%-` would strip it, and it may be part of
    # a string value.
    for line in re.split(r"(?<=\S)\n", template):
        block.append(line)
        depth += len(re.findall(r"\{%-? if ", line)) - len(re.findall(r"\{%-? endif ", line))
        depth += (line == CONFIG_OPENS) - (line == CONFIG_CLOSES)
        if not depth:
            yield "\n".join(block)
            block = []


def either(condition: str, if_true: str, otherwise: str) -> str:
    """Merges two templates into one, with an `if` on the condition wherever they differ."""
    first, second, merged = [*lines(if_true)], [*lines(otherwise)], []
    for change, a, a_end, b, b_end in SequenceMatcher(None, first, second, False).get_opcodes():
        yes, no = first[a:a_end], second[b:b_end]
        if change == "equal":
            merged += yes
        else:
            others = ["  {%- else %}", *no] if no else []
            merged += [f"  {{%- if {condition} %}}", *yes, *others, "  {%- endif %}"]
    return "\n".join(merged)
