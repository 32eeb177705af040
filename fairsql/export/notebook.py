"""An audit as a few lines of HTML, which is how a notebook displays it."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, tostring

from fairsql.errors import listing
from fairsql.export import check_outcomes, summary
from fairsql.export.text import shown_name
from fairsql.run import Run
from fairsql.sql.axes import slice_names
from fairsql.values import visible

_LEFT = {"style": "text-align: left"}


def _add(parent: Element, tag: str, text: str = "") -> Element:
    child = SubElement(parent, tag, _LEFT)
    child.text = visible(text)
    return child


def _add_list(parent: Element, title: str, lines: list[str]) -> None:
    if lines:
        _add(_add(parent, "p"), "b", title)
        items = _add(parent, "ul")
        for line in lines:
            _add(items, "li", line)


def as_html(run: Run) -> str:
    tally, spec = run.tally, run.tally.spec
    # Without these classes, the text between two dollar signs would be set as mathematics.
    root = Element("div", {"class": "tex2jax_ignore mathjax_ignore"})
    _add(_add(root, "p"), "b", f"Audit of {run.description}: {run.n_rows:,} rows")
    _add(root, "p", " ".join(f"{term}: {meaning}." for term, meaning in summary.settings(spec)))
    if criteria := summary.verdicts(tally):
        table = _add(root, "table")
        passing = "passes, over all slices" if slice_names(spec) else "passes"
        rows = [("th", ["criterion", "worst", passing, "groups with the worst"])]
        for s in summary.standings(criteria, tally.records("groups")):
            verdict = f"{summary.MARKS[s.verdict]} {s.verdict}"
            names = listing(map(shown_name, s.names), 3)
            rows.append(("td", [s.criterion, verdict, f"{s.passing}/{s.judged}", names]))
        for tag, cells in rows:
            row = _add(table, "tr")
            for cell in cells:
                _add(row, tag, cell)
    gaps = summary.gap_sentences(tally, tally.records("findings"))[:3]
    _add_list(root, summary.gaps_title(spec), gaps or [summary.no_gaps(tally)])
    outcomes = check_outcomes.summarise(run) if spec.checks else []
    _add_list(root, "Checks", [f"{outcome.name}: {outcome.status}" for outcome in outcomes])
    _add_list(root, "Notes", run.notes)
    more = "For more, see .groups, .disparities, .criteria, .chart('ratios') or .to_html(path)."
    _add(root, "p", f"{summary.ONE_ROW_A_PERSON} {more}")
    return tostring(root, "unicode", method="html")
