"""An audit's summary, which the terminal, the notebook, the report and `summary()` all show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

from fairsql.errors import SpecError, listing
from fairsql.export import check_outcomes, choices, model_changes, raw_gaps, sentences, tradeoffs
from fairsql.export.finding import Finding, is_secondary
from fairsql.export.findings import Findings
from fairsql.export.sections import Item, Section
from fairsql.export.settings import on_repeats, settings
from fairsql.export.standings import Standing, standings
from fairsql.export.text import MAY_HIDE_A_GAP, markdown_cell
from fairsql.run import Run
from fairsql.spec.direction import ASK, ask_better
from fairsql.values import visible

_MOST_MAIN, _MOST_LESSER, _MOST_NAMES = 3, 2, 3
# For each format: how text is escaped, and the markup for a title, a heading and a finding.
_FORMS: dict[str, tuple[Callable[[str], str], str, str, str]] = {
    "text": (visible, "", "", ""),
    "markdown": (markdown_cell, "## ", "### ", "**"),
}


class Summary:
    def __init__(self, run: Run) -> None:
        self.run, self.question = run, run.results.question
        has_checks = bool(self.question.checklist.runnable)
        self.outcomes = check_outcomes.summarise(run) if has_checks else []
        self.findings = Findings(run.results, with_checks=has_checks)

    @property
    def title(self) -> str:
        return f"Audit of {self.run.subject}"

    @cached_property
    def gaps(self) -> list[Section]:
        """The sections on gaps. The first is always there, even if only to say there are none."""
        question, ranked = self.question, self.findings.ranked
        main = [finding for finding in ranked if not finding.is_secondary]
        lesser = [finding for finding in ranked if finding.is_secondary]
        if all(map(is_secondary, self.run.results.metrics)):
            main, lesser = lesser, []
        title = "Largest proven gaps" if question.rules.decide_by == "interval" else "Largest gaps"
        has_own_sides = question.amounts or not question.direction.can_have_favourable
        has_sides = question.direction.favourable or (main and has_own_sides)
        if has_sides and all(finding.lead.has_side for finding in main[:_MOST_MAIN]):
            title = "Who is worse off"
        if question.period and not any(f.lead.period for f in main[:_MOST_MAIN]):
            title += f", over all {question.period}s"
        items = self._items(main, _MOST_MAIN) or [Item(self._nothing(lesser))]
        if self.run.results.has_hidden_groups:
            # If nothing was found, this caution comes first, so that the summary does not open as
            # if the audit were clean.
            items.insert(len(items) if main else 0, Item(MAY_HIDE_A_GAP))
        first = Section(title, items)
        if not lesser:
            return [first]
        return [first, Section("Other gaps", self._items(lesser, _MOST_LESSER))]

    @cached_property
    def choices(self) -> list[choices.Choices]:
        return choices.worth_telling(self.findings.pooled)

    @cached_property
    def answers(self) -> list[Section]:
        """The gaps, what accounts for them, and which model or cut would narrow them."""
        return [
            *self.gaps,
            *raw_gaps.sections(self.findings),
            *model_changes.sections(self.findings),
            *choices.sections(self.choices, self.question),
        ]

    def _items(self, findings: list[Finding], most: int) -> list[Item]:
        dated = self.run.results.distinct("period") if self.question.period else []
        n_periods = sum(period is not None for (period,) in dated)
        items = []
        for finding in findings[:most]:
            gap = finding.lead
            chance = sentences.among_many(gap, is_largest=self.findings.is_largest(gap))
            extent = finding.extent(self.question, n_periods)
            evidence = filter(None, [chance, sentences.evidence(gap), *extent])
            items.append(Item(sentences.sentence(gap), " ".join(evidence)))
        names = (sentences.mention(finding.lead) for finding in findings[most:])
        if others := listing(names, _MOST_NAMES):
            items.append(Item(f"Further gaps: {others}."))
        return items

    def _nothing(self, lesser: list[Finding]) -> str:
        reasons = Counter(row["reason"] for row in self.findings.pooled.with_verdicts("undefined"))
        if not self.findings.pooled.compares_groups():
            why = "".join(
                f" The commonest reason: {reason}." for reason, _ in reasons.most_common(1)
            )
            return f"No group could be compared with another.{why}"
        what = "gap but those below" if lesser else "gap"
        among = (
            ", among the groups that are not hidden" if self.run.results.has_hidden_groups else ""
        )
        what = f"adverse {what}" if self.question.rules.adverse_only else what
        text = f"No {what} is shown to lie beyond the tolerance{among}."
        text += " An inconclusive one may still."
        for reason, _ in reasons.most_common(1):
            n = reasons.total()
            text += f" {n:,} comparison{'s' if n > 1 else ''} could not be made"
            text += f"{', most often because' if len(reasons) > 1 else ''}: {reason}."
        return text

    def standings(self) -> list[Standing]:
        """Each criterion, over all periods."""
        shared = {gap.row["group_key"] for gap in self.findings.shared_errors}
        return list(standings(self.findings.pooled, shared))

    @property
    def checks(self) -> list[Section]:
        items = [Item(f"{each.name}: {each.status}{each.for_whom}") for each in self.outcomes]
        return [Section("Checks", items)] if items else []

    @property
    def notes(self) -> Section:
        return Section("Notes", [Item(note) for note in (*self.remarks, *self.run.notes)])

    @cached_property
    def remarks(self) -> list[str]:
        return list(self._remarks())

    def _remarks(self) -> Iterator[str]:
        if self.findings.ranked:
            level = f"{self.question.rules.confidence * 100:g}%"
            leads = (finding.lead for finding in self.findings.ranked)
            varies = any(lead.rules.confidence != self.question.rules.confidence for lead in leads)
            brackets = f"Brackets hold {level} intervals{' unless stated' if varies else ''}."
            yield f"{brackets} {on_repeats(self.question)}"
        else:
            yield on_repeats(self.question)
        if self.run.results.has_hidden_groups:
            yield "Hidden groups are in none of the gaps and criteria. Only a check judges them."
        if shared := self.findings.shared_errors:
            yield sentences.shared_error(max(shared, key=lambda gap: gap.weight))
        pooled = self.findings.pooled
        if row := tradeoffs.strongest(pooled):
            yield tradeoffs.in_short(pooled.question, row)
        if self.question.direction.needs_favourable(self.question.metrics):
            by = " by the decisions or the scores" if self.question.direction.is_known else ""
            yield f"This does not say who is harmed{by}. {ASK}"
        found = (finding.lead.metric for finding in self.findings.ranked)
        if sideless := next((m.name for m in found if m.is_amount and not m.higher), None):
            yield f"This does not say who is harmed by {sideless}. {ask_better(sideless)}"

    def written(self, form: str) -> str:
        """The summary as text or Markdown, with no wrapping, so that it can be pasted."""
        if form not in _FORMS:
            raise SpecError(f'unknown format "{form}". Give "text" or "markdown".')
        safe, title, heading, bold = _FORMS[form]
        sections = [
            *self.answers,
            *self.checks,
            self.notes,
            Section("What was audited", [Item(f"{t}: {m}") for t, m in settings(self.run.results)]),
        ]
        lines = [title + safe(self.title)]
        for name, items in sections:
            lines += ["", heading + safe(name), *([""] if heading else [])]
            for sentence, evidence in items:
                both = f"{bold}{safe(sentence)}{bold}\n  {safe(evidence)}"
                lines.append(f"- {both if evidence else safe(sentence)}")
        return "\n".join([*lines, ""])
