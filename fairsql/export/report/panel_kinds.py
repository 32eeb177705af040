"""The kinds of panel, such as a row for each group or a line for each. All fit a phone's width."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import altair as alt
from rich.cells import cell_len

from fairsql.export.report.drawing import FAINT, INK, Chart, ChartAxis, Series, chart_of, inert
from fairsql.export.report.outline import ShownGroup
from fairsql.run.local_database import Record

# How a line goes from point to point. Dots show that what lies between is not known.
Joined = Literal["straight", "steps", "dots"]
_JOINS: dict[Joined, dict[str, Any]] = {
    "straight": {},
    "steps": {"interpolate": "step-before"},
    "dots": {"strokeDash": [1, 3]},
}
_WIDTH, _WIDE, _BAND = 326, 680, "#DFE7F0"
_ROW_HEIGHT, _BAR_HEIGHT, _LINES_HEIGHT = 19, 26, 190
_LINE_HEIGHT, _CHARACTER_WIDTH = 12, 5.8
_CELL, _LEGIBLE_CELL, _CLASS_LABEL = 48, 24, 70


def _tooltips(*fields: str) -> list[alt.Tooltip]:
    # For a list of plain names, Altair would index its whole schema again.
    return [*map(alt.Tooltip, fields)]


def _beside_names(series: Series, rows: Sequence[Record]) -> tuple[alt.Y, float, float]:
    """An axis of the groups' names, and the width and height between that and the rows' notes."""
    widest = max(cell_len(line) for lines in series.labels for line in lines)
    left, n_lines = round(widest * _CHARACTER_WIDTH) + 10, max(map(len, series.labels))
    right = round(max((len(row["note"]) for row in rows), default=0) * _CHARACTER_WIDTH) + 14
    names = {"labelExpr": series.shown, "labelLimit": 0, "minExtent": left}
    # Vega centres a label's first line on its row, and not the whole label.
    lifted = {"expr": f"{-_LINE_HEIGHT / 2} * (length({series.shown}) - 1)"}
    names |= {"labelLineHeight": _LINE_HEIGHT, "labelOffset": lifted}
    y = alt.Y(
        "series:N",
        scale={"domain": list(series.ids.values())},
        axis={"title": None, "ticks": False, "domain": False, "labelPadding": 8, **names},
    )
    height = (_ROW_HEIGHT + _LINE_HEIGHT * (n_lines - 1)) * len(series.groups)
    return y, _WIDTH - left - right, height


def bars_panel(groups: Sequence[ShownGroup], rows: Sequence[Record]) -> Chart:
    """Each row has a `value`, and a `note` that is written beside it."""
    series = Series(groups, rows)
    y, width, height = _beside_names(series, rows)
    width -= 3 * max(len(row["note"]) for row in rows)
    colour = series.encode(alt.Color, "colour", legend=False)
    x = alt.X("value:Q", axis=None, scale={"nice": False})
    notes = series.base.mark_text(align="left", x=width + 8, color=INK, fontSize=15, fontWeight=700)
    return alt.layer(
        series.base.mark_bar(size=_BAR_HEIGHT).encode(x=x, y=y, color=colour),
        chart_of([{"value": 0}]).mark_rule(color=INK).encode(x=x),
        notes.encode(y=y, text="note:N"),
    ).properties(width=width, height=height + _ROW_HEIGHT * len(groups))


def parts_panel(groups: Sequence[ShownGroup], rows: Sequence[Record], x: ChartAxis) -> Chart:
    """Each row has a `value` on either side of 0, and a `note` that is written beside it."""
    series = Series(groups, rows)
    y, width, height = _beside_names(series, rows)
    colour, place = series.encode(alt.Color, "colour", legend=False), x.encode(alt.X, "value")
    notes = series.base.mark_text(align="left", x=width + 8, color=INK)
    return alt.layer(
        series.base.mark_bar(size=_LINE_HEIGHT).encode(x=place, y=y, color=colour),
        chart_of([{"value": 0}]).mark_rule(color=INK).encode(x=place),
        notes.encode(y=y, text="note:N"),
    ).properties(width=width, height=height)


def rows_panel(
    groups: Sequence[ShownGroup],
    rows: Sequence[Record],
    x: ChartAxis,
    *,
    band: Sequence[float] | None = None,
    mark: float | None = None,
) -> Chart:
    """Each row has `value`, `low` and `high`, and a `note` that is written beside it."""
    series = Series(groups, rows)
    y, width, height = _beside_names(series, rows)
    layers = []
    if band:
        shaded = chart_of([{"from": band[0], "to": band[1]}]).mark_rect(color=_BAND)
        layers.append(shaded.encode(x=x.encode(alt.X, "from"), x2="to:Q"))
    if mark is not None:
        rule = chart_of([{"at": mark}]).mark_rule(color=INK, strokeDash=[3, 2])
        layers.append(rule.encode(x=x.encode(alt.X, "at")))
    colour = series.encode(alt.Color, "colour", legend=False)
    whiskers = series.base.mark_rule(strokeWidth=2).transform_filter("isValid(datum.low)")
    points = series.points(legend=False, size=60).transform_filter("isValid(datum.value)")
    notes = series.base.mark_text(align="left", x=width + 8, color=INK)
    layers += [
        whiskers.encode(x=x.encode(alt.X, "low"), x2="high:Q", y=y, color=colour),
        points.encode(x=x.encode(alt.X, "value"), y=y, tooltip=_tooltips("group:N", "note:N")),
        notes.encode(y=y, text="note:N"),
    ]
    return alt.layer(*layers).properties(width=width, height=height)


def lines_panel(
    groups: Sequence[ShownGroup],
    rows: Sequence[Record],
    x: ChartAxis,
    y: ChartAxis,
    *,
    diagonal: bool = False,
    mark: float | None = None,
    joined: Joined = "straight",
    is_wide: bool = False,
) -> Chart:
    """Rows have `x` and `y`, may have `low`, `high` and `fails`, and are joined in their order."""
    series = Series(groups, [row | {"order": i} for i, row in enumerate(rows)])
    place = {"x": x.encode(alt.X, "x"), "y": y.encode(alt.Y, "y")}
    colour = series.encode(alt.Color, "colour", legend=True)
    layers = []
    dashed = {"color": "#6E7781", "strokeDash": [3, 2], "strokeWidth": 1}
    if diagonal:
        ends = chart_of([{"x": 0, "y": 0}, {"x": 1, "y": 1}])
        layers.append(ends.mark_line(**dashed).encode(**place))
    if mark is not None:
        layers.append(chart_of([{"x": mark}]).mark_rule(**dashed).encode(x=place["x"]))
    if any(row.get("low") is not None for row in rows):
        interval = {"x": place["x"], "y": y.encode(alt.Y, "low"), "y2": "high:Q", "color": colour}
        layers.append(series.base.mark_area(opacity=0.1).encode(**interval))
    line = series.base.mark_line(strokeWidth=1.6, **_JOINS[joined])
    if any(row.get("fails") for row in rows):
        rings = series.base.mark_point(size=46, color=INK, strokeWidth=1, opacity=1)
        layers.append(rings.transform_filter("datum.fails && isValid(datum.y)").encode(**place))
    points = series.points(legend=True, size=34).transform_filter("isValid(datum.y)")
    # On a dense line, a few markers are enough to tell it from the others without colour.
    points = points.transform_window(nth="row_number()", groupby=["series"])
    every = max(len(rows) // len(groups) // 8, 1) if joined == "straight" else 1
    layers += [
        line.encode(**place, color=colour, order="order:Q"),
        points.transform_filter(f"(datum.nth - 1) % {every} == 0").encode(
            **place,
            tooltip=[*_tooltips("group:N"), alt.Tooltip("y:Q", format=".3~f", title="value")],
        ),
    ]
    width = (_WIDE if is_wide else _WIDTH) - 58
    return alt.layer(*layers).properties(width=width, height=_LINES_HEIGHT)


def choices_panel(
    groups: Sequence[ShownGroup],
    rows: Sequence[Record],
    x: ChartAxis,
    y: ChartAxis,
    band: Sequence[float],
) -> Chart:
    """Rows have `x`, `y`, a `name` and a `note`. Those that are `unbeaten` are joined."""
    series = Series(groups, [r | {n: inert(r[n]) for n in ("name", "note")} for r in rows])
    place = {"x": x.encode(alt.X, "x"), "y": y.encode(alt.Y, "y")}
    shaded = chart_of([{"from": band[0], "to": band[1]}]).mark_rect(color=_BAND)
    line = series.base.mark_line(color="#6E7781", strokeWidth=1.4)
    strength = {"condition": {"test": "datum.unbeaten", "value": 1}, "value": 0.35}
    points = series.points(legend=len(groups) > 1, size=60)
    notes = series.base.mark_text(align="left", dx=7, dy=9, color=INK)
    return alt.layer(
        shaded.encode(x=x.encode(alt.X, "from"), x2="to:Q"),
        line.transform_filter("datum.unbeaten").encode(**place),
        points.encode(**place, opacity=strength, tooltip=_tooltips("name:N", "x:Q", "y:Q")),
        notes.encode(**place, text="note:N"),
    ).properties(width=_WIDTH - 78, height=_LINES_HEIGHT + 50)


def matrix_panel(names: Sequence[str], rows: Sequence[Record]) -> Chart:
    """Each row has a `label` and a `prediction` among the names, and its `share` and `n`."""
    ids = {name: f"{i:02} {inert(name)}" for i, name in enumerate(names)}
    cells = [row | {key: ids[row[key]] for key in ("label", "prediction")} for row in rows]
    side = min(_CELL, (_WIDTH - _CLASS_LABEL - 30) / len(names))
    labels = {"labelExpr": "substring(datum.value, 3)", "labelLimit": _CLASS_LABEL, "ticks": False}
    scale = {"domain": list(ids.values())}
    is_upright = max(map(cell_len, names)) * _CHARACTER_WIDTH > side
    across = {"title": "predicted", "orient": "top", "labelAngle": -90 if is_upright else 0}
    base = alt.Chart({"values": cells}).encode(
        x=alt.X("prediction:N", scale=scale, axis=labels | across),
        y=alt.Y("label:N", scale=scale, axis=labels | {"title": "true"}),
    )
    shade = alt.Fill(
        "share:Q",
        scale={"domain": [0, 1], "range": ["#FFFFFF", "#56B4E9"], "interpolate": "rgb"},
        legend=None,
    )
    layers = [base.mark_rect(stroke=FAINT).encode(fill=shade, tooltip=_tooltips("note:N", "n:Q"))]
    if side >= _LEGIBLE_CELL:
        layers.append(base.mark_text(color=INK, fontSize=10).encode(text="note:N"))
    return alt.layer(*layers).properties(width=side * len(names), height=side * len(names))
