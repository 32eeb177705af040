"""The checks of many specs at a glance: a row for each, and then what needs attention."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairsql.export import check_outcomes, formats, screen
from fairsql.export.check_outcomes import CheckOutcome
from fairsql.export.screen import Screen
from fairsql.export.text import markdown_cell, markdown_row
from fairsql.run import Run
from fairsql.run.local_database import Record

# How an audit can end, the worst first, each with the verdict whose colour it takes.
_ENDS = {
    "broken": "undefined",
    "blocking": "fail",
    "ongoing": "inconclusive",
    "warning": "inconclusive",
    "undecided": "inconclusive",
    "accepted": "inconclusive",
    "passed": "pass",
}
# The files that were not run, each with what it lacks.
Defaults = Mapping[Path, str]


@dataclass(frozen=True)
class CheckedSpec:
    """What is kept of one spec's run, or the error that stopped it."""

    name: str | None
    error: str | None
    exit_code: int
    outcomes: list[CheckOutcome] = field(default_factory=list)
    is_monitored: bool = False
    notes: list[str] = field(default_factory=list)
    path: str | None = None

    @classmethod
    def of(cls, run: Run, outcomes: list[CheckOutcome], exit_code: int) -> CheckedSpec:
        is_monitored = bool(run.results.question.period) or run.blocked_before is not None
        return cls(run.spec.name, None, exit_code, outcomes, is_monitored, run.problems + run.notes)

    @property
    def summary(self) -> list[Record]:
        return [each.as_record(is_monitored=self.is_monitored) for each in self.outcomes]

    @property
    def offending(self) -> list[CheckOutcome]:
        return [each for each in self.outcomes if each.offending]

    @property
    def end(self) -> str:
        unsettled = [each for each in self.outcomes if not each.is_settled]
        holds = {
            "broken": self.error,
            "blocking": any(each.blocking for each in unsettled),
            "ongoing": any(each.is_ongoing for each in unsettled),
            "warning": self.offending,
            "undecided": any(each.verdict != "fail" for each in unsettled),
            "accepted": unsettled,
        }
        return next((end for end, is_so in holds.items() if is_so), "passed")


def _worst_first(checked: list[CheckedSpec]) -> list[CheckedSpec]:
    return sorted(checked, key=lambda each: list(_ENDS).index(each.end))


def _conclusion(checked: list[CheckedSpec], defaults: Defaults) -> list[str]:
    counts = Counter(each.end for each in _worst_first(checked))
    lines = [f"Not run: {path}, which others extend, {why}." for path, why in defaults.items()]
    return [*lines, f"Audits: {', '.join(f'{n} {end}' for end, n in counts.items())}."]


def for_terminal(checked: list[CheckedSpec], defaults: Defaults) -> str:
    out, checked = Screen(), _worst_first(checked)
    rows = (
        (
            str(each.name),
            screen.verdict(_ENDS[each.end], each.end),
            check_outcomes.counted(each.outcomes),
        )
        for each in checked
    )
    out.table(["audit", "outcome", "checks"], rows)
    for each in checked:
        if each.error:
            out.heading(f"{each.name}: error")
            out.hanging(((" ", line) for line in each.error.splitlines()), gap=1)
        check_outcomes.show(out, each.offending, f"{each.name}, ")
    out.line()
    for line in _conclusion(checked, defaults):
        out.line(line)
    return out.text()


def as_markdown(checked: list[CheckedSpec], defaults: Defaults) -> str:
    checked, lines = _worst_first(checked), ["| audit | outcome | checks |", "| --- | --- | --- |"]
    for each in checked:
        cells = str(each.name), each.end, each.error or check_outcomes.counted(each.outcomes)
        lines.append(markdown_row(map(markdown_cell, cells)))
    for each in (each for each in checked if each.offending):
        table = check_outcomes.markdown_table(each.offending)
        lines += ["", f"### {markdown_cell(str(each.name))}", "", *table]
    ending = (f"\n{markdown_cell(line)}" for line in _conclusion(checked, defaults))
    return "\n".join([*lines, *ending, ""])


def as_json(checked: list[CheckedSpec], defaults: Defaults) -> str:
    audits = [
        {"name": each.name, "spec": each.path, "outcome": each.end, "exit_code": each.exit_code}
        | {"error": each.error, "summary": each.summary, "notes": each.notes}
        for each in checked
    ]
    return formats.json_text({"audits": audits, "not_run": [*map(str, defaults)]})
