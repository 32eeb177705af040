"""A short document of headings, paragraphs and tables, as HTML or Markdown. All text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement, tostring

from fairsql.export.text import markdown_cell, markdown_row
from fairsql.values import visible
from fairsql.version import VERSION

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


@dataclass(frozen=True)
class Paragraph:
    text: str
    # Its class in document.css.
    style: str = ""


@dataclass(frozen=True)
class Facts:
    terms: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class FigureTable:
    """A table whose first column names the row."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class DocumentSection:
    title: str
    blocks: Sequence[DocumentSection | Paragraph | Facts | FigureTable]


def as_html(document: DocumentSection) -> str:
    root = Element("html", lang="en")
    head = SubElement(root, "head")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="generator", content=f"fairsql {VERSION}")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "link", rel="icon", href="data:,")
    _add(head, "title", document.title)
    SubElement(head, "style").text = files(__package__).joinpath("document.css").read_text("utf-8")
    _add_section(SubElement(root, "body"), document, 1)
    return f"<!DOCTYPE html>\n{tostring(root, 'unicode', method='html')}\n"


def _add(parent: Element, tag: str, text: str = "", style: str = "") -> Element:
    child = SubElement(parent, tag, {"class": style} if style else {})
    child.text, child.tail = visible(text), "\n"
    return child


def _add_section(parent: Element, section: DocumentSection, level: int) -> None:
    has_table = any(isinstance(block, FigureTable) for block in section.blocks)
    own = _add(parent, "section", style="whole" if has_table else "")
    _add(own, f"h{level}", section.title)
    for block in section.blocks:
        if isinstance(block, DocumentSection):
            _add_section(own, block, level + 1)
        elif isinstance(block, Paragraph):
            _add(own, "p", block.text, block.style)
        elif isinstance(block, Facts):
            terms = _add(own, "dl")
            for term, meaning in block.terms:
                _add(terms, "dt", term)
                _add(terms, "dd", meaning)
        else:
            _add_table(_add(_add(own, "div", style="scroll"), "table"), block)


def _add_table(table: Element, figures: FigureTable) -> None:
    header, body = _add(_add(table, "thead"), "tr"), _add(table, "tbody")
    for title in figures.header:
        _add(header, "th", title).set("scope", "col")
    for name, *cells in figures.rows:
        row = _add(body, "tr")
        _add(row, "th", name).set("scope", "row")
        for cell in cells:
            _add(row, "td", cell)


def as_markdown(document: DocumentSection) -> str:
    return "\n\n".join(_markdown_blocks(document, 1)) + "\n"


def _markdown_blocks(section: DocumentSection, level: int) -> Iterator[str]:
    yield f"{'#' * level} {_line(section.title)}"
    for block in section.blocks:
        if isinstance(block, DocumentSection):
            yield from _markdown_blocks(block, level + 1)
        elif isinstance(block, Paragraph):
            yield _line(block.text)
        elif isinstance(block, Facts):
            yield "\n".join(f"- {term}: {markdown_cell(meaning)}" for term, meaning in block.terms)
        else:
            header, *rows = ([*map(markdown_cell, row)] for row in (block.header, *block.rows))
            rule = ["---", *["---:"] * (len(header) - 1)]
            yield "\n".join(map(markdown_row, (header, rule, *rows)))


def _line(text: str) -> str:
    """Escapes the text, so that its first characters don't start a Markdown heading or list."""
    return re.sub(r"^(\d*)([-+#=]|[.)](?=\s))", r"\1\\\2", markdown_cell(text.strip()))
