"""History kept in the warehouse equals an audit, and nothing in it is lost."""

import contextlib
import json
import sqlite3
import subprocess
import sys

import psycopg
import pytest

import fairsql
from tests.support import ROOT, command, wait_until, write_spec
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches
from tests.support.synthetic import COLUMNS, rows_of

pytestmark = pytest.mark.slow
RESULTS = ("groups", "disparities", "criteria", "calibration", "checks")


class History:
    """Four days of predictions, and a place to store their audit."""

    def __init__(self, engine, folder):
        self.engine, self.folder, self.name = engine, folder, unique_name("f")
        undated = [("a", 1, 0.9, None)]
        self.table = engine.load(
            COLUMNS, [row for day in (1, 2, 3, 4) for row in rows_of(day)] + undated
        )
        self.spec = {
            "source": engine.source,
            "table": self.table,
            "label": "y",
            "score": "s",
            "by": ["g"],
        }
        self.spec |= {"threshold": 0.5, "time": "t", "period": "day", "checks": [{"metric": "fpr"}]}
        # These rows are from long ago, and are not expected to go on.
        self.spec["max_age"] = "none"

    def arguments(self):
        return ["materialize", write_spec(self.folder, **self.spec), "--into", self.name]

    def run(self, *flags, code=0):
        ran = command(*self.arguments(), *flags)
        assert ran.code == code, ran.err
        return ran

    def start(self):
        return subprocess.Popen(
            [sys.executable, "-m", "fairsql", *map(str, self.arguments())], stderr=subprocess.PIPE
        )

    def add(self, day, flagged=5):
        self.engine.insert(self.table, COLUMNS, rows_of(day, flagged))

    def change(self, statement):
        self.engine.execute(statement.format(self.table))

    def stored(self, part):
        return self.engine.run(f"SELECT * FROM {self.name}_{part}")

    def results(self):
        """No `select` in these tests has a calibration metric, so there is then no such table."""
        return [part for part in RESULTS if part != "calibration" or "select" not in self.spec]

    def snapshot(self):
        return {part: sorted(map(str, self.stored(part))) for part in ("tally", *self.results())}

    def days(self):
        return sorted({int(str(r["period"])[8:10]) for r in self.stored("groups") if r["period"]})

    def assert_equals_an_audit(self, parts=None):
        audit = fairsql.audit(**self.spec)
        for part in parts or self.results():
            assert_matches(self.stored(part), getattr(audit, part))


@pytest.fixture
def history(store_engine, tmp_path):
    return History(store_engine, tmp_path)


@pytest.fixture
def on_postgres(postgres, tmp_path):
    return History(postgres, tmp_path)


def test_an_incremental_run_reads_only_recent_periods_and_equals_a_rebuild(history):
    history.run()
    history.add(5, flagged=40)
    history.change("UPDATE {} SET y = 1 - y WHERE t = '2025-03-03'")
    assert "Scanned from 2025-03-03" in history.run().out
    history.assert_equals_an_audit()
    before = history.snapshot()
    history.change("UPDATE {} SET y = 1 - y WHERE t = '2025-03-01'")
    history.run()
    assert history.snapshot() == before
    history.run("--lookback", 4)
    history.assert_equals_an_audit(["groups"])
    runs = sorted(history.stored("runs"), key=lambda run: run["run_number"])
    assert [(run["run_number"], run["format_version"]) for run in runs] == [
        (i, 5) for i in (1, 2, 3, 4)
    ]
    assert str(runs[-1]["latest_time"]) == "2025-03-05 00:00:00"
    assert "source" not in json.loads(runs[-1]["spec"])


def test_a_changed_rule_is_derived_from_the_tally_and_a_changed_shape_is_refused(history):
    history.run()
    history.spec |= {"max_difference": 0.5, "reference": {"g": "A"}, "metrics": {"order": "fp / n"}}
    history.change("ALTER TABLE {0} RENAME TO {0}_away")
    history.run("--no-scan")
    history.change("ALTER TABLE {0}_away RENAME TO {0}")
    history.assert_equals_an_audit()
    before = history.snapshot()
    history.spec |= {"threshold": 0.7, "weight": "s", "weight_type": "sampling"}
    assert "another threshold and weight" in history.run(code=2).err
    assert history.snapshot() == before
    history.run("--full-refresh")
    history.assert_equals_an_audit(["groups", "disparities"])


def test_a_side_can_be_given_to_stored_history_and_taken_away(history):
    history.run()
    plain = history.spec
    history.spec = plain | {"favourable": "negative", "reference": "best", "min_share": "2%"}
    history.run("--no-scan")
    history.assert_equals_an_audit()
    assert "adverse" in {row["direction"] for row in history.stored("disparities")}
    stored = command("audit", history.engine.source, "--stored", history.name)
    assert "Good for the person" in stored.out, stored.err
    history.spec = plain
    history.run()
    history.assert_equals_an_audit()


def test_a_reference_that_changes_between_stored_periods_is_noted(history):
    history.engine.insert(history.table, COLUMNS, [("late", *r[1:]) for r in rows_of(4)])
    assert "Pin it in the spec: reference: {g: " in history.run().err


def test_periods_that_aged_out_stay_and_only_drop_history_lets_them_go(history):
    history.run()
    history.change(
        "DELETE FROM {} WHERE t = '2025-03-01' OR t = '2025-03-03' OR (t = '2025-03-04' AND y = 1)"
    )
    before, warnings = history.snapshot()["groups"], history.run().err
    assert "45 of the 152 rows stored for the 2 days from 2025-03-03 to 2025-03-04" in warnings
    assert 'time "t" is missing in 1 row' in warnings
    assert "0 of the 76 rows stored for the day of 2025-03-01" in history.run("--full-refresh").err
    assert "--drop-history" in history.run("--full-refresh", "--period", "month", code=2).err
    assert history.snapshot()["groups"] == before
    history.run("--full-refresh", "--drop-history")
    assert history.days() == [2, 4]


def test_invalid_new_rows_leave_the_stored_results_whole(history):
    history.run()
    before = history.snapshot()
    history.change("UPDATE {} SET y = 7 WHERE t = '2025-03-04'")
    assert "--positive" in history.run(code=2).err
    assert history.snapshot() == before


@pytest.mark.parametrize("part", ["groups", "runs"])
def test_a_table_that_fairsql_did_not_create_is_left_alone(history, part):
    history.engine.load({"group_key": "text"}, [("mine",)], name=f"{history.name}_{part}")
    assert "did not create it" in history.run("--full-refresh", "--drop-history", code=2).err
    assert history.stored(part) == [{"group_key": "mine"}]


def test_stored_answers_without_the_predictions(history):
    history.run()
    direct, spec = fairsql.audit(**history.spec, since="2025-03-02"), history.arguments()[1]
    history.change("DROP TABLE {}")
    stored = fairsql.audit(**history.spec, since="2025-03-02", stored=history.name)
    assert_matches(stored.disparities, direct.disparities)
    assert command("check", spec, "--stored", history.name, "--max-age", "2d").code == 1
    shown = command("audit", history.engine.source, "--stored", history.name).out
    assert ": 305 rows" in " ".join(shown.split())
    assert "another label" in command("audit", spec, "--stored", history.name, "--label", "s").err
    assert "nothing is stored" in command("audit", spec, "--stored", "absent").err


def test_a_dry_run_prints_statements_that_do_the_work_and_changes_nothing(on_postgres):
    on_postgres.name = f"{on_postgres.name}.fairness"
    script = on_postgres.run("--dry-run").out
    assert "nothing is stored" in on_postgres.run("--no-scan", code=2).err
    on_postgres.engine.execute(script)
    on_postgres.assert_equals_an_audit(["criteria"])


def test_postgres_may_scan_with_parallel_workers(on_postgres):
    statements = on_postgres.run("--dry-run").out.split(";\n")
    [scan] = [each for each in statements if "The one scan" in each]
    with psycopg.connect(on_postgres.engine.source.replace("+psycopg", "")) as connection:
        # Otherwise so small a table is not worth a worker.
        for cost in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
            connection.execute(f"SET {cost} = 0")
        assert "Parallel Seq Scan" in str(connection.execute(f"EXPLAIN {scan}").fetchall())


def test_a_row_dated_in_the_future_does_not_stop_later_runs_from_seeing_the_present(on_postgres):
    on_postgres.change("INSERT INTO {} VALUES ('a', 1, 0.9, '2999-01-09')")
    on_postgres.run()
    on_postgres.add(5)
    on_postgres.run()
    assert on_postgres.days() == [1, 2, 3, 4, 5, 9]


def test_a_class_absent_from_the_newest_periods_is_no_mistake(on_postgres):
    on_postgres.change("UPDATE {} SET y = CASE WHEN t < '2025-03-03' THEN y * 5 ELSE 3 END")
    on_postgres.spec |= {"positive": 5}
    on_postgres.run()
    on_postgres.run()
    on_postgres.assert_equals_an_audit(["groups", "checks"])


def test_without_periods_each_run_replaces_the_last(on_postgres):
    on_postgres.spec |= {"period": None}
    on_postgres.run()
    on_postgres.add(5)
    on_postgres.run()
    on_postgres.assert_equals_an_audit(["groups", "checks"])
    on_postgres.change("DELETE FROM {}")
    assert "no rows" in on_postgres.run(code=2).err
    assert len(on_postgres.stored("groups")) == 3


def test_a_view_on_the_results_survives_a_rebuild_with_new_columns(on_postgres):
    on_postgres.run()
    on_postgres.engine.execute(
        f"CREATE VIEW {on_postgres.name}_view AS SELECT * FROM {on_postgres.name}_groups"
    )
    on_postgres.run("--full-refresh", "--threshold", 0.4, "--threshold", 0.6)
    assert len(on_postgres.stored("view")) == 2 * (4 * 3 + 2)


def waiting_backends(engine):
    return engine.run(
        "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        " AND datname = current_database()"
    )


def holding(history, part):
    """A connection whose lock stops a run when it reaches that table."""
    connection = psycopg.connect(history.engine.source.replace("+psycopg", ""))
    connection.execute(f"LOCK {history.name}_{part} IN SHARE MODE")
    return connection


@pytest.mark.parametrize("accident", ["killed", "disconnected"])
def test_a_run_that_dies_half_way_leaves_the_previous_results_whole(on_postgres, accident):
    on_postgres.run()
    before, engine = on_postgres.snapshot(), on_postgres.engine
    on_postgres.add(5)
    with holding(on_postgres, "calibration"), on_postgres.start() as process:
        wait_until(lambda: waiting_backends(engine), "the run to be half way")
        if accident == "killed":
            process.kill()
        else:
            engine.run(f"SELECT pg_terminate_backend({waiting_backends(engine)[0]['pid']})")
            assert process.wait(60) == 3
            assert b"Traceback" not in process.stderr.read()
    assert on_postgres.snapshot() == before
    on_postgres.run()
    assert on_postgres.days() == [1, 2, 3, 4, 5]


def test_two_runs_at_once_do_not_duplicate_rows_and_the_second_says_that_it_waits(on_postgres):
    on_postgres.run()
    on_postgres.add(5)
    with contextlib.ExitStack() as stack:
        lock = holding(on_postgres, "calibration")
        one = stack.enter_context(on_postgres.start())
        stack.callback(lock.close)
        wait_until(lambda: waiting_backends(on_postgres.engine), "the first run to be half way")
        two = stack.enter_context(on_postgres.start())
        stack.callback(lock.close)
        assert any(b"waiting for another run" in line for line in two.stderr)
        lock.rollback()
        assert (one.wait(120), two.wait(120)) == (0, 0)
    on_postgres.assert_equals_an_audit(["groups", "criteria"])


def test_a_later_format_is_refused(on_postgres):
    on_postgres.run()
    on_postgres.engine.execute(f"UPDATE {on_postgres.name}_runs SET format_version = 99")
    assert "Upgrade fairsql" in on_postgres.run(code=2).err


def test_other_engines_are_pointed_to_a_store(clickhouse):
    with pytest.raises(fairsql.FairsqlError, match=r"--store history\.duckdb"):
        fairsql.audit(clickhouse.source, stored="fairness")


def test_tables_and_a_spec_stored_in_format_1_open_and_can_be_added_to(tmp_path):
    stored, path = ROOT / "tests/store/stored/format_1", tmp_path / "warehouse.sqlite"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(stored.with_suffix(".sql").read_text())
        assert list(fairsql.audit(path, stored="fairness").groups["fpr"]) == [1 / 3, 1 / 2, 0]
        connection.executescript(
            "DELETE FROM scored; INSERT INTO scored VALUES (50, 0, 1, '2025-02-01')"
        )
        spec = tmp_path / "fairness.yml"
        spec.write_text(f"source: {path.name}\n{stored.with_suffix('.yml').read_text()}")
        assert command("materialize", spec, "--into", "fairness").code == 0
        pooled = "SELECT n, value FROM fairness_checks WHERE group_name = '>= 40'"
        assert connection.execute(pooled).fetchall() == [(2, 0.5)]
        added = "SELECT n_selected, n_positive FROM fairness_groups WHERE attribute = '(all)'"
        assert connection.execute(f"{added} ORDER BY period").fetchall() == [(2, 1), (1, 0)]


def test_a_period_that_is_ageing_out_is_not_hollowed_out(history):
    history.run()
    before = history.snapshot()
    history.change("DELETE FROM {} WHERE t < '2025-03-03' OR (t = '2025-03-03' AND y = 1)")
    assert "45 of the 76 rows stored for the day of 2025-03-03" in history.run().err
    assert history.snapshot() | {"tally": None} == before | {"tally": None}


def test_a_new_since_fills_in_earlier_history(on_postgres):
    on_postgres.run("--since", "2025-03-03")
    on_postgres.run("--since", "2025-03-02")
    assert on_postgres.days() == [2, 3, 4]


def test_stored_checks_take_the_caller_s_rules_and_skip_a_partly_scanned_period(on_postgres):
    on_postgres.run("--period", "week", "--until", "2025-03-04")
    own = fairsql.Spec(checks=[{"metric": "tpr"}], until="2025-06-02")
    audit = fairsql.audit(on_postgres.engine.source, spec=own, stored=on_postgres.name)
    judged = set(zip(audit.checks["metric"], audit.checks["period"].astype(str), strict=True))
    assert judged == {("tpr", "2025-02-24")}


def test_reordering_attributes_whose_column_names_clash_changes_nothing(on_postgres):
    on_postgres.spec |= {"attributes": {"性": {"column": "g"}, "齢": {"sql": "s > 0.5"}}}
    for by in (["性", "齢"], ["齢", "性"]):
        on_postgres.spec["by"] = by
        on_postgres.run()
    on_postgres.assert_equals_an_audit(["criteria"])


def test_select_narrows_the_results_and_a_wider_one_needs_no_rescan(history):
    history.spec["select"] = ["selection_rate"]
    history.run()
    assert {r["metric"] for r in history.stored("disparities")} == {"selection_rate", "fpr"}
    assert "auc" not in history.stored("groups")[0]
    history.assert_equals_an_audit()
    tally = history.snapshot()["tally"]
    history.change("ALTER TABLE {0} RENAME TO {0}_away")
    brier = fairsql.audit(history.engine.source, stored=history.name, select="brier").groups[
        "brier"
    ]
    del history.spec["select"]
    history.run("--no-scan")
    history.change("ALTER TABLE {0}_away RENAME TO {0}")
    assert history.snapshot()["tally"] == tally
    assert len({run["tally_fingerprint"] for run in history.stored("runs")}) == 1
    history.assert_equals_an_audit()
    assert list(brier) == pytest.approx(list(fairsql.audit(**history.spec).groups["brier"]))
