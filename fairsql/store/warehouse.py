"""A set of stored tables: their names, their run log, and statements that change them."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.plan import Question, question_of
from fairsql.run.local_database import Record
from fairsql.sources.database import Database, Row
from fairsql.spec import Spec
from fairsql.spec.calendar import period_holding
from fairsql.sql import model_axis
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import Columns, joined, number, one_of, sql, text, texts
from fairsql.sql.core.rendering import render
from fairsql.sql.history.formats import FORMAT_VERSION
from fairsql.sql.plan import AddedPeriods, Plan
from fairsql.sql.tally import periods
from fairsql.sql.tally.statistics import definition
from fairsql.store import fingerprint
from fairsql.values import TOTAL, number_text

# Rows in each period. None is the rows without a time, or all rows where there are no periods.
Sizes = Mapping[datetime.date | None, int]
LOG_COLUMNS = {
    "run_number": "integer",
    "format_version": "integer",
    "fairsql_version": "text",
    "status": "text",
    "ran_at": "timestamp",
    "scanned_from": "date",
    "scanned_until": "date",
    "latest_time": "timestamp",
    "n_rows": "integer",
    "tally_fingerprint": "text",
    "results_fingerprint": "text",
    "spec": "text",
    "source_fingerprint": "text",
}
# The statuses in the run log. A first run logs a claim before it creates the other tables, since on
# MariaDB they remain even if the run then fails.
CLAIMED, COMPLETE = "claimed", "complete"


@dataclass(frozen=True)
class LoggedRun:
    number: int
    format_version: int
    complete: bool
    scanned_until: datetime.date
    tally_fingerprint: str
    results_fingerprint: str | None
    spec: Spec
    question: Question
    # Where the history is not kept in the source: a digest of where that source is.
    source_fingerprint: str | None

    def has_shape_of(self, question: Question) -> bool:
        if self.tally_fingerprint == fingerprint.tally_fingerprint(question):
            return definition(self.question).get("missing") == definition(question).get("missing")
        # Parts of the logged spec's SQL may be masked, so that it no longer gives the logged
        # fingerprint. A question that comes from that very spec must still fit.
        is_masked = self.tally_fingerprint != fingerprint.tally_fingerprint(self.question)
        return is_masked and definition(self.question) == definition(question)


class Warehouse:
    """The tables called NAME_tally, NAME_runs and so on, for a NAME such as schema.fairness."""

    def __init__(self, database: Database, name: str, option: str) -> None:
        self.database, self.dialect, self.name = database, database.dialect, name
        assert self.dialect.storage is not None
        self.storage = self.dialect.storage
        *self._prefix, self.stem = user_sql.name_parts(option, name, self.dialect)
        if len(self._prefix) > 1 or not re.fullmatch(r"\w{1,48}", self.stem, re.ASCII):
            raise SpecError(
                f"{option}: expected NAME or SCHEMA.NAME, in up to 48 letters, digits or _."
            )
        self.schema = self._prefix[0] if self._prefix else None

    def table(self, part: str) -> exp.Table:
        return user_sql.table([*self._prefix, f"{self.stem}_{part}"])

    def title(self, part: str) -> str:
        return ".".join([*self._prefix, f"{self.stem}_{part}"])

    def fetch(self, statement: exp.Expr, purpose: str = "reading stored results") -> list[Row]:
        return self.database.fetch(render(statement, self.dialect, purpose))

    def records(self, select: exp.Select) -> list[Record]:
        names = select.named_selects
        return [dict(zip(names, row, strict=True)) for row in self.fetch(select)]

    def sizes(
        self, question: Question, table: exp.Table | None = None, attribute: str = TOTAL
    ) -> Sizes:
        """The rows counted in each period of the stored tally, or of another table like it."""
        totals = exp.select("SUM(n_rows)").from_(table.copy() if table else self.table("tally"))
        totals = totals.where(sql("attribute = x", x=text(attribute)), model_axis.once(question))
        if not question.period:
            return {None: int(self.fetch(totals)[0][0] or 0)}
        rows = self.fetch(totals.select("period").group_by("period").order_by("period"))
        return {period and as_date(period): int(count) for count, period in rows}

    def has_schema(self) -> bool:
        if self.schema is None or not self.storage.has_schemas:
            return True
        names = self.database.fetch("SELECT schema_name FROM information_schema.schemata")
        return any(self._same(name, self.schema) for (name,) in names)

    def is_same_as(self, other: Warehouse) -> bool:
        [(current,)] = self.database.fetch(self.storage.current_schema)
        one, two = (f"{each.schema or current}.{each.stem}" for each in (self, other))
        return self._same(one, two)

    def _same(self, one: str, other: str) -> bool:
        return one.lower() == other.lower() if self.storage.ignores_case else one == other

    def columns(self, parts: tuple[str, ...]) -> dict[str, list[str]]:
        """The columns of each of these tables that exists."""
        names = self.database.tables(self.schema) if self.has_schema() else []
        found = {}
        for part in parts:
            if any(self._same(name, f"{self.stem}_{part}") for name in names):
                probe = exp.select("*").from_(self.table(part)).where(sql("1 = 0"))
                found[part] = list(
                    self.database.columns(render(probe, self.dialect, "column names"))
                )
        return found

    def not_ours(self, part: str) -> DataError:
        return DataError(
            f"{self.title(part)} exists, and fairsql did not create it, so it is left alone. "
            "Choose another name, or rename that table."
        )

    def last_run(self) -> LoggedRun | None:
        """The latest complete run, or else a claim; None if nothing is logged."""
        columns = self.columns(("runs",)).get("runs")
        if columns is None:
            return None
        if not {"format_version", "fairsql_version"} <= set(columns):
            raise self.not_ours("runs")
        [(newest,)] = self.fetch(exp.select("MAX(format_version)").from_(self.table("runs")))
        if newest is None:
            return None
        if newest > FORMAT_VERSION:
            raise DataError(
                f"{self.name} is in format {newest}, and this fairsql reads up to "
                f"{FORMAT_VERSION}. Upgrade fairsql."
            )
        names = (
            "run_number",
            "status",
            "scanned_until",
            "tally_fingerprint",
            "results_fingerprint",
            "spec",
            "source_fingerprint" if "source_fingerprint" in columns else "NULL",
        )
        latest = (
            exp.select(*names).from_(self.table("runs")).order_by("status DESC", "run_number DESC")
        )
        [(run, status, until, tally, results, spec, source)] = self.fetch(latest.limit(1))
        logged = Spec(**json.loads(spec))
        is_complete, question = status == COMPLETE, question_of(logged)
        return LoggedRun(
            run, newest, is_complete, as_date(until), tally, results, logged, question, source
        )

    def added_periods(self, plan: Plan, scanned_until: datetime.date) -> AddedPeriods | None:
        """What has come since the last run in an earlier period than that of `scanned_until`."""
        unit = plan.question.period
        if not (unit and plan.question.checklist.is_given):
            return None
        is_earlier = sql(
            "status = a AND scanned_until < b",
            a=text(COMPLETE),
            b=text(str(period_holding(scanned_until, unit))),
        )
        runs = exp.select("scanned_until", "latest_time").from_(self.table("runs"))
        for until, newest in self.fetch(
            runs.where(is_earlier).order_by("run_number DESC").limit(1)
        ):
            ended, last = (
                periods.number_of(plan, period_holding(as_date(day), unit))
                for day in (until, newest or until)
            )
            return AddedPeriods(ended, min(ended, last + 1))
        return None

    def require_same_shape(self, run: LoggedRun, question: Question, remedy: str) -> None:
        if run.has_shape_of(question):
            return
        stored, wanted = definition(run.question), definition(question)
        changed = sorted(f for f in {*stored, *wanted} if stored.get(f) != wanted.get(f))
        values = "".join(
            f"\n  {field} was {_shown(stored.get(field))}, and is now {_shown(wanted.get(field))}"
            for field in changed
        )
        if fingerprint.is_renamed(run.question, question):
            remedy += (
                ". If these are the same predictions, and only their table or columns have new "
                "names, run fairsql materialize once with --renamed, which keeps the history"
            )
        raise SpecError(
            f"the tally in {self.name} was counted with another {' and '.join(changed) or 'spec'}, "
            f"and the two can't be mixed. Undo the change, or {remedy}.{values}"
        )

    def quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.dialect.sqlglot)

    def create(self, table: exp.Table, kinds: Mapping[str, str], *, temporary: bool = False) -> str:
        lines = ",\n".join(f"  {self.quoted(n)} {self.storage.types[k]}" for n, k in kinds.items())
        what = "TEMPORARY TABLE" if temporary else "TABLE"
        name = table.sql(self.dialect.sqlglot)
        return f"CREATE {what} {name} (\n{lines}\n){self.storage.table_options}"

    def alter(self, template: str, part: str, column: str, kind: str) -> str:
        table = self.table(part).sql(self.dialect.sqlglot)
        return template.format(
            table=table, column=self.quoted(column), type=self.storage.types[kind]
        )

    def insert(self, table: exp.Table, columns: Iterable[str], rows: exp.Expr) -> str:
        names = [exp.to_identifier(name, quoted=True) for name in columns]
        statement = exp.Insert(
            this=exp.Schema(this=table.copy(), expressions=names), expression=rows
        )
        return render(statement, self.dialect, "materialize")

    def delete(self, part: str, where: exp.Expr | None = None) -> str:
        condition = None if where is None else exp.Where(this=where.copy())
        return render(
            exp.Delete(this=self.table(part), where=condition), self.dialect, "materialize"
        )

    def update(self, part: str, values: Columns, where: exp.Expr | None = None) -> str:
        changes = [
            exp.EQ(this=exp.column(name, quoted=True), expression=value)
            for name, value in values.items()
        ]
        statement = exp.Update(
            this=self.table(part), expressions=changes, where=where and exp.Where(this=where)
        )
        return render(statement, self.dialect, "materialize")

    def values(self, part: str, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
        """The statement that adds these rows."""

        def cell(value: object) -> exp.Expr:
            if value is None:
                return exp.Null()
            return number(value) if isinstance(value, int) else text(str(value))

        listed = [exp.Tuple(expressions=[*map(cell, row)]) for row in rows]
        return self.insert(self.table(part), columns, exp.Values(expressions=listed))

    def log(self, entry: Mapping[str, object]) -> str:
        return self.values("runs", entry, [entry.values()])


def _shown(value: object) -> str:
    if isinstance(value, list | tuple):
        items = [_shown(item) for item in value]
        return items[0] if len(items) == 1 else f"[{', '.join(items)}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_shown(item)}" for name, item in value.items()) + "}"
    if isinstance(value, float):
        return number_text(value)
    return "not given" if value is None else " ".join(str(value).split())


def as_date(value: object) -> datetime.date:
    """A fetched date or time as a date. SQLite gives them as text."""
    return datetime.date.fromisoformat(str(value)[:10])


def between(first: datetime.date | None, end: datetime.date | None) -> exp.Expr:
    """The condition for stored periods from `first` to before `end`. Either may be None."""
    bounds = (("period >= x", first), ("period < x", end))
    tests = [sql(test, x=text(day.isoformat())) for test, day in bounds if day]
    return joined("AND", tests or [sql("period IS NOT NULL")])


def of_periods(starts: Collection[datetime.date | None]) -> exp.Expr | None:
    """The condition for these stored periods, or None if there are none."""
    days = sorted(str(day) for day in starts if day)
    tests = [one_of("period", texts(days))] if days else []
    tests += [sql("period IS NULL")] if None in starts else []
    return joined("OR", tests) if tests else None
