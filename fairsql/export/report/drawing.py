"""What all charts share: axes, the groups' labels and colours, the style, and the way to SVG."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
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
INK, FAINT = "#1F2328", "#E3E6EA"
_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
_LABEL_CELLS, _LABEL_LINES = 25, 4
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


def chart_of(rows: list[Record]) -> Chart:
    return alt.Chart({"values": rows})


class Series:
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
        self.base = chart_of(values)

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
            "labelColor": INK,
            "labelSeparation": 4,
            "titleFontWeight": "normal",
            "gridColor": FAINT,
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
