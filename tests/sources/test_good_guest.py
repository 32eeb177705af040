"""On someone else's server: read only, stop when told, let go, and let partitions be pruned."""

import datetime
import os
import signal
import subprocess
import sys

import pytest
import sqlalchemy

import fairsql
from fairsql import FairsqlError, sources
from tests.support import BASIC, GYP, confusion, wait_until
from tests.support.engines.base import unique_name

pytestmark = pytest.mark.slow
RUNNING = {
    "postgres": "SELECT query FROM pg_stat_activity WHERE state = 'active'",
    "mariadb": "SELECT info AS query FROM information_schema.processlist",
    "mysql": "SELECT info AS query FROM information_schema.processlist",
    "trino": "SELECT query FROM system.runtime.queries WHERE state = 'RUNNING'",
}


def engines(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


def endless_query(engine):
    """10^15 rows, which no test will see the end of."""
    if engine.name == "spark":
        # Its compiled joins never look for a cancellation, and would hold the one test core.
        return "SELECT 'a' AS g, id % 2 AS y, id % 2 AS p FROM RANGE(1000000000000000)"
    table = engine.load(GYP, confusion("a", tp=500, tn=500))
    joins = " ".join(f"CROSS JOIN {table} AS t{i}" for i in range(1, 5))
    every = "t0.y + t1.y + t2.y + t3.y + t4.y >= 0"
    return f"SELECT t0.g AS g, t0.y AS y, t0.p AS p FROM {table} AS t0 {joins} WHERE {every}"


def is_running(engine):
    return any(": audit */" in (row["query"] or "") for row in engine.run(RUNNING[engine.name]))


@engines("duckdb", "sqlite", "postgres", "mariadb", "mysql", "clickhouse", "spark", "trino")
def test_a_timeout_cancels_the_statement(engine):
    with pytest.raises(FairsqlError, match="timeout of 3 seconds"):
        fairsql.audit(engine.source, query=endless_query(engine), timeout=3, **BASIC)
    if engine.name in RUNNING:
        wait_until(lambda: not is_running(engine), "the server to stop")


@engines("mariadb", "mysql")
def test_a_timeout_cancels_though_the_caller_s_pool_has_no_second_connection(engine):
    pooled = sqlalchemy.create_engine(engine.source, pool_size=1, max_overflow=0)
    with pytest.raises(FairsqlError, match="timeout of 1 seconds"):
        fairsql.audit(pooled, query=endless_query(engine), timeout=1, **BASIC)
    pooled.dispose()
    wait_until(lambda: not is_running(engine), "the server to stop")


@engines("duckdb", "sqlite", "postgres", "mariadb", "mysql", "trino")
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cancels_the_statement_and_progress_is_shown_meanwhile(engine, stop, code):
    arguments = [
        "audit",
        engine.source,
        "--query",
        endless_query(engine),
        "--prediction",
        "p",
        "--by",
        "g",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "fairsql", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert process.stderr.readline().startswith("Auditing... ")
            if engine.name in RUNNING:
                wait_until(lambda: is_running(engine), "the statement to start")
            process.send_signal(stop)
            assert (process.wait(60), process.stderr.read().strip()) == (code, "interrupted")
        finally:
            process.kill()
    if engine.name in RUNNING:
        wait_until(lambda: not is_running(engine), "the server to stop")


def test_sigterm_leaves_no_copy_of_the_data(tmp_path):
    (tmp_path / "a.csv").write_text("g,p\na,1\n", encoding="utf-16")
    (temporary := tmp_path / "temporary").mkdir()
    query = "SELECT g, p FROM predictions, RANGE(1000000000000000) WHERE range % 7 > p"
    arguments = ["audit", tmp_path / "a.csv", "--query", query, "--prediction", "p", "--by", "g"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        [sys.executable, "-m", "fairsql", *arguments], env=environment
    ) as process:
        try:
            wait_until(lambda: any(temporary.rglob("text")), "the copy to be made")
            process.terminate()
            assert (process.wait(60), list(temporary.iterdir())) == (143, [])
        finally:
            process.kill()


@engines("duckdb", "sqlite", "postgres", "mariadb", "mysql", "clickhouse")
def test_an_audit_s_connection_can_not_write(engine):
    table = engine.load(GYP, [("a", 1, 1)])
    with (
        sources.connect(engine.source, None, None) as database,
        pytest.raises(FairsqlError, match=r"(?i)read.?only"),
    ):
        database.fetch(f"DROP TABLE {table}")
    assert len(engine.run(f"SELECT * FROM {table}")) == 1


def test_a_function_that_writes_is_stopped_even_under_autocommit(postgres):
    table = postgres.load(GYP, [("a", 1, 1)])
    postgres.execute(f"CREATE SEQUENCE {table}_ids")
    engine = sqlalchemy.create_engine(postgres.url, isolation_level="AUTOCOMMIT")
    with pytest.raises(FairsqlError, match="read-only"):
        fairsql.audit(engine, table=table, where=f"nextval('{table}_ids') > 0", **BASIC)
    engine.dispose()


@engines("sqlite", "postgres", "mariadb", "mysql")
def test_a_pooled_connection_is_returned_able_to_write_on_every_path(engine):
    table = engine.load(GYP, [("a", 1, 1)])
    url = f"sqlite:///{engine.source}" if engine.name == "sqlite" else engine.source
    pooled = sqlalchemy.create_engine(url, pool_size=1, max_overflow=0)
    fairsql.audit(pooled, table=table, **BASIC)
    for mistake in ({"table": "absent"}, {"where": "absent = 1"}, {"positive": "absent"}):
        with pytest.raises(FairsqlError, match="absent"):
            fairsql.audit(pooled, **BASIC | {"table": table} | mistake)
        assert pooled.pool.checkedout() == 0
    with pooled.begin() as connection:
        assert connection.exec_driver_sql(f"DELETE FROM {table}").rowcount == 1
    pooled.dispose()


def test_where_and_time_bounds_let_postgres_prune_partitions(postgres):
    table = unique_name("scored")
    postgres.execute(
        f"CREATE TABLE {table} (g text, y int, p int, t timestamptz) PARTITION BY RANGE (t)"
    )
    for month in (1, 2, 3):
        bounds = f"FROM ('2025-{month}-01 00:00+00') TO ('2025-{month + 1}-01 00:00+00')"
        postgres.execute(f"CREATE TABLE {table}_{month} PARTITION OF {table} FOR VALUES {bounds}")
    days = (datetime.datetime.now(datetime.UTC).date() - datetime.date(2025, 3, 10)).days
    for bounds, expected in (
        ({"since": "2025-02-14", "period": "month", "until": "2025-03-01"}, [0, 1, 0]),
        ({"since": f"{days}d"}, [0, 0, 1]),
        ({"where": "t < '2025-01-20'"}, [1, 0, 0]),
    ):
        sql = fairsql.to_sql(
            dialect="postgres", result="groups", table=table, time="t", **BASIC, **bounds
        )
        assert [postgres.scans(sql, f"{table}_{month}") for month in (1, 2, 3)] == expected
