"""The harness itself: a fault here would pass or fail other tests for the wrong reason."""

import math
import subprocess
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import psycopg
import pytest

from tests.support.engines import ENGINES

AWKWARD_TEXT = ["O'Brien", "50%", "%%", "a :b", "a\\b", "{{ x }}", "${x}", "日本", "a ", "", None]
AWKWARD_NAMES = ["group", "Race/Ethnicity", "Age >= 62", "riskScore"]
STAND_INS = ("bigquery", "snowflake")

on_engines_with_plans = pytest.mark.parametrize(
    "engine", [name for name in ENGINES if name not in STAND_INS], indirect=True
)


def round_trip(engine, kind, values):
    table = engine.load({"id": "int", "v": kind}, list(enumerate(values)))
    return [row["v"] for row in engine.run(f"SELECT v FROM {table} ORDER BY id")]


def test_awkward_text_survives(engine):
    assert round_trip(engine, "text", AWKWARD_TEXT) == AWKWARD_TEXT


def test_awkward_names_survive(engine):
    table = engine.load(dict.fromkeys(AWKWARD_NAMES, "int"), [(0, 1, 2, 3)])
    columns = ", ".join(f"t.{engine.quote(name)}" for name in AWKWARD_NAMES)
    assert engine.run(f"SELECT {columns} FROM {table} AS t") == [
        {"group": 0, "Race/Ethnicity": 1, "Age >= 62": 2, "riskScore": 3}
    ]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("int", [0, -(2**40), None]),
        ("double", [0.0, 0.1 + 0.2, -1e300, None]),
        ("decimal", [Decimal("0.0625"), Decimal("-123456.5"), Decimal(0), None]),
        ("bool", [True, False, None]),
    ],
)
def test_numbers_survive(engine, kind, values):
    assert round_trip(engine, kind, values) == values


def test_float32_is_rounded_alike_everywhere(engine):
    table = engine.load({"v": "float32"}, [(0.7,)])
    double = {"postgres": "FLOAT8", "bigquery": "FLOAT64"}.get(engine.name, "DOUBLE")
    assert engine.run(f"SELECT CAST(v AS {double}) AS wide FROM {table}") == [
        {"wide": 0.699999988079071}
    ]


def test_nan_and_infinity_are_stored_or_null(engine):
    nan, infinity = round_trip(engine, "double", [math.nan, -math.inf])
    assert math.isnan(nan) if engine.stores_nan else nan is None
    assert infinity == (-math.inf if engine.stores_infinity else None)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("date", date(2024, 2, 29)), ("timestamp", datetime(2024, 2, 29, 23, 59, 58, 123456))],
)
def test_dates_and_times_survive(engine, kind, value):
    expected = str(value) if engine.name == "sqlite" else value
    assert round_trip(engine, kind, [value, None]) == [expected, None]


def test_zoned_timestamp_keeps_its_instant(engine):
    instant = datetime(2024, 3, 1, 0, 30, tzinfo=timezone(timedelta(hours=2)))
    stored, missing = round_trip(engine, "timestamptz", [instant, None])
    stored = datetime.fromisoformat(str(stored))
    assert (stored if stored.tzinfo else stored.replace(tzinfo=UTC)) == instant
    assert missing is None


@pytest.mark.parametrize("size", [0, 10_000])
def test_every_row_is_loaded(engine, size):
    rows = [(f"g{number % 7}", number, number / 7, number % 2 == 0) for number in range(size)]
    table = engine.load({"g": "text", "i": "int", "s": "double", "y": "bool"}, rows)
    sql = f"/* a comment */\nWITH c AS (SELECT COUNT(i) AS n FROM {table}) SELECT n FROM c"
    assert engine.run(sql) == [{"n": size}]


def test_statement_is_sent_unchanged(engine):
    assert engine.run("SELECT '50% %% %s :b ? {x}' AS v") == [{"v": "50% %% %s :b ? {x}"}]


@on_engines_with_plans
def test_chain_of_windows_is_one_scan(engine):
    table = engine.load({"g": "int", "n": "int"}, [(1, 2), (2, 3), (2, 4)])
    steps = [f"s0 AS (SELECT p.g, SUM(p.n) AS n0 FROM {table} AS p GROUP BY p.g)"]
    # A ranking, because DuckDB 2 turns MAX(n) OVER (PARTITION BY g) into a self-join.
    steps += [
        f"s{i + 1} AS (SELECT g, RANK() OVER (ORDER BY n{i}) AS n{i + 1} FROM s{i})"
        for i in range(3)
    ]
    assert engine.scans(f"/* a comment */\nWITH {', '.join(steps)} SELECT * FROM s3", table) == 1


@on_engines_with_plans
def test_self_join_is_two_scans(engine):
    table, other = (engine.load({"g": "int", "n": "int"}, [(1, 2), (2, 3)]) for _ in range(2))
    sql = f"SELECT a.g FROM {table} AS a JOIN {table} AS b ON a.g = b.n"
    assert engine.scans(sql, table) == 2
    assert engine.scans(sql, other) == 0


def test_psql_tells_null_from_empty_text(postgres):
    assert postgres.psql("SELECT NULL AS a, '' AS b, '日本, :x' AS c") == [
        {"a": None, "b": "", "c": "日本, :x"}
    ]


def test_postgres_zone_is_not_utc(postgres):
    assert postgres.run("SHOW timezone") == [{"TimeZone": "America/New_York"}]


def test_guarded_role_needs_a_password(postgres):
    if not postgres.is_throwaway:
        pytest.skip("the given server has its own authentication rules")
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(host=postgres.host, port=postgres.port, user="guarded", password="wrong")


def test_dbt_starts(dbt):
    # Not --version, which looks for a newer release on the network.
    subprocess.run([dbt.executable, "--help"], check=True, capture_output=True)
