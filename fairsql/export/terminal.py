"""An audit at a glance: the summary, the groups, the verdicts and what was audited."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from fairsql.export import screen, standings
from fairsql.export.group_tables import GroupTables
from fairsql.export.screen import Cell, Screen
from fairsql.export.sections import Section
from fairsql.export.settings import settings
from fairsql.export.summary import Summary
from fairsql.export.text import (
    MAY_HIDE_A_GAP,
    Key,
    amount,
    figure,
    grouped,
    is_hidden,
    slice_value,
)
from fairsql.metrics import Scale
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec import choice, direction, models, resolve
from fairsql.spec.parts import ratio_limits
from fairsql.sql.axes import cut_axis, cuts_in, decision_axis, slice_names
from fairsql.sql.columns import CLASS, OF_TOP
from fairsql.sql.results import TABLES
from fairsql.values import TOTAL

_MAIN_COLUMNS = {
    "groups": ("attribute", "n", "tp", "fp", "tn", "fn"),
    "disparities": ("metric", "value", "reference_value", "ratio", "verdict"),
    "criteria": ("criterion", "verdict", "value", "ratio"),
    "calibration": ("bin_low", "n", "expected_rate", "observed_rate"),
    "findings": ("rank", "metric", "value", "reference_value", "ratio"),
    "tradeoffs": ("base_rate", "reference_base_rate", "implied_fpr", "reference_fpr"),
    "impact": ("n", "n_favourable", "rate", "impact_ratio", "z", "fisher_p"),
    "changes": ("metric", "first_value", "value", "change"),
    "frontier": ("utility", "gap", "metric", "verdict", "on_frontier"),
    "drivers": ("metric", "stratum", "contribution", "mix", "within"),
    "checks": ("check_name", "value", "ratio", "verdict"),
}
_SHORT_TITLES = {
    "reference_value": "ref_value",
    "reference_base_rate": "ref_base_rate",
    "reference_fpr": "ref_fpr",
    "n_favourable": "favourable",
    "impact_ratio": "ratio",
    "mh_odds_ratio": "mh_odds",
    "first_value": "first",
    "difference_change": "diff_change",
    **{f"{gap}_change_{end}": end for gap in ("difference", "ratio") for end in ("low", "high")},
}
_MARKS = {"inconclusive": "?", "undefined": "n/a", "reference": "-"}
_MORE = {
    "prediction": "For selection and error rates, add --threshold.",
    "score": "For balance and calibration, add --score.",
}
_MOST_SLICES, _MOST_BLOCKS = 24, 2


def report(run: Run) -> str:
    return _Report(run).text()


def one_table(run: Run, name: str) -> str:
    """A result table's main columns."""
    out, spec = Screen(), run.tally.spec
    slices = (axis.name for axis in TABLES[name].slices(spec))
    columns = [*slices, "group_name", *_MAIN_COLUMNS.get(name, TABLES[name].own)]
    kinds = run.tally.kinds(name)
    if name == "changes":
        has_ratios = ratio_limits(spec) and all(
            m.scale is Scale.RATIO for m in resolve.metrics(spec)
        )
        gap = "ratio_change" if has_ratios else "difference_change"
        columns += [gap, f"{gap}_low", f"{gap}_high"]
    if name == "frontier":
        # The group is only the one with the worst gap.
        columns.insert(-2, columns.pop(columns.index("group_name")))
    if direction.is_directed(spec) and "direction" in kinds and "verdict" in kinds:
        columns.append("direction")
    metrics = run.tally.plan.metrics
    if "ratio" in columns and any(metric.has_own_units for metric in metrics):
        has_ratios = any(metric.scale is Scale.RATIO for metric in metrics)
        place = columns.index("ratio")
        columns[place : place + (not has_ratios)] = ["difference"]
    has_counts = {"label", "prediction"} <= resolve.inputs(spec) and spec.task != "regression"
    if name == "groups" and not has_counts:
        others = (
            "n_missing_prediction",
            "n_selected",
            "selection_rate",
            "n_positive",
            "mean_score",
        )
        filled = [c for c in others if any(row.get(c) for row in run.tally.records(name))]
        columns = [*columns[: columns.index("tp")], *filled]
    if name == "groups":
        added = [m.name for m in metrics if m.figure] + [*OF_TOP] * bool(spec.top)
        columns = [c for c in columns if c != "attribute" or len(added) < 3] + added[:7]
    if name == "impact":
        columns += ["mh_odds_ratio", "mh_p"] * bool(spec.control)
        if len(run.tally.plan.groupings) > 1:
            columns.insert(columns.index("group_name"), "attribute")
    numeric = {i for i, column in enumerate(columns) if kinds[column] in ("integer", "double")}

    def cell(column: str, value: Any) -> Cell:
        if column == "verdict":
            return screen.verdict(value)
        if isinstance(value, float) or value is None:
            return figure(value)
        return f"{value:,}" if type(value) is int else str(value)

    def cells(row: Record) -> list[Cell]:
        blank = next((c for c in columns if row[c] is None and kinds[c] != "date"), None)
        return ["hidden" if is_hidden(row) and c == blank else cell(c, row[c]) for c in columns]

    rows = map(cells, run.tally.records(name))
    titles = _SHORT_TITLES | ({"group_name": "group"} if name == "changes" else {})
    out.table([titles.get(column, column) for column in columns], rows, right=numeric)
    if name == "findings" and run.tally.has_hidden_groups:
        # Every other table has a row for each hidden group.
        out.line(MAY_HIDE_A_GAP)
    if name == "changes":
        out.line(f"low and high are the bounds of {columns[-3]}.", "dim")
    if name == "impact":
        out.line("For a page with the exclusions and their reasons: fairsql report --layout impact")
    out.line("For every column, use --format csv, markdown or json.", "dim")
    return out.text()


class _Report:
    def __init__(self, run: Run) -> None:
        self._run, self._spec, self._screen = run, run.tally.spec, Screen()
        self._metrics = {metric.name: metric for metric in run.tally.plan.metrics}
        self._slices = slice_names(self._spec)
        self._groups = grouped(run.tally.records("groups"), self._slices)
        self._summary = Summary(run)
        self._no_pair = "only one group" + " is shown" * bool(self._spec.suppress_below)
        values = (slice_value(value) for key in self._groups for value in key)
        self._widest = min(max([7, *map(len, values)]), 24)
        self._abreast = max((self._screen.width - 26) // (self._widest + 2), 1)
        kept = set(self._by_claim[: min(_MOST_BLOCKS * self._abreast, _MOST_SLICES)])
        self._shown = [key for key in self._groups if key in kept]

    @cached_property
    def _by_claim(self) -> list[Key]:
        """The latest period first, then what fails, then the cuts from the middle out."""
        spec, findings = self._spec, self._summary.findings
        gaps = [*findings.failing_checks, *(finding.lead for finding in findings.ranked)]
        failing = list(dict.fromkeys(gap.per_values for gap in gaps))
        claims = {values: i for i, values in enumerate(failing)}
        axis, start = decision_axis(spec), int(bool(spec.period))
        n_named = len(spec.per) + bool(spec.models) + (spec.task == "multiclass")
        latest_first = sorted({key[0] for key in self._groups if start and key[0]}, reverse=True)
        ages = {period: age for age, period in enumerate(latest_first)}

        def claim(key: Key) -> tuple[int, int, int]:
            age = ages.get(key[0], len(ages)) if start else 0
            failure = claims.get(key[start : start + n_named], len(claims))
            if axis and axis.column is CLASS:
                return age, key[-1] != TOTAL, failure
            cuts = cuts_in(spec, self._groups[key][0]) if axis else ()
            return age, failure, abs(cuts.index(key[-1]) - len(cuts) // 2) if cuts else 0

        return sorted(self._groups, key=claim)

    def text(self) -> str:
        out, run, summary = self._screen, self._run, self._summary
        out.line(summary.title, "bold")
        for section in [*summary.answers, *summary.checks]:
            self._section(section)
        criteria = grouped(standings.verdicts(run.tally), self._slices)
        judged = criteria or grouped(run.tally.records("disparities"), self._slices)
        tables = GroupTables(out, run.tally, self._groups, judged)
        if self._spec.task == "multiclass":
            tables.of_classes(self._by_claim)
        else:
            for key in (
                self._shown
                if len(self._groups) <= max(2, len(self._spec.models))
                else self._by_claim[:1]
            ):
                tables.of_slice(key)
        if criteria and self._slices:
            self._verdicts_by_slice(criteria)
        elif criteria:
            self._verdicts(summary.standings())
        out.heading("What was audited")
        out.hanging(settings(run.tally))
        out.line()
        for remark in summary.remarks:
            out.line(remark)
        if n_failing := len(run.tally.records("findings")):
            every = f"All {n_failing:,} failing comparisons" if n_failing > 1 else "The one fail"
            out.line(f"{every}: --result findings", "dim")
        if self._spec.task == "multiclass" and self._spec.label:
            out.line("For what each class is taken for: --result confusion", "dim")
        if run.tally.plan.has_amounts_by_score:
            out.line("For each amount at equal scores: --result by_score", "dim")
        for line in self._further_tables():
            out.line(line, "dim")
        is_whole = self._spec.select or self._spec.control or self._spec.task != "binary"
        if self._spec.label and not is_whole:
            for role in sorted(_MORE.keys() - resolve.inputs(self._spec)):
                out.line(_MORE[role], "dim")
        out.line("For every number, use --format csv or json.", "dim")
        return out.text()

    def _further_tables(self) -> Iterator[str]:
        spec = self._spec
        if spec.control:
            yield "For each raw gap, stratum by stratum: --result drivers"
        if len(spec.models) > 1:
            yield "For every change, with its interval: --result changes"
        if self._summary.choices:
            yield "For every choice: --result frontier"
        elif cut_axis(spec) and models.n_choices(spec) > 1 and (why := choice.lacks_frontier(spec)):
            yield f"To choose among the cuts, the frontier {why}."

    def _section(self, section: Section) -> None:
        self._screen.heading(section.title)
        rows: list[list[Cell]] = []
        for sentence, evidence in section.items:
            rows.append(["-", sentence])
            if evidence:
                rows.append(["", screen.plain(evidence, "dim")])
        self._screen.hanging(rows, gap=1)

    def _verdicts(self, criteria: list[standings.Standing]) -> None:
        rows: list[list[Cell]] = []
        for s in criteria:
            which = _fitted(s.names, self._screen.width - 50) if s.judged else self._no_pair
            rows.append([s.criterion, screen.verdict(s.verdict), f"{s.passing}/{s.judged}", which])
        self._screen.heading("Criteria")
        self._screen.table(["", "worst", "pass", "groups with the worst"], rows, right=[2])

    def _verdicts_by_slice(self, criteria: dict[Key, list[Record]]) -> None:
        out, shown = self._screen, self._shown
        some = (
            f", {len(shown)} of {len(self._groups):,} slices"
            if len(shown) < len(self._groups)
            else ""
        )
        out.heading(
            f"Criteria by {' and '.join(self._slices)} (the worst verdict among the groups{some})"
        )
        widest, step = self._widest, self._abreast
        for keys in (shown[i : i + step] for i in range(0, len(shown), step)):
            labels = [
                [slice_value(key[i])[:widest] for key in keys] for i in range(len(self._slices))
            ]
            rows: list[list[Cell]] = [
                [n, *v] for n, v in zip(self._slices[1:], labels[1:], strict=True)
            ]
            totals = [self._groups[key][0] for key in keys]
            if "accuracy" in self._metrics:
                rows.append(
                    ["overall accuracy", *(figure(t["accuracy"], share=True) for t in totals)]
                )
            rows.append(["overall n", *(amount(total["n"]) for total in totals)])
            for criterion in standings.criteria(self._spec):
                worst = (
                    standings.worst(
                        r for r in criteria.get(key, ()) if r["criterion"] == criterion.name
                    )
                    for key in keys
                )
                rows.append(
                    [criterion.name, *(v and screen.verdict(v, _MARKS.get(v)) for v in worst)]
                )
            out.table([self._slices[0], *labels[0]], rows, right=range(1, len(keys) + 1))
            out.line()
        out.line("? is inconclusive, n/a is undefined, and - has only one group.", "dim")


def _fitted(names: list[str], room: int) -> str:
    """As many of the names as fit on the line, and a count of the others."""
    fitting = [n for i, n in enumerate(names) if not i or len(", ".join(names[: i + 1])) < room - 4]
    return ", ".join(fitting) + f" +{len(names) - len(fitting)}" * (len(fitting) < len(names))
