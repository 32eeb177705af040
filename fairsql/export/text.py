"""Keeps text from the data inert, and writes numbers and findings for people."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from fairsql.metrics import Interval, Metric, Scale
from fairsql.run.local_database import Record
from fairsql.values import number_text, visible


def markdown_cell(text: str) -> str:
    # An underscore between letters is no emphasis, so metric names stay legible.
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))


def amount(count: float | None) -> str:
    if count is None:
        return "-"
    return f"{count:,.0f}" if count >= 100 or float(count).is_integer() else f"{count:.3g}"


def figure(value: float | None, *, share: bool = False) -> str:
    if value is None:
        return "-"
    if share:
        return f"{value:.1%}" if value >= 0.001 or not value else f"{value * 100:.2g}%"
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:#.3g}"


def shown_name(name: str) -> str:
    """A group's name, in quotes if nothing else would show."""
    return visible(name) if name.strip() else f'"{visible(name)}"'


def slice_title(row: Mapping[str, Any], columns: list[str]) -> str:
    return ", ".join(f"{name} {slice_value(row[name])}" for name in columns)


def slice_value(value: Any) -> str:
    return "(none)" if value is None else number_text(value) if isinstance(value, float) else value


def sentence(row: Record, metric: Metric) -> str:
    """A comparison in plain words, with its numbers."""
    share = metric.interval is Interval.PROPORTION
    value, theirs = (figure(row[name], share=share) for name in ("value", "reference_value"))
    reference = "everyone else" if row["reference_group"] == "(rest)" else row["reference_group"]
    opening = f"{row['group_name']} ({row['attribute']}): {metric.title} is {value}"

    def between(stem: str, form: str) -> str:
        low, high = row[f"{stem}low"], row[f"{stem}high"]
        if low is None:
            return "no interval"
        return f"at least {low:{form}}" if high is None else f"{low:{form}} to {high:{form}}"

    if metric.scale is Scale.VALUE:
        against = f" against {reference}" if metric.name == "calibration_gap" else ""
        return f"{opening}{against} ({between('', '.3f')})."
    opening += f" against {theirs} for {reference}"
    if row["standardized_difference"] is not None:
        interval = between("standardized_difference_", "+.2f")
        return f"{opening}, {row['standardized_difference']:+.2f} standard deviations ({interval})."
    if row["ratio"] is not None:
        return f"{opening}, a ratio of {row['ratio']:.2f} ({between('ratio_', '.2f')})."
    interval = between("difference_", "+.3f")
    return f"{opening}, a difference of {row['difference']:+.3f} ({interval})."
