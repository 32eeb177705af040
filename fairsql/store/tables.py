"""Which tables a run keeps, their columns, and the statements that create and upgrade them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.tables import TABLES, given
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import sql
from fairsql.sql.history.formats import stored_tally
from fairsql.sql.plan import Plan
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.store.warehouse import LOG_COLUMNS, LoggedRun, Warehouse
from fairsql.store.writer import Writer

CHECKS, CHECK_LOG = "checks", "check_log"
# For publishing: the tally of all the attributes at once, and the groups that were last hidden.
INTERSECTION, HIDDEN = "intersection", "hidden"
RUN_COLUMNS = {name: LOG_COLUMNS[name] for name in ("run_number", "ran_at")}
ADD_COLUMN = "ALTER TABLE {table} ADD COLUMN {column} {type}"
_STORABLE = [name for name, table in TABLES.items() if table.is_storable]
# The kinds of each table's columns.
Schemas = dict[str, dict[str, str]]


def _kept(question: Question, named: Iterable[str] = ()) -> list[str]:
    return [table.name for table in given(question, named) if table.is_storable]


def result_schemas(question: Question, names: Iterable[str]) -> Schemas:
    return {n: {c.name: c.kind for c in TABLES[n].stored_columns(question)} for n in names}


def every_schema(plan: Plan) -> Schemas:
    """The columns that the tally, the check log and each result table have under this plan."""
    results = result_schemas(plan.question, _STORABLE)
    tallies = dict.fromkeys(["tally", INTERSECTION], tally_kinds(plan))
    return tallies | results | {CHECK_LOG: RUN_COLUMNS | results[CHECKS]}


@dataclass(frozen=True)
class Inventory:
    """What a run does with each stored table."""

    # The tables that it creates or widens, and the present columns of those that exist.
    schemas: Schemas
    existing: Mapping[str, Sequence[str]]
    # The result tables that it fills, and those from earlier runs that it empties.
    filled: list[str]
    emptied: list[str]
    # Those from earlier runs that it leaves as they are, since only --result asks for them.
    stale: list[str]

    @classmethod
    def of(
        cls,
        warehouse: Warehouse,
        plan: Plan,
        logged: LoggedRun | None,
        named: Sequence[str],
        others: Schemas,
    ) -> Inventory:
        """Refuses to go on if a table that the run would write is not fairsql's."""
        every = every_schema(plan) | others
        found = warehouse.columns(("runs", *every))
        filled, before = _kept(plan.question, named), _kept(logged.question) if logged else []
        emptied, stale = list[str](), list[str]()
        for name in (name for name in _STORABLE if name in found and name not in filled):
            if name in before:
                emptied.append(name)
            elif _has_own_columns(name, found[name]):
                needs_flag = TABLES[name].is_on_request and name != CHECKS
                (stale if needs_flag else emptied).append(name)
        written = ["tally", *filled, *emptied, *others]
        if plan.has_intersection:
            written.append(INTERSECTION)
        has_log = _has_own_columns(CHECK_LOG, found.get(CHECK_LOG, ()))
        if has_log or CHECKS in filled:
            written.append(CHECK_LOG)
        existing = {name: found[name] for name in ("runs", *written) if name in found}
        for name in (name for name in written if name in found):
            is_ours = has_log if name == CHECK_LOG else "group_key" in found[name]
            if not (logged and is_ours):
                raise warehouse.not_ours(name)
        return cls({name: every[name] for name in written}, existing, filled, emptied, stale)


def _has_own_columns(name: str, columns: Sequence[str]) -> bool:
    """Whether a table has the columns that every version of fairsql gives one of that name."""
    own = [*RUN_COLUMNS, "check_name", "blocking"] if name == CHECK_LOG else TABLES[name].own[:1]
    return {"attribute", "group_name", "group_key", *own} <= set(columns)


def renamed_in_check_log(
    warehouse: Warehouse, question: Question, kept: Inventory
) -> Iterator[str]:
    """Statements that copy the check log's `NAME_slice` columns to their `per` columns, `NAME`.

    Logs from older versions use the longer name. Other tables are derived again, but the log can't
    be.
    """
    former_columns = set(kept.existing.get(CHECK_LOG, ())) - set(kept.schemas.get(CHECK_LOG, ()))
    for axis in TABLES[CHECKS].slices(question):
        if axis.attribute and (former := f"{axis.attribute}_slice") in former_columns:
            new, old = (exp.column(name, quoted=True) for name in (axis.name, former))
            yield warehouse.update(CHECK_LOG, {axis.name: old}, sql("x IS NULL", x=new))


def preparations(
    warehouse: Warehouse, wanted: Schemas, existing: Mapping[str, Sequence[str]], earlier: Schemas
) -> Iterator[str]:
    """Statements that create or alter tables. None is dropped, so that views on them survive."""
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
                yield warehouse.alter(ADD_COLUMN, part, name, kind)
            elif retyped and warehouse.storage.retype:
                yield warehouse.alter(warehouse.storage.retype, part, name, kind)


def upgrade(warehouse: Warehouse, write: Writer, plan: Plan, version: int) -> None:
    """Rewrites a tally of an older format, and so drops any individual scores that it held."""
    tally, kinds = warehouse.table("tally"), tally_kinds(plan)
    upgraded, rows = write.temporary("upgraded", kinds), stored_tally(plan, tally, version)
    write(warehouse.insert(upgraded, kinds, pipeline.select(rows, warehouse.dialect, [*kinds])))
    write(warehouse.delete("tally"))
    write(warehouse.insert(tally, kinds, exp.select(*kinds).from_(upgraded.copy())))
    write.drop(upgraded)
