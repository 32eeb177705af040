"""When a gap showed, and whether it goes on."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median
from typing import NamedTuple

from fairsql.export import sentences
from fairsql.export.gaps import Gap, gaps_in
from fairsql.export.text import capitalised, counted
from fairsql.metrics.criteria import VERDICTS
from fairsql.run.local_database import Record
from fairsql.run.results import Results
from fairsql.spec.calendar import period_holding

# If no single period shows a gap, the latest of this many equal parts of the periods is looked at.
_PARTS = 4
# A last period whose rows stop early is unfinished if it has under this share of the usual number.
_FEW_ROWS = 0.8
_GOES_ON: dict[str | None, str] = {
    "fail": "The gap goes on",
    "reversed": "The gap has reversed",
    "pass": "The gap has ended",
    "smaller": "The gap has narrowed or ended",
}
_OPEN = "It is not known whether the gap goes on"


class When(NamedTuple):
    text: str
    # Whether the figure over all periods is shown not to hold for the latest ones.
    is_past: bool = False


class Timing:
    """For an audit with periods."""

    def __init__(self, results: Results) -> None:
        self._results, self._question = results, results.question

    @cached_property
    def periods(self) -> list[str]:
        dated = self._results.distinct("period") if self._question.period else []
        return [period for (period,) in dated if period]

    @cached_property
    def unfinished(self) -> str | None:
        """The last period, if it has not ended or its rows stop early."""
        if not self.periods:
            return None
        last, results = self.periods[-1], self._results
        end = period_holding(datetime.date.fromisoformat(last), self._question.period, back=-1)
        if end > min(self._question.timeline.last_night, results.plan.scanned_until or end):
            return last
        if results.has_hidden_groups or not self.periods[1:]:
            # The test below would tell something of a hidden period's size.
            return None
        *earlier, latest = results.period_sizes()
        last_day = datetime.date(1970, 1, 1) + datetime.timedelta(seconds=latest["latest_time"])
        stops_early = last_day < end - datetime.timedelta(1)
        is_short = latest["n"] < _FEW_ROWS * median(row["n"] for row in earlier)
        return last if stops_early and is_short else None

    def beyond_chance(self, failing: Sequence[Gap]) -> list[Gap]:
        """Those fails in single periods that are more than is expected among so many periods.

        Those are the fails of a comparison that fails in two periods running, or that still fails
        in one when the error rate is divided among the periods.
        """
        rules, numbers = self._question.rules, {p: i for i, p in enumerate(self.periods)}
        if rules.decide_by == "estimate" or len(numbers) < 2:
            return list(failing)

        def comparison(gap: Gap) -> Hashable:
            whose = gap.row["attribute"], gap.sides[0].name, gap.metric.name, gap.is_higher
            return *whose, *gap.undated_place.values()

        dated = {(comparison(gap), numbers[gap.row["period"]]) for gap in failing}
        proven = {key for key, number in dated if (key, number + 1) in dated}
        if others := [gap.metric for gap in failing if comparison(gap) not in proven]:
            confidence = 1 - (1 - rules.confidence) / len(numbers)
            strict = self._results.under(self._question.with_rules(confidence=confidence))
            surest = gaps_in(strict.narrowed(others), "disparities")
            proven |= {comparison(gap) for gap in surest if gap.period}
        return [gap for gap in failing if comparison(gap) in proven]

    def when(self, gap: Gap, failing: Sequence[str], related: Sequence[Gap]) -> When:
        """`failing` are the periods in which the gap's comparison fails.

        `related` are all the dated gaps of its group. It has not ended while one of those goes on.
        """
        every = self.periods
        if len(every) < 2:
            return When("")
        later = every[-max(len(every) // _PARTS, 1) :]
        later = every[every.index(failing[-1]) + 1 :] if failing else later
        dates, *cautions = self._on_failing(gap, failing)
        if not later:
            return When(
                " ".join([dates, f"That is the latest {self._question.period}.", *cautions])
            )
        goes_on = max(
            (each for each in related if each.row["period"] >= later[0]),
            key=lambda each: (each.row["period"], each.metric.is_proportion, each.weight),
            default=None,
        )
        # The sum of some periods could give away a group that is hidden in one of them.
        figures = When("")
        if not self._question.suppress_below:
            figures = self._then_and_since(gap, failing, later, may_have_ended=not goes_on)
        parts = [dates, figures.text, *cautions, self._on_later(gap, goes_on) if goes_on else ""]
        return When(" ".join(filter(None, parts)), figures.is_past)

    def _on_later(self, gap: Gap, later: Gap) -> str:
        names = [[side.name for side in each.sides] for each in (gap, later)]
        is_same_pair = names[0] == names[1] and _is_in_slice(later.row, gap)
        if is_same_pair and later.metric.name != gap.metric.name:
            period = sentences.period_name(self._question, later.row["period"])
            return f"Another measure fails in {period}: the {later.metric.title}."
        return f"A gap also shows later: {sentences.place(later)}{sentences.comparison(later)}."

    def _then_and_since(
        self, gap: Gap, failing: Sequence[str], later: Sequence[str], *, may_have_ended: bool
    ) -> When:
        """The two groups' figures over the failing periods, and over the later ones."""
        spans = self._results.narrowed([gap.metric]).in_spans([*failing[:1], later[0]])
        then = _in_span(gap, spans, failing[0]) if failing[1:] else None
        now = _in_span(gap, spans, later[0])
        # A gap that no period shows may lie in the rows without a time.
        state = _state(gap, now) if now and (failing or not self._has_undated_rows) else None
        span = counted(len(later), str(self._question.period)).removeprefix("1 ")
        text = f"in the {span} since, " if failing else f"in the latest {span}, "
        text += f"it is {_both_values(now)}." if now else "the two groups cannot be compared."
        text = f"{_GOES_ON.get(state, _OPEN)}: {text}" if may_have_ended else capitalised(text)
        return When(
            f"Over that time it was {_both_values(then)}. {text}" if then else text,
            is_past=state in ("reversed", "pass", "smaller") and not self._has_undated_rows,
        )

    @cached_property
    def _has_undated_rows(self) -> bool:
        return (None,) in self._results.distinct("period")

    def _on_failing(self, gap: Gap, failing: Sequence[str]) -> Iterator[str]:
        period, n_periods = self._question.period, len(self.periods)
        if failing:
            first, last = (sentences.period_name(self._question, failing[i]) for i in (0, -1))
            dates = f"first in {first} and last in {last}" if first != last else first
            yield f"It fails in {len(failing):,} of {n_periods:,} {period}s: {dates}."
        else:
            yield f"No single {period} shows it beyond chance."
            if self._has_undated_rows:
                yield "The figure over all periods includes rows without a date."
        judged = {
            row["period"]
            for row in self._results.with_verdicts(
                "pass",
                "fail",
                "inconclusive",
                "reference",
                group_key=gap.row["group_key"],
                metric=gap.metric.name,
            )
            if _is_in_slice(row, gap)
        }
        if n := len(set(self.periods) - judged):
            yield f"In {counted(n, str(period))} it could not be judged."


def _both_values(gap: Gap) -> str:
    return " against ".join(sentences.values(gap))


def _is_in_slice(row: Record, gap: Gap) -> bool:
    return all(row[axis.name] == value for axis, value in gap.undated_place.items())


def _in_span(gap: Gap, spans: Results, start: str) -> Gap | None:
    """The same two groups in the span of periods from `start`, told from the same side."""
    rows = spans.with_verdicts(*VERDICTS, attribute=gap.row["attribute"])
    own = (row for row in rows if row["period"] == start and _is_in_slice(row, gap))
    by_key = {row["group_key"]: row for row in own if row["value"] is not None}
    row, theirs = by_key.get(gap.row["group_key"]), by_key.get(gap.reference_key)
    if row and row["reference_group"] != gap.row["reference_group"]:
        row = theirs and _against(row, theirs)
    if not row or row["difference"] is None:
        return None
    return replace(gap, results=spans, row=row | {"direction": gap.row.get("direction")})


def _against(row: Record, theirs: Record) -> Record:
    """One group's row against another's, where that other is no longer the reference."""
    found = row | {"reference_group": theirs["group_name"], "reference_value": theirs["value"]}
    found["difference"] = row["value"] - theirs["value"]
    if row["verdict"] != "reference" or theirs["difference_low"] is None:
        return found | {"verdict": "inconclusive", "difference_low": None, "difference_high": None}
    # The two have only changed places, so the other's interval and verdict serve.
    ends = {
        "difference_low": -theirs["difference_high"],
        "difference_high": -theirs["difference_low"],
    }
    return found | ends | {"verdict": theirs["verdict"]}


def _state(gap: Gap, now: Gap) -> str:
    verdict, size = str(now.row["verdict"]), gap.row["difference"]
    if verdict == "fail" and now.row["difference"] * size < 0:
        return "reversed"
    furthest = now.row["difference_high" if size > 0 else "difference_low"]
    is_smaller = furthest is not None and (furthest - size) * size < 0
    return "smaller" if verdict == "inconclusive" and is_smaller else verdict
