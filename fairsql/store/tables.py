"""The stored tables' columns, and the statements that create, widen and upgrade them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from fairsql.spec import Spec
from fairsql.sql import results
from fairsql.sql.history.formats import stored_tally
from fairsql.sql.plan import Plan
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.store.warehouse import LOG_COLUMNS, Warehouse, Writer

_ALWAYS = ("groups", "disparities", "criteria", "calibration")
_WHEN_ASKED_FOR = ("confusion", "by_score", "changes", "frontier")
WHEN_NAMED = ("impact", "frontier", "drivers")
CHECK_LOG = "check_log"
# For publishing: the tally of all the attributes at once, and the groups that were last hidden.
INTERSECTION, HIDDEN = "intersection", "hidden"
RUN_COLUMNS = {name: LOG_COLUMNS[name] for name in ("run_number", "ran_at")}
# The kinds of each table's columns.
Schemas = dict[str, dict[str, str]]


def derived(*specs: Spec, named: Sequence[str] = ()) -> list[str]:
    """The result tables that are kept for any of these specs, apart from `checks`."""
    asked = (n for n in _WHEN_ASKED_FOR if any(map(results.TABLES[n].is_asked_for, specs)))
    return list(dict.fromkeys([*_ALWAYS, *asked, *(n for n in WHEN_NAMED if n in named)]))


def schemas(plan: Plan, *earlier: Spec, named: Sequence[str] = ()) -> Schemas:
    """A table that only an earlier spec had is still kept, so that it is emptied."""
    found = {"tally": tally_kinds(plan)}
    for name in (*derived(plan.spec, *earlier, named=named), "checks"):
        found[name] = {c.name: c.kind for c in results.TABLES[name].stored_columns(plan.spec)}
    if plan.has_intersection:
        found[INTERSECTION] = found["tally"]
    return found | {CHECK_LOG: RUN_COLUMNS | found["checks"]}


def is_check_log(columns: Sequence[str]) -> bool:
    return {*RUN_COLUMNS, "check_name", "group_key", "blocking"} <= set(columns)


def preparations(
    warehouse: Warehouse, wanted: Schemas, existing: Mapping[str, Sequence[str]], earlier: Schemas
) -> Iterator[str]:
    """Tables are only created and widened, never dropped, so that views on them survive."""
    if not warehouse.has_schema():
        yield f"CREATE SCHEMA IF NOT EXISTS {warehouse.quoted(warehouse.schema or '')}"
    for part, kinds in wanted.items():
        if part not in existing:
            yield warehouse.create(warehouse.table(part), kinds)
            continue
        present = {name.lower() for name in existing[part]}
        for name, kind in kinds.items():
            retyped = kind != "integer" and earlier.get(part, {}).get(name, kind) != kind
            if name.lower() not in present:
                add = "ALTER TABLE {table} ADD COLUMN {column} {type}"
                yield warehouse.alter(add, part, name, kind)
            elif retyped and warehouse.storage.retype:
                yield warehouse.alter(warehouse.storage.retype, part, name, kind)


def upgrade(warehouse: Warehouse, write: Writer, plan: Plan, version: int) -> None:
    """Write a tally of an older format again, which takes out what points to a person."""
    tally, kinds = warehouse.table("tally"), tally_kinds(plan)
    upgraded, rows = write.temporary("upgraded", kinds), stored_tally(plan, tally, version)
    write(warehouse.insert(upgraded, kinds, rows.select(warehouse.dialect, [*kinds])))
    write(warehouse.delete("tally"))
    write(warehouse.insert(tally, kinds, exp.select(*kinds).from_(upgraded.copy())))
    write.drop(upgraded)
