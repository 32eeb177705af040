"""Chooses and orders the failing comparisons to report, and drops those that restate another."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from fairsql.export.finding import Finding, kind_of, leans_positive
from fairsql.export.gaps import REST, Gap, gaps_in
from fairsql.export.text import grouped
from fairsql.run.results import Results


class Findings:
    def __init__(self, results: Results, *, with_checks: bool) -> None:
        self.results, self.question, self._with_checks = results, results.question, with_checks
        # The main findings come from all the periods as one.
        self.pooled = results.pooled() if self.question.period else results

    @cached_property
    def failing(self) -> list[Gap]:
        return gaps_in(self.pooled, "disparities")

    @cached_property
    def failing_checks(self) -> list[Gap]:
        return gaps_in(self.results, "checks") if self._with_checks else []

    @cached_property
    def failing_periods(self) -> list[Gap]:
        every = gaps_in(self.results, "disparities") if self.question.period else []
        return [gap for gap in every if gap.row["period"]]

    @cached_property
    def shared_errors(self) -> list[Gap]:
        """Failing calibration errors in which no other group is shown to do better."""
        return [gap for gap in self.failing if not gap.metric.is_compared and not self._is_gap(gap)]

    @cached_property
    def _lowest_errors(self) -> dict[Hashable, float]:
        sound = self.pooled.with_verdicts("pass", "inconclusive")
        own = (row for row in sound if row["metric"] == "calibration_error" and row["high"])
        slices = (axis for axis in self.pooled.question.axes if axis != self.question.cut_axis)
        keys = [*(axis.name for axis in slices), "attribute"]
        return {key: min(r["high"] for r in rows) for key, rows in grouped(own, keys).items()}

    def _is_gap(self, gap: Gap) -> bool:
        if gap.metric.is_compared:
            return True
        key = (*gap.per_values, gap.row["attribute"])
        return bool((gap.row["low"] or 0) > self._lowest_errors.get(key, math.inf))

    def is_largest(self, gap: Gap) -> bool:
        """Whether no other group of its attribute fails by more in this metric and slice."""

        def comparison(own: Gap) -> Hashable:
            return own.row["attribute"], own.metric.name, *own.place.values()

        every = self.failing_periods if gap.period else self.failing
        sizes = (abs(g.row["difference"]) for g in every if comparison(g) == comparison(gap))
        return bool(abs(gap.row["difference"]) >= max(sizes, default=0))

    @cached_property
    def ranked(self) -> list[Finding]:
        return self.among(self.failing, self.failing_checks, self.failing_periods)

    def among(
        self, pooled: Sequence[Gap], checks: Sequence[Gap] = (), periods: Sequence[Gap] = ()
    ) -> list[Finding]:
        """Groups the gaps into findings, and ranks them: rates first, then by people affected."""
        stories: dict[Hashable, list[list[Gap]]] = defaultdict(lambda: [[], [], []])
        for i, source in enumerate([pooled, checks, periods]):
            for gap in filter(self._is_gap, source):
                stories[gap.row["attribute"], gap.sides[0].key, kind_of(gap)][i].append(gap)
        findings = map(Finding.of, stories.values())
        return self._without_repeats(sorted(findings, key=lambda finding: finding.rank))

    def _without_repeats(self, findings: list[Finding]) -> list[Finding]:
        checked = (name for check in self.question.checklist.runnable for name in check.metrics)
        asked = {*self.question.subjects.selected_metrics, *checked}
        shifts = [finding for finding in findings if kind_of(finding.lead).startswith("shift")]
        leanings = {(g.row["group_key"], leans_positive(g)) for f in shifts for g in f.gaps}
        shifted = {key for key, _ in leanings} | {finding.lead.sides[0].key for finding in shifts}
        # A group that leans both ways has more errors of both kinds. That is no shift in its
        # scores, but a model that works less well for it.
        shifted -= {key for key, way in leanings if (key, not way) in leanings}
        by_key = defaultdict(list)
        for finding in findings:
            by_key[finding.lead.sides[0].key].append(finding)
        kept: list[Finding] = []
        for finding in _without_mirrors(findings):
            key = finding.lead.row["group_key"]
            is_asked = any(gap.metric.name in asked for gap in finding.gaps)
            if finding.follows_a_shift and shifted & {key, *key.split("&")} and not is_asked:
                continue
            parts = finding.lead.sides[0].key.split("&")
            wholes = (whole for part in parts for whole in by_key[part] if whole.holds(finding))
            if whole := next(chain(wholes, filter(finding.shares_a_base_rate_gap, kept)), None):
                whole.within.append(finding)
            else:
                kept.append(finding)
        return kept


def _without_mirrors(findings: list[Finding]) -> Iterator[Finding]:
    """Drops mirror images: under `reference: rest`, one group's gap reappears in the others'."""
    told: dict[Hashable, float] = defaultdict(float)
    for gap in (finding.lead for finding in findings if finding.lead.sides[0].name != REST):
        told[gap.row["attribute"], kind_of(gap)] += gap.weight
    seen = set()
    for finding in findings:
        lead, (own, other) = finding.lead, finding.lead.sides
        if REST in (own.name, other.name) and lead.metric.is_compared:
            attribute = lead.row["attribute"]
            pair = (attribute, lead.metric.name, *sorted(round(s.value, 9) for s in lead.sides))
            if pair in seen or (own.name == REST and told[attribute, kind_of(lead)] >= lead.weight):
                continue
            seen.add(pair)
        yield finding
