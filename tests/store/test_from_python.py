"""`fairsql.materialize`, on connections that a scheduler already has."""

import datetime
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pytest
import sqlalchemy

import fairsql
from tests.support.engines.base import unique_name
from tests.support.synthetic import COLUMNS, SCORED, rows_of

pytestmark = pytest.mark.slow

SPEC = SCORED | {"time": "t", "period": "day", "select": "fpr"}
ROWS = [*rows_of(1), *rows_of(2), *rows_of(3)]
FRAME = pd.DataFrame(ROWS, columns=[*COLUMNS])
# Each gives the settings that a run changes.
SETTINGS = {
    "postgres": "SHOW jit",
    "sqlite": "PRAGMA busy_timeout",
    "mariadb": "SELECT @@tx_isolation, @@autocommit, @@time_zone",
}
with_alchemy = pytest.mark.parametrize("store_engine", SETTINGS, indirect=True)


def connected(engine, **options):
    url = f"sqlite:///{engine.source}" if engine.name == "sqlite" else engine.source
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, **options).connect()


def total(engine, name):
    return engine.run(f"SELECT SUM(n_rows) AS n FROM {name}_tally WHERE attribute = 'g'")[0]["n"]


def test_it_returns_what_it_did_and_logs_its_warnings(caplog):
    with duckdb.connect() as connection:
        connection.register("frame", FRAME).execute("CREATE TABLE t AS FROM frame")
        first = fairsql.materialize(connection, table="t", into="ml.f", **SPEC)
        assert (first.run_number, first.n_rows, first.scanned_from) == (1, len(ROWS), None)
        assert first.tables[:3] == ["ml.f_tally", "ml.f_groups", "ml.f_disparities"]
        connection.execute("DELETE FROM t WHERE t = '2025-03-03' AND y = 1 AND g = 'A'")
        second = fairsql.materialize(connection, table="t", into="ml.f", until="2025-03-04", **SPEC)
        assert (second.run_number, second.n_rows) == (2, len(ROWS))
        assert second.scanned_from == datetime.date(2025, 3, 3)
        assert caplog.messages == second.warnings != []
        third = fairsql.materialize(connection, table="t", into="ml.f", restate=True, **SPEC)
        assert third.n_rows == len(ROWS) - 15
        assert fairsql.audit(connection, stored="ml.f").groups["n"].sum() == 2 * third.n_rows


def test_a_frame_needs_a_store_which_may_be_a_connection():
    with pytest.raises(fairsql.FairsqlError, match="can't keep a history in a pandas DataFrame"):
        fairsql.materialize(FRAME, into="f", **SPEC)
    with duckdb.connect() as store:
        assert fairsql.materialize(FRAME, into="f", store=store, **SPEC).n_rows == len(ROWS)
        assert fairsql.audit(stored="f", store=store).groups["n"].sum() == 2 * len(ROWS)


@with_alchemy
@pytest.mark.parametrize("options", [{}, {"isolation_level": "AUTOCOMMIT"}], ids=["usual", "auto"])
def test_a_run_is_one_transaction_and_leaves_the_connection_as_it_was(store_engine, options):
    engine, name = store_engine, unique_name("f")
    spec = SPEC | {"table": engine.load(COLUMNS, ROWS), "into": name}
    with connected(engine, **options) as connection:
        before = connection.exec_driver_sql(SETTINGS[engine.name]).all()
        connection.rollback()
        fairsql.materialize(connection, **spec)
        # The tally has been replaced by the time that the invalid label is found.
        engine.insert(spec["table"], COLUMNS, [*rows_of(4), ("a", 7, 0.5, ROWS[-1][3])])
        with pytest.raises(fairsql.FairsqlError, match="Nothing that was stored has changed"):
            fairsql.materialize(connection, **spec)
        assert total(engine, name) == len(ROWS)
        assert not connection.in_transaction()
        # Another connection finds the lock free.
        engine.execute(f"DELETE FROM {spec['table']} WHERE y = 7")
        fairsql.materialize(engine.source, timeout=20, **spec)
        assert total(engine, name) == len(ROWS) + len(rows_of(4))
        assert connection.exec_driver_sql(SETTINGS[engine.name]).all() == before


@with_alchemy
def test_the_caller_s_open_transaction_is_neither_committed_nor_undone(store_engine):
    table = store_engine.load(COLUMNS, ROWS)
    count = f"SELECT COUNT(*) AS n FROM {table}"
    with connected(store_engine) as connection:
        connection.exec_driver_sql(f"DELETE FROM {table} WHERE y = 1")
        left = connection.exec_driver_sql(count).scalar()
        with pytest.raises(fairsql.FairsqlError, match="Commit or roll back first"):
            fairsql.materialize(connection, table=table, into=unique_name("f"), **SPEC)
        assert connection.exec_driver_sql(count).scalar() == left
        assert store_engine.run(count) == [{"n": len(ROWS)}]
        connection.commit()
        assert (
            fairsql.materialize(connection, table=table, into=unique_name("f"), **SPEC).n_rows
            == left
        )


def test_the_same_holds_on_duckdb():
    with duckdb.connect() as connection:
        connection.register("frame", FRAME).execute("BEGIN; CREATE TABLE t AS FROM frame")
        with pytest.raises(fairsql.FairsqlError, match="Commit or roll back first"):
            fairsql.materialize(connection, table="t", into="f", **SPEC)
        connection.execute("COMMIT")
        assert fairsql.materialize(connection, table="t", into="f", **SPEC).n_rows == len(ROWS)


def test_two_threads_on_one_duckdb_take_turns():
    with duckdb.connect() as store, ThreadPoolExecutor(2) as pool:
        start = threading.Barrier(2)

        def run(connection):
            start.wait()
            return fairsql.materialize(FRAME, into="f", store=connection, **SPEC)

        runs = list(pool.map(run, [store.cursor(), store.cursor()]))
    assert sorted((each.run_number, each.n_rows) for each in runs) == [
        (1, len(ROWS)),
        (2, len(ROWS)),
    ]


def test_a_variable_in_table_is_stored_as_its_value(monkeypatch):
    with duckdb.connect() as connection:
        connection.register("frame", FRAME)
        connection.execute("CREATE TABLE prod_t AS FROM frame; CREATE TABLE test_t AS FROM frame")
        monkeypatch.setenv("STAGE", "prod")
        fairsql.materialize(connection, table="${STAGE}_t", into="f", **SPEC)
        monkeypatch.setenv("STAGE", "test")
        with pytest.raises(fairsql.FairsqlError, match="table was prod_t, and is now test_t"):
            fairsql.materialize(connection, table="${STAGE}_t", into="f", **SPEC)
        monkeypatch.delenv("STAGE")
        assert fairsql.audit(connection, stored="f").groups["n"].sum() == 2 * len(ROWS)
