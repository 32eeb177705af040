"""Which counts the impact page may give beside those of its categories."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from fairsql.run.derive import Tally
from fairsql.run.suppression.cells import Cells, Group, group_of
from fairsql.run.suppression.groups import Slice
from fairsql.run.suppression.inference import follows
from fairsql.run.suppression.solver import SLACK
from fairsql.sql.axes import slice_names
from fairsql.sql.results import TABLES
from fairsql.values import TOTAL


def safe_counts(
    tally: Tally, cells: Cells, slices: Sequence[Slice], hidden: Mapping[Group, bool]
) -> dict[tuple[object, ...], float]:
    """From a tally that is not yet marked. `Run.safe_counts` says what they are."""
    if TABLES["impact"].lacks(tally.spec):
        return {}
    rows = {group: row for row, group in group_of(tally, tally.records("groups"))}
    found, names = {}, slice_names(tally.spec)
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
    own: Slice, hidden: Mapping[Group, bool]
) -> Iterator[tuple[str, list[Group]]]:
    """Each attribute's unknown groups, where some are hidden and yet their sum is not."""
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
