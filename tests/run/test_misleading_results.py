"""Data on which a plausible number would be wrong, or would be misread."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import fairsql
from fairsql import FairsqlError
from tests.support import BASIC, GYP, LENDING, both_ways, command, confusion, row

NEEDS_BOTH_SIDES = ["base_rate", "accuracy", "tpr", "fpr", "fnr", "tnr", "f1", "mcc"]


def frame(rows, columns=GYP):
    return pd.DataFrame(rows, columns=list(columns))


def note_with(audit, words):
    [note] = [note for note in audit.notes if words in note]
    return note


def lending(declined_labels=0):
    """80% and 40% are approved, and only they can repay."""
    rows = confusion("a", tp=720, fp=80) + confusion("b", tp=300, fp=100)
    rows += [("a", None, 0)] * 200 + [("b", None, 0)] * (600 - declined_labels)
    return rows + confusion("b", tn=declined_labels)


def test_without_labels_for_the_declined_no_error_rate_is_given_and_no_check_passes(engine):
    spec = BASIC | {"table": engine.load(GYP, lending())}
    for groups in both_ways(engine, "groups", **spec):
        assert groups[[*NEEDS_BOTH_SIDES, "npv"]].isna().all(axis=None)
        assert list(groups["selection_rate"]) == pytest.approx([0.6, 0.8, 0.4])
        assert list(groups["ppv"]) == pytest.approx([0.85, 0.9, 0.75])
    for checks in both_ways(engine, "checks", **spec, checks=[{"criterion": "equalized_odds"}]):
        assert set(checks["reason"]) == {"nearly all rows predicted negative lack a label"}
        assert (set(checks["verdict"]), all(checks["blocking"])) == ({"undefined"}, True)


@pytest.mark.parametrize(("labelled", "is_defined"), [(79, False), (80, True)])
def test_a_side_is_unlabelled_under_a_tenth_of_the_other_s_share(labelled, is_defined):
    audit = fairsql.audit(frame(lending(labelled)), **BASIC)
    assert audit.groups["fpr"].notna().all() == is_defined
    words = "10% of those predicted negative" if is_defined else "nearly all rows predicted"
    assert words in " ".join(audit.notes)


def test_the_unlabelled_side_may_be_the_selected_one_and_is_found_slice_by_slice():
    flipped = frame([(g, y, 1 - p) for g, y, p in lending()]).assign(site="x")
    whole = frame(confusion("a", 30, 10, 50, 10)).assign(site="y")
    metrics = {"unlabelled": "n_missing_label / n", "cost": "fp / n"}
    audit = fairsql.audit(pd.concat([flipped, whole]), **BASIC, per="site", metrics=metrics)
    x, y = (row(audit.groups, "(all)", site=site) for site in "xy")
    assert x[["ppv", "tpr", "cost"]].isna().all()
    assert (x["npv"], x["unlabelled"], y["tpr"]) == pytest.approx((0.15, 0.4, 0.75))
    assert note_with(audit, "predicted positive lack a label in 1 of 2 slices")


def test_a_few_unlabelled_rows_do_not_make_a_side():
    rows = confusion("a", tp=40, fp=10) + [("a", None, 0)] * 9
    weighted = frame(rows).assign(w=1000.0)
    for weights in ({}, {"weight": "w", "weight_type": "sampling"}):
        assert fairsql.audit(weighted, **BASIC, **weights).groups["tpr"][0] == 1


def test_calibration_stands_where_only_high_scores_have_labels():
    scores = np.repeat([0.25, 0.75], 400)
    labels = np.where(scores > 0.5, np.arange(800) % 4 > 0, np.nan)
    rows = pd.DataFrame({"g": ["a"] * 800, "s": scores, "y": labels})
    total = fairsql.audit(rows, label="y", score="s", threshold=0.5, by="g").groups.iloc[0]
    assert (total["calibration_error"], total["mean_score"]) == (0, 0.5)
    assert total[["auc", "brier", "mean_score_negative"]].isna().all()


def test_a_group_with_far_fewer_labels_is_named():
    rows = confusion("a", 50, 50, 50, 50) + confusion("b", 25, 25, 25, 25)
    audit = fairsql.audit(frame(rows + [("b", None, 0), ("b", None, 1)] * 50), **BASIC)
    assert note_with(audit, "known for 50% of b (g), and for 100% of the others")


@pytest.fixture(scope="module")
def rare():
    random, size = np.random.default_rng(0), 100_000
    group = random.choice(["a", "b"], size)
    scores = np.minimum(random.lognormal(-8.4, np.where(group == "a", 0.8, 1.0)), 1)
    return pd.DataFrame({"g": group, "s": scores, "y": random.random(size) < 50 * scores})


@pytest.mark.parametrize("fields", [{}, {"select": "auc"}, {"reference": "rest"}])
def test_auc_is_undefined_in_coarse_default_bins_and_right_in_those_offered(rare, fields):
    spec = {"label": "y", "score": "s", "by": "g"} | fields
    audit = fairsql.audit(rare, **spec)
    assert audit.groups["auc"].isna().all()
    assert "too coarse" in row(audit.disparities, "b", metric="auc")["reason"]
    better = fairsql.audit(rare, **spec, bins=note_with(audit, "AUC").partition("--bins ")[2])
    exact = [roc_auc_score(part["y"], part["s"]) for _, part in rare.groupby("g")]
    assert list(better.groups["auc"][1:]) == pytest.approx(exact, abs=0.005)
    assert better.notes == []


def test_bins_that_were_chosen_keep_their_auc_with_a_note(rare):
    audit = fairsql.audit(rare, label="y", score="s", by="g", bins=5)
    found = row(audit.disparities, "b", metric="auc")
    assert (
        found["low"]
        < roc_auc_score(*rare.query("g == 'b'")[["y", "s"]].T.to_numpy(float))
        < found["high"]
    )
    assert note_with(audit, "less exact")


def test_coarse_bins_are_found_by_the_sql_itself(engine):
    rows = [("a", i % 2, i / 100_000) for i in range(40)] + [("a", 0, 0.5), ("a", 1, 0.9)]
    table = engine.load({"g": "text", "y": "int", "s": "double"}, rows)
    spec = {"table": table, "label": "y", "score": "s", "by": "g", "select": "auc"}
    for groups in both_ways(engine, "groups", **spec):
        assert groups["auc"].isna().all()


def test_the_header_gives_the_limit_that_was_applied_and_a_note_the_one_that_was_not(tmp_path):
    apr = np.tile(np.linspace(3, 12, 2000), 2) + np.repeat([0, 0.3], 2000)
    pd.DataFrame({"g": np.repeat(["a", "b"], 2000), "apr": apr}).to_csv(tmp_path / "a.csv")
    ran = command(
        "audit", tmp_path / "a.csv", *["--score", "apr", "--by", "g", "--max-difference", "0.1"]
    )
    assert re.search(r"Tolerance +means within 0.2 standard deviations, judged", ran.out)
    assert "max_difference applies to none of these metrics" in ran.err
    assert "They take max_standardized_difference" in ran.err


TIERS = {"g": "text", "tier": "text", "p": "int"}


def tier(group, name, selected, size=1000):
    return [(group, name, int(i < selected)) for i in range(size)]


@pytest.mark.parametrize("reference", ["largest", "highest", "rest"])
def test_groups_are_compared_over_the_strata_that_they_share(engine, reference):
    rows = tier("A", "top", 900) + tier("A", "mid", 400) + tier("A", "low", 200)
    rows += tier("B", "mid", 400) + tier("B", "low", 200)
    spec = {"table": engine.load(TIERS, rows), "prediction": "p", "by": "g", "control": "tier"}
    for found in both_ways(
        engine, "disparities", **spec, reference=reference, decide_by="estimate"
    ):
        b = row(found, "B")
        figures = b[["value", "reference_value", "difference", "ratio", "p_value"]]
        assert list(figures) == pytest.approx([0.3, 0.3, 0, 1, 1])
        assert b["verdict"] == "pass"
        assert b["ratio_low"] <= 1 <= b["ratio_high"] + 1e-12
        # B's rate in the fifth of the mix that it lacks could be 0.
        assert b["low"] < 0.8 * 0.3


def test_groups_that_share_no_stratum_are_undefined_and_a_few_shared_rows_decide_nothing():
    spec = {"prediction": "p", "by": "g", "control": "tier", "decide_by": "estimate"}
    rows = tier("A", "top", 900, 2000) + tier("B", "low", 200)
    b = row(fairsql.audit(frame(rows, TIERS), **spec).disparities, "B")
    assert (b["verdict"], b["reason"]) == ("undefined", "no stratum in common with the reference")
    assert b[["value", "ratio", "ratio_low", "difference_high", "p_value"]].isna().all()
    few = fairsql.audit(frame(rows + tier("B", "top", 0, 2), TIERS), **spec)
    assert row(few.disparities, "B")["verdict"] == "inconclusive"


@pytest.mark.parametrize("select", [None, "selection_rate"])
def test_a_percentage_against_scores_up_to_100_gets_a_note(select):
    rows = pd.DataFrame({"g": ["a", "b"] * 50, "s": range(1, 101)})
    spec = fairsql.Spec(score="s", by="g", threshold="97%", select=select)
    assert note_with(fairsql.audit(rows, spec=spec), "97% is read as 0.97").endswith("old 97")
    assert fairsql.audit(rows, spec=spec, threshold=97).groups["n_selected"][0] == 4
    assert "97%" not in str(fairsql.audit(rows.assign(s=rows["s"] / 100), spec=spec).notes)


def test_a_rate_comes_with_its_denominator_where_that_is_not_n(tmp_path):
    rows = [("a", 1)] * 6 + [("a", 0)] * 14 + [("a", None)] * 980
    frame(rows, ["g", "p"]).to_csv(tmp_path / "a.csv")
    flags = ["audit", tmp_path / "a.csv", "--prediction", "p", "--by", "g"]
    assert re.search(r"n +selected +select\n\(all\) +1,000 +6 +30.0% of 20\n", command(*flags).out)
    table = command(*flags, "--result", "groups").out
    assert re.search(r"1,000 +980 +6 +0.300\n", table)
    assert " - " not in table


def test_a_positive_of_0_that_flips_the_prediction_too_gets_a_note():
    rows = frame(confusion("a", 10, 20, 30, 40) + confusion("b", 10, 20, 30, 40))
    flipped = fairsql.audit(rows, **BASIC, positive=0)
    assert flipped.groups["selection_rate"][0] == 0.7
    assert "--predicted-positive 1" in note_with(flipped, "meant with predicted_positive")
    told = fairsql.audit(rows, **BASIC, positive=0, predicted_positive=1)
    assert (told.groups["selection_rate"][0], told.notes) == (0.3, [])


@pytest.mark.parametrize("line", ["a,.,1", r"a,\N,1", "a,-99,1", "g,y,p"])
def test_the_advice_for_a_stray_label_counts_it_as_missing(tmp_path, line):
    (tmp_path / "a.csv").write_text(f"g,y,p\na,1,1\n{line}\nb,0,0\n")
    flags = ["audit", tmp_path / "a.csv", *["--label", "y", "--prediction", "p", "--by", "g"]]
    error = command(*flags).err
    assert "--positive" not in error
    advice = shlex.split(error[error.index("--missing") :])
    total = command(*flags, *advice, "--format", "csv", "--result", "groups").out.splitlines()[1]
    # n, the rows without a label, and tp, fp, tn and fn.
    assert [total.split(",")[i] for i in (3, 4, 8, 9, 10, 11)] == ["3", "1", "1", "0", "1", "0"]


def test_missing_applies_to_scores_labels_and_predictions_on_every_engine(engine):
    columns = {"g": "text", "y": "text", "p": "int", "s": "text"}
    rows = [
        ("a", "1", 1, "0.75"),
        ("a", "?", -1, "?"),
        ("a", "0", 0, "-1.0"),
        ("a", "0", 0, "0.25"),
    ]
    spec = BASIC | {"table": engine.load(columns, rows), "score": "s", "missing": ["?", -1]}
    # Standalone SQL casts a score, and knows no column's type.
    ways = [fairsql.audit(engine.source, **spec).groups] if engine.source is not None else []
    for groups in ways or both_ways(engine, "groups", **spec, where="s <> '?'"):
        total = groups.iloc[0]
        assert (total["n_invalid"], total["mean_score"], total["tn"]) == (0, 0.5, 2)


def test_the_advice_for_a_stray_score_counts_it_as_missing():
    rows = pd.DataFrame({"g": "a", "s": ["0.5", "."]})
    with pytest.raises(FairsqlError, match=r"give --missing \.$"):
        fairsql.audit(rows, score="s", by="g")
    assert fairsql.audit(rows, score="s", by="g", missing=".").groups["n_missing_score"][0] == 1


def test_a_repeated_header_s_y_is_not_left_to_be_read_as_yes():
    rows = pd.DataFrame({"g": ["a", "g"], "y": ["0", "y"], "s": ["0.5", "s"]})
    with pytest.raises(FairsqlError, match=r"header seems.*--missing s --missing y$"):
        fairsql.audit(rows, label="y", score="s", by="g")


def test_a_code_for_missing_is_a_real_value_in_other_columns(tmp_path):
    (tmp_path / "a.csv").write_text("g,p\n9,1\n9,9\n")
    groups = fairsql.audit(tmp_path / "a.csv", prediction="p", by="g", missing=9, where="g > 0")
    assert row(groups.groups, "9")[["n", "n_missing_prediction"]].tolist() == [2, 1]


def test_a_lowest_score_that_looks_like_a_code_gets_a_note():
    rows = pd.DataFrame({"g": ["a", "b"] * 2, "s": [0.25, 0.75, 0.5, -999]})
    assert note_with(fairsql.audit(rows, score="s", by="g"), "give --missing -999")
    assert fairsql.audit(rows, score="s", by="g", missing=-999).groups["mean_score"][0] == 0.5


def test_several_values_that_count_as_negative_are_listed():
    rows = frame([("a", "1", 1), ("a", ".", 1), ("b", "0", 0), ("b", "0", 0)])
    assert note_with(fairsql.audit(rows, **BASIC, positive=1), "negative: 0 (2), . (1).")
    assert "negative" not in str(fairsql.audit(rows, **BASIC, positive=1, missing=".").notes)


@pytest.mark.parametrize(
    "fields", [{"positive": "x", "missing": "X"}, {"unknown": "NA", "reference": {"g": "NA"}}]
)
def test_a_value_can_not_play_two_parts(fields):
    with pytest.raises(FairsqlError, match=r"Keep it in one|Name another group"):
        fairsql.Spec(**BASIC, **fields)


@pytest.mark.parametrize("name", ["NA", "-9.0", "", "Information not provided"])
def test_a_reference_that_means_missing_gets_a_note_whose_remedy_shows_the_gap(tmp_path, name):
    rows = tier(name, "", 660, 3000) + tier("a", "", 1140, 1200) + tier("b", "", 50)
    frame([*rows, (None, "", 1)], TIERS).to_parquet(tmp_path / "a.parquet")
    spec = {"prediction": "p", "by": "g", "select": "selection_rate"}
    [note] = fairsql.audit(tmp_path / "a.parquet", **spec).notes
    assert f"give --unknown {shlex.quote(name)}." in note
    audit = fairsql.audit(tmp_path / "a.parquet", **spec, unknown=name)
    assert (audit.notes, list(audit.disparities["group_name"])) == ([], ["a", "b"])
    assert row(audit.disparities, "b")["ratio"] == pytest.approx(1 / 19)
    assert set(audit.groups["group_name"]) == {"(all)", "(missing)", name, "a", "b"}
    assert fairsql.audit(tmp_path / "a.parquet", **spec, reference={"g": name}).notes == []


def test_a_misspelt_unknown_gets_a_note_and_a_check_of_only_unknowns_blocks():
    rows = frame(confusion("NA", 20, 20, 20, 20) + confusion("a", 20, 20, 20, 20))
    audit = fairsql.audit(rows, **BASIC, unknown=["NA", "n/a"], checks=[{"metric": "fpr"}])
    assert note_with(audit, 'no group is "n/a"')
    assert not audit.passed


def test_scores_far_from_0_ask_for_a_range_which_then_shows_the_gap():
    random = np.random.default_rng(0)
    scores = 1e7 + random.normal(0, 1, 4000) + np.repeat([0, 0.5], 2000)
    rows = pd.DataFrame({"g": np.repeat(["a", "b"], 2000), "s": scores, "p": 1})
    spec = {"prediction": "p", "score": "s", "by": "g", "select": "mean_score"}
    b = row(fairsql.audit(rows, **spec).disparities, "b")
    assert (b["verdict"], "give score_range" in b["reason"]) == ("undefined", True)
    b = row(fairsql.audit(rows, **spec, score_range=[1e7 - 9, 1e7 + 9]).disparities, "b")
    expected = (scores[2000:].mean() - scores[:2000].mean()) / scores.std(ddof=1)
    assert (b["verdict"], b["standardized_difference"]) == ("fail", pytest.approx(expected))


def test_a_continuous_control_gets_edges_that_work_and_noise_is_no_reversal():
    random = np.random.default_rng(3)
    rows = pd.DataFrame({"g": random.choice(["a", "b"], 3000), "p": random.integers(0, 2, 3000)})
    rows["income"] = random.integers(0, 800, 3000)
    spec = {"prediction": "p", "by": "g", "select": "selection_rate"}
    audit = fairsql.audit(rows, **spec, control="income")
    raw = fairsql.audit(rows, **spec)
    [note] = audit.notes
    assert audit.disparities["difference"].sum() * raw.disparities["difference"].sum() < 0
    banded = yaml.safe_load(note.partition("with edges: ")[2])
    assert banded["attributes"]["income"]["edges"] == pytest.approx([200, 400, 600], abs=25)
    assert fairsql.audit(rows, **spec, control="income", **banded).notes == []


@pytest.mark.parametrize(
    "flags",
    [
        "--label defaulted --prediction declined",
        "--label defaulted --score risk",
        "--label defaulted --score risk --threshold 0.5 --time scored_on --period month",
        "--label defaulted --prediction declined --control region",
        "--prediction declined --select selection_rate",
    ],
)
def test_a_clean_audit_prints_no_note(flags):
    ran = command("audit", LENDING.with_suffix(".csv"), "--by", "sex", *flags.split())
    assert (ran.code, "note" in ran.err) == (0, False), ran.err
