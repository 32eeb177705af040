"""Intervals under sampling weights that follow the outcome, as in a case-control sample."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import BASIC, GYP, both_ways, row

SAMPLED = {"weight": "w", "weight_type": "sampling"}
Z = stats.norm.ppf(0.975)


def test_a_few_heavy_misses_set_the_precision_of_the_miss_rate(core_engine):
    rows = [("a", 1, 1, 1)] * 1600 + [("a", 1, 0, 20)] * 20
    spec = BASIC | SAMPLED | {"table": core_engine.load(GYP | {"w": "int"}, rows), "select": "fnr"}
    # By hand: the root of 1,600 * 0.2^2 + 20 * 20^2 * 0.8^2, over 2,000.
    error = 72 / 2000
    size = 0.2 * 0.8 / error**2
    half = Z * np.sqrt(error**2 + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    for found in both_ways(core_engine, "disparities", **spec):
        assert (found["high"][0] - found["low"][0]) / 2 == pytest.approx(half)


def population(random, size):
    score = random.beta(2, 4, size)
    cost = random.lognormal(0, 1, size)
    rows = {"g": "a", "s": score, "y": (random.random(size) < score).astype(int), "cost": cost}
    return pd.DataFrame(rows | {"guess": cost * random.lognormal(0, 0.3, size), "k": cost > 1})


SCORES = {"label": "y", "score": "s", "threshold": 0.5}
OF_SCORES = ["base_rate", "fnr", "mean_score", "brier", "auc"]
COSTS = {"task": "regression", "label": "cost", "prediction": "guess"}


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(
    ("spec", "seldom_taken"),
    [
        (SCORES | {"select": OF_SCORES}, "y == 1 and s < 0.25"),
        (SCORES | {"select": ["fnr", "base_rate"], "control": "k"}, "y == 1 and s < 0.25"),
        (SCORES | {"select": ["fnr", "base_rate"], "unit": "id"}, "y == 1 and s < 0.25"),
        ({"amounts": "cost"}, "cost > 3"),
        (COSTS | {"select": ["mae", "mean_prediction"]}, "cost > 3"),
    ],
    ids=["scores", "control", "unit", "amount", "regression"],
)
def test_intervals_cover_where_rows_far_from_the_mean_are_sampled_thinly(spec, seldom_taken):
    random, runs = np.random.default_rng(0), 300
    everyone = population(random, runs * 3000)
    everyone["id"] = everyone.index
    truth = fairsql.audit(everyone, **spec, by="g").disparities.set_index("metric")["value"]
    everyone["w"] = np.where(everyone.eval(seldom_taken), 10, 1)
    sample = everyone[random.random(len(everyone)) < 1 / everyone["w"]]
    found = fairsql.audit(
        sample.assign(run=sample.index % runs), **spec, **SAMPLED, by="g", per="run"
    ).disparities
    covers = found["metric"].map(truth).between(found["low"], found["high"])
    assert covers.groupby(found["metric"]).mean().min() >= 0.91


def test_weights_that_favour_the_usual_rows_keep_kish_s_size():
    rows = pd.DataFrame({"g": "a", "p": [1] * 50 + [0] * 200, "w": [1] * 50 + [1, 9] * 100})
    found = row(fairsql.audit(rows, prediction="p", by="g", **SAMPLED).disparities, "a")
    size, rate = 1050**2 / 8250, 50 / 1050
    middle = (rate + Z**2 / (2 * size)) / (1 + Z**2 / size)
    assert (found["low"] + found["high"]) / 2 == pytest.approx(middle)
