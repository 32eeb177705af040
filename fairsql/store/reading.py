"""Answers from a stored tally, without touching the predictions."""

from __future__ import annotations

import datetime
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from fairsql import limits
from fairsql.errors import DataError, SpecError
from fairsql.run import Run, fetch, locate
from fairsql.spec import Spec, resolve
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.model import complete, given_fields, overridden
from fairsql.sql.core.expressions import joined, sql, text
from fairsql.sql.core.rendering import render
from fairsql.sql.history.formats import stored_tally
from fairsql.sql.plan import Plan
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.store import fingerprint, intersection
from fairsql.store.scope import Scope
from fairsql.store.warehouse import LoggedRun, Warehouse, between


def read_stored(base: Spec | None, fields: dict[str, Any], source: object, name: str) -> Run:
    """Fields that are no whole spec are laid over the one that the tally was stored with."""
    given = overridden(base, fields)
    with locate.connect(given, source) as database:
        warehouse = Warehouse(database, name, "stored")
        run = warehouse.last_run()
        if run is None or not run.complete:
            raise DataError(
                f"nothing is stored as {name} in {database.description}. "
                f"Run fairsql materialize --into {name} first."
            )
        is_whole = given.by and resolve.has_subject(given)
        spec = complete(base, fields) if is_whole else complete(run.spec, given_fields(given))
        remedy = "leave out --stored to read the predictions"
        grows = fingerprint.groupings_added(run.spec, spec)
        warehouse.require_same_shape(
            run, spec, "run fairsql materialize first" if grows else remedy
        )
        plan = replace(Plan.for_storage(spec, database.dialect), scanned_until=run.scanned_until)
        rows = stored_tally(plan, warehouse.table("tally"), run.format_version)
        if spec.suppress_below and spec.period:
            plan, rows = intersection.for_hiding(warehouse, plan, rows, _first_period(spec))
        select = rows.select(plan.dialect, [*tally_kinds(plan)], where=_bounds(spec, run))
        select = select.limit(limits.MAX_TALLY_ROWS + 1)
        statement, engine = render(select, plan.dialect, "stored tally"), database.engine
        tally = fetch.fetched(plan, database, statement)
    if any(check.baseline for check in spec.checks):
        tally = replace(tally, first_period=_first_period(spec))
    description = f"{name} (as of {run.scanned_until}) in {database.description}"
    return Run.of(tally, partial(str, statement), description, engine)


def _first_period(spec: Spec) -> datetime.date | None:
    return period_holding(as_day(spec.since), spec.period) if spec.since else None


def _bounds(spec: Spec, run: LoggedRun) -> exp.Expr | None:
    if not spec.period:
        if (spec.since, spec.until) != (run.spec.since, run.spec.until):
            raise SpecError("a tally stored without periods can't be given other time bounds.")
        return None
    conditions = []
    if spec.since:
        baselines = (between(c.baseline.since, c.baseline.until) for c in spec.checks if c.baseline)
        conditions.append(joined("OR", [Scope(_first_period(spec)).rows, *baselines]))
    if spec.until:
        end = as_day(spec.until)
        if spec.until != run.spec.until and end != period_holding(end, spec.period):
            raise SpecError(
                f"until: a stored {spec.period} can't be cut at {end}. "
                f"Give the first day of one, such as {period_holding(end, spec.period)}."
            )
        conditions.append(sql("period < x OR period IS NULL", x=text(end.isoformat())))
    return joined("AND", conditions) if conditions else None
