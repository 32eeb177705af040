"""How often an adjusted gap's interval holds the truth, and how often a fair process is accused.

Each slice of one table is an audit of its own. docs/statistics.md has the figures.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import fairsql

pytestmark = [pytest.mark.slow, pytest.mark.simulation]
N_AUDITS = 1000
SPEC = {"by": "g", "reference": {"g": "a"}, "per": "audit", "adjust": ["x", "grade"]}
SPEC |= {"prediction": "p", "amounts": {"pay": {}}}
WITH_LOGS = {"amounts": {"pay": {}, "logs": {"column": "positive", "log": True}}}
# By name: the sizes of the reference and of the group, and the reference's log odds.
DESIGNS = {
    "a small group": (300, 30, 0),
    "a rare decision": (400, 150, -2.5),
    "survey weights": (200, 100, 0),
    "repeated people": (120, 80, 0),
}


def merit(random, is_b):
    x, is_senior = random.normal(-0.5 * is_b), random.random(len(is_b)) < 0.5 - 0.2 * is_b
    return x, is_senior, x + 0.8 * is_senior


def audits(design, effect, **fields):
    """Group b has less merit and twice the noise, and `effect` is added for being in it."""
    (*sizes, base), random = DESIGNS[design], np.random.default_rng(len(design))
    is_b = np.tile(np.repeat([False, True], sizes), N_AUDITS)
    (x, is_senior, own), size = merit(random, is_b), len(is_b)
    noise = (1 + is_b) * (random.gamma(8, size=size) - 8) / 8**0.5
    rows = pd.DataFrame({
        "audit": np.repeat(range(N_AUDITS), sum(sizes)),
        "g": np.where(is_b, "b", "a"),
        "x": x,
        "grade": np.where(is_senior, "senior", "junior"),
        "pay": 20 + own + effect * is_b + noise,
        "positive": np.exp((own + effect * is_b + noise) / 4),
        "p": random.random(size) < special.expit(base + own + effect * is_b),
        "w": random.lognormal(0, 0.5, size),
        "person": range(size),
    })  # fmt: skip
    spec = {"weight": "w", "weight_type": "sampling"} if design == "survey weights" else {}
    if design == "repeated people":
        rows, spec = pd.concat([rows] * 2), {"unit": "person"}
    found = fairsql.audit(rows, **SPEC | spec | fields).adjusted.query("group_name == 'b'")
    return dict(iter(found.groupby("metric")))


def covered(found, name, truth):
    return ((found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"])).mean()


@pytest.mark.parametrize("design", DESIGNS)
def test_an_interval_holds_the_planted_gap_in_at_least_93_of_100(design):
    # The logarithms are the pay on another scale, so one design is enough for them.
    found, effect = audits(design, 0.5, **WITH_LOGS if design == "a small group" else {}), 0.5
    own = merit(np.random.default_rng(0), np.ones(10**6, bool))[2]
    rates = [special.expit(DESIGNS[design][2] + own + x).mean() for x in (effect, 0)]
    shares = {
        "amount": covered(found["pay"], "difference", effect),
        "its ratio": covered(found["pay"], "ratio", 1 + effect / (20 + own.mean())),
        "odds": covered(found["selection_rate"], "odds_ratio", np.exp(effect)),
        "rate": covered(found["selection_rate"], "ratio", rates[0] / rates[1]),
        "points": covered(found["selection_rate"], "difference", rates[0] - rates[1]),
    }
    if "logs" in found:
        shares["logs"] = covered(found["logs"], "ratio", np.exp(effect / 4))
    print(shares)
    assert min(shares.values()) >= 0.93, shares


@pytest.mark.parametrize("design", ["a small group", "a rare decision"])
def test_where_the_covariates_explain_the_whole_gap_at_most_7_of_100_find_one(design):
    for metric, found in audits(design, 0).items():
        shown, failed = 1 - covered(found, "difference", 0), (found["verdict"] == "fail").mean()
        print(metric, shown, failed)
        assert abs(found["raw_difference"].mean()) > 5 * abs(found["difference"].mean())
        assert shown <= 0.07, metric
        assert failed <= 0.02, metric
