"""Under `suppress_below`, marks the groups of a tally whose figures are not to be shown."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from fairsql.errors import DataError
from fairsql.run import Run, notes
from fairsql.run.derive import Tally
from fairsql.run.suppression import explanations
from fairsql.run.suppression.groups import POOLED, Group, Groups
from fairsql.spec import resolve
from fairsql.sql.derive import hiding
from fairsql.values import TOTAL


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
    return Choice(Groups(tally).hidden_in_each_slice(hidden_before), [])


def applied(run: Run) -> Run:
    """The same run, from which no table, note or sentence gives a hidden group's figures."""
    tally, finest = run.require_sound().tally, run.tally.plan.finest_grouping
    if resolve.grouping_name(finest) not in tally.plan.groupings:
        raise DataError(
            "suppress_below needs the intersection of all the attributes, and the stored tally "
            f"lacks it. Leave out --stored, or materialize with [{', '.join(finest)}] in by."
        )
    groups = Groups(tally)
    hidden = groups.hidden()
    marked = _marked(tally, hidden)
    private = {*run.first_notes, *notes.notes(tally.under(suppress_below=None))}
    private -= {*notes.notes(marked)}
    # With the other slices' totals, the number of all rows would give a hidden one.
    has_every_total = not any(hidden[group] for group in hidden if group.key == TOTAL)
    return replace(
        run,
        tally=marked,
        n_rows=run.n_rows if has_every_total else None,
        first_notes=[
            *explanations.on_groups(marked, hidden, groups.scarce_populations()),
            *explanations.on_omissions(marked, len(private)),
        ],
    )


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
