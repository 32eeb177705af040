"""The gaps that an audit finds, so that hiding can keep them, and can tell of those it loses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.notes.impact import is_low, ratio_limit
from fairsql.run.suppression.cells import POOLED, Group, group_of
from fairsql.spec import resolve
from fairsql.sql.results.impact import COMPARATOR

# What it costs to hide a group, beside about 1 for any. Every ratio would change with a reference.
_REFERENCE_COST = 0.6
_COST_OF_A_FAIL, _COST_OF_A_LOW_RATIO = 10, 20
# A gap may still show against another reference, so the reference costs half of it, up to a limit.
_SHARE_FOR_THE_REFERENCE, _MOST_FOR_A_REFERENCE = 0.5, 40
_IMPACT_RATIO = "impact ratio"


class Gap(NamedTuple):
    """A failing comparison, or an impact ratio under the limit."""

    group: Group
    # None where it is against the rest, or against the group's own past.
    reference: Group | None
    measure: str
    n: float
    # False where it is known to show against the next reference too.
    needs_reference: bool = True
    # A check gives its verdict whatever is hidden, though without figures.
    is_of_check: bool = False


@dataclass
class Comparisons:
    gaps: list[Gap] = field(default_factory=list)
    references: set[Group] = field(default_factory=set)

    @classmethod
    def in_each_slice(cls, tally: Tally) -> Comparisons:
        """Those that rest on the rows of one slice alone."""
        found = cls()
        found._add(tally, tally.with_verdicts("fail", "reference"))
        found._add_impact(tally)
        return found

    @classmethod
    def in_whole_audit(cls, tally: Tally) -> Comparisons:
        """Also those of the checks, and of all the periods as one."""
        found = cls.in_each_slice(tally)
        found._add(
            tally, [row for row in tally.checks if row["verdict"] == "fail"], is_of_check=True
        )
        if tally.spec.period:
            pooled = tally.pooled()
            found._add(pooled, pooled.with_verdicts("fail", "reference"), pooled=True)
        return found

    def _add(
        self, tally: Tally, rows: list[Record], *, pooled: bool = False, is_of_check: bool = False
    ) -> None:
        names = tally.distinct("attribute", "group_name", "group_key")
        keys = {(attribute, name): key for attribute, name, key in names}
        for row, group in _listed(tally, rows):
            own = group._replace(period=POOLED) if pooled else group
            if row["verdict"] == "reference":
                self.references.add(own)
                continue
            key = keys.get((own.attribute, row["reference_group"]))
            reference = own._replace(key=key) if key not in (None, own.key) else None
            gap = Gap(own, reference, row["metric"], row["n"] or 0, is_of_check=is_of_check)
            self.gaps.append(gap)

    def _add_impact(self, tally: Tally) -> None:
        limit, tables = ratio_limit(tally.spec), defaultdict(list)
        for row, group in _listed(tally, tally.records("impact")):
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
                    self.gaps.append(Gap(group, comparator, _IMPACT_RATIO, row["n"], needs_it))

    def costs(self) -> dict[Group, float]:
        """What would be lost with each group that has a part in a comparison."""
        # A group's gap counts once, however many metrics show it.
        own: dict[Group, set[int]] = defaultdict(set)
        against: dict[Group, set[tuple[Group, int]]] = defaultdict(set)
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

    def lost(self, hidden: Mapping[Group, bool], after: Callable[[], Comparisons]) -> list[Gap]:
        """The gaps that no longer show. `after` compares the groups again, with those hidden."""
        at_risk = [
            gap
            for gap in self.gaps
            if not gap.is_of_check
            and (hidden.get(gap.group) or (gap.reference and hidden.get(gap.reference)))
        ]
        if all(hidden.get(gap.group) for gap in at_risk):
            return at_risk
        # With another reference, the same gap may show from its other side.
        shown = (gap for gap in after().gaps if not gap.is_of_check)
        kept = {(side, gap.measure) for gap in shown for side in (gap.group, gap.reference)}
        return [gap for gap in at_risk if (gap.group, gap.measure) not in kept]


def _listed(tally: Tally, rows: list[Record]) -> Iterator[tuple[Record, Group]]:
    """Without the totals, and the finest cells where those were counted only to choose by."""
    listed = set(map(resolve.grouping_name, resolve.groupings(tally.spec)))
    return ((r, group) for r, group in group_of(tally, rows) if group.attribute in listed)
