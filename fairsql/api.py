"""The functions that users call."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fairsql import arrays, dialects, sources
from fairsql.errors import SpecError, SuppressionWarning
from fairsql.frames import Audit
from fairsql.plan import Question, question_of, tables
from fairsql.run import Run, locate, scan
from fairsql.spec import Spec, places
from fairsql.spec.model import complete
from fairsql.sql import results
from fairsql.sql.core.rendering import render
from fairsql.sql.plain import plain_sql
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source, selected_rows
from fairsql.values import visible

if TYPE_CHECKING:
    from fairsql.store.options import Options
    from fairsql.store.outcome import Materialized


def audit(
    source: object = None, *, spec: Spec | None = None, stored: str | None = None, **fields: Any
) -> Audit:
    """Audit the predictions in `source` with one scan. Keywords are spec fields, and override it.

    In place of a column's name, a field may have an array of its values.
    With `stored`, answer from the tally that `fairsql materialize` keeps under that name.

    >>> import pandas as pd
    >>> loans = pd.DataFrame({"sex": ["F", "F", "M", "M"], "approved": [1, 0, 1, 1]})
    >>> audit(loans, prediction="approved", by=["sex"]).groups["selection_rate"].tolist()
    [0.75, 0.5, 1.0]
    """
    has_source = bool(stored or fields.get("source") or getattr(spec, "source", None))
    source, fields = arrays.with_names(source, fields, has_source=has_source)
    found = run(source, spec, stored, fields).require_sound()
    for message in found.warnings:
        warnings.warn(visible(message), SuppressionWarning, stacklevel=2)
    return Audit(found)


def materialize(
    source: object = None,
    *,
    into: str,
    spec: Spec | None = None,
    publish: str | None = None,
    restate: bool = False,
    full_refresh: bool = False,
    drop_history: bool = False,
    renamed: bool = False,
    no_scan: bool = False,
    result: str | Sequence[str] = (),
    dry_run: bool = False,
    **fields: Any,
) -> Materialized:
    """Bring the history called `into` up to date, in one transaction, and return what was done.

    The options are those of `fairsql materialize`, and other keywords are spec fields. `source` and
    `store` may each be a connection. Warnings also go to the logger `fairsql`.
    """
    import logging

    from fairsql.store.options import Options

    has_source = bool(fields.get("source") or getattr(spec, "source", None))
    source, fields = arrays.with_names(source, fields, has_source=has_source)
    options = Options(
        into,
        full_refresh=full_refresh,
        drop_history=drop_history,
        scan=not no_scan,
        dry_run=dry_run,
        restate=restate,
        renamed=renamed,
        publish=publish,
        named=(result,) if isinstance(result, str) else tuple(result),
    )
    log = logging.getLogger("fairsql")
    done = store(source, spec, fields, options, log.warning)
    for message in done.warnings:
        log.warning(visible(message))
    return done


def store(
    source: object,
    spec: Spec | None,
    fields: dict[str, Any],
    options: Options,
    tell: Callable[[str], object],
) -> Materialized:
    from fairsql.store import materialize
    from fairsql.store.connecting import Connections

    source, kept_in, fields = _connections(source, fields)
    spec = complete(spec, fields)
    options = replace(
        options,
        into=places.stored_name(spec, options.into),
        publish=options.publish and places.stored_name(spec, options.publish),
        names_since=bool(fields.get("since")),
        names_until=bool(fields.get("until")),
    )
    return materialize.materialize(spec, options, Connections(source, kept_in), tell)


def _connections(source: object, fields: dict[str, Any]) -> tuple[object, object, dict[str, Any]]:
    """The source and the store where they are objects, and the fields with any that is a path."""
    if isinstance(source, str | os.PathLike):
        source, fields = None, {**fields, "source": source}
    if isinstance(fields.get("store"), str | os.PathLike | None):
        return source, None, fields
    return source, fields["store"], {**fields, "store": None}


def run(
    source: object,
    spec: Spec | None,
    stored: str | None,
    fields: dict[str, Any],
    *,
    reads_check_log: bool = False,
) -> Run:
    """Runs an audit. Errors in the data are left in `problems`, except under `suppress_below`."""
    source, kept_in, fields = _connections(source, fields)
    if stored:
        from fairsql.store.connecting import Connections
        from fairsql.store.reading import read_stored

        given = Connections(source, kept_in)
        found = read_stored(spec, fields, given, stored, reads_check_log=reads_check_log)
    else:
        spec = complete(spec, fields)
        with locate.connect(spec, source) as database:
            found = scan(spec, database)
    if not found.results.question.suppress_below:
        return found
    from fairsql.run import suppression

    return suppression.applied(found)


def to_sql(
    *, result: str | None = None, plain: bool = False, spec: Spec | None = None, **fields: Any
) -> str:
    """One standalone statement for a result table, by default `disparities`.

    With `plain`, a short query for clean columns, by default of `groups`. No database is contacted.

    >>> sql = to_sql(dialect="postgres", table="ml.loans", prediction="approved", by=["sex"])
    >>> sql.count('"ml"."loans"')
    1
    """
    spec = complete(spec, fields)
    question, dialect = question_of(spec), dialect_of(spec)
    question.refuse_unsuppressed("fairsql sql")
    question.refuse_further_passes()
    if plain:
        return plain_sql(question, dialect, result or "groups", _source(spec, question, dialect))
    Plan(question, dialect).require_standalone()
    name = tables.required(question, "disparities" if result is None else result).name
    select = results.from_source(question, dialect, name, _source(spec, question, dialect))
    return render(select, dialect, name + dialect.advice)


def dialect_of(spec: Spec) -> dialects.Dialect:
    if spec.dialect:
        return dialects.named(spec.dialect)
    # The scheme is enough, so a variable that holds the password need not be set.
    address = spec.source if "://" in (spec.source or "") else places.source_address(spec)
    return dialects.for_backend((address and sources.backend_of(address)) or "duckdb")


def _source(spec: Spec, question: Question, dialect: dialects.Dialect) -> Source:
    """What a standalone statement reads. A data file is opened to learn how, but no database."""
    is_database_url = "://" in (spec.source or "") and sources.backend_of(spec.source or "")
    may_be_file = dialect is dialects.DUCKDB and not question.rows.table and not is_database_url
    address = places.source_address(spec) if may_be_file else None
    if address is None or sources.backend_of(address):
        if question.timeline.time_format:
            raise SpecError(
                "time_format needs a connection or a file. Convert the time in a query."
            )
        return Source(selected_rows(question.rows, dialect))
    with locate.connect(spec, None) as database:
        located = locate.locate(spec, question, database)
    if located.table and not located.table.standalone:
        raise SpecError(
            f"DuckDB can't read {located.description} as it is, so no standalone SQL can. "
            "Save its rows as UTF-8 CSV or Parquet, or use fairsql audit."
        )
    return located.source
