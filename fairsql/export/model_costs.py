"""What a later model costs over all the rows, and whether the models have the same rows at all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairsql.errors import listing
from fairsql.export.gap_changes import step
from fairsql.export.quantities import Quantities
from fairsql.export.sections import Item
from fairsql.export.sentences import if_idle
from fairsql.export.text import figure, opening, shown_name
from fairsql.metrics import Higher, Metric
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import Spec, choice, models, resolve
from fairsql.sql.axes import cut_axis, usual_cut
from fairsql.values import TOTAL

_MOST_SLICES = 3
# Models whose shares of rows with an output differ by less are taken to have the same rows.
_ALIKE = 0.005


def _volume(spec: Spec) -> Metric | None:
    metric = resolve.declared_metrics(spec)["selection_rate"] if spec.task == "binary" else None
    return None if not metric or resolve.lacks(spec, metric) else metric


def with_overall_metrics(tally: Tally) -> Tally:
    wanted = {m.name: m for m in (choice.utility(tally.spec), _volume(tally.spec)) if m}
    return replace(tally, plan=replace(tally.plan, also=tuple(wanted.values())))


def on_other_rows(tally: Tally, names: Sequence[str]) -> Iterator[Item]:
    """A model that leaves out the hard rows looks better than it is."""
    spec, axis = tally.spec, cut_axis(tally.spec)
    role = "prediction" if "prediction" in resolve.inputs(spec) else "score"
    lacking, sizes = Counter[str](), Counter[str]()
    having = models.having(spec, role)
    for row in (row for row in tally.records("groups") if row["attribute"] == TOTAL):
        if row["model"] in having and (not axis or row[axis.name] == usual_cut(spec, row)):
            lacking[row["model"]] += row[f"n_missing_{role}"]
            sizes[row["model"]] += row["n"]
    shares = {name: 1 - lacking[name] / sizes[name] for name in names if sizes[name]}
    if shares and max(shares.values()) - min(shares.values()) > _ALIKE:
        each = (f"{figure(x, share=True)} in {shown_name(name)}" for name, x in shares.items())
        yield Item(
            f"The models are not judged on the same rows: {listing(each)} have a {role}. That "
            "alone can change any figure here. Keep the rows that all of them have, with --where."
        )


def items(spec: Spec, totals: Sequence[tuple[str, Record]]) -> Iterator[Item]:
    """From the totals' rows of `changes`, each after its slice in words."""

    def rows_of(metric: Metric) -> list[tuple[str, Record]]:
        return [(where, row) for where, row in totals if row["metric"] == metric.name]

    if not (utility := choice.utility(spec)):
        remedy = "Name a --utility, such as auc" if spec.label else "Give --label"
        yield Item(f"What it costs is not known. {remedy}.")
    elif len(rows := rows_of(utility)) > _MOST_SLICES:
        where, row = min(rows, key=lambda each: _gain(utility, each[1]["change"] or 0))
        yield Item(_cost(utility, f"{where}, the worst of {len(rows):,} slices", row))
    else:
        yield from (Item(_cost(utility, *each)) for each in rows)
    volume = _volume(spec)
    if volume and spec.utility != volume.name and len(rows := rows_of(volume)) <= _MOST_SLICES:
        for where, row in (each for each in rows if each[1]["change"] is not None):
            yield Item(opening(_change(volume, where, row)) + if_idle(row["value"]))


def _gain(utility: Metric, change: float) -> float:
    return -change if utility.higher is Higher.IS_WORSE else change


def _cost(utility: Metric, where: str, row: Record) -> str:
    if row["change"] is None:
        return f"What it costs{f' at {where}' * bool(where)} is not known: {row['reason']}."
    least, most = sorted(_gain(utility, row[end] or 0) for end in ("change_low", "change_high"))
    lead = (
        "What it costs" if most < 0 else "No cost, but a gain" if least > 0 else "No cost is shown"
    )
    return f"{lead}: {_change(utility, where, row)}"


def _change(metric: Metric, where: str, row: Record) -> str:
    units = Quantities(metric, step(row["change"], row["change_low"], row["change_high"]))
    bounds = units.interval(row["change_low"], row["change_high"])
    bounds += ", not paired" * (not row["paired"])
    return (
        f"{f'at {where}' if where else 'over all groups'}, the {metric.title} goes from "
        f"{units.value(row['first_value'])} to {units.value(row['value'])}, a change of "
        f"{units.change(row['change'])} ({bounds})."
    )
