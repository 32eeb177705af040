"""Words the choice of model and cut: the best utility, the best that passes, and those between."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from fairsql.errors import listing
from fairsql.export import sentences
from fairsql.export.model_costs import on_other_rows
from fairsql.export.quantities import Quantities
from fairsql.export.reasons import in_plain_words
from fairsql.export.sections import Item, Section
from fairsql.export.text import (
    Key,
    capitalised,
    grouped,
    place_at,
    place_of,
    series,
    slice_title,
    thinned,
    title_of,
)
from fairsql.metrics import Metric
from fairsql.metrics.criteria import VERDICTS
from fairsql.plan import Question
from fairsql.plan.axes import Axis
from fairsql.plan.reasons import SMALL_GROUPS_LEFT_OUT
from fairsql.run.local_database import Record
from fairsql.run.results import Results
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

    results: Results
    key: Key
    rows: list[Record]

    @property
    def place(self) -> str:
        return slice_title(place_at(self.key, self.results.question.axes))

    @cached_property
    def utility(self) -> Metric:
        metric = self.results.question.choice.utility
        assert metric is not None
        return metric

    @cached_property
    def frontier(self) -> list[Record]:
        """The rows on the frontier, from the best utility to the narrowest gap."""
        return sorted((r for r in self.rows if r["on_frontier"]), key=lambda row: -row["utility"])

    @cached_property
    def best_passing(self) -> Record | None:
        passing = (r for r in self.rows if r["verdict"] == "pass" and r["utility"] is not None)
        passing = (row for row in passing if not self._constant_remark(row))
        return max(passing, key=lambda row: (row["utility"], row["on_frontier"]), default=None)

    @cached_property
    def _units(self) -> Quantities:
        values = [row["utility"] for row in self.rows if row["utility"] is not None]
        return Quantities(self.utility, (max(values) - min(values)) / len(values) if values else 0)

    @cached_property
    def _axes(self) -> list[Axis]:
        """The axes along which there is a choice."""
        return self.results.question.axes[len(self.key) :]

    @property
    def options(self) -> str:
        return " and ".join(axis.title for axis in self._axes)

    @property
    def listed(self) -> list[Record]:
        """The rows to list: as many as fit, with the frontier's ends and the best that passes."""
        if len(self.rows) <= _MOST_LISTED:
            return self.rows
        kept = [*thinned(self.frontier, _MOST_LISTED - 2), *self.frontier[-1:], self.best_passing]
        return [row for row in self.rows if row in kept]

    def name(self, row: Record) -> str:
        return slice_title(place_of(row, self._axes))

    def utility_text(self, row: Record) -> str:
        return "-" if row["utility"] is None else self._units.value(row["utility"])

    def gap_text(self, row: Record) -> str:
        if row["gap"] is None:
            return "without bound" if row["metric"] else "not known"
        if self.results.question.choice.is_on_ratio:
            return f"{row['gap']:.2f} times"
        metric = self.results.question.subjects.declared[row["metric"]]
        return Quantities(metric, row["gap"] / 10).size(row["gap"]) if row["gap"] else "0"

    def whose(self, row: Record) -> str:
        if not row["metric"]:
            return in_plain_words(row["reason"])
        title = self.results.question.subjects.declared[row["metric"]].title
        own, other = (title_of(row, name) for name in ("group_name", "reference_group"))
        return f"{title}, between {own} and {other}"

    def is_partial(self, row: Record) -> bool:
        """Whether it passes without every group having been shown to."""
        is_left_out = row["reason"] == SMALL_GROUPS_LEFT_OUT or self._has_unjudged_groups
        return bool(row["verdict"] == "pass" and is_left_out)

    @cached_property
    def _has_unjudged_groups(self) -> bool:
        results = self.results
        return bool(results.question.rules.min_share and results.small_groups("frontier"))

    def verdict(self, row: Record) -> str:
        return "pass for the larger groups" if self.is_partial(row) else str(row["verdict"])

    def _worst(self, row: Record) -> str:
        verdict = _VERDICTS.get(row["verdict"], f"is {row['verdict']}")
        verdict += " for the larger groups" if self.is_partial(row) else ""
        return f"It {verdict}, and its worst gap is {self.gap_text(row)} ({self.whose(row)})."

    @cached_property
    def _totals(self) -> dict[Key, list[Record]]:
        rows = (row for row in self.results.records("groups") if row["attribute"] == TOTAL)
        return grouped(rows, self.results.question.slice_names)

    def _constant_remark(self, row: Record) -> str:
        [total] = self._totals[(*self.key, *(row[axis.name] for axis in self._axes))]
        share = total["n_selected"] / (total["n"] - total["n_missing_prediction"] or 1)
        return sentences.constant_prediction_remark(share)

    def items(self) -> Iterator[Item]:
        title, passing = self.utility.title, self.best_passing
        if not self.frontier:
            yield Item(f"None can be judged: {in_plain_words(self.rows[0]['reason'])}.")
            return
        best, *others = self.frontier
        last = passing or [best, *(row for row in others if not self._constant_remark(row))][-1]
        yield Item(
            f"The best {title}, {self.utility_text(best)}, is at {self.name(best)}. "
            f"{self._worst(best)}{self._constant_remark(best)}"
        )
        rated = (row for row in self.rows if row["utility"] is not None)
        if better := [row for row in rated if row["utility"] > best["utility"] + 1e-9]:
            names = listing(map(self.name, better), 3)
            yield Item(
                f"The {title} is higher still at {names}, where the gap is not known.",
                capitalised(f"{in_plain_words(better[0]['reason'])}."),
            )
        for row in (r for r in others if r["verdict"] == "pass" and self._constant_remark(r)):
            name, remark = capitalised(self.name(row)), self._constant_remark(row)
            yield Item(f"{name} passes, but is not a real choice.{remark}")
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
                f"{self.name(r)} ({self.utility_text(r)}, {self.gap_text(r)}, {self.verdict(r)})"
                for r in shown
            )
            some = f" ({len(shown)} of {len(between):,})" if len(shown) < len(between) else ""
            text = f"Between those two, these are not beaten on both counts{some}"
            yield Item(f"{text}: {'; '.join(each)}.", is_detail=True)


def worth_telling(results: Results) -> list[Choices]:
    """The choices that the summary should describe.

    There are none for two models with one cut each, unless the spec names a utility. The `changes`
    table says more about that case.
    """
    question = results.question
    is_duel = (
        question.models.named and question.models.n_choices == 2 and not question.choice.is_named
    )
    return [] if is_duel else every_slice(results)


def every_slice(results: Results) -> list[Choices]:
    """The choices in each slice of `per`. The results must have their periods pooled."""
    names = [axis.name for axis in results.question.per_axes]
    return [Choices(results, *each) for each in grouped(results.records("frontier"), names).items()]


def sections(each: list[Choices], whole: Question) -> list[Section]:
    """`whole` is the question before its periods were pooled."""
    if not each:
        return []
    results, question, conditions = (
        each[0].results,
        each[0].results.question,
        sentences.conditions(whole),
    )
    found = [
        Section(
            f"Which {own.options}{f' at {own.place}' if own.key else ''}{conditions}",
            [*own.items()],
        )
        for own in each[:MOST_SLICES]
    ]
    scale = "ratios" if question.choice.is_on_ratio else "differences"
    gaps = series((f"the {metric.title}" for metric in question.choice.gap_metrics), 10)
    terms = f"These verdicts are on {scale} of {gaps}. Another measure or scale can change them."
    advice = "" if question.subjects.select else "To choose on other metrics, give --select."
    if more := len(each[MOST_SLICES:]):
        terms += f" {more:,} more slice{'s are' if more > 1 else ' is'} not shown."
    other_rows = (
        on_other_rows(results, list(question.models.named)) if question.models.named else ()
    )
    caution = Item(terms, context=_CAUTION, advice=advice)
    found[-1].items.extend([*other_rows, *_left_out(results), caution])
    return found


def _left_out(results: Results) -> Iterator[Item]:
    """The groups that count in none of the choices."""
    rules, least = results.question.rules, results.question.choice.small_share
    small = results.small_groups("frontier") if rules.min_share else []
    if least:
        names = {metric.name for metric in results.question.choice.gap_metrics}
        rows = [row for row in results.with_verdicts(*VERDICTS) if row["metric"] in names]
        failing = {row["group_key"] for row in rows if row["verdict"] == "fail"}
        others = {row["group_key"] for row in rows} - failing
        under = results.under(results.question.with_rules(min_share=least))
        small = [row for row in under.small_groups("frontier") if row["group_key"] in others]
    if titles := series(dict.fromkeys(map(title_of, small)), 5):
        share, why = (least or rules.min_share) * 100, " and no proven gap" if least else ""
        yield Item(
            f"These verdicts leave out the groups with under {share:g}% of the rows"
            f"{why}: {titles}.",
            advice="To count every group in the choice, give --min-share 0",
        )
