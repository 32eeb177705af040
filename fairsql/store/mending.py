"""Brings a stored tally's values to the form in which a scan now gives them."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from fairsql.spec import resolve
from fairsql.sql.core.expressions import Columns, case, joined, number, one_of, sql
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods, spelling
from fairsql.sql.tally.roll_up import group_names, period_key
from fairsql.store.warehouse import Warehouse


def updates(warehouse: Warehouse, plan: Plan) -> Iterator[str]:
    """No statement, for a tally that needs none."""
    if plan.spec.time:
        yield from _one_time_a_period(warehouse, plan)
    if plan.spec.normalize_groups:
        yield from _plain_names(warehouse, plan)


def _one_time_a_period(warehouse: Warehouse, plan: Plan) -> Iterator[str]:
    key, latest = period_key(plan), sql("COALESCE(x, MAX(latest_time))", x=periods.newest(plan))
    mixed = exp.select(key, latest).from_(warehouse.table("tally")).group_by(key)
    if found := warehouse.fetch(mixed.having(sql("MIN(latest_time) < MAX(latest_time)"))):
        times = case((sql("x = n", x=key, n=int(n)), float(time)) for n, time in found)
        among = one_of(key, [number(int(n)) for n, _ in found])
        yield warehouse.update("tally", {"latest_time": times}, among)


def _plain_names(warehouse: Warehouse, plan: Plan) -> Iterator[str]:
    """Otherwise a group would have one name in older periods, and another in newer ones."""
    spec, dialect, plain = plan.spec, plan.dialect, Columns()
    for name in (*resolve.attribute_names(spec), *spec.per):
        if not resolve.attribute(spec, name).map:
            value = spelling.plain_name(dialect, plan.native(dialect.collated, plan.keys[name]))
            plain[plan.keys[name]] = plan.native(dialect.shown, spelling.plain_code(dialect, value))
    tests = [sql("a <> b", a=plan.native(dialect.collated, k), b=x) for k, x in plain.items()]
    outdated = exp.select("1").from_(warehouse.table("tally"))
    if tests and warehouse.fetch(outdated.where(joined("OR", tests)).limit(1)):
        yield warehouse.update("tally", plain)
        yield warehouse.update("tally", group_names(plan))
