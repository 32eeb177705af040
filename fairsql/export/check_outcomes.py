"""The outcome of each check: for a terminal, as Markdown, and as JUnit XML."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from xml.etree import ElementTree

from fairsql.export import screen
from fairsql.export.screen import Screen
from fairsql.export.summary import tolerance
from fairsql.export.text import markdown_cell, sentence, slice_title
from fairsql.metrics.criteria import VERDICTS
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec.checklist import checklist
from fairsql.sql.axes import slice_names
from fairsql.values import visible

_MOST_DETAILS = 6


@dataclass(frozen=True)
class Summary:
    """One check. Its verdict is the worst among its rows."""

    name: str
    verdict: str
    offending: bool
    blocking: bool
    rule: str
    details: list[str]

    @property
    def status(self) -> str:
        consequence = " (blocks)" if self.blocking else " (warns)" if self.offending else ""
        return (self.verdict.upper() if self.offending else self.verdict) + consequence

    @property
    def abridged(self) -> list[str]:
        more = len(self.details) - _MOST_DETAILS
        return self.details[:_MOST_DETAILS] + [f"And {more:,} more: see --format json."] * (
            more > 0
        )


def summarise(run: Run) -> list[Summary]:
    spec = run.tally.spec
    rows = run.tally.records("checks")
    slices = slice_names(spec)
    metrics = {metric.name: metric for metric in run.tally.plan.metrics}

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
        return where + sentence(row, metrics[row["metric"]]) + why

    summaries = []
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
        summaries.append(Summary(each.name, verdict, offending, blocking, rule, details))
    return summaries


def conclusion(summaries: list[Summary], run: Run) -> str:
    counts = Counter(
        "blocking"
        if s.blocking
        else "warning"
        if s.offending
        else s.verdict.replace("pass", "passed")
        for s in summaries
    )
    order = ("blocking", "warning", "undefined", "inconclusive", "passed")
    text = "Checks: " + ", ".join(f"{counts[kind]} {kind}" for kind in order if counts[kind]) + "."
    if any(summary.verdict == "inconclusive" for summary in summaries):
        how = (
            "window: N" if run.tally.spec.period else "more rows, or window: N with time and period"
        )
        text += f" An inconclusive check lacks the evidence to decide: pool more with {how}."
    return text


def for_terminal(summaries: list[Summary], run: Run) -> str:
    out = Screen()
    out.line(f"Checks of {run.description}: {run.n_rows:,} rows", "bold")
    for summary in summaries:
        out.line()
        out.line(
            screen.plain(f"{summary.name}: ", "bold")
            + screen.verdict(summary.verdict, summary.status)
        )
        out.hanging([(" ", summary.rule), *(("-", d) for d in summary.abridged)], gap=1)
    out.line()
    out.line(conclusion(summaries, run))
    return out.text()


def as_markdown(summaries: list[Summary], run: Run) -> str:
    lines = ["| check | outcome | evidence |", "| --- | --- | --- |"]
    for summary in summaries:
        evidence = " ".join([summary.rule + ".", *summary.abridged])
        cells = (summary.name, summary.status, evidence)
        lines.append("| " + " | ".join(map(markdown_cell, cells)) + " |")
    return "\n".join([*lines, "", conclusion(summaries, run), ""])


def as_junit(summaries: list[Summary], error: str | None = None) -> str:
    """A test case for each check. One that neither passes nor blocks is skipped, not passed."""
    suite = ElementTree.Element("testsuite", name="fairsql")
    for summary in summaries:
        case = ElementTree.SubElement(
            suite, "testcase", classname="fairsql", name=visible(summary.name)
        )
        if summary.verdict != "pass":
            message = visible(f"{summary.status}: {summary.rule}")
            mark = ElementTree.SubElement(
                case, "failure" if summary.blocking else "skipped", message=message
            )
            mark.text = "\n".join(map(visible, summary.details))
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
