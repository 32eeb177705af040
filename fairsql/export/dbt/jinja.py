"""The little Jinja that the generated files need, and the escaping of everything else."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

CONFIG_OPENS, CONFIG_CLOSES = "{{ config(", ") }}"
# What stands in SQL for an expression that is put back later.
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
    if len(settings) <= 2:
        return f"{CONFIG_OPENS}{', '.join(settings)}{CONFIG_CLOSES}"
    return f"{CONFIG_OPENS}\n    " + ",\n    ".join(settings) + f"\n{CONFIG_CLOSES}"


def n_leading(*lists: Sequence[str]) -> int:
    """How many items, from the first, are the same in all."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))


def either(condition: str, if_true: str, otherwise: str) -> str:
    """One template for two that differ in one stretch of lines."""
    first, second = if_true.split("\n"), otherwise.split("\n")
    head = n_leading(first, second)
    tail = n_leading(first[head:][::-1], second[head:][::-1])
    yes, no = first[head : len(first) - tail], second[head : len(second) - tail]
    branches = [
        f"  {{%- if {condition} %}}",
        *yes,
        *["  {%- else %}"] * bool(no),
        *no,
        "  {%- endif %}",
    ]
    return "\n".join([*first[:head], *branches, *first[len(first) - tail :]])
