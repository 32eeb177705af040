"""The rule for every role: a column is chosen only if it alone is clearly named for it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fairsql.starter.profiles import Profile

# Words that leave the meaning of a column's name as it is.
_NEUTRAL = (
    "is|was|has|had|got|of|the|in|at|on|any|flag|ind|indicator|bin|binary|value|status|final|"
    "model|applicant|application|candidate|employee|emp|person|patient|customer|borrower|"
    "defendant|student|worker|loan"
)


@dataclass(frozen=True)
class Naming:
    """Patterns for the words of a name that point to a role."""

    # One of these settles it, as "predicted" does, unless a word of `unless` stands beside it.
    strong: str = "(?!)"
    unless: str = (
        "id|uuid|key|version|name|date|time.*|at|ms|seconds|latency|count|rank|correct|error|"
        "match.*|diff.*|resid.*|lower|upper|std|source|reason|type"
    )
    # One of these settles it if the other words are neutral or in `beside`. So "denied" does, and
    # "insurance_denied" does not.
    usual: str = "(?!)"
    beside: str = "(?!)"
    # These only make the column a candidate.
    weak: str = "(?!)"

    def rank(self, column: Profile) -> int | None:
        """0 or 1 if the name settles it, the lower the surer. 2 for a candidate."""
        if has_word(column, self.strong):
            return 2 if has_word(column, self.unless) else 0
        if has_word(column, self.usual):
            harmless = f"{self.usual}|{self.beside}|{_NEUTRAL}"
            return 1 if all(re.fullmatch(harmless, word) for word in column.words) else 2
        return 2 if has_word(column, self.weak) else None

    def surest(self, columns: Iterable[Profile]) -> list[Profile]:
        """The columns whose names settle it best. Several are a tie."""
        ranked = [(self.rank(column), column) for column in columns]
        best = min((rank for rank, _ in ranked if rank in (0, 1)), default=-1)
        return [column for rank, column in ranked if rank == best]

    def mentioning(self, columns: Iterable[Profile]) -> list[Profile]:
        found = (column for column in columns if self.rank(column) is not None)
        return sorted(found, key=lambda column: self.rank(column) or 0)


def has_word(column: Profile, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in column.words)


@dataclass
class Roles:
    """The fields that were chosen, each with a comment, and the candidates for the others."""

    # The columns that have no role yet.
    free: list[Profile]
    fields: dict[str, tuple[Any, str]] = field(default_factory=dict)
    candidates: dict[str, list[str]] = field(default_factory=dict)

    def choose(self, name: str, value: Any, comment: str, *columns: Profile) -> None:
        self.fields[name] = value, comment
        self.candidates.pop(name, None)
        self.free = [column for column in self.free if column not in columns]

    def offer(self, name: str, columns: Iterable[Profile]) -> None:
        """Adds candidates for a field, after those that it has."""
        if names := [*self.candidates.get(name, ()), *(column.name for column in columns)]:
            self.candidates[name] = list(dict.fromkeys(names))

    def withdraw(self, name: str) -> None:
        """Makes a field's column its first candidate, in place of its value."""
        column, _ = self.fields.pop(name)
        self.candidates[name] = [column, *self.candidates.get(name, ())]

    def settle(
        self, name: str, naming: Naming, possible: list[Profile], comment: str
    ) -> Profile | None:
        """Chooses the one column that is named for the field, or else offers the candidates."""
        if len(surest := naming.surest(possible)) == 1:
            self.choose(name, surest[0].name, comment, *surest)
            return surest[0]
        self.offer(name, naming.mentioning(possible))
        return None
