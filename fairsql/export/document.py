"""A short document of headings, paragraphs and tables. It is written as Markdown or as HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len

from fairsql.export.text import markdown_cell, markdown_row


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar = "paragraph"
    text: str
    # Its class in document.css.
    style: str = ""


@dataclass(frozen=True)
class Bullets:
    kind: ClassVar = "bullets"
    texts: Sequence[str]


@dataclass(frozen=True)
class Facts:
    kind: ClassVar = "facts"
    terms: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class FigureTable:
    """A table whose first column names the row."""

    kind: ClassVar = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    style: str


@dataclass(frozen=True)
class DocumentSection:
    kind: ClassVar = "section"
    title: str
    blocks: Sequence[DocumentSection | Paragraph | Bullets | Facts | FigureTable]

    @property
    def has_table(self) -> bool:
        return any(isinstance(block, FigureTable) for block in self.blocks)


def as_markdown(document: DocumentSection) -> str:
    return "\n\n".join(_markdown_blocks(document, 1)) + "\n"


def _markdown_blocks(section: DocumentSection, level: int) -> Iterator[str]:
    yield f"{'#' * level} {_line(section.title)}"
    for block in section.blocks:
        if isinstance(block, DocumentSection):
            yield from _markdown_blocks(block, level + 1)
        elif isinstance(block, Paragraph):
            yield _line(block.text)
        elif isinstance(block, Bullets):
            yield "\n".join(f"- {_line(text)}" for text in block.texts)
        elif isinstance(block, Facts):
            yield "\n".join(f"- {term}: {markdown_cell(meaning)}" for term, meaning in block.terms)
        else:
            yield _table(block)


def _table(table: FigureTable) -> str:
    """The columns line up, so that the table can be read where Markdown is not rendered."""
    rows = [[*map(markdown_cell, row)] for row in (table.header, *table.rows)]
    widths = [max(4, *map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        spaces = " " * (widths[place] - cell_len(cell))
        return spaces + cell if place else cell + spaces

    header, *lines = ([padded(*each) for each in enumerate(row)] for row in rows)
    rule = ["-" * (width - 1) + (":" if place else "-") for place, width in enumerate(widths)]
    return "\n".join(map(markdown_row, (header, rule, *lines)))


def _line(text: str) -> str:
    """Escapes the text, so that its first characters don't start a Markdown heading or list."""
    return re.sub(r"^(\d*)([-+#=]|[.)](?=\s))", r"\1\\\2", markdown_cell(text.strip()))
