"""Several models on the same rows, and what changes from the first to each later one."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fairsql
from tests.support import command, row, write_spec
from tests.support import compas as of_compas
from tests.support.compas import BLACK
from tests.support.oracle import assert_matches

TWO = {"models": {"old": {"prediction": "p1"}, "new": {"prediction": "p2"}}, "by": "g"}
CHANGES = ("change", "difference_change", "ratio_change")


def rows_of(**groups):
    """From each group's numbers of rows that both, only old, only new and neither predict."""
    kinds = [(1, 1), (1, 0), (0, 1), (0, 0)]
    rows = [
        (g, *k)
        for g, sizes in groups.items()
        for k, n in zip(kinds, sizes, strict=True)
        for _ in range(n)
    ]
    return pd.DataFrame(rows, columns=["g", "p1", "p2"]).assign(y=lambda r: r.index % 2)


def said(rows, **spec):
    return fairsql.audit(rows, **TWO | {"select": "selection_rate"} | spec).summary()


def test_compas_from_threshold_5_to_6_is_half_as_wide_as_unpaired(compas):
    models = {"five": {"threshold": 5}, "six": {"threshold": 6}}
    spec = of_compas.SPEC | {"threshold": None, "reference": {"race": "Caucasian"}}
    audit = fairsql.audit(compas, **spec, models=models, select="fpr")
    found = row(audit.changes, BLACK)
    assert found["difference_change"] == pytest.approx(-0.0179, abs=5e-5)
    assert found["ratio_change"] == pytest.approx(2.3317 - 1.9121, abs=1e-4)
    ends = found["difference_change_low"], found["difference_change_high"]
    assert ends == pytest.approx((-0.038, 0.002), abs=1e-3)
    gaps = audit.disparities.query("group_name == @BLACK")
    unpaired = np.hypot(*(gaps["difference_high"] - gaps["difference_low"]))
    assert 0.45 < (ends[1] - ends[0]) / unpaired < 0.55
    assert "widens: from a ratio of 1.91 to 2.33. It still fails." in audit.summary()
    assert "the accuracy goes from 65.4% to 65.8%" in audit.summary()


def draw(random, size, noise, cuts, people=None):
    """Two models that see one risk. Group b's scores are too high, and less so in the new one."""
    g, risk = np.arange(size) % 2, random.normal(size=size)
    shared = random.normal(size=(3, people))[:, np.arange(size) % people] if people else None
    errors = random.normal(size=(2, size))
    if people:
        risk, errors = 0.8 * shared[0] + 0.6 * risk, 0.8 * shared[1:] + 0.6 * errors
    stratum = random.random(size) < norm.cdf(risk + g - 0.5)
    return pd.DataFrame({
        "g": np.where(g, "b", "a"),
        "y": risk + random.normal(size=size) > 0,
        "p1": risk + 0.4 * g + noise * errors[0] > cuts[0],
        "p2": risk + 0.2 * g + noise * errors[1] > cuts[1],
        "w": random.uniform(0.2, 3, size),
        "stratum": stratum,
        "id": np.arange(size) % (people or size),
    })  # fmt: skip


FORMULAS = ["selection_rate", "fpr", "ppv", "accuracy", "f1", "mcc"]
SETTINGS = {
    "alike": (0.3, (0.2, 0.2), {}),
    "one score, nearly one cut": (0, (0.2, 0.15), {}),
    "rarely positive": (0.3, (1.2, 1.3), {"select": ["selection_rate", "tpr", "accuracy"]}),
    "sampled": (0.3, (0.2, 0.2), {"weight": "w", "weight_type": "sampling"}),
    "controlled": (0.3, (0.2, 0.2), {"control": "stratum", "select": FORMULAS[:4]}),
    "repeated": (0.3, (0.2, 0.2), {"unit": "id", "select": FORMULAS[:4]}),
}


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize("setting", SETTINGS)
def test_paired_intervals_cover_the_truth_and_are_not_much_wider_than_they_must_be(setting):
    (noise, cuts, more), random = SETTINGS[setting], np.random.default_rng(18)
    spec = TWO | {"label": "y", "select": FORMULAS, "reference": {"g": "a"}} | more
    size, people, runs = (1600, 400, 600) if "unit" in more else (600, None, 1500)
    whole = fairsql.audit(draw(random, 3_000_000, noise, cuts), **spec | {"unit": None})
    truth = whole.changes.query("group_name == 'b'").set_index("metric")
    samples = (draw(random, size, noise, cuts, people).assign(run=i) for i in range(runs))
    found = fairsql.audit(pd.concat(samples), **spec, per="run").changes.query("group_name == 'b'")
    for metric, own in found.groupby("metric"):
        for name in (name for name in CHANGES if pd.notna(truth.loc[metric, name])):
            low, high, true = own[f"{name}_low"], own[f"{name}_high"], truth.loc[metric, name]
            coverage = ((low <= true) & (true <= high)).mean()
            width = (high - low).median() / np.diff(own[name].quantile([0.025, 0.975]))[0]
            assert coverage >= 0.93, (metric, name)
            assert width <= (1.15 if noise else 1.35), (metric, name)


def test_models_that_agree_on_every_row_leave_room_for_a_few_changes():
    found = row(fairsql.audit(rows_of(a=(40, 0, 0, 60)), **TWO).changes, "a")
    # The rule of three: no event in 100 rows allows a rate of 0.03.
    assert (found["change"], found["change_high"]) == pytest.approx((0, 0.03), abs=0.004)


def test_frequency_weights_give_what_their_rows_give():
    rows = rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30))
    counted = rows.value_counts().rename("n").reset_index()
    weighted = fairsql.audit(counted, **TWO, label="y", weight="n", weight_type="frequency")
    assert_matches(weighted.changes, fairsql.audit(rows, **TWO, label="y").changes)


def test_against_the_rest_two_groups_are_each_other_s_reference():
    rows = rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30))
    rest, named = (
        row(fairsql.audit(rows, **TWO, reference=reference).changes, "b").drop("reference_group")
        for reference in ("rest", {"g": "a"})
    )
    assert_matches(rest.to_frame().T, named.to_frame().T)


def test_both_gaps_are_against_the_first_model_s_reference():
    rows = rows_of(a=(30, 30, 0, 40), b=(40, 0, 10, 50))
    found = row(fairsql.audit(rows, **TWO, reference="highest").changes, "b")
    assert found["reference_group"] == "a"
    assert found["difference_change"] == pytest.approx((0.5 - 0.3) - (0.4 - 0.6))


def test_a_metric_of_the_scores_is_not_paired_and_one_of_the_data_does_not_change():
    rows = rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30))
    models = {
        name: {"score": column, "threshold": 0.5} for name, column in (("a", "p1"), ("b", "p2"))
    }
    found = fairsql.audit(rows, by="g", label="y", models=models).changes
    mean, base = (row(found, "b", metric=name) for name in ("mean_score", "base_rate"))
    assert (mean["paired"], mean["reason"][:10]) == (False, "not paired")
    assert mean["change"] == pytest.approx(9 / 63)
    assert mean["change_low"] < 0 < 9 / 63 < mean["change_high"]
    assert [base[f"ratio_change{end}"] for end in ("", "_low", "_high")] == [0, 0, 0]


def test_a_model_without_a_score_has_no_auc_and_says_why():
    models = {"old": {"score": "p1", "threshold": 0.5}, "new": {"prediction": "p2"}}
    audit = fairsql.audit(
        rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30)), by="g", label="y", models=models
    )
    for table in (audit.disparities, audit.changes):
        found = row(table, "b", model="new", metric="auc")
        assert (pd.isna(found["value"]), found["reason"]) == (True, "this model has no score")
    assert row(audit.disparities, "b", model="old", metric="auc")["value"] > 0


def test_lists_of_thresholds_are_paired_at_the_same_one():
    rows = pd.DataFrame({"g": "a", "s": np.arange(100) / 100, "t": np.arange(100) / 100 + 0.105})
    models = {
        "old": {"score": "s", "threshold": [0.3, 0.6]},
        "new": {"score": "t", "threshold": [0.6, 0.7]},
    }
    found = fairsql.audit(rows, by="g", models=models, select="selection_rate").changes
    assert row(found, "a", threshold=0.6)["change"] == pytest.approx(0.1)
    assert row(found, "a", threshold=0.6)["change_low"] > 0.03
    assert "several thresholds, and not this one" in row(found, "a", threshold=0.7)["reason"]


def test_classes_are_paired_as_a_decision_for_each_would_be():
    random = np.random.default_rng(1)
    y = random.integers(0, 3, 300)
    p1 = np.where(random.random(300) < 0.6, y, random.integers(0, 3, 300))
    rows = pd.DataFrame(
        {"g": "a", "y": y, "p1": p1, "p2": np.where(random.random(300) < 0.2, y, p1)}
    )
    spec = TWO | {"label": "y", "task": "multiclass", "select": ["tpr", "accuracy"]}
    for classes in (None, [0, 1, 2]):
        found = fairsql.audit(rows, **spec, classes=classes).changes
        right = rows.assign(p1=rows["p1"] == y, p2=rows["p2"] == y)
        for name, metric, own in (("(all)", "accuracy", right), ("2", "tpr", right[y == 2])):
            expected = row(fairsql.audit(own, **TWO).changes, "a")
            actual = row(found, "a", metric=metric, **{"class": name})
            for column in ("change", "change_low", "change_high"):
                assert actual[column] == pytest.approx(expected[column])


def test_two_regressions_are_compared_by_their_errors():
    rows = pd.DataFrame(
        {"g": ["a", "b"] * 50, "y": range(100), "p1": range(3, 103), "p2": range(1, 101)}
    )
    audit = fairsql.audit(rows, **TWO, label="y", task="regression")
    assert row(audit.changes, "b", metric="mae")["change"] == pytest.approx(-2)
    assert "the mean absolute error goes from 3" in audit.summary()


@pytest.mark.parametrize(
    ("b", "sentence"),
    [
        ((400, 200, 0, 400), "narrows: from a ratio of 2.00 to 1.33. It is now inconclusive."),
        ((300, 300, 0, 400), "narrows: from a ratio of 2.00 to 1.00. It now passes."),
        ((600, 0, 150, 250), "widens: from a ratio of 2.00 to 2.50. It still fails."),
        ((590, 10, 10, 390), "shows no clear change: from a ratio of 2.00 to 2.00."),
        ((295, 305, 0, 400), "narrows: from a ratio of 2.00 to 0.98. It now passes."),
        ((200, 400, 0, 400), "narrows, and changes sides: from a ratio of 2.00 to 0.67."),
        ((150, 450, 0, 400), "reverses: from a ratio of 2.00 to 0.50. It still fails."),
    ],
)
@pytest.mark.slow
def test_the_summary_says_what_becomes_of_a_failing_gap(b, sentence):
    rows = rows_of(a=(330, 0, 0, 770), b=b)
    assert sentence in said(rows)
    # Where b is the reference, and still the one that is worse off, the gap is told the same way.
    assert sentence[:32] in said(rows, favourable="negative", reference={"g": "b"})


def test_the_summary_names_a_new_fail_and_the_cost_if_it_is_known():
    rows = rows_of(a=(330, 0, 0, 770), b=(300, 0, 300, 400))
    assert "This fail is new. At model new, 60% of people" in said(rows)
    assert "What it costs is not known." in said(rows)
    assert "To see what a model costs, give --label" in said(rows)
    profit = {"label": "y", "metrics": {"profit": "tn - 2 * fn"}, "utility": "profit"}
    assert "It is a gain: over all groups, the profit goes from -735 to -585" in said(
        rows, **profit
    )


def test_a_new_fail_is_named_though_the_same_groups_already_fail_on_another_metric():
    sizes = {("a", 1, 1, 1): 160, ("a", 0, 1, 1): 80, ("a", 0, 0, 0): 720, ("b", 1, 1, 1): 320}
    sizes |= {("b", 0, 1, 1): 50, ("b", 0, 0, 1): 100, ("b", 0, 0, 0): 350}
    rows = pd.DataFrame(
        [k for k, n in sizes.items() for _ in range(n)], columns=["g", "y", "p1", "p2"]
    )
    text = said(rows, label="y", select=["fpr", "selection_rate"])
    assert (
        'This fail is new. At model new, 30% of people with g "b" who were truly negative' in text
    )
    assert "It has a cost: over all groups, the accuracy goes from 92.7% to 87.1%" in text


@pytest.mark.parametrize("column", ["region", "change", "first_difference"])
def test_a_slice_in_which_the_gap_widens_is_told_before_one_in_which_it_narrows(column):
    better = rows_of(a=(3300, 0, 0, 7700), b=(3000, 3000, 0, 4000)).assign(**{column: "S"})
    worse = rows_of(a=(330, 0, 0, 770), b=(600, 0, 150, 250)).assign(**{column: "N"})
    told = said(pd.concat([better, worse]), per=column).partition("From old to new\n")[2]
    first, second = (line for line in told.splitlines() if "the gap in" in line)
    assert re.match(f"- At {column} N, .* widens", first)
    assert re.match(f"- At {column} S, .* narrows", second)


def test_a_gap_whose_ratio_loses_its_bound_is_never_said_to_narrow():
    rows = rows_of(a=(330, 0, 0, 770), b=(0, 550, 0, 450))
    assert "reverses: from a ratio of 1.83 to 0.00" in said(rows)
    assert "can't be compared: one of the two rates is 0" in said(rows, reference={"g": "b"})


def test_a_fail_against_another_reference_has_no_evidence_about_the_old_one():
    rows = rows_of(a=(500, 0, 0, 500), b=(490, 0, 0, 510), c=(480, 0, 420, 100))
    text = said(rows, reference="highest")
    assert "In old the reference is a.\n" in text
    assert "changes by" not in text


def test_models_that_lack_predictions_for_different_rows_are_said_to():
    rows = rows_of(a=(330, 0, 0, 770), b=(600, 0, 0, 400))
    rows["p2"] = rows["p2"].where(rows["p2"] == rows["y"])
    audit = fairsql.audit(rows, **TWO, label="y", select="selection_rate", utility="accuracy")
    assert audit.summary().count("not judged on the same rows: 100.0% in old, 50.0% in new") == 2
    assert row(audit.changes, "b")["difference_change"] == 0
    assert "more rows than another model" in row(audit.frontier, model="new")["reason"]


def test_a_check_blocks_if_one_model_has_nothing_to_judge_and_not_for_another_s_flaw(duck):
    rows = rows_of(a=(330, 0, 0, 770), b=(300, 0, 0, 700))
    check = {"metric": "selection_rate"}
    assert fairsql.audit(rows, **TWO, checks=[check]).passed
    assert not fairsql.audit(rows.assign(p2=np.nan), **TWO, checks=[check]).passed
    rows.loc[0, "p2"] = 7
    table = duck.load(
        {"g": "text"} | dict.fromkeys(["p1", "p2", "y"], "int"), rows.to_numpy().tolist()
    )
    found = duck.run(fairsql.to_sql(result="checks", table=table, **TWO, checks=[check]))
    assert {r["model"]: r["verdict"] for r in found if r["group_name"] == "b"} == {
        "old": "pass",
        "new": "undefined",
    }


def test_a_check_judges_one_model_or_all_and_counts_the_rows_once(tmp_path):
    rows_of(a=(330, 0, 0, 770), b=(300, 300, 0, 400)).to_csv(tmp_path / "d.csv")
    codes = {}
    for model in ("old", "new", None):
        checks = [{"metric": "selection_rate", "model": model}]
        spec = write_spec(tmp_path, **TWO, source="d.csv", checks=checks, expect={"min_rows": 2100})
        codes[model] = command("check", spec).code
    assert codes == {"old": 1, "new": 0, None: 1}
    ran = command("check", spec, "--expect", "min_rows=2101")
    assert "d.csv (fairness): 2,100 rows" in ran.out
    assert "There are 2,100 rows" in ran.out


def test_each_model_s_column_is_read_by_itself():
    rows = rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30))
    signed = fairsql.audit(rows.assign(p2=rows["p2"] * 2 - 1), **TWO)
    assert_matches(signed.changes, fairsql.audit(rows, **TWO).changes)
    with pytest.raises(fairsql.FairsqlError, match=r"in model new, prediction .*\{score: p2, thr"):
        fairsql.audit(rows.assign(p2=rows["p2"] * 0.7), **TWO)
    scores = {"old": {"score": "p1"}, "new": {"score": "p2"}}
    audit = fairsql.audit(rows.assign(p2=rows["p2"] * 9), by="g", label="y", models=scores)
    assert list(audit.groups.query("group_name == 'a'")["auc"].notna()) == [True, False]
    assert any(note.startswith("in model new, scores run from 0 to 9") for note in audit.notes)
    audit = fairsql.audit(rows.assign(p2=rows["p2"] + 5), by="g", label="y", models=scores)
    assert any("--score-range 0,6 for all the models" in note for note in audit.notes)
    with pytest.raises(fairsql.FairsqlError, match='column "p2" is not a number'):
        fairsql.audit(rows.assign(p2="high"), by="g", models=scores)


def test_a_column_called_model_keeps_its_name_unless_there_are_models():
    rows = rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30)).assign(model="v1", change="x")
    assert fairsql.audit(rows, by="g", prediction="p1", per="model").groups["model"][0] == "v1"
    found = fairsql.audit(rows, **TWO, per=["model", "change"]).changes
    assert list(found.iloc[0][["model_slice", "change_slice", "model"]]) == ["v1", "x", "new"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"models": {name: {"prediction": "p1"} for name in "abcde"}}, "over the limit of 4"),
        ({"models": {"a": {"prediction": "p1", "threshold": 1}}}, "give one of prediction"),
        ({"models": {"a": {"threshold": 1}}}, "models.a: name its column"),
        ({"models": {"a": {"scor": "p1"}}}, 'Did you mean "score"'),
        ({"models": {"a": {"score": "p3"}}}, 'models.a.score: column "p3" is not in'),
        ({"models": {"a": {"score": "p1"}, "A ": {"score": "p2"}}}, "only in case or spaces"),
        (
            {"models": {"a": {"score": "p1", "top": 3}, "b": {"score": "p1", "top": "3%"}}},
            "one kind",
        ),
        ({"models": ["p1", "p2"]}, "as in models: "),
        ({"task": "regression", "amounts": {"prediction_1": "y"}}, "uses that name"),
        ({"threshold": 0.5}, "threshold is set outside models"),
        ({"prediction": "p1"}, "prediction is set outside models"),
        ({"suppress_below": 5}, "can't protect models"),
        ({"checks": [{"metric": "selection_rate", "model": "nwe"}]}, 'Did you mean "new"'),
        ({"label": "y", "utility": "fpr"}, "a higher fpr is worse"),
        ({"utility": "accuracy"}, "accuracy needs a label"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(fields, message):
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.audit(rows_of(a=(1, 1, 1, 1)), **TWO | fields)


def test_a_second_score_is_answered_with_a_spec_that_works(tmp_path):
    rows_of(a=(40, 9, 3, 60), b=(20, 2, 11, 30)).to_csv(tmp_path / "d.csv")
    flags = ("--by", "g", "--threshold", "0.5")
    ran = command("audit", tmp_path / "d.csv", "--score", "p1", "--score", "p2", *flags)
    (tmp_path / "s.yml").write_text(f"source: d.csv\n{ran.err.partition('spec file: ')[2]}")
    assert "From champion to challenger" in command("audit", tmp_path / "s.yml", *flags).out
