"""Under `control`, how much of a raw gap the mix of strata accounts for, in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from operator import itemgetter

from fairsql.export import sentences
from fairsql.export.findings import Findings, is_lesser
from fairsql.export.gaps import Gap, gaps_in
from fairsql.export.quantities import Quantities
from fairsql.export.sections import Item, Section
from fairsql.export.text import Key, grouped, opening, shown_name, slice_title
from fairsql.metrics import Metric
from fairsql.run.local_database import Record
from fairsql.spec import resolve
from fairsql.sql.axes import cut_axis, slice_names, usual_cut
from fairsql.sql.results import TABLES
from fairsql.values import TOTAL

_MOST_GAPS, _MOST_STRATA = 3, 3
# With more rows in `drivers`, a summary would take far longer than its audit.
_MOST_ROWS = 200_000


def sections(findings: Findings) -> list[Section]:
    tally, spec = findings.pooled, findings.pooled.spec
    metrics = _worth_telling(findings) if spec.control else []
    tally = replace(tally, plan=tally.plan.narrowed(metric.name for metric in metrics))
    if not metrics or tally.n_stratum_rows > _MOST_ROWS:
        return []
    names = [axis.name for axis in TABLES["drivers"].slices(spec)]
    splits = grouped(tally.records("drivers"), [*names, "group_key", "metric"])
    if not (gaps := _largest(findings, splits)[:_MOST_GAPS]):
        return []
    mix, period = " and ".join(spec.control), findings.spec.period
    caution = (
        f"This splits a sum, and shows no cause: the mix of {mix} may itself come from unequal "
        "treatment, and the remainder from something that is not controlled for."
    )
    items = [_item(gap, *splits[key]) for key, gap in gaps]
    title = f"What the mix of {mix} accounts for" + f", over all {period}s" * bool(period)
    return [Section(title, [*items, Item(caution)])]


def _worth_telling(findings: Findings) -> list[Metric]:
    spec, computed = findings.spec, findings.pooled.plan.metrics
    usual = {"binary": "selection_rate", "multiclass": "accuracy", "regression": "mean_error"}
    names = [finding.lead.metric.name for finding in findings.ranked if not finding.is_lesser]
    names += resolve.selected_names(spec) or [*spec.amounts, usual[spec.task]]
    by_name = {metric.name: metric for metric in computed}
    return [by_name[name] for name in dict.fromkeys(names) if name in by_name]


def _largest(findings: Findings, splits: dict[Key, list[Record]]) -> list[tuple[Key, Gap]]:
    """The findings, and then the gaps of the most rows, with the metrics taking turns."""
    spec, axis = findings.pooled.spec, cut_axis(findings.spec)
    key_of = itemgetter(*slice_names(spec), "group_key", "metric")
    every = gaps_in(findings.pooled, "disparities", ("fail", "inconclusive", "pass"))
    known = {
        key: gap
        for gap in every
        if (key := key_of(gap.row)) in splits
        and splits[key][0]["mix"] is not None
        and (not axis or gap.row[axis.name] == usual_cut(spec, gap.row))
    }
    by_size = sorted(known, key=lambda k: -known[k].row["n"] * abs(splits[k][0]["contribution"]))
    main = [f for f in findings.among(findings.failing) if not f.is_lesser]
    leads = {key_of(finding.lead.row): i for i, finding in enumerate(main)}
    places: dict[str, Iterator[int]] = defaultdict(count)
    turns = {key: next(places[known[key].metric.name]) for key in by_size}
    by_size.sort(key=lambda k: (leads.get(k, len(main)), is_lesser(known[k].metric), turns[k]))
    return [(key, known[key]) for key in by_size]


def _item(gap: Gap, whole: Record, *strata: Record) -> Item:
    """From the side of the row's own group, so that the signs are those of the table."""
    gap = replace(gap, row=gap.row | {"direction": None})
    spec, (own, other) = gap.spec, gap.sides
    units = Quantities(gap.metric, max(abs(whole[name]) for name in ("mix", "within")) / 10)
    place = [name for name, value in gap.place.items() if value != TOTAL]
    where, mix = f"at {slice_title(gap.row, place)}, " * bool(place), " and ".join(spec.control)
    values = (units.value(whole[name]) for name in ("value", "reference_value"))
    sentence = opening(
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
