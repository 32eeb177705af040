"""What a later model costs over all the rows, and whether the models have the same rows at all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from fairsql.errors import listing
from fairsql.export.gap_changes import step
from fairsql.export.quantities import Quantities
from fairsql.export.reasons import in_plain_words
from fairsql.export.sections import Item
from fairsql.export.sentences import constant_prediction_remark
from fairsql.export.text import capitalised, figure, shown_name
from fairsql.metrics import Higher, Metric
from fairsql.plan import Question
from fairsql.run.local_database import Record
from fairsql.run.results import Results
from fairsql.values import TOTAL

_MOST_SLICES = 3
# Models whose shares of rows with an output differ by less are taken to have the same rows.
_ALIKE = 0.005


def _volume(question: Question) -> Metric | None:
    name = question.task.volume_metric
    metric = question.subjects.declared[name] if name else None
    return None if not metric or question.missing_requirement(metric) else metric


def with_overall_metrics(results: Results) -> Results:
    wanted = {m.name: m for m in (results.question.choice.utility, _volume(results.question)) if m}
    return results.widened([*wanted.values()])


def on_other_rows(results: Results, names: Sequence[str]) -> Iterator[Item]:
    """A caution if the models cover different rows, since skipping hard rows flatters a model."""
    question, axis = results.question, results.question.cut_axis
    role = "prediction" if "prediction" in question.inputs else "score"
    n_missing, sizes = Counter[str](), Counter[str]()
    having = question.models.having(role)
    for row in (row for row in results.records("groups") if row["attribute"] == TOTAL):
        if row["model"] in having and (
            not axis or row[axis.name] == question.models.usual_cut(row.get("model"))
        ):
            n_missing[row["model"]] += row[f"n_missing_{role}"]
            sizes[row["model"]] += row["n"]
    shares = {name: 1 - n_missing[name] / sizes[name] for name in names if sizes[name]}
    if shares and max(shares.values()) - min(shares.values()) > _ALIKE:
        each = (f"{figure(x, share=True)} in {shown_name(name)}" for name, x in shares.items())
        yield Item(
            f"The models are not judged on the same rows: {listing(each)} have a {role}. The "
            "changes are over the rows that both have, and each verdict is over its model's own."
        )


def items(question: Question, totals: Sequence[tuple[str, Record]]) -> Iterator[Item]:
    """`totals` has each slice's title, with its row of `changes` for all groups together."""

    def rows_of(metric: Metric) -> list[tuple[str, Record]]:
        return [(where, row) for where, row in totals if row["metric"] == metric.name]

    if not (utility := question.choice.utility):
        remedy = "--utility auc" if question.outcomes.label else "--label COLUMN"
        yield Item(
            "What it costs is not known.", advice=f"To see what a model costs, give {remedy}"
        )
    elif len(rows := rows_of(utility)) > _MOST_SLICES:
        where, row = min(rows, key=lambda each: _gain(utility, each[1]["change"] or 0))
        yield Item(_cost(utility, f"{where}, the worst of {len(rows):,} slices", row))
    else:
        yield from (Item(_cost(utility, *each)) for each in rows)
    volume = _volume(question)
    if volume and volume is not utility and len(rows := rows_of(volume)) <= _MOST_SLICES:
        for where, row in (each for each in rows if each[1]["change"] is not None):
            yield Item(
                capitalised(_change(volume, where, row)) + constant_prediction_remark(row["value"])
            )


def _gain(utility: Metric, change: float) -> float:
    return -change if utility.higher is Higher.IS_WORSE else change


def _cost(utility: Metric, where: str, row: Record) -> str:
    if row["change"] is None:
        why = in_plain_words(row["reason"])
        return f"What it costs{f' at {where}' if where else ''} is not known: {why}."
    least, most = sorted(_gain(utility, row[end] or 0) for end in ("change_low", "change_high"))
    lead = "It has a cost" if most < 0 else "It is a gain" if least > 0 else "No cost is shown"
    return f"{lead}: {_change(utility, where, row)}"


def _change(metric: Metric, where: str, row: Record) -> str:
    units = Quantities(metric, step(row["change"], row["change_low"], row["change_high"]))
    bounds = units.interval(row["change_low"], row["change_high"])
    bounds += "" if row["paired"] else ", not paired"
    return (
        f"{f'at {where}' if where else 'over all groups'}, the {metric.title} goes from "
        f"{units.value(row['first_value'])} to {units.value(row['value'])}, a change of "
        f"{units.change(row['change'])} ({bounds})."
    )
