"""What is stored outlives the source's rows, and points to no person."""

import contextlib
import datetime
import json
import re
import sqlite3
import subprocess
import sys

import pytest

import fairsql
from tests.support import BASIC, GYP, command, write_spec
from tests.support.engines.base import unique_name

pytestmark = pytest.mark.slow
COLUMNS = GYP | {"t": "timestamp", "password_reset": "int"}
NEW_YEAR = datetime.datetime(2025, 1, 1)


class Source:
    """Ten rows a day, each at its own time."""

    def __init__(self, engine, folder):
        self.engine, self.folder, self.name = engine, folder, unique_name("f")
        self.table = engine.load(COLUMNS, [])
        self.spec = BASIC | {"source": engine.source, "table": self.table, "time": "t"}
        self.spec |= {"period": "month", "select": ["fpr"]}

    def add(self, days, groups="ab"):
        times = [NEW_YEAR + datetime.timedelta(day, hours=i) for day in days for i in range(10)]
        rows = [
            (groups[t.hour % 2], t.hour // 2 % 2, t.hour // 4 % 2, t, t.hour // 9) for t in times
        ]
        self.engine.insert(self.table, COLUMNS, rows)

    def delete(self, condition):
        self.engine.execute(f"DELETE FROM {self.table} WHERE {condition}")

    def arguments(self):
        return ["materialize", write_spec(self.folder, **self.spec), "--into", self.name]

    def run(self, *flags, code=0):
        ran = command(*self.arguments(), *flags)
        assert ran.code == code, ran.err
        return ran.err

    def sizes(self):
        totals = f"SELECT period, n FROM {self.name}_groups WHERE attribute = '(all)'"
        return {str(row["period"])[5:10]: row["n"] for row in self.engine.run(totals)}


@pytest.fixture
def source(store_engine, tmp_path):
    return Source(store_engine, tmp_path)


@pytest.fixture
def on_postgres(postgres, tmp_path):
    return Source(postgres, tmp_path)


def test_a_rebuild_does_not_hollow_out_a_month_that_has_partly_aged_out(source):
    source.add(range(40))
    source.run()
    source.delete("t < '2025-01-30'")
    for flags, code in (([], 0), (["--where", "y = 1"], 2)):
        told = source.run("--full-refresh", *flags, code=code)
        assert re.search("20 of the 310 rows stored for the month of 2025-01.*--drop-history", told)
    assert source.sizes() == {"01-01": 310, "02-01": 90}
    source.run("--full-refresh", "--drop-history")
    assert source.sizes() == {"01-01": 20, "02-01": 90}


def test_neither_newer_rows_nor_a_stray_old_one_hide_what_has_aged_out(on_postgres):
    on_postgres.add(range(10))
    stray = ("a", 1, 1, datetime.datetime(1970, 1, 1), 0)
    on_postgres.engine.insert(on_postgres.table, COLUMNS, [stray])
    on_postgres.run()
    on_postgres.delete("t BETWEEN '2025-01-01' AND '2025-01-11'")
    on_postgres.add(range(10, 24))
    for flags in ([], ["--full-refresh"], ["--restate"]):
        assert re.search("lost some of the 100 rows.*--period day", on_postgres.run(*flags, code=2))


def test_a_rebuild_under_a_narrower_condition_is_no_loss(on_postgres):
    on_postgres.add(range(40))
    on_postgres.run()
    on_postgres.run("--full-refresh", "--where", "g = 'a'")
    assert on_postgres.sizes() == {"01-01": 155, "02-01": 45}


def test_a_source_that_keeps_less_than_a_period_is_refused_with_a_period_that_works(source):
    source.add(range(10))
    source.run()
    source.delete("t < '2025-01-11'")
    source.add(range(10, 20))
    error = source.run(code=2)
    assert re.search("lost some of the 100 rows.*--period day and another --into", error)
    assert source.sizes() == {"01-01": 100}
    source.name += "_daily"
    source.run("--period", "day")
    source.delete("t < '2025-01-21'")
    source.add(range(20, 30))
    source.run("--period", "day")
    assert sum(source.sizes().values()) == 200


def test_a_source_that_began_in_mid_month_goes_on_growing(source):
    source.add(range(10, 15))
    source.run()
    source.add(range(15, 20))
    assert "warning" not in source.run()
    assert source.sizes() == {"01-01": 100}


def test_a_day_that_was_deleted_gets_a_warning_whose_flags_remove_it(source):
    source.spec["period"] = "day"
    source.add(range(5))
    source.run()
    source.delete("t < '2025-01-02' OR (t >= '2025-01-03' AND t < '2025-01-04')")
    warning = source.run("--since", "2025-01-02")
    assert "0 of the 10 rows stored for the day of 2025-01-03. " in warning
    assert "01-03" in source.sizes()
    source.run(*re.search("--restate.*", warning)[0].split())
    assert sorted(source.sizes()) == ["01-01", "01-02", "01-04", "01-05"]


def test_runs_through_a_pooler_share_a_session_and_leave_nothing_in_it(on_postgres, pgbouncer):
    on_postgres.spec["source"] = pgbouncer
    for day in range(3):
        on_postgres.add([day])
        on_postgres.run()
    assert on_postgres.sizes() == {"01-01": 30}
    assert on_postgres.engine.run("SELECT 1 FROM pg_class WHERE relname = 'fairsql_staged'") == []


def test_a_run_that_waits_for_the_lock_says_so_and_can_be_stopped(sqlite, tmp_path):
    source = Source(sqlite, tmp_path)
    source.add([0])
    arguments = [sys.executable, "-m", "fairsql", *source.arguments()]
    with contextlib.closing(sqlite3.connect(sqlite.source, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            is_told = any("waiting for another run" in line for line in process.stderr)
            process.terminate()
            assert (is_told, process.wait(60)) == (True, 143)
        assert "another run holds the lock" in source.run("--timeout", "1", code=3)


def test_a_condition_is_stored_as_written_and_one_that_was_stored_masked_still_opens(source):
    source.spec["where"] = "password_reset=0"
    source.add([0])
    source.run()
    [logged] = source.engine.run(f"SELECT spec FROM {source.name}_runs")
    assert json.loads(logged["spec"])["where"] == "password_reset=0"
    for _ in ("as written", "masked"):
        assert fairsql.audit(source.engine.source, stored=source.name).groups["n"][0] == 9
        source.engine.execute(f"UPDATE {source.name}_runs SET spec = REPLACE(spec, '=0', '=***')")
    source.run()
    assert "another where" in source.run("--where", "password_reset=1", code=2)


@pytest.mark.parametrize("period", ["month", None])
def test_a_period_has_one_latest_time_and_the_next_run_mends_older_ones(source, period):
    source.spec["period"] = period
    source.add([0, 35, 70])
    source.run()
    times = f"SELECT DISTINCT latest_time FROM {source.name}_tally ORDER BY 1"
    start = NEW_YEAR.replace(tzinfo=datetime.UTC).timestamp()
    expected = [{"latest_time": start + 86400 * day + 9 * 3600} for day in (0, 35, 70)]
    expected = expected if period else expected[-1:]
    assert source.engine.run(times) == expected
    source.engine.execute(
        f"UPDATE {source.name}_tally SET latest_time = latest_time - 3600 WHERE by_g = 'a'"
    )
    source.engine.execute(f"UPDATE {source.name}_runs SET format_version = 1")
    source.run("--no-scan")
    assert source.engine.run(times) == expected


def test_one_row_in_the_future_does_not_hide_a_stored_table_s_age(on_postgres):
    now = datetime.datetime.now(datetime.UTC).replace(tzinfo=None)
    rows = [("a", 1, 1, now, 0), ("b", 1, 1, now + datetime.timedelta(900), 0)]
    on_postgres.engine.insert(on_postgres.table, COLUMNS, rows)
    on_postgres.spec |= {"period": None, "checks": [{"max_age": "2d"}]}
    on_postgres.run()
    assert fairsql.audit(on_postgres.engine.source, stored=on_postgres.name).passed


def test_names_stored_before_they_were_merged_join_the_newer_ones(source):
    source.spec["normalize_groups"] = True
    source.add([0, 35, 70], groups=["1.0", "2.0"])
    source.run()
    source.engine.execute(
        f"UPDATE {source.name}_tally SET by_g = '1.0', group_name = '1.0', group_key = 'g=1.0'"
        " WHERE by_g = '1'"
    )
    source.engine.execute(f"UPDATE {source.name}_runs SET format_version = 1")
    source.run("--no-scan")
    keys = source.engine.run(f"SELECT DISTINCT group_key FROM {source.name}_groups")
    assert {row["group_key"] for row in keys} == {"(all)", "g=1", "g=2"}


def test_only_a_code_for_a_missing_score_needs_a_rescan(on_postgres):
    on_postgres.spec["score"] = "password_reset"
    on_postgres.add([0])
    on_postgres.run()
    on_postgres.run("--missing", ".", "--unknown", "a")
    assert "another missing" in on_postgres.run("--missing", "1", code=2)
