"""The author's SQL is parsed to be checked, and then runs as it was written."""

import datetime

import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import fairsql
from fairsql import FairsqlError, dialects
from tests.support import both_ways

SPEC = {"prediction": "p", "by": "g"}
GP = {"g": "text", "p": "int"}


@pytest.mark.parametrize("dialect", [dialect.name for dialect in dialects.ALL])
def test_where_query_and_sql_are_in_the_statement_letter_for_letter(dialect):
    written = {"where": "coalesce(b,a)  >= 1", "query": "select *\n  from t where lower(g)!='x'"}
    statement = fairsql.to_sql(
        dialect=dialect, **SPEC, **written, attributes={"g": {"sql": "substr(g,1,2)"}}
    )
    assert [text for text in (*written.values(), "substr(g,1,2)") if text not in statement] == []


def test_duckdb_s_date_add_keeps_its_meaning(tmp_path):
    days = [datetime.date(2025, 1, day) for day in range(1, 11)]
    pd.DataFrame({"g": "a", "p": 1, "d": days}).to_parquet(tmp_path / "a.parquet")
    condition = "CAST(date_add(d, 3) AS TEXT) >= '2025-01-10' AND typeof(date_add(d, 3)) = 'DATE'"
    for fields in ({"where": condition}, {"query": f"FROM a WHERE {condition}"}):
        assert fairsql.audit(tmp_path / "a.parquet", **SPEC, **fields).groups["n"][0] == 4


def test_databricks_datediff_counts_midnights_as_it_does_when_typed(spark):
    late, early = datetime.datetime(2025, 1, 1, 12), datetime.datetime(2025, 1, 2, 9)
    table = spark.load(GP | {"a": "timestamp", "b": "timestamp"}, [("a", 1, late, early)])
    fields = {"table": table, "where": "datediff(b, a) >= 1", "result": "groups"}
    assert spark.run(fairsql.to_sql(dialect="databricks", **SPEC, **fields))[0]["n"] == 1


def test_strings_comments_and_a_with_of_its_own_come_through(engine):
    table = engine.load(GP, [("x\n  ${y} é", 1), ("z", 1), ("tally", 0)])
    name = engine.quote(table)
    line_break = r"\n" if engine.name == "bigquery" else "\n"
    query = f"WITH tally AS (SELECT g, p FROM {name}) -- all\nSELECT g, p /* two */ FROM tally;"
    where = f"g = 'x{line_break}  ${{y}} é' OR g = 'z' -- not the third"
    for groups in both_ways(engine, "groups", **SPEC, query=query, where=where):
        assert list(groups["n"]) == [2, 1, 1]


def test_a_query_over_a_frame_may_define_predictions_itself():
    query = "WITH predictions AS (FROM predictions WHERE p = 1) FROM predictions"
    assert (
        fairsql.audit(pd.DataFrame({"g": "a", "p": [0, 1]}), **SPEC, query=query).groups.n[0] == 1
    )


@pytest.mark.parametrize("dialect", ["sqlserver", "oracle", "redshift"])
def test_a_query_s_with_leads_the_statement_where_it_can_not_be_nested(dialect):
    query = "WITH tally AS (SELECT * FROM t), b (g, p) AS (SELECT g, p FROM tally) SELECT * FROM b"
    statement = fairsql.to_sql(dialect=dialect, query=query, **SPEC)
    names = [
        step.alias for step in sqlglot.parse_one(statement, dialects.named(dialect).sqlglot).ctes
    ]
    assert (statement.count("WITH "), names[:2]) == (1, ["tally", "b"])
    assert len(set(names)) == len(names)


def test_order_by_on_sql_server_is_refused_unless_it_limits_the_rows():
    with pytest.raises(FairsqlError, match=r"no ORDER BY.*Take it out"):
        fairsql.to_sql(dialect="sqlserver", query="SELECT * FROM t ORDER BY g", **SPEC)
    query = "SELECT TOP 9 * FROM t WHERE g = 'é' ORDER BY g"
    statement = sqlglot.parse_one(fairsql.to_sql(dialect="sqlserver", query=query, **SPEC), "tsql")
    assert [literal.name for literal in statement.find_all(exp.National)] == ["é"]


def test_a_comment_that_mysql_would_run_is_not_sent():
    where = "p = 1 /*! OR SLEEP(9) */ AND p > 0"
    assert "p = 1 AND p > 0" in fairsql.to_sql(dialect="mysql", table="t", where=where, **SPEC)
