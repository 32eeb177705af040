"""An audit as a few lines of HTML, which is how a notebook displays it."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, tostring

from fairsql.errors import listing
from fairsql.export import standings
from fairsql.export.sections import Section
from fairsql.export.settings import settings
from fairsql.export.summary import Summary
from fairsql.export.text import shown_name
from fairsql.values import visible

_LEFT = {"style": "text-align: left"}


def _add(parent: Element, tag: str, text: str = "") -> Element:
    child = SubElement(parent, tag, _LEFT)
    child.text = visible(text)
    return child


def _add_section(parent: Element, section: Section) -> None:
    _add(_add(parent, "p"), "b", section.title)
    items = _add(parent, "ul")
    for sentence, evidence in section.items:
        item = _add(items, "li", sentence)
        if evidence:
            _add(_add(item, "div"), "small", evidence)


def as_html(summary: Summary) -> str:
    results = summary.findings.pooled
    # Without these classes, the text between two dollar signs would be set as mathematics.
    root = Element("div", {"class": "tex2jax_ignore mathjax_ignore"})
    _add(_add(root, "p"), "b", summary.title)
    for section in [*summary.answers, *summary.checks]:
        _add_section(root, section)
    if criteria := summary.standings():
        table = _add(root, "table")
        passing = "passes, over all slices" if results.question.slice_names else "passes"
        rows = [("th", ["criterion", "worst", passing, "groups with the worst"])]
        for s in criteria:
            verdict = f"{standings.MARKS[s.verdict]} {s.verdict}"
            names = listing(map(shown_name, s.names), 3)
            rows.append(("td", [s.criterion, verdict, f"{s.passing}/{s.judged}", names]))
        for tag, cells in rows:
            row = _add(table, "tr")
            for cell in cells:
                _add(row, tag, cell)
    _add_section(root, summary.notes)
    _add(
        root,
        "p",
        " ".join(f"{term}: {meaning}." for term, meaning in settings(summary.run.results)),
    )
    _add(root, "p", "For more, see .summary(), .disparities, .chart('ratios') or .to_html(path).")
    return tostring(root, "unicode", method="html")
