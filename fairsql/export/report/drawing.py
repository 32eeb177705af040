"""The kinds of panel, such as a row for each group or a line for each. All fit a phone's width."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import altair as alt
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from fairsql.errors import SpecError
from fairsql.export.report.outline import ShownGroup
from fairsql.export.report.svg_worker import Worker, WorkerEnded
from fairsql.run.local_database import Record
from fairsql.values import visible

# Altair's own types would need a cast on nearly every option. The tests validate each chart
# instead.
Chart = Any
# How a line goes from point to point. Dots show that what lies between is not known.
Joined = Literal["straight", "steps", "dots"]
_JOINS: dict[Joined, dict[str, Any]] = {
    "straight": {},
    "steps": {"interpolate": "step-before"},
    "dots": {"strokeDash": [1, 3]},
}
_WIDTH, _ROW_HEIGHT, _LINES_HEIGHT = 326, 19, 190
_INK, _FAINT, _BAND = "#1F2328", "#E3E6EA", "#DFE7F0"
_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
_WIDE, _LINE_HEIGHT, _CHARACTER_WIDTH = 680, 12, 5.8
_LABEL_CELLS, _LABEL_LINES = 25, 4
_CELL, _LEGIBLE_CELL, _CLASS_LABEL = 48, 24, 70
_CONSOLE = Console()
_UNUSED_ATTRIBUTES = re.compile(r' (?:class|role|pointer-events|xmlns(?::xlink)?)="[^"]*"')
_WORKER = Worker()
_TAG, _LONG_DECIMAL = re.compile(r"<[^<>]*>"), re.compile(r"(\.\d\d)\d+(?![\de])")


@dataclass(frozen=True)
class ChartAxis:
    title: str | None = None
    format: str = "%"
    domain: tuple[float, float] | None = None
    kind: str = "linear"
    ticks: Sequence[Any] | None = None
    has_zero: bool = True

    def encode(self, channel: Any, field: str) -> Any:
        scale: dict[str, Any] = {"type": self.kind} | ({} if self.has_zero else {"zero": False})
        if self.domain:
            scale |= {"domain": list(self.domain), "clamp": True, "nice": False}
        ticks: dict[str, Any] = {"values": list(self.ticks)} if self.ticks else {"tickCount": 4}
        if self.kind == "utc":
            # By default Vega pushes the first label inward. It then overlaps the next, and Vega
            # drops every second label.
            ticks["labelFlush"] = False
        return channel(
            field=field,
            type="temporal" if self.kind == "utc" else "quantitative",
            scale=scale,
            axis={"title": self.title and inert(self.title), "format": self.format, **ticks},
        )


def inert(text: str) -> str:
    """Makes text safe in a notebook, which puts a chart's JSON inside a script element.

    An invisible word joiner after "<" stops a name such as "</script>" from ending the element.
    """
    return re.sub("<(?=[/!])", "<\N{WORD JOINER}", visible(text))


def _lines(name: str) -> list[str]:
    """Wraps a name by its display width. A very long name loses its middle lines."""
    lines = [
        line.plain.strip() for line in Text(name).wrap(_CONSOLE, _LABEL_CELLS, overflow="fold")
    ]
    if len(lines) > _LABEL_LINES:
        lines = [*lines[: _LABEL_LINES - 2], "…" + lines[-2][1:], lines[-1]]
    return lines or [""]


def labels(groups: Sequence[ShownGroup]) -> list[list[str]]:
    """Each group's label as lines. Labels that would look alike get the group's position added."""
    wrapped = [_lines(group.name) for group in groups]
    return [
        [*lines, f"({i})"] if wrapped.count(lines) > 1 else lines
        for i, lines in enumerate(wrapped, 1)
    ]


class _Series:
    """Chart data for the groups. Ids start with a position, so equal names stay distinct."""

    shown = "split(substring(datum.value, 3), '\\t')"

    def __init__(self, groups: Sequence[ShownGroup], rows: Iterable[Record]) -> None:
        self.groups, self.labels = groups, labels(groups)
        self.ids = {
            group.key: f"{i:02} " + "\t".join(map(inert, lines))
            for i, (group, lines) in enumerate(zip(groups, self.labels, strict=True))
        }
        names = {group.key: inert(group.name) for group in groups}
        values = [
            {"series": self.ids[key], "group": names[key]}
            | {name: value for name, value in row.items() if name != "group_key"}
            for row in rows
            if (key := row["group_key"]) in self.ids
        ]
        self.base: Chart = alt.Chart({"values": values})

    def encode(self, channel: Any, part: str, *, legend: bool) -> Any:
        scale = {
            "domain": list(self.ids.values()),
            "range": [getattr(group.marker, part) for group in self.groups],
        }
        key = {"title": None, "labelExpr": self.shown, "labelLimit": 0} if legend else None
        return channel("series:N", scale=scale, legend=key)

    def points(self, *, legend: bool, size: int) -> Chart:
        return self.base.mark_point(filled=True, opacity=1, size=size).encode(
            color=self.encode(alt.Color, "colour", legend=legend),
            shape=self.encode(alt.Shape, "shape", legend=legend),
        )


def _guides(rows: list[Record]) -> Chart:
    return alt.Chart({"values": rows})


def rows_panel(
    groups: Sequence[ShownGroup],
    rows: Sequence[Record],
    x: ChartAxis,
    *,
    band: Sequence[float] | None = None,
    mark: float | None = None,
) -> Chart:
    """Each row has `value`, `low` and `high`, and a `note` that is written beside it."""
    series = _Series(groups, rows)
    widest = max(cell_len(line) for lines in series.labels for line in lines)
    left, n_lines = round(widest * _CHARACTER_WIDTH) + 10, max(map(len, series.labels))
    right = round(max((len(row["note"]) for row in rows), default=0) * _CHARACTER_WIDTH) + 14
    width = _WIDTH - left - right
    names = {"labelExpr": series.shown, "labelLimit": 0, "minExtent": left}
    # Vega centres a label's first line on its row, and not the whole label.
    lifted = {"expr": f"{-_LINE_HEIGHT / 2} * (length({series.shown}) - 1)"}
    names |= {"labelLineHeight": _LINE_HEIGHT, "labelOffset": lifted}
    y = alt.Y(
        "series:N",
        scale={"domain": list(series.ids.values())},
        axis={"title": None, "ticks": False, "domain": False, "labelPadding": 8, **names},
    )
    layers = []
    if band:
        shaded = _guides([{"from": band[0], "to": band[1]}]).mark_rect(color=_BAND)
        layers.append(shaded.encode(x=x.encode(alt.X, "from"), x2="to:Q"))
    if mark is not None:
        rule = _guides([{"at": mark}]).mark_rule(color=_INK, strokeDash=[3, 2])
        layers.append(rule.encode(x=x.encode(alt.X, "at")))
    colour = series.encode(alt.Color, "colour", legend=False)
    whiskers = series.base.mark_rule(strokeWidth=2).transform_filter("isValid(datum.low)")
    points = series.points(legend=False, size=60).transform_filter("isValid(datum.value)")
    notes = series.base.mark_text(align="left", x=width + 8, color=_INK)
    layers += [
        whiskers.encode(x=x.encode(alt.X, "low"), x2="high:Q", y=y, color=colour),
        points.encode(x=x.encode(alt.X, "value"), y=y, tooltip=["group:N", "note:N"]),
        notes.encode(y=y, text="note:N"),
    ]
    height = (_ROW_HEIGHT + _LINE_HEIGHT * (n_lines - 1)) * len(groups)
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
    series = _Series(groups, [row | {"order": i} for i, row in enumerate(rows)])
    place = {"x": x.encode(alt.X, "x"), "y": y.encode(alt.Y, "y")}
    colour = series.encode(alt.Color, "colour", legend=True)
    layers = []
    dashed = {"color": "#6E7781", "strokeDash": [3, 2], "strokeWidth": 1}
    if diagonal:
        ends = _guides([{"x": 0, "y": 0}, {"x": 1, "y": 1}])
        layers.append(ends.mark_line(**dashed).encode(**place))
    if mark is not None:
        layers.append(_guides([{"x": mark}]).mark_rule(**dashed).encode(x=place["x"]))
    if any(row.get("low") is not None for row in rows):
        interval = {"x": place["x"], "y": y.encode(alt.Y, "low"), "y2": "high:Q", "color": colour}
        layers.append(series.base.mark_area(opacity=0.1).encode(**interval))
    line = series.base.mark_line(strokeWidth=1.6, **_JOINS[joined])
    if any(row.get("fails") for row in rows):
        rings = series.base.mark_point(size=46, color=_INK, strokeWidth=1, opacity=1)
        layers.append(rings.transform_filter("datum.fails && isValid(datum.y)").encode(**place))
    points = series.points(legend=True, size=34).transform_filter("isValid(datum.y)")
    # On a dense line, a few markers are enough to tell it from the others without colour.
    points = points.transform_window(nth="row_number()", groupby=["series"])
    every = max(len(rows) // len(groups) // 8, 1) if joined == "straight" else 1
    layers += [
        line.encode(**place, color=colour, order="order:Q"),
        points.transform_filter(f"(datum.nth - 1) % {every} == 0").encode(
            **place, tooltip=["group:N", alt.Tooltip("y:Q", format=".3~f", title="value")]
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
    series = _Series(groups, [r | {n: inert(r[n]) for n in ("name", "note")} for r in rows])
    place = {"x": x.encode(alt.X, "x"), "y": y.encode(alt.Y, "y")}
    shaded = _guides([{"from": band[0], "to": band[1]}]).mark_rect(color=_BAND)
    line = series.base.mark_line(color="#6E7781", strokeWidth=1.4)
    strength = {"condition": {"test": "datum.unbeaten", "value": 1}, "value": 0.35}
    points = series.points(legend=len(groups) > 1, size=60)
    notes = series.base.mark_text(align="left", dx=7, dy=9, color=_INK)
    return alt.layer(
        shaded.encode(x=x.encode(alt.X, "from"), x2="to:Q"),
        line.transform_filter("datum.unbeaten").encode(**place),
        points.encode(**place, opacity=strength, tooltip=["name:N", "x:Q", "y:Q"]),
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
    layers = [base.mark_rect(stroke=_FAINT).encode(fill=shade, tooltip=["note:N", "n:Q"])]
    if side >= _LEGIBLE_CELL:
        layers.append(base.mark_text(color=_INK, fontSize=10).encode(text="note:N"))
    return alt.layer(*layers).properties(width=side * len(names), height=side * len(names))


def styled(chart: Chart) -> Chart:
    return chart.configure(
        font=_FONT,
        aria=False,
        padding=4,
        view={"stroke": None},
        title={"fontSize": 12, "anchor": "start"},
        legend={"orient": "bottom", "columns": 2, "symbolOpacity": 1},
        axis={
            "labelFontSize": 11,
            "labelColor": _INK,
            "labelSeparation": 4,
            "titleFontWeight": "normal",
            "gridColor": _FAINT,
            "domainColor": "#8A8F98",
        },
    )


def as_svg(panel: Chart) -> str:
    """Without a legend, since the page has one that can wrap."""
    chart = styled(panel).to_dict(validate=False)
    for layer in chart["layer"]:
        for channel in {"color", "shape"} & set(layer["encoding"]):
            layer["encoding"][channel]["legend"] = None
    try:
        svg = _WORKER.svg(chart)
    except WorkerEnded as error:
        raise SpecError(
            f"the charts can't be drawn, as their library ended with status {error}. It reserves "
            "far more address space than it uses, so lift any limit on that (ulimit -v unlimited). "
            "fairsql audit, and the report's --layout impact, need no charts."
        ) from error
    # Shorten decimals and drop attributes only inside tags, so that names and figures in the text
    # are left as they are.
    return _TAG.sub(lambda tag: _LONG_DECIMAL.sub(r"\1", _UNUSED_ATTRIBUTES.sub("", tag[0])), svg)
