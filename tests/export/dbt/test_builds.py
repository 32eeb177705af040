"""Real dbt builds of them on DuckDB, Postgres and SQLite."""

import shutil

import pandas as pd
import pytest
import yaml

from tests.support import BASIC, GYP, ROOT, command, confusion, nights
from tests.support.dbt_project import MODELS, Project
from tests.support.synthetic import COLUMNS, rows_of


@pytest.fixture
def project(dbt, core_engine, own_duckdb_file, tmp_path):
    return Project(dbt, core_engine, tmp_path)


def test_on_compas_the_models_equal_an_audit_and_equal_fpr_fails_the_build(project, compas):
    rows = pd.read_csv(compas)[["race", "decile_score", "two_year_recid"]].to_numpy().tolist()
    table = project.engine.load({"race": "text", "s": "int", "y": "int"}, rows)
    spec = {"label": "y", "score": "s", "threshold": 5, "score_range": [1, 10], "by": ["race"]}
    spec |= {"reference": {"race": "Caucasian"}, "favourable": "negative"}
    spec["checks"] = [
        {"criterion": "equal_fpr", "by": ["race"]},
        {"criterion": "equal_accuracy"},
        {"criterion": "equal_fnr", "severity": "warn"},
    ]
    statuses = project.build(table, spec)
    tests = {
        "equal_fpr_by_race": "fail",
        "equal_accuracy": "pass",
        "equal_fnr": "warn",
        "input_is_valid": "pass",
        "checks_are_built": "pass",
    }
    # The file has 32 Asian and 18 Native American defendants, too few to decide by.
    tests |= {f"{name}_is_conclusive": "warn" for name in tests if name.startswith("equal")}
    assert statuses == dict.fromkeys(["tally", *MODELS], "success") | tests, project.log
    project.assert_equals_an_audit(table, spec)


def test_the_impact_model_equals_an_audit(project):
    rows = confusion("a", 5, 7, 20, 8) + confusion("b", 30, 18, 22, 10)
    table, spec = project.engine.load(GYP, rows), BASIC | {"favourable": "positive"}
    statuses = project.build(table, spec, results=["impact", "findings"])
    assert set(statuses.values()) == {"success", "pass"}, project.log
    project.assert_equals_an_audit(table, spec, ["impact", "findings"])


def test_the_models_of_several_models_equal_an_audit(project):
    table = project.engine.load(COLUMNS, rows_of(1))
    spec = {"label": "y", "score": "s", "by": "g", "select": "fpr", "utility": "accuracy"}
    spec["models"] = {"{{ old }}": {"threshold": 0.5}, "new": {"threshold": [0.3, 0.6]}}
    assert set(project.build(table, spec).values()) == {"success", "pass"}, project.log
    project.assert_equals_an_audit(table, spec, ["changes", "frontier"])


def test_an_incremental_run_equals_a_full_refresh_and_jinja_in_values_stays_text(project):
    odd = "{{ x }} {% y %} {# z"
    columns = {odd: "text"} | {name: kind for name, kind in COLUMNS.items() if name != "g"}

    def rows(*days):
        return [(odd if g == "A" else g, *rest) for day in days for g, *rest in rows_of(day)]

    table = project.engine.load(columns, [*rows(1, 2, 3, 4), ("a", 1, 0.9, None)])
    spec = {"label": "y", "score": "s", "threshold": 0.5, "by": [odd], "reference": {odd: odd}}
    spec |= {
        "time": "t",
        "period": "day",
        "lookback": 2,
        "checks": [{"metric": "fpr", "name": odd}],
        "max_age": "none",
    }
    spec |= {
        "table": None,
        "query": "SELECT * FROM {{ source('ml', 'scored') }} WHERE '{{ a }}' <> ''",
    }
    statuses = project.build(table, spec, "--exclude", "tag:fairsql_inconclusive")
    assert set(statuses.values()) == {"success", "pass"}, project.log
    project.engine.insert(table, columns, rows(5))
    project.engine.execute(
        f"UPDATE {table} SET y = 1 - y, t = '2025-03-02' WHERE t = '2025-03-02' OR t IS NULL"
    )
    project.build(table, spec)
    project.assert_equals_an_audit(table, spec)
    # Two periods before the last that was stored.
    assert "reads from 2025-03-02" in project.log
    [compiled] = project.folder.glob("target/compiled/**/*_tally.sql")
    assert """"t" >= '2025-03-02 00:00:00+00'""" in compiled.read_text()

    project.engine.execute(f"DELETE FROM {table} WHERE t = '2025-03-01'")
    project.build(table, spec, "--select", f"{project.name}_tally")
    for change in ({"threshold": 0.6}, {"period": None, "lookback": None}):
        assert project.build(table, spec | change, "--full-refresh")["tally"] == "error"
        assert f"dbt build --full-refresh --select {project.name}_tally+" in project.log
    assert project.engine.run(f"SELECT * FROM {project.name}_tally WHERE period = '2025-03-01'")


@pytest.mark.parametrize(
    ("labels", "positive"), [([], None), (["0", "1", "2"], None), (["paid", "default"], "Defualt")]
)
def test_an_empty_source_invalid_labels_or_a_misspelt_positive_fail(project, labels, positive):
    rows = [(group, label, label) for group in "ab" for label in labels]
    table = project.engine.load({"g": "text", "y": "text", "p": "text"}, rows)
    statuses = project.build(table, BASIC | {"positive": positive, "checks": [{"metric": "tpr"}]})
    assert (statuses["tpr"], statuses["input_is_valid"]) == ("fail", "fail")


def test_the_wrong_adapter_is_a_clear_compile_error(project):
    assert project.build("absent", BASIC, dialect="snowflake")["tally"] == "error"
    assert f"wrote this for snowflake, and the target is {project.engine.name}" in project.log


def test_the_example_project_builds(dbt, tmp_path):
    folder = shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures") / "dbt_project"
    assert (
        command("dbt", folder / "fairness.yml", "--project-dir", folder, "--dialect", "duckdb").code
        == 0
    )
    statuses, log = dbt.run_executable(folder, "build")
    assert (statuses["fairness_equal_accuracy"], statuses["fairness_equal_fpr"]) == (
        "pass",
        "warn",
    ), log


def test_a_nightly_gate_warns_on_change_and_broken_data_alone(project):
    usual = {"a": (30, 150), "b": (60, 100), "c": (20, 100)}
    columns = nights.COLUMNS | {"id": "int"}
    rows = [(*row, i % 997) for i, row in enumerate(nights.days(1, 4, **usual))]
    table, warn = project.engine.load(columns, rows), nights.RATE | {"severity": "warn"}
    spec = nights.DAILY | {"unit": "id", "label_delay": "1d", "select": "selection_rate"}
    spec |= {"expect": {"max_missing_group": 0.1}, "max_age": "none"}
    spec["checks"] = [
        warn | {"name": "known", "accept": [{"group": "g=b", "until": "2999-01-01"}]},
        warn | {"name": "change", "strict": True, "note": "{{ x }}", **nights.baseline(1, 3)},
        warn | {"name": "drift", **nights.baseline(1, 3)},
    ]
    tests = ("known", "change", "max_missing_group")
    statuses = project.build(table, spec)
    assert list(map(statuses.get, tests)) == ["pass"] * 3
    doubts = project.engine.run(
        f"SELECT reason FROM {project.name}_checks WHERE check_name = 'drift'"
    )
    assert {"reason": "no change shown"} in doubts
    assert statuses["drift_is_conclusive"] == "pass"
    broken = nights.days(5, 5, **usual | {"c": (100, 100), "none": (10, 50)})
    project.engine.insert(table, columns, [(*row, i) for i, row in enumerate(broken)])
    assert list(map(project.build(table, spec).get, tests)) == ["warn", "warn", "fail"]
    project.assert_equals_an_audit(table, spec, ["disparities", "checks"])
    found = project.engine.run(f"SELECT by_g, period_complete FROM {project.name}_groups")
    assert {tuple(row.values()) for row in found} == {(name, True) for name in (*usual, None)}


def test_a_top_and_its_amounts_are_built_a_day_at_a_time(project):
    table = project.engine.load(COLUMNS, [row for day in (1, 2) for row in rows_of(day)])
    spec = {"score": "s", "top": "50%", "by": ["g"], "time": "t", "period": "day"}
    spec |= {"amounts": {"need": {"column": "y", "among": "selected"}}, "select": ["need"]}
    project.build(table, spec)
    project.engine.insert(table, COLUMNS, rows_of(3))
    assert set(project.build(table, spec).values()) == {"success", "pass"}, project.log
    project.assert_equals_an_audit(table, spec, ["groups", "by_score"])


def test_an_inconclusive_check_warns_in_a_test_of_its_own_and_rows_say_why(project):
    rows = confusion("few", tp=9) + confusion("many", tp=10, fn=90) + confusion("b", tp=60, fn=39)
    checks = [{"metric": "selection_rate", "severity": "warn", "note": "Ask risk."}]
    project.engine.execute(f"DROP SCHEMA IF EXISTS {project.schema}_dbt_test__audit CASCADE")
    table, spec = project.engine.load(GYP, rows), BASIC | {"checks": checks}
    statuses = project.build(table, spec, "--store-failures")
    assert statuses["selection_rate_is_conclusive"] == "warn", project.log
    stored = f"SELECT message FROM {project.schema}_dbt_test__audit.{project.name}_selection_rate"
    [failing], [doubtful] = (
        project.engine.run(stored),
        project.engine.run(f"{stored}_is_conclusive"),
    )
    assert failing["message"].startswith(
        "g b: fail. selection_rate is 0.6061, against 0.1000 for many; ratio 6.0606 ("
    )
    assert failing["message"].endswith(
        "Allowed: ratio 0.8 to 1.25, judged on 95% intervals. Close the gap, or let it stand for "
        "a while with an entry under the check's accept. Note: Ask risk."
    )
    assert doubtful["message"].startswith(
        "g few: inconclusive (a denominator is under min_group_size (10)). selection_rate is 1,"
    )
    spec["checks"] = [{"metric": "tpr"}]
    statuses = project.build(table, spec, "--resource-type", "test")
    assert (statuses["tpr"], statuses["checks_are_built"]) == ("pass", "fail")


def test_var_works_and_another_value_of_it_is_a_changed_definition(project):
    table = project.engine.load(COLUMNS, rows_of(1) + rows_of(2))
    spec = {"label": "y", "score": "s", "threshold": 0.5, "by": ["g"], "select": "fpr"}
    spec |= {"time": "t", "period": "day", "table": None}
    templated = spec | {
        "query": "SELECT * FROM {{ source('ml', 'scored') }} WHERE g <> '{{ var('left_out') }}'",
        "where": 's > {{ var("least", 0.5) }}',
    }
    for _ in range(2):
        assert project.build(table, templated, "--vars", "left_out: a")["tally"] == "success"
    project.assert_equals_an_audit(table, spec | {"where": "g = 'A' AND s > 0.5"}, ["groups"])
    others = "--vars", "{left_out: A, least: 0}"
    assert project.build(table, templated, *others)["tally"] == "error"
    assert "or a var() in it, has changed" in project.log
    anew = "--vars", "{left_out: A, least: 0, fairsql_drop_history: true}", "--full-refresh"
    project.build(table, templated, *anew, "--select", f"{project.name}_tally+")
    project.assert_equals_an_audit(table, spec | {"where": "g = 'a'"}, ["groups"])


def test_the_project_s_own_materialization_holds_for_all_but_the_tally(project):
    table = project.engine.load(GYP, confusion("a", 5, 7, 20, 8) + confusion("b", 30, 18, 22, 10))
    own = {
        "+materialized": "view",
        project.name: {f"{project.name}_criteria": {"+materialized": "incremental"}},
    }
    empty = project.build(table, BASIC, "--empty", "--exclude-resource-type", "test")
    assert set(empty.values()) == {"success"}, project.log
    project.build(table, BASIC, settings=yaml.safe_dump({"models": {"p": own}}))
    project.assert_equals_an_audit(table, BASIC, ["groups", "criteria", "findings"])
    relations = project.engine.run("SELECT table_name, table_type FROM information_schema.tables")
    kinds = {row["table_name"].removeprefix(project.name): row["table_type"] for row in relations}
    assert [kinds[name] for name in ("_tally", "_groups", "_criteria")] == [
        *("BASE TABLE", "VIEW", "BASE TABLE")
    ]
    settings = project.folder / "dbt_project.yml"
    settings.write_text(settings.read_text().replace("view", "incremental"))
    assert project.build_as_it_is(table)["groups"] == "error"
    assert "would add its rows again" in project.log


def test_on_sqlite_a_second_monthly_run_builds_and_two_definitions_are_not_mixed(
    dbt_sqlite, sqlite, tmp_path
):
    project, table = Project(dbt_sqlite, sqlite, tmp_path), sqlite.load(COLUMNS, rows_of(1))
    spec = {"label": "y", "score": "s", "threshold": 0.5, "by": ["g"], "select": "fpr"}
    spec |= {"time": "t", "period": "month", "checks": [{"metric": "fpr"}], "max_age": "none"}
    project.build(table, spec, dialect="sqlite")
    sqlite.insert(table, COLUMNS, rows_of(2))
    statuses = project.build(table, spec, dialect="sqlite")
    assert (statuses["tally"], statuses["fpr"]) == ("success", "pass"), project.log
    project.assert_equals_an_audit(table, spec, ["groups", "disparities", "checks"])
    assert project.build(table, spec | {"threshold": 0.6}, dialect="sqlite")["tally"] == "error"
    assert "--full-refresh" in project.log

    # This adapter drops a table before it builds it, so a failed build leaves only the copy.
    tally = f"SELECT n_rows, group_key, score_cell FROM {project.name}_tally ORDER BY 1, 2, 3"
    before, only = sqlite.run(tally), ("--select", f"{project.name}_tally")
    assert project.build("absent", spec, *only, dialect="sqlite") == {"tally": "error"}
    sqlite.execute(f"DELETE FROM {table}")
    assert project.build(table, spec, dialect="sqlite")["fpr"] == "fail", project.log
    assert sqlite.run(tally) == before
