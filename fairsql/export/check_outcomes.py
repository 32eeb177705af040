"""The outcome of each check: for a terminal, as Markdown, and as JUnit XML."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from xml.etree import ElementTree

from fairsql.errors import listing
from fairsql.export import screen
from fairsql.export.gaps import gaps_in
from fairsql.export.screen import Screen
from fairsql.export.sentences import evidence, sentence
from fairsql.export.settings import tolerance
from fairsql.export.text import markdown_cell, shown_name, slice_title
from fairsql.metrics.criteria import VERDICTS
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec.checklist import checklist
from fairsql.sql.axes import slice_names
from fairsql.values import visible

_MOST_DETAILS, _MOST_NAMES = 6, 3


@dataclass(frozen=True)
class Outcome:
    """One check. Its verdict is the worst among its rows."""

    name: str
    verdict: str
    offending: bool
    blocking: bool
    rule: str
    details: list[str]
    # The groups of its failing rows, each with its slice.
    failing: list[str]

    @property
    def status(self) -> str:
        consequence = " (blocks)" if self.blocking else " (warns)" if self.offending else ""
        return (self.verdict.upper() if self.offending else self.verdict) + consequence

    @property
    def for_whom(self) -> str:
        return f", for {listing(self.failing, _MOST_NAMES)}" * bool(self.failing)

    def abridged(self, most: int = _MOST_DETAILS) -> list[str]:
        more = len(self.details) - most
        pointer = f"And {more:,} more: see fairsql check --format json."
        return self.details[:most] + [pointer] * (more > 0)


def summarise(run: Run) -> list[Outcome]:
    spec = run.tally.spec
    rows = run.tally.records("checks")
    slices = slice_names(spec)
    metrics = {metric.name: metric for metric in run.tally.plan.metrics}
    gaps = {id(gap.row): gap for gap in gaps_in(run.tally, "checks", ("fail", "inconclusive"))}

    def whose(row: Record) -> str:
        gap = gaps[id(row)]
        names = [name for name in gap.place if name != "period"]
        return shown_name(gap.sides[0].name) + f" at {slice_title(row, names)}" * bool(names)

    def detail(row: Record) -> str:
        if row["metric"] not in metrics and row["value"] is not None:
            return f"The newest row is {row['value']:,.1f} days old."
        known = [name for name in slices if row[name] is not None]
        where = f"At {slice_title(row, known)}: " if known else ""
        if row["verdict"] == "undefined" or row["value"] is None:
            who = (
                f"{row['group_name']} ({row['attribute']})"
                if row["group_name"]
                else row["attribute"]
            )
            return f"{where}{who}: {row['verdict']}, {row['reason']}."
        why = f" Inconclusive: {row['reason']}." if row["verdict"] == "inconclusive" else ""
        return f"{sentence(gaps[id(row)])} {evidence(gaps[id(row)])}{why}"

    outcomes = []
    for each in checklist(spec):
        own = [r for r in rows if r["check_name"] == each.name and r["verdict"] != "reference"]
        own.sort(
            key=lambda r: (not r["offending"], VERDICTS.index(r["verdict"]), -(r["excess"] or 0))
        )
        counts = Counter(row["verdict"] for row in own)
        rule = f"a row newer than {each.max_age}"
        if not each.max_age:
            periods = sorted({row["period"] for row in own if row.get("period")})
            judged = (
                f"; {spec.period} of {' to '.join(dict.fromkeys([*periods[:1], *periods[-1:]]))}"
                * bool(periods)
            )
            pooled = f" and the {each.check.window - 1} before" * (
                each.check.window > 1 and bool(periods)
            )
            limit = f"; {tolerance(each.rules, map(metrics.__getitem__, each.metrics))}"
            tally = ", ".join(f"{counts[v]} {v}" for v in VERDICTS if counts[v])
            rule = f"{tally}{judged}{pooled}{limit}"
        details = [detail(row) for row in own if row["verdict"] != "pass"]
        offending, blocking = (any(row[name] for row in own) for name in ("offending", "blocking"))
        verdict = min(counts, key=VERDICTS.index)
        failing = [whose(row) for row in own if row["verdict"] == "fail" and id(row) in gaps]
        failing = list(dict.fromkeys(failing))
        outcomes.append(Outcome(each.name, verdict, offending, blocking, rule, details, failing))
    return outcomes


def conclusion(outcomes: list[Outcome], run: Run) -> str:
    counts = Counter(
        "blocking"
        if s.blocking
        else "warning"
        if s.offending
        else s.verdict.replace("pass", "passed")
        for s in outcomes
    )
    order = ("blocking", "warning", "undefined", "inconclusive", "passed")
    text = "Checks: " + ", ".join(f"{counts[kind]} {kind}" for kind in order if counts[kind]) + "."
    if any(outcome.verdict == "inconclusive" for outcome in outcomes):
        how = (
            "window: N" if run.tally.spec.period else "more rows, or window: N with time and period"
        )
        text += f" An inconclusive check lacks the evidence to decide: pool more with {how}."
    return text


def for_terminal(outcomes: list[Outcome], run: Run) -> str:
    out = Screen()
    out.line(f"Checks of {run.description}: {run.n_rows:,} rows", "bold")
    for outcome in outcomes:
        out.line()
        out.line(
            screen.plain(f"{outcome.name}: ", "bold")
            + screen.verdict(outcome.verdict, outcome.status)
        )
        out.hanging([(" ", outcome.rule), *(("-", d) for d in outcome.abridged())], gap=1)
    out.line()
    out.line(conclusion(outcomes, run))
    return out.text()


def as_markdown(outcomes: list[Outcome], run: Run) -> str:
    lines = ["| check | outcome | evidence |", "| --- | --- | --- |"]
    for outcome in outcomes:
        evidence = " ".join([outcome.rule + ".", *outcome.abridged()])
        cells = (outcome.name, outcome.status, evidence)
        lines.append("| " + " | ".join(map(markdown_cell, cells)) + " |")
    return "\n".join([*lines, "", conclusion(outcomes, run), ""])


def as_junit(outcomes: list[Outcome], error: str | None = None) -> str:
    """A test case for each check. One that neither passes nor blocks is skipped, not passed."""
    suite = ElementTree.Element("testsuite", name="fairsql")
    for outcome in outcomes:
        case = ElementTree.SubElement(
            suite, "testcase", classname="fairsql", name=visible(outcome.name)
        )
        if outcome.verdict != "pass":
            message = visible(f"{outcome.status}: {outcome.rule}")
            mark = ElementTree.SubElement(
                case, "failure" if outcome.blocking else "skipped", message=message
            )
            mark.text = "\n".join(map(visible, outcome.details))
    if error:
        case = ElementTree.SubElement(suite, "testcase", classname="fairsql", name="run")
        ElementTree.SubElement(case, "error", message=visible(error, keep="\n"))
    kinds = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {name: str(len(list(suite.iter(tag)))) for name, tag in kinds.items()}
    suite.attrib |= totals
    root = ElementTree.Element("testsuites", totals)
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
