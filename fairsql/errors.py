"""The errors that fairsql raises, and the helpers that word them."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterable

_MOST_NAMES_LISTED = 20


class FairsqlError(Exception):
    """Anything that stops fairsql. The message names the cause and the remedy."""


class SpecError(FairsqlError):
    """What was asked for makes no sense, whatever the data."""


class DataError(FairsqlError):
    """The data can't be audited as the spec describes it."""


class DatabaseError(FairsqlError):
    """The database could not be reached, or refused a statement."""

    def __init__(self, message: str, sql: str | None = None) -> None:
        super().__init__(message)
        self.sql = sql


class SuppressionWarning(UserWarning):
    """What `suppress_below` has cost. It may tell of hidden groups, so it is not to be shared."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choices, or lists them when none is near.

    >>> suggest("raec", ["race", "sex"])
    'Did you mean "race"?'
    """
    known = list(dict.fromkeys(choices))
    near = difflib.get_close_matches(name.casefold(), {c.casefold() for c in known}, n=3)
    if near:
        spellings = [c for folded in near for c in known if c.casefold() == folded]
        return "Did you mean " + " or ".join(f'"{c}"' for c in spellings) + "?"
    return f"Choose from: {listing(known)}." if known else "There are none to choose from."


def as_flag(field: str, *values: str) -> str:
    """A field's values as they would be typed in a shell.

    >>> as_flag("predicted_positive", "high risk")
    "--predicted-positive 'high risk'"
    """
    return " ".join(f"--{field.replace('_', '-')} {_quoted(value)}" for value in values)


def _quoted(value: str) -> str:
    """SQL with strings in it is easier to read in double quotes, where a shell leaves it alone."""
    if "'" in value and not set(value) & set("$`!\\"):
        return '"' + value.replace('"', '\\"') + '"'
    return shlex.quote(value)


def listing(items: Iterable[str], most: int = _MOST_NAMES_LISTED) -> str:
    """Items joined by commas, with a count of those past `most`."""
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest
