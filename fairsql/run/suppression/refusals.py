"""The tallies for which `suppress_below` is refused, before any group is chosen."""

from __future__ import annotations

from fairsql import limits
from fairsql.errors import DataError, SpecError
from fairsql.plan import Question
from fairsql.run.results import Results
from fairsql.run.suppression.cells import ALL_ROWS, FinestCells
from fairsql.run.suppression.explanations import LEAVE_OUT, counted
from fairsql.run.suppression.solver import SLACK
from fairsql.spec.resolve import grouping_name
from fairsql.sql.tally.buckets import N_BUCKETS


def require_countable(results: Results) -> None:
    question, finest = results.question, results.question.membership.finest_grouping
    if grouping_name(finest) not in results.plan.groupings:
        raise DataError(
            "suppress_below needs the intersection of all the attributes, and the stored tally "
            f"lacks it. Leave out --stored, or materialize with [{', '.join(finest)}] in by."
        )
    if question.sampling.unit and (question.suppress_below or 0) > N_BUCKETS:
        raise SpecError(
            f"suppress_below is {question.suppress_below:,}, and with unit fairsql can't prove "
            f"that a group has more than {N_BUCKETS} people. Set it to {N_BUCKETS} or less, or "
            "audit one row for each person, without unit."
        )


def require_protectable(question: Question, cells: FinestCells, n_small: int) -> None:
    least = question.suppress_below or 0
    for name, population in cells.populations.items():
        if 0 < population.total < least - SLACK:
            found = f"there are fewer than {least:,} {name} in all"
            if question.sampling.unit:
                found = f"the {name} may belong to fewer than {least:,} people in all"
            remedy = "" if name == ALL_ROWS else f" {LEAVE_OUT}"
            raise DataError(f"{found}, so under suppress_below nothing could be shown.{remedy}")
    if n_small > limits.MAX_SMALL_CELLS:
        raise DataError(
            f"over {limits.MAX_SMALL_CELLS:,} combinations of the attributes and slices have "
            f"fewer than {least:,} {counted(question)}, which is more than suppress_below can "
            "protect. Use fewer attributes or a longer period, or merge rare groups with a map."
        )
