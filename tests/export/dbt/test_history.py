"""The dbt tally obeys the rule for history, in real builds on DuckDB and Postgres."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import nights, release, write_spec
from tests.support.dbt_project import MODELS, Project
from tests.support.lending_days import COLUMNS as DAYS
from tests.support.lending_days import RANKED, WEEKLY, counted, day, held, rows_of_days
from tests.support.synthetic import COLUMNS, rows_of

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def project(dbt, core_engine, own_duckdb_file, tmp_path):
    return Project(dbt, core_engine, tmp_path)


def built(project, table, spec, *flags, status="success"):
    """What the tally holds of each period, after a build of that model alone."""
    statuses = project.build(table, spec, "--select", f"{project.name}_tally", *flags)
    assert statuses == {"tally": status}, project.log
    return held(project.engine, project.name)


def test_only_its_own_variables_let_a_build_lessen_the_history(project):
    engine, spec = project.engine, WEEKLY | {"lookback": 2}
    table = engine.load(DAYS, rows_of_days(0, 14 * 7))
    whole = built(project, table, spec)
    assert [week.rows for week in whole.values()] == [420] * 14

    # The source keeps two weeks and four days, and one person is erased.
    engine.execute(f"DELETE FROM {table} WHERE t < '{day(11 * 7 + 3)}' OR id = 7")
    assert built(project, table, spec) == whole
    assert f"weeks from {day(77)} to {day(77)}, as the source has less: aged out" in project.log
    assert "lost rows. If rows were deleted on purpose" in project.log
    project.build(table, spec, "--full-refresh", settings="models: {+full_refresh: true}")
    assert held(engine, project.name) == whole

    left = counted(engine, table, "week")
    restated = built(project, table, spec, "--vars", "fairsql_restate: true")
    assert restated == whole | {week: left[week] for week in (day(84), day(91))}
    assert "If rows were deleted on purpose" not in project.log
    dropping = "--full-refresh", "--vars", "fairsql_drop_history: true"
    assert built(project, table, spec, *dropping) == left
    assert not engine.run(
        f"SELECT 1 FROM information_schema.tables WHERE table_name LIKE '{project.name}%copy'"
    )


def test_a_broken_night_and_late_labels_are_mended_without_being_asked(project):
    engine, spec = project.engine, WEEKLY | {"period": "day", "checks": [nights.RATE]}
    table = engine.load(DAYS, rows_of_days(0, 9))
    engine.execute(f"UPDATE {table} SET y = NULL WHERE t < '{day(2)}' AND p = 1")
    engine.execute(f"DELETE FROM {table} WHERE t >= '{day(8)} 12:00:00'")
    good = built(project, table, spec)

    broken = engine.load(DAYS, [(i, None, *rest) for i, _, *rest in rows_of_days(0, 10)])
    engine.execute(f"ALTER TABLE {table} RENAME TO {table}_good")
    engine.execute(f"ALTER TABLE {broken} RENAME TO {table}")
    statuses = project.build(table, spec | {"checks": [nights.RATE | {"lag": 1}]})
    assert held(engine, project.name) == good | {day(9): (60, 0, 60, 60)}
    # The morning of the day before was stored, and the gate must not pass on that alone.
    assert (statuses["selection_rate"], "lost groups" in project.log) == ("fail", True)

    engine.execute(f"DELETE FROM {table}")
    engine.insert(table, DAYS, rows_of_days(0, 14))
    assert built(project, table, spec) == counted(engine, table, "day")


def test_an_earlier_since_is_scanned_and_a_renamed_source_keeps_its_history(project):
    engine = project.engine
    table = engine.load(DAYS, rows_of_days(0, 28))
    assert list(built(project, table, WEEKLY | {"since": day(14)})) == [day(14), day(21)]
    spec, whole = WEEKLY | {"since": day(0)}, counted(engine, table, "week")
    assert built(project, table, spec) == whole

    engine.execute(f"DELETE FROM {table} WHERE id = 30")
    spec["since"], whole = day(14), counted(engine, table, "week")
    built(project, table, spec)
    assert built(project, table, spec, "--vars", "fairsql_restate: true") == whole

    engine.execute(f"DELETE FROM {table} WHERE t < '{day(21)}'")
    engine.execute(f"ALTER TABLE {table} RENAME COLUMN y TO outcome")
    spec |= {"table": table, "label": "outcome"}
    assert built(project, table, spec, status="error") == whole
    assert '--vars "fairsql_renamed: true"' in project.log
    renamed = "--vars", "fairsql_renamed: true"
    built(project, table, spec | {"bins": 4}, *renamed, status="error")
    assert built(project, table, spec, *renamed) == whole
    assert built(project, table, spec) == whole


def test_a_source_that_keeps_less_than_a_period_stops_the_build(project):
    engine, spec = project.engine, WEEKLY | {"period": "month"}
    table = engine.load(DAYS, rows_of_days(0, 10))
    before = built(project, table, spec)
    engine.execute(f"DELETE FROM {table} WHERE t < '{day(5)}'")
    engine.insert(table, DAYS, rows_of_days(10, 16))
    assert built(project, table, spec, status="error") == before
    assert "generate a shorter period under another --name" in project.log


def test_a_project_of_the_release_goes_on_and_loses_its_extremes(project, tmp_path):
    engine, spec = project.engine, WEEKLY | RANKED | {"unit": "id"}
    table, whole = (engine.load(DAYS, rows_of_days(0, end)) for end in (21, 28))
    (tmp_path / "dbt_project.yml").write_text("name: p\nprofile: p\nmodel-paths: [sql]\n")
    path = write_spec(tmp_path, **spec, table="source('ml', 'scored')")
    release.run(
        "dbt", path, "--project-dir", tmp_path, "--name", project.name, "--dialect", engine.name
    )
    tally = f"{project.name}_tally"
    assert project.build_as_it_is(table, "--select", tally) == {"tally": "success"}, project.log
    assert engine.run(f"SELECT MAX(score_max) AS top FROM {tally}")[0]["top"] > 0.9

    engine.execute(f"DELETE FROM {table} WHERE t < '{day(10)}'")
    engine.insert(table, DAYS, rows_of_days(21, 28))
    assert set(project.build(table, spec).values()) == {"success", "pass"}, project.log
    project.assert_equals_an_audit(whole, spec, ["groups", "disparities"])
    assert not {"score_min", "score_max"} & {*engine.run(f"SELECT * FROM {tally} LIMIT 1")[0]}


def test_an_older_tally_of_format_1_keeps_its_history_after_regenerating(project):
    """`released` holds the spec, and the tally model that an early version wrote from it."""
    project.name, spec = "released", yaml.safe_load((RELEASED / "fairness.yml").read_text())
    model = project.folder / "sql/released/released_tally.sql"
    model.parent.mkdir(parents=True)
    shutil.copy(RELEASED / f"{project.engine.name}.sql", model)
    (project.folder / "dbt_project.yml").write_text("name: p\nprofile: p\nmodel-paths: [sql]\n")
    days = [rows_of(number) for number in range(1, 7)]
    table = project.engine.load(COLUMNS, [row for own in days[:5] for row in own])
    assert project.build_as_it_is(table) == {"tally": "success"}, project.log
    # That version kept a time for each cell.
    project.engine.execute(
        "UPDATE released_tally SET latest_time = latest_time - 9 WHERE by_g = 'a'"
    )
    project.engine.insert(table, COLUMNS, days[5])
    project.engine.execute(f"DELETE FROM {table} WHERE t < '2025-03-03'")
    assert set(project.build(table, spec | {"table": None}).values()) == {"success", "pass"}
    whole = project.engine.load(COLUMNS, [row for own in days for row in own])
    project.assert_equals_an_audit(whole, spec, MODELS[:-1])
    times = "SELECT COUNT(DISTINCT latest_time) AS n FROM released_tally GROUP BY period"
    assert project.engine.run(times) == [{"n": 1}] * 6


def test_a_tally_of_format_2_gains_the_sums_under_squared_weights(project, tmp_path):
    engine, spec = project.engine, WEEKLY | {"select": ["fpr", "mean_score"]}
    spec |= {"weight": "y", "weight_type": "sampling", "label": "p", "checks": [nights.RATE]}
    table, whole = (engine.load(DAYS, rows_of_days(0, end)) for end in (21, 28))
    (tmp_path / "dbt_project.yml").write_text("name: p\nprofile: p\nmodel-paths: [sql]\n")
    path = write_spec(tmp_path, **spec, table="source('ml', 'scored')")
    flags = "--project-dir", tmp_path, "--name", project.name, "--dialect", engine.name
    release.run("dbt", path, *flags, commit=release.OF_FORMAT_2)
    tally = f"{project.name}_tally"
    assert project.build_as_it_is(table, "--select", tally) == {"tally": "success"}, project.log

    engine.execute(f"DELETE FROM {table} WHERE t < '{day(10)}'")
    engine.insert(table, DAYS, rows_of_days(21, 28))
    project.build(table, spec, "--select", tally, f"{project.name}_disparities")
    project.assert_equals_an_audit(whole, spec, ["disparities"])
    assert "score_sum_w2" in engine.run(f"SELECT * FROM {tally} LIMIT 1")[0]
