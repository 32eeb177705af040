"""Every group that an audit shows, as a set of cells, with what it would cost to hide."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairsql.run.local_database import Record
from fairsql.run.results import Results
from fairsql.run.suppression.cells import ALL_ROWS, DECIDED, POOLED, FinestCells, SlicedGroup
from fairsql.run.suppression.inference import Layer
from fairsql.run.suppression.pattern import CrossTable
from fairsql.run.suppression.solver import SLACK, Mask, Numbers, Solver
from fairsql.sql.core.expressions import sql
from fairsql.sql.operators import classify
from fairsql.values import TOTAL

# Any group costs about 1 to hide. A large one costs more, as does one that is no intersection.
_SIZE_COST, _PLAIN_COST, _TOTAL_COST = 0.4, 0.2, 10_000
# Nobody is harmed as a member of an unknown group, so hiding one costs only this share as much.
_SHARE_IF_UNKNOWN = 0.1
# If an attribute has only two groups, hiding either leaves it no comparison, so that costs more.
_LAST_PAIR_COST = 10
# In place of a group's key, for all of an attribute's known groups together.
KNOWN = "(known)"


@dataclass(frozen=True)
class SliceGroups:
    """The groups of one slice, or of one value of `per` in every period and pooled."""

    # The indices of the slice's cells in `FinestCells.values`.
    places: Sequence[int]
    groups: list[SlicedGroup]
    table: CrossTable
    # For each group: its rows, and what kind of group it is.
    sizes: Numbers
    is_intersection: Mask
    is_unknown: Mask

    def among(self, chosen: Mapping[SlicedGroup, bool]) -> Mask:
        return np.array([chosen.get(group, False) for group in self.groups])


class GroupSets:
    def __init__(
        self,
        results: Results,
        cells: FinestCells,
        losses: Mapping[SlicedGroup, float],
        solver: Solver,
        *,
        has_pooled: bool,
        period: str | None = None,
    ) -> None:
        """`losses` has the extra cost of hiding each group that has a gap or is a reference.

        `has_pooled` says whether the periods are also shown pooled. If the tally has no periods,
        every group is given `period` as its period.
        """
        plan, question = results.plan, results.question
        assert question.suppress_below is not None
        self._plan, self._least, self._cells = plan, question.suppress_below, cells
        self._losses, self._solver, self._period = losses, solver, period
        self._per = [plan.keys[name] for name in question.per]
        listed = question.membership.groupings
        self._columns = {name: [plan.keys[n] for n in plan.groupings[name]] for name in listed}
        rows, _ = classify.readings(plan, results.rows)
        keys = [
            "attribute",
            "group_key",
            *map(plan.keys.__getitem__, plan.question.membership.finest_grouping),
        ]
        is_known = {"is_known": sql("MAX(is_named)")}
        self._named = {
            (row["attribute"], *(row[c] for c in self._columns[row["attribute"]])): row
            for row in results.query(rows.aggregate("names", "Each group.", keys, is_known))
            if row["attribute"] in self._columns
        }
        self._unknown = {
            (row["attribute"], row["group_key"])
            for row in self._named.values()
            if not row["is_known"]
        }
        self._sizes = {name: np.zeros(len(cells.values)) for name in cells.populations}
        for places in self._places(is_pooled=has_pooled):
            for name, population in cells.populations.items():
                self._sizes[name][places] = population.within(places).additive_sizes(self._least)

    def listed(self, results: Results) -> Iterator[SlicedGroup]:
        """Every group of every period, whether or not the tally has its finest cells."""
        for period, *per, name, key in results.distinct(
            "period", *self._per, "attribute", "group_key"
        ):
            if name == TOTAL or name in self._columns:
                yield SlicedGroup(period, tuple(per), name, key)

    def slices(self, *, is_pooled: bool) -> Iterator[SliceGroups]:
        return (self._slice(own, is_pooled=is_pooled) for own in self._places(is_pooled=is_pooled))

    def _places(self, *, is_pooled: bool) -> list[list[int]]:
        """For each slice, the indices of its cells in `FinestCells.values`."""
        columns, alike = self._per if is_pooled else self._plan.tally_slices, defaultdict(list)
        for place, cell in enumerate(self._cells.values):
            alike[tuple(cell[name] for name in columns)].append(place)
        return list(alike.values())

    def _holding(
        self, cell: Record, *, is_pooled: bool
    ) -> Iterator[tuple[SlicedGroup, SlicedGroup]]:
        """Each group that contains the cell, with the total that showing it would reveal."""
        question, per = self._plan.question, tuple(cell[name] for name in self._per)
        is_in_bounds = cell.get("period") or not question.timeline.is_bounded
        own_period = cell.get("period", self._period)
        for period in [own_period, *([POOLED] if is_pooled and is_in_bounds else [])]:
            total = SlicedGroup(period, per, TOTAL, TOTAL)
            yield total, total
            for attribute, columns in self._columns.items():
                named, whole = self._named[attribute, *(cell[name] for name in columns)], total
                if question.reference.is_rest and question.membership.unknown and named["is_known"]:
                    # A group and its rest add up to all the known groups, and so reveal that sum.
                    whole = SlicedGroup(period, per, attribute, KNOWN)
                    yield whole, total
                yield SlicedGroup(period, per, attribute, named["group_key"]), whole

    def _slice(self, places: Sequence[int], *, is_pooled: bool) -> SliceGroups:
        held, totals = defaultdict(list), {}
        for i, place in enumerate(places):
            for group, total in self._holding(self._cells.values[place], is_pooled=is_pooled):
                held[group].append(i)
                totals[group] = total
        groups = list(held)
        numbers = {group: number for number, group in enumerate(groups)}
        rows, columns = np.array([(numbers[g], i) for g in groups for i in held[g]]).T
        members = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
        sizes = members @ self._cells.populations[ALL_ROWS].rows[places]
        is_intersection = np.array([len(self._columns.get(g.attribute, ())) > 1 for g in groups])
        is_unknown = np.array([(g.attribute, g.key) in self._unknown for g in groups])

        costs = 1 + _SIZE_COST * sizes / sizes.max() + np.where(is_intersection, 0, _PLAIN_COST)
        is_compared = ~is_intersection & ~is_unknown & (sizes >= self._least)
        costs += np.where(_is_of_last_pair(groups, is_compared), _LAST_PAIR_COST, 0)
        # Hiding a group in one period may force it to be hidden in the pooled periods too, so the
        # pooled group's loss is added.
        affected = ({group, group._replace(period=POOLED)} for group in groups)
        losses = [sum(self._losses.get(each, 0) for each in own) for own in affected]
        costs = np.where(is_unknown, costs * _SHARE_IF_UNKNOWN, costs + losses)
        costs += [_TOTAL_COST if group.key in (TOTAL, KNOWN) else 0 for group in groups]

        slices = members[
            [g.key == TOTAL and not (is_pooled and g.period == POOLED) for g in groups]
        ]
        layers = _distinct(self._layers(places, members, slices))
        of_total = np.array([numbers[totals[group]] for group in groups])
        table = CrossTable(members, costs, of_total, layers, self._least, self._solver)
        return SliceGroups(places, groups, table, sizes, is_intersection, is_unknown)

    def _layers(
        self, places: Sequence[int], members: sparse.csr_array, slices: sparse.csr_array
    ) -> Iterator[Layer]:
        no_cell, no_group = np.zeros(len(places), bool), np.zeros(members.shape[0], bool)
        sizes = {name: of_all[places] for name, of_all in self._sizes.items()}
        for own in sizes.values():
            yield Layer(own, no_cell, no_group)
        # A group is listed only if it has a row, so its row count is at its floor when it is 1.
        is_single = members @ self._cells.populations[ALL_ROWS].rows[places] <= 1
        yield Layer(sizes[ALL_ROWS], members.T @ is_single.astype(float) > 0, is_single)
        slice_of = slices.T
        for outcome in self._cells.outcomes:
            counts = outcome.counts[places]
            # An outcome that nobody in a slice has could be hidden only with the whole slice.
            is_possible = slice_of @ (slices @ counts) > 0
            for name in (ALL_ROWS, DECIDED) if outcome.needs_prediction else (ALL_ROWS,):
                own = np.where(is_possible, sizes[name], 0)
                is_small = members @ sizes[name] < self._least - SLACK
                guarded = is_small & (members @ own > 0) & outcome.is_telling
                yield Layer(own, (counts == 0) & (own > 0), guarded)


def _is_of_last_pair(groups: Sequence[SlicedGroup], is_compared: Mask) -> Mask:
    compared = [g for g, is_it in zip(groups, is_compared, strict=True) if is_it and g.key != KNOWN]
    n_groups = Counter((group.period, group.attribute) for group in compared)
    return np.array([n_groups[group.period, group.attribute] == 2 for group in groups])


def _distinct(layers: Iterator[Layer]) -> list[Layer]:
    """The layers without duplicates or empty ones, those with most cells at the floor first.

    The groups that are hidden to protect the first layers tend to protect the later ones too.
    """
    found = {}
    for layer in layers:
        if layer.sizes.any():
            # If no cell is at the floor, no group is either, so `guarded` makes no difference.
            guarded = layer.guarded & layer.at_floor.any()
            found[layer.sizes.tobytes(), layer.at_floor.tobytes(), guarded.tobytes()] = layer
    return sorted(found.values(), key=lambda layer: -layer.at_floor.sum())
