"""Gets the tally from the source, and refuses one that is past a limit."""

from __future__ import annotations

from dataclasses import replace
from typing import NoReturn

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB, Dialect
from fairsql.errors import DataError
from fairsql.run.column_kinds import naming_infinite_times
from fairsql.run.derive import Tally
from fairsql.run.local_database import TALLY, LocalDatabase
from fairsql.run.locate import Located
from fairsql.sources.database import Database
from fairsql.sources.duck import Duck
from fairsql.spec import Spec, resolve
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import number, sql
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bounds
from fairsql.sql.tally.roll_up import merges, roll_up, tally_kinds, tally_select
from fairsql.sql.tally.source import Source

_SAMPLE_ROWS, _QUICKLY_SCANNED_BYTES = 30_000, 10_000_000


def scanned(spec: Spec, database: Database, located: Located) -> Tally:
    plan, source = Plan.for_audit(spec, database.dialect), located.source
    if located.n_bytes > _QUICKLY_SCANNED_BYTES and not spec.query:
        _refuse_from_sample(plan, database, source)
    if isinstance(database, Duck) and database.is_private:
        return _counted_in_place(plan, database, source)
    with naming_infinite_times(plan, database, source):
        return fetched(plan, database, scan_statement(spec, plan.dialect, source), is_bounded=True)


def scan_statement(spec: Spec, dialect: Dialect, source: Source) -> str:
    return render(bounds.bounded_tally(Plan.for_audit(spec, dialect), source), dialect, "audit")


def fetched(plan: Plan, database: Database, statement: str, *, is_bounded: bool = False) -> Tally:
    """The tally that a statement gives, unless it is past a limit."""
    kinds = tally_kinds(plan) | ({"oversized": "text"} if is_bounded else {})
    local = LocalDatabase.holding(database.columnar(statement, kinds), kinds)
    oversized = exp.select("MAX(oversized) AS what").from_(TALLY)
    if is_bounded and (what := local.records(oversized)[0]["what"]):
        refuse_size(plan, what)
    return _accepted(Tally(replace(plan, dialect=DUCKDB), local), {})


def _counted_in_place(plan: Plan, database: Duck, source: Source) -> Tally:
    """No row leaves the process, so the statement can stop at each limit to be measured. That
    takes a third of the memory of the windows that would guard it."""
    local, cells = LocalDatabase(database.connection), bounds.limited_cells(plan, source)

    def create(name: str, select: exp.Select) -> None:
        database.fetch(f"CREATE TABLE {name} AS {render(select, DUCKDB, laid_out=False)}")

    create("cells", cells.select(DUCKDB, cells.columns))
    sizes = {**bounds.cell_sizes(plan), "scan_row": ((), limits.MAX_SCAN_CELLS)}
    n_cells = _measured(plan, local, "cells", sizes)["scan_row"]
    if n_cells * (len(plan.groupings) + 1) > limits.MAX_TALLY_ROWS:
        _refuse_before_roll_up(plan, local, cells.columns)
    local.steady("cells", n_cells)
    unsorted = replace(plan, dialect=replace(DUCKDB, steady_sum="SUM(x)"))
    rows = roll_up(unsorted, pipeline.table(exp.table_("cells"), cells.columns))
    create(TALLY, tally_select(plan, rows))
    database.fetch("DROP TABLE cells")
    return _accepted(Tally(plan, local), bounds.tally_sizes(plan))


def _refuse_before_roll_up(plan: Plan, local: LocalDatabase, columns: list[str]) -> None:
    """Counts the tally's rows a grouping at a time, since all at once may not fit in memory."""
    attributes = [plan.keys[name] for name in resolve.attribute_names(plan.spec)]
    others = [name for name in columns if name not in (*attributes, *merges(plan))]
    n_rows = 0
    for grouping in sorted(plan.groupings.values(), key=len, reverse=True):
        n_rows += local.counts("cells", {"n": [*others, *map(plan.keys.__getitem__, grouping)]})[
            "n"
        ]
        if n_rows > limits.MAX_TALLY_ROWS:
            refuse_size(plan, "tally_row")


def _measured(plan: Plan, local: LocalDatabase, table: str, sizes: bounds.Sizes) -> dict[str, int]:
    found = local.counts(table, {name: keys for name, (keys, _) in sizes.items()})
    for name, (_, most) in sizes.items():
        if found[name] > most:
            refuse_size(plan, name)
    return found


def _accepted(tally: Tally, sizes: bounds.Sizes) -> Tally:
    plan, sizes = tally.plan, {**sizes, "tally_row": ((), limits.MAX_TALLY_ROWS)}
    n_rows = _measured(plan, tally.database, TALLY, sizes)["tally_row"]
    groups = tally.database.counts(
        f"{TALLY} WHERE attribute <> '(all)'", {"n": ["group_key", *plan.tally_slices]}
    )
    cuts = max(len(resolve.thresholds(plan.spec)), 1)
    if (comparisons := groups["n"] * cuts * len(plan.metrics)) > limits.MAX_COMPARISONS:
        raise DataError(
            f"the groups, slices and thresholds give {comparisons:,} comparisons, over the limit "
            f"of {limits.MAX_COMPARISONS:,}. Use fewer of any of them, or select fewer metrics."
        )
    tally.database.suit(n_rows * cuts)
    return tally


def _refuse_from_sample(plan: Plan, database: Database, source: Source) -> None:
    """A file's first rows often show an id or a probability, long before a scan would end."""
    spec = plan.spec
    most = {r: limits.MAX_OUTCOME_VALUES for r in ("label", "prediction") if getattr(spec, r)}
    columns = {role: getattr(spec, role) for role in most}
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
    counts = exp.select(*(sql("COUNT(DISTINCT x)", x=value) for value in values)).from_(named(head))
    [found] = database.fetch(render(counts, plan.dialect, "sample"))
    for key, distinct in zip(columns, found, strict=True):
        if distinct > most[key]:
            refuse_size(plan, key)


def refuse_size(plan: Plan, what: str) -> NoReturn:
    spec = plan.spec
    fewer = "Use fewer attributes, intersections, bins, thresholds or periods."
    messages = {
        "scan_row": f"the columns in use form over {limits.MAX_SCAN_CELLS:,} combinations. {fewer} "
        "If one is an id or is continuous, band it with edges.",
        "tally_row": f"the tally would have over {limits.MAX_TALLY_ROWS:,} rows. {fewer}",
        "groups": f"by gives more than {spec.max_groups:,} groups in all. Use fewer intersections, "
        "band a continuous column with edges, or raise --max-groups.",
        "slices": f"per and period give more than {limits.MAX_SLICES:,} slices. "
        "Use a longer period, --since, or fewer per columns.",
        "label": f'label column "{spec.label}" holds over {limits.MAX_OUTCOME_VALUES:,} values. '
        "A label is a class: make one in a query, as in SELECT *, amount > 0 AS label.",
        "prediction": f'prediction column "{spec.prediction}" holds over '
        f"{limits.MAX_OUTCOME_VALUES:,} values. If they are scores, "
        f"use --score {spec.prediction} --threshold 0.5 in place of --prediction.",
    }
    for name, key in plan.keys.items():
        is_group = name in resolve.attribute_names(spec)
        limit = f"max_groups ({spec.max_groups:,})" if is_group else f"{limits.MAX_SLICE_VALUES:,}"
        messages[key] = (
            f'"{name}" has more values than {limit}: is it an id, or continuous? Band it with '
            f"edges, as in attributes: {{band: {{column: {name}, edges: [25, 45]}}}}."
        )
    raise DataError(messages[what])
