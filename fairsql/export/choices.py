"""The choice among models and cuts: the best utility, the best that passes, and those between."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fairsql.errors import listing
from fairsql.export import sentences
from fairsql.export.model_costs import on_other_rows
from fairsql.export.quantities import Quantities
from fairsql.export.sections import Item, Section
from fairsql.export.text import Key, figure, grouped, opening, shown_name, slice_title, thinned
from fairsql.metrics import Metric
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import Spec, choice, models, resolve
from fairsql.sql.axes import slice_names
from fairsql.sql.results import TABLES
from fairsql.values import TOTAL

MOST_SLICES, _MOST_BETWEEN, _MOST_LISTED = 3, 6, 40
_VERDICTS = {"fail": "fails", "pass": "passes"}
_CAUTION = (
    "A choice made on these rows looks better on them than it is, so confirm it on others. "
    "The same cut applies to every group."
)


@dataclass(frozen=True)
class Choices:
    """The frontier's rows in one slice of `per`."""

    tally: Tally
    key: Key
    rows: list[Record]

    @property
    def place(self) -> str:
        names = slice_names(self.tally.spec)[: len(self.key)]
        return slice_title(dict(zip(names, self.key, strict=True)), names)

    @cached_property
    def utility(self) -> Metric:
        metric = choice.utility(self.tally.spec)
        assert metric is not None
        return metric

    @cached_property
    def frontier(self) -> list[Record]:
        """From the best utility to the narrowest gap."""
        return sorted((r for r in self.rows if r["on_frontier"]), key=lambda row: -row["utility"])

    @cached_property
    def best_passing(self) -> Record | None:
        passing = (r for r in self.rows if r["verdict"] == "pass" and r["utility"] is not None)
        passing = (row for row in passing if not self._if_idle(row))
        return max(passing, key=lambda row: (row["utility"], row["on_frontier"]), default=None)

    @cached_property
    def _units(self) -> Quantities:
        values = [row["utility"] for row in self.rows if row["utility"] is not None]
        return Quantities(self.utility, (max(values) - min(values)) / len(values) if values else 0)

    @cached_property
    def _names(self) -> list[str]:
        return slice_names(self.tally.spec)[len(self.key) :]

    @property
    def options(self) -> str:
        return " and ".join(self._names)

    @property
    def listed(self) -> list[Record]:
        """As many as a page has room for, and always those that the summary names."""
        if len(self.rows) <= _MOST_LISTED:
            return self.rows
        kept = [*thinned(self.frontier, _MOST_LISTED - 2), *self.frontier[-1:], self.best_passing]
        return [row for row in self.rows if row in kept]

    def name(self, row: Record) -> str:
        return slice_title(row, self._names)

    def utility_text(self, row: Record) -> str:
        return "-" if row["utility"] is None else self._units.value(row["utility"])

    def gap_text(self, row: Record) -> str:
        if row["gap"] is None:
            return "without bound" if row["metric"] else "not known"
        if choice.is_on_ratio(self.tally.spec):
            return f"{row['gap']:.2f} times"
        metric = resolve.declared_metrics(self.tally.spec)[row["metric"]]
        return Quantities(metric, row["gap"] / 10).size(row["gap"]) if row["gap"] else "0"

    def whose(self, row: Record) -> str:
        if not row["metric"]:
            return str(row["reason"])
        title = resolve.declared_metrics(self.tally.spec)[row["metric"]].title
        own, other = (shown_name(row[name]) for name in ("group_name", "reference_group"))
        return f"{title}, between {own} and {other}"

    def _worst(self, row: Record) -> str:
        verdict = _VERDICTS.get(row["verdict"], f"is {row['verdict']}")
        return f"It {verdict}, and its worst gap is {self.gap_text(row)} ({self.whose(row)})."

    @cached_property
    def _totals(self) -> dict[Key, list[Record]]:
        rows = (row for row in self.tally.records("groups") if row["attribute"] == TOTAL)
        return grouped(rows, slice_names(self.tally.spec))

    def _if_idle(self, row: Record) -> str:
        [total] = self._totals[(*self.key, *(row[name] for name in self._names))]
        share = total["n_selected"] / (total["n"] - total["n_missing_prediction"] or 1)
        return sentences.if_idle(share)

    def items(self) -> Iterator[Item]:
        title, passing = self.utility.title, self.best_passing
        if not self.frontier:
            yield Item(f"None can be judged: {self.rows[0]['reason']}.")
            return
        best, *others = self.frontier
        last = passing or [best, *(row for row in others if not self._if_idle(row))][-1]
        yield Item(
            f"The best {title}, {self.utility_text(best)}, is at {self.name(best)}. "
            f"{self._worst(best)}{self._if_idle(best)}"
        )
        rated = (row for row in self.rows if row["utility"] is not None)
        if better := [row for row in rated if row["utility"] > best["utility"] + 1e-9]:
            names = listing(map(self.name, better), 3)
            yield Item(
                f"Higher still, with a gap that is not known: {names}.",
                opening(f"{better[0]['reason']}."),
            )
        for row in (r for r in others if r["verdict"] == "pass" and self._if_idle(r)):
            yield Item(
                f"{opening(self.name(row))} passes, and is no real choice.{self._if_idle(row)}"
            )
        if last is best:
            if not passing:
                yield Item("No real choice is shown to pass, or has a narrower gap.")
            return
        cost = self._units.size(best["utility"] - last["utility"])
        opener = (
            "The best that passes"
            if passing
            else "No real choice is shown to pass. The narrowest gap"
        )
        yield Item(
            f"{opener} is at {self.name(last)}, where the {title} is {self.utility_text(last)}: "
            f"{cost} less. {self._worst(last)}"
        )
        between = [r for r in self.frontier if last["utility"] < r["utility"] < best["utility"]]
        if shown := thinned(between, _MOST_BETWEEN):
            each = (
                f"{self.name(r)} ({self.utility_text(r)}, {self.gap_text(r)}, {r['verdict']})"
                for r in shown
            )
            some = f", {len(shown)} of {len(between):,}" * (len(shown) < len(between))
            yield Item(f"Between them, and not beaten on both{some}: {'; '.join(each)}.")


def worth_telling(tally: Tally) -> list[Choices]:
    """Between two single models, `changes` says more."""
    spec = tally.spec
    is_duel = spec.models and models.n_choices(spec) == 2 and not spec.utility
    return [] if is_duel else every_slice(tally)


def every_slice(tally: Tally) -> list[Choices]:
    """For a tally without periods."""
    spec, table = tally.spec, TABLES["frontier"]
    names = [axis.name for axis in table.slices(spec)][: len(spec.per)]
    return [Choices(tally, *each) for each in grouped(tally.records(table.name), names).items()]


def sections(each: list[Choices], whole: Spec) -> list[Section]:
    """`whole` is the spec with its periods."""
    if not each:
        return []
    tally, spec, conditions = each[0].tally, each[0].tally.spec, sentences.conditions(whole)
    found = [
        Section(
            f"Which {own.options}{f' at {own.place}' * bool(own.key)}{conditions}", [*own.items()]
        )
        for own in each[:MOST_SLICES]
    ]
    scale = "ratios" if choice.is_on_ratio(spec) else "differences"
    gaps = listing(metric.title for metric in choice.gap_metrics(spec))
    terms = [f"Gaps are {scale} of the {gaps}, and another scale can change the choice."]
    if more := len(each[MOST_SLICES:]):
        terms.append(f"The frontier table has {more:,} more slice{'s' * (more > 1)}.")
    other_rows = on_other_rows(tally, list(spec.models)) if spec.models else ()
    found[-1].items.extend([*other_rows, *_left_out(tally), Item(_CAUTION, " ".join(terms))])
    return found


def _left_out(tally: Tally) -> Iterator[Item]:
    least = choice.min_share(tally.spec)
    small = tally.small_groups("frontier") if least else []
    if names := dict.fromkeys(shown_name(row["group_name"]) for row in small):
        keys, sizes = {row["group_key"] for row in small}, Counter[tuple[str, bool]]()
        for row in tally.records("groups"):
            sizes[row["attribute"], row["group_key"] in keys] += row["n"]
        share = max(n for (_, is_small), n in sizes.items() if is_small) / sizes[TOTAL, False]
        yield Item(
            f"These verdicts leave out the groups with under {least * 100:g}% of the rows, up to "
            f"{figure(share, share=True)} together: {listing(names, 5)}. --min-share 0 keeps them."
        )
