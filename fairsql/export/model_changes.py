"""Whether each later model narrows the first one's failing gaps, and what it costs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fairsql.errors import listing
from fairsql.export import sentences
from fairsql.export.findings import Finding, Findings, story
from fairsql.export.gaps import Gap
from fairsql.export.quantities import Quantities
from fairsql.export.sections import Item, Section
from fairsql.export.text import Key, decimals, opening, shown_name, slice_title
from fairsql.metrics import Higher, Metric, Scale
from fairsql.run.local_database import Record
from fairsql.spec import choice, models, resolve
from fairsql.sql.axes import cut_axis, slice_names, usual_cut
from fairsql.values import TOTAL

_MOST_GAPS, _MOST_NEW, _MOST_SLICES = 4, 2, 3
# What becomes of a gap, as a verb and as an adjective.
_NARROWS, _WIDENS = ("narrows", "narrower"), ("widens", "wider")
_REVERSES, _UNCLEAR = ("reverses", "reversed"), ("shows no clear change", "not clearly changed")
_UNKNOWN = ("can't be compared", "not comparable")
_NOW = {
    "fail": "It still fails.",
    "pass": "It now passes.",
    "inconclusive": "It is now inconclusive.",
    "reference": "The group is now the reference.",
}
_WORKING = ("reference_value", "first_reference_value", "difference", "first_difference")


def sections(findings: Findings) -> list[Section]:
    tally = findings.pooled
    if len(tally.spec.models) < 2:
        return []
    plan = tally.plan.with_utility()
    volume = resolve.declared_metrics(tally.spec).get("selection_rate")
    if volume and tally.spec.task == "binary" and not resolve.lacks(tally.spec, volume):
        plan = replace(plan, also=tuple({m.name: m for m in (*plan.also, volume)}.values()))
    rows = replace(tally, plan=plan).with_working("changes", _WORKING)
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
            outcomes = Counter(map(self._outcome, failing))
            order = (_NARROWS, _REVERSES, _WIDENS, _UNCLEAR, _UNKNOWN)
            counts = ", ".join(f"{outcomes[x]:,} {x[1]}" for x in order if outcomes[x])
            now = [self._verdicts[self._name].get(self._key(gap.row)) for gap in failing]
            yield Item(
                f"Of all {len(failing):,} comparisons that fail in {shown_name(self._first)}: "
                f"{counts}. Still failing: {now.count('fail'):,}."
            )

    def _new_gaps(self) -> Iterator[Item]:
        def subject(gap: Gap) -> Key:
            return story(gap), *self._key(gap.row)[:-2]

        known = set(map(subject, self._failing(self._first)))
        every = self._findings.among(self._failing(self._name))
        new = [[gap for gap in f.gaps if subject(gap) not in known] for f in every]
        ranked = self._findings.among([gap for gaps in new for gap in gaps])
        for lead in (finding.lead for finding in ranked[:_MOST_NEW]):
            was = str(self._verdicts[self._first].get(self._key(lead.row), "undefined"))
            said = {"pass": "it passes", "fail": "it fails the other way"}.get(was, f"it is {was}")
            said = "the group is the reference" if was == "reference" else said
            yield Item(
                f"A new fail. {sentences.sentence(lead)}",
                f"In {shown_name(self._first)} {said}. {self._evidence(lead)}".strip(),
            )
        if others := listing((sentences.mention(f.lead) for f in ranked[_MOST_NEW:]), 3):
            yield Item(f"Further new fails: {others}.")

    def _column(self, gap: Gap) -> str:
        """The change that says whether it narrows, on the scale on which it is judged."""
        row = self._changes[self._key(gap.row)]
        if gap.metric.scale is Scale.VALUE:
            return "change"
        has_ratio = None not in (row["ratio_change_low"], row["ratio_change_high"])
        return (
            "ratio_change" if gap.limits[0].column == "ratio" and has_ratio else "difference_change"
        )

    def _outcome(self, gap: Gap) -> tuple[str, str]:
        row = self._changes.get(self._key(gap.row))
        if not row or row[column := self._column(gap)] is None:
            return _UNKNOWN
        ends = ("_low", "_high") if self._spec.decide_by == "interval" else ("", "")
        low, high = (row[column + end] for end in ends)
        if low is None or high is None or (low <= 1e-12 and high >= -1e-12):
            return _UNCLEAR
        before = 1 if column == "change" else row["first_difference"]
        if column != "change" and before * row["difference"] < 0:
            return _REVERSES
        return _NARROWS if before * row[column] < 0 else _WIDENS

    def _on_finding(self, finding: Finding) -> Item:
        gap, outcome = finding.lead, self._outcome(finding.lead)
        place = [name for name in self._slices if gap.row[name] != TOTAL]
        where = f"At {slice_title(gap.row, place)}, " * bool(place)
        own, other = gap.sides
        whom = (
            f"between {sentences.people(gap, own)} and {sentences.people(gap, other, again=True)}"
        )
        subject = f"the gap in {gap.metric.title} {whom}"
        if gap.metric.scale is Scale.VALUE:
            subject = f"the {gap.metric.title} of {sentences.people(gap, own)}"
        said = opening(f"{where}with {shown_name(self._name)}, {subject} {outcome[0]}")
        if outcome == _UNKNOWN:
            return Item(f"{said}: {self._changes.get(self._key(gap.row), {}).get('reason')}.")
        now = _NOW.get(self._verdicts[self._name].get(self._key(gap.row), ""), "")
        return Item(
            f"{said}: {self._sizes(gap)}. {now}".strip(),
            " ".join([self._evidence(gap), *self._alongside(finding)]),
        )

    def _values(self, gap: Gap) -> list[tuple[float, float]]:
        """Each side's values in the two models, in the order in which the gap is told."""
        row = self._changes[self._key(gap.row)]
        sides = [(row[f"first_{name}"], row[name]) for name in ("value", "reference_value")]
        return sides[::-1] if gap.is_turned else sides

    def _sizes(self, gap: Gap) -> str:
        row, column = self._changes[self._key(gap.row)], self._column(gap)
        units = Quantities(gap.metric, _step(row, column))
        if column == "change":
            return f"from {units.value(row['first_value'])} to {units.value(row['value'])}"
        pairs = list(zip(*self._values(gap), strict=True))
        if column == "ratio_change" and all(other for _, other in pairs):
            before, after = (own / other for own, other in pairs)
            return f"from a ratio of {before:.2f} to {after:.2f}"
        before, after = (own - other for own, other in pairs)
        units = Quantities(gap.metric, _step(row, "difference_change"))
        return f"from {units.signed(before)} to {units.change(after)}"

    def _evidence(self, gap: Gap) -> str:
        row = self._changes.get(self._key(gap.row))
        if not row or row[column := self._column(gap)] is None:
            return ""
        ends = [row[column + end] for end in ("_low", "_high")]
        units, kind = (
            Quantities(gap.metric, _step(row, column)),
            "paired" if row["paired"] else "not paired",
        )
        group, reference = shown_name(row["group_name"]), shown_name(str(row["reference_group"]))
        change = f"{units.change(row[column])} ({units.interval(*ends)}, {kind})"
        if column == "change":
            return f"It changes by {change}."
        what = f"{group} less {reference}"
        if column == "ratio_change":
            form = f"+z.{min(max(decimals(_step(row, column)) - 1, 2), 6)}f"
            what = f"The ratio of {group} to {reference}"
            change = f"{row[column]:{form}} ({ends[0]:{form}} to {ends[1]:{form}}, {kind})"
        units = Quantities(gap.metric, _step(row, "difference_change"))
        own, other = (
            f"from {units.value(row[f'first_{name}'])} to {units.value(row[name])}"
            for name in ("value", "reference_value")
        )
        return f"{group} goes {own}, and {reference} {other}. {what} changes by {change}."

    def _alongside(self, finding: Finding) -> Iterator[str]:
        """The same groups' other failing metrics, which may move the other way."""
        lead, titles = finding.lead, defaultdict(list)
        for gap in finding.gaps:
            if gap is not lead and self._key(gap.row)[:-1] == self._key(lead.row)[:-1]:
                titles[self._outcome(gap)].append(gap.metric.title)
        for outcome, names in titles.items():
            yield opening(f"{outcome[1]}: {listing(names, 3)}.")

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
        if metric == choice.utility(self._spec):
            over = f"what it costs: {over}"
        if row["change"] is None:
            return opening(f"{over} can't be compared: {row['reason']}.")
        units = Quantities(metric, _step(row, "change"))
        bounds = units.interval(row["change_low"], row["change_high"])
        bounds += ", not paired" * (not row["paired"])
        return opening(
            f"{over} goes from {units.value(row['first_value'])} to {units.value(row['value'])}, "
            f"a change of {units.change(row['change'])} ({bounds})."
        )


def _step(row: Record, column: str) -> float:
    """About the least that can be told apart."""
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return float(abs(row[column] or 0) if low is None or high is None else (high - low) / 2)
