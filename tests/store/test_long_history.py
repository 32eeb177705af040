"""A history of any length is read whole, and a run derives only the periods that have changed."""

import datetime

import pytest
import sqlalchemy

import fairsql
from tests.store.test_materialize import History
from tests.support import command, write_spec
from tests.support.oracle import assert_matches
from tests.support.synthetic import COLUMNS, rows_of

pytestmark = pytest.mark.slow
ODD_NAMES = ['a,"b"', "two\nlines", "return\r", "tab\tbed", "\\.", "\\N", "NULL", " é ", "", None]


@pytest.fixture
def history(store_engine, tmp_path):
    return History(store_engine, tmp_path)


def test_checks_go_on_when_the_history_outgrows_the_limits_of_one_audit(history, monkeypatch):
    # The notes on strata read the comparisons too.
    history.spec |= {"control": "site", "attributes": {"site": {"sql": "'Leeds'"}}}
    history.add(5, flagged=400)
    history.run()
    expected = fairsql.audit(**history.spec)
    assert len(history.stored("tally")) > 40
    monkeypatch.setattr("fairsql.limits.MAX_TALLY_ROWS", 20)
    monkeypatch.setattr("fairsql.limits.MAX_COMPARISONS", len(expected.disparities) - 1)
    monkeypatch.setattr("fairsql.sources.alchemy.BATCH_ROWS", 7)

    checked = command("check", write_spec(history.folder, **history.spec), "--stored", history.name)
    assert (checked.code, "FAIL (blocks)" in checked.out) == (1, True), checked.err
    stored = fairsql.audit(history.engine.source, stored=history.name)
    assert_matches(stored.checks.to_dict("records"), expected.checks)
    assert stored.groups["n"].tolist() == expected.groups["n"].tolist()
    with pytest.raises(fairsql.FairsqlError, match="give a later --since"):
        stored.disparities  # noqa: B018
    recent = fairsql.audit(history.engine.source, stored=history.name, since="2025-03-05")
    assert recent.disparities["period"].min() == datetime.datetime(2025, 3, 5)


def test_a_history_too_long_for_one_scan_is_stored_a_span_at_a_time(history, monkeypatch):
    for day in range(5, 21):
        history.add(day)
    expected = fairsql.audit(**history.spec).groups
    # A day has 12 rows in the tally.
    monkeypatch.setattr("fairsql.limits.MAX_TALLY_ROWS", 12 * 15)
    assert "give --until, and move it on in each run" in history.run(code=2).err
    history.run("--until", "2025-03-11")
    history.run()
    assert_matches(history.stored("groups"), expected)


def test_any_name_of_a_group_is_read_back_as_it_was(history):
    rows = [(name, *row[1:]) for name in ODD_NAMES for row in rows_of(4)[:3]]
    history.engine.insert(history.table, COLUMNS, rows)
    history.run()
    stored = fairsql.audit(history.engine.source, stored=history.name).groups
    assert set(stored["group_name"]) >= {"(missing)", *filter(None, ODD_NAMES)}
    assert_matches(history.stored("groups"), stored)


def test_the_dates_and_texts_of_postgres_do_not_depend_on_the_session(postgres, tmp_path):
    history = History(postgres, tmp_path)
    postgres.insert(history.table, COLUMNS, [("é", *row[1:]) for row in rows_of(4)])
    history.run()
    options = {"options": "-c DateStyle=SQL,DMY", "client_encoding": "LATIN1"}
    engine = sqlalchemy.create_engine(postgres.source, connect_args=options)
    with engine.connect() as connection:
        connection.exec_driver_sql("SELECT 1")
        assert_matches(
            history.stored("groups"), fairsql.audit(connection, stored=history.name).groups
        )
        assert connection.exec_driver_sql("SHOW DateStyle").scalar() == "SQL, DMY"
    engine.dispose()


def test_a_restatement_derives_only_the_periods_that_changed(history):
    history.run()
    history.change("UPDATE {} SET y = 1 - y WHERE t = '2025-03-02' OR t IS NULL")
    mark = f"UPDATE {history.name}_groups SET n = n + {{}} WHERE period <> '2025-03-02'"
    history.engine.execute(mark.format(1000))
    history.run("--restate")
    # Had the other periods been derived again, this would leave them wrong.
    history.engine.execute(mark.format(-1000))
    history.assert_equals_an_audit()


def test_steps_that_are_too_wide_for_a_table_of_postgres_are_not_kept(postgres, tmp_path):
    history = History(postgres, tmp_path)
    history.spec["amounts"] = {f"amount_{i}": {"column": "s"} for i in range(20)}
    history.spec["metrics"] = {f"own_{i}": f"(fp + {i}) / (tp + tn)" for i in range(50)}
    history.spec |= {"weight": "s", "weight_type": "sampling", "unit": "s"}
    history.run()
    history.assert_equals_an_audit(["groups"])


@pytest.mark.parametrize(("work_mem", "times"), [("4MB", 16), ("64MB", 4), ("1GB", 1.5)])
def test_postgres_may_hash_in_up_to_256_mb_and_in_no_less_than_before(postgres, work_mem, times):
    options = {"options": f"-c work_mem={work_mem} -c hash_mem_multiplier=1.5"}
    engine = sqlalchemy.create_engine(postgres.source, connect_args=options)
    query = "SELECT current_setting('hash_mem_multiplier') AS g, 1 AS p"
    with engine.connect() as connection:
        groups = fairsql.audit(connection, query=query, prediction="p", by="g").groups
        assert float(groups["group_name"].iloc[-1]) == times
        assert connection.exec_driver_sql("SHOW hash_mem_multiplier").scalar() == "1.5"
    engine.dispose()
