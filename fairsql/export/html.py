"""The one way in which HTML is written: Jinja templates, in which all text stays text."""

from __future__ import annotations

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

from fairsql.errors import listing
from fairsql.export.reasons import in_plain_words
from fairsql.export.sides import MARKS
from fairsql.export.text import amount, capitalised, isolating, series
from fairsql.values import visible
from fairsql.version import VERSION


def render(template: str, **values: Any) -> str:
    """`template` is a path inside this package."""
    return _environment().get_template(template).render(**values)


def _verbatim(text: str) -> Markup:
    """For an attribute, a title or code, where no element may stand."""
    return escape(visible(text, keep="\n\t"))


def _shown(value: Any) -> Any:
    if type(value) is not str:
        return value
    return Markup(isolating(str(_verbatim(value)), "<bdi>", "</bdi>"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"version": VERSION, "marks": MARKS}
    environment.filters |= {
        "amount": amount,
        "capitalised": capitalised,
        "in_plain_words": in_plain_words,
        "listing": listing,
        "series": series,
        "verbatim": _verbatim,
    }
    return environment
