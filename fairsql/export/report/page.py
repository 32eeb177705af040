"""Gathers what the report's template shows. Vega escapes the text in a chart."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from fairsql.export import choices, html, sentences, settings, standings, tradeoffs
from fairsql.export.report import drawing, paired_gaps
from fairsql.export.report.accounting import accounting
from fairsql.export.report.charts import CHARTS
from fairsql.export.report.frontier_chart import frontier
from fairsql.export.report.leading_chart import leading
from fairsql.export.report.outline import Outline, ShownGroup, ShownGrouping, View
from fairsql.export.report.panels import ChartRequest, Panel
from fairsql.export.report.tables import Tables
from fairsql.export.summary import Summary
from fairsql.metrics import Scale
from fairsql.spec.yaml_file import spec_as_yaml


@dataclass(frozen=True)
class AttributePanels:
    """One attribute's panels in one section of the report."""

    grouping: ShownGrouping
    has_lines: bool
    panels: list[Panel]

    @property
    def drawn(self) -> list[ShownGroup]:
        keys = {group.key for panel in self.panels for group in panel.groups}
        return [group for group in self.grouping.groups if group.key in keys]

    @property
    def left_out(self) -> list[str]:
        drawn = self.drawn
        return [group.name for group in self.grouping.groups if group not in drawn]


def as_html(summary: Summary) -> str:
    outline, run, question = Outline(summary), summary.run, summary.question
    metrics, unfinished = run.results.metrics, summary.findings.timing.unfinished

    def figures(view: View, *names: str) -> list[AttributePanels]:
        found = (
            _figures(ChartRequest(outline, view, grouping), names) for grouping in outline.charted
        )
        return [each for each in found if each.panels]

    def tradeoff(view: View) -> str:
        row = tradeoffs.strongest(view.results, summary.leading_gap)
        return tradeoffs.in_full(view.results.question, row) if row else ""

    return html.render(
        "report/report.html",
        title=f"Fairness audit of {run.title}",
        run=run,
        question=question,
        outline=outline,
        summary=summary,
        settings=settings,
        notes=[note.fact for note in run.every_note if note.fact],
        of_raw_gaps=sentences.of_raw_gaps(question),
        is_directed=question.direction.is_known,
        criteria=standings.criteria(question),
        metrics={metric.name: metric for metric in metrics},
        title_of=partial(_criterion_title, {metric.name: metric.title for metric in metrics}),
        meaning=partial(sentences.meaning, question),
        judges_scores=any("score" in m.needs and m.scale is Scale.STANDARDIZED for m in metrics),
        judges_calibration=any(metric.scale is Scale.VALUE for metric in metrics),
        has_rates=not all(metric.figure for metric in metrics),
        pooled=Tables(outline, outline.pooled),
        periods=Tables(outline, run.results) if question.period else None,
        unfinished=unfinished and sentences.period_name(question, unfinished),
        assumption=sentences.assumption,
        pairs=paired_gaps.table(outline),
        most_pairs=paired_gaps.MOST_ROWS,
        accounting=accounting(run.results),
        picture=leading(outline),
        figures=figures,
        frontiers=[(own, frontier(own)) for own in summary.choices[: choices.MOST_SLICES]],
        svg=lambda chart: Markup(drawing.as_svg(chart)),
        tradeoff=tradeoff,
        spec_text=spec_as_yaml(run.spec),
        sql=run.sql(),
    )


def _criterion_title(metric_titles: Mapping[str, str], name: str) -> str:
    """A metric that is in no criterion stands as one, under its own name."""
    words = re.sub(r"f[pn]r", lambda rate: rate[0].upper(), name.replace("_", " "))
    return metric_titles.get(name, words)


def _figures(request: ChartRequest, names: tuple[str, ...]) -> AttributePanels:
    panels = [panel for name in names for panel in CHARTS[name].draw(request)]
    return AttributePanels(request.grouping, CHARTS[names[0]].has_lines, panels)
