"""Whether each later model narrows the first one's failing gaps, and what it costs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fairsql.errors import listing
from fairsql.export import sentences
from fairsql.export.findings import Finding, Findings, story
from fairsql.export.gap_changes import WORKING, Fate, GapChange, step
from fairsql.export.gaps import Gap
from fairsql.export.quantities import Quantities
from fairsql.export.sections import Item, Section
from fairsql.export.text import Key, opening, shown_name, slice_title
from fairsql.metrics import Higher, Metric, Scale
from fairsql.run.local_database import Record
from fairsql.spec import choice, models, resolve
from fairsql.sql.axes import cut_axis, slice_names, usual_cut
from fairsql.values import TOTAL

_MOST_GAPS, _MOST_NEW, _MOST_SLICES = 4, 2, 3
_NOW = {
    "fail": "It still fails.",
    "pass": "It now passes.",
    "inconclusive": "It is now inconclusive.",
    "reference": "The group is now the reference.",
}


def sections(findings: Findings) -> list[Section]:
    tally = findings.pooled
    if len(tally.spec.models) < 2:
        return []
    plan = tally.plan.with_utility()
    volume = resolve.declared_metrics(tally.spec).get("selection_rate")
    if volume and tally.spec.task == "binary" and not resolve.lacks(tally.spec, volume):
        plan = replace(plan, also=tuple({m.name: m for m in (*plan.also, volume)}.values()))
    rows = replace(tally, plan=plan).with_working("changes", WORKING)
    return [
        _Challenge(findings, name, rows, plan.also).section() for name in [*tally.spec.models][1:]
    ]


class _Challenge:
    """One later model against the first, each at one cut."""

    def __init__(
        self, findings: Findings, name: str, changes: list[Record], overall: tuple[Metric, ...]
    ) -> None:
        self._findings, self._name, self._overall = findings, name, overall
        self._spec = spec = findings.pooled.spec
        self._first, axis = models.first_name(spec), cut_axis(spec)
        self._cut_name = axis.name if axis else ""
        self._slices = [n for n in slice_names(spec) if n not in ("model", self._cut_name)]
        self._cuts = {
            each: usual_cut(spec, {"model": each}) for each in (self._first, name) if axis
        }
        if models.is_paired_by_cut(spec):
            theirs, own = (models.cuts(models.named(spec)[each]) for each in self._cuts)
            if shared := [cut for cut in theirs if cut in own]:
                self._cuts = dict.fromkeys(self._cuts, shared[len(shared) // 2])
        self._changes = {self._key(row): row for row in changes if self._is_of(name, row)}
        rows = findings.pooled.records("disparities")
        self._verdicts = {
            each: {self._key(row): row["verdict"] for row in rows if self._is_of(each, row)}
            for each in (self._first, name)
        }

    def _is_of(self, model: str, row: Record) -> bool:
        return row["model"] == model and row.get(self._cut_name) == self._cuts.get(model)

    def _key(self, row: Record) -> Key:
        return tuple(row[name] for name in (*self._slices, "group_key", "metric"))

    def _failing(self, model: str) -> list[Gap]:
        return [gap for gap in self._findings.failing if self._is_of(model, gap.row)]

    def section(self) -> Section:
        def titled(model: str) -> str:
            cut = self._cuts.get(model)
            at = f" at {slice_title({self._cut_name: cut}, [self._cut_name])}"
            return shown_name(model) + at * (cut is not None)

        title = f"From {titled(self._first)} to {titled(self._name)}"
        if period := self._findings.spec.period:
            title += f", over all {period}s"
        if not any(row["change"] is not None for row in self._changes.values()):
            why = next((f": {row['reason']}" for row in self._changes.values()), "")
            return Section(title, [Item(f"They can't be compared{why}.")])
        return Section(title, [*self._old_gaps(), *self._new_gaps(), *self._costs()])

    def _old_gaps(self) -> Iterator[Item]:
        failing = self._failing(self._first)
        ranked = self._findings.among(failing)
        yield from map(self._on_finding, ranked[:_MOST_GAPS])
        if not failing:
            yield Item(f"No comparison fails in {shown_name(self._first)}, so none is to narrow.")
        elif len(failing) > len(ranked[:_MOST_GAPS]):
            fates = Counter(self._change(gap).fate for gap in failing)
            counts = ", ".join(f"{fates[x]:,} {x.value[1]}" for x in Fate if fates[x])
            now = [self._verdicts[self._name].get(self._key(gap.row)) for gap in failing]
            yield Item(
                f"Of all {len(failing):,} comparisons that fail in {shown_name(self._first)}: "
                f"{counts}. Still failing: {now.count('fail'):,}."
            )

    def _new_gaps(self) -> Iterator[Item]:
        def subject(gap: Gap) -> Key:
            return story(gap), *self._key(gap.row)[:-2]

        known = set(map(subject, self._failing(self._first)))
        # Ranked with the others first, so that one which only follows from an old gap drops out.
        every = (gap for f in self._findings.among(self._failing(self._name)) for gap in f.gaps)
        ranked = self._findings.among([gap for gap in every if subject(gap) not in known])
        for lead in (finding.lead for finding in ranked[:_MOST_NEW]):
            was = str(self._verdicts[self._first].get(self._key(lead.row), "undefined"))
            said = {"pass": "it passes", "fail": "it fails the other way"}.get(was, f"it is {was}")
            said = "the group is the reference" if was == "reference" else said
            yield Item(
                f"A new fail. {sentences.sentence(lead)}",
                f"In {shown_name(self._first)} {said}. {self._change(lead).evidence()}".strip(),
            )
        if others := listing((sentences.mention(f.lead) for f in ranked[_MOST_NEW:]), 3):
            yield Item(f"Further new fails: {others}.")

    def _change(self, gap: Gap) -> GapChange:
        return GapChange(gap, self._changes.get(self._key(gap.row), {}))

    def _on_finding(self, finding: Finding) -> Item:
        gap, change = finding.lead, self._change(finding.lead)
        place = [name for name in self._slices if gap.row[name] != TOTAL]
        where = f"at {slice_title(gap.row, place)}, " * bool(place)
        own, other = gap.sides
        who, them = sentences.people(gap, own), sentences.people(gap, other, again=True)
        subject = f"the gap in {gap.metric.title} between {who} and {them}"
        if gap.metric.scale is Scale.VALUE:
            subject = f"the {gap.metric.title} of {who}"
        said = opening(f"{where}with {shown_name(self._name)}, {subject} {change.fate.value[0]}")
        if change.fate is Fate.UNKNOWN:
            return Item(f"{said}: {change.row.get('reason')}.")
        now = _NOW.get(self._verdicts[self._name].get(self._key(gap.row), ""), "")
        evidence = " ".join([change.evidence(), *self._alongside(finding)])
        return Item(f"{said}: {change.sizes()}. {now}".strip(), evidence)

    def _alongside(self, finding: Finding) -> Iterator[str]:
        """The same groups' other failing metrics, which may move the other way."""
        lead, titles = finding.lead, defaultdict(list)
        for gap in finding.gaps:
            if gap is not lead and self._key(gap.row)[:-1] == self._key(lead.row)[:-1]:
                titles[self._change(gap).fate].append(gap.metric.title)
        for fate, names in titles.items():
            yield opening(f"{fate.value[1]}: {listing(names, 3)}.")

    def _costs(self) -> Iterator[Item]:
        if choice.utility(self._spec) is None:
            yield Item("What it costs is not known. Give --label, or name a --utility.")
        totals = [row for row in self._changes.values() if row["attribute"] == TOTAL]
        for metric in self._overall:
            rows = [row for row in totals if row["metric"] == metric.name]
            rows = [row for row in rows if row.get("class") == TOTAL] or rows
            if len(rows) > _MOST_SLICES:
                # The worst for the later model.
                side = -1 if metric.higher is Higher.IS_WORSE else 1
                rows = sorted(rows, key=lambda row: side * (row["change"] or 0))[:1]
            yield from (Item(self._cost(metric, row)) for row in rows)

    def _cost(self, metric: Metric, row: Record) -> str:
        place = [name for name in self._slices if row[name] != TOTAL]
        over = f"over all rows{f' at {slice_title(row, place)}' * bool(place)}, the {metric.title}"
        if (utility := choice.utility(self._spec)) and utility.name == metric.name:
            over = f"what it costs: {over}"
        if row["change"] is None:
            return opening(f"{over} can't be compared: {row['reason']}.")
        units = Quantities(metric, step(row["change"], row["change_low"], row["change_high"]))
        bounds = units.interval(row["change_low"], row["change_high"])
        bounds += ", not paired" * (not row["paired"])
        return opening(
            f"{over} goes from {units.value(row['first_value'])} to {units.value(row['value'])}, "
            f"a change of {units.change(row['change'])} ({bounds})."
        )
