"""The parts of a summary, before they take the form of a terminal, a notebook or a page."""

from __future__ import annotations

from typing import NamedTuple


class Item(NamedTuple):
    sentence: str
    evidence: str = ""


class Section(NamedTuple):
    title: str
    items: list[Item]
