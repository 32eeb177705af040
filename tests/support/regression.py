"""Synthetic applicants with covariates, and their adjusted gaps as statsmodels gives them."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special

COVARIATES = ["income", "tier", "debt"]
SPEC = {"by": "g", "reference": {"g": "a"}, "adjust": COVARIATES}
COLUMNS = {"g": "text", "site": "text", "tier": "text", "income": "double", "debt": "int"}
COLUMNS |= {"w": "int", "person": "int", "pay": "double", "p": "int"}


def applicants(seed, size=600, effect=0.6):
    """Groups b and c have less income, and b is also treated worse at the same income."""
    random = np.random.default_rng(seed)
    g = random.choice(["a", "b", "c"], size, p=[0.5, 0.3, 0.2])
    tier = random.choice(["low", "mid", "it's 50%"], size)
    income, debt = random.normal(50 - 4 * (g != "a"), 10), random.integers(0, 6, size)
    merit = (income - 50) / 12 - debt / 4 + (tier == "mid") - effect * (g == "b")
    return pd.DataFrame({
        "g": g,
        "site": random.choice(["north", "south"], size),
        "tier": tier,
        "income": income,
        "debt": debt,
        "w": random.integers(1, 4, size),
        "person": random.integers(0, size // 2, size),
        "pay": 40 * np.exp(merit / 5 + random.normal(0, np.where(g == "b", 0.3, 0.15))),
        "p": (random.random(size) < special.expit(merit)).astype(int),
    })  # fmt: skip


def terms_of(rows, covariates=COVARIATES):
    groups = pd.get_dummies(rows["g"], dtype=float).drop(columns="a")
    others = pd.get_dummies(rows[covariates], drop_first=True, dtype=float)
    return pd.concat([others, groups], axis=1).assign(intercept=1.0)


def least_squares(rows, outcome="pay", covariates=COVARIATES, weights=1.0):
    return sm.WLS(rows[outcome], terms_of(rows, covariates), weights).fit(cov_type="HC1")


def logistic(rows, covariates=COVARIATES, **options):
    weights = options.pop("weights", None)
    model = sm.GLM(
        rows["p"], terms_of(rows, covariates), sm.families.Binomial(), var_weights=weights
    )
    return model.fit(tol=1e-12, **options)


def expected_rate(fit, rows, group, covariates=COVARIATES, weights=None):
    """The mean prediction for the group's rows, with the group's term taken out."""
    own = (rows["g"] == group).to_numpy()
    chances = fit.predict(terms_of(rows, covariates)[own].assign(**{group: 0.0}))
    return np.average(chances, weights=None if weights is None else weights[own])
