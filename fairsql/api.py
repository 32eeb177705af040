"""The functions that users call."""

from __future__ import annotations

import os
import warnings
from typing import Any

from fairsql import arrays, dialects, sources
from fairsql.errors import SpecError, SuppressionWarning
from fairsql.frames import Audit
from fairsql.plan import Question, question_of, tables
from fairsql.run import Run, locate, scan
from fairsql.spec import Spec
from fairsql.spec.model import complete, source_address
from fairsql.sql import results
from fairsql.sql.core.rendering import render
from fairsql.sql.plain import plain_select
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source, selected_rows
from fairsql.values import visible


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


def run(source: object, spec: Spec | None, stored: str | None, fields: dict[str, Any]) -> Run:
    """Runs an audit. Errors in the data are left in `problems`, except under `suppress_below`."""
    if isinstance(source, str | os.PathLike):
        source, fields = None, {**fields, "source": source}
    if stored:
        from fairsql.store.reading import read_stored

        found = read_stored(spec, fields, source, stored)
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

    With `plain`, the short query that an analyst would write. No database is contacted.

    >>> sql = to_sql(dialect="postgres", table="ml.loans", prediction="approved", by=["sex"])
    >>> sql.count('"ml"."loans"')
    1
    """
    spec = complete(spec, fields)
    question, dialect = question_of(spec), dialect_of(spec)
    question.refuse_unsuppressed("fairsql sql")
    question.refuse_further_passes()
    if plain and result not in (None, "groups"):
        raise SpecError(f"--plain gives each group's counts and rates, and no {result}. Keep one.")
    if plain:
        select = plain_select(question, dialect, _source(spec, question, dialect))
        return render(select, dialect, "counts and rates")
    Plan(question, dialect).require_standalone()
    name = tables.required(question, "disparities" if result is None else result).name
    select = results.from_source(question, dialect, name, _source(spec, question, dialect))
    return render(select, dialect, name + dialect.advice)


def dialect_of(spec: Spec) -> dialects.Dialect:
    if spec.dialect:
        return dialects.named(spec.dialect)
    # The scheme is enough, so a variable that holds the password need not be set.
    address = spec.source if "://" in (spec.source or "") else source_address(spec)
    return dialects.for_backend((address and sources.backend_of(address)) or "duckdb")


def _source(spec: Spec, question: Question, dialect: dialects.Dialect) -> Source:
    """What a standalone statement reads. A data file is opened to learn how, but no database."""
    is_database_url = "://" in (spec.source or "") and sources.backend_of(spec.source or "")
    may_be_file = dialect is dialects.DUCKDB and not question.rows.table and not is_database_url
    address = source_address(spec) if may_be_file else None
    if address is None or sources.backend_of(address):
        if question.timeline.time_format:
            raise SpecError(
                "time_format needs a connection or a file. Convert the time in a query."
            )
        return Source(selected_rows(question.rows, dialect))
    with locate.connect(spec, None) as database:
        located = locate.locate(spec, question, database)
    if not located.standalone:
        raise SpecError(
            f"DuckDB can't read {located.description} as it is, so no standalone SQL can. "
            "Save its rows as UTF-8 CSV or Parquet, or use fairsql audit."
        )
    return located.source
