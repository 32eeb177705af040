"""A note on an audit, in two parts for its two audiences."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """A page gives only the fact. Whoever runs the audit gets the advice too."""

    # What a reader of the results should know, in words that name no field or flag. It is empty if
    # the note is only about how the audit was set up.
    fact: str = ""
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}".strip()

    def after(self, opening: str) -> Note:
        if self.fact:
            return Note(opening + self.fact, self.advice)
        return Note(advice=opening + self.advice)
