"""Gets the tally from the source, and refuses one that is past a limit."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB, Dialect
from fairsql.plan import Question
from fairsql.run import before_scan
from fairsql.run.column_kinds import naming_infinite_times
from fairsql.run.local_database import TALLY, LocalDatabase
from fairsql.run.locate import Located
from fairsql.run.results import Results
from fairsql.run.sizes import measured, measured_cells, refuse_size
from fairsql.sources.database import Database, Writable
from fairsql.sources.duck import Duck
from fairsql.sql import planning
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bounds
from fairsql.sql.tally.roll_up import roll_up, tally_kinds, tally_select
from fairsql.sql.tally.source import Source


def scanned(question: Question, database: Database, located: Located) -> Results:
    plan, source = planning.for_audit(question, database.dialect), located.source
    if located.table and not question.rows.query:
        plan = before_scan.suited_to(plan, database, source, located.table)
    if isinstance(database, Duck):
        return _counted_in_two_steps(plan, database, source)
    with naming_infinite_times(plan, database, source):
        statement = scan_statement(question, plan.dialect, source)
        return fetched(plan, database, statement, is_bounded=True)


def scan_statement(question: Question, dialect: Dialect, source: Source) -> str:
    plan = planning.for_audit(question, dialect)
    return render(bounds.bounded_tally(plan, bounds.limited_cells(plan, source)), dialect, "audit")


def fetched(plan: Plan, database: Database, statement: str, *, is_bounded: bool = False) -> Results:
    """The results of the tally that a statement gives, unless it is past a limit."""
    kinds = tally_kinds(plan) | ({"oversized": "text"} if is_bounded else {})
    local = LocalDatabase.holding(kinds, database.columnar(statement, kinds))
    oversized = exp.select("MAX(oversized) AS what").from_(TALLY)
    if is_bounded and (what := local.records(oversized)[0]["what"]):
        refuse_size(plan, what)
    return _accepted(Results(replace(plan, dialect=DUCKDB), local))


def streamed(plan: Plan, database: Database, statement: str) -> Results:
    """The results of a stored tally, which may be of any length."""
    assert isinstance(database, Writable)
    local = LocalDatabase.holding(tally_kinds(plan))
    database.stream(statement, tally_kinds(plan), local.add)
    return _accepted(Results(replace(plan, dialect=DUCKDB), local))


def _counted_in_two_steps(plan: Plan, database: Duck, source: Source) -> Results:
    """On DuckDB the scan's cells are kept and measured first, and then rolled up."""
    with measured_cells(plan, database, bounds.limited_cells(plan, source)) as (cells, n_cells):
        # The settings that suit a tally would slow the later passes of `adjust`, or spoil them.
        if not database.is_private or plan.question.covariates:
            statement = render(tally_select(plan, roll_up(plan, cells)), DUCKDB, laid_out=False)
            return fetched(plan, database, statement)
        local = LocalDatabase(database.connection)
        assert isinstance(cells.source, exp.Table)
        local.make_deterministic(cells.source.name, n_cells)
        unsorted = replace(plan, dialect=replace(DUCKDB, steady_sum="SUM(x)"))
        select = render(tally_select(plan, roll_up(unsorted, cells)), DUCKDB, laid_out=False)
        database.fetch(f"CREATE TEMPORARY TABLE {TALLY} AS {select}")
    return _accepted(Results(plan, local))


def _accepted(results: Results) -> Results:
    """Returns the results, or raises if the tally or its comparisons are over a limit."""
    plan, sizes = results.plan, dict(bounds.tally_sizes(results.plan))
    # A history grows every night, and its checks must go on working however long it gets.
    if is_limited := not plan.layout.is_stored:
        sizes["tally_row"] = (), limits.MAX_TALLY_ROWS
    n_rows = measured(plan, results.database.duck, TALLY, sizes)
    if is_limited and results.n_comparisons(n_groups=n_rows) > limits.MAX_COMPARISONS:
        results.refuse_many_comparisons()
    results.database.tune_for_size(n_rows * results.n_decisions)
    return results
