"""A stored tally of any format, read as one of the present format."""

from __future__ import annotations

from sqlglot import exp

from fairsql.plan import Question
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, Operand, col, fill
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally import group_names, spelling
from fairsql.sql.tally.measures import EXTREMES, HAS_CODES
from fairsql.sql.tally.roll_up import tally_kinds
from fairsql.sql.tally.statistics import stand_ins, stored_form
from fairsql.sql.tally.statistics.probabilities import product, term_pairs

FORMAT_VERSION = 5


def stored_tally(plan: Plan, table: exp.Table, version: int = FORMAT_VERSION) -> Relation:
    if version == FORMAT_VERSION:
        return pipeline.table(table, tally_kinds(plan))
    purpose = f"A tally of format {version}, in the present format."
    return raw_tally(plan, table).extend("upgraded", purpose, columns_of(plan, version))


def awaiting_scan(question: Question, version: int = 1) -> dict[str, int]:
    """The columns that this format lacks and only a new scan can fill, with their values till then.

    Format 3 leaves the codes for missing out of amounts, but may hold an older format's periods.
    """
    found = {HAS_CODES.name: 1} if version < 4 and question.amount_codes else {}
    return found | {product(*each): 0 for each in term_pairs(question) if version < 5}


def as_column(plan: Plan, name: str, value: Operand) -> exp.Expr:
    """The value, with the type of this numeric column of the tally."""
    return plan.double(value) if tally_kinds(plan).get(name) == "double" else plan.integer(value)


def raw_tally(plan: Plan, table: exp.Table) -> Relation:
    """The table, with the columns that it may have in any format."""
    return pipeline.table(table, [*tally_kinds(plan), *(measure.name for measure in EXTREMES)])


def columns_of(plan: Plan, version: int) -> Columns:
    """Each column of the present format, as an expression over a `raw_tally` of `version`."""
    found = {name: col(name) for name in tally_kinds(plan)}
    for name, value in awaiting_scan(plan.question, version).items():
        found[name] = as_column(plan, name, value)
    if version >= 3:
        return found
    found |= stand_ins(plan)
    if version == 2:
        return found
    found |= stored_form(plan)
    if plan.question.period:
        found["earliest_time"] = plan.double(exp.Null())
    return found | (_plain_names(plan) if plan.question.attributes.is_normalized else {})


def _plain_names(plan: Plan) -> Columns:
    """Format 1 may name a group 1.0, where the present format names it 1."""
    question, dialect, plain = plan.question, plan.dialect, Columns()
    for name in (*question.membership.attributes, *question.per):
        if not question.attributes.definition(name).map:
            value = spelling.plain_name(dialect, plan.native(dialect.collated, plan.keys[name]))
            plain[plan.keys[name]] = spelling.plain_code(dialect, value)
    names = {name: fill(value, plain) for name, value in group_names.columns(plan).items()}
    return {name: plan.native(dialect.shown, value) for name, value in (plain | names).items()}
