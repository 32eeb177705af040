"""Under `suppress_below`, marks the groups of a tally whose figures are not to be shown."""

from __future__ import annotations

import copy
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from fairsql.run import Run, notes
from fairsql.run.derive import Tally
from fairsql.run.suppression import explanations, page_counts, refusals
from fairsql.run.suppression.cells import ALL_ROWS, POOLED, Cells, Group
from fairsql.run.suppression.choosing import Chooser
from fairsql.run.suppression.gaps import Comparisons
from fairsql.run.suppression.groups import Groups, Slice
from fairsql.run.suppression.solver import SLACK, Solver
from fairsql.sql.derive import hiding
from fairsql.values import TOTAL

__all__ = ["Choice", "Group", "applied", "in_each_period"]

# The allowance that an audit's slices share. Where periods are published one by one, none may
# depend on how many others there are, so each has its own.
_STEPS_OF_AN_AUDIT, _STEPS_OF_A_PERIOD = 1_500, 300
# Each trial of another pattern takes time in step with the small cells.
_TRIALS_TIMES_CELLS = 200


@dataclass(frozen=True)
class Choice:
    # Every group of every slice, and whether it is hidden.
    hidden: dict[Group, bool]
    # Which gaps are hidden. They are for the publisher alone, and go in nothing that is shared.
    warnings: list[str]


def in_each_period(tally: Tally, hidden_before: Collection[Group] = ()) -> Choice:
    """The groups to hide in tables that have each period by itself, and never all of them as one.

    Such tables are published again as periods are added, and two patterns of one period could be
    combined. So a slice's pattern depends only on its own rows, and what was hidden stays hidden.
    """
    refusals.require_countable(tally)
    solver, comparisons = Solver(tally.spec.timeout), Comparisons.in_each_slice(tally)
    chooser, before = Chooser(lambda _: _STEPS_OF_A_PERIOD, 0), dict.fromkeys(hidden_before, True)
    groups = Groups(tally, Cells(tally), comparisons.costs(), solver, has_pooled=False)
    for own in groups.slices(is_pooled=False):
        chooser.protect(own, before)
    # A period that was stored before an attribute was added has no finest cells to reason about.
    hidden = dict.fromkeys(groups.listed(tally), True) | chooser.of_listed_groups

    def after() -> Comparisons:
        # To mark a tally alters its database, and the caller's is to stay as it was.
        spare = Tally(tally.plan, copy.copy(tally.database), first_period=tally.first_period)
        return Comparisons.in_each_slice(_marked(spare, hidden))

    lost = comparisons.lost(hidden, after)
    return Choice(hidden, list(explanations.warnings(tally, lost, is_coarse=chooser.is_coarse)))


def applied(run: Run) -> Run:
    """The same run, from which no table, note or sentence gives a hidden group's figures."""
    tally, spec = run.require_sound().tally, run.tally.spec
    refusals.require_countable(tally)
    solver, cells = Solver(spec.timeout), Cells(tally)
    n_small = int((cells.populations[ALL_ROWS].sizes < (spec.suppress_below or 0) - SLACK).sum())
    refusals.require_sense(spec, cells, n_small)

    comparisons = Comparisons.in_whole_audit(tally)
    chooser = Chooser(
        lambda own: _STEPS_OF_AN_AUDIT * len(own.places) / len(cells.values),
        most_trials=_TRIALS_TIMES_CELLS // max(n_small, 1),
    )
    groups = Groups(tally, cells, comparisons.costs(), solver, has_pooled=bool(spec.period))
    slices = list(groups.slices(is_pooled=False))
    for own in slices:
        chooser.protect(own, {})
    if spec.period:
        _protect_pooled(tally, groups, chooser, comparisons.costs(), solver)

    hidden = chooser.of_listed_groups
    safe_counts = page_counts.safe_counts(tally, cells, slices, chooser.hidden)
    marked = _marked(tally, hidden)
    lost = comparisons.lost(hidden, lambda: Comparisons.in_whole_audit(marked))
    # Whether there are such notes could itself tell of a hidden group, so then it is always said.
    has_private_notes = any(hidden.values()) or bool(
        {*run.first_notes, *notes.notes(tally.under(suppress_below=None))} - {*notes.notes(marked)}
    )
    # With the other slices' totals, the number of all rows would give a hidden one.
    has_every_total = not any(hidden[group] for group in hidden if group.key == TOTAL)
    return replace(
        run,
        tally=marked,
        n_rows=run.n_rows if has_every_total else None,
        first_notes=[
            *explanations.on_groups(marked, hidden, cells),
            *explanations.on_omissions(marked, has_private_notes=has_private_notes),
        ],
        warnings=list(explanations.warnings(marked, lost, is_coarse=chooser.is_coarse)),
        safe_counts=safe_counts,
    )


def _protect_pooled(
    tally: Tally, groups: Groups, chooser: Chooser, losses: Mapping[Group, float], solver: Solver
) -> None:
    @cache
    def without_periods() -> dict[tuple[Hashable, ...], Slice]:
        pooled = tally.pooled()
        alone = Groups(pooled, Cells(pooled), losses, solver, has_pooled=False, period=POOLED)
        return {own.groups[0].per: own for own in alone.slices(is_pooled=False)}

    for own in groups.slices(is_pooled=True):
        chooser.protect_pooled(own, lambda per: without_periods().get(per))


def _marked(tally: Tally, hidden: Mapping[Group, bool]) -> Tally:
    """Whatever was not found safe is hidden, such as the earlier periods of a stored baseline."""
    plan, spec = replace(tally.plan, is_marked=True), tally.spec
    tally.database.keep_only([TOTAL, *plan.groupings])
    keys, shown = [*plan.tally_slices, "group_key"], [g for g in hidden if not hidden[g]]
    own = ((*[g.period] * bool(spec.period), *g.per, g.key) for g in shown if g.period != POOLED)
    tally.database.mark_all_but(hiding.MARK, keys, list(own))
    if spec.period:
        pooled = [(*group.per, group.key) for group in shown if group.period == POOLED]
        tally.database.mark_all_but(hiding.POOLED_MARK, keys[1:], pooled)
    return replace(tally, plan=plan)
