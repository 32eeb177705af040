"""Under `control`, how much of a raw gap the mix of strata accounts for, in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from operator import itemgetter

from fairsql.export import sentences
from fairsql.export.finding import is_secondary
from fairsql.export.findings import Findings
from fairsql.export.gaps import Gap, gaps_in
from fairsql.export.quantities import Quantities
from fairsql.export.sections import Item, Section
from fairsql.export.text import Key, capitalised, grouped, shown_name, slice_title
from fairsql.metrics import Metric
from fairsql.run.local_database import Record
from fairsql.values import TOTAL

_MOST_GAPS, _MOST_STRATA = 3, 3
# With more rows in `drivers`, a summary would take far longer than its audit.
_MOST_ROWS = 200_000


def sections(findings: Findings) -> list[Section]:
    results, question = findings.pooled, findings.pooled.question
    metrics = _worth_telling(findings) if question.control else []
    results = results.narrowed(metrics)
    if not metrics or results.n_stratum_rows > _MOST_ROWS:
        return []
    splits = grouped(results.records("drivers"), [*question.slice_names, "group_key", "metric"])
    if not (gaps := _largest(findings, splits)[:_MOST_GAPS]):
        return []
    mix, period = " and ".join(question.control), findings.question.period
    caution = (
        f"This splits a sum, and shows no cause: the mix of {mix} may itself come from unequal "
        "treatment, and the remainder from something that is not controlled for."
    )
    items = [_item(gap, *splits[key]) for key, gap in gaps]
    title = f"What the mix of {mix} accounts for" + (f", over all {period}s" if period else "")
    return [Section(title, [*items, Item(caution)])]


def _worth_telling(findings: Findings) -> list[Metric]:
    question, computed = findings.question, findings.pooled.metrics
    names = [finding.lead.metric.name for finding in findings.ranked if not finding.is_secondary]
    names += question.subjects.selected_metrics or [
        *question.amounts,
        question.task.headline_metric,
    ]
    by_name = {metric.name: metric for metric in computed}
    return [by_name[name] for name in dict.fromkeys(names) if name in by_name]


def _largest(findings: Findings, splits: dict[Key, list[Record]]) -> list[tuple[Key, Gap]]:
    """The gaps to explain: the findings first, then by rows affected, alternating metrics."""
    question, axis = findings.pooled.question, findings.question.cut_axis
    key_of = itemgetter(*question.slice_names, "group_key", "metric")
    every = gaps_in(findings.pooled, "disparities", ("fail", "inconclusive", "pass"))
    known = {
        key: gap
        for gap in every
        if (key := key_of(gap.row)) in splits
        and splits[key][0]["mix"] is not None
        and (not axis or gap.row[axis.name] == question.models.usual_cut(gap.row.get("model")))
    }
    by_size = sorted(known, key=lambda k: -known[k].row["n"] * abs(splits[k][0]["contribution"]))
    main = [f for f in findings.among(findings.failing) if not f.is_secondary]
    leads = {key_of(finding.lead.row): i for i, finding in enumerate(main)}
    places: dict[str, Iterator[int]] = defaultdict(count)
    turns = {key: next(places[known[key].metric.name]) for key in by_size}
    by_size.sort(key=lambda k: (leads.get(k, len(main)), is_secondary(known[k].metric), turns[k]))
    return [(key, known[key]) for key in by_size]


def _item(gap: Gap, whole: Record, *strata: Record) -> Item:
    """Words one raw gap from the side of the row's own group, so signs match the table's."""
    gap = replace(gap, ignores_direction=True)
    question, (own, other) = gap.question, gap.sides
    units = Quantities(gap.metric, max(abs(whole[name]) for name in ("mix", "within")) / 10)
    place = {axis: value for axis, value in gap.place.items() if value != TOTAL}
    where, mix = f"at {slice_title(place)}, " if place else "", " and ".join(question.control)
    values = (units.value(whole[name]) for name in ("value", "reference_value"))
    sentence = capitalised(
        f"{where}the raw gap in {gap.metric.title} between {sentences.people(gap, own)} and "
        f"{sentences.people(gap, other, again=True)} is {units.change(whole['contribution'])} "
        f"({' against '.join(values)}). The mix of {mix} accounts for "
        f"{units.signed(whole['mix'])}, and {units.signed(whole['within'])} remains within it "
        f"({units.interval(gap.row['difference_low'], gap.row['difference_high'])})."
    )

    def largest(part: str) -> str:
        alike = (row for row in strata if row[part] * whole[part] > 0)
        alike = (row for row in alike if units.signed(row[part]) != units.signed(0))
        rows = sorted(alike, key=lambda row: -abs(row[part]))[:_MOST_STRATA]
        return ", ".join(f"{shown_name(r['stratum'])} ({units.signed(r[part])})" for r in rows)

    parts = {"mix": "the mix", "within": "the remainder"}
    told = (
        f"Largest in {name}: {found}." for part, name in parts.items() if (found := largest(part))
    )
    return Item(sentence, " ".join(told))
