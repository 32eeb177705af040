"""Gets the tally from the source, and refuses one that is past a limit."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB, Dialect
from fairsql.errors import DataError
from fairsql.run.column_kinds import naming_infinite_times
from fairsql.run.derive import Tally
from fairsql.run.local_database import TALLY, LocalDatabase
from fairsql.run.locate import Located
from fairsql.run.sizes import counts, measured, measured_cells, refuse_size
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck
from fairsql.spec import Spec, models, resolve
from fairsql.sql.core.expressions import number, sql
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bounds
from fairsql.sql.tally.roll_up import roll_up, tally_kinds, tally_select
from fairsql.sql.tally.source import Source

_SAMPLE_ROWS, _QUICKLY_SCANNED_BYTES = 30_000, 10_000_000


def scanned(spec: Spec, database: Database, located: Located) -> Tally:
    plan, source = Plan.for_audit(spec, database.dialect), located.source
    if located.n_bytes > _QUICKLY_SCANNED_BYTES and not spec.query:
        _refuse_from_sample(plan, database, source)
    if isinstance(database, Duck):
        return _counted_in_two_steps(plan, database, source)
    with naming_infinite_times(plan, database, source):
        return fetched(plan, database, scan_statement(spec, plan.dialect, source), is_bounded=True)


def scan_statement(spec: Spec, dialect: Dialect, source: Source) -> str:
    plan = Plan.for_audit(spec, dialect)
    return render(bounds.bounded_tally(plan, bounds.limited_cells(plan, source)), dialect, "audit")


def fetched(plan: Plan, database: Database, statement: str, *, is_bounded: bool = False) -> Tally:
    """The tally that a statement gives, unless it is past a limit."""
    kinds = tally_kinds(plan) | ({"oversized": "text"} if is_bounded else {})
    local = LocalDatabase.holding(database.columnar(statement, kinds), kinds)
    oversized = exp.select("MAX(oversized) AS what").from_(TALLY)
    if is_bounded and (what := local.records(oversized)[0]["what"]):
        refuse_size(plan, what)
    return _accepted(Tally(replace(plan, dialect=DUCKDB), local))


def _counted_in_two_steps(plan: Plan, database: Duck, source: Source) -> Tally:
    with measured_cells(plan, database, bounds.limited_cells(plan, source)) as (cells, n_cells):
        if not database.is_private:
            statement = render(tally_select(plan, roll_up(plan, cells)), DUCKDB, laid_out=False)
            return fetched(plan, database, statement)
        local = LocalDatabase(database.connection)
        assert isinstance(cells.source, exp.Table)
        local.steady(cells.source.name, n_cells)
        unsorted = replace(plan, dialect=replace(DUCKDB, steady_sum="SUM(x)"))
        select = render(tally_select(plan, roll_up(unsorted, cells)), DUCKDB, laid_out=False)
        database.fetch(f"CREATE TEMPORARY TABLE {TALLY} AS {select}")
    return _accepted(Tally(plan, local))


def _accepted(tally: Tally) -> Tally:
    plan, local = tally.plan, tally.database.duck
    sizes = {**bounds.tally_sizes(plan), "tally_row": ((), limits.MAX_TALLY_ROWS)}
    n_rows = measured(plan, local, TALLY, sizes)["tally_row"]
    keys = {"n": ["group_key", *plan.tally_slices]}
    groups = counts(local, f"{TALLY} WHERE attribute <> '(all)'", keys)
    each_model = [len(models.cuts(model)) for model in models.every(plan.spec)]
    cuts = len(plan.spec.classes or ()) + max(each_model)
    if plan.spec.task == "multiclass" and not plan.spec.classes:
        found = counts(local, TALLY, {role: [role] for role in resolve.class_roles(plan.spec)})
        cuts += min(max(found.values()), limits.MAX_CLASSES)
    if (
        comparisons := groups["n"] * len(each_model) * cuts * len(plan.metrics)
    ) > limits.MAX_COMPARISONS:
        raise DataError(
            f"the groups, slices and thresholds or classes give {comparisons:,} comparisons, over "
            f"the limit of {limits.MAX_COMPARISONS:,}. Use fewer of any of them, or select fewer "
            "metrics."
        )
    tally.database.suit(n_rows * cuts)
    return tally


def _refuse_from_sample(plan: Plan, database: Database, source: Source) -> None:
    """A file's first rows often show an id or a probability, long before a scan would end."""
    spec = plan.spec
    columns = resolve.class_columns(spec)
    most = dict.fromkeys(columns, limits.MAX_OUTCOME_VALUES)
    for name in resolve.attribute_names(spec):
        if name not in spec.attributes and not spec.normalize_groups:
            most[plan.keys[name]], columns[plan.keys[name]] = spec.max_groups, name
    if spec.where or spec.since or spec.until or not columns:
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
            refuse_size(plan, key if key in plan.keys.values() else resolve.roles([key])[0])
