"""Which periods a run scans, and the day up to which the store is then complete."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace

from sqlglot import exp

from fairsql.errors import SpecError
from fairsql.plan import Question
from fairsql.plan.inputs import Bound, Timeline
from fairsql.spec.calendar import period_holding
from fairsql.sql.core.expressions import sql
from fairsql.store.options import Options
from fairsql.store.warehouse import LoggedRun, Sizes, between


@dataclass(frozen=True)
class Scope:
    """The periods that a run may change: from `first` to before `end`. None is no bound."""

    first: datetime.date | None = None
    end: datetime.date | None = None
    # The day at which the scan stops, which may be within the last period.
    until: Bound = None
    has_undated: bool = True
    # Whether the scope includes the newest period. If so, a scan without rows means that the source
    # is empty.
    reaches_present: bool = True

    @classmethod
    def of(cls, asked: Timeline, stored: Timeline, options: Options) -> Scope:
        """Every period within the run's bounds. `stored` has the bounds that the store keeps."""
        if not asked.period:
            return cls(until=asked.until)
        first = period_holding(asked.day(asked.since), asked.period) if asked.since else None
        if not asked.until:
            return cls(first)
        last_day = asked.day(asked.until) - datetime.timedelta(1)
        end = period_holding(last_day, asked.period, back=-1)
        if options.is_repair:
            return cls(first, end, end, has_undated=False, reaches_present=False)
        # If `until` falls inside a period, scan to that period's end, but not past the store's own
        # `until`.
        until = min(end, asked.day(stored.until)) if stored.until else end
        return cls(first, end, until, reaches_present=asked.until == stored.until)

    def starting(self, day: datetime.date | None) -> Scope:
        return replace(self, first=max(filter(None, [self.first, day]), default=None))

    def with_all_stored(self, stored: Sizes) -> Scope:
        """Widened to the oldest stored period, which a `since` such as 30d may have passed."""
        return replace(self, first=self.first and min(filter(None, [self.first, *stored])))

    def with_neighbours(self, stored: Sizes, unit: str | None) -> Scope:
        """Widened by a stored period at each end, to show whether the source has rows beyond it."""
        periods = sorted(filter(None, stored))
        wider = self
        if earlier := [period for period in periods if self.first and period < self.first]:
            wider = replace(wider, first=earlier[-1])
        if later := [period for period in periods if self.end and period >= self.end]:
            end = period_holding(later[0], unit, back=-1)
            wider = replace(wider, end=end, until=end)
        return wider

    @property
    def rows(self) -> exp.Expr:
        """The condition for a stored table's rows of these periods."""
        dated = between(self.first, self.end)
        return sql("x OR period IS NULL", x=dated) if self.has_undated else dated


def stored_bounds(
    asked: Question, options: Options, last: LoggedRun | None
) -> tuple[Question, datetime.date]:
    """The question with the bounds that the store keeps, and the first day not yet scanned whole.

    A run for a past day, as when a scheduler repeats an old task, moves neither the bounds nor that
    day backward.
    """
    tonight = asked.timeline.last_night
    if last is None:
        return asked, tonight
    stored = last.question.timeline
    if options.full_refresh and (options.drop_history or not stored.period):
        return asked, tonight
    is_past = tonight < last.scanned_until
    if is_past and options.scan and not asked.period:
        raise SpecError(
            f"what is stored runs to {last.scanned_until}, and until is earlier. Without periods "
            "this run would replace it with a shorter span. To do that, add --full-refresh."
        )
    if is_past or options.is_repair:
        return asked.between(stored.since, stored.until), last.scanned_until
    return asked.between(stored.since, asked.timeline.until) if options.restate else asked, tonight
