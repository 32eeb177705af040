"""Scans the source, and brings the stored tally up to date under the rule for history."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from fairsql.errors import DataError, SpecError
from fairsql.run import locate
from fairsql.sql.history import rule, unsettled
from fairsql.sql.history.formats import stored_tally
from fairsql.sql.plan import Plan
from fairsql.store import messages
from fairsql.store.comparison import Comparison, Period, side
from fairsql.store.intersection import is_of_listed
from fairsql.store.options import Options
from fairsql.store.scope import Scope
from fairsql.store.staging import Staging
from fairsql.store.warehouse import LoggedRun, Warehouse, Writer, as_date


@dataclass
class Scan:
    """Nothing that is stored changes until `store`, so that a refusal leaves it as it was."""

    warehouse: Warehouse
    write: Writer
    plan: Plan
    options: Options
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # A line for each period that a restatement or a full refresh has changed.
    changes: list[str] = field(default_factory=list)
    _staged: Staging = field(init=False)
    _comparison: Comparison | None = None

    def from_unsettled(self, scope: Scope, last: LoggedRun) -> Scope:
        """The scope, without the stored periods for which the source is thought to have no more."""
        reached = min(filter(None, [last.scanned_until, scope.end]))
        plan = replace(self.plan.under(until=None), scanned_until=reached)
        tally = stored_tally(plan, self.warehouse.table("tally"), last.format_version)
        [(start,)] = self.warehouse.fetch(unsettled.start_date(plan, tally))
        return scope.starting(start and as_date(start))

    def _stage(self, plan: Plan, scope: Scope) -> Staging:
        plan = plan.under(since=scope.first, until=scope.until) if plan.spec.period else plan
        located = locate.locate(plan.spec, self.warehouse.database)
        self.notes = list(located.notes)
        return Staging(self.warehouse, self.write, plan, located.source)

    def _compared(self, staged: Staging, last: LoggedRun, read: Scope, scope: Scope) -> Comparison:
        # The stored tally has no column yet for an attribute that this run adds.
        plan = staged.plan.under(by=last.spec.by, intersections=last.spec.intersections)
        stored = stored_tally(plan, self.warehouse.table("tally"), last.format_version)
        sides = [
            side(rule.STORED, plan, stored, read.rows),
            side(rule.SCANNED, staged.plan, staged.rows, is_of_listed(staged.plan.spec)),
        ]
        may_erase = self.options.restate
        return Comparison(self.warehouse, self.write, plan, sides, scope, may_erase=may_erase)

    def beside(self, last: LoggedRun, scope: Scope) -> None:
        """For a tally that the stored periods can stand beside."""
        spec, options = self.plan.spec, self.options
        wider = scope.with_neighbours(self.warehouse.sizes(spec), spec.period)
        # A run that takes no erasure needs the neighbours only when a period seems to have aged.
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
            messages.refuse_unfinished(spec, periods)
            self.warnings += messages.on_kept(spec, periods, options)
            self.warnings += messages.on_removed(periods)

    def in_place_of(self, last: LoggedRun | None, scope: Scope) -> None:
        """For a tally that replaces all that is stored."""
        is_guarded = (
            last and last.spec.period and not (self.options.drop_history or self.write.is_dry)
        )
        is_checked = bool(last and is_guarded and self._source_has_all(last))
        self._staged = self._stage(self.plan, scope)
        if last is None or self.write.is_dry:
            return
        before = self.warehouse.sizes(last.spec)
        now = self.warehouse.sizes(self.plan.spec, self._staged.table)
        if not (last.spec.period or self.plan.spec.period):
            self.warnings += messages.on_fewer(before[None], now[None], "the tally")
        elif last.spec.period == self.plan.spec.period:
            days = sorted(filter(None, {*before, *now}))
            periods = [Period(day, before.get(day, 0), now.get(day, 0)) for day in days]
            if is_guarded and not is_checked:
                fewer = [p for p in periods if p.rows_now < p.rows_before]
                lost = [replace(p, kept_because=rule.LOST_ROWS) for p in fewer]
                messages.refuse_rebuild(last.spec, lost)
            changed = {p.start for p in periods if p.rows_now != p.rows_before}
            self.changes += messages.on_changed(periods, changed)
        elif is_guarded and not is_checked:
            raise messages.rebuild_would_lose("the stored spec no longer fits the source")

    def _source_has_all(self, last: LoggedRun) -> bool:
        """Refuses a rebuild unless the source could give every stored period again.

        The source is counted under the stored spec, so that a narrower condition or another period
        is not taken for a loss. False if that spec no longer fits the source.
        """
        spec, database = self.plan.spec, self.warehouse.database
        fields = {name: getattr(spec, name) for name in ("table", "query", "since", "until")}
        stored = last.spec.model_copy(update=fields)
        try:
            with database.attempt():
                plan = Plan.for_storage(stored, database.dialect)
                staged = self._stage(plan, Scope.of(stored, stored, self.options))
        except (DataError, SpecError):
            return False
        comparison = self._compared(staged, last, Scope(), Scope())
        messages.refuse_rebuild(stored, comparison.periods)
        comparison.drop()
        return True

    def store(self, scope: Scope) -> bool:
        """Whether the tally has changed."""
        staged, comparison, options = self._staged, self._comparison, self.options
        if comparison is None:
            staged.replace(None)
            staged.drop()
            return True
        replaced = scope.rows if options.drop_history else comparison.replaced
        differing = {} if self.write.is_dry else staged.differing(replaced)
        is_changed = self.write.is_dry or any(differing.values())
        is_asked = options.restate or options.full_refresh
        if is_changed or is_asked:
            staged.replace(replaced)
        if not options.drop_history:
            comparison.mark()
        if is_asked:
            self.changes += messages.on_changed(comparison.periods, differing.get("tally", ()))
        comparison.drop()
        staged.drop()
        return is_changed
