"""Inputs that break other fairness tools. Rows are (group, label, prediction) unless said."""

import datetime
import json
import math

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairsql
from fairsql import FairsqlError
from tests.support import BASIC, GYP, audit_rows, command, confusion, row

SCORED = {"g": "text", "y": "int", "s": "double"}
BY_SCORE = {"prediction": None, "score": "s"}
TEXTS = {"g": "text", "y": "text", "p": "text"}


def noted(audit, *words):
    return any(all(word in note for word in words) for note in audit.notes)


def test_a_null_group_is_kept_and_look_alike_names_merge_with_nothing(core_engine):
    rows = [("a", 1, 1), ("(all)", 0, 0), (None, 1, 1), (None, 1, 0), ("(missing)", 0, 0)]
    audit = audit_rows(core_engine, rows)
    sizes = dict(zip(audit.groups["group_key"], audit.groups["n"], strict=True))
    assert sizes == {"(all)": 5, "g=(all)": 1, "g=%null": 2, "g=(missing)": 1, "g=a": 1}
    assert row(audit.disparities, metric="accuracy", verdict="reference")["group_key"] == "g=(all)"


def test_a_missing_prediction_is_no_negative(core_engine):
    audit = audit_rows(core_engine, [("a", 1, 1), ("a", 1, None)])
    assert tuple(row(audit.groups, "a")[["tpr", "n_missing_prediction"]]) == (1, 1)
    assert noted(audit, "prediction", "missing in 1 row")


def test_a_row_without_a_label_counts_only_toward_the_selection_rate(core_engine):
    found = row(audit_rows(core_engine, [("a", None, 1), ("a", 0, 0)]).groups, "a")
    assert tuple(found[["fp", "tn", "n_missing_label", "selection_rate"]]) == (0, 1, 1, 0.5)


def test_without_a_label_demographic_parity_is_judged_and_the_rest_is_noted(core_engine):
    audit = audit_rows(
        core_engine, confusion("a", tp=90, tn=10) + confusion("b", tp=9, tn=90), label=None
    )
    assert tuple(row(audit.criteria, "b")[["criterion", "verdict"]]) == (
        "demographic_parity",
        "fail",
    )
    assert audit.groups["tp"].isna().all()
    assert audit.calibration.empty
    assert noted(audit, "no label", "left out")


@pytest.mark.parametrize(
    ("kind", "yes", "no"),
    [
        ("text", "yes", "No"),
        ("text", "Y", "N"),
        ("text", "TRUE", "false"),
        ("int", 1, -1),
        ("double", 1.0, 0.0),
        ("decimal", 1, 0),
        ("bool", True, False),
    ],
)
def test_every_spelling_of_yes_and_no_is_the_same(core_engine, kind, yes, no):
    rows = [("a", yes if y else no, "t" if p else "f") for _, y, p in confusion("a", 1, 2, 3, 4)]
    groups = audit_rows(core_engine, rows, TEXTS | {"y": kind}).groups
    assert tuple(row(groups, "a")[["tp", "fp", "tn", "fn"]]) == (1, 2, 3, 4)


@pytest.mark.parametrize("labels", [["0", "1", "2"], ["-1", "0", "1"], ["paid", "default"]])
def test_labels_that_are_not_binary_are_listed_with_the_remedy(core_engine, labels):
    with pytest.raises(FairsqlError, match="--positive") as error:
        audit_rows(core_engine, [("a", label, "1") for label in labels], TEXTS)
    assert all(f"{label} (1)" in str(error.value) for label in labels)


def test_one_class_is_judged_against_the_rest(core_engine):
    groups = audit_rows(core_engine, [("a", 2, 2), ("a", 1, 2), ("a", 0, 1)], positive=2).groups
    assert tuple(row(groups, "a")[["tp", "fp", "tn", "fn"]]) == (1, 1, 1, 0)


def test_a_misspelt_positive_is_refused_and_one_never_predicted_is_fine(core_engine):
    rows = [("a", "paid", "paid"), ("a", "default", "paid")]
    with pytest.raises(FairsqlError, match=r'default \(1\), paid \(1\).*Did you mean "default"'):
        audit_rows(core_engine, rows, TEXTS, positive="Defualt")
    assert (
        row(audit_rows(core_engine, rows, TEXTS, positive="default").groups, "a")["selection_rate"]
        == 0
    )
    assert noted(audit_rows(core_engine, rows, TEXTS, positive=["default", "lat"]), '"lat"')


def test_predictions_in_other_words_than_the_labels_are_never_all_negative(core_engine):
    rows = [("a", "paid", "0"), ("a", "default", "1")]
    with pytest.raises(FairsqlError, match="--predicted-positive 1"):
        audit_rows(core_engine, rows, TEXTS, positive="default")
    audit = audit_rows(core_engine, rows, TEXTS, positive="default", predicted_positive=1)
    assert row(audit.groups, "a")["accuracy"] == 1


@pytest.mark.parametrize(("kind", "positive"), [("double", None), ("double", 1), ("text", None)])
def test_probabilities_given_as_the_prediction_point_to_score(core_engine, kind, positive):
    rows = [("a", 1, str(i / 2000) if kind == "text" else i / 2000) for i in range(2001)]
    with pytest.raises(FairsqlError, match="--score p --threshold"):
        audit_rows(core_engine, rows, GYP | {"p": kind}, positive=positive)


def test_a_score_on_the_threshold_is_positive_and_the_output_says_so(core_engine):
    table = core_engine.load(SCORED, [("a", 1, 0.8), ("a", 1, 0.9), ("a", 1, 0.79)])
    flags = ("--table", table, "--label", "y", "--score", "s", "--threshold", 0.8, "--by", "g")
    out = command("audit", core_engine.source, *flags).out
    assert "s >= 0.8" in out
    assert "66.7%" in out


def test_scores_on_an_unstated_scale_leave_only_calibration_undefined(core_engine):
    rows = [(g, s % 2, s) for g in "ab" for s in range(1, 11)]
    audit = audit_rows(core_engine, rows, SCORED, **BY_SCORE, threshold=5)
    undefined = audit.disparities.query("group_name == 'b' and verdict == 'undefined'")
    assert set(undefined["metric"]) == {"brier", "auc", "calibration_error", "calibration_gap"}
    assert undefined["value"].isna().all()
    assert row(audit.groups, "b")["mean_score"] == 5.5
    assert noted(audit, "--score-range 1,10")
    with pytest.raises(FairsqlError, match="4 rows outside score_range"):
        audit_rows(core_engine, rows, SCORED, **BY_SCORE, score_range=(1, 8))


def test_nan_and_infinite_scores_are_missing_also_in_parquet(core_engine, tmp_path):
    scores = [0.9, 0.1, math.nan, math.inf, -math.inf]
    pq.write_table(pa.table({"g": ["a"] * 5, "y": [1] * 5, "s": scores}), tmp_path / "s.parquet")
    spec = BY_SCORE | {"threshold": 0.5}
    in_table = audit_rows(core_engine, [("a", 1, s) for s in scores], SCORED, **spec)
    for audit in (in_table, fairsql.audit(tmp_path / "s.parquet", **BASIC | spec)):
        found = row(audit.groups, "a")
        assert tuple(found[["tp", "fn", "n_missing_score", "mean_score"]]) == (1, 1, 3, 0.5)


@pytest.mark.parametrize(
    ("kind", "small", "large", "named"),
    [
        ("int", 1, 2, "1"),
        ("double", 1.0, 2.5, "1.0"),
        ("bool", True, False, "true"),
        ("date", datetime.date(2025, 1, 1), datetime.date(2025, 2, 1), "2025-01-01"),
    ],
)
def test_groups_of_any_type_match_their_reference(core_engine, kind, small, large, named):
    rows = [(small, 1, 1), (large, 1, 1), (large, 0, 0)]
    audit = audit_rows(core_engine, rows, GYP | {"g": kind}, reference={"g": named}, label=None)
    assert row(audit.disparities, verdict="reference")["n"] == 1


def test_an_enum_is_a_group(core_engine):
    core_engine.execute("CREATE TYPE mood AS ENUM ('sad', 'ok')")
    query = "SELECT CAST(g AS mood) AS g, y, p FROM " + core_engine.load(
        GYP, [("ok", 1, 1), ("sad", 1, 0)]
    )
    audit = fairsql.audit(core_engine.source, query=query, **BASIC, reference={"g": "sad"})
    assert row(audit.disparities, "ok", metric="tpr")["difference"] == 1


def test_a_group_without_positives_has_an_undefined_tpr(core_engine):
    audit = audit_rows(core_engine, [("a", 1, 1), ("a", 0, 0), ("b", 0, 0), ("b", 0, 0)])
    found = row(audit.criteria, "b", criterion="equalized_odds")
    assert (found["verdict"], found["reason"]) == ("undefined", "no positive labels")
    assert found[["value", "difference"]].isna().all()


@pytest.mark.parametrize(("n", "flagged", "verdict"), [(2, 1, "inconclusive"), (5000, 500, "fail")])
def test_against_a_reference_of_zero_there_is_no_ratio_and_no_pass(
    core_engine, n, flagged, verdict
):
    rows = confusion("a", tn=n) + confusion("b", fp=flagged, tn=n - flagged)
    found = row(audit_rows(core_engine, rows).disparities, "b", metric="fpr")
    assert (found["difference"], found["verdict"]) == (flagged / n, verdict)
    assert math.isnan(found["ratio"])


def test_opposite_gaps_do_not_cancel(core_engine):
    audit = audit_rows(core_engine, confusion("a", tp=50, tn=50) + confusion("b", fn=50, fp=50))
    assert row(audit.criteria, "b", criterion="equalized_odds")["verdict"] == "fail"


def test_a_ratio_exactly_on_the_limit_passes(core_engine):
    rows = confusion("a", tp=75, tn=25) + confusion("b", tp=60, tn=40)
    audit = audit_rows(core_engine, rows, decide_by="estimate")
    assert row(audit.criteria, "b", criterion="demographic_parity")["verdict"] == "pass"


def test_none_in_one_has_a_wide_interval(core_engine):
    found = row(audit_rows(core_engine, [("a", 0, 0)]).disparities, "a", metric="fpr")
    assert (found["low"], round(found["high"], 4)) == (0, 0.7935)


def test_intersections_with_the_same_name_stay_apart(core_engine):
    rows = [("a & b", "c", 1), ("a", "b & c", 0)]
    columns = {"g": "text", "h": "text", "p": "int"}
    groups = audit_rows(core_engine, rows, columns, label=None, by=[("g", "h")]).groups[1:]
    assert list(groups["group_name"]) == ["a & b & c"] * 2
    assert list(groups["group_key"]) == ["g=a %26 b&h=c", "g=a&h=b %26 c"]


def test_an_absent_reference_is_an_error_unless_only_a_slice_lacks_it(core_engine):
    rows = [("White", 1, 1, "v1"), ("Asian", 1, 1, "v1"), ("Asian", 1, 1, "v2")]
    columns = GYP | {"model": "text"}
    with pytest.raises(FairsqlError, match='Did you mean "White"'):
        audit_rows(core_engine, rows, columns, reference={"g": "white"})
    found = audit_rows(core_engine, rows, columns, reference={"g": "White"}, per="model").criteria
    lacking = found[found["model"] == "v2"]
    assert set(zip(lacking["verdict"], lacking["reason"], strict=True)) == {
        ("undefined", "the reference group is absent")
    }


def test_no_rows_is_an_error_and_one_group_gives_rates_but_passes_no_check(core_engine):
    for rows, where in (([], None), ([("a", 1, 1)], "y = 7")):
        with pytest.raises(FairsqlError, match="no rows to audit"):
            audit_rows(core_engine, rows, where=where)
    audit = audit_rows(core_engine, confusion("a", tp=30, fn=10), checks=[{"metric": "tpr"}])
    assert row(audit.groups, "a")["tpr"] == 0.75
    assert noted(audit, "only one group")
    assert not audit.passed


def test_a_slice_column_gets_a_suffix_only_in_a_table_that_has_its_name(core_engine):
    columns = GYP | {"n": "int", "Model Name": "text"}
    audit = audit_rows(core_engine, [("a", 1, 1, 7, "x")], columns, per=["n", "Model Name"])
    assert tuple(audit.groups.iloc[0][["n_slice", "Model Name", "n"]]) == ("7", "x", 1)
    assert tuple(audit.criteria.iloc[0][["n", "Model Name"]]) == ("7", "x")


def test_every_misspelt_column_is_named_at_once(core_engine):
    columns = {"race": "text", "defaulted": "int", "declined": "int"}
    with pytest.raises(FairsqlError) as error:
        audit_rows(core_engine, [], columns, label="defualted", prediction="decline", by="raec")
    assert all(f'Did you mean "{name}"' in str(error.value) for name in columns)


def test_grouping_by_an_id_is_refused_and_its_rows_stay_where_they_are(core_engine):
    query = "SELECT i AS g, 1 AS y, 1 AS p FROM generate_series(1, 10001) AS t(i)"
    with pytest.raises(FairsqlError, match=r"max_groups \(10,000\).*edges"):
        fairsql.audit(core_engine.source, query=query, **BASIC)
    sent = fairsql.audit(core_engine.source, query=query.replace("10001", "3"), **BASIC).sql
    returned = core_engine.run(sent.replace("(1, 3)", "(1, 10001)"))
    assert sorted((r["attribute"], r["n_rows"]) for r in returned) == [("(all)", 1), ("g", 1)]


def test_groups_that_differ_in_case_stay_apart_unless_normalised(core_engine):
    rows = [("Male", 1, 1), ("male", 1, 1), (" MALE ", 0, 0), ("Female", 0, 0)]
    apart = audit_rows(core_engine, rows)
    assert len(apart.groups) == 5
    assert noted(apart, '"Male"', '"male"', "normalize_groups")
    merged = audit_rows(core_engine, rows, normalize_groups=True, reference={"g": "Female"})
    assert row(merged.groups, "male")["n"] == 3


def test_decimals_become_json_numbers_and_undefined_becomes_null(core_engine):
    table = core_engine.load(SCORED | {"s": "decimal", "w": "decimal"}, [("a", 0, 0.25, 1.5)])
    flags = ["--table", table, "--label", "y", "--score", "s", "--threshold", 0.5, "--by", "g"]
    flags += ["--weight", "w", "--weight-type", "sampling", "--format", "json"]
    total = json.loads(command("audit", core_engine.source, *flags).out)["groups"][0]
    assert (total["n"], total["mean_score"], total["tpr"]) == (1.5, 0.25, None)


def test_bad_weights_are_counted_in_the_error_and_undefine_their_group_in_sql(core_engine):
    rows = [(*r, 1) for g in "abc" for r in confusion(g, 5, 5, 5, 5)] + [
        ("c", 1, 1, -1),
        ("c", 1, 1, None),
    ]
    spec = BASIC | {
        "weight": "w",
        "weight_type": "frequency",
        "table": core_engine.load(GYP | {"w": "double"}, rows),
    }
    with pytest.raises(FairsqlError, match="in 2 rows"):
        fairsql.audit(core_engine.source, **spec)
    groups, criteria = (
        pd.DataFrame(
            core_engine.run(fairsql.to_sql(dialect=core_engine.dialect, result=name, **spec))
        )
        for name in ("groups", "criteria")
    )
    assert list(groups["n_invalid"]) == [2, 0, 0, 2]
    assert set(criteria[criteria["verdict"] == "undefined"]["group_name"]) == {"c"}
    assert set(criteria[criteria["group_name"] == "c"]["verdict"]) == {"undefined"}
