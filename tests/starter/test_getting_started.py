"""init, schema, help and completion."""

import datetime
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

import fairsql
from fairsql.cli.commands import fairsql as command_group
from fairsql.plan import question_of
from fairsql.run import locate
from fairsql.starter import profiles
from tests.support import LENDING, ROOT, command
from tools.documentation import BLOCK, PAGES

pytestmark = pytest.mark.slow

LOANS = pd.read_csv(ROOT / "fixtures/lending.csv")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def to_do_in(ran):
    """What is left to do besides `favourable`, which no data can tell."""
    items = re.findall("to do: (.*)", ran.err)
    [asked] = [item for item in items if item.startswith("set favourable")]
    return [item for item in items if item != asked]


def init(*arguments):
    """The fields of the spec that it writes, which must run as it is."""
    ran = command("init", *arguments)
    assert (ran.code, to_do_in(ran)) == (0, []), ran.err
    assert command("audit", "fairness.yml").code == 0
    return yaml.safe_load(Path("fairness.yml").read_text())


def test_compas(compas):
    assert init(compas) == {
        "source": str(compas),
        "label": "two_year_recid",
        "score": "decile_score",
        "score_range": [1, 10],
        "threshold": 5,
        "by": ["race", "sex", "age_cat"],
        "reference": {"race": "African-American", "sex": "Male", "age_cat": "25 - 45"},
        "time": "screening_month",
        "checks": [{"criterion": "equalized_odds", "simultaneous": True}],
    }
    assert command("check", "fairness.yml").code == 1


def test_lending_with_each_guess_marked():
    spec = init(ROOT / "fixtures/lending.csv")
    guesses = {"label": "defaulted", "prediction": "declined", "score": "risk"}
    guesses |= {"by": ["sex", "age_band"], "time": "scored_on"}
    assert {name: spec[name] for name in guesses} == guesses
    text = Path("fairness.yml").read_text()
    assert set(re.findall(r"^(\w+):.*# guess", text, re.MULTILINE)) == {
        *guesses,
        "attributes",
        "reference",
    }
    assert len(text.splitlines()) <= 20


def test_the_line_for_favourable_works_once_it_is_uncommented():
    init(ROOT / "fixtures/lending.csv")
    path = Path("fairness.yml")
    assert "does not say who is harmed" in command("audit", path).out
    path.write_text(path.read_text().replace("# favourable:", "favourable:"))
    assert "Who is worse off" in command("audit", path).out


def test_the_reference_is_pinned_for_more_rows_than_are_sampled():
    rows = {"sex": ["F", "M", "F"] * 40_000, "prediction": [0, 1] * 60_000}
    pd.DataFrame(rows).to_parquet("a.parquet")
    assert init("a.parquet")["reference"] == {"sex": "F"}


@pytest.mark.parametrize(
    "engine",
    ["duckdb", "sqlite", "postgres", "mariadb", "mysql", "clickhouse", "spark", "trino"],
    indirect=True,
)
def test_every_engine_gives_the_same_profiles(engine):
    day = datetime.date(2025, 3, 1)
    rows = [(["Good", "bad", "NA"][i % 3], 300.5 + i, day) for i in range(51)]
    spec = fairsql.Spec(table=engine.load({"y": "text", "s": "double", "t": "date"}, rows))
    with locate.connect(spec, engine.source) as database:
        sample = profiles.sample(database, locate.locate(spec, question_of(spec), database))
    assert sample.n_rows == 51
    assert [(c.n_values, c.values, c.span, c.is_time) for c in sample.columns] == [
        (2, ("bad", "good"), None, False),
        (51, (), (300.5, 350.5), False),
        (1, ("2025-03-01",), None, True),
    ]


def test_outcomes_in_words_get_a_guess_of_which_is_positive():
    rows = {"gender": ["F", "M"], "outcome": ["Good", "Bad"], "prediction": [0, 1]}
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    spec = init("a.csv")
    assert (spec["positive"], spec["predicted_positive"]) == ("Bad", 1)


def test_the_range_covers_scores_beyond_the_first_rows():
    scores = [1, 2, 3, 4] * 30_000 + [170]
    pd.DataFrame({"sex": ["F", "M"] * 60_000 + ["F"], "score": scores}).to_parquet("a.parquet")
    assert init("a.parquet")["score_range"] == [1, 170]


def test_odd_names_and_decimal_commas():
    lines = [f"{'ab'[i % 2]};{i % 3 % 2};0,{i:02}" for i in range(60)]
    Path("#a: b.csv").write_text("\n".join(["sex: #1;yTrue;[risk]", *lines]))
    spec = init("#a: b.csv")
    assert (spec["by"], spec["label"], spec["score"]) == (["sex: #1"], "yTrue", "[risk]")


def test_the_probability_of_the_positive_class_is_the_score():
    LOANS.assign(prob_0=1 - LOANS.risk, prob_1=LOANS.risk)[
        ["sex", "prob_0", "prob_1", "defaulted"]
    ].to_csv("a.csv", index=False)
    assert init("a.csv")["score"] == "prob_1"


def test_a_credit_score_gets_its_usual_scale_and_a_warning_that_it_runs_the_other_way():
    rows = LOANS.assign(fico_score=(840 - 500 * LOANS.risk).round())
    rows[["sex", "fico_score", "defaulted"]].to_csv("a.csv", index=False)
    ran = command("init", "a.csv")
    assert "score_range: [300, 850]" in ran.out
    assert "worse than chance" in ran.err.partition("to do:")[2]


def test_a_column_whose_name_says_nothing_is_only_a_candidate():
    rows = pd.DataFrame({"sex": ["F", "M", "F"], "has_phone": [0, 1, 1], "debt": [0.1, 0.2, 0.3]})
    rows.assign(approved=[1, 1, 0]).to_csv("decisions.csv", index=False)
    assert not {"label", "score"} & set(init("decisions.csv"))
    rows.to_csv("bare.csv", index=False)
    ran = command("init", "bare.csv", "-o", "bare.yml")
    assert yaml.safe_load(ran.out).keys() == {"source", "by"}
    assert "candidates are prediction: has_phone; score: debt" in ran.err


def test_a_relative_source_is_found_from_another_folder():
    shutil.copy(ROOT / "fixtures/lending.csv", ".")
    assert command("init", "lending.csv", "-o", "specs/a.yml").code == 0
    assert command("audit", "specs/a.yml").code == 0


def test_a_password_becomes_a_variable(postgres, monkeypatch):
    table = postgres.load({"sex": "text", "pred": "int"}, [("F", 1), ("M", 0)])
    password = postgres.url.password or "hunter2"
    url = postgres.url.set(password=password).render_as_string(False)
    ran = command("init", url, "--table", table)
    text = Path("fairness.yml").read_text()
    assert ":${FAIRSQL_PASSWORD}@" in text
    assert f":{password}@" not in text + ran.out + ran.err
    assert "set FAIRSQL_PASSWORD" in ran.err
    monkeypatch.setenv("FAIRSQL_PASSWORD", password)
    assert command("audit", "fairness.yml").code == 0


def test_a_file_is_never_overwritten():
    Path("fairness.yml").write_text("mine")
    ran = command("init", ROOT / "fixtures/lending.csv")
    assert (ran.code, "--output" in ran.err, Path("fairness.yml").read_text()) == (2, True, "mine")


def test_what_cannot_be_guessed_is_left_to_do():
    Path("a.csv").write_text("id,note\n" + "".join(f"{i},text {i}\n" for i in range(99)))
    ran = command("init", "a.csv")
    assert (ran.code, ran.err.count("to do: no column looks like")) == (0, 2)
    assert "by is missing" in command("audit", "fairness.yml").err


@pytest.fixture
def validator():
    schema = json.loads(command("schema").out)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert set(schema["properties"]) == {*fairsql.Spec.model_fields, "favorable"}
    return jsonschema.Draft202012Validator(schema)


def test_the_schema_accepts_every_documented_spec(validator):
    blocks = [block for page in PAGES for block in BLOCK.findall(page.read_text())]
    texts = [LENDING.read_text(), *(code for language, code in blocks if language == "yaml")]
    # The other blocks are files of GitHub Actions and of dbt.
    texts = [text for text in texts if not re.search("^ *(jobs|packages|data_tests):", text, re.M)]
    specs = [json.loads(json.dumps(yaml.safe_load(text), default=str)) for text in texts]
    assert len(specs) > 5
    assert [error.message for spec in specs for error in validator.iter_errors(spec)] == []


@pytest.mark.parametrize(
    "spec",
    [
        {"lable": "y"},
        {"period": "fortnight"},
        {"min_ratio": 80},
        {"confidence": 95},
        {"threshold": "high"},
        {"reference": "White"},
        {"checks": [{"criterion": "equal_odds"}]},
        {"attributes": {"a": {"column": "age", "edge": [1]}}},
    ],
)
def test_the_schema_refuses_what_fairsql_refuses(validator, spec):
    assert not validator.is_valid(spec)
    with pytest.raises(fairsql.FairsqlError):
        fairsql.to_sql(**{"table": "t", "score": "s", "by": "g"} | spec)


@pytest.mark.parametrize("name", command_group.commands)
def test_help_has_an_example_that_parses(name):
    examples = re.findall(rf"^  fairsql {name}\b([^>\n]*)", command(name, "--help").out, re.M)
    assert examples
    for example in examples:
        assert command_group.commands[name].make_context(name, shlex.split(example))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", "report"),
        ("audit --score-", "--score-range"),
        ("report --period q", "quarter"),
        ("audit --reference h", "highest"),
        ("sql --dialect sn", "snowflake"),
        ("audit --result cr", "criteria"),
        ("metrics equaliz", "equalized_odds"),
    ],
)
def test_bash_completes(typed, offered):
    script = f"""eval "$(_FAIRSQL_COMPLETE=bash_source fairsql)"
        COMP_WORDS=(fairsql {typed}) COMP_CWORD={len(typed.split())}
        _fairsql_completion fairsql; echo "${{COMPREPLY[@]}}" """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ran = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, check=True
    )
    assert ran.stdout.decode().split() == [offered]


def guessed(**columns):
    """The spec for these columns, which must run, and what is left to do."""
    pd.DataFrame({name: values * 10 for name, values in columns.items()}).to_csv(
        "a.csv", index=False
    )
    ran = command("init", "a.csv")
    assert command("audit", "fairness.yml").code == 0, ran.err
    return yaml.safe_load(ran.out), to_do_in(ran)


def test_a_score_of_0_and_1_is_a_prediction():
    spec, to_do = guessed(score=[0.0, 1.0, 1.0], label_value=[0, 1, 0], race=["a", "b", "a"])
    assert (spec["prediction"], spec["label"], spec["by"]) == ("score", "label_value", ["race"])
    assert ("score" in spec, to_do) == (False, [])


def test_a_probability_s_name_gives_the_positive_class_and_the_label_shares_its_words():
    classes = {"kind": ["AI", "Human", "Human"], ".pred_class": ["AI", "AI", "Human"]}
    spec, to_do = guessed(**classes, **{".pred_AI": [0.9, 0.6, 0.1]}, native=["No", "Yes", "No"])
    expected = {"label": "kind", "positive": "AI", "prediction": ".pred_class", "by": ["native"]}
    expected |= {"predicted_positive": "AI", "score": ".pred_AI"}
    assert {name: spec[name] for name in expected} == expected
    assert to_do == []


@pytest.mark.parametrize("decision", ["deny", "Promoted", "received_callback"])
def test_a_decision_without_a_label_is_the_prediction(decision):
    columns = {"married": ["yes", "no", "no"], "race": ["a", "b", "a"]}
    spec, to_do = guessed(**columns, **{decision: ["yes", "yes", "no"]})
    assert (spec["prediction"], spec["by"], "label" in spec) == (decision, ["race"], False)
    assert to_do == []


@pytest.mark.parametrize(
    ("columns", "task"),
    [
        (["cost", "predicted_cost"], "regression"),
        (["conditions", "predicted_conditions"], "regression"),
        (["urgency", "triage"], "multiclass"),
    ],
)
def test_a_column_and_its_prediction_give_the_task(columns, task):
    runpy.run_path(ROOT / "fixtures/make_care.py", run_name="__main__")
    rows = pd.read_csv("care.csv")[["race", *columns]].rename(columns={"triage": "urgency_pred"})
    rows.to_csv("pair.csv", index=False)
    assert "favourable" not in command("init", "pair.csv").err
    spec = yaml.safe_load(Path("fairness.yml").read_text())
    assert [spec[name] for name in ("task", "label", "prediction")] == [task, *rows.columns[1:]]
    assert command("audit", "fairness.yml").code == 0
