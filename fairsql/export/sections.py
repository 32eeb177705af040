"""The parts of a summary, before they take the form of a terminal, a notebook or a page."""

from __future__ import annotations

from typing import NamedTuple


class Item(NamedTuple):
    sentence: str
    # The metric, counts and limits behind it. A memo leaves these out.
    evidence: str = ""
    # What every reader needs beside the sentence.
    context: str = ""
    # What whoever runs the audit can do about it. No page gives this.
    advice: str = ""
    # Whether a memo leaves the whole item out, to stay on one page.
    is_detail: bool = False

    @property
    def details(self) -> str:
        return f"{self.evidence} {self.context}".strip()


class Section(NamedTuple):
    title: str
    items: list[Item]
