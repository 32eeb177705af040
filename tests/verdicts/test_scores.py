"""Calibration compares like with like, AUC is close to exact, and censored labels judge nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fairsql
from tests.support import both_ways, row

SCORED = {"label": "y", "score": "s", "by": "g"}


def calibrated(random, scores, **columns):
    labels = (random.random(len(scores)) < scores).astype(int)
    return pd.DataFrame({"g": "a", "s": scores, "y": labels} | columns)


@pytest.mark.slow
def test_a_calibrated_model_passes_though_the_groups_scores_differ_within_a_bin():
    random, size = np.random.default_rng(0), 400_000
    shapes = {"a": (8, 192), "b": (3, 197)}
    rows = pd.concat(calibrated(random, random.beta(*shapes[g], size), g=g) for g in shapes)
    rows["run"] = rows.index % 10
    found = fairsql.audit(rows, **SCORED, per="run", select="calibration_gap").disparities
    assert set(found.query("group_name == 'b'")["verdict"]) == {"pass"}
    rows["s"] /= np.where(rows["g"] == "b", 4, 1)
    found = fairsql.audit(rows, **SCORED, select="calibration_gap").disparities
    assert row(found, "b")["value"] == pytest.approx(0.015 * 3 / 4, abs=0.001)
    assert row(found, "b")["verdict"] == "fail"


def test_calibration_does_not_pass_on_the_few_rows_that_share_a_bin():
    random = np.random.default_rng(1)
    rows = pd.concat([
        calibrated(random, np.repeat([0.35, 0.55], [60_000, 20_000])),
        calibrated(random, np.repeat([0.55, 0.75], [20_000, 40_000]), g="b"),
    ])  # fmt: skip
    found = row(fairsql.audit(rows, **SCORED, select="calibration_gap").disparities, "b")
    assert found["verdict"] == "inconclusive"
    assert found["reason"] == "only 33% of one side is in bins that both have"


@pytest.mark.slow
def test_auc_is_within_0_002_of_scikit_learn_s_at_base_rates_from_0_3_to_95_percent():
    random, size = np.random.default_rng(2), 100_000
    shapes = [(2, 4), (0.9, 9.1), (0.3, 9.7), (0.3, 99.7), (3, 997), (9.5, 0.5), (0.5, 0.5)]
    scores = [random.beta(*shape, size) for shape in shapes]
    scores += [expit(random.normal(*shape, size)) for shape in [(-7, 1.5), (-2.6, 1), (3.5, 1.2)]]
    rows = pd.concat(calibrated(random, each, shape=i) for i, each in enumerate(scores))
    found = fairsql.audit(rows, **SCORED, per="shape", select="auc").disparities
    exact = [roc_auc_score(own["y"], own["s"]) for _, own in rows.groupby("shape")]
    assert list(found["value"]) == pytest.approx(exact, abs=0.002)
    base_rates = rows.groupby("shape")["y"].mean()
    assert base_rates.min() < 0.0035
    assert base_rates.max() > 0.945


def test_a_perfect_ranking_within_one_bin_is_exact_and_precise():
    scores = np.concatenate([np.linspace(0.41, 0.415, 300), np.linspace(0.485, 0.49, 300)])
    rows = pd.DataFrame({"g": "a", "s": scores, "y": scores > 0.45})
    found = row(fairsql.audit(rows, **SCORED, select="auc").disparities, "a")
    assert (found["value"], found["low"] > 0.85) == (1, True)


def approved_under(cut, size=4000):
    """Only those whom the lender approved can repay or default."""
    random = np.random.default_rng(3)
    rows = calibrated(random, random.beta(2, 6, size), g=random.choice(["a", "b"], size))
    return rows.assign(y=rows["y"].where(rows["s"] < cut))


def test_labels_that_stop_at_the_lender_s_cut_give_no_error_rate_at_any_threshold(core_engine):
    rows = approved_under(0.25).astype(object).replace(np.nan, None)
    table = core_engine.load({"g": "text", "s": "double", "y": "double"}, rows.to_numpy().tolist())
    spec = SCORED | {"table": table, "threshold": [0.1, 0.2, 0.3, 0.4]}
    spec["select"] = ["selection_rate", "fpr", "accuracy"]
    for found in both_ways(core_engine, "disparities", **spec):
        needs_labels = found["metric"] != "selection_rate"
        assert set(found["verdict"][needs_labels]) == {"undefined"}
        assert found["value"][needs_labels].isna().all()
        assert found["value"][~needs_labels].notna().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "more", [{}, {"control": "k"}, {"unit": "id"}, {"weight": "w", "weight_type": "sampling"}]
)
def test_no_threshold_is_recommended_on_censored_labels_and_the_remedy_works(more):
    rows = approved_under(0.25).assign(k=lambda r: r.index % 2, id=lambda r: r.index, w=3.0)
    spec = SCORED | more | {"threshold": [0.1, 0.2], "select": ["fpr"], "utility": "accuracy"}
    audit = fairsql.audit(rows, **spec)
    assert audit.frontier["utility"].isna().all()
    assert "The best accuracy" not in audit.summary()
    assert "keep them with --where" in " ".join(audit.notes)
    assert fairsql.audit(rows, **spec, where="s < 0.25").frontier["utility"].notna().all()


@pytest.mark.parametrize(("start", "width"), [(300, 550), (0, 0.09), (-4, 8), (5000, 10)])
@pytest.mark.slow
def test_labels_that_stop_inside_a_bin_are_found_on_any_scale(core_engine, start, width):
    rows = approved_under(0.25).assign(s=lambda r: start + width * r["s"])
    rows = rows.astype(object).replace(np.nan, None)
    table = core_engine.load({"g": "text", "s": "double", "y": "double"}, rows.to_numpy().tolist())
    spec = SCORED | {"table": table, "threshold": start + width * 0.15, "select": ["fpr", "npv"]}
    for found in both_ways(core_engine, "disparities", **spec):
        undefined = found["verdict"] == "undefined"
        assert list(undefined) == list(found["metric"] == "fpr")


@pytest.mark.parametrize("more", [{}, {"unit": "id"}, {"weight": "w", "weight_type": "sampling"}])
def test_labels_that_stop_are_told_from_those_missing_at_random_without_a_scale(more):
    def fpr(cut):
        rows = approved_under(cut).assign(s=lambda r: 300 + 550 * r["s"], id=lambda r: r.index)
        rows["w"] = np.random.default_rng(1).lognormal(0, 0.7, len(rows))
        rows["y"] = rows["y"].where(rows.index % 3 > 0)
        return fairsql.audit(rows, **SCORED, **more, threshold=382.5, select=["fpr"]).groups["fpr"]

    assert fpr(0.25).isna().all()
    assert fpr(1).notna().all()


def test_a_person_s_repeated_rows_without_a_label_are_no_censored_range():
    people = approved_under(1, size=120).assign(id=lambda r: r.index)
    people["y"] = people["y"].where(people.index % 3 > 0)
    rows = people.loc[people.index.repeat(50)].assign(s=lambda r: 300 + 550 * r["s"])
    audit = fairsql.audit(rows, **SCORED, unit="id", threshold=382.5, select=["fpr"])
    assert audit.groups["fpr"].notna().all()


def test_labels_that_are_missing_at_random_are_no_censored_range():
    rows = approved_under(1)
    rows["y"] = rows["y"].where(rows.index % 10 == 0)
    assert fairsql.audit(rows, **SCORED, threshold=0.3).groups["fpr"].notna().all()
