"""Scans the source, and brings the stored tally up to date under the rule for history."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.run import locate
from fairsql.sources.database import Database
from fairsql.spec import Spec
from fairsql.sql import planning
from fairsql.sql.history import rule, unsettled
from fairsql.sql.history.formats import awaiting_scan, stored_tally
from fairsql.sql.plan import Plan
from fairsql.sql.tally.measures import HAS_CODES
from fairsql.store import messages
from fairsql.store.comparison import ComparedPeriod, ScanComparison, side
from fairsql.store.intersection import is_of_listed
from fairsql.store.options import Options
from fairsql.store.scope import Scope
from fairsql.store.staging import Staging
from fairsql.store.warehouse import LoggedRun, Warehouse, as_date, of_periods
from fairsql.store.writer import Writer


@dataclass
class Scan:
    """One scan of the source. Stored rows change only in `store`, so a refusal changes none."""

    warehouse: Warehouse
    write: Writer
    spec: Spec
    plan: Plan
    options: Options
    # Where the rows are, and whether that is another place than in the last run.
    source: Database
    is_new_source: bool
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # A line for each period that a restatement or a full refresh has changed.
    changes: list[str] = field(default_factory=list)
    _staged: Staging = field(init=False)
    _comparison: ScanComparison | None = None

    def from_unsettled(self, scope: Scope, last: LoggedRun) -> Scope:
        """Narrows the scope to start at the oldest stored period that may still gain data."""
        reached = min(filter(None, [last.scanned_until, scope.end]))
        question = self.plan.question
        open_ended = question.between(question.timeline.since, None)
        plan = replace(self.plan.under(open_ended), scanned_until=reached)
        tally = stored_tally(plan, self.warehouse.table("tally"), last.format_version)
        [(start,)] = self.warehouse.fetch(unsettled.start_date(plan, tally))
        return scope.starting(start and as_date(start))

    def _stage(self, plan: Plan, scope: Scope) -> Staging:
        if plan.question.period:
            plan = plan.under(plan.question.between(scope.first, scope.until))
        located = locate.locate(self.spec, plan.question, self.source)
        self.notes = list(located.notes)
        return Staging(self.warehouse, self.write, plan, self.source, located.source)

    def _compared(
        self, staged: Staging, last: LoggedRun, read: Scope, scope: Scope
    ) -> ScanComparison:
        # The stored tally has no column yet for an attribute that this run adds.
        groupings = last.question.membership.groupings.values()
        plan = staged.plan.under(staged.plan.question.of_groupings(groupings))
        stored = stored_tally(plan, self.warehouse.table("tally"), last.format_version)
        sides = [
            side(rule.STORED, plan, stored, read.rows),
            side(rule.SCANNED, staged.plan, staged.rows, is_of_listed(staged.plan.question)),
        ]
        may_erase = self.options.restate
        return ScanComparison(self.warehouse, self.write, plan, sides, scope, may_erase=may_erase)

    def scan_incrementally(self, last: LoggedRun, scope: Scope) -> None:
        """Scans the scope's periods, to be added to the stored tally."""
        question, options = self.plan.question, self.options
        wider = scope.with_neighbours(self.warehouse.sizes(question), question.period)
        # Without --restate, the neighbouring periods are read only if one seems to have aged out.
        for read in dict.fromkeys([wider] if options.restate else [scope, wider]):
            self._staged = self._stage(self.plan, read)
            self._comparison = self._compared(self._staged, last, read, scope)
            periods = self._comparison.periods
            first = next((each for each in periods if each.start), None)
            if not (
                first and first.kept_because in {rule.AGED_OUT, rule.TOO_LONG} - {first.was_kept}
            ):
                break
        for undated in (each for each in periods if not each.start):
            what = "the undated slice"
            self.warnings += messages.on_fewer(undated.rows_before, undated.rows_now, what)
        if not options.drop_history:
            if HAS_CODES.name in awaiting_scan(question, last.format_version):
                self.warnings += messages.on_codes(periods)
            messages.refuse_unfinished(question, periods)
            self.warnings += messages.on_kept(question, periods, options)
            self.warnings += messages.on_removed(periods)

    def in_place_of(self, last: LoggedRun | None, scope: Scope) -> None:
        """Scans the source, for a tally that replaces all that is stored."""
        is_guarded = (
            last and last.question.period and not (self.options.drop_history or self.write.is_dry)
        )
        is_checked = bool(last and is_guarded and self._source_has_all(last))
        self._staged = self._stage(self.plan, scope)
        if last is None or self.write.is_dry:
            return
        before = self.warehouse.sizes(last.question)
        now = self.warehouse.sizes(self.plan.question, self._staged.table)
        if not (last.question.period or self.plan.question.period):
            self.warnings += messages.on_fewer(before[None], now[None], "the tally")
        elif last.question.period == self.plan.question.period:
            days = sorted(filter(None, {*before, *now}))
            periods = [ComparedPeriod(day, before.get(day, 0), now.get(day, 0)) for day in days]
            if is_guarded and not is_checked:
                fewer = [p for p in periods if p.rows_now < p.rows_before]
                lost = [replace(p, kept_because=rule.LOST_ROWS) for p in fewer]
                messages.refuse_rebuild(last.question, lost)
            changed = {p.start for p in periods if p.rows_now != p.rows_before}
            self.changes += messages.on_changed(periods, changed)
        elif is_guarded and not is_checked:
            raise messages.rebuild_would_lose("the stored spec no longer fits the source")

    def _source_has_all(self, last: LoggedRun) -> bool:
        """Raises if the source can't give every stored period again, and returns True if it can.

        The source is counted under the stored spec, so that a narrower `where` or another period is
        not mistaken for lost rows. Returns False if that spec does not fit the source.
        """
        asked = self.plan.question
        stored = last.question.of_rows(
            table=asked.rows.table, query=asked.rows.query, folders=asked.rows.folders
        )
        stored = stored.between(asked.timeline.since, asked.timeline.until)
        try:
            with self.source.attempt():
                plan = planning.for_storage(stored, self.plan.dialect)
                staged = self._stage(plan, Scope.of(stored.timeline, stored.timeline, self.options))
        except (DataError, SpecError):
            return False
        comparison = self._compared(staged, last, Scope(), Scope())
        messages.refuse_rebuild(stored, comparison.periods)
        comparison.drop()
        return True

    def store(self, scope: Scope) -> exp.Expr | None:
        """Writes the scan into the stored tally. Gives the condition for the changed periods."""
        staged, comparison, options = self._staged, self._comparison, self.options
        if comparison is None:
            staged.replace(None)
            staged.drop()
            return scope.rows
        replaced = scope.rows if options.drop_history else comparison.replaced
        differing = {} if self.write.is_dry else staged.differing(replaced)
        if self.is_new_source and not (options.renamed or options.drop_history):
            messages.refuse_other_source(comparison.periods, differing.get("tally", ()))
        is_asked = options.restate or options.full_refresh
        if self.write.is_dry or any(differing.values()) or is_asked:
            staged.replace(replaced)
        if not options.drop_history:
            comparison.mark()
        if is_asked:
            self.changes += messages.on_changed(comparison.periods, differing.get("tally", ()))
        comparison.drop()
        staged.drop()
        return scope.rows if self.write.is_dry else of_periods(differing["tally"])
