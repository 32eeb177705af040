"""The report's tables of verdicts and counts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fairsql.export import summary
from fairsql.export.report.outline import Group, Outline, View, references_of, thinned
from fairsql.export.summary import grouped
from fairsql.export.text import amount, figure, shown_name, slice_value
from fairsql.metrics import Interval, Metric
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import resolve
from fairsql.sql.axes import slice_names
from fairsql.values import TOTAL

_OPEN_ROWS, _MOST_ROWS, _MOST_SLICES = 24, 1000, 36
_FEWEST_OPEN_GROUPS = 2


@dataclass(frozen=True)
class Line:
    group: Group
    is_reference: bool
    counts: Record
    criteria: list[Record]


@dataclass(frozen=True)
class Grid:
    """Each attribute's lines: those that fit the first screen, and the others."""

    leading: dict[str, list[Line]]
    others: dict[str, list[Line]]
    left_out: int

    @property
    def n_others(self) -> int:
        return sum(map(len, self.others.values()))

    @property
    def n_others_failing(self) -> int:
        lines = (line for own in self.others.values() for line in own)
        return sum(summary.worst(line.criteria) == "fail" for line in lines)


def grid(outline: Outline, view: View) -> Grid:
    counts = {row["group_key"]: row for row in view.tally.records("groups")}
    criteria = grouped(summary.verdicts(view.tally), ["group_key"])
    references = references_of(view.tally)
    lines = {
        grouping.name: [
            Line(group, group.key in references, counts[group.key], criteria[(group.key,)])
            for group in grouping.groups
            if group.key in counts
        ]
        for grouping in outline.groupings
    }
    charted = {grouping.name: lines[grouping.name] for grouping in outline.charted}
    leading = _share_out(charted, _OPEN_ROWS)
    listed = _share_out(lines, _MOST_ROWS)
    others = {name: own[len(leading.get(name, ())) :] for name, own in listed.items()}
    left_out = sum(map(len, lines.values())) - sum(map(len, listed.values()))
    return Grid(leading, {name: own for name, own in others.items() if own}, left_out)


def _share_out(lines: dict[str, list[Line]], room: int) -> dict[str, list[Line]]:
    """The first lines of each attribute, as many of each as the room allows."""
    each = _FEWEST_OPEN_GROUPS
    while each < room and sum(min(len(own), each + 1) for own in lines.values()) <= room:
        each += 1
    return {name: own[:each] for name, own in lines.items()}


def explanation(row: Record, metrics: Iterable[Metric]) -> str:
    """Why a criterion has its verdict."""
    metric = next(metric for metric in metrics if metric.name == row["metric"])
    share = metric.interval is Interval.PROPORTION
    value, theirs = (figure(row[name], share=share) for name in ("value", "reference_value"))
    figures = f"{metric.title} {value}" if row["value"] is not None else None
    if figures and metric.interval is not Interval.CALIBRATION and row["verdict"] != "reference":
        figures += f" against {theirs}"
    return "; ".join(filter(None, [row["verdict"], figures, row["reason"]]))


@dataclass(frozen=True)
class BySlice:
    """The worst verdict on each criterion in each slice."""

    names: list[str]
    rows: list[tuple[str, str, list[str]]]
    n_slices: int


def by_slice(tally: Tally) -> BySlice | None:
    names, wanted = slice_names(tally.spec), summary.criteria(tally.spec)
    if not (names and wanted):
        return None
    criteria = grouped(summary.verdicts(tally), [*names, "criterion"])
    totals = grouped((r for r in tally.records("groups") if r["attribute"] == TOTAL), names)
    keys = list(totals)
    rows = [
        (
            ", ".join(shown_name(slice_value(value)) for value in key),
            amount(totals[key][0]["n"]),
            [summary.worst(criteria[(*key, criterion.name)]) for criterion in wanted],
        )
        for key in (keys[-_MOST_SLICES:] if tally.spec.period else thinned(keys, _MOST_SLICES))
    ]
    return BySlice(names, rows, len(keys))


def accounting(tally: Tally) -> Iterator[tuple[str, int, bool]]:
    """Kinds of row, their number, and whether they are one of the parts that add up to all."""
    spec, given = tally.spec, resolve.inputs(tally.spec)
    whole = tally.pooled() if spec.period else tally
    whole = whole.under(
        per=(), weight=None, weight_type=None, threshold=next(iter(resolve.thresholds(spec)), None)
    )
    total = whole.records("groups")[0]
    n = total["n"]
    no_label, no_prediction = total["n_missing_label"], total["n_missing_prediction"]
    if {"label", "prediction"} <= given:
        complete = sum(total[cell] for cell in ("tp", "fp", "tn", "fn"))
        neither = no_label + no_prediction + complete - n
        yield "With a label and a prediction", complete, True
        yield "With a prediction but no label", no_label - neither, True
        yield "With a label but no prediction", no_prediction - neither, True
        yield "With neither", neither, True
    else:
        role = next(role for role in ("prediction", "label", "score") if role in given)
        yield f"With a {role}", n - total[f"n_missing_{role}"], True
        yield f"Without a {role}", total[f"n_missing_{role}"], True
    if tally.n_rows > n:
        yield "Without a time, and so outside the time bounds", tally.n_rows - n, True
    yield "All rows read", tally.n_rows, False
    if spec.score and len(given) > 1:
        yield "Of those, without a finite score", total["n_missing_score"], False
    yield "Of those, with an invalid value", total["n_invalid"], False
