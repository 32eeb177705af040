"""Each group's rates, period by period."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from fairsql.export.report.drawing import ChartAxis
from fairsql.export.report.panel_kinds import lines_panel
from fairsql.export.report.panels import ChartRequest, Panels, pick, rows_of, value_axis
from fairsql.export.text import grouped, thinned

_USUAL = ("selection_rate", "tpr", "fpr", "base_rate", "mean_score")
_MOST_TICKS, _MOST_NARROW_TICKS = 9, 3
# With fewer rows in a usual period, a line is mostly noise, and hides the others.
_LEAST_ROWS = 30
_FORMATS = {"day": "%d %b %y", "week": "%d %b %y", "year": "%Y"}


def trend(request: ChartRequest, *, is_wide: bool = True) -> Panels:
    history, outline = request.view.history, request.outline
    if not history:
        return
    coloured = request.grouping.coloured
    dated = [row for row in rows_of(history, "disparities", coloured) if row["period"]]
    periods, found = sorted({row["period"] for row in dated}), grouped(dated, ["metric"])
    form = _FORMATS.get(str(history.question.period), "%b %Y")
    # The ticks count back from the newest period, so that it has one.
    x, narrow_x = (
        ChartAxis(None, form, None, "utc", thinned(periods[::-1], most)[::-1])
        for most in (_MOST_TICKS, _MOST_NARROW_TICKS)
    )
    offending = {row["group_key"] for row in outline.offences if row["verdict"] == "fail"}
    for metric in request.metrics(history, _USUAL, 3) if periods else ():
        own = found[(metric.name,)]
        sizes = {k: median(r["n"] for r in rs) for (k,), rs in grouped(own, ["group_key"]).items()}
        largest = sorted(sizes, key=lambda key: -sizes[key])[:2]
        kept = {key for key in sizes if sizes[key] >= _LEAST_ROWS or key in (*largest, *offending)}
        # A point is left out if its period has too few rows. The limit is lowered for groups that
        # are always small, which would otherwise have no line at all.
        least = (
            min(history.question.rules.min_group_size, *(sizes[key] / 2 for key in kept))
            if kept
            else 0
        )
        rows = [
            pick(row, x="period", y="value", low="low", high="high")
            | ({} if row["n"] >= least else dict.fromkeys(["y", "low", "high"]))
            | {"fails": row["verdict"] == "fail"}
            for row in own
            if row["group_key"] in kept
        ]
        groups = [group for group in coloured if group.key in kept]
        if not rows:
            continue
        narrow = lines_panel(groups, rows, narrow_x, value_axis(metric))
        if is_wide:
            wide = lines_panel(groups, rows, x, value_axis(metric), is_wide=True)
            yield replace(request.of(metric, wide, groups), narrow=narrow)
        else:
            yield request.of(metric, narrow, groups)
