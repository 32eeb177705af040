"""The statistics against established libraries, and their coverage in simulation."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from scipy import stats
from sklearn import metrics as sklearn
from statsmodels.stats import proportion

import fairsql
from tests.support import BASIC, row
from tests.support.synthetic import SCORED, random_table


@pytest.mark.parametrize("seed", range(4))
def test_rates_agree_with_fairlearn_and_scikit_learn(seed):
    table = random_table(seed)
    of_predictions = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "tnr": fairlearn.true_negative_rate,
        "fnr": fairlearn.false_negative_rate,
        "accuracy": sklearn.accuracy_score,
        "ppv": sklearn.precision_score,
        "npv": lambda y, p: sklearn.precision_score(y, p, pos_label=0),
        "f1": sklearn.f1_score,
        "balanced_accuracy": sklearn.balanced_accuracy_score,
        "mcc": sklearn.matthews_corrcoef,
    }
    of_scores = {
        "brier": sklearn.brier_score_loss,
        "auc": sklearn.roc_auc_score,
        "mean_score": fairlearn.mean_prediction,
    }
    groups = fairsql.audit(table, **SCORED, bins=101).groups[1:]
    for functions, column in ((of_predictions, "p"), (of_scores, "s")):
        expected = fairlearn.MetricFrame(
            metrics=functions,
            y_true=table["y"],
            y_pred=table[column],
            sensitive_features=table["g"],
        ).by_group
        np.testing.assert_allclose(groups[list(functions)], expected, atol=1e-12)


@pytest.mark.parametrize(("seed", "confidence"), [(4, 0.95), (5, 0.9), (6, 0.999)])
def test_intervals_and_p_values_agree_with_statsmodels_and_scipy(seed, confidence):
    table, alpha = random_table(seed), 1 - confidence
    found = fairsql.audit(table, **SCORED, confidence=confidence, reference={"g": "a"}).disparities
    counts = table[table["y"] == 0].groupby("g")["p"].agg(["sum", "count"])
    for group in "bcd":
        fpr, own, theirs = row(found, group, metric="fpr"), counts.loc[group], counts.loc["a"]
        wilson = proportion.proportion_confint(*own, alpha, method="wilson")
        newcombe = proportion.confint_proportions_2indep(*own, *theirs, "newcomb", alpha=alpha)
        _, p_value = proportion.proportions_ztest(*zip(own, theirs, strict=True))
        names = ["low", "high", "difference_low", "difference_high", "p_value"]
        assert list(fpr[names]) == pytest.approx([*wilson, *newcombe, p_value], abs=1e-9)
        t_test = stats.ttest_1samp(table[table["g"] == group]["s"], 0)
        mean = row(found, group, metric="mean_score")
        assert (mean["low"], mean["high"]) == pytest.approx(
            t_test.confidence_interval(confidence), abs=1e-6
        )


def test_tiny_p_values_keep_their_digits_and_bonferroni_s_z_is_scipy_s():
    selected = range(5000, 7600, 100)
    counts = [(f"{k}", p, k if p else 10_000 - k) for k in selected for p in (0, 1)]
    table = pd.DataFrame(counts, columns=["g", "p", "w"])
    spec = {"prediction": "p", "by": "g", "weight": "w", "weight_type": "frequency"}
    found = fairsql.audit(table, **spec, simultaneous=True).disparities[1:]
    expected = [proportion.proportions_ztest([k, 5000], [10_000] * 2)[1] for k in selected[1:]]
    assert min(expected) < 1e-250
    np.testing.assert_allclose(found["p_value"], expected, rtol=1e-9)
    low, _ = proportion.proportion_confint(np.array(selected[1:]), 10_000, 0.05 / 25, "wilson")
    np.testing.assert_allclose(found["low"], low, atol=1e-11)


def test_mean_score_verdicts_do_not_depend_on_the_score_s_origin():
    table = random_table(7)
    near, far = (
        fairsql.audit(
            table.assign(s=table["s"] + shift), **SCORED | {"threshold": shift + 0.5}
        ).disparities["standardized_difference_high"]
        for shift in (0, 1e6)
    )
    np.testing.assert_allclose(near, far, atol=1e-6)


def test_auc_is_close_even_in_two_bins_and_its_bounds_include_the_error():
    table = random_table(8, size=40_000)
    found = row(fairsql.audit(table, **SCORED, bins=2).disparities, "b", metric="auc")
    exact = sklearn.roc_auc_score(*table.loc[table["g"] == "b", ["y", "s"]].T.to_numpy())
    assert found["value"] == pytest.approx(exact, abs=0.005)
    assert found["low"] < exact < found["high"]


RUNS, GROUP_SIZE = 1500, 200
LEVELS = np.arange(0.05, 1, 0.1).round(2)
CHANCES = {"a": LEVELS, "b": 0.1 + 0.6 * LEVELS}


def true_values(group):
    """By summing over the ten equally likely scores."""
    y = CHANCES[group]
    high = LEVELS >= 0.5
    tp, fp, tn, fn = y[high].sum(), (1 - y)[high].sum(), (1 - y)[~high].sum(), y[~high].sum()
    order = np.sign(LEVELS[:, None] - LEVELS[None, :]) / 2 + 0.5
    return {
        "fpr": fp / (fp + tn),
        "f1": 2 * tp / (2 * tp + fp + fn),
        "fpr_fnr_ratio": fp / (fp + tn) / (fn / (tp + fn)),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "cost": (5 * fn + fp) / 10,
        "mean_score_positive": y @ LEVELS / y.sum(),
        "brier": (y * (1 - LEVELS) ** 2 + (1 - y) * LEVELS**2).mean(),
        "auc": y @ order @ (1 - y) / y.sum() / (1 - y).sum(),
        "calibration_error": abs(y - LEVELS).mean(),
        "calibration_gap": abs(y - CHANCES["a"]).mean(),
    }


@pytest.fixture(scope="module")
def simulation():
    random, size = np.random.default_rng(11), RUNS * GROUP_SIZE
    parts = []
    for group, chances in CHANCES.items():
        level = random.integers(0, 10, size)
        columns = {"s": LEVELS[level], "y": random.random(size) < chances[level]}
        parts.append(pd.DataFrame(columns).assign(g=group, run=np.arange(size) % RUNS))
    return pd.concat(parts).assign(w=random.lognormal(0, 0.5, 2 * size))


def coverage(rows, stem, truth):
    return ((rows[f"{stem}low"] <= truth) & (truth <= rows[f"{stem}high"])).mean()


def width(rows, stem, estimate):
    """The median width, in units of the range that holds 95% of the estimates across the runs."""
    low, high = rows[estimate].quantile([0.025, 0.975])
    return (rows[f"{stem}high"] - rows[f"{stem}low"]).median() / (high - low)


# The calibration metrics' intervals also reach down over their small-sample bias.
WIDEST = {"calibration_error": 2.0, "calibration_gap": 2.0}


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(
    "weights", [{}, {"weight": "w", "weight_type": "sampling"}], ids=["plain", "weighted"]
)
def test_each_kind_of_interval_covers_93_percent_and_is_no_wider_than_that_takes(
    simulation, weights
):
    spec = SCORED | weights | {"per": "run", "metrics": {"cost": "(5*fn + fp) / n"}}
    found = fairsql.audit(simulation, **spec, reference={"g": "a"}).disparities
    own, theirs, covered = true_values("b"), true_values("a"), {}
    widths = {}
    for metric, truth in own.items():
        rows = found[(found["group_name"] == "b") & (found["metric"] == metric)]
        assert len(rows) == RUNS
        covered[metric], widths[metric] = coverage(rows, "", truth), width(rows, "", "value")
        if not metric.startswith("calibration"):
            covered[f"{metric} difference"] = coverage(rows, "difference_", truth - theirs[metric])
            widths[f"{metric} difference"] = width(rows, "difference_", "difference")
        if rows["ratio"].notna().any():
            covered[f"{metric} ratio"] = coverage(rows, "ratio_", truth / theirs[metric])
            widths[f"{metric} ratio"] = width(rows, "ratio_", "ratio")
    print({name: round(float(share), 3) for name, share in covered.items()})
    assert {name: share for name, share in covered.items() if share < 0.93} == {}
    print({name: round(float(times), 2) for name, times in widths.items()})
    assert {name: times for name, times in widths.items() if times > WIDEST.get(name, 1.2)} == {}


@pytest.mark.slow
@pytest.mark.simulation
def test_controlled_intervals_cover_at_least_93_percent():
    random, size = np.random.default_rng(12), RUNS * GROUP_SIZE
    rates, mixes = np.array([0.1, 0.4, 0.7]), {"a": [0.7, 0.2, 0.1], "b": [0.1, 0.2, 0.7]}
    parts = []
    for group, mix in mixes.items():
        stratum = random.choice(3, size, p=mix)
        columns = {
            "d": stratum,
            "p": random.random(size) < rates[stratum],
            "run": np.arange(size) % RUNS,
        }
        parts.append(pd.DataFrame(columns).assign(g=group))
    spec = BASIC | {"label": None, "per": "run", "control": "d"}
    rows = fairsql.audit(pd.concat(parts), **spec).disparities.query("group_name == 'b'")
    assert 0.93 <= coverage(rows, "difference_", 0) <= 0.98
    assert width(rows, "difference_", "difference") <= 1.2
