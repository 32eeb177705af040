"""Steps are written backward from what is asked for, and laying them out changes no word."""

import re

import duckdb
import pytest
import sqlglot
from sqlglot import exp

import fairsql
from fairsql import dialects
from fairsql.dialects import DUCKDB
from fairsql.sql import results
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import sql
from fairsql.sql.core.rendering import render
from fairsql.sql.core.statement import UnknownColumnError
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source
from tests.support import awkward

NUMBERS = pipeline.constants("numbers", [{"a": 1, "b": 10}, {"a": 2, "b": 20}])


def test_a_step_that_nothing_reads_is_not_written():
    rows = NUMBERS.extend("doubled", "Twice a.", {"c": sql("2 * a")})
    rows = rows.extend("idle", "Never read.", {"d": sql("b + 1")})
    rows = rows.layered([("more", "From c.")], {"e": sql("c + 1"), "f": sql("e * e")})
    statement = rows.select(DUCKDB, ["f"], order=["f"])
    assert [step.alias for step in statement.ctes] == ["numbers", "doubled", "more", "more_2"]
    text = render(statement, DUCKDB)
    assert (duckdb.sql(text).fetchall(), "10" in text) == ([(9,), (25,)], False)


def test_a_column_that_no_step_has_is_an_error_before_anything_runs():
    rows = NUMBERS.aggregate("sums", "By a.", ["a"], {"c": sql("SUM(b)")})
    with pytest.raises(UnknownColumnError, match="later reads b"):
        rows.extend("later", "From b.", {"d": sql("b + c")}).select(DUCKDB, ["d"], order=["d"])


@pytest.mark.parametrize("dialect", dialects.ALL, ids=lambda dialect: dialect.name)
@pytest.mark.slow
def test_laying_out_changes_only_white_space(dialect):
    spec = awkward.SCENARIOS["sweep"][0]()[0] | {"reference": {"side": "a  b\n c" * 20}}
    plan = Plan(fairsql.Spec(**spec), dialect)

    def words(*, laid_out):
        select = results.from_source(plan, results.TABLES["findings"], Source(exp.table_("t")))
        tokens = sqlglot.tokenize(render(select, dialect, laid_out=laid_out), read=dialect.sqlglot)
        # For SQL Server, sqlglot would also give each bare column its own name as an alias.
        return re.sub(r"\|(\w+)\|AS\|\1(?=\|)", r"|\1", "|".join(token.text for token in tokens))

    assert words(laid_out=True) == words(laid_out=False)
