"""Each of the report's charts, as panels for one attribute. They draw the result tables' rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import altair as alt

from fairsql.errors import SpecError, suggest
from fairsql.export import summary
from fairsql.export.report import drawing
from fairsql.export.report.drawing import Axis, Chart, lines_panel, rows_panel
from fairsql.export.report.outline import Group, Grouping, Outline, View, thinned
from fairsql.export.summary import grouped
from fairsql.export.text import figure
from fairsql.metrics import Interval, Metric, Scale
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import Spec, resolve
from fairsql.spec.parts import DEFAULT_MAX_DIFFERENCE, ratio_limits

Panels = Iterator[tuple[str, Chart]]
_RATES = ("selection_rate", "base_rate", "accuracy", "tpr", "fpr", "ppv", "mean_score", "auc")
_JUDGED = (
    *("selection_rate", "tpr", "fpr", "fnr", "ppv", "accuracy", "fpr_fnr_ratio"),
    *("mean_score_positive", "mean_score_negative", "mean_score"),
)
_ALONG_A_LINE = ("selection_rate", "tpr", "fpr", "base_rate", "mean_score")
_MOST_OWN_METRICS, _MOST_PERIODS, _WIDEST_RATIO = 3, 366, 64
_UNITS = {"standardized_difference": "in SDs"}
_SHARE = (0.0, 1.0)


def _metrics(outline: Outline, tally: Tally, usual: tuple[str, ...], most: int) -> list[Metric]:
    """Those that were selected, or else the usual ones and a few of the user's own."""
    known = {metric.name: metric for metric in tally.plan.metrics}
    if outline.spec.select:
        return [known[m.name] for m in outline.run.tally.plan.metrics if m.name in known]
    chosen = [name for name in usual if name in known][:most]
    own = [name for name in tally.spec.metrics if name in known][:_MOST_OWN_METRICS]
    return [known[name] for name in dict.fromkeys([*chosen, *own])]


def _rows(tally: Tally, table: str, groups: list[Group]) -> list[Record]:
    keys = {group.key for group in groups}
    return [row for row in tally.records(table) if row["group_key"] in keys]


def _pick(row: Record, **fields: str) -> Record:
    return {"group_key": row["group_key"]} | {name: row[source] for name, source in fields.items()}


def _is_share(metric: Metric) -> bool:
    return metric.interval is Interval.PROPORTION


def _value_axis(metric: Metric) -> Axis:
    return Axis(format="~%" if _is_share(metric) else ".3~g")


def _rates(outline: Outline, view: View, grouping: Grouping) -> Panels:
    found = grouped(_rows(view.tally, "disparities", grouping.charted), ["metric"])
    for metric in _metrics(outline, view.tally, _RATES, 6):
        rows = [
            _pick(row, value="value", low="low", high="high")
            | {"note": _note(row["value"], share=_is_share(metric))}
            for row in found[(metric.name,)]
        ]
        yield metric.title, rows_panel(grouping.charted, rows, _value_axis(metric))


def _note(value: float | None, *, share: bool) -> str:
    return "undefined" if value is None else figure(value, share=share)


def _tolerance(spec: Spec, metric: Metric) -> tuple[str, tuple[float, float]]:
    """The column of `disparities` that the metric is judged on, and its limits."""
    if metric.scale is Scale.RATIO and (limits := ratio_limits(spec)):
        return "ratio", limits
    if metric.scale is Scale.STANDARDIZED:
        most = spec.max_standardized_difference
        return "standardized_difference", (-most, most)
    most = DEFAULT_MAX_DIFFERENCE if spec.max_difference is None else spec.max_difference
    return "difference", (-most, most)


def _ratio_axis(rows: list[Record], band: tuple[float, float]) -> Axis:
    """Even about 1, and wide enough for every estimate. A longer interval runs off its end."""
    ratios = [*band, *(row["value"] for row in rows if row["value"])]
    reach = max(max(ratios), 1 / min(ratios)) * 1.2
    end = min(2 ** math.ceil(math.log2(reach)), _WIDEST_RATIO)
    for row in rows:
        row["high"] = end if row["high"] is None else row["high"]
        row |= {e: max(row[e], 1 / end) for e in ("value", "low", "high") if row[e] is not None}
    return Axis(format=".2~g", domain=(1 / end, end), kind="log", ticks=[1 / end, 1, end])


def _ratios(outline: Outline, view: View, grouping: Grouping) -> Panels:
    found = grouped(_rows(view.tally, "disparities", grouping.charted), ["metric"])
    for metric in _metrics(outline, view.tally, _JUDGED, 9):
        if metric.scale is Scale.VALUE:
            continue
        column, band = _tolerance(view.tally.spec, metric)
        rows = []
        for row in found[(metric.name,)]:
            point = _pick(row, value=column, low=f"{column}_low", high=f"{column}_high")
            form = ".2f" if column == "ratio" else "+.3f" if column == "difference" else "+.2f"
            number = "" if row[column] is None else f" {row[column]:{form}}"
            point["note"] = summary.MARKS[row["verdict"]] + number
            if row["verdict"] in ("reference", "undefined"):
                point |= {"low": None, "high": None}
            if row["verdict"] == "reference":
                point["note"] = "ref."
            elif column == "ratio" and row["reference_value"] == 0 and row["value"]:
                point |= {"value": _WIDEST_RATIO, "note": point["note"] + " \N{INFINITY}"}
            rows.append(point)
        axis = _ratio_axis(rows, band) if column == "ratio" else Axis(format=".2~g")
        panel = rows_panel(grouping.charted, rows, axis, band=band, mark=int(column == "ratio"))
        yield f"{metric.title} ({_UNITS.get(column, column)})", panel


def _calibration(_: Outline, view: View, grouping: Grouping) -> Panels:
    rows = [
        _pick(row, x="expected_rate", y="observed_rate", low="low", high="high")
        for row in _rows(view.tally, "calibration", grouping.coloured)
        if row["n"] >= view.tally.spec.min_group_size
    ]
    if rows:
        x, y = Axis("score, scaled to 0-100%", domain=_SHARE), Axis("truly positive", domain=_SHARE)
        yield "calibration", lines_panel(grouping.coloured, rows, x, y, diagonal=True)


def _score_axis(title: str, cuts: tuple[float, ...]) -> Axis:
    return Axis(title, ".4~g", (cuts[0], cuts[-1]))


def _threshold(view: View) -> float | None:
    return next(iter(resolve.thresholds(view.tally.spec)), None)


def _scores(outline: Outline, view: View, grouping: Grouping) -> Panels:
    if not (view.curves and outline.lower_edges):
        return
    edges = (*outline.lower_edges, resolve.score_range(outline.spec)[1])
    rows = []
    for (key,), own in grouped(
        _rows(view.curves, "groups", grouping.coloured), ["group_key"]
    ).items():
        reaching = {row["threshold"]: row["selection_rate"] for row in own} | {edges[-1]: 0}
        if None not in reaching.values():
            rows += [
                {"group_key": key, "x": (low + high) / 2, "y": reaching[low] - reaching[high]}
                for low, high in pairwise(edges)
            ]
    x, y = _score_axis("score", edges), Axis("share of the group", "~%")
    yield "score distribution", lines_panel(grouping.coloured, rows, x, y, mark=_threshold(view))


def _thresholds(outline: Outline, view: View, grouping: Grouping) -> Panels:
    if not view.curves:
        return
    found = _rows(view.curves, "groups", grouping.coloured)
    x = _score_axis("threshold", outline.cuts)
    for metric in _metrics(outline, view.curves, _ALONG_A_LINE[:3], 3):
        if outline.spec.select and "prediction" not in metric.needs:
            continue
        rows = [_pick(row, x="threshold", y=metric.name) for row in found]
        y = _value_axis(metric)
        yield metric.title, lines_panel(grouping.coloured, rows, x, y, mark=_threshold(view))


def _roc(outline: Outline, view: View, grouping: Grouping) -> Panels:
    if not (view.curves and view.curves.spec.label and outline.shows_scores):
        return
    rows = [
        _pick(row, x="fpr", y="tpr")
        for row in _rows(view.curves, "groups", grouping.coloured)
        if row["fpr"] is not None and row["tpr"] is not None
    ]
    keys = dict.fromkeys(row["group_key"] for row in rows)
    first, last = ([{"group_key": key, "x": end, "y": end} for key in keys] for end in (1, 0))
    x, y = Axis("false positive rate", domain=_SHARE), Axis("true positive rate", domain=_SHARE)
    yield "ROC curve", lines_panel(grouping.coloured, first + rows + last, x, y, diagonal=True)


def _trend(outline: Outline, view: View, grouping: Grouping) -> Panels:
    if not view.history:
        return
    dated = [row for row in _rows(view.history, "disparities", grouping.coloured) if row["period"]]
    periods = sorted({row["period"] for row in dated})[-_MOST_PERIODS:]
    found = grouped((row for row in dated if row["period"] >= periods[0]), ["metric"])
    form = {"day": "%d %b %y", "week": "%d %b %y", "year": "%Y"}
    x = Axis(
        None, form.get(str(view.history.spec.period), "%b %Y"), None, "utc", thinned(periods, 4)
    )
    for metric in _metrics(outline, view.history, _ALONG_A_LINE, 3) if periods else ():
        rows = [
            _pick(r, x="period", y="value", low="low", high="high") for r in found[(metric.name,)]
        ]
        yield metric.title, lines_panel(grouping.coloured, rows, x, _value_axis(metric))


def _tradeoffs(_: Outline, view: View, grouping: Grouping) -> Panels:
    found = _rows(view.tally, "tradeoffs", grouping.charted)
    if not any(map(summary.is_bound, found)):
        return
    rows = [
        _pick(row, value="implied_fpr") | {"note": _note(row["implied_fpr"], share=True)}
        for row in found
    ]
    # Against everyone else, each group has a reference of its own.
    references = {row["reference_fpr"] for row in found}
    mark = references.pop() if len(references) == 1 else None
    yield (
        "forced false positive rate",
        rows_panel(grouping.charted, rows, Axis(format="~%"), mark=mark),
    )


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Outline, View, Grouping], Panels]
    needs: str
    has_lines: bool = False
    selected: str | None = None


_SCALE = "a score from 0 to 1, or score_range"
_BINNED = "auc, brier or a calibration metric"
CHARTS = {
    "rates": Kind(_rates, "a metric"),
    "ratios": Kind(_ratios, "a metric that a criterion judges"),
    "calibration": Kind(
        _calibration,
        f"a label, no control, {_SCALE}, and bins of min_group_size rows",
        True,
        "calibration_error",
    ),
    "scores": Kind(_scores, _SCALE, True, _BINNED),
    "thresholds": Kind(_thresholds, f"several thresholds, or {_SCALE}", True, _BINNED),
    "roc": Kind(
        _roc,
        f"labels on both sides of the decision, with several thresholds or {_SCALE}",
        True,
        _BINNED,
    ),
    "trend": Kind(_trend, "time and period, and rows with a time", True),
    "tradeoffs": Kind(
        _tradeoffs,
        "a label, a prediction, no control, base rates that differ, and a reference that errs",
        selected="base_rate, ppv, fnr and fpr",
    ),
}


def chart(outline: Outline, name: str) -> alt.ConcatChart:
    """All the report's panels of one kind."""
    if name not in CHARTS:
        raise SpecError(f'unknown chart "{name}". {suggest(str(name), CHARTS)}')
    panels = [
        panel.properties(
            title={
                "text": drawing.inert(f"{title} by {grouping.name}"),
                "subtitle": drawing.inert(view.title(name)),
            }
        )
        for view in outline.views
        for grouping in outline.charted
        for title, panel in CHARTS[name].draw(outline, view, grouping)
    ]
    if not panels:
        wanted = CHARTS[name].selected if outline.spec.select else None
        selected = f". It also needs {wanted} in select" if wanted else ""
        raise SpecError(
            f"the {name} chart has nothing to draw. It needs {CHARTS[name].needs}{selected}."
        )
    joined = alt.concat(*panels, columns=3).resolve_scale(color="independent", shape="independent")
    whole: alt.ConcatChart = drawing.styled(joined)
    return whole
