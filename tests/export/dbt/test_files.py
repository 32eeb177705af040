"""The generated files, as a reviewer reads them."""

import datetime
import re
import shutil

import pytest
import yaml

from fairsql import dialects
from tests.support import BASIC, command, write_spec
from tests.support.dbt import files, generate, rendered

MONTHLY = {"table": "ref('scored')", "label": "y", "score": "s", "threshold": 0.5, "by": ["g"]}
MONTHLY |= {"time": "t", "period": "month", "select": ["tpr", "fpr"], "checks": [{"metric": "fpr"}]}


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
    nodes = [text for name, text in written.items() if re.match(r"(sql|tests)/.*sql$", name)]
    assert all("tags=['fairsql']" in text for text in nodes)
    assert "hunter2" not in str(written)
    models = yaml.safe_load(written["sql/fairness/_fairness_models.yml"])["models"]
    assert {f"sql/fairness/{m['name']}.sql" for m in models} == {
        n for n in written if n.startswith("sql/fairness/f")
    }
    assert all(column["description"] for model in models for column in model["columns"])


@pytest.mark.slow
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
        "tests/fairness/fairness_checks_are_built.sql",
        "tests/fairness/fairness_fpr.sql",
        "tests/fairness/fairness_fpr_is_conclusive.sql",
    }


def test_generating_a_spec_with_periods_again_changes_no_file(tmp_path):
    spec = BASIC | {"query": "SELECT * FROM {{ ref('scored') }} WHERE g <> '{{ var('g') }}'"}
    spec |= {"time": "t", "period": "week", "since": "2025-01-06", "unit": "id"}
    spec |= {"select": "fpr", "checks": [{"metric": "fpr"}]}
    assert generate(tmp_path, **spec).code == 0
    before = files(tmp_path)
    assert generate(tmp_path, **spec).code == 0
    assert files(tmp_path) == before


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


def sql_in(folder):
    return "".join(text for name, text in files(folder).items() if name.endswith(".sql"))


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "snowflake", "bigquery"])
@pytest.mark.slow
def test_two_metrics_months_and_a_check_take_at_most_1450_lines(tmp_path, dialect):
    assert generate(tmp_path, dialect=dialect, **MONTHLY).code == 0
    written = sql_in(tmp_path)
    assert written.count("\n") <= 1450
    for shared in ("NULL is missing, and -1 is invalid", "Wilson's interval", "never a pass"):
        assert written.count(shared) == 1


@pytest.mark.slow
def test_each_target_of_one_project_gets_the_sql_of_its_own_dialect(tmp_path):
    odd = "a\u00a0b \n\n{{ c }}"
    spec = MONTHLY | {"by": [odd], "reference": {odd: odd}, "where": "'{{1, 2}}' <> ''"}
    every = ",".join(each.name for each in dialects.ALL)
    assert generate(tmp_path, dialect=every, **spec).code == 0
    for each in dialects.ALL:
        (alone := tmp_path / each.name).mkdir()
        generate(alone, dialect=each.name, **spec)
        assert set(files(alone)) == set(files(tmp_path))
        for node in ("tally", "groups", "disparities", "findings", "checks", "fpr"):
            adapter = each.name if each.name in each.dbt_adapters else each.dbt_adapters[0]
            how = node, adapter, str, datetime.date(2025, 3, 1)
            history = {"table": "t", "copy_of_table": "t", "is_old": each.name < "p"}
            together = rendered(tmp_path, *how, **history)
            assert together == rendered(alone, *how, **history), (each.name, node)


@pytest.mark.slow
def test_a_second_dialect_adds_only_what_differs(tmp_path):
    generate(tmp_path, dialect="postgres", **MONTHLY)
    alone = sql_in(tmp_path)
    generate(tmp_path, dialect="duckdb, postgresql", **MONTHLY)
    both = sql_in(tmp_path)
    assert "--dialect duckdb,postgres\n" in both
    assert both.count("Wilson's interval") == 1
    assert both.count("\n") < 1.3 * alone.count("\n")
    assert (
        'unknown dialect "postgre"' in generate(tmp_path, dialect="duckdb,postgre", **MONTHLY).err
    )


@pytest.mark.parametrize(
    "where",
    [
        "t > {{ run_started_at }}",
        "t > '{{ run_started_at }}'",
        "g = '{{ env_var(\"G\") }}'",
        "g = '{{ target.name }}'",
        "s > {{ var('least') | int }}",
        "s > 0 {% if x %} AND y = 1 {% endif %}",
        "s > 0 {# a comment #}",
        "g <> '{% if true %}a{% endif %}'",
        "g <> '{{ 'a' ~ var('s') }}'",
        "g <> '{{ var('s') | upper }}'",
    ],
)
def test_other_jinja_is_an_error_that_says_so(tmp_path, where):
    ran = generate(tmp_path, **MONTHLY | {"where": where})
    assert (ran.code, files(tmp_path)) == (2, {})
    assert re.search(r"where: \{.* is Jinja that fairsql does not run", ran.err)


@pytest.mark.parametrize(
    "fields", [{"where": "g <> '{{ var('g') }}'"}, {"query": "SELECT * FROM {{ ref('t') }}"}]
)
def test_outside_dbt_its_jinja_is_refused_and_never_compared_as_text(tmp_path, fields):
    source = {} if "query" in fields else {"table": "t"}
    ran = command("sql", write_spec(tmp_path, **BASIC | source | fields), "--dialect", "postgres")
    assert (ran.code, "only fairsql dbt fills in" in ran.err) == (2, True)


def test_a_quoted_name_stays_text_with_a_note_and_a_var_in_a_comment_is_not_needed(tmp_path):
    ran = generate(tmp_path, **MONTHLY | {"where": "g <> '{{ region }}' -- was {{ var('old') }}"})
    assert (ran.code, "{{ region }} is between quotes, and stays text" in ran.err) == (0, True)
    assert "'{{ region }}'" in rendered(tmp_path, "tally", "duckdb")
    assert "var('old')" not in sql_in(tmp_path)


def test_a_name_under_which_dbt_would_run_no_test_is_refused(tmp_path):
    assert generate(tmp_path, "--name", "generic", **MONTHLY).code == 2


def test_replacing_another_spec_s_files_is_noted(tmp_path):
    assert generate(tmp_path, **MONTHLY).err == generate(tmp_path, **MONTHLY).err == ""
    other = shutil.copy(tmp_path / "fairness.yml", tmp_path / "other.yml")
    assert (
        "another spec" in command("dbt", other, "--project-dir", tmp_path, "--dialect=duckdb").err
    )
