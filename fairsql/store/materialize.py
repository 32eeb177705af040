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
from fairsql.spec.calendar import last_night
from fairsql.spec.checklist import has_checks
from fairsql.sql import results
from fairsql.sql.columns import PERIOD_COMPLETE
from fairsql.sql.core.expressions import col, number, sql, text
from fairsql.sql.core.rendering import render
from fairsql.sql.derive.largest_groups import largest_groups
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods, roll_up
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.store import fingerprint, history, late_labels, locking, mending, staging, tables
from fairsql.store import warehouse as stored
from fairsql.store.options import Options
from fairsql.store.staging import Staging
from fairsql.store.tables import CHECK_LOG
from fairsql.store.warehouse import Warehouse, between, from_period
from fairsql.version import VERSION


@dataclass
class Outcome:
    statements: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary: str = ""


def materialize(spec: Spec, options: Options, tell: Callable[[str], object]) -> Outcome:
    options.require_sense(spec)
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
            return _Refresh(spec, warehouse, options).run()


class _Refresh:
    def __init__(self, spec: Spec, warehouse: Warehouse, options: Options) -> None:
        self._warehouse, self._options, self._outcome = warehouse, options, Outcome()
        self._ran_at = _utc_text(datetime.datetime.now(datetime.UTC).timestamp())
        plan = Plan.for_storage(spec, warehouse.dialect)
        self._logged = warehouse.last_run()
        earlier = [self._logged.spec] if self._logged else []
        self._schemas = tables.schemas(plan, *earlier, named=options.named)
        self._derived = tables.derived(spec, *earlier, named=options.named)
        self._existing = self._own_tables()
        is_stored = self._logged and self._logged.complete and "tally" in self._existing
        self._last = last = self._logged if is_stored else None
        self._added = options.groupings_added(warehouse, last, spec)
        self._scanned_until = last.scanned_until if last and options.is_repair else last_night(spec)
        self._restated = history.restated(spec) if options.restate else None
        if last and options.restate:
            spec = spec.model_copy(update={"since": last.spec.since, "until": last.spec.until})
        plan = Plan.for_storage(spec, warehouse.dialect)
        self._spec, self._plan = spec, replace(plan, scanned_until=self._scanned_until)
        self._before = warehouse.sizes(last.spec) if last else {}
        self._resumes = bool(last and not options.full_refresh)
        self._start = self._restated[0] if self._restated else None
        if last and self._resumes and not options.restate and spec.since == last.spec.since:
            self._start = history.resume_from(spec, last.scanned_until, self._before)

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
        for part in existing.keys() - {"runs"}:
            if logged is None or "group_key" not in existing[part]:
                raise warehouse.not_ours(part)
        return existing

    def _write(self, statement: str) -> None:
        self._outcome.statements.append(statement)
        if not self._options.dry_run:
            self._warehouse.database.fetch(statement)

    def run(self) -> Outcome:
        options, last = self._options, self._last
        staged = self._stage() if options.scan else None
        self._prepare_tables()
        for statement in (
            list(mending.updates(self._warehouse, self._plan)) if self._resumes else ()
        ):
            self._write(statement)
        changed = bool(staged and self._store(staged))
        diagnosis = self._validate() if not options.dry_run else None
        plan = diagnosis.known(self._plan) if diagnosis else self._plan
        derivation = fingerprint.results_fingerprint(plan, options.named)
        same_rules = bool(last and last.results_fingerprint == derivation)
        reusable = (
            same_rules and options.scan and self._existing.keys() >= {*self._derived, "checks"}
        )
        if changed or not reusable:
            recent = between(*self._restated) if self._restated else from_period(self._start)
            for part in self._derived:
                self._derive(plan, part, recent if reusable else None)
        # These move with the calendar, whether or not any count has changed.
        self._mark_complete_periods()
        self._derive(plan, "checks", None)
        if not options.dry_run:
            self._note_history()
        self._log_completion(derivation, diagnosis)
        return self._outcome

    def _stage(self) -> Staging:
        """Scan, and see what that would replace before anything changes."""
        options, plan, warnings = self._options, self._plan, self._outcome.warnings
        if self._restated:
            plan = plan.under(since=self._restated[0], until=self._restated[1])
        located = locate.locate(plan.spec, self._warehouse.database)
        self._outcome.notes += located.notes
        staged = Staging(self._warehouse, plan, located.source, self._write, options.dry_run)
        staged.scan(None if self._added or self._restated else self._start)
        if self._restated:
            staged.discard(sql("period IS NULL"))
        if options.dry_run or not self._last:
            return staged
        if self._restated:
            warnings += history.on_restating(self._before, staged.sizes(), *self._restated)
        elif options.full_refresh:
            may_lose = options.drop_history
            warnings += staged.check_rebuild(self._before, self._last.spec, may_lose=may_lose)
        else:
            warnings += staged.protect(self._before, self._start)
        return staged

    def _prepare_tables(self) -> None:
        warehouse, existing = self._warehouse, self._existing
        if not warehouse.has_schema():
            self._write(f"CREATE SCHEMA {warehouse.quoted(warehouse.schema or '')}")
        if "runs" not in existing:
            self._write(warehouse.create(warehouse.table("runs"), stored.LOG_COLUMNS))
        if self._logged is None:
            self._write(warehouse.log(self._entry(self._spec, 0, stored.CLAIMED)))
        for step in tables.preparations(
            warehouse, self._plan, self._schemas, existing, self._logged
        ):
            self._write(step)

    def _store(self, staged: Staging) -> bool:
        """Whether the tally has changed."""
        replaced = staging.rescanned() if self._resumes and self._spec.period else None
        if self._restated:
            replaced = between(*self._restated)
        if self._added and self._start:
            staged.add_groupings(self._added, self._before, self._start)
        if changed := not self._resumes or staged.differs(replaced):
            staged.replace(replaced)
        staged.drop()
        return changed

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
        for name in self._added if spec.period else ():
            own = warehouse.sizes(spec, attribute=name)
            outcome.notes.append(history.on_added(name, sizes, own))
        final = history.resume_from(spec, self._scanned_until, sizes)
        if final and not self._options.is_repair:
            leaving = [p for p in sizes if p and (self._start or p) <= p < final]
            outcome.warnings += late_labels.warnings(warehouse, spec, sizes, leaving)

    def _entry(self, spec: Spec, run_number: int, status: str) -> dict[str, object]:
        return {
            "run_number": run_number,
            "format_version": stored.FORMAT_VERSION,
            "fairsql_version": VERSION,
            "status": status,
            "ran_at": self._ran_at,
            "scanned_until": self._scanned_until,
            "tally_fingerprint": fingerprint.tally_fingerprint(spec),
            "spec": fingerprint.spec_text(spec),
        }

    def _log_completion(self, derivation: str, diagnosis: Diagnoses | None) -> None:
        warehouse, options, spec, last = self._warehouse, self._options, self._spec, self._last
        run_number = self._logged.number + 1 if self._logged else 1
        if CHECK_LOG in self._schemas and has_checks(spec):
            own = [exp.column(name, quoted=True) for name in self._schemas["checks"]]
            rows = exp.select(number(run_number), text(self._ran_at), *own)
            rows = rows.from_(warehouse.table("checks"))
            self._write(
                warehouse.insert(warehouse.table(CHECK_LOG), self._schemas[CHECK_LOG], rows)
            )
        if last and options.is_repair:
            # The bounds in the log are those from which the next run resumes.
            spec = spec.model_copy(update={"since": last.spec.since, "until": last.spec.until})
        entry = self._entry(spec, run_number, stored.COMPLETE)
        start = self._start if options.scan and not self._added else None
        entry |= {"scanned_from": start, "results_fingerprint": derivation}
        if diagnosis:
            entry["n_rows"] = diagnosis.n_rows
            if spec.time:
                newest = exp.select("MAX(latest_time)").from_(warehouse.table("tally"))
                [(seconds,)] = warehouse.fetch(newest)
                entry["latest_time"] = None if seconds is None else _utc_text(seconds)
            done = f"Scanned from {start}" if start else "Scanned the source"
            if self._restated:
                done = f"Restated from {start} to before {self._restated[1]}"
            self._outcome.summary = (
                f"{done if options.scan else 'Derived the results again'}. "
                f"{warehouse.title('*')} now cover {diagnosis.n_rows:,} rows."
            )
        if last is None:
            self._write(warehouse.delete("runs", sql("status = x", x=text(stored.CLAIMED))))
        self._write(warehouse.log(entry))


def _utc_text(seconds: float) -> str:
    return str(datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=int(seconds)))
