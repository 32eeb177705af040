"""Whether each later model narrows the first one's failing gaps, and whether it opens others."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fairsql.errors import listing
from fairsql.export import model_costs, sentences
from fairsql.export.finding import Finding
from fairsql.export.findings import Findings
from fairsql.export.gap_changes import WORKING, Fate, GapChange
from fairsql.export.gaps import Gap
from fairsql.export.reasons import in_plain_words
from fairsql.export.sections import Item, Section
from fairsql.export.text import (
    Key,
    capitalised,
    counted,
    place_at,
    series,
    shown_name,
    slice_title,
    title_of,
)
from fairsql.metrics import Scale
from fairsql.run.local_database import Record
from fairsql.values import TOTAL

_MOST_OLD, _MOST_NEW, _MOST_NAMES = 4, 2, 3
_NOW = {"fail": "It still fails", "pass": "It now passes"}
_BEFORE = {"fail": "it fails against another group", "pass": "it passes"}
_BEFORE["reference"] = "the group is the reference"
# A row of `changes` in two parts: its slice, and its other columns.
Placed = tuple[Record, Record]


def sections(findings: Findings) -> list[Section]:
    _, *later = findings.question.models.named or [None]
    if not later:
        return []
    results = model_costs.with_overall_metrics(findings.pooled)
    changes = results.with_working("changes", WORKING)
    return [_Challenge(findings, str(name), changes).section() for name in later]


def _doubt(gap: Gap) -> str:
    return "It may only follow a difference in need." if gap.ignores_direction else ""


class _Challenge:
    """One later model against the first, each at one cut."""

    def __init__(self, findings: Findings, name: str, changes: list[Placed]) -> None:
        self._findings, self._name = findings, name
        self._question = question = findings.pooled.question
        self._first, self._cut_axis = next(iter(question.models.named)), question.cut_axis
        self._axes = [
            axis for axis in question.axes if axis not in (question.model_axis, self._cut_axis)
        ]
        both = (self._first, name)
        self._cuts = {each: question.models.usual_cut(each) for each in both if self._cut_axis}
        if question.models.are_paired_by_cut:
            theirs, own = (question.models.named[each].cuts for each in both)
            if shared := [cut for cut in theirs if cut in own]:
                self._cuts = dict.fromkeys(both, shared[len(shared) // 2])
        self._changes = {
            (*self._place(place), row["group_key"], row["metric"]): row
            for place, row in changes
            if self._is_of(name, place)
        }
        rows = findings.pooled.records("disparities")
        self._before, self._now = (
            {self._key(row): row for row in rows if self._is_of(each, row)} for each in both
        )
        failing = [gap for gap in findings.failing if not gap.metric.is_of_the_data]
        self._old, later = ([g for g in failing if self._is_of(each, g.row)] for each in both)
        known = {(*self._key(gap.row), gap.row["reference_group"]) for gap in self._old}
        self._new = [g for g in later if (*self._key(g.row), g.row["reference_group"]) not in known]

    def _is_of(self, model: str, row: Record) -> bool:
        cut = row[self._cut_axis.name] if self._cut_axis else None
        return row["model"] == model and cut == self._cuts.get(model)

    def _place(self, row: Record) -> Key:
        return tuple(row[axis.name] for axis in self._axes)

    def _key(self, row: Record) -> Key:
        return *self._place(row), row["group_key"], row["metric"]

    def _where(self, place: Key) -> str:
        return slice_title({a: x for a, x in place_at(place, self._axes).items() if x != TOTAL})

    def section(self) -> Section:
        def titled(model: str) -> str:
            if not self._cut_axis or (cut := self._cuts.get(model)) is None:
                return shown_name(model)
            return f"{shown_name(model)} at {slice_title({self._cut_axis: cut})}"

        title = f"From {titled(self._first)} to {titled(self._name)}"
        title += sentences.conditions(self._findings.question)
        if not any(row["change"] is not None for row in self._changes.values()):
            why = next((row["reason"] for row in self._changes.values()), "there are no rows")
            advice = "" if why == in_plain_words(why) else capitalised(f"{why}.")
            item = Item(f"They can't be compared: {in_plain_words(why)}.", advice=advice)
            return Section(title, [item])
        other_rows = model_costs.on_other_rows(self._findings.pooled, [self._first, self._name])
        return Section(
            title, [*other_rows, *self._gaps(), *model_costs.items(self._question, self._totals())]
        )

    def _totals(self) -> list[tuple[str, Record]]:
        """The changes over all groups, and over all classes where a metric has that."""
        return [
            (self._where(tuple(place)), row)
            for (*place, group, metric), row in self._changes.items()
            if group == TOTAL and self._changes.get((*place[:-1], TOTAL, TOTAL, metric), row) is row
        ]

    def _told(self, gaps: list[Gap]) -> list[Finding]:
        """The findings, worst first. Each slice has its own, as a gap may narrow in only some."""
        by_place = defaultdict(list)
        for gap in gaps:
            by_place[self._place(gap.row)].append(gap)
        findings = (finding for own in by_place.values() for finding in self._findings.among(own))
        worse = (Fate.WIDENS, Fate.REVERSES)
        return sorted(
            findings, key=lambda f: (f.is_secondary, self._change(f.lead).fate not in worse, f.rank)
        )

    def _gaps(self) -> Iterator[Item]:
        old, new = self._told(self._old)[:_MOST_OLD], self._told(self._new)
        yield from map(self._on_old, old)
        if not self._old:
            yield self._without_old_gaps()
        yield from map(self._on_new, new[:_MOST_NEW])
        if others := listing((sentences.mention(f.lead) for f in new[_MOST_NEW:]), _MOST_NAMES):
            yield Item(f"There are further new fails for {others}.")
        if self._old and len(self._old) + len(self._new) > len(old) + len(new[:_MOST_NEW]):
            yield Item(self._in_all(), is_detail=True)

    def _without_old_gaps(self) -> Item:
        """It counts the comparisons at the first model's cut, and no others."""
        shared = {m.name for m in self._findings.pooled.metrics if m.is_of_the_data}
        own = (row | {"n": 1} for row in self._before.values() if row["metric"] not in shared)
        counts = replace(
            self._findings.counts, rows=[r for r in own if r["verdict"] != "reference"]
        )
        return Item(counts.no_gap(f" in {shown_name(self._first)}"), advice=counts.advice)

    def _in_all(self) -> str:
        fates = Counter(self._change(gap).fate for gap in self._old)
        now = Counter(self._verdict_now(gap) for gap in self._old)
        changes = series((f"{x.value[1]} in {fates[x]:,}" for x in Fate if fates[x]), len(Fate))
        verdicts = series((f"{verdict} in {n:,}" for verdict, n in now.most_common()), len(now))
        return (
            f"In {shown_name(self._first)}, {counted(len(self._old), 'comparison')} failed. With "
            f"{shown_name(self._name)}, the gap is {changes}, and the verdict is {verdicts}. It "
            f"has {counted(len(self._new), 'new fail')}."
        )

    def _verdict_now(self, gap: Gap) -> str:
        return str(self._now.get(self._key(gap.row), {}).get("verdict", "undefined"))

    def _change(self, gap: Gap) -> GapChange:
        """The gap's change. Its row is empty if the first model had another reference."""
        row = self._changes.get(self._key(gap.row), {})
        return GapChange(
            gap, row if row.get("reference_group") == gap.row["reference_group"] else {}
        )

    def _on_old(self, finding: Finding) -> Item:
        gap, change = finding.lead, self._change(finding.lead)
        where, (own, other) = self._where(self._place(gap.row)), gap.sides
        who, them = sentences.people(gap, own), sentences.people(gap, other, again=True)
        subject = f"the gap in {gap.metric.title} between {who} and {them}"
        if gap.metric.scale is Scale.VALUE:
            subject = f"the {gap.metric.title} of {who}"
        text = f"with {shown_name(self._name)}, {subject} {change.fate.value[0]}"
        text = capitalised(f"at {where}, {text}" if where else text)
        if change.fate is Fate.UNKNOWN:
            return Item(f"{text}: {in_plain_words(change.why_unknown)}.")
        verdict, row = self._verdict_now(gap), self._now[self._key(gap.row)]
        now = _NOW.get(verdict, f"It is now {verdict}")
        if row["reference_group"] != gap.row["reference_group"]:
            now = f"The reference is now {title_of(row, 'reference_group')}"
            now += f", against which the verdict is {verdict}" if verdict != "reference" else ""
        evidence = " ".join([change.evidence(), *self._alongside(finding)])
        return Item(f"{text}: {change.sizes()}. {now}.", evidence, _doubt(gap))

    def _on_new(self, finding: Finding) -> Item:
        gap, change = finding.lead, self._change(finding.lead)
        was = self._before.get(self._key(gap.row), {"verdict": "undefined"})
        text = _BEFORE.get(was["verdict"], f"it is {was['verdict']}")
        if was.get("reference_group") not in (None, gap.row["reference_group"]):
            text = f"the reference is {title_of(was, 'reference_group')}"
        others = [other.metric.title for other in self._of_the_same_groups(finding)]
        also = f"It also newly fails in the {series(others, _MOST_NAMES)}." if others else ""
        evidence = filter(None, [f"In {shown_name(self._first)} {text}.", change.evidence(), also])
        return Item(f"This fail is new. {sentences.sentence(gap)}", " ".join(evidence), _doubt(gap))

    def _of_the_same_groups(self, finding: Finding) -> list[Gap]:
        lead = finding.lead
        return [
            g for g in finding.gaps if g is not lead and g.row["group_key"] == lead.row["group_key"]
        ]

    def _alongside(self, finding: Finding) -> Iterator[str]:
        """The same groups' other failing metrics, which may move the other way."""
        titles = defaultdict(list)
        for gap in self._of_the_same_groups(finding):
            titles[self._change(gap).fate].append(gap.metric.title)
        for fate, names in titles.items():
            yield f"The gap is {fate.value[1]} in the {series(names, _MOST_NAMES)}."
