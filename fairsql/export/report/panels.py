"""What every kind of chart is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairsql.export import sentences
from fairsql.export.report.drawing import Axis, Chart
from fairsql.export.report.outline import Group, Grouping, Outline, View
from fairsql.export.text import is_hidden
from fairsql.metrics import Metric
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec.checklist import checks_to_report

_MOST_OWN_METRICS = 3
# As many digits as a tick has, and never an exponent.
IN_UNITS = ",.12~r"


@dataclass(frozen=True)
class Panel:
    title: str
    chart: Chart
    groups: Sequence[Group]
    # What it measures, for a reader who does not know the metric.
    meaning: str = ""


Panels = Iterator[Panel]


@dataclass(frozen=True)
class Request:
    outline: Outline
    view: View
    grouping: Grouping
    metric: str | None = None

    def metrics(self, tally: Tally, usual: Sequence[str], most: int) -> list[Metric]:
        """Those that are checked or found, and the selected or else the usual ones."""
        spec = self.outline.spec
        known = {m.name: m for m in tally.plan.metrics if m.is_given_for(tally.shown_class)}
        if self.metric:
            return [known[self.metric]] if self.metric in known else []
        if spec.select:
            names = [metric.name for metric in self.outline.run.tally.plan.metrics]
        else:
            names = [name for name in usual if name in known][:most]
            names += [name for name, m in known.items() if m.figure or not m.of_each_class]
            names += list(spec.metrics)[:_MOST_OWN_METRICS]
        checks = checks_to_report(spec)
        own = (each for each in checks if self.grouping.name in each.attributes)
        checked = [name for each in own for name in each.metrics]
        ranked = self.outline.summary.findings.ranked
        leads = (f.lead for f in ranked if not f.is_lesser and not f.is_ratio_of_ratios)
        found = [gap.metric.name for gap in leads if gap.row["attribute"] == self.grouping.name]
        return [known[n] for n in dict.fromkeys([*checked, *found[:1], *names]) if n in known]

    def of(self, metric: Metric, chart: Chart, groups: Sequence[Group], unit: str = "") -> Panel:
        meaning = sentences.meaning(self.outline.spec, metric, self.view.tally.shown_class)
        return Panel(metric.title + f" ({unit})" * bool(unit), chart, groups, meaning)


def rows_of(tally: Tally, table: str, groups: Sequence[Group]) -> list[Record]:
    keys = {group.key for group in groups}
    return [row for row in tally.records(table) if row["group_key"] in keys and not is_hidden(row)]


def pick(row: Record, **fields: str) -> Record:
    return {"group_key": row["group_key"]} | {name: row[source] for name, source in fields.items()}


def value_axis(metric: Metric) -> Axis:
    return Axis(
        format="~%" if metric.is_proportion else IN_UNITS, has_zero=not metric.has_own_units
    )
