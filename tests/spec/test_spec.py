"""One model behind the YAML file, the keywords and the flags."""

import json

import duckdb
import pandas as pd
import pytest

import fairsql
from fairsql import FairsqlError, Spec
from tests.support import BASIC, LENDING, command, write_spec

SCORED = {"prediction": None, "score": "s"}
TIMED = {"time": "t", "period": "day"}


def test_a_file_keywords_and_flags_give_the_same_sql(tmp_path):
    fields = {
        "table": "ml.p",
        "dialect": "postgres",
        "label": "y",
        "score": "s",
        "bins": [1, 4, 10],
    }
    fields |= {"threshold": [5, 8], "score_range": [1, 10], "by": ["g", ["g", "h"]], "per": ["m"]}
    fields |= {"reference": {"g": "a=b"}, "simultaneous": True, "metrics": {"cost": "fp / n"}}
    flags = "--table ml.p --dialect postgres --label y --score s --bins 1,4,10 --threshold 8"
    flags += " --threshold 5 --score-range 1,10 --by g --by g,h --per m --reference g=a=b"
    flags += " --simultaneous --metric cost=fp/n"
    expected = fairsql.to_sql(**fields) + "\n"
    assert command("sql", write_spec(tmp_path, **fields)).out == expected
    assert command("sql", *flags.split()).out == expected


def test_flags_override_the_file_and_what_they_replace_is_dropped():
    ran = command(
        "audit", LENDING, "--by", "region", "--prediction", "declined", "--format", "json"
    )
    assert {group["attribute"] for group in json.loads(ran.out)["groups"]} == {"(all)", "region"}


def test_source_expands_variables_and_is_relative_to_the_spec(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text("g,y,p\na,1,1\n")
    spec = Spec.load(write_spec(tmp_path, source="${STEM}.csv", **BASIC))
    with pytest.raises(FairsqlError, match=r"\$\{STEM\}, which is not set"):
        fairsql.audit(spec=spec)
    monkeypatch.setenv("STEM", "data")
    assert fairsql.audit(spec=spec).groups["n"][0] == 1


def test_group_values_in_yaml_stay_as_written(tmp_path):
    (tmp_path / "s.yml").write_text("reference: {country: No, code: 010, slot: 18:25}\n")
    assert Spec.load(tmp_path / "s.yml").reference == {
        "country": "No",
        "code": "010",
        "slot": "18:25",
    }


def test_all_of_a_spec_s_problems_are_reported_together():
    with pytest.raises(FairsqlError) as error:
        Spec(lable="y", min_ratio=3, table="t", query="SELECT 1", checks=[{"metric": "fpt"}])
    expected = ('"label"', "min_ratio", "table and query", 'unknown metric "fpt"')
    assert all(part in str(error.value) for part in ("4 problems", *expected))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"by": []}, "by is missing"),
        ({"prediction": None}, "nothing to audit"),
        ({"score": "s", "threshold": 0.5}, "prediction and threshold"),
        (SCORED | {"threshold": 0.5, "predicted_positive": 0}, "predicted_positive needs"),
        (SCORED | {"threshold": 50, "score_range": [0, 10]}, "lies outside score_range"),
        (SCORED | {"bins": [300, 850]}, "--score-range"),
        ({"weight": "w"}, "needs a weight_type"),
        ({"reference": {"h": "a"}}, '"h" is not in by'),
        ({"control": "g"}, "both by and control"),
        ({"control": "d", "per": "d"}, "both per and control"),
        ({"control": "d", "metrics": {"cost": "5 * fn / n"}}, "not a proportion or a mean"),
        ({"label": None, "metrics": {"cost": "fn / n"}}, "needs a label"),
        ({"metrics": {"fpr": "fn / n"}}, "Rename it"),
        ({"attributes": {"g": {"column": "a", "edges": [2, 1]}}}, "rising order"),
        ({"period": "day"}, "needs a time"),
        (TIMED | {"since": "2025-02-01", "until": "2025-01-01"}, "must be before"),
        ({"checks": [{"metric": "fpr", "window": 3}]}, "need --time and --period"),
        ({"checks": [{"criterion": "equal_calibration"}]}, "needs a score"),
        ({"checks": [{"criterion": "fpr"}]}, "write metric: fpr"),
        ({"checks": [{"metric": "mcc", "min_ratio": 0.9}]}, "not apply.*Use max_difference"),
        (TIMED | {"time_format": "%d/%m/%Y"}, "Convert the time in a query"),
        ({"dialect": "db2"}, "Choose from: duckdb, postgres"),
        (SCORED | {"threshold": range(1001)}, "1 to 1,000 thresholds"),
        ({"by": list("abcdefghijklmnopqrstuvwxyz"), "intersections": 10}, "500 groupings"),
    ],
)
def test_a_combination_that_makes_no_sense_is_refused(fields, message):
    with pytest.raises(FairsqlError, match=message):
        fairsql.to_sql(table="t", **BASIC | fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"where": "y = 1; DROP TABLE t"},
        {"where": "y = 1) OR (1 = 1"},
        {"where": "SELECT 1"},
        {"where": "y = 1 GROUP BY g"},
        {"where": "SUM(y) > 1"},
        {"where": "y = 1 UNION SELECT 1"},
        {"attributes": {"g": {"sql": "a, b"}}},
        {"attributes": {"g": {"sql": "a AS b"}}},
        {"table": "t; DROP TABLE t"},
        {"table": None, "query": "DELETE FROM t"},
        {"table": None, "query": "SELECT 1; SELECT 2"},
        {"table": None, "query": "SELECT * INTO u FROM t"},
        {"table": None, "query": "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d"},
    ],
    ids=str,
)
def test_the_author_s_sql_is_one_expression_or_one_select(fields):
    with pytest.raises(FairsqlError, match=r"^(where|attributes\.g\.sql|table|query): "):
        fairsql.to_sql(dialect="postgres", **BASIC | {"table": "t"} | fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)),
            "aliases",
        ),
        ("by: &a [*a]", "in a loop"),
        ("by: " + "[" * 5000, "deep|not valid YAML"),
        ("#" * 1_000_001, "too large"),
        ("label: y\nlabel: z", "line 2.*given twice"),
        ("- label", "must hold fields"),
    ],
    ids=["aliases", "loop", "depth", "size", "twice", "list"],
)
def test_a_spec_file_past_its_limits_is_refused(tmp_path, text, message):
    (tmp_path / "s.yml").write_text(text)
    with pytest.raises(FairsqlError, match=message):
        Spec.load(tmp_path / "s.yml")


@pytest.mark.parametrize(
    ("fields", "limit", "message"),
    [
        ({"per": "applicant"}, None, "more values than 10,000"),
        ({"by": [["age", "risk"]], "max_groups": 1000}, None, "1,000 groups in all"),
        ({"by": ["age"]}, "MAX_SCAN_CELLS", "100 combinations"),
        ({"by": ["age"]}, "MAX_TALLY_ROWS", "over 100 rows"),
        ({"time": "scored_on", "period": "day"}, "MAX_SLICES", "more than 100 slices"),
        ({"by": ["age"]}, "MAX_COMPARISONS", "over the limit of 100"),
    ],
)
def test_data_past_a_limit_is_refused(monkeypatch, fields, limit, message):
    if limit:
        monkeypatch.setattr(f"fairsql.limits.{limit}", 100)
    # A file is measured between statements, and a database within its one statement.
    with duckdb.connect() as connection:
        rows = connection.read_csv(LENDING.with_suffix(".csv"))
        with pytest.raises(FairsqlError, match=message):
            fairsql.audit(rows, spec=Spec.load(LENDING), **fields)
    with pytest.raises(FairsqlError, match=message):
        fairsql.audit(spec=Spec.load(LENDING), **fields)


def test_a_tally_is_held_to_its_real_size_and_not_to_every_combination_of_values(monkeypatch):
    # Only 30 of the 900 combinations occur, each with both predictions.
    rows = pd.DataFrame({"a": i, "b": -i, "p": p} for i in range(30) for p in (0, 1))
    monkeypatch.setattr("fairsql.limits.MAX_TALLY_ROWS", 62)
    assert len(fairsql.audit(rows, prediction="p", by=[["a", "b"]]).groups) == 31
    monkeypatch.setattr("fairsql.limits.MAX_TALLY_ROWS", 59)
    with pytest.raises(FairsqlError, match="over 59 rows"):
        fairsql.audit(rows, prediction="p", by=[["a", "b"]])
