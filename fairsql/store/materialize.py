"""Brings the stored tables up to date, in one transaction, wholly in the warehouse."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.run import fetch, locate, notes
from fairsql.run.each_model import Diagnoses
from fairsql.run.notes import arrivals, references
from fairsql.sources.database import Writable
from fairsql.sources.duck import Files
from fairsql.spec import Spec
from fairsql.spec.checklist import has_checks
from fairsql.spec.model import complete
from fairsql.sql import results
from fairsql.sql.columns import PERIOD_COMPLETE
from fairsql.sql.core.expressions import col, number, sql, text
from fairsql.sql.core.rendering import render
from fairsql.sql.derive.largest_groups import largest_groups
from fairsql.sql.history.formats import FORMAT_VERSION
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods, roll_up
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.store import (
    fingerprint,
    hidden_groups,
    intersection,
    late_labels,
    locking,
    messages,
    publishing,
    tables,
)
from fairsql.store import warehouse as stored
from fairsql.store.options import Options
from fairsql.store.scanning import Scan
from fairsql.store.scope import Scope, present
from fairsql.store.tables import CHECK_LOG, HIDDEN
from fairsql.store.warehouse import Warehouse, Writer
from fairsql.version import VERSION


@dataclass
class Outcome:
    statements: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)


def materialize(spec: Spec, options: Options, tell: Callable[[str], object]) -> Outcome:
    options.require_sense(spec)
    least = publishing.least_size(spec) if options.publish else None
    # The field is for the published tables alone.
    spec = complete(spec, {"suppress_below": None})
    with locate.connect(spec, None, writable=not options.dry_run) as database:
        if isinstance(database, Files) and database.is_lake_table:
            raise SpecError(
                "results are stored beside the predictions, and this table has no room for them. "
                "Load its live rows into a database with the table's own library, and use that as "
                "the source. A query of its Parquet files would count deleted rows."
            )
        if isinstance(database, Files):
            raise SpecError(
                "results are stored beside the predictions, and a data file has no room for them. "
                "Use a DuckDB file as the source, with a query that reads the data file."
            )
        warehouse = Warehouse(database, options.into, "--into")
        assert isinstance(database, Writable)
        with nullcontext() if options.dry_run else database.transaction():
            if not options.dry_run:
                locking.lock(warehouse, spec.timeout, tell)
            return _Refresh(spec, warehouse, options, least).run()


class _Refresh:
    def __init__(
        self, asked: Spec, warehouse: Warehouse, options: Options, least: int | None
    ) -> None:
        self._warehouse, self._options, self._asked = warehouse, options, asked
        self._write = Writer(warehouse, is_dry=options.dry_run)
        self._outcome = Outcome(self._write.statements)
        self._ran_at = _utc_text(datetime.datetime.now(datetime.UTC).timestamp())
        self._logged = logged = warehouse.last_run()
        is_stored = logged and logged.complete and warehouse.columns(("tally",))
        self._last = last = logged if is_stored else None
        self._continues = options.continues(warehouse, last, asked)
        self._added = fingerprint.groupings_added(last.spec, asked) if last else []
        self._spec, self._scanned_until = present(asked, options, last)
        plan = Plan.for_storage(self._spec, warehouse.dialect)
        self._plan = replace(plan, scanned_until=self._scanned_until)
        # Once it is stored, every run counts it, so that it always agrees with the tally.
        had_intersection = bool(logged) and intersection.is_stored(warehouse)
        wants_one = bool(least) and not intersection.is_listed(asked)
        self._adds_intersection = wants_one and not had_intersection
        if self._adds_intersection and options.is_repair:
            raise SpecError(
                "the first run with --publish scans the whole source, for the counts of all the "
                f"attributes at once. Run it without {options.repair_flag}."
            )
        self._counting = replace(self._plan, has_intersection=had_intersection or wants_one)
        earlier = [logged.spec] if logged else []
        self._schemas = tables.schemas(self._counting, *earlier, named=options.named)
        self._derived = tables.derived(asked, *earlier, named=options.named)
        self._publisher = None
        if options.publish and least:
            self._schemas[HIDDEN] = hidden_groups.kinds(plan)
            self._publisher = publishing.Publisher(warehouse, self._write, options.publish, least)
        self._existing = self._own_tables()
        self._before = warehouse.sizes(last.spec) if last else {}

    def _own_tables(self) -> dict[str, list[str]]:
        warehouse, logged = self._warehouse, self._logged
        existing = warehouse.columns(("runs", *self._schemas, *tables.WHEN_NAMED))
        for part in existing.keys() - {"runs", *self._schemas}:
            if set(results.TABLES[part].own) <= set(existing.pop(part)):
                stale = f"{warehouse.title(part)} is brought up to date only with --result {part}."
                self._outcome.warnings.append(stale)
        if CHECK_LOG in existing and not (logged and tables.is_check_log(existing[CHECK_LOG])):
            # A job that ran beside a table of this name must go on running.
            del existing[CHECK_LOG], self._schemas[CHECK_LOG]
            self._outcome.warnings.append(f"no checks are logged: {warehouse.not_ours(CHECK_LOG)}")
        if CHECK_LOG not in existing and not has_checks(self._spec):
            self._schemas.pop(CHECK_LOG, None)
        for part in existing.keys() - {"runs"}:
            if logged is None or "group_key" not in existing[part]:
                raise warehouse.not_ours(part)
        return existing

    def run(self) -> Outcome:
        options, last, outcome = self._options, self._last, self._outcome
        scan = Scan(self._warehouse, self._write, self._counting, options)
        scope = self._scan(scan) if options.scan else None
        self._prepare_tables()
        version = last.format_version if last and self._continues else FORMAT_VERSION
        if is_upgraded := version < FORMAT_VERSION:
            tables.upgrade(self._warehouse, self._write, self._plan, version)
        changed = bool(scope and scan.store(scope))
        outcome.warnings += scan.warnings
        outcome.notes += scan.notes
        diagnosis = self._validate() if not options.dry_run else None
        plan = diagnosis.known(self._plan) if diagnosis else self._plan
        derivation = fingerprint.results_fingerprint(plan, options.named)
        same_rules = bool(last and last.results_fingerprint == derivation and not is_upgraded)
        has_tables = self._existing.keys() >= {*self._derived, "checks"}
        # Results that earlier runs derived stand, outside the periods that this one scanned.
        outdated = (
            scope if same_rules and has_tables and self._continues and plan.spec.period else None
        )
        for part in self._derived if changed or not outdated else ():
            self._derive(plan, part, outdated.rows if outdated else None)
        # These move with the calendar, whether or not any count has changed.
        self._mark_complete_periods()
        self._derive(plan, "checks", None)
        if not options.dry_run:
            self._note_history()
        self._log_completion(derivation, diagnosis, scope)
        outcome.summary += scan.changes
        if self._publisher:
            done, warnings, notes = self._publisher.publish(plan)
            outcome.summary.append(done)
            outcome.warnings += warnings
            outcome.notes += notes
        elif last:
            outcome.warnings += publishing.on_stale(self._warehouse)
        return outcome

    def _scan(self, scan: Scan) -> Scope:
        options, last, asked, spec = self._options, self._last, self._asked, self._spec
        every_period = Scope.of(spec, spec, options)
        if not (last and self._continues and spec.period):
            scan.in_place_of(last, every_period)
            return every_period
        scope = Scope.of(asked, spec, options)
        if self._added or self._adds_intersection:
            scope = every_period
        elif asked.since == last.spec.since and not (options.restate or options.full_refresh):
            scope = scan.from_unsettled(scope, last)
        if options.restate and not options.names_since:
            scope = scope.with_all_stored(self._before)
        scan.beside(last, scope)
        return scope

    def _prepare_tables(self) -> None:
        """All before any row changes, since on MariaDB each of these commits."""
        warehouse, logged, existing = self._warehouse, self._logged, self._existing
        for step in tables.preparations(warehouse, {"runs": stored.LOG_COLUMNS}, existing, {}):
            self._write(step)
        earlier: tables.Schemas = {}
        if logged:
            plan = Plan.for_storage(logged.spec, warehouse.dialect)
            plan = replace(plan, has_intersection=self._counting.has_intersection)
            earlier = tables.schemas(plan, named=list(self._schemas))
        else:
            self._write(warehouse.log(self._entry(0, stored.CLAIMED)))
        for step in tables.preparations(warehouse, self._schemas, existing, earlier):
            self._write(step)
        if self._publisher:
            self._publisher.prepare_tables(self._spec, logged.spec if logged else None)

    def _validate(self) -> Diagnoses:
        """Judge the whole history as `audit` would, from its periods pooled into a few rows."""
        timeless = dict.fromkeys(["time", "period", "since", "until", "unit"])
        pooled = Plan.for_storage(
            self._spec.model_copy(update={**timeless, "per": ()}), self._plan.dialect
        )
        columns, merged = tally_kinds(pooled), merges(pooled)
        select = exp.select(*(merged.get(name) or col(name) for name in columns))
        select = select.from_(self._warehouse.table("tally")).group_by(
            *(c for c in columns if c not in merged)
        )
        statement = render(select, pooled.dialect, "reading stored results")
        diagnosis = Diagnoses(fetch.fetched(pooled, self._warehouse.database, statement))
        if problems := diagnosis.problems(self._spec.table or "the query"):
            raise DataError("\n".join([*problems, "Nothing that was stored has changed."]))
        self._outcome.notes += diagnosis.said(notes.on_columns)
        return diagnosis

    def _derive(self, plan: Plan, part: str, where: exp.Expr | None) -> None:
        warehouse = self._warehouse
        self._write(warehouse.delete(part, where))
        if results.TABLES[part].lacks(plan.spec):
            return
        stored_tables = warehouse.table("tally"), warehouse.table("disparities")
        read = where and where.copy()
        select = results.from_stored(plan, results.TABLES[part], *stored_tables, read)
        self._write(warehouse.insert(warehouse.table(part), self._schemas[part], select))

    def _mark_complete_periods(self) -> None:
        for table in map(results.TABLES.__getitem__, self._derived if self._spec.period else ()):
            if table.is_for_dashboards:
                name = table.filters(self._spec)[PERIOD_COMPLETE.name].name
                outdated = sql("a <> (b)", a=name, b=periods.is_complete(self._plan))
                marks = {name: periods.is_complete(self._plan)}
                self._write(self._warehouse.update(table.name, marks, outdated))

    def _note_history(self) -> None:
        spec, plan, warehouse, outcome = self._spec, self._plan, self._warehouse, self._outcome
        sizes, tally = warehouse.sizes(spec), roll_up.stored(plan, warehouse.table("tally"))
        if spec.period and sizes.get(None):
            outcome.notes.append(notes.on_undated(spec, sizes[None]))
        if references.may_change(spec):
            largest = warehouse.records(largest_groups(plan, tally))
            outcome.notes += references.on_changes(plan, largest)
        outcome.notes += arrivals.on_tally(plan, tally, warehouse.records)
        for name in self._added if spec.period and self._continues else ():
            own = warehouse.sizes(spec, attribute=name)
            outcome.notes.append(messages.on_added(name, sizes, own))
        if spec.period:
            leaving = late_labels.settled(spec, sizes, self._scanned_until)
            if self._last and self._continues:
                leaving -= late_labels.settled(spec, self._before, self._last.scanned_until)
            outcome.warnings += late_labels.warnings(warehouse, spec, sizes, sorted(leaving))

    def _entry(self, run_number: int, status: str) -> dict[str, object]:
        return {
            "run_number": run_number,
            "format_version": FORMAT_VERSION,
            "fairsql_version": VERSION,
            "status": status,
            "ran_at": self._ran_at,
            "scanned_until": self._scanned_until,
            "tally_fingerprint": fingerprint.tally_fingerprint(self._spec),
            "spec": fingerprint.spec_text(self._spec),
        }

    def _log_completion(
        self, derivation: str, diagnosis: Diagnoses | None, scope: Scope | None
    ) -> None:
        warehouse, options, spec, last = self._warehouse, self._options, self._spec, self._last
        run_number = self._logged.number + 1 if self._logged else 1
        if CHECK_LOG in self._schemas and has_checks(spec):
            own = [exp.column(name, quoted=True) for name in self._schemas["checks"]]
            rows = exp.select(number(run_number), text(self._ran_at), *own)
            rows = rows.from_(warehouse.table("checks"))
            self._write(
                warehouse.insert(warehouse.table(CHECK_LOG), self._schemas[CHECK_LOG], rows)
            )
        entry = self._entry(run_number, stored.COMPLETE)
        start = scope.first if scope else None
        entry |= {"scanned_from": start, "results_fingerprint": derivation}
        if diagnosis:
            entry["n_rows"] = diagnosis.n_rows
            if spec.time:
                newest = exp.select("MAX(latest_time)").from_(warehouse.table("tally"))
                [(seconds,)] = warehouse.fetch(newest)
                entry["latest_time"] = None if seconds is None else _utc_text(seconds)
            done = f"Scanned from {start}" if start else "Scanned the source"
            if scope and options.restate:
                done = f"Restated from {start}" if start else "Restated every period"
                done += f" to before {scope.end}" if start and scope.end else ""
            self._outcome.summary.append(
                f"{done if scope else 'Derived the results again'}. "
                f"{warehouse.title('*')} now cover {diagnosis.n_rows:,} rows."
            )
        if last is None:
            self._write(warehouse.delete("runs", sql("status = x", x=text(stored.CLAIMED))))
        self._write(warehouse.log(entry))


def _utc_text(seconds: float) -> str:
    return str(datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=int(seconds)))
