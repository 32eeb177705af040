"""Stored history can be repaired, can gain an attribute, waits for labels, and serves BI tools."""

import contextlib
import datetime
import re
import sqlite3

import pytest

import fairsql
from tests.store.test_materialize import History
from tests.support import ROOT, command, write_spec
from tests.support.engines.base import rows_as_dicts, unique_name
from tests.support.oracle import assert_matches

pytestmark = pytest.mark.slow
BAND = {"attributes": {"band": {"column": "y", "edges": [1]}}, "by": ["g", "band"]}


@pytest.fixture
def history(store_engine, tmp_path):
    found = History(store_engine, tmp_path)
    found.spec["select"] = ["selection_rate"]
    return found


@pytest.fixture
def on_postgres(postgres, tmp_path):
    found = History(postgres, tmp_path)
    found.spec["select"] = ["selection_rate"]
    return found


def rows_where(history, part, is_kept):
    rows = filter(is_kept, history.stored(part))
    return sorted(str({k: v for k, v in row.items() if v is not None}) for row in rows)


def test_restating_makes_those_periods_equal_to_the_source_and_leaves_the_others(history):
    def outside():
        def is_outside(row):
            return str(row["period"]) not in ("2025-03-02", "2025-03-03")

        return [rows_where(history, part, is_outside) for part in ("tally", "disparities")]

    history.add(5)
    history.run()
    before = outside()
    history.change("DELETE FROM {} WHERE t = '2025-03-02' OR t IS NULL OR (y = 1 AND g = 'a')")
    ran = history.run("--restate", "--since", "2025-03-02", "--until", "2025-03-04")
    assert "no rows for 2025-03-02, so what was stored is removed" in ran.err
    assert (history.days(), outside()) == ([1, 3, 4, 5], before)
    direct = fairsql.audit(**history.spec, since="2025-03-03", until="2025-03-04").groups
    assert_matches(
        [r for r in history.stored("groups") if str(r["period"]) == "2025-03-03"], direct
    )
    assert {str(row["period"]) for row in history.stored("checks")} == {"2025-03-05"}
    assert "Scanned from 2025-03-04" in history.run().out


def test_restating_takes_whole_periods_and_refuses_what_it_cannot_do(on_postgres):
    flags = ("--restate", "--since", "2025-03-02", "--until", "2025-03-03")
    on_postgres.spec["period"] = "month"
    assert "nothing is stored" in on_postgres.run(*flags, code=2).err
    on_postgres.run()
    on_postgres.spec["since"] = "2025-01-01"
    assert (
        "days to restate" in on_postgres.run("--restate", "--since", "1d", *flags[3:], code=2).err
    )
    assert "Keep one" in on_postgres.run(*flags, "--full-refresh", code=2).err
    on_postgres.add(9)
    assert "from 2025-03-01 to before 2025-04-01" in on_postgres.run(*flags).out
    on_postgres.assert_equals_an_audit(["groups"])


def test_an_added_attribute_starts_at_the_first_whole_period_and_the_rest_is_kept(history):
    def older():
        return rows_where(history, "disparities", lambda row: row["attribute"] == "g")

    history.add(5)
    history.run()
    before = older()
    history.change("DELETE FROM {} WHERE t = '2025-03-01' OR (t = '2025-03-02' AND y = 1)")
    history.spec |= BAND
    assert "run once without --no-scan" in history.run("--no-scan", code=2).err
    assert "band is added, and starts at 2025-03-03" in history.run().err
    assert older() == before
    direct = fairsql.audit(**history.spec, since="2025-03-03").groups.query("attribute == 'band'")
    assert_matches([row for row in history.stored("groups") if row["attribute"] == "band"], direct)
    # Days that seem to have aged out so soon are looked for again, and not warned of again.
    again = history.run()
    assert ("Scanned from 2025-02-28" in again.out, "warning" in again.err) == (True, False)
    assert command("audit", history.engine.source, "--stored", history.name).code == 0
    history.spec |= {"by": ["band"], "threshold": 0.7}
    refusal = history.run(code=2).err
    assert "by was [band, g], and is now band" in refusal
    assert "threshold was 0.5, and is now 0.7" in refusal


def test_an_added_attribute_skips_a_period_that_has_lost_rows(on_postgres):
    on_postgres.run()
    on_postgres.change("DELETE FROM {} WHERE t = '2025-03-02' AND y = 1")
    on_postgres.spec |= BAND
    assert "starts at 2025-03-01. It lacks 2025-03-02," in on_postgres.run().err


def test_older_periods_keep_their_simultaneous_intervals_when_an_attribute_is_added(on_postgres):
    on_postgres.spec["simultaneous"] = True
    direct = fairsql.audit(**on_postgres.spec, until="2025-03-02").disparities.dropna(
        subset="period"
    )
    on_postgres.run()
    on_postgres.change("DELETE FROM {} WHERE t = '2025-03-01'")
    on_postgres.spec |= BAND
    on_postgres.run()
    first = [r for r in on_postgres.stored("disparities") if str(r["period"]) == "2025-03-01"]
    assert_matches(first, direct)


def test_labels_that_come_too_late_get_a_warning_whose_remedies_work(on_postgres):
    on_postgres.change("UPDATE {} SET y = NULL WHERE t = '2025-03-02'")
    assert "warning" not in on_postgres.run().err
    on_postgres.change("INSERT INTO {} VALUES ('a', 1, 0.9, '2025-06-01')")
    warning = on_postgres.run().err
    assert "2025-03-02 has labels for 0% of its rows, against 100% in nearby periods" in warning
    on_postgres.spec["label_delay"] = "1d"
    on_postgres.change("UPDATE {} SET y = 1 WHERE y IS NULL")
    on_postgres.run(*re.search("--restate.*", warning)[0].split())
    assert "warning" not in on_postgres.run().err
    on_postgres.assert_equals_an_audit(["groups", "checks"])


def test_each_run_s_checks_are_logged_and_a_period_is_complete_once_it_has_ended(history):
    history.change("DELETE FROM {} WHERE t > '2025-03-03'")
    history.spec["period"] = "week"
    for until, is_complete in (("2025-03-05", False), ("2025-03-10", True)):
        history.run("--until", until)
        for part in ("groups", "disparities"):
            marks = {(str(row["period"]), row["period_complete"]) for row in history.stored(part)}
            assert marks == {("2025-02-24", True), ("2025-03-03", is_complete), ("None", None)}
    names = {(row["group_name"], row["by_g"]) for row in history.stored("groups")}
    assert names == {("(all)", None), ("a", "a"), ("A", "A")}
    log = sorted((row["run_number"], str(row["period"])) for row in history.stored("check_log"))
    assert log == [(1, "2025-02-24")] * 2 + [(2, "2025-03-03")] * 2
    assert_matches(
        [row for row in history.stored("check_log") if row["run_number"] == 2],
        fairsql.audit(**history.spec).checks,
    )


def test_a_log_of_the_user_s_own_is_refused_and_left_alone(on_postgres):
    on_postgres.engine.load({"group_key": "text"}, [("mine",)], f"{on_postgres.name}_check_log")
    assert "_check_log exists, and fairsql did not create it" in on_postgres.run(code=2).err
    assert on_postgres.stored("check_log") == [{"group_key": "mine"}]


def test_stored_people_and_baselines_give_an_audit_s_numbers_whatever_since_says(history):
    baseline = {"since": "2025-03-01", "until": "2025-03-03"}
    history.spec |= {"unit": "s", "checks": [{"metric": "fpr", "window": 2, "baseline": baseline}]}
    history.run()
    history.assert_equals_an_audit()
    stored = fairsql.audit(**history.spec, stored=history.name, since="2025-03-03")
    assert_matches(stored.checks, fairsql.audit(**history.spec).checks)
    assert list(stored.groups["period"].dropna().dt.day.unique()) == [3, 4]


def test_format_1_gains_the_new_columns_and_the_log_on_every_engine(store_engine, tmp_path):
    sample, name = ROOT / "tests/store/stored/format_1", unique_name("f")
    kinds = {"BIGINT": "int", "DOUBLE PRECISION": "double", "BOOLEAN": "bool", "TEXT": "text"}
    times = {
        "period": "date",
        "scanned_from": "date",
        "scanned_until": "date",
        "ran_at": "timestamp",
    }
    parse = {"date": datetime.date.fromisoformat, "timestamp": datetime.datetime.fromisoformat}
    with contextlib.closing(sqlite3.connect(":memory:")) as stored:
        stored.executescript(sample.with_suffix(".sql").read_text())
        for part in ("tally", "runs", "groups", "disparities", "criteria", "calibration", "checks"):
            described = stored.execute(
                f"SELECT name, type FROM pragma_table_info('fairness_{part}')"
            )
            own = times | ({"latest_time": "timestamp"} if part == "runs" else {})
            columns = {column: own.get(column, kinds[kind]) for column, kind in described}
            rows = rows_as_dicts(stored.execute(f"SELECT * FROM fairness_{part}"))
            values = [
                [parse[k](r[c]) if r[c] and k in parse else r[c] for c, k in columns.items()]
                for r in rows
            ]
            store_engine.load(columns, values, f"{name}_{part}")
    source = {"age": "int", "y": "int", "s": "double", "t": "date"}
    store_engine.execute("DROP TABLE IF EXISTS scored")
    store_engine.load(source, [(50, 0, 1, datetime.date(2025, 2, 1))], "scored")
    spec = write_spec(tmp_path, source=store_engine.source)
    spec.write_text(spec.read_text() + sample.with_suffix(".yml").read_text())
    ran = command("materialize", spec, "--into", name)
    assert ran.code == 0, ran.err
    found = store_engine.run(
        f"SELECT * FROM {name}_groups WHERE group_name = '>= 40' ORDER BY period"
    )
    assert [(r["by_band"], r["period_complete"], r["fpr"]) for r in found] == [
        (">= 40", True, 0),
        (">= 40", True, 1),
    ]
    assert {row["run_number"] for row in store_engine.run(f"SELECT * FROM {name}_check_log")} == {2}
