"""Fills the stored result tables from the stored tally."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql import results
from fairsql.sql.core import pipeline
from fairsql.sql.core.relation import Relation
from fairsql.sql.derivation import PARTS, SUMS, Derivation
from fairsql.sql.plan import Plan
from fairsql.sql.tally import roll_up
from fairsql.store.tables import Schemas
from fairsql.store.warehouse import Warehouse
from fairsql.store.writer import Writer

# A row of a Postgres table must fit in a page of 8 kB, which a row within a statement need not.
_MOST_KEPT_COLUMNS = 800


def derive(
    warehouse: Warehouse, write: Writer, plan: Plan, tables: Schemas, where: exp.Expr | None = None
) -> None:
    """Replaces these tables' rows, in the periods that meet the condition or else in all."""
    temporary: list[exp.Table] = []

    def keep(rows: Relation) -> Relation:
        if len(rows.written_columns) > _MOST_KEPT_COLUMNS:
            return rows
        select = pipeline.select(rows, plan.dialect, rows.written_columns)
        temporary.append(write.temporary_copy(f"steps_{len(temporary) + 1}", select))
        return rows.kept_in(temporary[-1])

    stored = warehouse.table("tally"), warehouse.table("disparities")
    shared = None
    if warehouse.storage.creates_from_select:
        shared = Derivation(plan, roll_up.stored(plan, stored[0], where), keep, (PARTS, SUMS))
    for name, columns in tables.items():
        select = results.from_stored(plan, name, *stored, where and where.copy(), shared=shared)
        write(warehouse.delete(name, where))
        write(warehouse.insert(warehouse.table(name), columns, select))
    for table in temporary:
        write.drop(table)
