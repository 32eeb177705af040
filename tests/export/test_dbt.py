"""The generated files, and real dbt builds of them on DuckDB and Postgres."""

import datetime
import json
import shutil
import subprocess

import pandas as pd
import pytest
import yaml

import fairsql
from tests.support import BASIC, GYP, ROOT, command, confusion, nights, write_spec
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches
from tests.support.synthetic import COLUMNS, rows_of

MODELS = ("groups", "disparities", "criteria", "calibration", "findings", "tradeoffs", "checks")


def generate(folder, *flags, dialect="duckdb", **spec):
    (folder / "dbt_project.yml").write_text("name: p\nprofile: p\nmodel-paths: [sql]\n")
    return command(
        "dbt", write_spec(folder, **spec), "--project-dir", folder, "--dialect", dialect, *flags
    )


def files(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.glob("*/*/*") if p.is_file()}


def test_only_the_tally_reads_the_predictions_and_everything_is_described(tmp_path):
    source = "postgresql://ana:hunter2@db/ml"
    assert generate(tmp_path, table="ref('scored')", source=source, **BASIC).code == 0
    written = files(tmp_path)
    assert [name for name, text in written.items() if "ref('scored')" in text] == [
        "sql/fairness/fairness_tally.sql"
    ]
    assert all(
        "fairsql dbt fairness.yml --project-dir . --dialect duckdb" in t for t in written.values()
    )
    assert all(
        "tags=['fairsql']" in text for name, text in written.items() if name.endswith(".sql")
    )
    assert "hunter2" not in str(written)
    models = yaml.safe_load(written["sql/fairness/_fairness_models.yml"])["models"]
    assert {f"sql/fairness/{m['name']}.sql" for m in models} == {
        n for n in written if n.startswith("sql/fairness/f")
    }
    assert all(column["description"] for model in models for column in model["columns"])


def test_check_finds_stale_files_and_regenerating_removes_only_its_own(tmp_path):
    spec = BASIC | {"table": "source('ml', 'scored')", "checks": [{"metric": "fpr"}]}
    generate(tmp_path, **spec)
    generate(tmp_path, "--name", "other", **spec)
    shutil.copy(tmp_path / "tests/fairness/fairness_fpr.sql", tmp_path / "tests/fairness/mine.sql")
    before = files(tmp_path)
    assert generate(tmp_path, "--check", **spec).code == 0
    assert generate(tmp_path, "--check", **spec | {"checks": []}).code == 1
    assert files(tmp_path) == before
    generate(tmp_path, **spec | {"checks": []})
    assert set(before) - set(files(tmp_path)) == {
        "sql/fairness/fairness_checks.sql",
        "tests/fairness/fairness_fpr.sql",
    }


def test_result_chooses_the_models_and_the_header_repeats_it(tmp_path):
    spec = BASIC | {"table": "t", "favourable": "positive"}
    generate(tmp_path, **spec)
    assert "sql/fairness/fairness_impact.sql" not in files(tmp_path)
    assert generate(tmp_path, "--result", "impact", **spec).code == 0
    written = files(tmp_path)
    assert {name for name in written if name.startswith("sql/fairness/f")} == {
        f"sql/fairness/fairness_{model}.sql" for model in ("tally", "groups", "impact")
    }
    assert all("--dialect duckdb --result impact" in text for text in written.values())


def test_a_file_of_the_user_s_is_never_overwritten(tmp_path):
    (tmp_path / "sql/fairness").mkdir(parents=True)
    (tmp_path / "sql/fairness/fairness_groups.sql").write_text("select 1")
    ran = generate(tmp_path, table="t", **BASIC)
    assert (ran.code, files(tmp_path)) == (2, {"sql/fairness/fairness_groups.sql": "select 1"})


def run_dbt(dbt, folder, *arguments):
    """What each node came to, and the log."""
    results = folder / "target/run_results.json"
    results.unlink(missing_ok=True)
    ran = subprocess.run(
        [dbt, *arguments, "--no-use-colors"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "deprecat" not in ran.stdout.lower(), ran.stdout
    assert results.exists(), ran.stdout
    nodes = json.loads(results.read_text())["results"]
    return {node["unique_id"].split(".")[2]: node["status"] for node in nodes}, ran.stdout


class Project:
    """A dbt project on a test engine, with a source `ml` that holds the given table."""

    def __init__(self, dbt, engine, folder):
        self.dbt, self.engine, self.folder, self.name = dbt, engine, folder, unique_name("f")
        output = {"type": "duckdb", "path": engine.source, "schema": "main"}
        if engine.name == "postgres":
            url = engine.url
            output = {
                "type": "postgres",
                "host": engine.host,
                "port": engine.port,
                "schema": "public",
            }
            output |= {"user": url.username, "password": url.password or "", "dbname": url.database}
        self.schema = output["schema"]
        profile = {"p": {"target": "t", "outputs": {"t": output}}}
        (folder / "profiles.yml").write_text(yaml.safe_dump(profile))

    def build(self, table, spec, *flags, dialect=None, results=()):
        source = {
            "name": "ml",
            "schema": self.schema,
            "tables": [{"name": "scored", "identifier": table}],
        }
        (self.folder / "sql").mkdir(exist_ok=True)
        (self.folder / "sql/sources.yml").write_text(
            yaml.safe_dump({"version": 2, "sources": [source]})
        )
        spec = {"table": "source('ml', 'scored')"} | spec
        options = ["--name", self.name, *(f"--result={name}" for name in results)]
        ran = generate(self.folder, *options, dialect=dialect or self.engine.dialect, **spec)
        assert ran.code == 0, ran.err
        statuses, self.log = run_dbt(self.dbt, self.folder, "build", *flags)
        return {node.removeprefix(f"{self.name}_"): status for node, status in statuses.items()}

    def assert_equals_an_audit(self, table, spec, models=MODELS):
        audit = fairsql.audit(self.engine.source, **spec | {"table": table, "query": None})
        for model in models:
            assert_matches(
                self.engine.run(f"SELECT * FROM {self.name}_{model}"), getattr(audit, model)
            )


@pytest.fixture
def project(dbt, core_engine, tmp_path):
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
    }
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
    }
    spec |= {
        "table": None,
        "query": "SELECT * FROM {{ source('ml', 'scored') }} WHERE '{{ a }}' <> ''",
    }
    assert set(project.build(table, spec).values()) == {"success", "pass"}, project.log
    project.engine.insert(table, columns, rows(5))
    project.engine.execute(
        f"UPDATE {table} SET y = 1 - y, t = '2025-03-02' WHERE t = '2025-03-02' OR t IS NULL"
    )
    project.build(table, spec)
    project.assert_equals_an_audit(table, spec)

    project.engine.execute(f"DELETE FROM {table} WHERE t = '2025-03-01'")
    project.build(table, spec, "--select", f"{project.name}_tally")
    assert project.engine.run(f"SELECT * FROM {project.name}_tally WHERE period = '2025-03-01'")
    assert project.build(table, spec | {"threshold": 0.6})["tally"] == "error"
    assert "full" in project.log


def test_the_tally_has_one_latest_time_a_period_and_the_next_run_mends_older_ones(project):
    times = [datetime.datetime(2025, 3, day, hour) for day in (1, 2, 3, 4) for hour in (5, 9)]
    table = project.engine.load(GYP | {"t": "timestamp"}, [(str(t.hour), 1, 1, t) for t in times])
    spec, tally = BASIC | {"time": "t", "period": "day"}, f"{project.name}_tally"
    rows = f"SELECT period_number, group_key, n_rows, latest_time FROM {tally} ORDER BY 1, 2"
    project.build(table, spec, "--select", tally)
    first = project.engine.run(rows)
    assert {row["latest_time"] % 86400 for row in first} == {9 * 3600}
    project.engine.execute(f"UPDATE {tally} SET latest_time = latest_time - 14400 WHERE by_g = '5'")
    assert project.build(table, spec, "--select", tally) == {"tally": "success"}, project.log
    assert project.engine.run(rows) == first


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
    statuses, log = run_dbt(dbt, folder, "build")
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
    spec["expect"] = {"max_missing_group": 0.1}
    spec["checks"] = [
        warn | {"name": "known", "accept": [{"group": "g=b", "until": "2999-01-01"}]},
        warn | {"name": "change", "strict": True, "note": "{{ x }}", **nights.baseline(1, 3)},
    ]
    tests = ("known", "change", "max_missing_group")
    assert list(map(project.build(table, spec).get, tests)) == ["pass"] * 3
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
