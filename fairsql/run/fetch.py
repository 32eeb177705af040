"""Sends the source its one statement, and refuses a tally that is past a limit."""

from __future__ import annotations

from dataclasses import replace
from typing import NoReturn

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB
from fairsql.errors import DataError
from fairsql.run.derive import Tally
from fairsql.run.local_database import LocalDatabase
from fairsql.run.locate import Located
from fairsql.sources.database import Database
from fairsql.spec import Spec, resolve
from fairsql.sql.core.expressions import col, number, sql
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally.bounds import bounded_tally
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.sql.tally.source import Source

_SAMPLE_ROWS, _QUICKLY_SCANNED_BYTES = 30_000, 10_000_000


def scanned(spec: Spec, database: Database, located: Located) -> tuple[Tally, str]:
    """The tally, and the statement that was sent for it."""
    plan, source = Plan.for_audit(spec, database.dialect), located.source
    if located.n_bytes > _QUICKLY_SCANNED_BYTES and not spec.query:
        _refuse_from_sample(plan, database, source)
    statement = render(bounded_tally(plan, source), plan.dialect, "audit")
    return fetched(plan, database, statement, is_bounded=True), statement


def fetched(plan: Plan, database: Database, statement: str, *, is_bounded: bool = False) -> Tally:
    """The tally that a statement gives, unless it is past a limit."""
    kinds = tally_kinds(plan) | ({"oversized": "text"} if is_bounded else {})
    tally = Tally(replace(plan, dialect=DUCKDB), LocalDatabase.fetching(database, statement, kinds))
    groups = sql("COUNT(DISTINCT ROW(keys))", keys=[*map(col, ["group_key", *plan.tally_slices])])
    facts = exp.select(
        "COUNT(*) AS n_rows",
        exp.Filter(this=groups, expression=exp.Where(this=sql("attribute <> '(all)'"))).as_(
            "n_groups"
        ),
        "MAX(oversized) AS oversized" if is_bounded else "NULL AS oversized",
    )
    [size] = tally.database.records(facts.from_(tally.relation))
    if size["oversized"] or size["n_rows"] > limits.MAX_TALLY_ROWS:
        refuse_size(plan, size["oversized"] or "tally_row")
    cuts = max(len(resolve.thresholds(plan.spec)), 1)
    if (comparisons := size["n_groups"] * cuts * len(plan.metrics)) > limits.MAX_COMPARISONS:
        raise DataError(
            f"the groups, slices and thresholds give {comparisons:,} comparisons, over the limit "
            f"of {limits.MAX_COMPARISONS:,}. Use fewer of any of them, or select fewer metrics."
        )
    tally.database.suit(size["n_rows"] * cuts)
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
