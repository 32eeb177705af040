"""Which failing comparisons are told, in what order, and which only restate another."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from fairsql.errors import listing
from fairsql.export import sentences
from fairsql.export.gaps import REST, Gap, gaps_in
from fairsql.export.text import grouped, shown_name, slice_value
from fairsql.metrics import Higher, Interval, Metric
from fairsql.run.derive import Tally
from fairsql.spec import Spec, direction, resolve
from fairsql.sql.axes import cut_axis, decision_axis, usual_cut
from fairsql.values import TOTAL

# These follow the base rates, and can point the other way from the error rates.
_PREDICTIVE = ("ppv", "fdr", "npv", "false_omission_rate")
# One shift in the scores moves them all. The error that harms a person tells it best.
_SHIFT = {
    "negative": ("fpr", "tnr", "selection_rate", "tpr", "fnr"),
    "positive": ("tpr", "fnr", "selection_rate", "fpr", "tnr"),
}
_IN_A_CLASS = ("tpr", "fnr", "fpr", "tnr", "selection_rate")
# These have no side, and yet say how the model treats a group.
_OF_THE_MODEL = ("under_rate", "over_rate", "mean_error", "mean_prediction")
_OF_THE_DATA = ("base_rate", "mean_label")
_MOST_NAMES = 3
# An intersection's gap is news if it is this many times that of a group that holds it.
_DEEPER = 1.5


def _kind(gap: Gap) -> str:
    """Gaps of one kind, about one group, are one finding."""
    metric = gap.metric
    if metric.is_users or metric.higher is None:
        return metric.name
    if not metric.higher.leans:
        return f"quality {gap.is_higher == (metric.higher is Higher.IS_BETTER)}"
    is_toward_positive = gap.is_higher == (metric.higher is Higher.LEANS_POSITIVE)
    return f"{'predictive' if metric.name in _PREDICTIVE else 'shift'} {is_toward_positive}"


def is_lesser(metric: Metric) -> bool:
    """Whether it says little of how the model treats a group."""
    is_sideless = metric.higher is None and metric.name not in _OF_THE_MODEL
    return not metric.is_users and (is_sideless or metric.name in _PREDICTIVE)


def _plainness(gap: Gap) -> int:
    """Rates come first, and ratios of ratios last."""
    return (
        0
        if gap.metric.is_proportion or gap.metric.is_amount
        else 2
        if gap.metric.interval is Interval.LOG_FORMULA
        else 1
    )


def _is_forgone_error(gap: Gap) -> bool:
    """Whether the group only gets less of the error that is in a person's favour."""
    favourable = gap.spec.favourable
    return bool(favourable and gap.metric.name in _SHIFT[favourable][-2:])


def _leans_positive(gap: Gap) -> bool:
    """Of the row's own group, whichever side the gap is told from."""
    return bool(gap.row["difference"] > 0) == (gap.metric.higher is Higher.LEANS_POSITIVE)


def _is_aside(gap: Gap) -> bool:
    """Whether it is at another threshold or top than the middle one, or of a single class."""
    axis = decision_axis(gap.spec)
    usual = axis and (axis.usual if gap.class_name else usual_cut(gap.spec, gap.row))
    return bool(axis and gap.place.get(axis.name) != usual)


def _model_number(gap: Gap) -> int:
    """The first model is the one in use, and its gaps are told."""
    return [*gap.spec.models].index(gap.row["model"]) if gap.spec.models else 0


def _is_class_size(gap: Gap) -> bool:
    """Whether it may only follow how common a class is in the group, as an error rate does not."""
    return bool(gap.class_name and gap.metric.name == "selection_rate")


@dataclass(eq=False)
class Finding:
    """`lead` is told, and stands for the others."""

    lead: Gap
    gaps: list[Gap]
    # The same comparison as the lead's, in single periods.
    periods: list[str]
    # Whether it shows only in single periods, and in no check.
    is_brief: bool
    within: list[Finding] = field(default_factory=list)

    @classmethod
    def of(cls, sources: list[list[Gap]]) -> Finding:
        """From its gaps over all periods, in checks and in single periods, in that order."""
        gaps = next(filter(None, sources))
        spec = gaps[0].spec
        order = _SHIFT[spec.favourable or "negative"] if spec.task == "binary" else _IN_A_CLASS
        largest = min(
            gaps,
            key=lambda g: (
                _plainness(g),
                _model_number(g),
                _is_aside(g),
                _is_class_size(g),
                -g.weight,
            ),
        )
        lead = min(
            (g for g in gaps if (g.row["group_key"], g.place) == _comparison(largest)),
            key=lambda g: (_plainness(g), (*order, g.metric.name).index(g.metric.name)),
        )
        # The best group may be another in each period, and the gap is still the same.
        is_pair = lead.is_turned and not direction.has_reference_by_metric(spec)
        periods = {
            gap.row["period"]
            for gap in sources[-1]
            if gap.metric == lead.metric
            and (gap.sides[1].key == lead.sides[1].key or not is_pair)
            and {**gap.place, "period": None} == {**lead.place, "period": None}
        }
        return cls(lead, gaps, sorted(periods), not any(sources[:-1]))

    @property
    def is_lesser(self) -> bool:
        return is_lesser(self.lead.metric)

    @property
    def rank(self) -> tuple[float, ...]:
        lead = self.lead
        is_second = _is_aside(lead) if lead.class_name else _is_forgone_error(lead)
        # A prediction's mean may only follow the truth's, and its errors can't.
        is_second |= lead.metric.name == "mean_prediction" and not lead.metric.is_users
        return self.is_lesser, self.is_brief, _plainness(lead), is_second, -lead.reach

    @property
    def is_ratio_of_ratios(self) -> bool:
        return self.lead.metric.interval is Interval.LOG_FORMULA and not self.lead.metric.is_users

    @property
    def follows_a_shift(self) -> bool:
        """Whether a gap in the group's error rates would be enough to explain it."""
        metric = self.lead.metric
        is_quality = _kind(self.lead).startswith("quality") and not metric.is_users
        is_quality &= metric.name != "auc" and self.lead.class_name != TOTAL
        return self.is_lesser or is_quality

    def holds(self, other: Finding) -> bool:
        """Whether the other is the same gap, in an intersection within this group."""
        (own, _), (theirs, their_against) = (
            [set(side.key.split("&")) for side in each.lead.sides] for each in (self, other)
        )
        is_same = (
            _kind(self.lead) == _kind(other.lead) and own < theirs and not own <= their_against
        )
        sizes = {(g.metric.name, *g.place.values()): g.row["difference"] for g in self.gaps}
        size = sizes.get((other.lead.metric.name, *other.lead.place.values()))
        return bool(is_same and size and abs(other.lead.row["difference"]) < _DEEPER * abs(size))

    def shares_a_base_rate_gap(self, other: Finding) -> bool:
        """That one group's outcomes differ from several others' is one fact about the data."""
        own, theirs = (
            (g.metric.name, g.sides[1].key, g.is_higher) for g in (self.lead, other.lead)
        )
        return own == theirs and own[0] in _OF_THE_DATA

    def extent(self, spec: Spec, n_periods: int) -> Iterator[str]:
        """Where else the same gap shows."""
        lead = self.lead
        if lead.metric.name in _PREDICTIVE and not lead.metric.is_users:
            yield "It follows the base rates, and can point the other way from the error rates."
        if lead.metric.name in _OF_THE_DATA and not lead.metric.is_users:
            yield "It describes the data, and not the model."
        pair = [g for g in self.gaps if g.row["group_key"] == lead.row["group_key"]]
        measures = len({g.metric.name for g in pair if g.per_values == lead.per_values}) - 1
        by_weight = sorted(self.gaps, key=lambda gap: -gap.weight)
        slices = [*spec.per, *["model"] * bool(spec.models), *["class"] * bool(lead.class_name)]
        others = {
            "against": [g.sides[1].name for g in by_weight if g.sides[1].key != lead.sides[1].key],
            "for": [finding.lead.sides[0].name for finding in self.within],
            f"at {' & '.join(slices)}": [
                " & ".join(map(slice_value, gap.per_values))
                for gap in by_weight
                if gap.per_values != lead.per_values
            ],
        }
        places = [f"in {measures} more measure{'s' * (measures > 1)}"] * bool(measures)
        for word, names in others.items():
            if names:
                places.append(
                    f"{word} {listing(map(shown_name, dict.fromkeys(names)), _MOST_NAMES)}"
                )
        if places:
            yield f"It also shows {'; '.join(places)}."
        alike = (g for g in pair if g.metric == lead.metric and g.per_values == lead.per_values)
        axis, failing = cut_axis(spec), {g.place.get(g.cut_name or "") for g in alike}
        if axis and len(cuts := [cut for cut in axis.values if cut in failing]) > 1:
            yield f"It fails at {axis.name}s {listing(map(slice_value, cuts), 10)}."
        if self.periods:
            first, last = (sentences.period_name(spec, self.periods[i]) for i in (0, -1))
            when = f"first in {first} and last in {last}" if first != last else first
            yield f"It fails in {len(self.periods):,} of {n_periods:,} {spec.period}s: {when}."
        if self.is_brief and len(self.periods) == 1 < n_periods:
            yield "A single fail among many may be chance."


def _comparison(gap: Gap) -> tuple[str, dict[str, object]]:
    return gap.row["group_key"], gap.place


class Findings:
    def __init__(self, tally: Tally, *, with_checks: bool) -> None:
        self.tally, self.spec, self._with_checks = tally, tally.spec, with_checks
        # The main findings come from all the periods as one.
        self.pooled = tally.pooled() if self.spec.period else tally

    @cached_property
    def failing(self) -> list[Gap]:
        return gaps_in(self.pooled, "disparities")

    @cached_property
    def failing_checks(self) -> list[Gap]:
        return gaps_in(self.tally, "checks") if self._with_checks else []

    @cached_property
    def failing_periods(self) -> list[Gap]:
        every = gaps_in(self.tally, "disparities") if self.spec.period else []
        return [gap for gap in every if gap.row["period"]]

    @cached_property
    def shared_errors(self) -> list[Gap]:
        """Failing calibration errors in which no other group is shown to do better."""
        return [gap for gap in self.failing if not gap.metric.is_compared and not self._is_gap(gap)]

    @cached_property
    def _lowest_errors(self) -> dict[Hashable, float]:
        sound = self.pooled.with_verdicts("pass", "inconclusive")
        own = (row for row in sound if row["metric"] == "calibration_error" and row["high"])
        slices = (axis for axis in self.pooled.plan.axes if axis != cut_axis(self.spec))
        keys = [*(axis.name for axis in slices), "attribute"]
        return {key: min(r["high"] for r in rows) for key, rows in grouped(own, keys).items()}

    def _is_gap(self, gap: Gap) -> bool:
        if gap.metric.is_compared:
            return True
        key = (*gap.per_values, gap.row["attribute"])
        return bool((gap.row["low"] or 0) > self._lowest_errors.get(key, math.inf))

    @cached_property
    def ranked(self) -> list[Finding]:
        return self.among(self.failing, self.failing_checks, self.failing_periods)

    def among(
        self, pooled: Sequence[Gap], checks: Sequence[Gap] = (), periods: Sequence[Gap] = ()
    ) -> list[Finding]:
        """Plain rates before other measures, and many people before few."""
        stories: dict[Hashable, list[list[Gap]]] = defaultdict(lambda: [[], [], []])
        for i, source in enumerate([pooled, checks, periods]):
            for gap in filter(self._is_gap, source):
                stories[gap.row["attribute"], gap.sides[0].key, _kind(gap)][i].append(gap)
        findings = map(Finding.of, stories.values())
        return self._without_repeats(sorted(findings, key=lambda finding: finding.rank))

    def _without_repeats(self, findings: list[Finding]) -> list[Finding]:
        subjects = resolve.subjects(self.spec)
        asked = {m.name for subject in subjects for m in resolve.metrics_of(self.spec, subject)}
        shifts = [finding for finding in findings if _kind(finding.lead).startswith("shift")]
        leanings = {(g.row["group_key"], _leans_positive(g)) for f in shifts for g in f.gaps}
        shifted = {key for key, _ in leanings} | {finding.lead.sides[0].key for finding in shifts}
        # Errors of both kinds are no shift: the model works less well for one side.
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
    """Against the rest, one group's gap comes back the other way round in the others'."""
    told: dict[Hashable, float] = defaultdict(float)
    for gap in (finding.lead for finding in findings if finding.lead.sides[0].name != REST):
        told[gap.row["attribute"], _kind(gap)] += gap.weight
    seen = set()
    for finding in findings:
        lead, (own, other) = finding.lead, finding.lead.sides
        if REST in (own.name, other.name) and lead.metric.is_compared:
            attribute = lead.row["attribute"]
            pair = (attribute, lead.metric.name, *sorted(round(s.value, 9) for s in lead.sides))
            if pair in seen or (own.name == REST and told[attribute, _kind(lead)] >= lead.weight):
                continue
            seen.add(pair)
        yield finding
