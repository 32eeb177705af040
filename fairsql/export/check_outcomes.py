"""The outcome of each check: for a terminal and as Markdown."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from fairsql.errors import listing
from fairsql.export import screen
from fairsql.export.alerts import age, alert, is_accepted_loss, is_lost, next_step, ongoing
from fairsql.export.gaps import gaps_in
from fairsql.export.reasons import in_plain_words
from fairsql.export.screen import Screen
from fairsql.export.settings import check_tolerance
from fairsql.export.text import (
    capitalised,
    grouped,
    markdown_cell,
    markdown_row,
    place_of,
    slice_title,
    title_of,
)
from fairsql.metrics.criteria import VERDICTS
from fairsql.plan import Question
from fairsql.plan.reasons import ASSUMPTION, NO_CHANGE
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec.checklist import NamedCheck

_MOST_DETAILS, _MOST_NAMES = 6, 3


@dataclass(frozen=True)
class CheckOutcome:
    """One check. Its verdict is the worst among its rows."""

    name: str
    verdict: str
    offending: bool
    blocking: bool
    # Whether it would block, if not only new alerts did.
    is_ongoing: bool
    rule: str
    details: list[str]
    # What to do about each of those, or nothing.
    next_steps: list[str]
    # The groups of its failing rows, each with its slice.
    failing: list[str]
    is_new: bool
    # Whether it is inconclusive only because no change from its baseline is shown.
    shows_no_change: bool
    note: str | None
    # Why its fails may be chance, with what to do about that.
    caution: str = ""

    @property
    def status(self) -> str:
        if self.offending:
            effect = "blocks" if self.blocking else "ongoing" if self.is_ongoing else "warns"
            return f"{self.verdict.upper()} ({effect})"
        return (
            NO_CHANGE if self.shows_no_change else self.verdict.replace("fail", "fail (accepted)")
        )

    @property
    def is_settled(self) -> bool:
        """Whether it has nothing to report."""
        return self.verdict == "pass" or self.shows_no_change

    def as_record(self, *, is_monitored: bool) -> Record:
        known = {"check_name": self.name, "verdict": self.verdict, "blocking": self.blocking}
        alerts = {"new": self.is_new, "alerts": self.abridged(len(self.details))}
        return known | alerts if is_monitored else known

    @property
    def for_whom(self) -> str:
        return f", for {listing(self.failing, _MOST_NAMES)}" if self.failing else ""

    def abridged(self, most: int = _MOST_DETAILS, *, advises: bool = True) -> list[str]:
        more, told = len(self.details) - most, self.details
        if advises:
            told = [" ".join(pair).rstrip() for pair in zip(told, self.next_steps, strict=True)]
        else:
            told = [*map(in_plain_words, told)]
        pointer = f"There are {more:,} more."
        pointer += " To see them, run fairsql check --format json." if advises else ""
        noted = [f"Note: {self.note}"] if self.note and self.offending else []
        noted += [self.caution] if self.caution and advises else []
        return ([*told[:most], pointer] if more > 0 else told) + noted


def summarise(run: Run) -> list[CheckOutcome]:
    """The outcome of each check, in the spec's order."""
    question, rows = run.results.question, grouped(run.results.checks, ["check_name"])
    gaps = {id(gap.row): gap for gap in gaps_in(run.results, "checks", ("fail", "inconclusive"))}

    def whose(row: Record) -> str:
        gap = gaps.get(id(row))
        axes = (axis for axis in question.axes if axis != question.period_axis)
        place = gap.undated_place if gap else place_of(row, axes)
        who = gap.name_of(gap.sides[0]) if gap else title_of(row)
        return f"{who} at {slice_title(place)}" if place else who

    outcomes, told_before = [], ongoing(run)
    for each in question.checklist.required():
        own = [row for row in rows[each.name,] if row["verdict"] != "reference"]
        latest = max(_periods(question, own), default=None)
        known = told_before.intersection(map(id, own))
        blocking = {id(row) for row in own if row["blocking"]} - known
        ages = {id(row): age(question, row, latest) for row in own}
        if run.blocked_before is not None:
            ages |= dict.fromkeys(blocking, "new") | dict.fromkeys(known, "ongoing")
        own.sort(key=lambda row: (not row["offending"], ages[id(row)] != "new", *_severity(row)))
        told = [row for row in own if row["verdict"] != "pass" and row["reason"] != NO_CHANGE]
        told = _whole_slices_once(question, told, rows[each.name,])
        failing = [whose(row) for row in own if row["verdict"] == "fail" and not each.expectation]
        # The verdict comes from the offending rows, if any, so that an accepted fail can't mask
        # them.
        standing = [row for row in own if not is_accepted_loss(question, row)]
        decisive = [row for row in own if row["offending"]] or standing or own
        outcome = CheckOutcome(
            each.name,
            verdict=min((row["verdict"] for row in decisive), key=VERDICTS.index),
            offending=any(row["offending"] for row in own),
            blocking=bool(blocking),
            is_ongoing=bool(known and not blocking),
            rule=each.expectation.wanted if each.expectation else _rule(run, each, own),
            details=[
                alert(
                    question,
                    each,
                    row,
                    gaps.get(id(row)),
                    ages.get(id(row)) or age(question, row, latest),
                )
                for row in told
            ],
            next_steps=[next_step(question, each, row) for row in told],
            failing=list(dict.fromkeys(failing)),
            is_new=any(row["offending"] and ages[id(row)] == "new" for row in own),
            shows_no_change=all(is_accepted_loss(question, row) for row in told)
            and any(row["reason"] == NO_CHANGE for row in own),
            note=each.check.note,
            caution=capitalised(str(run.on_repeats)) if failing and run.on_repeats else "",
        )
        outcomes.append(outcome)
    return outcomes


def _whole_slices_once(question: Question, told: list[Record], rows: list[Record]) -> list[Record]:
    """Where all of a slice's groups are lost alike, one row without a group stands for them."""
    alike = ("reason", "failing_since", "offending", "accepted_until")
    slices, found = grouped(rows, question.slice_names), {}
    for row in told:
        key = tuple(row[name] for name in question.slice_names)
        states = {tuple(each.get(name) for name in alike) for each in slices[key]}
        if question.per and is_lost(row) and len(states) == 1 and not row.get("accepted_until"):
            found[key] = row | {"attribute": "every group", "group_name": None, "group_key": None}
        else:
            found[id(row),] = row
    return list(found.values())


def _periods(question: Question, rows: list[Record]) -> set[str]:
    return {row["period"] for row in rows if row["period"]} if question.period else set()


def _severity(row: Record) -> tuple[float, float]:
    return VERDICTS.index(row["verdict"]), -(row["excess"] or 0)


def _rule(run: Run, each: NamedCheck, rows: list[Record]) -> str:
    counts = Counter(row["verdict"] for row in rows if row["reason"] != NO_CHANGE)
    verdicts = [f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]]
    if n_unchanged := len(rows) - counts.total():
        verdicts.append(f"{n_unchanged} with {NO_CHANGE}")
    parts = [", ".join(verdicts)]
    if periods := sorted(_periods(run.results.question, rows)):
        days = " to ".join(dict.fromkeys([periods[0], periods[-1]]))
        pooled = f" and the {each.window - 1} before" if each.window > 1 else ""
        parts.append(f"{run.results.question.period} of {days}{pooled}")
    question = run.results.question
    if (own := question.like_for_like) and any(m.name in each.metrics for m in own.metrics):
        parts.append(own.method)
    if any(map(question.membership.is_estimated, each.attributes)):
        parts.append(ASSUMPTION)
    return "; ".join([*parts, check_tolerance(each)])


def _new_first(outcomes: list[CheckOutcome]) -> list[CheckOutcome]:
    return sorted(outcomes, key=lambda each: (not each.is_new, each.is_new and not each.blocking))


def counted(outcomes: list[CheckOutcome]) -> str:
    """How many checks came to each end."""

    def kind(each: CheckOutcome) -> str:
        if each.offending:
            return "blocking" if each.blocking else "ongoing" if each.is_ongoing else "warning"
        named = {"pass": "passed", "fail": "accepted"}.get(each.verdict, each.verdict)
        return f"with {NO_CHANGE}" if each.shows_no_change else named

    counts = Counter(map(kind, outcomes))
    order = (
        "blocking",
        "ongoing",
        "warning",
        "accepted",
        "undefined",
        "inconclusive",
        f"with {NO_CHANGE}",
    )
    return ", ".join(f"{counts[k]} {k}" for k in (*order, "passed") if counts[k])


def conclusion(outcomes: list[CheckOutcome], run: Run) -> str:
    text = f"Checks: {counted(outcomes)}."
    if new := [each.name for each in _new_first(outcomes) if each.is_new]:
        text += f" New: {listing(new, _MOST_NAMES)}."
    if any(each.verdict == "inconclusive" and not each.shows_no_change for each in outcomes):
        how = "pool more with window: N"
        if run.results.question.like_for_like:
            how = "give it more rows that can be compared"
        elif run.results.question.membership.estimated:
            how = "give it more rows, or probabilities that tell the groups apart better"
        elif not run.results.question.period:
            how = "give it more rows, or pool periods with time, period and window: N"
        text += f" An inconclusive check lacks the evidence to decide: {how}."
    return text


def show(out: Screen, outcomes: list[CheckOutcome], prefix: str = "") -> None:
    for outcome in _new_first(outcomes):
        out.line()
        out.line(
            screen.plain(f"{prefix}{outcome.name}: ", "bold")
            + screen.verdict(outcome.verdict, outcome.status)
        )
        out.hanging([(" ", outcome.rule), *(("-", d) for d in outcome.abridged())], gap=1)


def for_terminal(outcomes: list[CheckOutcome], run: Run) -> str:
    out = Screen()
    out.line(f"Checks of {run.subject}", "bold")
    show(out, outcomes)
    out.line()
    out.line(conclusion(outcomes, run))
    return out.text()


def markdown_table(outcomes: list[CheckOutcome]) -> list[str]:
    lines = ["| check | outcome | evidence |", "| --- | --- | --- |"]
    for outcome in _new_first(outcomes):
        evidence = " ".join([outcome.rule + ".", *outcome.abridged()])
        cells = (outcome.name, outcome.status, evidence)
        lines.append(markdown_row(map(markdown_cell, cells)))
    return lines


def as_markdown(outcomes: list[CheckOutcome], run: Run) -> str:
    name = [f"Audit: {markdown_cell(run.spec.name)}.", ""] if run.spec.name else []
    return "\n".join([*markdown_table(outcomes), "", *name, conclusion(outcomes, run), ""])
