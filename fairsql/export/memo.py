"""The memo: one page for a reader who has nothing else, and knows none of the metrics."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fairsql.export import like_for_like, sentences, settings, tradeoffs
from fairsql.export.check_outcomes import CheckOutcome
from fairsql.export.document import Bullets, DocumentSection, FigureTable, Paragraph, as_markdown
from fairsql.export.gaps import Gap, comparisons_beside, gaps_in
from fairsql.export.sections import Section
from fairsql.export.summary import Summary
from fairsql.export.text import amount, capitalised, counted, series
from fairsql.metrics import Scale

_JUDGED = ("fail", "inconclusive", "pass")
_VERDICTS = {"fail": "beyond", "pass": "within", "inconclusive": "can't tell"}
# The table's measures after the leading gap's own and the user's, in order of preference.
_MEASURES = (
    *("under_rate", "over_rate", "fpr", "fnr", "selection_rate", "ppv", "base_rate", "accuracy"),
    *("mae", "mean_error", "mean_prediction", "mean_label", "mean_score", "auc"),
)
_SAME_AS = {"tpr": "fnr", "tnr": "fpr", "fdr": "ppv"}
_MOST_MEASURES, _MOST_NOTES, _WORDS_ON_A_PAGE = 5, 5, 550
# The numbers of main and of other findings to tell in full, in the order in which they are tried.
_FINDINGS_TOLD = ((3, 2), (3, 0), (2, 0), (1, 0))
# The settings that the memo gives elsewhere, or that its own sentences make plain.
_LEFT_OUT = ("Tolerance", "Measures", "One person", "Paired by")


def memo(summary: Summary, description: str | None) -> DocumentSection:
    """It tells as many findings in full as fit on a page, and names the others."""
    run, pair = summary.run, _pair(summary)
    size = "" if run.n_rows is None else f" of {counted(run.n_rows, 'row')}"
    by = series(summary.question.membership.attributes, 10)
    opening = f"This audit{size} compares groups by {by}. It was run on {run.made_at:%Y-%m-%d}."
    checks = [Bullets([_check(summary, each) for each in summary.outcomes])]
    ending = [
        *map(_section, summary.follow_ups),
        *([DocumentSection("Checks", checks)] if summary.outcomes else []),
        *_conflict(summary, pair),
        *([_figures(summary, pair)] if pair else []),
        DocumentSection("Limits", [Bullets([*_limits(summary, pair)])]),
    ]
    start = Paragraph(" ".join([opening, *(description or "").split()]))
    for n_main, n_lesser in _FINDINGS_TOLD:
        gaps = map(_section, summary.gaps(n_main, n_lesser if summary.leading else n_main))
        whole = DocumentSection(f"Fairness audit of {run.title}", [start, *gaps, *ending])
        if len(re.findall(r"\S*\w\S*", as_markdown(whole))) <= _WORDS_ON_A_PAGE:
            break
    return whole


def _section(section: Section) -> DocumentSection:
    items = [f"{i.sentence} {i.context}".strip() for i in section.items if not i.is_detail]
    return DocumentSection(section.title, [Bullets(items)])


def _check(summary: Summary, outcome: CheckOutcome) -> str:
    """A gap that fails a check is among the findings. Anything else that offends is told here."""
    text = f"{outcome.name}: {outcome.status}{outcome.for_whom}. In detail: {outcome.rule}."
    is_told = (outcome.failing and not summary.question.like_for_like) or not outcome.offending
    return text if is_told else " ".join([text, *outcome.abridged(1, advises=False)])


def _pair(summary: Summary) -> list[Gap]:
    """The comparisons of the two groups in the first gap told, or else of the largest two."""
    findings, lead = summary.findings, summary.leading_gap
    if not (lead and lead.metric.is_compared):
        every = (
            gap
            for gap in gaps_in(findings.pooled, "disparities", _JUDGED)
            if gap.metric.is_compared
        )
        usual = (gap for gap in every if gap.is_at_usual_cut)
        told = [gap.row["group_key"] for gap in like_for_like.ranked(findings.results)[:1]]
        lead = max(usual, key=lambda g: (g.row["group_key"] in told, g.row["n"] or 0), default=None)
        lead = lead and lead.told_of(lead.row["group_key"])
    if not lead:
        return []
    if lead.check:
        # The audit's own comparisons are of other periods, or under another tolerance.
        return [lead]
    results = findings.results if lead.period else findings.pooled
    return [
        gap
        for gap in comparisons_beside(lead, results, _JUDGED)
        if gap.period in (None, lead.period) and gap.metric.scale is not Scale.VALUE
    ]


def _conflict(summary: Summary, pair: list[Gap]) -> Iterator[DocumentSection]:
    row = tradeoffs.strongest(summary.findings.pooled, summary.leading_gap)
    base_rates = [gap for gap in pair if gap.metric.name == "base_rate" and not gap.period]
    if row and base_rates and row["group_key"] == base_rates[0].row["group_key"]:
        text = (
            f"The base rates differ: {sentences.comparison(base_rates[0])}. With different base "
            "rates, no model that makes errors can have both equal error rates and an equal "
            "predictive value. Which of the two matters more is for people to decide."
        )
        yield DocumentSection("Why not everything can hold", [Paragraph(text)])


def _shown(summary: Summary, pair: list[Gap]) -> list[Gap]:
    subjects, lead = summary.question.subjects, summary.leading_gap
    names = [*([lead.metric.name] if lead else []), *subjects.users_names]
    names += [*subjects.selected_metrics, *_MEASURES]
    by_name, found = {gap.metric.name: gap for gap in pair}, dict[str, Gap]()
    for name in (name for name in names if name in by_name):
        found.setdefault(_SAME_AS.get(name, name), by_name[name])
    return [*found.values()][:_MOST_MEASURES] or pair[:_MOST_MEASURES]


def _figures(summary: Summary, pair: list[Gap]) -> DocumentSection:
    shown = _shown(summary, pair)
    rows = [[_measure(gap), *sentences.values(gap), _verdict(gap)] for gap in shown]
    # The denominator of a metric that counts everyone is the group's size.
    of_all = ("selection_rate", "base_rate", "accuracy", "mean_prediction")
    everyone = (g for g in pair if g.metric.name in of_all or g.metric.is_amount)
    sizes = next(([s.n for s in g.sides] for g in everyone if g.metric.among == "all"), [None])
    if all(sizes) and not summary.question.sampling.has_survey_weights:
        repeats = summary.question.sampling.unit or summary.question.pair
        noun = "rows" if repeats else summary.question.wording.people
        number = "Estimated number" if shown[0].is_estimated else "Number"
        rows.insert(0, [f"{number} of {noun}", *map(amount, sizes), ""])
    gap = shown[0]
    names = (gap.name_of(side) for side in gap.sides)
    where = sentences.place(gap).removesuffix(", ").removesuffix("at the same mix of true classes")
    if summary.question.period and not gap.period:
        where = f"over all {summary.question.period}s, {where}"
    table = FigureTable(["Measure", *names, "Tolerance"], rows, "measures")
    raw = sentences.of_raw_gaps(summary.question)
    return DocumentSection(f"The figures, {where}".rstrip(", ") + raw, [table])


def _verdict(gap: Gap) -> str:
    """A base rate describes the people, so it is given for comparison and is not judged here."""
    is_judged = gap.metric.is_users or not gap.metric.is_of_the_data
    return _VERDICTS[gap.row["verdict"]] if is_judged else ""


def _measure(gap: Gap) -> str:
    metric = gap.metric
    if not metric.told_as:
        return capitalised(metric.title)
    among, what = (
        term and sentences.phrase(gap.question, term, gap.class_name) for term in metric.told_as
    )
    mix = ", at the same mix of true classes" if metric.is_at_pooled_classes else ""
    return f"Share who {what}" + (f", of those who {among}" if among else mix)


def _limits(summary: Summary, pair: list[Gap]) -> Iterator[str]:
    question, run = summary.question, summary.run
    yield (
        "The audit measures gaps. It does not say what caused one, or whether the decisions are "
        "just or lawful."
    )
    told = [*_shown(summary, pair), *filter(None, [summary.leading_gap])]
    metrics = {gap.metric.name: gap.metric for gap in told}.values() or question.metrics
    check = summary.leading_gap and summary.leading_gap.check
    limits = (
        settings.check_tolerance(check) if check else settings.tolerance(question.rules, metrics)
    )
    if question.pair:
        limits = f"within cases, {settings.paired_tolerance(question)}; without pairing, {limits}"
    yield (
        f"A gap is reported only if it lies beyond a tolerance, which is a convention: {limits}."
    )
    if question.outcomes.label:
        yield "The recorded outcomes are taken as true. If they are biased, so are these figures."
    if not run.repeating_id:
        yield settings.on_repeats(question)
    yield from [*summary.cautions, *summary.on_sides]
    facts = [
        capitalised(note.fact) for note in run.every_note if note.fact and note != run.on_repeats
    ]
    yield from facts[:_MOST_NOTES]
    if more := len(facts[_MOST_NOTES:]):
        yield f"The full report has {counted(more, 'more note')} on the data."
    terms = (each for each in settings.settings(run) if each[0] not in _LEFT_OUT)
    yield " ".join(f"{term}: {meaning}." for term, meaning in terms)
