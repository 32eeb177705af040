"""What the shell offers for a value."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import click
from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def files(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def among(words: Callable[[], Iterable[str]]) -> Completer:
    """The words are fetched on demand, since their modules take time to import."""
    return lambda _, __, typed: [CompletionItem(w) for w in words() if w.startswith(typed)]


@among
def results() -> Iterable[str]:
    from fairsql.plan.tables import TABLES

    return TABLES


@among
def dialects() -> Iterable[str]:
    from fairsql.dialects import ALL

    return [dialect.name for dialect in ALL]


@among
def metrics() -> Iterable[str]:
    from fairsql.metrics import tasks

    return [*tasks.every_metric(), *tasks.every_criterion()]


def of_field(name: str) -> Completer:
    def keywords() -> Iterable[str]:
        from fairsql.spec.json_schema import json_schema

        field = json_schema()["properties"][name]
        return [word for form in field.get("anyOf", [field]) for word in form.get("enum", ())]

    return {"dialect": dialects, "select": metrics, "utility": metrics}.get(name) or among(keywords)
