"""What a reader might otherwise get wrong. A clean audit has none of these."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.derive import Tally
from fairsql.run.each_model import said_of_each
from fairsql.run.notes import (
    amounts,
    arrivals,
    checks,
    groups,
    labels,
    people,
    references,
    scores,
    settings,
    strata,
    times,
    top,
)
from fairsql.run.notes.columns import notes as on_columns
from fairsql.run.notes.impact import notes as on_impact
from fairsql.run.notes.scores import inversion
from fairsql.run.notes.times import on_undated

__all__ = ["inversion", "notes", "on_columns", "on_impact", "on_undated"]
_OF_A_MODEL, _OF_THE_ROWS = (labels, scores, top, amounts, strata), (times, people)


def notes(tally: Tally) -> Iterator[str]:
    if tally.plan.is_marked:
        # Only these hold no figure of any rows.
        for own in (settings.notes, groups.notes, references.small_groups, checks.notes):
            yield from own(tally)
        return
    for subject in (
        settings,
        labels,
        scores,
        top,
        amounts,
        groups,
        references,
        times,
        checks,
        arrivals,
        people,
        strata,
    ):
        if subject in _OF_A_MODEL:
            yield from said_of_each(tally.of_models or {"": tally}, subject.notes)
        else:
            yield from subject.notes(tally.once if subject in _OF_THE_ROWS else tally)
