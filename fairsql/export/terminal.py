"""An audit at a glance: the summary, the groups, the verdicts and what was audited."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import Any

from fairsql.export import screen, standings
from fairsql.export.screen import Cell, Screen
from fairsql.export.settings import settings
from fairsql.export.summary import Section, Summary
from fairsql.export.text import (
    Key,
    amount,
    even_share,
    figure,
    grouped,
    shown_name,
    slice_title,
    slice_value,
)
from fairsql.metrics import Scale
from fairsql.run import Run
from fairsql.run.local_database import Record
from fairsql.spec import direction, resolve
from fairsql.sql.axes import decision_axis, slice_names
from fairsql.sql.columns import CLASS, OF_TOP
from fairsql.sql.results import TABLES
from fairsql.values import TOTAL

_MAIN_METRICS = {
    "base_rate": "base",
    "selection_rate": "select",
    "tpr": "TPR",
    "fpr": "FPR",
    "ppv": "PPV",
    "auc": "AUC",
    "mean_score": "score",
}
_MAIN_OF_ALL_CLASSES = {"accuracy": "accuracy", "under_rate": "under", "over_rate": "over"}
_MAIN_OF_REGRESSION = {
    "mean_label": "true",
    "mean_prediction": "predicted",
    "mean_error": "error",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R2",
}
_LEFT_OUT_OF = {
    "base_rate": "n_missing_label",
    "selection_rate": "n_missing_prediction",
    "mean_score": "n_missing_score",
}
_MAIN_COLUMNS = {
    "groups": ("attribute", "n", "tp", "fp", "tn", "fn"),
    "disparities": ("metric", "value", "reference_value", "ratio", "verdict"),
    "criteria": ("criterion", "verdict", "value", "ratio"),
    "calibration": ("bin_low", "n", "expected_rate", "observed_rate"),
    "findings": ("rank", "metric", "value", "reference_value", "ratio"),
    "tradeoffs": ("base_rate", "reference_base_rate", "implied_fpr", "reference_fpr"),
    "checks": ("check_name", "value", "ratio", "verdict"),
}
_MARKS = {"inconclusive": "?", "undefined": "n/a", "reference": "-"}
_MORE = {
    "prediction": "For selection and error rates, add --threshold.",
    "score": "For balance and calibration, add --score.",
}
_MOST_FIGURES, _MOST_GROUPS, _MOST_ATTRIBUTES, _MOST_SLICES, _MOST_BLOCKS = 6, 14, 5, 24, 2


def report(run: Run) -> str:
    return _Report(run).text()


def one_table(run: Run, name: str) -> str:
    """A result table's main columns."""
    out, spec = Screen(), run.tally.spec
    slices = (axis.name for axis in TABLES[name].slices(spec))
    columns = [*slices, "group_name", *_MAIN_COLUMNS.get(name, TABLES[name].own)]
    kinds = run.tally.kinds(name)
    if direction.is_directed(spec) and "verdict" in kinds:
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
        columns += [m.name for m in metrics if m.figure] + [*OF_TOP] * bool(spec.top)
    numeric = {i for i, column in enumerate(columns) if kinds[column] in ("integer", "double")}

    def cell(column: str, value: Any) -> Cell:
        if column == "verdict":
            return screen.verdict(value)
        if isinstance(value, float) or value is None:
            return figure(value)
        return f"{value:,}" if type(value) is int else str(value)

    rows = ([cell(column, row[column]) for column in columns] for row in run.tally.records(name))
    out.table([column.replace("reference", "ref") for column in columns], rows, right=numeric)
    out.line("For every column, use --format csv, markdown or json.", "dim")
    return out.text()


class _Report:
    def __init__(self, run: Run) -> None:
        self._run, self._spec, self._screen = run, run.tally.spec, Screen()
        self._metrics = {metric.name: metric for metric in run.tally.plan.metrics}
        self._slices = slice_names(self._spec)
        self._groups = grouped(run.tally.records("groups"), self._slices)
        self._summary = Summary(run)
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
        has_classes = spec.task == "multiclass"
        latest_first = sorted({key[0] for key in self._groups if start and key[0]}, reverse=True)
        ages = {period: age for age, period in enumerate(latest_first)}

        def claim(key: Key) -> tuple[int, int, int]:
            age = ages.get(key[0], len(ages)) if start else 0
            failure = claims.get(key[start : start + len(spec.per) + has_classes], len(claims))
            if axis and axis.column is CLASS:
                return age, key[-1] != TOTAL, failure
            cuts = axis.values if axis else ()
            return age, failure, abs(cuts.index(key[-1]) - len(cuts) // 2) if cuts else 0

        return sorted(self._groups, key=claim)

    def _title(self, key: Key) -> str:
        return slice_title(dict(zip(self._slices, key, strict=True)), self._slices)

    def text(self) -> str:
        out, run, summary = self._screen, self._run, self._summary
        out.line(summary.title, "bold")
        for section in [*summary.gaps, *summary.checks]:
            self._section(section)
        criteria = grouped(standings.verdicts(run.tally), self._slices)
        judged = criteria or grouped(run.tally.records("disparities"), self._slices)
        for key in self._tabled():
            self._rates(key, judged.get(key, []))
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
        is_whole = self._spec.select or self._spec.control or self._spec.task != "binary"
        if self._spec.label and not is_whole:
            for role in sorted(_MORE.keys() - resolve.inputs(self._spec)):
                out.line(_MORE[role], "dim")
        out.line("For every number, use --format csv or json.", "dim")
        return out.text()

    def _tabled(self) -> list[Key]:
        """The slices whose groups are shown: the first, and beside all classes, one class."""
        if len(self._groups) <= 2:
            return self._shown
        first = self._by_claim[0]
        others = (key for key in self._by_claim[1:] if key[:-1] == first[:-1])
        return [first, *islice(others, self._spec.task == "multiclass")]

    def _columns(self, key: Key) -> tuple[dict[str, str], list[str]]:
        """The metrics of a slice's table, with their titles, and those left out."""
        spec, given, titles = self._spec, self._metrics, _MAIN_METRICS
        if spec.task == "multiclass":
            given = {name: m for name, m in given.items() if m.is_given_for(key[-1])}
            titles = _MAIN_OF_ALL_CLASSES if key[-1] == TOTAL else titles
        elif spec.task == "regression":
            titles = _MAIN_OF_REGRESSION
        own = [name for name in resolve.own_names(spec) if name in given]
        own = own[: 2 if resolve.inputs(spec) else _MOST_FIGURES]
        main = [name for name in titles if name in given and name not in own]
        names, left_out = main[: _MOST_FIGURES - len(own)] + own, list[str]()
        if spec.select:
            named = (m.name for subject in spec.select for m in resolve.metrics_of(spec, subject))
            names = [name for name in dict.fromkeys([*named, *given]) if name in given]
            names, left_out = names[:_MOST_FIGURES], names[_MOST_FIGURES:]
        return {name: titles.get(name, name) for name in names}, left_out

    def _section(self, section: Section) -> None:
        self._screen.heading(section.title)
        rows: list[list[Cell]] = []
        for sentence, evidence in section.items:
            rows.append(["-", sentence])
            if evidence:
                rows.append(["", screen.plain(evidence, "dim")])
        self._screen.hanging(rows, gap=1)

    def _rates(self, key: Key, judged: list[Record]) -> None:
        spec, (names, left_out) = self._spec, self._columns(key)
        if not names:
            return
        counts = {"n": "n"}
        if "selection_rate" in names and not spec.label:
            counts["n_selected"] = "selected"
        verdicts = grouped(judged, ["group_key"])
        fixed = not direction.has_reference_by_metric(spec)
        by_attribute = list(grouped(self._groups[key], ["attribute"]).items())
        rows: list[list[Cell]] = []
        shown = by_attribute[: _MOST_ATTRIBUTES + 1]
        most = even_share([len(groups) for _, groups in shown], _MOST_GROUPS)
        for (attribute,), groups in shown:
            if attribute != TOTAL:
                rows.append([screen.plain(attribute, "bold"), *[""] * (len(names) + len(counts))])
            for group in sorted(groups, key=lambda group: -group["n"])[:most]:
                own_rows = verdicts.get((group["group_key"],), [])
                is_reference = fixed and any(row["verdict"] == "reference" for row in own_rows)
                name = (
                    "  " * (attribute != TOTAL)
                    + shown_name(group["group_name"])
                    + " *" * is_reference
                )
                figures = (self._figure(group, metric) for metric in names)
                rows.append([name, *(amount(group[count]) for count in counts), *figures])
            if len(groups) > most:
                rows.append([f"  and {len(groups) - most:,} smaller"])
        if (more := len(by_attribute) - _MOST_ATTRIBUTES - 1) > 0:
            rows.append([f"and {more:,} more groupings"])
        marked = " (* is the reference)" if any(str(row[0]).endswith(" *") for row in rows) else ""
        self._screen.heading(f"Groups{' at ' + self._title(key) if key else ''}{marked}")
        header = ["", *counts.values(), *names.values()]
        self._screen.table(header, rows, right=range(1, len(header)))
        if left_out:
            self._screen.line(
                f"For {', '.join(left_out)}, use --format csv --result groups.", "dim"
            )

    def _figure(self, group: Record, name: str) -> str:
        """What reads as a share of `n` comes with its denominator, where that is another."""
        shown = figure(group[name], share=self._metrics[name].is_proportion)
        left_out = group[_LEFT_OUT_OF[name]] if name in _LEFT_OUT_OF else None
        if name == "accuracy" and group["tp"] is not None:
            left_out = group["n"] - sum(group[count] for count in ("tp", "fp", "tn", "fn"))
        if group[name] is None or not left_out or left_out < 1e-9 * group["n"]:
            return shown
        return f"{shown} of {amount(group['n'] - left_out)}"

    def _verdicts(self, criteria: list[standings.Standing]) -> None:
        rows: list[list[Cell]] = []
        for s in criteria:
            which = _fitted(s.names, self._screen.width - 50) if s.judged else "only one group"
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
