"""The report's tables, for each slice that there is room for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fairsql.export import standings
from fairsql.export.report.cells import ComparisonCells
from fairsql.export.report.outline import Outline, ShownGroup, references_of
from fairsql.export.text import (
    Key,
    Place,
    even_share,
    grouped,
    is_hidden,
    place_at,
    shown_name,
    slice_title,
)
from fairsql.metrics import Metric
from fairsql.metrics.criteria import Criterion
from fairsql.run.local_database import Record
from fairsql.run.results import Results
from fairsql.values import TOTAL

# Rows of the grids, of the tables of figures, and of the lists of slices and of fails.
_MOST_LINES, _MOST_FIGURES, _MOST_SLICES, _MOST_FAILS = 1000, 2400, 1100, 350
_MOST_FIGURES_OF_PERIODS = 700


@dataclass(frozen=True)
class Line:
    group: ShownGroup
    is_reference: bool
    counts: Record
    # For each criterion, the metric that decided it.
    criteria: list[ComparisonCells]

    @property
    def is_hidden(self) -> bool:
        return is_hidden(self.counts)


@dataclass(eq=False)
class ShownSlice:
    """What is shown of one slice: `n_listed` groups of each attribute, or none."""

    tables: Tables
    anchor: str
    key: Key
    groups: list[Record]
    n_listed: int = 0
    n_figured: int = 0

    @property
    def place(self) -> Place:
        return place_at(self.key, self.tables.results.question.axes)

    @property
    def title(self) -> str:
        shown = {axis: shown_name(x) if isinstance(x, str) else x for axis, x in self.place.items()}
        return slice_title(shown)

    @property
    def n(self) -> float | None:
        return None if is_hidden(self.groups[0]) else float(self.groups[0]["n"])

    @property
    def comparisons(self) -> list[Record]:
        return self.tables.comparisons.get(self.key, [])

    @property
    def n_failing(self) -> int:
        return sum(row["verdict"] == "fail" for row in self.comparisons)

    @property
    def worst(self) -> list[str]:
        """The worst verdict among the groups, on each criterion."""
        rows = grouped(self.tables.verdicts.get(self.key, []), [standings.CRITERION])
        return [standings.worst(rows[(criterion.name,)]) for criterion in self.tables.criteria]

    @cached_property
    def _cells(self) -> dict[tuple[str, str], ComparisonCells]:
        question, metrics = self.tables.results.question, self.tables.metrics
        rows = self.comparisons
        return {
            (r["group_key"], r["metric"]): ComparisonCells(question, metrics[r["metric"]], r)
            for r in rows
        }

    @cached_property
    def members(self) -> dict[str, list[ShownGroup]]:
        """Each attribute's groups: the reference, those that fail here, and then the others."""
        rows, present = self.comparisons, {row["group_key"] for row in self.groups}
        failing = {row["group_key"] for row in rows if row["verdict"] == "fail"}
        return {
            grouping.name: sorted(
                (group for group in grouping.groups if group.key in present),
                key=lambda group: (group.key not in self._references, group.key not in failing),
            )
            for grouping in self.tables.outline.groupings
        }

    @cached_property
    def _references(self) -> set[str]:
        return references_of(self.tables.results, self.comparisons)

    def lines(self) -> dict[str, list[Line]]:
        counts = {row["group_key"]: row for row in self.groups}
        verdicts = grouped(self.tables.verdicts.get(self.key, []), ["group_key"])
        return {
            attribute: [
                Line(
                    group,
                    group.key in self._references,
                    counts[group.key],
                    [self._cells[group.key, row["metric"]] for row in verdicts[(group.key,)]],
                )
                for group in groups[: self.n_listed]
            ]
            for attribute, groups in self.members.items()
        }

    @cached_property
    def metrics(self) -> list[Metric]:
        """The metrics to list. Those that no threshold changes are listed only at the first."""
        question = self.tables.results.question
        cuts = question.models.listed_cuts(self.groups[0].get("model"))
        is_repeat = question.cut_axis and self.key[-1] != cuts[0]
        given = (m for m in self.tables.metrics.values() if m.is_given_for(self.class_name))
        return [metric for metric in given if not is_repeat or "prediction" in metric.needs]

    @property
    def class_name(self) -> str | None:
        return self.key[-1] if self.tables.results.question.task.class_axis else None

    @property
    def criteria(self) -> list[Criterion]:
        """The criteria that the slice has."""
        metrics, every = self.tables.metrics, self.tables.criteria
        return [each for each in every if metrics[each.metrics[0]].is_given_for(self.class_name)]

    def figures(
        self, metric: Metric
    ) -> Iterator[tuple[str, list[tuple[ShownGroup, ComparisonCells]]]]:
        for attribute, groups in self.members.items():
            found = ((g, self._cells.get((g.key, metric.name))) for g in groups[: self.n_figured])
            if rows := [(group, cells) for group, cells in found if cells]:
                yield attribute, rows

    def beyond(self, most: int) -> list[str]:
        """The names of the groups after the first `most` of each attribute."""
        return [group.name for groups in self.members.values() for group in groups[most:]]


class Tables:
    """The slices of an audit, either with its periods pooled or period by period."""

    def __init__(self, outline: Outline, results: Results) -> None:
        self.outline, self.results, self.names = outline, results, results.question.slice_names
        self.titles = [axis.title for axis in results.question.axes]
        self.metrics = {metric.name: metric for metric in results.metrics}
        self.criteria = standings.criteria(results.question)
        self.comparisons = grouped(results.records("disparities"), self.names)
        self.verdicts = grouped(standings.verdicts(results), self.names)
        stem = "period" if results.question.period else "slice"
        by_slice = grouped(results.records("groups"), self.names).items()
        self.slices = [ShownSlice(self, f"{stem}-{i}", *each) for i, each in enumerate(by_slice, 1)]
        self._share_out(_MOST_FIGURES_OF_PERIODS if results.question.period else _MOST_FIGURES)

    @cached_property
    def _by_priority(self) -> list[ShownSlice]:
        """Those that are charted or that fail come first, and then the latest or the largest."""
        if self.results.question.period:
            offending = {tuple(row[n] for n in self.names) for row in self.outline.offences}
            latest_first = self.slices[::-1]
            return sorted(latest_first, key=lambda s: (s.key not in offending, not s.n_failing))
        charted, priorities = (
            [v.key for v in self.outline.views],
            self.outline.priorities(*self.names),
        )
        return sorted(
            self.slices,
            key=lambda s: (
                s.key not in charted,
                priorities.get(s.key, len(priorities)),
                -(s.n or 0),
            ),
        )

    def _share_out(self, figures: int) -> None:
        """Divides the page's rows among the slices, in order of priority.

        Charted slices are cut short if need be. Any other is shown whole or not at all.
        """
        lines = _MOST_LINES
        for place, each in enumerate(self._by_priority[:_MOST_SLICES]):
            attributes = Counter(r["attribute"] for r in each.groups if r["attribute"] != TOTAL)
            sizes, n_metrics = list(attributes.values()), max(len(each.metrics), 1)
            is_due = not self.results.question.period and place < len(self.outline.views)
            if sum(sizes) <= lines or is_due:
                each.n_listed = even_share(sizes, max(lines, _MOST_LINES // 4))
                lines -= sum(min(size, each.n_listed) for size in sizes)
            if each.n_listed and (sum(sizes) * n_metrics <= figures or (is_due and not place)):
                each.n_figured = even_share(sizes, figures // n_metrics)
                figures -= sum(min(size, each.n_figured) for size in sizes) * n_metrics

    def at(self, key: Key) -> ShownSlice:
        return next(each for each in self.slices if each.key == key)

    @cached_property
    def listed(self) -> list[ShownSlice]:
        """The slices to list, in their own order, except that failing values of `per` lead."""
        kept, per = set(self._by_priority[:_MOST_SLICES]), self.results.question.per
        places = {values: i for i, values in enumerate(self.outline.per_values)}
        start = int(bool(self.results.question.period))
        shown = (each for each in self.slices if each in kept)
        return sorted(shown, key=lambda each: places[each.key[start : start + len(per)]])

    @property
    def unlisted(self) -> list[str]:
        return [each.title for each in self._by_priority[_MOST_SLICES:]]

    @property
    def n_failing(self) -> int:
        return sum(each.n_failing for each in self.slices)

    def failures(self) -> list[tuple[ShownSlice, ComparisonCells]]:
        """The failing comparisons, in order of their slices' and groups' priority."""
        priorities = self.outline.priorities("group_key")
        found = [
            (each, ComparisonCells(self.results.question, self.metrics[row["metric"]], row))
            for each in self._by_priority
            for row in sorted(each.comparisons, key=lambda r: priorities.get((r["group_key"],), 0))
            if row["verdict"] == "fail"
        ]
        return found[:_MOST_FAILS]
