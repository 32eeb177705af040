"""Brings the stored tables up to date, in one transaction, wholly in the warehouse."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace

from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.run import fetch, locate, notes
from fairsql.run.column_kinds import naming_infinite_times
from fairsql.run.diagnose import Diagnosis
from fairsql.run.notes import references
from fairsql.run.sizes import measured_cells, refuse_size
from fairsql.sources.database import Writable
from fairsql.sources.duck import Duck, Files
from fairsql.spec import Spec
from fairsql.spec.calendar import as_day, today
from fairsql.sql import results
from fairsql.sql.core.expressions import col, joined, sql, text
from fairsql.sql.core.rendering import render
from fairsql.sql.derive.largest_groups import largest_groups
from fairsql.sql.plan import Plan
from fairsql.sql.tally import roll_up
from fairsql.sql.tally.bounds import bounded_tally, limited_cells
from fairsql.sql.tally.roll_up import merges, tally_kinds
from fairsql.sql.tally.source import Source
from fairsql.store import fingerprint, history, locking, mending
from fairsql.store import warehouse as stored
from fairsql.store.ageing import Oldest
from fairsql.store.warehouse import LoggedRun, Warehouse, as_date, from_period
from fairsql.version import VERSION

RESULTS = ("groups", "disparities", "criteria", "calibration", "checks")
_STAGED = exp.table_("fairsql_staged")


@dataclass(frozen=True)
class Options:
    into: str
    full_refresh: bool = False
    drop_history: bool = False
    scan: bool = True
    dry_run: bool = False


@dataclass
class Outcome:
    statements: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary: str = ""


def materialize(spec: Spec, options: Options, tell: Callable[[str], object]) -> Outcome:
    if options.drop_history and not options.full_refresh:
        raise SpecError("--drop-history applies only to a rebuild. Add --full-refresh.")
    if options.full_refresh and not options.scan:
        raise SpecError("--full-refresh scans the source, and --no-scan does not. Keep one.")
    with locate.connect(spec, None, writable=not options.dry_run) as database:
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


def _schemas(plan: Plan) -> dict[str, dict[str, str]]:
    derived = {t: results.TABLES[t].kinds(plan.spec) for t in RESULTS}
    return {"tally": tally_kinds(plan), **derived}


def _rescanned() -> exp.Expr:
    """The stored rows that the staged ones take the place of."""
    periods = exp.select("period_number").from_(_STAGED.copy())
    return exp.or_(col("period_number").isin(query=periods), sql("period IS NULL"))


class _Refresh:
    def __init__(self, spec: Spec, warehouse: Warehouse, options: Options) -> None:
        self._spec, self._warehouse, self._options = spec, warehouse, options
        self._plan = Plan.for_storage(spec, warehouse.dialect)
        self._schemas = _schemas(self._plan)
        self._outcome = Outcome()
        self._scanned_until = min(today(), as_day(spec.until)) if spec.until else today()

    def _write(self, statement: str) -> None:
        self._outcome.statements.append(statement)
        if not self._options.dry_run:
            self._warehouse.database.fetch(statement)

    def run(self) -> Outcome:
        spec, warehouse, options = self._spec, self._warehouse, self._options
        logged = warehouse.last_run()
        existing = warehouse.columns(("runs", *self._schemas))
        for part in existing.keys() - {"runs"}:
            if logged is None or "group_key" not in existing[part]:
                raise warehouse.not_ours(part)
        last = logged if logged and logged.complete and "tally" in existing else None
        if last and not options.full_refresh:
            warehouse.require_same_shape(last, spec, "rebuild with --full-refresh")
        if not (last or options.scan):
            raise DataError(f"nothing is stored as {options.into} yet. Leave out --no-scan.")
        if last and not options.scan:
            self._scanned_until = last.scanned_until
        before = self._sizes(warehouse.table("tally"), last.spec) if last else {}
        resumable = last if not options.full_refresh else None
        start = history.resume_from(spec, resumable, before) if resumable else None

        if options.scan:
            self._stage(start, before, last)
        self._prepare_tables(existing, logged)
        mends = list(mending.updates(warehouse, self._plan)) if resumable else []
        for statement in mends:
            self._write(statement)
        replaced = _rescanned() if resumable and spec.period else None
        changed = options.scan and (not resumable or self._differs(replaced))
        if changed:
            self._replace_periods(replaced)
        if options.scan:
            self._drop_staged()
        diagnosis = self._validate() if not options.dry_run else None
        unscaled = diagnosis.unscaled if diagnosis else None
        derivation = fingerprint.results_fingerprint(spec, unscaled=bool(unscaled))
        same_rules = bool(last and last.results_fingerprint == derivation)
        reusable = same_rules and options.scan and existing.keys() >= set(RESULTS)
        plan = replace(self._plan, known_unscaled=unscaled, scanned_until=self._scanned_until)
        if changed or not reusable:
            recent = from_period(start) if start and reusable else None
            for part in RESULTS[:-1]:
                self._derive(plan, part, recent, recent)
        # Checks move with the calendar, so they are always made anew.
        sizes = before if options.dry_run else self._sizes(warehouse.table("tally"), spec)
        if spec.period and sizes.get(None):
            self._outcome.notes.append(notes.on_undated(spec, sizes[None]))
        if references.may_change(spec) and not options.dry_run:
            self._note_changing_references()
        first = history.first_checked(spec, sizes, self._scanned_until)
        self._derive(plan, "checks", from_period(first) if first else None, None)
        self._log_completion(logged, last, start, derivation, diagnosis)
        return self._outcome

    def _note_changing_references(self) -> None:
        plan, warehouse = self._plan, self._warehouse
        select = largest_groups(plan, roll_up.stored(plan, warehouse.table("tally")))
        names = select.named_selects
        largest = [dict(zip(names, row, strict=True)) for row in warehouse.fetch(select)]
        self._outcome.notes += references.on_changes(plan, largest)

    def _sizes(self, table: exp.Table, spec: Spec) -> history.Sizes:
        totals = exp.select("SUM(n_rows)").from_(table.copy()).where(sql("attribute = '(all)'"))
        if not spec.period:
            return {None: int(self._warehouse.fetch(totals)[0][0] or 0)}
        rows = self._warehouse.fetch(totals.select("period").group_by("period").order_by("period"))
        return {period and as_date(period): int(count) for count, period in rows}

    def _stage(
        self, start: datetime.date | None, before: history.Sizes, last: LoggedRun | None
    ) -> None:
        """Scan into a temporary table, and see what that would replace before anything changes."""
        plan, warehouse, options = self._plan, self._warehouse, self._options
        located = locate.locate(self._spec, warehouse.database)
        self._outcome.notes += located.notes
        columns = self._schemas["tally"] | {"oversized": "text"}
        # A pooled session outlives a run, and may still hold the last one's table.
        self._drop_staged()
        self._write(warehouse.create(_STAGED, columns, temporary=True))
        with ExitStack() as stack:
            database, cells = warehouse.database, limited_cells(plan, located.source, start)
            stack.enter_context(naming_infinite_times(plan, database, located.source))
            if isinstance(database, Duck) and not options.dry_run:
                cells, _ = stack.enter_context(measured_cells(plan, database, cells))
            self._write(warehouse.insert(_STAGED, columns, bounded_tally(plan, cells)))
        if options.dry_run:
            return
        [(oversized,)] = warehouse.fetch(exp.select("MAX(oversized)").from_(_STAGED.copy()))
        if oversized:
            refuse_size(plan, oversized)
        if last:
            self._protect_history(located.source, start, before, last.spec)

    def _drop_staged(self) -> None:
        self._write(self._warehouse.storage.drop_temporary.format(table=_STAGED.name))

    def _protect_history(
        self, source: Source, start: datetime.date | None, before: history.Sizes, old: Spec
    ) -> None:
        spec, warehouse, options = self._spec, self._warehouse, self._options
        scanned, warnings = self._sizes(_STAGED, spec), self._outcome.warnings
        first, oldest = history.oldest(before, scanned), None
        if first and first in before and old.period == spec.period:
            oldest = Oldest(warehouse, self._plan, source, first, before, scanned)
        if options.full_refresh and not options.drop_history:
            history.refuse_loss(before, scanned, old.period, spec.period)
            if oldest:
                oldest.refuse_rebuild(old)
        if oldest and not options.full_refresh and oldest.is_ageing(_STAGED):
            unstaged = exp.delete(_STAGED.copy(), sql("period = x", x=text(str(first))))
            self._write(render(unstaged, warehouse.dialect, "materialize"))
            warnings.append(
                f"period {first} is the source's oldest and has fewer rows now, "
                f"{scanned[first]:,} of {before[first]:,}, as if ageing out. "
                "What is stored is kept."
            )
            scanned = {**scanned, first: before[first]}
        if old.period == spec.period:
            warnings += history.shrinkage(before, scanned)
        if not options.full_refresh and (gone := history.vanished(spec, before, scanned, start)):
            tally = warehouse.table("tally").sql(warehouse.dialect.sqlglot)
            warnings.append(history.on_vanished(gone, tally))

    def _prepare_tables(self, existing: dict[str, list[str]], logged: LoggedRun | None) -> None:
        """Tables are only created and widened, never dropped, so that views on them survive."""
        warehouse = self._warehouse
        if not warehouse.has_schema():
            self._write(f"CREATE SCHEMA {warehouse.quoted(warehouse.schema or '')}")
        if "runs" not in existing:
            self._write(warehouse.create(warehouse.table("runs"), stored.LOG_COLUMNS))
        if logged is None:
            self._write(warehouse.log(self._entry(self._spec, 0, stored.CLAIMED)))
        earlier = _schemas(Plan.for_storage(logged.spec, warehouse.dialect)) if logged else {}
        for part, kinds in self._schemas.items():
            if part not in existing:
                self._write(warehouse.create(warehouse.table(part), kinds))
                continue
            present = {name.lower() for name in existing[part]}
            for name, kind in kinds.items():
                retyped = kind != "integer" and earlier[part].get(name, kind) != kind
                if name.lower() not in present:
                    add = "ALTER TABLE {table} ADD COLUMN {column} {type}"
                    self._write(warehouse.alter(add, part, name, kind))
                elif retyped and warehouse.storage.retype:
                    self._write(warehouse.alter(warehouse.storage.retype, part, name, kind))

    def _differs(self, replaced: exp.Expr | None) -> bool:
        """Whether the scan found anything new. Floats added in another order are nothing new."""
        if self._options.dry_run:
            return True
        columns = self._schemas["tally"]
        keys = [name for name in columns if name not in merges(self._plan)]
        sums = [name for name in columns if name not in keys and columns[name] != "text"]
        old = exp.select(*columns, "-1 AS side").from_(self._warehouse.table("tally"))
        new = exp.select(*columns, "1 AS side").from_(_STAGED.copy())
        both = old.where(replaced).union(new, distinct=False).subquery("both_sides")
        unequal = (sql("ABS(SUM(side * x)) > 1e-13 * SUM(ABS(x))", x=col(name)) for name in sums)
        differing = exp.select("1").from_(both).group_by(*keys).having(joined("OR", unequal))
        return bool(self._warehouse.fetch(differing.limit(1)))

    def _replace_periods(self, replaced: exp.Expr | None) -> None:
        warehouse, columns = self._warehouse, self._schemas["tally"]
        self._write(warehouse.delete("tally", replaced))
        staged = exp.select(*columns).from_(_STAGED.copy())
        self._write(warehouse.insert(warehouse.table("tally"), columns, staged))

    def _validate(self) -> Diagnosis:
        """Judge the whole history as `audit` would, from its periods pooled into a few rows."""
        timeless = dict.fromkeys(["time", "period", "since", "until"])
        pooled = Plan.for_storage(
            self._spec.model_copy(update={**timeless, "per": ()}), self._plan.dialect
        )
        columns, merged = tally_kinds(pooled), merges(pooled)
        select = exp.select(*(merged.get(name) or col(name) for name in columns))
        select = select.from_(self._warehouse.table("tally")).group_by(
            *(c for c in columns if c not in merged)
        )
        statement = render(select, pooled.dialect, "reading stored results")
        diagnosis = Diagnosis(fetch.fetched(pooled, self._warehouse.database, statement))
        if problems := list(diagnosis.problems(self._spec.table or "the query")):
            raise DataError("\n".join([*problems, "Nothing that was stored has changed."]))
        self._outcome.notes += diagnosis.notes()
        return diagnosis

    def _derive(
        self, plan: Plan, part: str, read: exp.Expr | None, cleared: exp.Expr | None
    ) -> None:
        warehouse, read = self._warehouse, read and read.copy()
        self._write(warehouse.delete(part, cleared))
        if results.TABLES[part].lacks(plan.spec):
            return
        stored_tables = warehouse.table("tally"), warehouse.table("disparities")
        select = results.from_stored(plan, results.TABLES[part], *stored_tables, read)
        self._write(warehouse.insert(warehouse.table(part), self._schemas[part], select))

    def _entry(self, spec: Spec, number: int, status: str) -> dict[str, object]:
        return {
            "run_number": number,
            "format_version": stored.FORMAT_VERSION,
            "fairsql_version": VERSION,
            "status": status,
            "ran_at": _utc_text(datetime.datetime.now(datetime.UTC).timestamp()),
            "scanned_until": self._scanned_until,
            "tally_fingerprint": fingerprint.tally_fingerprint(spec),
            "spec": fingerprint.spec_text(spec),
        }

    def _log_completion(
        self,
        logged: LoggedRun | None,
        last: LoggedRun | None,
        start: datetime.date | None,
        derivation: str,
        diagnosis: Diagnosis | None,
    ) -> None:
        warehouse, options, spec = self._warehouse, self._options, self._spec
        if last and not options.scan:
            # The bounds in the log are those that the source was last read with.
            spec = spec.model_copy(update={"since": last.spec.since, "until": last.spec.until})
        entry = self._entry(spec, logged.number + 1 if logged else 1, stored.COMPLETE)
        entry |= {
            "scanned_from": start if options.scan else None,
            "results_fingerprint": derivation,
        }
        if diagnosis:
            entry["n_rows"] = diagnosis.n_rows
            if spec.time:
                newest = exp.select("MAX(latest_time)").from_(warehouse.table("tally"))
                [(seconds,)] = warehouse.fetch(newest)
                entry["latest_time"] = None if seconds is None else _utc_text(seconds)
            read = f"Scanned from {start}" if start else "Scanned the source"
            self._outcome.summary = (
                f"{read if options.scan else 'Derived the results again'}. "
                f"{warehouse.title('*')} now cover {diagnosis.n_rows:,} rows."
            )
        if last is None:
            self._write(warehouse.delete("runs", sql("status = x", x=text(stored.CLAIMED))))
        self._write(warehouse.log(entry))


def _utc_text(seconds: float) -> str:
    return str(datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=int(seconds)))
