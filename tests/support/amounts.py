"""A seeded, synthetic table of amounts and classes, and their figures from its rows, in NumPy."""

import math
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from tests.support.formulas import effective_size

LEVELS = ["low", "Mid", "high", "top"]
Z = stats.norm.ppf(0.975)
COLUMNS = {
    "g": "text",
    "model": "text",
    "tier": "int",
    "w": "decimal",
    "s": "double",
    "pay": "double",
    "stamp": "double",
    "cost": "decimal",
    "forecast": "double",
    "level": "text",
    "triage": "text",
    "stars": "int",
    "guess": "double",
}


@cache
def frame():
    random, size = np.random.default_rng(16), 600
    g = random.choice(["a", "b", "c"], size, p=[0.5, 0.35, 0.15])
    tier = np.minimum(random.integers(1, 4, size) + (g == "b"), np.where(g == "c", 2, 3))
    cost = random.lognormal(1, 0.8, size).round(2)
    # Group c is never truly top, and no row is predicted to be.
    level = np.minimum(random.integers(0, 4, size), np.where(g == "c", 2, 3))
    triage = np.clip(level + random.choice([-1, 0, 1], size, p=[0.2, 0.7, 0.1]), 0, 2)
    rows = pd.DataFrame({
        "g": g,
        "model": random.choice(["v1", "v2"], size),
        "tier": tier,
        "w": random.uniform(0.2, 3, size).round(2),
        # Many ties, and many scores that differ only far down.
        "s": random.random(size).round(2) + random.choice([0, 1e-9], size),
        "pay": 10 * tier + random.lognormal(0, 1, size) + (g == "b"),
        "stamp": 1.7e9 + random.normal(0, 2, size) + (g == "b"),
        "cost": cost,
        "forecast": cost + random.normal(0, np.where(g == "b", 2, 1)),
        "level": np.array(LEVELS)[level],
        "triage": np.array(["LOW", " mid", "high"])[triage],
        "stars": 5 * level,
        "guess": 5.0 * triage,
        "truth": level,
        "said": triage,
    })  # fmt: skip
    gaps = {"s": math.nan, "pay": math.inf, "cost": None, "forecast": math.nan}
    rows = rows.astype(object)
    for i, (name, gap) in enumerate(gaps.items()):
        rows.loc[i::37, name] = gap
    rows.loc[5::41, ["level", "stars", "truth"]] = "NA", None, None
    rows.loc[6::43, ["triage", "guess", "said"]] = None
    return rows


@cache
def table_in(engine):
    return engine.load(COLUMNS, list(frame()[list(COLUMNS)].itertuples(index=False, name=None)))


def numbers():
    """The rows, with NaN for whatever is no finite number."""
    texts = [name for name, kind in COLUMNS.items() if kind == "text"]
    figures = frame().drop(columns=texts).astype(float).replace(math.inf, math.nan)
    return figures.join(frame()[texts])


def mean_with_interval(values, weights=None, lean=None, size=None):
    """Student's interval, and twice the Cornish-Fisher term on the skewed side."""
    values = np.asarray(values, float)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    size = size or effective_size(weights, values)
    mean = np.average(values, weights=weights)
    variance, third = (np.average((values - mean) ** k, weights=weights) for k in (2, 3))
    half = stats.t.ppf(0.975, size - 1) * math.sqrt(variance / (size - 1))
    shift = (third / variance if lean is None else lean) * (2 * Z**2 + 1) / (3 * size)
    return {"value": mean, "low": mean - half + min(shift, 0), "high": mean + half + max(shift, 0)}


def taken(rows, top, weights=None):
    """By sorting: whether each row is in the top, or NaN if it has no score."""
    sizes = (rows["s"] * 0 + 1) * (1 if weights is None else weights)
    room = sizes.sum() * float(top[:-1]) / 100 if str(top).endswith("%") else top
    from_here_up = sizes.groupby(rows["s"]).sum().sort_index(ascending=False).cumsum()
    return (rows["s"].map(from_here_up) <= room + 1e-9).astype(float).where(rows["s"].notna())
