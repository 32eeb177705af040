"""Under `suppress_below`, marks the groups of a tally whose figures are not to be shown."""

from __future__ import annotations

import copy
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from fairsql.run import Run, notes
from fairsql.run.results import Results
from fairsql.run.suppression import explanations, page_counts, refusals
from fairsql.run.suppression.cells import ALL_ROWS, POOLED, FinestCells, SlicedGroup
from fairsql.run.suppression.choosing import Chooser
from fairsql.run.suppression.gaps import Comparisons
from fairsql.run.suppression.groups import GroupSets, SliceGroups
from fairsql.run.suppression.solver import SLACK, Solver
from fairsql.sql.operators import suppress
from fairsql.values import TOTAL

__all__ = ["Choice", "Group", "applied", "in_each_period"]

# The allowance of solver steps. The slices of an audit share one. Where periods are published one
# by one, each has its own, so that what it hides does not depend on the number of periods.
_STEPS_OF_AN_AUDIT, _STEPS_OF_A_PERIOD = 1_500, 300
# Trying another set of hidden groups takes time in proportion to the number of small cells, so this
# limits the number of trials times that number.
_TRIALS_TIMES_CELLS = 200


@dataclass(frozen=True)
class HidingDecision:
    # Every group of every slice, and whether it is hidden.
    hidden: dict[SlicedGroup, bool]
    # Warnings that name hidden gaps. They are for the publisher alone, and must not be shared.
    warnings: list[str]


def in_each_period(
    results: Results, hidden_before: Collection[SlicedGroup] = (), *, timeout: float | None
) -> HidingDecision:
    """Chooses the groups to hide in tables that show each period, and never the periods pooled.

    Such tables are published again as periods are added, and a reader could combine two versions of
    one period. So the choice for a slice depends only on its own rows, and a group that was hidden
    stays hidden.
    """
    refusals.require_countable(results)
    solver, comparisons = Solver(timeout), Comparisons.in_each_slice(results)
    chooser, before = Chooser(lambda _: _STEPS_OF_A_PERIOD, 0), dict.fromkeys(hidden_before, True)
    groups = GroupSets(results, FinestCells(results), comparisons.costs(), solver, has_pooled=False)
    for own in groups.slices(is_pooled=False):
        chooser.protect(own, before)
    # Every group starts as hidden, since a period that was stored before an attribute was added
    # lacks the finest cells, and so nothing in it can be proved safe.
    hidden = dict.fromkeys(groups.listed(results), True) | chooser.of_listed_groups

    def after() -> Comparisons:
        # Marking a tally alters its database, so mark a copy and leave the caller's alone.
        spare = Results(
            results.plan, copy.copy(results.database), first_period=results.first_period
        )
        return Comparisons.in_each_slice(_marked(spare, hidden))

    lost = comparisons.lost(hidden, after)
    return HidingDecision(
        hidden, list(explanations.warnings(results, lost, is_coarse=chooser.is_coarse))
    )


def applied(run: Run) -> Run:
    """The same run, from which no table, note or sentence gives a hidden group's figures."""
    results, question = run.require_sound().results, run.results.question
    refusals.require_countable(results)
    solver, cells = Solver(run.spec.timeout), FinestCells(results)
    n_small = int(
        (cells.populations[ALL_ROWS].sizes < (question.suppress_below or 0) - SLACK).sum()
    )
    refusals.require_protectable(question, cells, n_small)

    comparisons = Comparisons.in_whole_audit(results)
    chooser = Chooser(
        lambda own: _STEPS_OF_AN_AUDIT * len(own.places) / len(cells.values),
        most_trials=_TRIALS_TIMES_CELLS // max(n_small, 1),
    )
    groups = GroupSets(
        results, cells, comparisons.costs(), solver, has_pooled=bool(question.period)
    )
    slices = list(groups.slices(is_pooled=False))
    for own in slices:
        chooser.protect(own, {})
    if question.period:
        _protect_pooled(results, groups, chooser, comparisons.costs(), solver)

    hidden = chooser.of_listed_groups
    safe_counts = page_counts.safe_counts(results, cells, slices, chooser.hidden)
    marked = _marked(results, hidden)
    lost = comparisons.lost(hidden, lambda: Comparisons.in_whole_audit(marked))
    # If any group is hidden, always say that notes may be left out. Saying so only when a note
    # really is left out would reveal something about that group.
    unsuppressed = results.under(question.without_quantiles().suppressing(None))
    has_private_notes = any(hidden.values()) or bool(
        {*run.first_notes, *notes.notes(unsuppressed)} - {*notes.notes(marked)}
    )
    # The number of all rows, less the totals that are shown, would reveal a hidden total.
    has_every_total = not any(hidden[group] for group in hidden if group.key == TOTAL)
    return replace(
        run,
        results=marked,
        n_rows=run.n_rows if has_every_total else None,
        first_notes=[
            *explanations.on_groups(marked, hidden, cells),
            *explanations.on_omissions(marked, has_private_notes=has_private_notes),
        ],
        warnings=list(explanations.warnings(marked, lost, is_coarse=chooser.is_coarse)),
        safe_counts=safe_counts,
    )


def _protect_pooled(
    results: Results,
    groups: GroupSets,
    chooser: Chooser,
    losses: Mapping[SlicedGroup, float],
    solver: Solver,
) -> None:
    @cache
    def without_periods() -> dict[tuple[Hashable, ...], SliceGroups]:
        pooled = results.pooled()
        alone = GroupSets(
            pooled, FinestCells(pooled), losses, solver, has_pooled=False, period=POOLED
        )
        return {own.groups[0].per: own for own in alone.slices(is_pooled=False)}

    for own in groups.slices(is_pooled=True):
        chooser.protect_pooled(own, lambda per: without_periods().get(per))


def _marked(results: Results, hidden: Mapping[SlicedGroup, bool]) -> Results:
    """Marks as hidden every row of the tally whose group was not found safe to show.

    That includes the earlier periods that were fetched only as a check's baseline.
    """
    plan, has_periods = (
        replace(results.plan, suppression_applied=True),
        bool(results.question.period),
    )
    results.database.keep_only([TOTAL, *plan.groupings])
    keys, shown = [*plan.tally_slices, "group_key"], [g for g in hidden if not hidden[g]]
    own = [
        (group.period, *group.per, group.key) if has_periods else (*group.per, group.key)
        for group in shown
        if group.period != POOLED
    ]
    results.database.mark_all_but(suppress.MARK, keys, own)
    if has_periods:
        pooled = [(*group.per, group.key) for group in shown if group.period == POOLED]
        results.database.mark_all_but(suppress.POOLED_MARK, keys[1:], pooled)
    return replace(results, plan=plan)
