"""Chooses the groups to hide in each complete period, and keeps the choice beside the tally."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp

from fairsql.errors import listing
from fairsql.run import fetch, suppression
from fairsql.run.results import Results
from fairsql.run.suppression.cells import SlicedGroup
from fairsql.spec.calendar import period_holding
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import col, joined, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.rendering import render
from fairsql.sql.operators import suppress
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods, roll_up
from fairsql.store import intersection
from fairsql.store.intersection import Groupings
from fairsql.store.tables import HIDDEN
from fairsql.store.warehouse import Warehouse, as_date, of_periods
from fairsql.store.writer import Writer

# The periods are fetched a few at a time, so that a long history needs no more memory.
_TALLY_ROWS_AT_ONCE, _ROWS_AN_INSERT = 200_000, 500


def _per(plan: Plan) -> list[str]:
    return [axis.key for axis in plan.question.per_axes]


def kinds(plan: Plan) -> dict[str, str]:
    keys = dict.fromkeys([*_per(plan), "attribute", "group_key"], "text")
    own = {"is_hidden": "integer", "published_as": "text"}
    return {"period": "date", "period_number": "integer", **keys, **own}


def last_published_as(warehouse: Warehouse) -> str | None:
    if "published_as" not in warehouse.columns((HIDDEN,)).get(HIDDEN, ()):
        return None
    [(name,)] = warehouse.fetch(exp.select("MAX(published_as)").from_(warehouse.table(HIDDEN)))
    return str(name) if name else None


def marked_tally(warehouse: Warehouse, plan: Plan, where: exp.Expr | None) -> Relation:
    """The stored tally, with a mark on the rows of every group that was not found safe to show."""
    keys, own = ["period_number", *_per(plan), "group_key"], kinds(plan)
    theirs = {
        f"shown_{key}": plan.native(plan.dialect.collated if own[key] == "text" else "x", key)
        for key in keys
    }
    shown = pipeline.table(warehouse.table(HIDDEN), own)
    shown = shown.extend(
        "shown", "The groups that may be shown.", theirs, where=sql("is_hidden = 0")
    )
    mark = sql("CASE WHEN shown_period_number IS NULL THEN 1 ELSE 0 END")
    rows = roll_up.stored(plan, warehouse.table("tally"), where)
    rows = rows.extend("marked", "1 on the rows of a hidden group.", {suppress.MARK: mark})
    same = joined("AND", (sql("a = b", a=col(key), b=f"shown_{key}") for key in keys))
    return rows.joined_to(shown.only(theirs), same, is_outer=True)


class HiddenGroups:
    def __init__(self, warehouse: Warehouse, plan: Plan, timeout: float | None) -> None:
        """The plan must have `validated`, `suppress_below` and `scanned_until` set."""
        self._warehouse, self._plan = warehouse, plan
        self._hidden: dict[SlicedGroup, bool] = {}
        self.warnings: list[str] = []
        self.notes: list[str] = []
        before = self._hidden_before()
        for groupings, days in self._batches():
            choice = suppression.in_each_period(
                self._fetched(groupings, days), before, timeout=timeout
            )
            self._hidden |= choice.hidden
            self.warnings += choice.warnings

    def _batches(self) -> Iterator[tuple[Groupings, list[datetime.date]]]:
        question, present = self._plan.question, self._plan.scanned_until
        assert present is not None
        alike: dict[Groupings, list[tuple[datetime.date, int]]] = defaultdict(list)
        for day, own in intersection.stored_periods(self._warehouse).items():
            if day < period_holding(present, question.period):
                groupings = own.protectable(question)
                alike[groupings].append((day, own.n_tally_rows))
        for groupings, sizes in alike.items():
            days = [day for day, _ in sizes]
            listed = question.membership.groupings.items()
            if lacking := [name for name, grouping in listed if grouping not in groupings]:
                self.notes.append(
                    f"no group of {listing(lacking)} is published for "
                    f"{listing(map(str, reversed(days)), 3)}. Hiding small groups needs the counts "
                    "for the intersection of all the attributes, and those periods were stored "
                    "without them."
                )
            step = max(_TALLY_ROWS_AT_ONCE // max(n_rows for _, n_rows in sizes), 1)
            yield from ((groupings, days[i : i + step]) for i in range(0, len(days), step))

    def _fetched(self, groupings: Groupings, days: list[datetime.date]) -> Results:
        plan, rows = intersection.of_groupings(self._warehouse, self._plan, groupings)
        select = pipeline.select(rows, plan.dialect, rows.columns, where=of_periods(days))
        statement = render(select, plan.dialect, "stored tally")
        plan = plan.under(plan.question.without_checks())
        return fetch.fetched(plan, self._warehouse.database, statement)

    def _hidden_before(self) -> set[SlicedGroup]:
        """The groups hidden so far. They stay hidden, or old and new tables could be combined."""
        select = exp.select("period", "attribute", "group_key", *_per(self._plan))
        select = select.from_(self._warehouse.table(HIDDEN)).where("is_hidden = 1")
        return {
            SlicedGroup(str(as_date(day)), tuple(per), attribute, key)
            for day, attribute, key, *per in self._warehouse.fetch(select)
        }

    @property
    def summary(self) -> str:
        n_periods = len({group.period for group in self._hidden})
        unit = f"{self._plan.question.period}{'' if n_periods == 1 else 's'}"
        return f"{n_periods:,} complete {unit}"

    def save(self, write: Writer, published_as: str) -> None:
        warehouse, plan, rows = self._warehouse, self._plan, []
        for group, is_hidden in self._hidden.items():
            day = as_date(group.period)
            place = day, periods.number_of(plan, day), *group.per
            rows.append((*place, group.attribute, group.key, int(is_hidden), published_as))
        write(warehouse.delete(HIDDEN))
        for start in range(0, len(rows), _ROWS_AN_INSERT):
            write(warehouse.values(HIDDEN, kinds(plan), rows[start : start + _ROWS_AN_INSERT]))
