"""The terminal's tables that have a row for each group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fairsql.export import screen
from fairsql.export.screen import Cell, Screen
from fairsql.export.text import (
    Key,
    amount,
    even_share,
    figure,
    grouped,
    is_hidden,
    opening,
    shown_name,
    slice_title,
)
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import direction, resolve
from fairsql.sql.axes import slice_names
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
_MOST_FIGURES, _MOST_GROUPS, _MOST_ATTRIBUTES = 6, 14, 5
_WIDEST_CLASS = 10
BySlice = Mapping[Key, list[Record]]


class _Column(NamedTuple):
    title: str
    key: Key
    metric: str


class GroupTables:
    def __init__(self, out: Screen, tally: Tally, groups: BySlice, judged: BySlice) -> None:
        self._screen, self._spec, self._groups, self._judged = out, tally.spec, groups, judged
        self._metrics = {metric.name: metric for metric in tally.plan.metrics}

    def _at(self, key: Key) -> str:
        names = slice_names(self._spec)[: len(key)]
        return f" at {slice_title(dict(zip(names, key, strict=True)), names)}" * bool(key)

    def of_slice(self, key: Key, heading: str | None = None) -> None:
        titles, left_out = self._chosen(key)
        if titles:
            columns = [_Column(title, key, name) for name, title in titles.items()]
            self._table(heading or f"Groups{self._at(key)}", columns)
        if left_out:
            self._screen.line(
                f"For {', '.join(left_out)}, use --format csv --result groups.", "dim"
            )

    def of_classes(self, by_claim: Sequence[Key]) -> None:
        """All classes together, and then one metric in each, for the first of these slices."""
        place = by_claim[0][:-1]
        self.of_slice((*place, TOTAL), f"Groups{self._at(place)}, over all classes")
        keys = [key for key in by_claim if key[:-1] == place and key[-1] != TOTAL]
        shown = [key for key in self._groups if key in keys[:_MOST_FIGURES]]
        names = [name for name, metric in self._metrics.items() if metric.of_each_class]
        if names and shown:
            metric = self._metrics["tpr" if "tpr" in names else names[0]]
            some = f", {len(shown)} of {len(keys)} classes" * (len(shown) < len(keys))
            columns = [_Column(key[-1][:_WIDEST_CLASS], key, metric.name) for key in shown]
            self._table(f"{opening(metric.title)} by class{self._at(place)}{some}", columns)

    def _chosen(self, key: Key) -> tuple[dict[str, str], list[str]]:
        """The metrics of a slice's table, with their titles, and those left out."""
        spec, given, titles = self._spec, self._metrics, _MAIN_METRICS
        if spec.task == "multiclass":
            given = {name: metric for name, metric in given.items() if metric.of_all_classes}
            titles = _MAIN_OF_ALL_CLASSES
        elif spec.task == "regression":
            titles = _MAIN_OF_REGRESSION
        own = [name for name in resolve.own_names(spec) if name in given]
        own = own[: 2 if resolve.inputs(spec) else _MOST_FIGURES]
        main = [name for name in titles if name in given and name not in own]
        names, left_out = main[: _MOST_FIGURES - len(own)] + own, list[str]()
        if spec.select:
            named = resolve.selected_names(spec)
            names = [name for name in dict.fromkeys([*named, *given]) if name in given]
            names, left_out = names[:_MOST_FIGURES], names[_MOST_FIGURES:]
        return {name: titles.get(name, name) for name in names}, left_out

    def _table(self, heading: str, columns: Sequence[_Column]) -> None:
        spec, key, counts = self._spec, columns[0].key, {"n": "n"}
        if not spec.label and [c.metric for c in columns].count("selection_rate") == 1:
            counts["n_selected"] = "selected"
        by_key = {c.key: grouped(self._groups[c.key], ["group_key"]) for c in columns}
        verdicts = grouped(self._judged.get(key, []), ["group_key"])
        fixed = not direction.has_reference_by_metric(spec)
        by_attribute = list(grouped(self._groups[key], ["attribute"]).items())
        rows: list[list[Cell]] = []
        shown = by_attribute[: _MOST_ATTRIBUTES + 1]
        most = even_share([len(groups) for _, groups in shown], _MOST_GROUPS)
        for (attribute,), groups in shown:
            if attribute != TOTAL:
                rows.append([screen.plain(attribute, "bold"), *[""] * (len(columns) + len(counts))])
            for group in sorted(groups, key=lambda group: -(group["n"] or 0))[:most]:
                own = (group["group_key"],)
                is_reference = fixed and any(row["verdict"] == "reference" for row in verdicts[own])
                name = "  " * (attribute != TOTAL) + shown_name(group["group_name"])
                if is_hidden(group):
                    rows.append([name, screen.plain("hidden", "dim")])
                    continue
                figures = (self._figure(by_key[c.key][own][0], c.metric) for c in columns)
                sizes = (amount(group[count]) for count in counts)
                rows.append([name + " *" * is_reference, *sizes, *figures])
            if len(groups) > most:
                others = "more" if spec.suppress_below else "smaller"
                rows.append([f"  and {len(groups) - most:,} {others}"])
        if (more := len(by_attribute) - _MOST_ATTRIBUTES - 1) > 0:
            rows.append([f"and {more:,} more groupings"])
        marked = " (* is the reference)" if any(str(row[0]).endswith(" *") for row in rows) else ""
        self._screen.heading(heading + marked)
        header = ["", *counts.values(), *(column.title for column in columns)]
        self._screen.table(header, rows, right=range(1, len(header)))

    def _figure(self, group: Record, name: str) -> str:
        """What reads as a share of `n` comes with its denominator, where that is another."""
        shown = figure(group[name], share=self._metrics[name].is_proportion)
        left_out = group[_LEFT_OUT_OF[name]] if name in _LEFT_OUT_OF else None
        if name == "accuracy" and group["tp"] is not None:
            left_out = group["n"] - sum(group[count] for count in ("tp", "fp", "tn", "fn"))
        if group[name] is None or not left_out or left_out < 1e-9 * group["n"]:
            return shown
        return f"{shown} of {amount(group['n'] - left_out)}"
