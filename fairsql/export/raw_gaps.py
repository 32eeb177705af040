"""Under `control`, how much of a raw gap the mix of strata accounts for, in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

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
    items = [_item(gap, *splits[_key(gap)]) for gap in gaps]
    title = f"What the mix of {mix} accounts for" + f", over all {period}s" * bool(period)
    return [Section(title, [*items, Item(caution)])]


def _worth_telling(findings: Findings) -> list[Metric]:
    spec, computed = findings.spec, findings.pooled.plan.metrics
    named = [m.name for subject in spec.select for m in resolve.metrics_of(spec, subject)]
    usual = {"binary": "selection_rate", "multiclass": "accuracy", "regression": "mean_error"}
    names = [finding.lead.metric.name for finding in findings.ranked if not finding.is_lesser]
    names += named or [*spec.amounts, usual[spec.task]]
    by_name = {metric.name: metric for metric in computed}
    return [by_name[name] for name in dict.fromkeys(names) if name in by_name]


def _key(gap: Gap) -> Key:
    return tuple(gap.row[name] for name in (*slice_names(gap.spec), "group_key", "metric"))


def _largest(findings: Findings, splits: dict[Key, list[Record]]) -> list[Gap]:
    """The findings, and then the gaps of the most rows, with the metrics taking turns."""
    spec, axis = findings.pooled.spec, cut_axis(findings.spec)
    every = gaps_in(findings.pooled, "disparities", ("fail", "inconclusive", "pass"))
    known = [g for g in every if _key(g) in splits and splits[_key(g)][0]["mix"] is not None]
    known = [g for g in known if not axis or g.row[axis.name] == usual_cut(spec, g.row)]
    known.sort(key=lambda gap: -gap.row["n"] * abs(splits[_key(gap)][0]["contribution"]))
    leads = [_key(f.lead) for f in findings.among(findings.failing) if not f.is_lesser]
    places: dict[str, Iterator[int]] = defaultdict(count)
    turns = {_key(gap): next(places[gap.metric.name]) for gap in known}

    def claim(gap: Gap) -> tuple[int, bool, int]:
        key = _key(gap)
        return [*leads, key].index(key), is_lesser(gap.metric), turns[key]

    return sorted(known, key=claim)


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
