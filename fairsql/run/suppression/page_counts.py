"""Which counts the impact page may give beside those of its categories."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from fairsql.plan.tables import TABLES
from fairsql.run.results import Results
from fairsql.run.suppression.cells import FinestCells, SlicedGroup, group_of
from fairsql.run.suppression.groups import SliceGroups
from fairsql.run.suppression.inference import follows
from fairsql.run.suppression.solver import SLACK
from fairsql.values import TOTAL


def safe_counts(
    results: Results,
    cells: FinestCells,
    slices: Sequence[SliceGroups],
    hidden: Mapping[SlicedGroup, bool],
) -> dict[tuple[object, ...], float]:
    """The counts for `Run.safe_counts`, from results in which nothing is hidden yet."""
    if TABLES["impact"].missing_requirement(results.question):
        return {}
    rows = {group: row for row, group in group_of(results, results.records("groups"))}
    found, names = {}, results.question.slice_names
    for own in slices:
        total = next(group for group in own.groups if group.key == TOTAL)
        if hidden[total]:
            continue
        place = tuple(rows[total][name] for name in names)
        assert cells.undecided is not None
        if cells.undecided.within(own.places).total >= own.table.least - SLACK:
            found[*place, TOTAL] = rows[total]["n_missing_prediction"]
        for attribute, groups in _unknowns_that_follow(own, hidden):
            decided = (rows[group]["n"] - rows[group]["n_missing_prediction"] for group in groups)
            found[*place, attribute] = sum(decided)
    return found


def _unknowns_that_follow(
    own: SliceGroups, hidden: Mapping[SlicedGroup, bool]
) -> Iterator[tuple[str, list[SlicedGroup]]]:
    """Each attribute's unknown groups, if some are hidden but their sum can be worked out."""
    is_hidden, unknown = own.among(hidden), defaultdict(list)
    for number in np.flatnonzero(own.is_unknown):
        unknown[own.groups[number].attribute].append(number)
    partly_hidden = {name: numbers for name, numbers in unknown.items() if is_hidden[numbers].any()}
    if not partly_hidden:
        return
    members = own.table.members
    sets = sparse.csr_array(np.array([members[n].sum(axis=0) for n in partly_hidden.values()]))
    for name, is_given in zip(partly_hidden, follows(members[~is_hidden], sets), strict=True):
        if is_given:
            yield name, [own.groups[number] for number in partly_hidden[name]]
