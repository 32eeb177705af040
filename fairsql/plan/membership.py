"""How a row belongs to groups, and which group the others are compared with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from fairsql.metrics import Metric, Scale
from fairsql.spec.direction import Direction
from fairsql.spec.parts import Attribute
from fairsql.spec.resolve import coarsest_groupings, grouping_name

Grouping = tuple[str, ...]


@dataclass(frozen=True)
class Attributes:
    """The columns and expressions that `by`, `per` and `control` name."""

    # By attribute name: its column in the tally, and its definition if it is a derived attribute.
    keys: Mapping[str, str]
    derived: Mapping[str, Attribute]
    # Whether values that differ only in case, spaces or Unicode form count as one group.
    is_normalized: bool

    def definition(self, name: str) -> Attribute:
        return self.derived.get(name) or Attribute(column=name)


@dataclass(frozen=True)
class Membership:
    """A row is wholly in one group of each grouping, so a grouping's groups partition the rows."""

    # The attributes whose values tell a row's groups.
    attributes: tuple[str, ...]
    # Each attribute and intersection that is audited, by name.
    groupings: Mapping[str, Grouping]
    # Values that mean not known. Their groups are counted, and not compared.
    unknown: tuple[str, ...]
    max_groups: int
    # Whether `min_share` is of all the rows, and not only of those whose group is known.
    shares_count_unknown: bool = False

    @cached_property
    def finest_grouping(self) -> Grouping:
        """The intersection of all the attributes, whether or not it is audited."""
        every = self.groupings.values()
        return next((own for own in every if len(own) == len(self.attributes)), self.attributes)

    @property
    def coarsest_groupings(self) -> list[str]:
        """The names of the simplest groupings that together use every attribute."""
        return coarsest_groupings(self.groupings.values())

    @property
    def finest_name(self) -> str:
        return grouping_name(self.finest_grouping)

    def of_groupings(self, groupings: Iterable[Grouping]) -> Membership:
        named = {grouping_name(grouping): tuple(grouping) for grouping in groupings}
        attributes = tuple(dict.fromkeys(chain.from_iterable(named.values())))
        return replace(self, attributes=attributes, groupings=named)


@dataclass(frozen=True)
class Reference:
    """The group that the others are compared with."""

    # largest, best, highest or rest. A named group is the largest of those that match its name.
    rule: str = "largest"
    named: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_rest(self) -> bool:
        return self.rule == "rest"

    @property
    def is_by_metric(self) -> bool:
        """Whether each metric has its own reference group, chosen by the groups' values."""
        return self.rule in ("best", "highest")

    def end(self, metric: Metric, direction: Direction) -> int:
        """1 if the reference is the metric's highest group, -1 if its lowest, and otherwise 0."""
        if self.rule == "best":
            return -direction.harm(metric)
        # Calibration is compared bin by bin, before any group's value is known.
        return int(self.rule == "highest" and metric.scale is not Scale.VALUE)
