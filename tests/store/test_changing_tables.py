"""Stored result tables follow the spec, and what this build of fairsql makes of it."""

import datetime
import sqlite3
from contextlib import closing
from dataclasses import replace
from operator import itemgetter

import pytest

import fairsql
from fairsql.plan.tables import table as declaration
from tests.support import command, release, write_spec
from tests.support.engines.base import rows_as_dicts, unique_name
from tests.support.oracle import assert_matches

pytestmark = pytest.mark.slow
COLUMNS = {"g": "text", "site": "text", "y": "int", "s": "double", "t": "date"}
ROWS = [
    (g, site, int(i % 3 == 0), (i * 7 + day + len(g)) % 20 / 20, datetime.date(2025, 3, day))
    for day in range(1, 7)
    for g in ("a", "bb")
    for site in ("north", "south")
    for i in range(60)
]
DAILY = {"label": "y", "score": "s", "threshold": 0.5, "by": "g", "time": "t", "period": "day"}
CHECKS = {"checks": [{"metric": "fpr"}], "max_age": "none"}


def per(name):
    return {"per": name, "attributes": {name: {"column": "site"}}}


class Stored:
    def __init__(self, engine, folder):
        self.engine, self.folder, self.name = engine, folder, unique_name("f")
        self.spec = DAILY | {"source": engine.source, "table": engine.load(COLUMNS, ROWS)}

    def arguments(self):
        return "materialize", write_spec(self.folder, **self.spec), "--into", self.name

    def run(self, *flags):
        ran = command(*self.arguments(), *flags)
        assert ran.code == 0, ran.err
        return ran

    def rows(self, part):
        return self.engine.run(f"SELECT * FROM {self.name}_{part}")


@pytest.fixture
def stored(store_engine, tmp_path):
    return Stored(store_engine, tmp_path)


def test_a_per_column_that_the_release_renamed_is_filled_in_every_period(stored):
    stored.spec |= per("value") | CHECKS | {"select": "fpr"}
    # The release has no default max_age to lift.
    del stored.spec["max_age"]
    release.run(*stored.arguments())
    stored.spec |= CHECKS
    assert {row["value_slice"] for row in stored.rows("groups")} == {"north", "south"}
    stored.run("--publish", f"{stored.name}_shared")
    audit = fairsql.audit(**stored.spec)
    renamed = dict.fromkeys(["disparities", "criteria", "checks"], "value_slice")
    for part, column in {"groups": "value", **renamed}.items():
        # The oracle does not sort by this column, and keeps the order that it is given.
        assert_matches(sorted(stored.rows(part), key=itemgetter(column)), getattr(audit, part))
    assert {row["value"] for row in stored.rows("shared_groups")} == {"north", "south"}


def test_what_the_release_stored_under_control_gains_the_mean_scores_in_every_period(stored):
    stored.spec |= {"control": "site"}
    release.run(*stored.arguments())
    stored.run()
    assert (
        len({r["period"] for r in stored.rows("disparities") if r["metric"] == "mean_score"}) == 6
    )
    assert_matches(stored.rows("groups"), fairsql.audit(**stored.spec).groups)


def test_other_column_names_for_the_same_spec_and_version_leave_no_row_without_its_slice(
    stored, monkeypatch
):
    def always_suffixed(axes, _):
        return [
            replace(axis, column=replace(axis.column, name="bin_low_slice"))
            if axis.attribute
            else axis
            for axis in axes
        ]

    stored.spec |= per("bin_low") | CHECKS | {"select": "fpr"}
    publish = "--publish", f"{stored.name}_shared"
    with monkeypatch.context() as earlier_build:
        earlier_build.setattr(declaration, "with_free_names", always_suffixed)
        stored.run(*publish)
    assert "bin_low" not in stored.rows("groups")[0]
    assert "Scanned from 2025-03-05" in stored.run(*publish).out
    for part in ("groups", "criteria", "check_log", "shared_groups", "shared_checks"):
        assert {row["bin_low"] for row in stored.rows(part)} == {"north", "south"}, part


def test_only_tables_that_the_spec_gives_are_made_and_those_it_stops_giving_are_emptied(tmp_path):
    path = tmp_path / "predictions.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:

        def run(**fields):
            spec = {"source": str(path), "table": "scored", "label": "y", "score": "s", "by": "g"}
            ran = command("materialize", write_spec(tmp_path, **spec, **fields), "--into", "f")
            assert (ran.code, "warning" in ran.err) == (0, False), ran.err
            names = database.execute("SELECT name FROM sqlite_master WHERE name GLOB 'f_*'")
            return {
                name[2:]: len(rows_as_dicts(database.execute(f"SELECT * FROM {name}")))
                for (name,) in names.fetchall()
            }

        database.execute("CREATE TABLE scored (g TEXT, y INTEGER, s REAL)")
        database.executemany("INSERT INTO scored VALUES (?, ?, ?)", [(r[0], *r[2:4]) for r in ROWS])
        # This spec has no use for the name, so the user's table is no obstacle.
        database.execute("CREATE TABLE f_confusion AS SELECT 'mine' AS group_key")
        narrow = {"select": ["brier"]}
        assert run(**narrow).keys() == {"tally", "runs", "groups", "disparities", "confusion"}
        added = ("criteria", "calibration", "checks", "check_log")
        wide = run(checks=[{"metric": "brier"}])
        assert all(wide[part] for part in added)
        for _ in range(2):
            sizes = run(**narrow)
            assert [sizes[part] for part in (*added, "confusion")] == [
                0,
                0,
                0,
                wide["check_log"],
                1,
            ]
