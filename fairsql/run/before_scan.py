"""Quick looks at a data file, which can spare the scan some work or all of it."""

from __future__ import annotations

from sqlglot import exp

from fairsql import limits
from fairsql.plan.question import roles
from fairsql.run.sizes import refuse_size
from fairsql.sources.database import Database
from fairsql.sources.request import SourceTable
from fairsql.sql import planning
from fairsql.sql.core.expressions import number, sql
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source

_SAMPLE_ROWS, _QUICKLY_SCANNED_BYTES = 30_000, 10_000_000


def suited_to(plan: Plan, database: Database, source: Source, table: SourceTable) -> Plan:
    """The plan by which to scan these files, unless they are refused."""
    if table.n_bytes > _QUICKLY_SCANNED_BYTES:
        _refuse_from_sample(plan, database, source)
    if table.counts_nulls and plan.needs_label_ranges:
        # Rates need the score's bins only to find a range of scores that lacks labels.
        simpler = planning.for_audit(plan.question, plan.dialect, has_every_label=True)
        if simpler.layout != plan.layout and _has_every_label(plan, database, source):
            return simpler
    return plan


def _has_every_label(plan: Plan, database: Database, source: Source) -> bool:
    """DuckDB answers this from the files' counts of NULLs."""
    outcomes = plan.question.outcomes
    if outcomes.missing or not outcomes.label:
        return False
    label = exp.column(source.spellings[outcomes.label], quoted=True)
    # Any other type has more ways to be missing, such as NaN or the text NA.
    may_lack = sql("x IS NULL OR TYPEOF(x) <> 'BOOLEAN' AND TYPEOF(x) NOT LIKE '%INT%'", x=label)
    first = exp.select("1").from_(source.relation.copy()).where(may_lack).limit(number(1))
    return not database.fetch(render(first, plan.dialect, "missing labels", laid_out=False))


def _refuse_from_sample(plan: Plan, database: Database, source: Source) -> None:
    """Refuses a large file early if a column has too many distinct values in its first rows.

    That catches an id or a probability given as a group or a class, without a full scan.
    """
    question, attributes = plan.question, plan.question.attributes
    columns = dict(question.class_columns)
    most = dict.fromkeys(columns, limits.MAX_OUTCOME_VALUES)
    for name in question.membership.ordinary_attributes:
        if name not in attributes.derived and not attributes.is_normalized:
            most[plan.keys[name]], columns[plan.keys[name]] = question.membership.max_groups, name
    if question.rows.where or question.timeline.is_bounded or not columns:
        return
    used = [exp.column(source.spellings[name], quoted=True) for name in columns.values()]
    head = (
        exp.select(*dict.fromkeys(used)).from_(source.relation.copy()).limit(number(_SAMPLE_ROWS))
    )
    values = map(source.read, columns.values(), used)
    each = exp.select(*(sql("COUNT(DISTINCT x)", x=value) for value in values)).from_(named(head))
    [found] = database.fetch(render(each, plan.dialect, "sample"))
    for key, distinct in zip(columns, found, strict=True):
        if distinct > most[key]:
            refuse_size(plan, key if key in plan.keys.values() else roles([key])[0])
