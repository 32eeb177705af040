"""Fills the report's template. Jinja escapes all text, and Vega escapes the text in a chart."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from fairsql.errors import listing
from fairsql.export import check_outcomes, choices, sentences, settings, standings, tradeoffs
from fairsql.export.report import drawing
from fairsql.export.report.accounting import accounting
from fairsql.export.report.charts import CHARTS
from fairsql.export.report.frontier_chart import frontier
from fairsql.export.report.outline import Outline, ShownGroup, ShownGrouping, View
from fairsql.export.report.panels import ChartRequest, Panel
from fairsql.export.report.tables import Tables
from fairsql.export.text import amount, capitalised
from fairsql.spec.yaml_file import spec_as_yaml
from fairsql.values import visible
from fairsql.version import VERSION


@dataclass(frozen=True)
class AttributePanels:
    """One attribute's panels in one section of the report."""

    grouping: ShownGrouping
    has_lines: bool
    panels: list[tuple[Panel, Markup]]

    @property
    def drawn(self) -> list[ShownGroup]:
        keys = {group.key for panel, _ in self.panels for group in panel.groups}
        return [group for group in self.grouping.groups if group.key in keys]

    @property
    def left_out(self) -> list[str]:
        drawn = self.drawn
        return [group.name for group in self.grouping.groups if group not in drawn]


def as_html(outline: Outline) -> str:
    run, question, outcomes = outline.run, outline.question, outline.summary.outcomes
    metrics = run.results.metrics

    def figures(view: View, *names: str) -> list[AttributePanels]:
        found = (
            _figures(ChartRequest(outline, view, grouping), names) for grouping in outline.charted
        )
        return [each for each in found if each.panels]

    def tradeoff(view: View) -> str:
        row = tradeoffs.strongest(view.results)
        return tradeoffs.in_full(view.results.question, row) if row else ""

    return _template().render(
        run=run,
        question=question,
        outline=outline,
        summary=outline.summary,
        settings=settings,
        marks=standings.MARKS,
        on_repeats=settings.on_repeats(question),
        is_directed=question.direction.is_known,
        outcomes=outcomes,
        conclusion=outcomes and check_outcomes.conclusion(outcomes, run),
        criteria=standings.criteria(question),
        metrics={metric.name: metric for metric in metrics},
        meaning=partial(sentences.meaning, question),
        judges_scores=any("score" in metric.needs for metric in metrics),
        has_confusion=question.has_confusion_counts,
        has_rates=not all(metric.figure for metric in metrics),
        cuts=question.cut_axis,
        pooled=Tables(outline, outline.pooled),
        periods=Tables(outline, run.results) if question.period else None,
        accounting=accounting(run.results),
        figures=figures,
        frontiers=[_frontier(own) for own in outline.summary.choices[: choices.MOST_SLICES]],
        has_top=bool(question.tops),
        tradeoff=tradeoff,
        spec_text=spec_as_yaml(run.spec),
        sql=run.sql(),
        version=VERSION,
        style=Markup(files(__package__).joinpath("report.css").read_text(encoding="utf-8")),
    )


def _template() -> jinja2.Template:
    def shown(value: Any) -> Any:
        return visible(value, keep="\n\t") if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "amount": amount,
        "listing": listing,
        "in_words": lambda name: re.sub(r"f[pn]r", lambda m: m[0].upper(), name.replace("_", " ")),
        "capitalised": capitalised,
    }
    return environment.get_template("report.html")


def _frontier(own: choices.Choices) -> tuple[choices.Choices, Panel | None, Markup]:
    panel = frontier(own)
    return own, panel, Markup(drawing.as_svg(panel.chart) if panel else "")


def _figures(request: ChartRequest, names: tuple[str, ...]) -> AttributePanels:
    panels = [panel for name in names for panel in CHARTS[name].draw(request)]
    drawn = [(panel, Markup(drawing.as_svg(panel.chart))) for panel in panels]
    return AttributePanels(request.grouping, CHARTS[names[0]].has_lines, drawn)
