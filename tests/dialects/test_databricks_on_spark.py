"""The SQL that is written for Databricks, on the open-source Spark that Databricks grew from."""

from collections import Counter
from functools import cache

import pandas as pd
import pytest

import fairsql
from fairsql import dialects
from fairsql.sources.spark import Spark
from tests.support import awkward
from tests.support.oracle import assert_matches

table_in = cache(awkward.load)


@pytest.mark.parametrize(
    ("scenario", "result"), [("plain", "disparities"), ("monthly", "criteria")]
)
def test_standalone_sql_matches_the_oracle(spark, scenario, result):
    spec, oracle = awkward.SCENARIOS[scenario][0]()
    sql = fairsql.to_sql(dialect="databricks", result=result, table=table_in(spark), **spec)
    assert_matches(spark.run(sql), oracle.table(result))


@pytest.fixture
def as_databricks(spark, monkeypatch):
    monkeypatch.setattr(Spark, "dialect", dialects.named("databricks"))
    return spark.source


def test_an_audit_s_statement_matches_the_oracle(spark, as_databricks):
    build, tables = awkward.SCENARIOS["sweep"]
    spec, oracle = build()
    audit = fairsql.audit(as_databricks, table=table_in(spark), **spec)
    for table in tables:
        assert_matches(getattr(audit, table), oracle.table(table))


@pytest.mark.parametrize("time", ["at_utc", "at_local", "day"])
def test_days_are_cut_in_utc_whatever_the_session_s_zone(spark, as_databricks, time):
    spec = {"table": table_in(spark), "prediction": "said", "by": "dept", "period": "day"}
    zone = as_databricks.conf.get("spark.sql.session.timeZone")
    as_databricks.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        audit = fairsql.audit(as_databricks, time=time, **spec)
    finally:
        as_databricks.conf.set("spark.sql.session.timeZone", zone)
    assert "MAKE_TIMESTAMP" in audit.sql
    totals = audit.groups.query("attribute == '(all)'")
    expected = Counter(str(day)[:10] for day in pd.to_datetime(awkward.frame()["day"]))
    assert (
        dict(zip(totals["period"].map(lambda day: str(day)[:10]), totals["n"], strict=True))
        == expected
    )
