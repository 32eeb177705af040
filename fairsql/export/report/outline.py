"""What a report shows of an audit: which slices, which groups, and each group's colour."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, product, repeat
from typing import Any

from fairsql.export.summary import Summary
from fairsql.export.text import grouped, is_hidden, shown_name, slice_value, thinned
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import direction, resolve
from fairsql.sql.axes import cut_axis, slice_names, usual_cut
from fairsql.sql.core.expressions import sql, total
from fairsql.sql.derive import hiding
from fairsql.values import TOTAL

MOST_VIEWS, MOST_CHARTED_ATTRIBUTES, MOST_CHARTED_GROUPS = 3, 6, 12
_MOST_CUTS, _MOST_CLASSES = 50, 4


@dataclass(frozen=True)
class Marker:
    colour: str
    shape: str
    glyph: str


# Okabe and Ito's colours, without the yellow, which is faint on white.
MARKERS = (
    Marker("#0072B2", "circle", "\N{BLACK CIRCLE}"),
    Marker("#D55E00", "square", "\N{BLACK SQUARE}"),
    Marker("#009E73", "triangle-up", "\N{BLACK UP-POINTING TRIANGLE}"),
    Marker("#CC79A7", "diamond", "\N{BLACK DIAMOND}"),
    Marker("#E69F00", "triangle-down", "\N{BLACK DOWN-POINTING TRIANGLE}"),
    Marker("#56B4E9", "cross", "\N{HEAVY GREEK CROSS}"),
    Marker("#000000", "triangle-right", "\N{BLACK RIGHT-POINTING POINTER}"),
)
_GREY = Marker("#8A8F98", "circle", "\N{BLACK CIRCLE}")


@dataclass(frozen=True)
class Group:
    key: str
    name: str
    marker: Marker
    is_compared: bool


@dataclass(frozen=True)
class Grouping:
    """An attribute or intersection. Its groups come in order of their claim on the reader."""

    name: str
    groups: list[Group]

    @property
    def charted(self) -> list[Group]:
        return [group for group in self.groups if group.is_compared][:MOST_CHARTED_GROUPS]

    @property
    def coloured(self) -> list[Group]:
        return self.charted[: len(MARKERS)]


@dataclass(frozen=True)
class View:
    """One slice of `per` in one model, at one cut or class.

    `tally` pools its periods; `history` keeps them."""

    key: tuple[Any, ...]
    place: tuple[str, ...]
    tally: Tally
    history: Tally | None
    curves: Tally | None = None
    # Where the score bins start, if the scores are shown and have a known scale.
    lower_edges: tuple[float, ...] = ()

    def of_class(self, name: str) -> View:
        tally, history = (t and replace(t, shown_class=name) for t in (self.tally, self.history))
        assert tally is not None
        place = "all classes" if name == TOTAL else f"class {name}"
        return View((*self.key, name), (*self.place, place), tally, history)

    def title(self, chart: str = "") -> str:
        pooled = self.history and chart != "trend" and f"all {self.history.spec.period}s together"
        return ", ".join([*self.place, pooled] if pooled else self.place)


class Outline:
    def __init__(self, summary: Summary) -> None:
        self.summary, self.run, self.spec = summary, summary.run, summary.spec
        self.pooled = summary.findings.pooled

    @cached_property
    def offences(self) -> list[Record]:
        """The rows that go against a check, those that block first."""
        rows = self.run.tally.records("checks") if self.summary.outcomes else []
        offending = (row for row in rows if row["offending"] and row["attribute"] != TOTAL)
        return sorted(offending, key=lambda row: (not row["blocking"], -(row["excess"] or 0)))

    @cached_property
    def _failing(self) -> list[Record]:
        """What has a claim on the reader, the strongest first."""
        findings = self.summary.findings
        others = sorted([*findings.failing, *findings.failing_periods], key=lambda g: -g.weight)
        gaps = [*(finding.lead for finding in findings.ranked), *others]
        return [*self.offences, *(gap.row for gap in gaps)]

    def claims(self, *columns: str) -> dict[Hashable, int]:
        """The place of each value of these columns, for those that have a fail."""
        return _places(tuple(row.get(name) for name in columns) for row in self._failing)

    @cached_property
    def per_values(self) -> list[tuple[str, ...]]:
        """Each slice of `per`: those that fail first, and then the largest."""
        keys = [self.run.tally.plan.keys[name] for name in self.spec.per]
        # Even their order must not tell of hidden rows.
        shown = sql("NOT x", x=hiding.is_hidden()) if self.spec.suppress_below else None
        totals = self.run.tally.summary({"n": total("n_rows", shown)}, *keys)
        sizes = {tuple(row[key] for key in keys): row["n"] for row in totals}
        claims = self.claims(*slice_names(self.pooled.spec)[: len(keys)])
        return sorted(sizes, key=lambda key: (claims.get(key, len(claims)), -sizes[key], key))

    @cached_property
    def views(self) -> list[View]:
        places = product(self.per_values[:MOST_VIEWS], self.spec.models or [None])
        together = [
            self._view(*each) for each in islice(places, max(MOST_VIEWS, len(self.spec.models)))
        ]
        if self.spec.task != "multiclass":
            return together
        first, claims = together[0], self.claims("class")
        names = [*(self.spec.classes or self.run.tally.plan.known_classes or ())]
        shown = sorted(names, key=lambda name: claims.get((name,), len(claims)))[:_MOST_CLASSES]
        each = (first.of_class(name) for name in names if name in shown)
        return [first.of_class(TOTAL), *each, *(view.of_class(TOTAL) for view in together[1:])]

    def _view(self, values: tuple[str, ...], model: str | None) -> View:
        spec, tally = self.spec, self.run.tally.of_models[model] if model else self.run.tally
        titles = [f"{name} {value}" for name, value in zip(spec.per, values, strict=True)]
        if spec.per:
            tally = tally.slice(values)
        key: tuple[Any, ...] = values
        if model:
            key, titles = (*key, model), [*titles, f"model {model}"]
        edges = _lower_edges(tally)
        # The tally can be cut exactly at these, so curves need no second scan.
        cuts = tuple(sorted({*edges, *thinned(resolve.thresholds(tally.spec), 2 * _MOST_CUTS)}))
        if axis := cut_axis(spec):
            key = (*key, cut := usual_cut(spec, {"model": model}))
            if cut is not None:
                tally = tally.under(**{axis.name: cut})
                titles.append(f"{axis.name} {slice_value(cut)}")
        history = tally if spec.period else None
        if history:
            tally = history.pooled() if titles else self.pooled
        # The scores' distribution and the ROC curve are drawn from these rates.
        rates: dict[str, Any] = {}
        if spec.select:
            rates["select"] = ("selection_rate", "tpr", "fpr", *spec.select)
        if any(tally.facts("unlabelled_side")):
            # Other cuts would hide that the labels come from one side of the real decision.
            rates = {"label": None, "select": ("selection_rate",), "checks": ()}
        curves = tally.under(prediction=None, top=None, threshold=cuts, **rates)
        return View(key, tuple(titles), tally, history, curves if len(cuts) > 1 else None, edges)

    @cached_property
    def groupings(self) -> list[Grouping]:
        """In the spec's order. References lead, then groups that fail, then the rest by size."""
        sizes = Counter[str]()
        rows = self.pooled.records("groups")
        for row in rows:
            sizes[row["group_key"]] += row["n"] or 0
        references = set[str]()
        for view in self.views:
            references |= references_of(view.tally, view.tally.records("disparities"))
        claims = self.claims("group_key")
        compared = {
            row["group_key"] for row in self.pooled.records("disparities") if not is_hidden(row)
        }

        def order(key: str) -> tuple[bool, int, float]:
            return key not in references, claims.get((key,), len(claims)), -sizes[key]

        groupings = []
        for (attribute,), own in grouped(rows, ["attribute"]).items():
            names = {row["group_key"]: shown_name(row["group_name"]) for row in own}
            keys = sorted(names, key=order)
            known = (key for key in keys if key in compared)
            markers = zip(known, chain(MARKERS, repeat(_GREY)), strict=False)
            groups = [Group(key, names[key], marker, True) for key, marker in markers]
            groups += [Group(key, names[key], _GREY, False) for key in keys if key not in compared]
            groupings.append(Grouping(attribute, groups))
        given = list(self.pooled.plan.groupings)
        return sorted((g for g in groupings if g.name != TOTAL), key=lambda g: given.index(g.name))

    @cached_property
    def charted(self) -> list[Grouping]:
        claims = self.claims("attribute")
        drawn = (grouping for grouping in self.groupings if grouping.charted)
        ranked = sorted(drawn, key=lambda grouping: claims.get((grouping.name,), len(claims)))
        return ranked[:MOST_CHARTED_ATTRIBUTES]


def shows_scores(tally: Tally) -> bool:
    """Under `select`, only if it names a metric of the score bins."""
    is_narrowed = tally.spec.select or tally.spec.suppress_below
    return bool(tally.spec.score) and (not is_narrowed or tally.plan.is_binned)


def _lower_edges(tally: Tally) -> tuple[float, ...]:
    if not shows_scores(tally) or tally.plan.known_unscaled:
        return ()
    return tuple(thinned(resolve.bin_edges(tally.spec)[:-1], _MOST_CUTS))


def _places(keys: Iterable[Hashable]) -> dict[Hashable, int]:
    return {key: place for place, key in enumerate(dict.fromkeys(keys))}


def references_of(tally: Tally, comparisons: Iterable[Record]) -> set[str]:
    """The keys of the groups that are the reference for every metric, in these of its rows."""
    if direction.has_reference_by_metric(tally.spec):
        return set()
    return {row["group_key"] for row in comparisons if row["verdict"] == "reference"}
