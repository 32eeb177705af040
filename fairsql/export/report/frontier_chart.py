"""Each model and cut's utility against its worst gap."""

from __future__ import annotations

from dataclasses import replace

from fairsql.export.choices import Choices
from fairsql.export.report.drawing import ChartAxis
from fairsql.export.report.outline import MARKERS, ShownGroup
from fairsql.export.report.panel_kinds import choices_panel
from fairsql.export.report.panels import IN_UNITS, Panel, value_axis
from fairsql.export.sides import MARKS
from fairsql.export.text import shown_name, slice_value
from fairsql.plan.tolerances import tolerance_of
from fairsql.run.local_database import Record

# The room that a label takes, as shares of the chart's width and height.
_LABEL_WIDTH, _LABEL_HEIGHT = 0.14, 0.06
_MOST_FULLY_NAMED = 12


def frontier(choices: Choices) -> Panel | None:
    question, axis = choices.results.question, choices.results.question.cut_axis
    drawn = [row for row in choices.rows if None not in (row["gap"], row["utility"])]
    if not drawn:
        return None
    named = _with_room(drawn, [*filter(None, [choices.best_passing]), *choices.frontier])
    rows = []
    for row in drawn:
        cut = row[axis.name] if axis else None
        label = shown_name(row["model"]) if cut is None else slice_value(cut)
        rows.append(
            {
                "group_key": row["model"] if question.models.named else "",
                "x": row["gap"],
                "y": row["utility"],
            }
            | {"unbeaten": row["on_frontier"], "name": choices.name(row)}
            | {"note": f"{label} {MARKS[row['verdict']]}" if row in named else ""}
        )
    # Skip the first two markers, which stand for groups in every other chart.
    names = question.models.named or [""]
    groups = [
        ShownGroup(n, shown_name(n) if n else "", m, True)
        for n, m in zip(names, MARKERS[2:], strict=False)
    ]
    metrics = question.choice.gap_metrics
    scale, low, high = tolerance_of(question.rules, metrics[0]).limits[0]
    if scale == "ratio":
        x, band = (
            ChartAxis("worst gap, as a ratio", IN_UNITS, has_zero=False),
            (1.0, min(high, 1 / low)),
        )
    else:
        are_shares = all(metric.is_proportion for metric in metrics)
        x, band = (
            ChartAxis("worst gap, as a difference", "~%" if are_shares else IN_UNITS),
            (0, high),
        )
    y = replace(value_axis(choices.utility), title=choices.utility.title, has_zero=False)
    chart = choices_panel(groups, rows, x, y, band)
    return Panel(
        f"{choices.utility.title} against the worst gap",
        chart,
        groups if question.models.named else [],
    )


def _with_room(drawn: list[Record], foremost: list[Record]) -> list[Record]:
    """The points to label. Of two whose labels would overlap, the one that matters more."""
    room = {
        name: share * (max(row[name] for row in drawn) - min(row[name] for row in drawn))
        for name, share in (("gap", _LABEL_WIDTH), ("utility", _LABEL_HEIGHT))
    }
    named: list[Record] = []
    for row in [*foremost, *(drawn if len(drawn) <= _MOST_FULLY_NAMED else [])]:
        if row["gap"] is not None and all(
            any(abs(row[name] - other[name]) > room[name] for name in room) for other in named
        ):
            named.append(row)
    return named
