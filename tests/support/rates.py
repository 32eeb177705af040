"""Synthetic tables of clean outcomes, with the faults and the near things that verdicts turn on."""

import numpy as np
import pandas as pd

import fairsql
from fairsql.metrics import METRICS

COLUMNS = {"g": "text", "y": "int", "p": "int", "s": "double"}
FIGURES = ["n", "value", "low", "high", "reference_value", "difference", "ratio"]
FIGURES += [f"{gap}_{end}" for gap in ("difference", "ratio") for end in ("low", "high")]
# Which rows lack a label, given their scores and a random number.
UNLABELLED = {
    "none": lambda s, u: u < 0,
    "some at random": lambda s, u: u < 0.3,
    "those declined": lambda s, u: (s >= 0.5) & (u < 0.95),
    "a range of scores": lambda s, u: s >= 0.8,
    "the end of a bin": lambda s, u: (s >= 0.35) & (s < 0.4),
}


def drawn(seed, unlabelled="none", sizes=None):
    """Groups of unequal size, in one of which the scores are higher. Some rows lack their group."""
    rng = np.random.default_rng(seed)
    sizes = sizes or np.exp(rng.uniform(1, 8, rng.integers(2, 9))).astype(int)
    group = np.repeat([*"abcdefghi"[: len(sizes)]], sizes).astype(object)
    shift = np.where(group == "b", rng.choice([0, 0.5, 1.5]), 0) - rng.choice([0, 0, 2.5])
    score = (1 / (1 + np.exp(-rng.normal(shift, 1.2)))).round(2)
    label = np.where(UNLABELLED[unlabelled](score, rng.random(len(score))), None, 1)
    label = np.where(rng.random(len(score)) < score, label, np.where(label, 0, None))
    group[rng.random(len(group)) < 0.02] = None
    is_scored = rng.random(len(score)) > 0.01
    prediction, score = (
        np.where(is_scored, 1 * (score >= 0.5), None),
        np.where(is_scored, score, None),
    )
    return [*zip(group, label, prediction, score, strict=True)]


def frame(rows):
    return pd.DataFrame(rows, columns=[*COLUMNS]).astype({"y": "Int64", "p": "Int64", "s": float})


def assert_as_audited(found, rows, **spec):
    """The rows have the verdicts and the figures that an audit gives. Returns those verdicts."""
    rates = [name for name, metric in METRICS.items() if metric.is_proportion]
    spec = {"select": rates if spec.get("label") else "selection_rate"} | spec
    keys = ["group_name", "metric"]
    wanted = fairsql.audit(frame(rows), **spec).disparities.set_index(keys).sort_index()
    found = pd.DataFrame(found).rename(columns=str.lower).set_index(keys).sort_index()
    assert found["verdict"].to_dict() == wanted["verdict"].to_dict()
    judged = wanted["verdict"] != "undefined"
    assert found["reason"].isna().to_dict() == judged.to_dict()
    assert found["value"].isna().to_dict() == wanted["value"].isna().to_dict()
    np.testing.assert_allclose(
        *(each.loc[judged, FIGURES].astype(float) for each in (found, wanted)), 1e-9, 1e-12
    )
    return set(wanted["verdict"])
