"""The values and the intervals of amounts and of a regression's errors."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import fairsql
from tests import support
from tests.support.amounts import mean_with_interval

REGRESSION = {"task": "regression", "label": "y", "prediction": "p", "by": "g"}
GROUPS, ROWS = 2_000, 200


@pytest.mark.parametrize("seed", range(6))
def test_regression_agrees_with_scikit_learn_at_any_scale_and_offset(seed):
    random, size = np.random.default_rng(seed), 300
    scale, offset = 10.0 ** random.integers(-6, 7), random.choice([0, -50, 1e6])
    y = random.standard_t(4, size)
    rows = pd.DataFrame({"g": random.choice(list("abc"), size), "w": random.uniform(0, 3, size)})
    rows["y"], rows["p"] = (scale * (offset + x) for x in (y, 0.7 * y + random.normal(size=size)))
    weights = {"weight": "w", "weight_type": "sampling"} if seed % 2 else {}
    found = fairsql.audit(rows, **REGRESSION, **weights).groups
    functions = (metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score)
    for group, own in [("(all)", rows), *rows.groupby("g")]:
        given = {"sample_weight": own["w"]} if weights else {}
        expected = [function(own["y"], own["p"], **given) for function in functions]
        assert list(support.row(found, group)[["mae", "rmse", "r2"]]) == pytest.approx(
            expected, 1e-7
        )


# 2^30 + 2^16 lies just between two leads.
@pytest.mark.parametrize("centre", [1e6, -1e9, 2.0**30 + 2**16, 1e10])
def test_large_values_with_a_small_spread_keep_their_variance(centre):
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"g": ["a", "b"] * 5_000, "near": random.normal(0, 5, 10_000)})
    rows["near"] += 2 * (rows["g"] == "b")
    found = fairsql.audit(rows.assign(far=rows["near"] + centre), by="g", amounts="far").disparities
    own, theirs = (rows["near"][rows["g"] == group] for group in "ba")
    low, high = stats.t.interval(0.95, len(own) - 1, own.mean(), stats.sem(own))
    found = support.row(found, "b")
    assert (found["low"] - centre, found["high"] - centre) == pytest.approx((low, high), abs=1e-3)
    in_deviations = (own.mean() - theirs.mean()) / rows["near"].std()
    assert found["standardized_difference"] == pytest.approx(in_deviations, rel=5e-3)


def test_a_spread_that_rounding_hides_is_no_pass_and_the_remedy_works():
    rows = pd.DataFrame({"g": ["a", "b"] * 200, "x": 1.234567e15 + np.arange(400) % 5})
    found = support.row(fairsql.audit(rows, by="g", amounts="x").disparities, "b")
    assert (found["verdict"], found["high"] - found["low"] > 0.5) == ("undefined", True)
    near = {"amounts": {"x": {"sql": "x - 1.234567e15"}}, "max_standardized_difference": 0.2}
    mended = fairsql.audit(rows, by="g", **near).disparities
    assert support.row(mended, "b")["verdict"] == "pass"


def test_a_frequency_weight_gives_the_expanded_table_s_figures():
    random = np.random.default_rng(2)
    rows = pd.DataFrame({"g": ["a", "b"] * 30, "y": random.lognormal(size=60), "p": 1.5})
    rows["w"] = random.integers(0, 5, 60)
    spec = REGRESSION | {"amounts": {"twice": {"sql": "2 * y"}}}
    weighted = fairsql.audit(rows, **spec, weight="w", weight_type="frequency").disparities
    expanded = fairsql.audit(rows.loc[rows.index.repeat(rows["w"])], **spec).disparities
    pd.testing.assert_frame_equal(weighted, expanded, check_dtype=False)


def test_with_one_stratum_control_changes_no_mean_and_no_interval():
    random = np.random.default_rng(3)
    rows = pd.DataFrame(
        {"g": ["a", "b"] * 40, "x": random.lognormal(size=80), "s": random.random(80)}
    )
    spec = {"by": "g", "amounts": "x", "score": "s", "select": ["x", "mean_score"], "control": "d"}
    found = fairsql.audit(rows.assign(d=1), **spec).disparities
    for name, column, lean in (("x", "x", None), ("mean_score", "s", 0)):
        expected = mean_with_interval(rows[column][rows["g"] == "b"], lean=lean)
        assert dict(support.row(found, "b", metric=name)[[*expected]]) == pytest.approx(expected)


@pytest.mark.parametrize("more", [{}, {"control": "d"}], ids=["raw", "controlled"])
@pytest.mark.parametrize(("size", "share"), [(12, 0.1), (30, 0.05)])
def test_a_few_rows_of_a_rare_amount_prove_no_gap(size, share, more):
    groups = np.r_[[-1] * 5_000, np.repeat(np.arange(400), size)]
    fees = 1_000 * (np.random.default_rng(9).random(len(groups)) < share)
    rows = pd.DataFrame({"g": groups, "fee": fees, "d": np.arange(len(groups)) % 2})
    found = fairsql.audit(rows, by="g", amounts="fee", **more).disparities.query(
        "group_name != '-1'"
    )
    assert (found["value"] == 0).mean() > 0.15
    assert (found["verdict"] == "fail").mean() <= 0.01
    assert ((found["difference_low"] <= 0) & (found["difference_high"] >= 0)).mean() >= 0.93


def test_against_a_reference_without_error_there_is_no_ratio_and_no_pass():
    rows = pd.DataFrame({"g": ["a", "b"] * 20, "y": np.arange(40.0)})
    rows["p"] = rows["y"] - 30 * (rows["g"] == "b")
    found = support.row(fairsql.audit(rows, **REGRESSION).disparities, "b", metric="mae")
    assert (found["verdict"], found["reason"].endswith("use max_difference")) == ("undefined", True)
    assert "fail" in set(
        fairsql.audit(rows, **REGRESSION, select="mae", max_difference=1).findings["verdict"]
    )


def coverage_and_width(found, truth, stem=""):
    """The width is the median's, against the range that holds 95% of the estimates."""
    low, high = (found[f"{stem}_{end}".strip("_")] for end in ("low", "high"))
    spread = np.ptp(found[stem or "value"].quantile([0.025, 0.975]))
    return ((low <= truth) & (truth <= high)).mean(), (high - low).median() / spread


def simulated(**columns):
    return pd.DataFrame({"g": np.repeat(np.arange(GROUPS), ROWS), **columns})


# By name: a draw, its mean, and the least coverage that docs/statistics.md states.
AMOUNTS = {
    "normal": (lambda r, n: r.normal(5, 1, n), 5, 0.93),
    "exponential": (lambda r, n: r.exponential(1, n), 1, 0.93),
    "lognormal_1": (lambda r, n: r.lognormal(0, 1, n), math.exp(0.5), 0.93),
    "losses": (lambda r, n: -r.lognormal(0, 1.5, n), -math.exp(1.125), 0.93),
    "claims": (lambda r, n: r.lognormal(0, 1, n) * (r.random(n) < 0.1), math.exp(0.5) / 10, 0.93),
    "lognormal_2": (lambda r, n: r.lognormal(0, 2, n), math.exp(2), 0.87),
}


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize("weights", [{}, {"weight": "w", "weight_type": "sampling"}], ids=bool)
def test_an_amount_s_interval_covers_its_mean(weights):
    random, size = np.random.default_rng(4), GROUPS * ROWS
    rows = simulated(**{name: draw(random, size) for name, (draw, *_) in AMOUNTS.items()})
    rows = rows.assign(w=random.uniform(0.5, 2, size), run=rows["g"] // 2, g=rows["g"] % 2)
    spec = {"by": "g", "per": "run", "reference": {"g": 0}, "amounts": [*AMOUNTS], **weights}
    found = fairsql.audit(rows, **spec).disparities
    for name, (_, mean, least) in AMOUNTS.items():
        own = found[found["metric"] == name]
        covered, width = coverage_and_width(own, mean)
        of_gap, gap_width = coverage_and_width(own[own["group_name"] == "1"], 0, "difference")
        assert (covered >= least, of_gap >= 0.93) == (True, True), name
        # The lesser of two effective sizes is a little too small where the weights are random.
        assert max(width, gap_width) <= (1.3 if weights else 1.25), name


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(
    ("labels", "errors", "least"),
    [
        (stats.norm(), stats.norm(0.1, 0.5), 0.93),
        (stats.norm(1e7), stats.norm(0.1, 0.5), 0.93),
        (stats.expon(), stats.laplace(0, 0.4), 0.93),
        (stats.lognorm(0.8), stats.t(5), 0.93),
    ],
    ids=["normal", "far from 0", "skewed", "heavy-tailed"],
)
def test_a_regression_s_intervals_cover_its_figures(labels, errors, least):
    random, size = np.random.default_rng(5), GROUPS * ROWS
    y = labels.rvs(size, random_state=random)
    rows = simulated(y=y, p=y + errors.rvs(size, random_state=random))
    found = fairsql.audit(rows, **REGRESSION).disparities
    truths = {
        "mean_label": labels.mean(),
        "mean_prediction": labels.mean() + errors.mean(),
        "mean_error": errors.mean(),
        "mae": errors.expect(abs),
        "rmse": errors.moment(2) ** 0.5,
        "r2": 1 - errors.moment(2) / labels.var(),
    }
    for name, truth in truths.items():
        covered, width = coverage_and_width(found[found["metric"] == name], truth)
        assert (covered >= least, width <= 1.25) == (True, True), name


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize("n_strata", [4, 40])
def test_a_controlled_gap_s_interval_covers_it(n_strata):
    random, size = np.random.default_rng(6), 2 * ROWS * 500
    g = np.arange(size) % 2
    stratum = (n_strata * random.random(size) ** (1 + g)).astype(int)
    pay = 5 * stratum + g + random.lognormal(0, 1, size)
    rows = pd.DataFrame({"g": g, "run": np.arange(size) // (2 * ROWS), "d": stratum, "pay": pay})
    spec = {"by": "g", "per": "run", "control": "d", "reference": {"g": 0}, "amounts": "pay"}
    found = fairsql.audit(rows, **spec).disparities.query("group_name == '1'")
    covered, width = coverage_and_width(found, 1, "difference")
    assert (covered >= 0.93, width <= 1.25) == (True, True)


@pytest.mark.slow
@pytest.mark.simulation
def test_under_unit_the_intervals_allow_for_repeated_people():
    random, people = np.random.default_rng(7), 400 * ROWS
    own = pd.DataFrame({"g": np.arange(people) // ROWS, "id": np.arange(people)})
    own["y"], own["miss"] = random.exponential(1, people), random.normal(0, 0.5, people)
    rows = own.loc[own.index.repeat(5)].assign(p=lambda r: r["y"] + r["miss"])
    found = fairsql.audit(rows, **REGRESSION, unit="id").disparities
    truths = {"mean_label": 1, "mae": 0.5 * math.sqrt(2 / math.pi), "rmse": 0.5, "r2": 0.75}
    for name, truth in truths.items():
        covered, width = coverage_and_width(found[found["metric"] == name], truth)
        assert (covered >= 0.93, width <= 1.35) == (True, True), name


@pytest.mark.slow
@pytest.mark.simulation
def test_the_intervals_of_a_top_and_of_ordered_classes_cover_their_rates():
    random, size = np.random.default_rng(8), 2 * ROWS * 1_000
    g = np.arange(size) % 2
    rows = pd.DataFrame({"g": g, "run": np.arange(size) // (2 * ROWS), "y": 1})
    # The top 25% is then the scores above 1.5: a third of one group, and a sixth of the other.
    rows["s"] = random.random(size) + (random.random(size) < (1 + g) / 3)
    rows["p"] = random.choice([0, 1, 2], size, p=[0.1, 0.85, 0.05])
    spec = {"by": "g", "per": "run", "reference": {"g": 0}}
    top = fairsql.audit(rows, **spec, score="s", top="25%", select="selection_rate").disparities
    spec |= {"task": "multiclass", "label": "y", "prediction": "p", "classes": [0, 1, 2]}
    under = fairsql.audit(rows, **spec, select="under_rate").disparities
    for found, truth, stem in [
        (top[top["group_name"] == "1"], 2, "ratio"),
        (top[top["group_name"] == "1"], 1 / 6, "difference"),
        (under, 0.1, ""),
    ]:
        covered, width = coverage_and_width(found, truth, stem)
        assert (covered >= 0.93, width <= 1.25) == (True, True)
