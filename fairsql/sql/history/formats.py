"""A stored tally of any format, read as one of the present format."""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import resolve
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, col, fill
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling, stored_form
from fairsql.sql.tally.measures import EXTREMES
from fairsql.sql.tally.roll_up import group_names, tally_kinds

FORMAT_VERSION = 2


def stored_tally(plan: Plan, table: exp.Table, version: int = FORMAT_VERSION) -> Rows:
    if version == FORMAT_VERSION:
        return pipeline.table(table, tally_kinds(plan))
    purpose = "A tally of format 1, in the present format."
    return raw_tally(plan, table).extend("upgraded", purpose, columns_of(plan, version))


def raw_tally(plan: Plan, table: exp.Table) -> Rows:
    """The table, with the columns that it may have in any format."""
    return pipeline.table(table, [*tally_kinds(plan), *(measure.name for measure in EXTREMES)])


def columns_of(plan: Plan, version: int) -> Columns:
    """Each column of the present format, from those of a `raw_tally` in that one."""
    found = {name: col(name) for name in tally_kinds(plan)}
    if version == FORMAT_VERSION:
        return found
    found |= stored_form.columns(plan)
    if plan.spec.period:
        found["earliest_time"] = plan.double(exp.Null())
    return found | (_plain_names(plan) if plan.spec.normalize_groups else {})


def _plain_names(plan: Plan) -> Columns:
    """Format 1 may hold a group as 1.0, which a scan now names 1."""
    spec, dialect, plain = plan.spec, plan.dialect, Columns()
    for name in (*resolve.attribute_names(spec), *spec.per):
        if not resolve.attribute(spec, name).map:
            value = spelling.plain_name(dialect, plan.native(dialect.collated, plan.keys[name]))
            plain[plan.keys[name]] = spelling.plain_code(dialect, value)
    names = {name: fill(value, plain) for name, value in group_names(plan).items()}
    return {name: plan.native(dialect.shown, value) for name, value in (plain | names).items()}
