"""Reads a covariate, and looks at its first rows to tell whether it is a number."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlglot import exp

from fairsql.sql.core import pipeline, user_sql
from fairsql.sql.core.expressions import Columns, all_of, case, col, joined, sql, text, texts, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow

SAMPLE_ROWS = 10_000
# What may stand in a number that is written for people. Without these, a cast can read it.
_SIGNS = ("$", "\N{EURO SIGN}", "\N{POUND SIGN}", "%", ",", ".", " ")


@dataclass(frozen=True)
class NumberCovariate:
    name: str
    # It is measured from this point, so that the sums of products keep their precision.
    origin: float = 0


def _expression(plan: Plan, name: str) -> exp.Expr | None:
    """A derived covariate's own SQL."""
    if written := plan.question.attributes.definition(name).sql:
        own = user_sql.expression(f"attributes.{name}.sql", written, plan.dialect)
        return exp.Paren(this=own.node())
    return None


def may_be_number(plan: Plan, name: str) -> bool:
    """Bands, maps, conditions and columns that are declared under `attributes` are categories."""
    if not (own := plan.question.attributes.derived.get(name)):
        return True
    if not own.sql or own.edges or own.map:
        return False
    return not user_sql.expression(f"attributes.{name}.sql", own.sql, plan.dialect).is_condition


def as_number(plan: Plan, row: SourceRow, name: str) -> exp.Expr:
    own = _expression(plan, name)
    return plan.double(own) if own else row.number_unless_code(name)


def _first_rows(plan: Plan, row: SourceRow, value: exp.Expr, is_given: exp.Expr) -> Relation:
    where = all_of(row.condition(None), is_given)
    rows = Relation("first_rows", "The first rows with a value.", source=row.source.relation)
    return replace(rows, defined={"x": value}, where=where, limit=SAMPLE_ROWS)


def _summed(plan: Plan, rows: Relation, columns: Columns) -> exp.Select:
    return pipeline.select(rows, plan.dialect, {n: plan.double(x) for n, x in columns.items()})


def texts_sample(plan: Plan, source: Source, name: str) -> exp.Select:
    """Counts the first values: all, the numbers and the codes, then distinct numbers and dates."""
    row, dialect = SourceRow(plan, source), plan.dialect
    value = plan.native(
        dialect.text, _expression(plan, name) or source.read(name, row.column(name))
    )
    words = texts(filter(None, plan.question.outcomes.missing_words))
    is_given = sql(
        "NULLIF(x, '') NOT IN (words)", x=plan.native(dialect.folded, value), words=words
    )
    bare = col("x")
    for sign in _SIGNS:
        bare = sql("REPLACE(x, sign_, '')", x=bare, sign_=text(sign))
    is_number = joined(
        "OR", (sql("x IS NOT NULL", x=plan.native(dialect.parsed, x)) for x in ("x", bare))
    )
    is_code = sql("SUBSTRING(x, 1, 2) IN (xs)", xs=texts(f"0{digit}" for digit in range(10)))
    columns = {"n": sql("COUNT(*)"), "n_numbers": total(1, is_number), "n_codes": total(1, is_code)}
    is_date = sql("x LIKE '____-__-__%' OR x LIKE '%_/%_/__%' AND SUBSTRING(x, 1, 1) <= '9'")
    for kind, test in (("numbers", is_number), ("dates", is_date)):
        columns[f"n_distinct_{kind}"] = sql("COUNT(DISTINCT x)", x=case([(test, "x")]))
    return _summed(plan, _first_rows(plan, row, value, is_given), columns)


def numbers_sample(plan: Plan, source: Source, name: str) -> exp.Select:
    """The first values' count, mean, range, and number of distinct whole numbers."""
    row = SourceRow(plan, source)
    value = as_number(plan, row, name)
    whole = case([(sql("x = FLOOR(x)"), "x")])
    columns = {"n": sql("COUNT(*)"), "mean": sql("AVG(x)"), "span": sql("MAX(x) - MIN(x)")}
    columns["n_distinct"] = sql("COUNT(DISTINCT x)", x=whole)
    return _summed(plan, _first_rows(plan, row, value, is_finite(value)), columns)
