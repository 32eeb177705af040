"""Answers from a stored tally, without touching the predictions."""

from __future__ import annotations

import datetime
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from fairsql.errors import DataError, SpecError
from fairsql.plan import Question, question_of
from fairsql.run import Run, fetch
from fairsql.run.remedies import Origin
from fairsql.spec import Spec, places, resolve
from fairsql.spec.calendar import period_holding
from fairsql.spec.model import complete, given_fields, overridden
from fairsql.sql import planning
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import joined, sql, text
from fairsql.sql.core.rendering import render
from fairsql.sql.history.formats import stored_tally
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.store import fingerprint, intersection, last_checks
from fairsql.store.connecting import Connections
from fairsql.store.scope import Scope
from fairsql.store.warehouse import LoggedRun, Warehouse


def read_stored(
    base: Spec | None,
    fields: dict[str, Any],
    connections: Connections,
    name: str,
    *,
    reads_check_log: bool,
) -> Run:
    """Runs an audit on the stored tally called `name`.

    If `base` and `fields` do not make a whole spec, they override the spec that was stored.
    """
    given = overridden(base, fields)
    name = places.stored_name(given, name)
    with connections.to_history(given) as database:
        warehouse = Warehouse(database, name, "stored")
        run = warehouse.last_run()
        if run is None or not run.complete:
            raise DataError(
                f"nothing is stored as {name} in {database.description}. "
                f"Run fairsql materialize --into {name} first."
            )
        is_whole = given.by and resolve.has_subject(given)
        spec = complete(base, fields) if is_whole else complete(run.spec, given_fields(given))
        question, remedy = question_of(spec), "leave out --stored to read the predictions"
        if fingerprint.groupings_added(run.question, question):
            remedy = "run fairsql materialize first"
        warehouse.require_same_shape(run, question, remedy)
        plan = planning.for_storage(question, database.dialect)
        plan, first = replace(plan, scanned_until=run.scanned_until), _first_period(question)
        if question.checklist.unique not in ((), run.question.checklist.unique):
            raise SpecError(
                f"{name} was not counted with this expect.unique. Run fairsql materialize first."
            )
        # A replay of an earlier morning judges that morning alone.
        if question.timeline.last_night >= run.scanned_until:
            plan = replace(plan, added=warehouse.added_periods(plan, run.scanned_until))
        rows = stored_tally(plan, warehouse.table("tally"), run.format_version)
        if question.suppress_below and question.period:
            plan, rows = intersection.for_hiding(warehouse, plan, run.format_version, first)
        select = pipeline.select(
            rows, plan.dialect, [*tally_kinds(plan)], where=_bounds(question, run)
        )
        statement, engine = render(select, plan.dialect, "stored tally"), database.engine
        results = fetch.streamed(plan, database, statement)
        blocked = last_checks.blocking_rows(warehouse, question) if reads_check_log else None
    if question.checklist.is_given and question.period:
        results = replace(results, first_period=first)
    description = f"{name} (as of {run.scanned_until}) in {database.description}"
    found = Run.of(
        spec, results, partial(str, statement), description, engine, Origin(plan.dialect)
    )
    return replace(found, blocked_before=blocked)


def _first_period(question: Question) -> datetime.date | None:
    since = question.timeline.since
    return period_holding(question.timeline.day(since), question.period) if since else None


def _bounds(question: Question, run: LoggedRun) -> exp.Expr | None:
    """The condition for the stored periods that are asked for.

    Checks read every earlier one too, for their baselines and for what they used to judge.
    """
    asked, stored = question.timeline, run.question.timeline
    if not asked.period:
        if (asked.since, asked.until) != (stored.since, stored.until):
            raise SpecError("a tally stored without periods can't be given other time bounds.")
        return None
    conditions = []
    if asked.since and not question.checklist.is_given:
        conditions.append(Scope(_first_period(question)).rows)
    if asked.until:
        end = asked.day(asked.until)
        if asked.until != stored.until and end != period_holding(end, asked.period):
            raise SpecError(
                f"until: a stored {asked.period} can't be cut at {end}. Give the first day of a "
                f"{asked.period}, such as {period_holding(end, asked.period)}."
            )
        conditions.append(sql("period < x OR period IS NULL", x=text(end.isoformat())))
    return joined("AND", conditions) if conditions else None
