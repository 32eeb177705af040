"""Every group that an audit shows, as a set of cells, and which of them are to be hidden."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairsql import limits
from fairsql.errors import DataError
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.suppression.cells import ALL_ROWS, Cells
from fairsql.run.suppression.inference import SLACK, Layer
from fairsql.run.suppression.pattern import CrossTable
from fairsql.spec import resolve
from fairsql.sql.core.expressions import sql
from fairsql.sql.derive import outcomes
from fairsql.sql.results import TABLES
from fairsql.sql.results.impact import COMPARATOR
from fairsql.values import TOTAL

# In place of a period, for all of them as one.
POOLED = "(pooled)"
# Any group costs about 1 to hide. A large one costs more, as does one that is no intersection, and
# a reference, since every ratio would change with it.
_SIZE_COST, _PLAIN_COST, _REFERENCE_COST, _TOTAL_COST = 0.4, 0.2, 0.6, 1000
# Each trial of another pattern takes time in step with the small cells.
_TRIALS_TIMES_CELLS = 200
_KNOWN = "(known)"
LEAVE_OUT = "Leave those rows out with --where, or the metrics that rest on them with --select."


class Group(NamedTuple):
    period: str | None
    per: tuple[Hashable, ...]
    attribute: str
    key: str


class Groups:
    def __init__(self, tally: Tally) -> None:
        plan, spec = tally.plan, tally.spec
        assert spec.suppress_below is not None
        self._plan, self._least, self._cells = plan, spec.suppress_below, Cells(tally)
        self._per = [plan.keys[name] for name in spec.per]
        listed = map(resolve.grouping_name, resolve.groupings(spec))
        self._columns = {name: [plan.keys[n] for n in plan.groupings[name]] for name in listed}
        self._references = set(_references(tally))
        rows, _ = outcomes.readings(plan, tally.rows)
        keys = ["attribute", "group_key", *map(plan.keys.__getitem__, plan.finest_grouping)]
        is_known = {"is_known": sql("MAX(is_named)")}
        self._named = {
            (row["attribute"], *(row[c] for c in self._columns[row["attribute"]])): row
            for row in tally.query(rows.aggregate("names", "Each group.", keys, is_known))
            if row["attribute"] in self._columns
        }

    def hidden(self) -> dict[Group, bool]:
        """Each slice is protected by itself, and then against the periods as one."""
        n_small = int((self._cells.populations[ALL_ROWS] < self._least).sum())
        self._require_sense(n_small)
        trials = _TRIALS_TIMES_CELLS // max(n_small, 1)
        found: dict[Group, bool] = {}
        for is_pooled in (False, True) if self._plan.spec.period else (False,):
            columns, alike = self._per if is_pooled else self._plan.tally_slices, defaultdict(list)
            for place, cell in enumerate(self._cells.values):
                alike[tuple(cell[name] for name in columns)].append(place)
            for places in alike.values():
                groups, table = self._table(places, is_pooled=is_pooled)
                settled = np.array([found.get(group, False) for group in groups])
                found |= zip(groups, table.hidden(settled, trials).tolist(), strict=True)
        return {group: is_hidden for group, is_hidden in found.items() if group.key != _KNOWN}

    def hidden_in_each_slice(self, hidden_before: Collection[Group]) -> dict[Group, bool]:
        alike, before = defaultdict(list), set(hidden_before)
        for place, cell in enumerate(self._cells.values):
            alike[tuple(cell[name] for name in self._plan.tally_slices)].append(place)
        found: dict[Group, bool] = {}
        for places in alike.values():
            groups, table = self._table(places, is_pooled=False)
            settled = np.array([group in before for group in groups])
            found |= zip(groups, table.hidden(settled, 0).tolist(), strict=True)
        return {group: is_hidden for group, is_hidden in found.items() if group.key != _KNOWN}

    def scarce_populations(self) -> list[str]:
        """The rows behind some figure, where a cell that is large enough has too few of them."""
        least, populations = self._least - SLACK, self._cells.populations
        is_large = populations[ALL_ROWS] >= least
        return [name for name, n in populations.items() if (is_large & (n > 0) & (n < least)).any()]

    def _require_sense(self, n_small: int) -> None:
        for name, sizes in self._cells.populations.items():
            if 0 < sizes.sum() < self._least - SLACK:
                remedy = f" {LEAVE_OUT}" * (name != ALL_ROWS)
                raise DataError(
                    f"there are fewer than {self._least:,} {name} in all, so under suppress_below "
                    f"nothing could be shown.{remedy}"
                )
        if n_small > limits.MAX_SMALL_CELLS:
            raise DataError(
                f"over {limits.MAX_SMALL_CELLS:,} combinations of the attributes and slices have "
                f"fewer than {self._least:,} rows, which is more than suppress_below can protect. "
                "Use fewer attributes or a longer period, or merge rare groups with a map."
            )

    def _holding(self, cell: Record, *, is_pooled: bool) -> Iterator[tuple[Group, Group]]:
        """The groups that hold the cell, each with the total that its figures give away."""
        spec, per = self._plan.spec, tuple(cell[name] for name in self._per)
        is_in_bounds = cell.get("period") or not (spec.since or spec.until)
        for period in [cell.get("period"), *[POOLED] * bool(is_pooled and is_in_bounds)]:
            total = Group(period, per, TOTAL, TOTAL)
            yield total, total
            for attribute, columns in self._columns.items():
                named, whole = self._named[attribute, *(cell[name] for name in columns)], total
                if self._plan.against_rest and spec.unknown and named["is_known"]:
                    # A group and its rest add up to this.
                    whole = Group(period, per, attribute, _KNOWN)
                    yield whole, total
                yield Group(period, per, attribute, named["group_key"]), whole

    def _table(self, places: Sequence[int], *, is_pooled: bool) -> tuple[list[Group], CrossTable]:
        held, totals = defaultdict(list), {}
        for i, place in enumerate(places):
            for group, total in self._holding(self._cells.values[place], is_pooled=is_pooled):
                held[group].append(i)
                totals[group] = total
        groups = list(held)
        numbers = {group: number for number, group in enumerate(groups)}
        rows, columns = np.array([(numbers[g], i) for g in groups for i in held[g]]).T
        members = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
        sizes = members @ self._cells.populations[ALL_ROWS][places]
        costs = 1 + _SIZE_COST * sizes / sizes.max()
        costs += [_PLAIN_COST * (len(self._columns.get(g.attribute, ())) == 1) for g in groups]
        costs += [_REFERENCE_COST * (group in self._references) for group in groups]
        costs += [_TOTAL_COST * (group.key in (TOTAL, _KNOWN)) for group in groups]
        slices = members[[g.key == TOTAL and g.period != POOLED for g in groups]]
        layers = list(self._layers(places, members, slices))
        of_total = np.array([numbers[totals[group]] for group in groups])
        return groups, CrossTable(members, costs, of_total, layers, self._least)

    def _layers(
        self, places: Sequence[int], members: sparse.csr_array, slices: sparse.csr_array
    ) -> Iterator[Layer]:
        no_cell, no_group = np.zeros(len(places), bool), np.zeros(members.shape[0], bool)
        for population in self._cells.populations.values():
            yield Layer(population[places], no_cell, no_group)
        sizes = self._cells.populations[ALL_ROWS][places]
        # A group is listed only if it has a row, so one is the least that it can have.
        is_single = members @ sizes <= 1
        yield Layer(sizes, members.T @ is_single.astype(float) > 0, is_single)
        is_small = members @ sizes < self._least - SLACK
        for outcome in self._cells.outcomes:
            counts = outcome.counts[places]
            # An outcome that nobody in a slice has could be hidden only with the whole slice.
            own = sizes * (slices.T @ (slices @ counts) > 0)
            guarded = is_small & (members @ own > 0) & outcome.is_telling
            yield Layer(own, (counts == 0) & (own > 0), guarded)


def _references(tally: Tally) -> Iterator[Group]:
    """Those that would be a reference or a comparator, were nothing hidden."""
    comparators = [row for row in tally.records("impact") if row["reason"] == COMPARATOR]
    for name, rows in (("disparities", tally.with_verdicts("reference")), ("impact", comparators)):
        per = [
            a.name for a in TABLES[name].slices(tally.spec) if a.key != "period" and not a.values
        ]
        for row in rows:
            period = row["period"] if tally.spec.period else None
            yield Group(period, tuple(row[n] for n in per), row["attribute"], row["group_key"])
