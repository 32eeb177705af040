"""The gaps that an audit finds, so that suppression can spare them and report those it hides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fairsql.plan.reasons import COMPARATOR
from fairsql.run.local_database import Record
from fairsql.run.notes.impact import is_low, ratio_limit
from fairsql.run.results import Results
from fairsql.run.suppression.cells import POOLED, SlicedGroup, group_of

# Hiding any group costs about 1, and these are added. Hiding a reference changes every ratio.
_REFERENCE_COST = 0.6
_COST_OF_A_FAIL, _COST_OF_A_LOW_RATIO = 10, 20
# A gap may still show against another reference. So hiding a reference costs only this share of the
# cost of the gaps against it, up to a limit.
_SHARE_FOR_THE_REFERENCE, _MOST_FOR_A_REFERENCE = 0.5, 40
_IMPACT_RATIO = "impact ratio"


class FoundGap(NamedTuple):
    """A failing comparison, or an impact ratio under the limit."""

    group: SlicedGroup
    # None where it is against the rest, or against the group's own past.
    reference: SlicedGroup | None
    measure: str
    n: float
    # False if the gap is known to remain against the group with the next highest rate.
    needs_reference: bool = True
    # A check gives its verdict whatever is hidden, though without figures.
    is_of_check: bool = False


@dataclass
class Comparisons:
    gaps: list[FoundGap] = field(default_factory=list)
    references: set[SlicedGroup] = field(default_factory=set)

    @classmethod
    def in_each_slice(cls, results: Results) -> Comparisons:
        """The gaps and references that come from the rows of a single slice."""
        found = cls()
        found._add(results, results.with_verdicts("fail", "reference"))
        found._add_impact(results)
        return found

    @classmethod
    def in_whole_audit(cls, results: Results) -> Comparisons:
        """Those of `in_each_slice`, and also those of the checks and of the pooled periods."""
        found = cls.in_each_slice(results)
        found._add(
            results, [row for row in results.checks if row["verdict"] == "fail"], is_of_check=True
        )
        if results.question.period:
            pooled = results.pooled()
            found._add(pooled, pooled.with_verdicts("fail", "reference"), pooled=True)
        return found

    def _add(
        self,
        results: Results,
        rows: list[Record],
        *,
        pooled: bool = False,
        is_of_check: bool = False,
    ) -> None:
        names = results.distinct("attribute", "group_name", "group_key")
        keys = {(attribute, name): key for attribute, name, key in names}
        for row, group in _listed(results, rows):
            own = group._replace(period=POOLED) if pooled else group
            if row["verdict"] == "reference":
                self.references.add(own)
                continue
            key = keys.get((own.attribute, row["reference_group"]))
            reference = own._replace(key=key) if key not in (None, own.key) else None
            gap = FoundGap(own, reference, row["metric"], row["n"] or 0, is_of_check=is_of_check)
            self.gaps.append(gap)

    def _add_impact(self, results: Results) -> None:
        limit, tables = ratio_limit(results.question), defaultdict(list)
        for row, group in _listed(results, results.records("impact")):
            if row["impact_ratio"] is not None:
                tables[group.period, group.per, group.attribute].append((row, group))
        for table in tables.values():
            comparator = next(group for row, group in table if row["reason"] == COMPARATOR)
            self.references.add(comparator)
            ratios = [row["impact_ratio"] for row, group in table if group != comparator]
            next_highest = max((ratio for ratio in ratios if ratio <= 1), default=0)
            for row, group in table:
                if is_low(row, limit):
                    needs_it = row["impact_ratio"] >= limit * next_highest
                    self.gaps.append(FoundGap(group, comparator, _IMPACT_RATIO, row["n"], needs_it))

    def costs(self) -> dict[SlicedGroup, float]:
        """The extra cost of hiding each group that has a gap or is a reference."""
        # A group's gap counts once, however many metrics show it.
        own: dict[SlicedGroup, set[int]] = defaultdict(set)
        against: dict[SlicedGroup, set[tuple[SlicedGroup, int]]] = defaultdict(set)
        for gap in self.gaps:
            cost = _COST_OF_A_LOW_RATIO if gap.measure == _IMPACT_RATIO else _COST_OF_A_FAIL
            own[gap.group].add(cost)
            if gap.reference and gap.needs_reference:
                against[gap.reference].add((gap.group, cost))
        found = defaultdict(float, dict.fromkeys(self.references, _REFERENCE_COST))
        for group, costs in own.items():
            found[group] += sum(costs)
        for group, gaps in against.items():
            at_risk = _SHARE_FOR_THE_REFERENCE * sum(cost for _, cost in gaps)
            found[group] += min(at_risk, _MOST_FOR_A_REFERENCE)
        return dict(found)

    def lost(
        self, hidden: Mapping[SlicedGroup, bool], after: Callable[[], Comparisons]
    ) -> list[FoundGap]:
        """The gaps that hiding removes. `after` compares the groups again, with hiding applied."""
        at_risk = [
            gap
            for gap in self.gaps
            if not gap.is_of_check
            and (hidden.get(gap.group) or (gap.reference and hidden.get(gap.reference)))
        ]
        if all(hidden.get(gap.group) for gap in at_risk):
            return at_risk
        # Against another reference, the gap may still show, perhaps with its two sides swapped.
        shown = (gap for gap in after().gaps if not gap.is_of_check)
        kept = {(side, gap.measure) for gap in shown for side in (gap.group, gap.reference)}
        return [gap for gap in at_risk if (gap.group, gap.measure) not in kept]


def _listed(results: Results, rows: list[Record]) -> Iterator[tuple[Record, SlicedGroup]]:
    """The rows of the audited groupings: not the totals, nor cells counted only for suppression."""
    listed = results.question.membership.groupings
    return ((r, group) for r, group in group_of(results, rows) if group.attribute in listed)
