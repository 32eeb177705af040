"""When a gap showed, and whether it goes on."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median
from typing import NamedTuple

from fairsql.export import sentences
from fairsql.export.gaps import Gap, gaps_in
from fairsql.export.text import counted
from fairsql.metrics.criteria import VERDICTS
from fairsql.run.results import Results
from fairsql.spec.calendar import period_holding

# If no single period shows a gap, the latest of this many equal parts of the periods is looked at.
_PARTS = 4
# A last period whose rows stop early is unfinished if it has under this share of the usual number.
_FEW_ROWS = 0.8
_GOES_ON = {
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

        Such a fail recurs in the next period or the one before, or holds when the error rate is
        divided among the periods.
        """
        rules, numbers = self._question.rules, {p: i for i, p in enumerate(self.periods)}
        if rules.decide_by == "estimate" or len(numbers) < 2:
            return list(failing)

        def key(gap: Gap, later: int = 0) -> Hashable:
            whose = gap.row["attribute"], gap.sides[0].name, gap.metric.name, gap.is_higher
            return *whose, *gap.undated_place.values(), numbers[gap.row["period"]] + later

        known = set(map(key, failing))
        lone = [gap for gap in failing if not known & {key(gap, -1), key(gap, 1)}]
        if not lone:
            return list(failing)
        confidence = 1 - (1 - rules.confidence) / len(numbers)
        strict = self._results.under(self._question.with_rules(confidence=confidence))
        surest = gaps_in(strict.narrowed([gap.metric for gap in lone]), "disparities")
        by_chance = set(map(key, lone)) - {key(gap) for gap in surest if gap.row["period"]}
        return [gap for gap in failing if key(gap) not in by_chance]

    def when(self, gap: Gap, failing: Sequence[str]) -> When:
        """`failing` are the periods in which the gap's comparison fails."""
        period, every = self._question.period, self.periods
        if len(every) < 2:
            return When("")
        if not failing:
            later = every[-max(len(every) // _PARTS, 1) :]
            opening = f"No single {period} shows it beyond chance."
            where = f"in the latest {counted(len(later), str(period)).removeprefix('1 ')}"
        else:
            later = every[every.index(failing[-1]) + 1 :]
            first, last = (sentences.period_name(self._question, failing[i]) for i in (0, -1))
            dates = f"first in {first} and last in {last}" if first != last else first
            opening = f"It fails in {len(failing):,} of {len(every):,} {period}s: {dates}."
            where = f"in the {counted(len(later), str(period)).removeprefix('1 ')} since"
        if not later:
            return When(f"{opening} That is the latest {period}.")
        if self._question.suppress_below:
            # The sum of some periods could give away a group that is hidden in one of them.
            return When(opening)
        spans = self._results.narrowed([gap.metric]).in_spans([*failing[:1], later[0]])
        if failing[1:] and (then := _in_span(gap, spans, failing[0])):
            opening += f" Over that time it was {' against '.join(sentences.values(then))}."
        if not (now := _in_span(gap, spans, later[0])):
            return When(f"{opening} {_OPEN}: {where}, the two groups can't be compared.")
        state, figures = _state(gap, now), " against ".join(sentences.values(now))
        text = f"{opening} {_GOES_ON.get(state, _OPEN)}: {where}, it is {figures}."
        return When(text, is_past=state in ("reversed", "pass", "smaller"))


def _in_span(gap: Gap, spans: Results, start: str) -> Gap | None:
    """The same two groups in the span of periods from `start`, told from the same side."""
    rows = spans.with_verdicts(*VERDICTS, attribute=gap.row["attribute"])
    axes = gap.undated_place.items()
    own = (r for r in rows if r["period"] == start and all(r[a.name] == x for a, x in axes))
    by_key = {row["group_key"]: row for row in own if row["value"] is not None}
    row, theirs = by_key.get(gap.row["group_key"]), by_key.get(gap.reference_key)
    if row and row["reference_group"] != gap.row["reference_group"]:
        # The reference is another group there, so there are two values and no verdict.
        same = {"reference_group": gap.row["reference_group"], "verdict": "inconclusive"}
        row = theirs and row | same | {"difference_low": None, "difference_high": None}
        row = row and theirs and row | {"reference_value": theirs["value"]}
        row = row and row | {"difference": row["value"] - row["reference_value"]}
    if not row or row["difference"] is None:
        return None
    return replace(gap, results=spans, row=row | {"direction": gap.row.get("direction")})


def _state(gap: Gap, now: Gap) -> str:
    verdict, size = str(now.row["verdict"]), gap.row["difference"]
    if gap.check:
        # Its tolerance is the check's, and the verdict in `now` is under the audit's.
        verdict = "inconclusive" if verdict == "pass" else verdict
    if verdict == "fail" and now.row["difference"] * size < 0:
        return "reversed"
    furthest = now.row["difference_high" if size > 0 else "difference_low"]
    is_smaller = furthest is not None and (furthest - size) * size < 0
    return "smaller" if verdict == "inconclusive" and is_smaller else verdict
