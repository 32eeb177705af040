"""Under `adjust`: each group against what was expected of it, beside its raw gap, in words."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.export import sentences
from fairsql.export.evidence import among_many, evidence
from fairsql.export.gaps import Gap, gaps_in
from fairsql.export.quantities import Quantities
from fairsql.export.reasons import in_plain_words
from fairsql.export.sections import Item, Section
from fairsql.export.text import capitalised, counted, grouped, series, title_of
from fairsql.metrics import Interval
from fairsql.metrics.criteria import VERDICTS
from fairsql.plan.reasons import STRADDLES
from fairsql.run.local_database import Record
from fairsql.run.results import Results

_MOST_NAMES, _MOST_PARTS = 3, 3
_CAUTION = (
    "An adjusted gap shows no cause. A covariate may itself carry unequal treatment, and what "
    "remains may come from something that was not recorded."
)
_OTHERS = {
    "fail": "beyond the tolerance",
    "undefined": "undefined",
    "inconclusive": "too uncertain to judge",
    "pass": "within the tolerance",
}


def sections(results: Results, most: int) -> list[Section]:
    """One section, which tells so many gaps in full, the failing ones first."""
    if not (covariates := results.question.covariates):
        return []
    every = gaps_in(results, "adjusted", [*_OTHERS])
    every.sort(key=lambda gap: (_rank(gap), gap.row["attribute"].count(" & "), -gap.row["n"]))
    items = [_item(gap) for gap in every[:most]] or [
        Item("No group could be compared with another.")
    ]
    items += map(Item, _others(every[most:]))
    return [Section(f"Adjusted for {series(covariates, 5)}", [*items, Item(_CAUTION)])]


def _rank(gap: Gap) -> tuple[int, bool]:
    order = ("fail", "inconclusive", "pass", "undefined")
    return order.index(gap.row["verdict"]), gap.reference_is_worse_off


def _others(gaps: list[Gap]) -> Iterator[str]:
    for verdict in (each for each in VERDICTS if each in _OTHERS):
        if own := [gap for gap in gaps if gap.row["verdict"] == verdict]:
            names = dict.fromkeys(title_of(gap.row) for gap in own)
            yield (
                f"{counted(len(own), 'more adjusted gap')} {'are' if own[1:] else 'is'} "
                f"{_OTHERS[verdict]}, for {series(names, _MOST_NAMES)}."
            )


def _item(gap: Gap) -> Item:
    row, reason = gap.row, gap.row["reason"] or ""
    if row["verdict"] == "undefined":
        who = sentences.people(gap, gap.sides[0])
        text = (
            f"{sentences.place(gap)}the adjusted gap in {gap.metric.title} is undefined for {who}"
        )
        plain = in_plain_words(reason)
        advice = f"An adjusted gap is undefined because {reason}." if plain != reason else ""
        return Item(capitalised(f"{text}: {plain}."), advice=advice)
    units = Quantities(gap.metric, max(abs(row["difference"]), abs(row["raw_difference"])) / 10)
    verdict = f"That is {_OTHERS[row['verdict']]}"
    if reason == STRADDLES and (row["least_gap"] or 0) > 0:
        verdict = "That is more than chance, but it may or may not be beyond the tolerance"
    elif row["verdict"] == "inconclusive":
        verdict += f": {in_plain_words(reason)}"
    raw = "The raw gap"
    if row["coverage"] < 0.99:
        raw = "Not every row can be compared. Among those in the model, the raw gap"
    text = (
        f"{sentences.sentence(gap)} {raw} is {units.change(row['raw_difference'])}, and the "
        f"adjusted gap {units.change(row['difference'])}. {verdict}."
    )
    context = [
        *_largest_parts(gap, units),
        among_many(gap, False) if row["verdict"] == "fail" else "",
    ]
    return Item(text, evidence(gap), " ".join(filter(None, context)))


def parts_of_gap(results: Results, row: Record) -> list[Record]:
    """The rows of `drivers` for this comparison: first the whole gap's, then each covariate's."""
    keys = [*results.question.slice_names, "group_key", "metric"]
    return grouped(results.records("drivers"), keys)[tuple(row[key] for key in keys)]


def _largest_parts(gap: Gap, units: Quantities) -> Iterator[str]:
    if not gap.metric.is_amount:
        return
    _, *parts = parts_of_gap(gap.results, gap.row)
    is_on_logs = gap.metric.interval is Interval.GEOMETRIC

    def size(value: float) -> str:
        return f"{value * 100:+z.1f}" if is_on_logs else units.signed(value)

    parts.sort(key=lambda part: -abs(part["contribution"]))
    shown = [part for part in parts[:_MOST_PARTS] if size(part["contribution"]) != size(0)]
    if told := series((f"{p['stratum']} ({size(p['contribution'])})" for p in shown), _MOST_PARTS):
        scale = ", in log points of about 1% each" if is_on_logs else ""
        yield f"Of the covariates, the largest parts of the raw gap go with {told}{scale}."
