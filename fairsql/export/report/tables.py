"""The report's tables, for each slice that there is room for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fairsql.export import standings
from fairsql.export.report.cells import Cells
from fairsql.export.report.outline import Group, Outline, references_of
from fairsql.export.text import Key, even_share, grouped, is_hidden, shown_name, slice_title
from fairsql.metrics import Metric
from fairsql.metrics.criteria import Criterion
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.sql.axes import cut_axis, cuts_in, slice_names
from fairsql.values import TOTAL

# Rows of the grids, of the tables of figures, and of the lists of slices and of fails.
_MOST_LINES, _MOST_FIGURES, _MOST_SLICES, _MOST_FAILS = 1000, 2400, 1100, 350
_MOST_FIGURES_OF_PERIODS = 700


@dataclass(frozen=True)
class Line:
    group: Group
    is_reference: bool
    counts: Record
    # For each criterion, the metric that decided it.
    criteria: list[Cells]

    @property
    def is_hidden(self) -> bool:
        return is_hidden(self.counts)


@dataclass(eq=False)
class Slice:
    """What is shown of one slice: `n_listed` groups of each attribute, or none."""

    tables: Tables
    anchor: str
    key: Key
    groups: list[Record]
    n_listed: int = 0
    n_figured: int = 0

    @property
    def place(self) -> dict[str, object]:
        return dict(zip(self.tables.names, self.key, strict=True))

    @property
    def title(self) -> str:
        shown = {n: shown_name(v) if isinstance(v, str) else v for n, v in self.place.items()}
        return slice_title(shown, list(shown))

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
        rows = grouped(self.tables.verdicts.get(self.key, []), ["criterion"])
        return [standings.worst(rows[(criterion.name,)]) for criterion in self.tables.criteria]

    @cached_property
    def _cells(self) -> dict[tuple[str, str], Cells]:
        spec, metrics = self.tables.tally.spec, self.tables.metrics
        rows = self.comparisons
        return {(r["group_key"], r["metric"]): Cells(spec, metrics[r["metric"]], r) for r in rows}

    @cached_property
    def members(self) -> dict[str, list[Group]]:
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
        return references_of(self.tables.tally, self.comparisons)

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
        """What no threshold changes is given once, at the first."""
        spec = self.tables.tally.spec
        is_repeat = cut_axis(spec) and self.key[-1] != cuts_in(spec, self.place)[0]
        given = (m for m in self.tables.metrics.values() if m.is_given_for(self.class_name))
        return [metric for metric in given if not is_repeat or "prediction" in metric.needs]

    @property
    def class_name(self) -> str | None:
        return self.key[-1] if self.tables.tally.spec.task == "multiclass" else None

    @property
    def criteria(self) -> list[Criterion]:
        """Those that the slice has."""
        metrics, every = self.tables.metrics, self.tables.criteria
        return [each for each in every if metrics[each.metrics[0]].is_given_for(self.class_name)]

    def figures(self, metric: Metric) -> Iterator[tuple[str, list[tuple[Group, Cells]]]]:
        for attribute, groups in self.members.items():
            found = ((g, self._cells.get((g.key, metric.name))) for g in groups[: self.n_figured])
            if rows := [(group, cells) for group, cells in found if cells]:
                yield attribute, rows

    def beyond(self, most: int) -> list[str]:
        """The names of the groups that come after so many of their attribute."""
        return [group.name for groups in self.members.values() for group in groups[most:]]


class Tables:
    """The slices of one tally: with its periods as one, or each by itself."""

    def __init__(self, outline: Outline, tally: Tally) -> None:
        self.outline, self.tally, self.names = outline, tally, slice_names(tally.spec)
        self.metrics = {metric.name: metric for metric in tally.plan.metrics}
        self.criteria = standings.criteria(tally.spec)
        self.comparisons = grouped(tally.records("disparities"), self.names)
        self.verdicts = grouped(standings.verdicts(tally), self.names)
        stem = "period" if tally.spec.period else "slice"
        by_slice = grouped(tally.records("groups"), self.names).items()
        self.slices = [Slice(self, f"{stem}-{i}", *each) for i, each in enumerate(by_slice, 1)]
        self._share_out(_MOST_FIGURES_OF_PERIODS if tally.spec.period else _MOST_FIGURES)

    @cached_property
    def _by_claim(self) -> list[Slice]:
        """Those that are charted or that fail come first, and then the latest or the largest."""
        if self.tally.spec.period:
            offending = {tuple(row[n] for n in self.names) for row in self.outline.offences}
            latest_first = self.slices[::-1]
            return sorted(latest_first, key=lambda s: (s.key not in offending, not s.n_failing))
        charted, claims = [v.key for v in self.outline.views], self.outline.claims(*self.names)
        return sorted(
            self.slices,
            key=lambda s: (s.key not in charted, claims.get(s.key, len(claims)), -(s.n or 0)),
        )

    def _share_out(self, figures: int) -> None:
        """The first slice has what it needs, and any other is shown whole or not at all."""
        lines = _MOST_LINES
        for place, each in enumerate(self._by_claim[:_MOST_SLICES]):
            attributes = Counter(r["attribute"] for r in each.groups if r["attribute"] != TOTAL)
            sizes, n_metrics = list(attributes.values()), max(len(each.metrics), 1)
            is_due = not self.tally.spec.period and place < len(self.outline.views)
            if sum(sizes) <= lines or is_due:
                each.n_listed = even_share(sizes, max(lines, _MOST_LINES // 4))
                lines -= sum(min(size, each.n_listed) for size in sizes)
            if each.n_listed and (sum(sizes) * n_metrics <= figures or (is_due and not place)):
                each.n_figured = even_share(sizes, figures // n_metrics)
                figures -= sum(min(size, each.n_figured) for size in sizes) * n_metrics

    def at(self, key: Key) -> Slice:
        return next(each for each in self.slices if each.key == key)

    @cached_property
    def listed(self) -> list[Slice]:
        """In order, but for the values of `per`, of which those that fail come first."""
        kept, per = set(self._by_claim[:_MOST_SLICES]), self.tally.spec.per
        places = {values: i for i, values in enumerate(self.outline.per_values)}
        start = int(bool(self.tally.spec.period))
        shown = (each for each in self.slices if each in kept)
        return sorted(shown, key=lambda each: places[each.key[start : start + len(per)]])

    @property
    def unlisted(self) -> list[str]:
        return [each.title for each in self._by_claim[_MOST_SLICES:]]

    @property
    def n_failing(self) -> int:
        return sum(each.n_failing for each in self.slices)

    def failures(self) -> list[tuple[Slice, Cells]]:
        """The failing comparisons, in the order of their slices' and groups' claims."""
        claims = self.outline.claims("group_key")
        found = [
            (each, Cells(self.tally.spec, self.metrics[row["metric"]], row))
            for each in self._by_claim
            for row in sorted(each.comparisons, key=lambda r: claims.get((r["group_key"],), 0))
            if row["verdict"] == "fail"
        ]
        return found[:_MOST_FAILS]
