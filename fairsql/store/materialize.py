"""Brings the stored tables up to date, in one transaction."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.plan import question_of
from fairsql.plan.columns import PERIOD_COMPLETE
from fairsql.plan.tables import TABLES
from fairsql.run import fetch, locate, notes
from fairsql.run.each_model import Diagnoses
from fairsql.run.notes import arrivals, references
from fairsql.run.remedies import Origin
from fairsql.sources.database import Database
from fairsql.spec import Spec
from fairsql.spec.model import complete
from fairsql.sql import planning
from fairsql.sql.core.expressions import col, sql
from fairsql.sql.core.rendering import render
from fairsql.sql.history.formats import FORMAT_VERSION, awaiting_scan
from fairsql.sql.history.largest_groups import largest_groups
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods, roll_up
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.sql.tally.statistics.repeats import IS_REPEAT
from fairsql.store import (
    connecting,
    fingerprint,
    hidden_groups,
    intersection,
    late_labels,
    locking,
    messages,
    publishing,
    tables,
)
from fairsql.store.connecting import Connections
from fairsql.store.deriving import derive
from fairsql.store.options import Options
from fairsql.store.outcome import Materialized
from fairsql.store.run_log import RunLog
from fairsql.store.scanning import Scan
from fairsql.store.scope import Scope, stored_bounds
from fairsql.store.tables import CHECKS, HIDDEN, Inventory
from fairsql.store.warehouse import LOG_COLUMNS, Warehouse
from fairsql.store.writer import Writer


def materialize(
    spec: Spec, options: Options, given: Connections, tell: Callable[[str], object]
) -> Materialized:
    question = question_of(spec)
    options.validate(question)
    least = publishing.least_size(spec, question) if options.publish else None
    # `suppress_below` applies only to the published tables, so the logged spec must not have it.
    spec = complete(spec, {"suppress_below": None})
    with ExitStack() as stack:
        history = given.to_history(spec, writable=not options.dry_run, may_be_new=options.scan)
        warehouse = Warehouse(stack.enter_context(history), options.into, "--into")
        if not options.dry_run:
            stack.enter_context(locking.locked_transaction(warehouse, spec.timeout, tell))
        locate.require_zone(question, warehouse.database)
        refresh = _Refresh(spec, warehouse, options, least)
        if not options.scan:
            return refresh.run(None, None)
        source = stack.enter_context(given.to_source(spec, warehouse.database))
        return refresh.run(source, connecting.source_fingerprint(spec, source, warehouse.database))


class _Refresh:
    def __init__(
        self, spec: Spec, warehouse: Warehouse, options: Options, least: int | None
    ) -> None:
        self._spec, self._warehouse, self._options = spec, warehouse, options
        self._asked = asked = question_of(spec)
        self._write = Writer(warehouse, is_dry=options.dry_run)
        self._report = Materialized(statements=self._write.statements)
        self._logged = logged = warehouse.last_run()
        is_stored = logged and logged.complete and warehouse.columns(("tally",))
        self._last = last = logged if is_stored else None
        self._continues = options.continues(warehouse, last, asked)
        if last and options.is_repair and awaiting_scan(asked, last.format_version):
            raise SpecError(
                "the stored tally is of an older format, so every period must be "
                f"counted again. Run once without {options.repair_flag}."
            )
        self._added = fingerprint.groupings_added(last.question, asked) if last else []
        self._question, self._scanned_until = stored_bounds(asked, options, last)
        plan = planning.for_storage(self._question, warehouse.dialect)
        added = warehouse.added_periods(plan, self._scanned_until) if self._continues else None
        self._plan = replace(plan, scanned_until=self._scanned_until, added=added)
        self._log = RunLog(warehouse, self._write, spec, self._plan)
        # Once the intersection is stored, every run counts it, so that it agrees with the tally.
        had_intersection = bool(logged) and intersection.is_stored(warehouse)
        wants_one = bool(least) and not intersection.is_listed(asked)
        self._adds_intersection = wants_one and not had_intersection
        if self._adds_intersection and options.is_repair:
            raise SpecError(
                "the first run with --publish scans the whole source, to count the intersection of "
                f"all the attributes. Run it without {options.repair_flag}."
            )
        self._counting = replace(self._plan, has_intersection=had_intersection or wants_one)
        self._publisher, for_publishing = None, {}
        if options.publish and least:
            for_publishing[HIDDEN] = hidden_groups.kinds(plan)
            self._publisher = publishing.Publisher(warehouse, self._write, options.publish, least)
        self._tables = Inventory.of(
            warehouse, self._counting, logged, options.named, for_publishing
        )
        self._before = warehouse.sizes(last.question) if last else {}

    def run(self, source: Database | None, source_fingerprint: str | None) -> Materialized:
        """Without a source, it only derives the results again."""
        warehouse, options, last, report = self._warehouse, self._options, self._last, self._report
        for name in self._tables.stale:
            stale = f"{warehouse.title(name)} is brought up to date only with --result {name}."
            report.warnings.append(stale)
        self._make_room_for_repeats()
        last_source = last.source_fingerprint if last else None
        is_new = bool(source_fingerprint and last_source not in (None, source_fingerprint))
        scan = Scan(
            *(warehouse, self._write, self._spec, self._counting, options),
            source=source or warehouse.database,
            is_new_source=is_new,
        )
        scope = self._scan(scan) if source else None
        self._prepare_tables()
        version = last.format_version if last and self._continues else FORMAT_VERSION
        if is_upgraded := version < FORMAT_VERSION:
            tables.upgrade(warehouse, self._write, self._plan, version)
        changed = scan.store(scope) if scope else None
        report.warnings += scan.warnings
        report.notes += scan.notes
        diagnosis = self._validate() if not options.dry_run else None
        plan = replace(self._plan, validated=diagnosis.validated_tally() if diagnosis else None)
        digest = self._derive_results(plan, changed, derives_all=is_upgraded or not scope)
        if diagnosis:
            self._note_history()
            report.summary.append(self._what_was_done(scope, diagnosis.n_rows))
        number = self._logged.number + 1 if self._logged else 1
        if CHECKS in self._tables.filled:
            self._log.add_checks(number, self._tables.schemas)
        if last is None:
            self._log.withdraw_claim()
        first, n_rows = scope.first if scope else None, diagnosis.n_rows if diagnosis else None
        self._log.complete(
            number, digest, first, n_rows, source_fingerprint if source else last_source
        )
        report.tables += map(warehouse.title, ("tally", *self._tables.filled))
        report.scanned_from, report.scanned_until = first, self._scanned_until
        report.run_number, report.n_rows = number if diagnosis else None, n_rows
        report.summary += scan.changes
        if self._publisher:
            done, warnings, notes = self._publisher.publish(plan, self._spec.timeout)
            report.summary += filter(None, [done])
            report.warnings += warnings
            report.notes += notes
        elif last:
            report.warnings += publishing.on_stale(warehouse)
        return report

    def _scan(self, scan: Scan) -> Scope:
        options, last = self._options, self._last
        asked, stored = self._asked.timeline, self._question.timeline
        every_period = Scope.of(stored, stored, options)
        if not (last and self._continues and stored.period):
            scan.in_place_of(last, every_period)
            return every_period
        scope = Scope.of(asked, stored, options)
        is_routine = not (options.restate or options.full_refresh)
        if awaiting_scan(self._question, last.format_version):
            scope = every_period.with_all_stored(self._before)
        elif self._added or self._adds_intersection:
            scope = every_period
        elif is_routine and asked.since == last.question.timeline.since:
            scope = scan.from_unsettled(scope, last)
        if options.restate and not options.names_since:
            scope = scope.with_all_stored(self._before)
        scan.scan_incrementally(last, scope)
        return scope

    def _make_room_for_repeats(self) -> None:
        """A scan is compared with the stored rows, which lack a column if `unique` is new."""
        unique, existing = self._question.checklist.unique, self._tables.existing
        if (
            self._last
            and self._options.is_repair
            and unique != self._last.question.checklist.unique
        ):
            raise SpecError(
                f"expect.unique has changed. Run once without {self._options.repair_flag}."
            )
        for part in existing.keys() & {"tally", tables.INTERSECTION} if unique else ():
            if IS_REPEAT not in existing[part]:
                self._write(self._warehouse.alter(tables.ADD_COLUMN, part, IS_REPEAT, "integer"))
                existing = {**existing, part: [*existing[part], IS_REPEAT]}
        self._tables = replace(self._tables, existing=existing)

    def _prepare_tables(self) -> None:
        """Creates and widens tables before any row changes, since on MariaDB doing so commits."""
        warehouse, logged, existing = self._warehouse, self._logged, self._tables.existing
        for step in tables.preparations(warehouse, {"runs": LOG_COLUMNS}, existing, {}):
            self._write(step)
        earlier: tables.Schemas = {}
        if logged:
            earlier = tables.every_schema(planning.for_storage(logged.question, warehouse.dialect))
        else:
            self._log.claim()
        for step in tables.preparations(warehouse, self._tables.schemas, existing, earlier):
            self._write(step)
        if self._publisher:
            self._publisher.prepare_tables(self._question, logged.question if logged else None)

    def _validate(self) -> Diagnoses:
        """Checks the whole stored tally for data errors as `audit` would, with periods pooled."""
        question = self._question.timeless().without_unit().without_per()
        pooled = planning.for_storage(question, self._plan.dialect)
        columns, merged = tally_kinds(pooled), merges(pooled)
        select = exp.select(*(merged.get(name) or col(name) for name in columns))
        select = select.from_(self._warehouse.table("tally")).group_by(
            *(c for c in columns if c not in merged)
        )
        statement = render(select, pooled.dialect, "reading stored results")
        diagnosis = Diagnoses(fetch.fetched(pooled, self._warehouse.database, statement))
        origin = Origin(self._plan.dialect)
        if problems := diagnosis.problems(question.rows.table or "the source", origin):
            raise DataError("\n".join([*problems, "Nothing that was stored has changed."]))
        self._report.notes += map(str, diagnosis.messages(notes.on_columns))
        return diagnosis

    def _derive_results(self, plan: Plan, changed: exp.Expr | None, *, derives_all: bool) -> str:
        """Brings the result tables up to date, and gives their fingerprint."""
        warehouse, kept, last = self._warehouse, self._tables, self._last
        by_period = {name: kept.schemas[name] for name in kept.filled if name != CHECKS}
        digest = fingerprint.results_fingerprint(self._spec, plan, by_period)
        is_same = last and last.results_fingerprint == digest and self._continues
        has_tables = kept.existing.keys() >= by_period.keys()
        if derives_all or not (is_same and has_tables and plan.question.period):
            derive(warehouse, self._write, plan, by_period)
        elif changed:
            derive(warehouse, self._write, plan, by_period, changed)
        for name in kept.emptied:
            self._write(warehouse.delete(name))
        for step in () if is_same else tables.renamed_in_check_log(warehouse, plan.question, kept):
            self._write(step)
        # Which periods are complete, and what the checks find, depend on the date as well as on the
        # counts, so every run updates both.
        self._mark_complete_periods()
        if CHECKS in kept.filled:
            derive(warehouse, self._write, plan, {CHECKS: kept.schemas[CHECKS]})
        return digest

    def _mark_complete_periods(self) -> None:
        for table in self._tables.filled if self._question.period else ():
            if column := TABLES[table].filters(self._question).get(PERIOD_COMPLETE.name):
                outdated = sql("a <> (b)", a=column.name, b=periods.is_complete(self._plan))
                marks = {column.name: periods.is_complete(self._plan)}
                self._write(self._warehouse.update(table, marks, outdated))

    def _note_history(self) -> None:
        question, plan, warehouse, report = (
            self._question,
            self._plan,
            self._warehouse,
            self._report,
        )
        sizes, tally = warehouse.sizes(question), roll_up.stored(plan, warehouse.table("tally"))
        if question.period and sizes.get(None):
            report.notes.append(str(notes.on_undated(question, sizes[None])))
        if references.may_change(question):
            largest = warehouse.records(largest_groups(plan, tally))
            report.notes += map(str, references.on_changes(plan, largest))
        report.notes += map(str, arrivals.on_tally(plan, tally, warehouse.records))
        for name in self._added if question.period and self._continues else ():
            own = warehouse.sizes(question, attribute=name)
            report.notes.append(messages.on_added(name, sizes, own))
        if question.period:
            leaving = late_labels.settled(question, sizes, self._scanned_until)
            if self._last and self._continues:
                leaving -= late_labels.settled(question, self._before, self._last.scanned_until)
            report.warnings += late_labels.warnings(warehouse, question, sizes, sorted(leaving))

    def _what_was_done(self, scope: Scope | None, n_rows: int) -> str:
        if scope is None:
            done = "Derived the results again"
        elif not self._options.restate:
            done = f"Scanned from {scope.first}" if scope.first else "Scanned the source"
        elif scope.first:
            done = f"Restated from {scope.first}" + (f" to before {scope.end}" if scope.end else "")
        else:
            done = "Restated every period"
        return f"{done}. {self._warehouse.title('*')} now cover {n_rows:,} rows."
