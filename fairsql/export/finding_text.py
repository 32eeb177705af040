"""A finding in words: the gap, what a reader needs beside it, and where else it shows."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.export import sentences
from fairsql.export.evidence import among_many, evidence
from fairsql.export.finding import OF_THE_DATA, PREDICTIVE, Finding
from fairsql.export.findings import Findings
from fairsql.export.gaps import Gap, comparisons_beside
from fairsql.export.sections import Item
from fairsql.export.text import capitalised, counted, in_words, series, slice_value
from fairsql.metrics.criteria import VERDICTS

_MOST_NAMES, _MOST_CUTS, _MOST_AMOUNTS = 3, 10, 2
# For an error rate or its complement, the rate of the opposite error.
_OPPOSITE_ERRORS = {"fpr": "fnr", "tnr": "fnr", "tpr": "fpr", "fnr": "fpr"}


def item(findings: Findings, finding: Finding, *, is_first: bool) -> Item:
    gap, timing = finding.lead, findings.timing
    sentence = sentences.sentence(gap)
    # A check's gap already says which periods it is of, and has a tolerance of its own.
    if findings.question.period and not gap.check:
        when = timing.when(gap, finding.periods, findings.against_the_group(finding))
        if when.is_past and not gap.period:
            every = f"over all {len(timing.periods):,} {findings.question.period}s"
            sentence = sentences.sentence(gap, opening=f"{every}, ")
        sentence = f"{sentence} {when.text}".rstrip()
    elif gap.check and gap.row.get("failing_since") not in (None, gap.period):
        since = sentences.period_name(findings.question, gap.row["failing_since"])
        sentence += f" The check has failed since {since}."
    context = [*(_opposite_error(finding) if is_first else ()), *_context(findings, finding)]
    context += [among_many(gap, findings.is_largest(gap))]
    behind = [evidence(gap), *_extent(findings, finding)]
    return Item(sentence, " ".join(behind), " ".join(filter(None, context)))


def _opposite_error(finding: Finding) -> Iterator[str]:
    """The same two groups' gap in the other kind of error, if that fails too."""
    metric = finding.lead.metric
    name = None if metric.is_users else _OPPOSITE_ERRORS.get(metric.name)
    for gap in (gap for gap in finding.of_the_same_groups if gap.metric.name == name):
        yield f"The opposite error differs too: {sentences.comparison(gap)}."


def _context(findings: Findings, finding: Finding) -> Iterator[str]:
    lead = finding.lead
    name = None if lead.metric.is_users else lead.metric.name
    if name in PREDICTIVE:
        yield "It follows the base rates, and can point the other way from the error rates."
    if name in OF_THE_DATA:
        yield "It describes the data, and not the model."
    if name in ("selection_rate", "mean_score") and not lead.period:
        yield from _base_rates(findings, lead)
    if lead.ignores_direction:
        yield sentences.IN_DOUBT
    yield sentences.in_baseline(lead)
    if names := [each.lead.name_of(each.lead.sides[0]) for each in finding.accounts_for]:
        gaps = "gaps" if names[1:] else "gap"
        yield f"This group accounts for the {gaps} of {series(dict.fromkeys(names), _MOST_NAMES)}."


def _base_rates(findings: Findings, lead: Gap) -> Iterator[str]:
    """What the same two groups are like, since a gap in selection may only follow that."""
    question, pooled = findings.question, findings.pooled
    base_rate = question.subjects.declared["base_rate"]
    metrics = [m for m in pooled.metrics if m.is_amount and m.among == "all"][:_MOST_AMOUNTS]
    # A base rate that was not selected is neither protected by `suppress_below`, nor tested for
    # labels that are missing on one side of the decision.
    is_safe = not (question.suppress_below or pooled.has_missing_labels)
    may_add = is_safe and not question.missing_requirement(base_rate)
    metrics += [base_rate] if may_add or base_rate in pooled.metrics else []
    if not metrics:
        return
    if not all(metric in pooled.metrics for metric in metrics):
        pooled = pooled.widened([base_rate]).narrowed(metrics)
    for gap in comparisons_beside(lead, pooled, VERDICTS[:-1]):
        if gap.metric in metrics and gap.row["difference"] is not None:
            metrics.remove(gap.metric)
            yield f"For comparison, {sentences.comparison(gap)}."


def _extent(findings: Findings, finding: Finding) -> Iterator[str]:
    """Where else the same gap shows."""
    lead, axis = finding.lead, findings.question.cut_axis
    pair = [g for g in finding.gaps if g.row["group_key"] == lead.row["group_key"]]
    if n := len({g.metric.name for g in pair if g.per_values == lead.per_values}) - 1:
        verb = "shows" if n == 1 else "show"
        yield capitalised(f"{in_words(counted(n, 'other measure'))} {verb} the same gap.")
    by_weight = sorted(finding.gaps, key=lambda gap: -gap.weight)
    slices = " & ".join(each.title for each in lead.undated_place if each != axis)
    elsewhere = (gap for gap in by_weight if gap.per_values != lead.per_values)
    others = {
        "against": [
            g.name_of(g.sides[1]) for g in by_weight if g.sides[1].key != lead.sides[1].key
        ],
        "for": [each.lead.name_of(each.lead.sides[0]) for each in finding.within],
        f"at {slices}": [" & ".join(map(slice_value, gap.per_values)) for gap in elsewhere],
    }
    for word, names in others.items():
        if names:
            yield f"It also appears {word} {series(dict.fromkeys(names), _MOST_NAMES)}."
    if finding.in_classes:
        yield f"It also appears in the classes {series(finding.in_classes, _MOST_CUTS)}."
    alike = (g for g in pair if g.metric == lead.metric and g.per_values == lead.per_values)
    failing = {gap.place.get(axis) for gap in alike} if axis else set()
    if axis and len(cuts := [cut for cut in axis.values if cut in failing]) > 1:
        yield f"It fails at {axis.title}s {series(map(slice_value, cuts), _MOST_CUTS)}."
