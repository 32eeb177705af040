"""Fills the report's template. Jinja escapes all text, and Vega escapes the text in a chart."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from fairsql.export import check_outcomes, summary
from fairsql.export.report import drawing, grids
from fairsql.export.report.charts import CHARTS
from fairsql.export.report.outline import Grouping, Outline, View
from fairsql.export.text import amount
from fairsql.spec import resolve
from fairsql.spec.yaml_file import spec_as_yaml
from fairsql.values import visible
from fairsql.version import VERSION


@dataclass(frozen=True)
class Figures:
    """One attribute's panels in one section of the report."""

    grouping: Grouping
    has_lines: bool
    panels: list[tuple[str, Markup]]


def as_html(outline: Outline) -> str:
    run, spec, pooled = outline.run, outline.spec, outline.pooled
    outcomes = check_outcomes.summarise(run) if spec.checks else []
    findings = pooled.records("findings")
    metrics = run.tally.plan.metrics

    def figures(view: View, *names: str) -> list[Figures]:
        found = (_figures(outline, view, grouping, names) for grouping in outline.charted)
        return [each for each in found if each.panels]

    def tradeoff(view: View) -> str | None:
        tables = map(view.tally.records, ("tradeoffs", "groups"))
        return summary.tradeoff_sentences(view.tally.spec, *tables)

    return _template().render(
        run=run,
        spec=spec,
        outline=outline,
        summary=summary,
        sentences=summary.gap_sentences(pooled, findings),
        n_findings=len(findings),
        outcomes=outcomes,
        conclusion=outcomes and check_outcomes.conclusion(outcomes, run),
        criteria=summary.criteria(spec),
        metrics=metrics,
        judges_scores=any("score" in metric.needs for metric in metrics),
        has_confusion={"label", "prediction"} <= resolve.inputs(spec),
        views=[(view, grids.grid(outline, view)) for view in outline.views],
        by_slice=grids.by_slice(run.tally),
        accounting=grids.accounting(run.tally),
        figures=figures,
        tradeoff=tradeoff,
        spec_text=spec_as_yaml(spec),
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
        "explanation": grids.explanation,
        "in_words": lambda name: re.sub(r"f[pn]r", lambda m: m[0].upper(), name.replace("_", " ")),
        "opening": lambda text: text[:1].upper() + text[1:],
    }
    return environment.get_template("report.html")


def _figures(outline: Outline, view: View, grouping: Grouping, names: tuple[str, ...]) -> Figures:
    panels = [
        (title, Markup(drawing.as_svg(panel)))
        for name in names
        for title, panel in CHARTS[name].draw(outline, view, grouping)
    ]
    return Figures(grouping, CHARTS[names[0]].has_lines, panels)
