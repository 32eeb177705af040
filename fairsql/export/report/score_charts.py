"""Charts along the score, with a line for each group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from fairsql.export.report.drawing import ChartAxis
from fairsql.export.report.outline import View, shows_scores
from fairsql.export.report.panel_kinds import Joined, lines_panel
from fairsql.export.report.panels import (
    IN_UNITS,
    ChartRequest,
    Panel,
    Panels,
    pick,
    rows_of,
    value_axis,
)
from fairsql.export.text import grouped
from fairsql.run.results import Results

_SHARE = (0.0, 1.0)
_MOST_TICKS = 12


def calibration(request: ChartRequest) -> Panels:
    view, groups = request.view, request.grouping.coloured
    rows = [
        pick(row, x="expected_rate", y="observed_rate", low="low", high="high")
        for row in rows_of(view.results, "calibration", groups)
        if row["n"] >= view.results.question.rules.min_group_size
    ]
    if rows:
        x, y = (
            ChartAxis("score, scaled to 0-100%", domain=_SHARE),
            ChartAxis("truly positive", domain=_SHARE),
        )
        yield Panel("calibration", lines_panel(groups, rows, x, y, diagonal=True), groups)


def _score_axis(title: str, cuts: tuple[float, ...]) -> ChartAxis:
    return ChartAxis(title, IN_UNITS, (cuts[0], cuts[-1]))


def _threshold(view: View) -> float | None:
    if view.results.question.is_cut_at_top and not view.history:
        cut: float | None = view.results.records("groups")[0]["cut"]
        return cut
    return next(iter(view.results.question.thresholds), None)


def amounts(request: ChartRequest) -> Panels:
    view, groups = request.view, request.grouping.coloured
    found = grouped(rows_of(view.results, "by_score", groups), ["metric"])
    for metric in request.metrics(view.results, (), 0):
        own = [
            row
            for row in found[(metric.name,)]
            if row["n"] >= view.results.question.rules.min_group_size
        ]
        rows = [
            pick(row, y="value", low="low", high="high")
            | {"x": (row["bin_low"] + row["bin_high"]) / 2}
            for row in own
        ]
        if rows:
            ends = min(row["bin_low"] for row in own), max(row["bin_high"] for row in own)
            x, y = _score_axis("score", ends), value_axis(metric)
            yield request.of(metric, lines_panel(groups, rows, x, y, mark=_threshold(view)), groups)


def scores(request: ChartRequest) -> Panels:
    outline, view, groups = request.outline, request.view, request.grouping.coloured
    if not (view.curves and view.lower_edges):
        return
    edges = (*view.lower_edges, outline.question.scale.range[1])
    rows = []
    for (key,), own in grouped(rows_of(view.curves, "groups", groups), ["group_key"]).items():
        reaching = {row["threshold"]: row["selection_rate"] for row in own} | {edges[-1]: 0}
        if None not in reaching.values():
            rows += [
                {"group_key": key, "x": (low + high) / 2, "y": reaching[low] - reaching[high]}
                for low, high in pairwise(edges)
            ]
    x, y = _score_axis("score", edges), ChartAxis("share of the group", "~%")
    yield Panel(
        "score distribution", lines_panel(groups, rows, x, y, mark=_threshold(view)), groups
    )


def thresholds(request: ChartRequest) -> Panels:
    view, groups = request.view, request.grouping.coloured
    if not view.curves:
        return
    places, is_stepped = _exact_places(view.curves, view.curves.question.thresholds)
    found = [r for r in rows_of(view.curves, "groups", groups) if r["threshold"] in places]
    ticks = list(places.values()) if is_stepped and len(places) <= _MOST_TICKS else None
    ends = sorted({*places.values(), *view.results.question.thresholds})
    x = replace(_score_axis("threshold", tuple(ends)), ticks=ticks)
    for metric in request.metrics(view.curves, ("selection_rate", "tpr", "fpr"), 3):
        if "prediction" in metric.needs:
            rows = [pick(row, y=metric.name) | {"x": places[row["threshold"]]} for row in found]
            joined: Joined = "steps" if is_stepped else "dots"
            y = value_axis(metric)
            chart = lines_panel(groups, rows, x, y, mark=_threshold(view), joined=joined)
            yield request.of(metric, chart, groups)


def _exact_places(results: Results, cuts: Sequence[float]) -> tuple[dict[float, float], bool]:
    """Where each cut's rates are drawn, and whether the rates between the cuts are known too.

    A cut is drawn at the lowest score that it selects. With whole-number scores, for example, a cut
    at 7.3 is really a cut at 8.
    """
    cells = results.score_cell_ranges()
    if cells is None:
        return {cut: cut for cut in cuts}, False
    cut_at = {}
    for cut in cuts:
        if reached := [cell["low"] for cell in cells if cell["low"] >= cut]:
            cut_at[min(reached)] = cut
    scores = {cell[end] for cell in cells for end in ("low", "high")}
    if not cut_at:
        return {cut: cut for cut in cuts}, False
    return {cut: score for score, cut in cut_at.items()}, scores <= cut_at.keys()


def roc(request: ChartRequest) -> Panels:
    view, groups = request.view, request.grouping.coloured
    if not (view.curves and view.curves.question.outcomes.label and shows_scores(view.results)):
        return
    rows = [
        pick(row, x="fpr", y="tpr")
        for row in rows_of(view.curves, "groups", groups)
        if row["fpr"] is not None and row["tpr"] is not None
    ]
    keys = dict.fromkeys(row["group_key"] for row in rows)
    first, last = ([{"group_key": key, "x": end, "y": end} for key in keys] for end in (1, 0))
    x, y = (
        ChartAxis("false positive rate", domain=_SHARE),
        ChartAxis("true positive rate", domain=_SHARE),
    )
    yield Panel("ROC curve", lines_panel(groups, first + rows + last, x, y, diagonal=True), groups)
