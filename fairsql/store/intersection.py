"""The stored counts for the intersection of all the attributes, which suppression needs.

Unless `by` lists that intersection, they are in a table of their own, so that no result has them.
"""

from __future__ import annotations

import datetime
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.plan import Question
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import col, one_of, text, texts
from fairsql.sql.core.relation import Relation
from fairsql.sql.history.formats import FORMAT_VERSION, stored_tally
from fairsql.sql.plan import Plan
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.store.tables import INTERSECTION
from fairsql.store.warehouse import Warehouse, as_date
from fairsql.values import TOTAL

Groupings = tuple[tuple[str, ...], ...]


@dataclass
class StoredPeriod:
    attributes: set[str] = field(default_factory=set)
    has_intersection: bool = False
    n_tally_rows: int = 0

    def protectable(self, question: Question) -> Groupings:
        """The groupings that can be published for this period, as their joint counts are stored.

        A grouping may have been added to the spec after the period was stored.
        """
        own = [g for name, g in question.membership.groupings.items() if name in self.attributes]
        widest = set(chain.from_iterable(own) if self.has_intersection else max(own, key=len))
        return tuple(grouping for grouping in own if widest.issuperset(grouping))


def is_listed(question: Question) -> bool:
    """Whether the intersection of all the attributes is one of the audited groupings."""
    return question.membership.finest_grouping in question.membership.groupings.values()


def is_of_listed(question: Question) -> exp.Expr:
    """The condition for a tally's rows of the total, and of the groupings that the spec lists."""
    return one_of("attribute", texts([TOTAL, *question.membership.groupings]))


def is_stored(warehouse: Warehouse) -> bool:
    return {"group_key", "n_rows"} <= {*warehouse.columns((INTERSECTION,)).get(INTERSECTION, ())}


def stored_periods(warehouse: Warehouse) -> dict[datetime.date, StoredPeriod]:
    found: dict[datetime.date, StoredPeriod] = defaultdict(StoredPeriod)
    for part in ("tally", INTERSECTION) if is_stored(warehouse) else ("tally",):
        sizes = exp.select("period", "attribute", "COUNT(*)").from_(warehouse.table(part))
        sizes = sizes.where("period IS NOT NULL").group_by("period", "attribute")
        for period, attribute, n_rows in warehouse.fetch(sizes):
            own = found[as_date(period)]
            own.n_tally_rows += n_rows
            own.has_intersection |= part == INTERSECTION
            own.attributes |= {attribute} if part == "tally" else set()
    return dict(sorted(found.items()))


def of_groupings(
    warehouse: Warehouse, plan: Plan, groupings: Groupings, version: int = FORMAT_VERSION
) -> tuple[Plan, Relation]:
    """The stored tally as if the spec had only these groupings, with their intersection."""
    own = replace(plan.under(plan.question.of_groupings(groupings)), has_intersection=True)
    columns = {name: col(name) for name in tally_kinds(own)}
    tally = stored_tally(plan, warehouse.table("tally"), version)
    listed = is_of_listed(own.question)
    parts = [(tally.extend("listed", "The groupings in use.", {}, where=listed), columns)]
    if not is_listed(own.question):
        finest = text(own.question.membership.finest_name)
        cells = stored_tally(plan, warehouse.table(INTERSECTION), version)
        parts.append((cells, columns | {"attribute": finest}))
    return own, pipeline.union("with_intersection", "The tally and its finest cells.", parts)


def for_hiding(
    warehouse: Warehouse, plan: Plan, version: int, first: datetime.date | None
) -> tuple[Plan, Relation]:
    """The plan and the rows for an audit under `suppress_below`, of the periods from `first` on."""
    question, every = plan.question, tuple(plan.question.membership.groupings.values())
    tally = stored_tally(plan, warehouse.table("tally"), version)
    if not (is_listed(question) or is_stored(warehouse)):
        return plan, tally
    periods = stored_periods(warehouse).items()
    unprotected = (day for day, own in periods if own.protectable(question) != every)
    if lacking := [day for day in unprotected if first is None or day >= first]:
        raise DataError(
            "suppress_below needs the intersection of all the attributes, and the stored tally "
            f"lacks it for the {question.period} of {lacking[-1]}. Give a later --since, or leave "
            "out --stored."
        )
    if is_listed(question):
        return plan, tally
    return replace(plan, has_intersection=True), of_groupings(warehouse, plan, every, version)[1]
