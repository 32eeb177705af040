"""A seeded, synthetic table with the values that engines disagree on, and audits of it."""

import datetime
import math
from functools import cache

import numpy as np
import pandas as pd

from tests.support.oracle import Oracle

ETHNICITY = "Race/Ethnicity"
ODD_NAMES = ["O'Brien", "50%% a :b", "a\\b", "{{ x }} ${x}", "日本 & á"]
COLUMNS = {
    "group": "text",
    ETHNICITY: "text",
    "Age >= 62": "bool",
    "n": "int",
    "model": "text",
    "dept": "double",
    "tp": "bool",
    "said": "text",
    "outcome": "text",
    "decision": "decimal",
    "riskScore": "double",
    "score32": "float32",
    "points": "decimal",
    "heads": "int",
    "survey": "decimal",
    "at_utc": "timestamptz",
    "at_local": "timestamp",
    "day": "date",
}


@cache
def frame():
    """The rows, with the columns that the oracle reads beside those that are loaded."""
    random, size = np.random.default_rng(7), 900

    def choose(values, shares=None):
        return [values[i] for i in random.choice(len(values), size, p=shares)]

    groups = choose(["a", "A", "a ", None, "(all)", "none"], [0.4, 0.3, 0.15, 0.1, 0.03, 0.02])
    risk = np.clip(random.beta(2, 3, size) + 0.3 * (np.array(groups) == "A"), 0, 1)
    # Many scores lie exactly on a bin's edge or on a threshold.
    risk = np.where(random.random(size) < 0.3, risk.round(1), risk)
    y = np.where(random.random(size) < 0.05, -1, random.random(size) < risk)
    y = np.where(np.array(groups) == "none", 0, y)
    p = np.where(random.random(size) < 0.04, -1, risk + random.normal(0, 0.1, size) > 0.5)
    start = datetime.datetime(2024, 12, 20, tzinfo=datetime.UTC)
    # Near midnight, where a session's zone would move a row to another day.
    hours = 24 * random.integers(0, 45, size) + random.choice([0, 2, 23], size)
    times = [
        None if i % 97 == 0 else start + datetime.timedelta(hours=int(h))
        for i, h in enumerate(hours)
    ]
    east = datetime.timezone(datetime.timedelta(hours=9))
    unusable = {5: None, 6: math.nan, 7: math.inf, 8: -math.inf, 9: 1e-200}
    words = {1: ["yes", "Y", "TRUE", " 1"], 0: ["no", "n", "False", "0.0"], -1: [None, "NA"] * 2}
    columns = {
        "group": groups,
        ETHNICITY: choose(ODD_NAMES),
        "Age >= 62": choose([True, False], [0.3, 0.7]),
        "n": choose([*range(18, 70), None]),
        "model": choose(["v1", "v2", None], [0.5, 0.4, 0.1]),
        "dept": choose([1.0, 2.5, 3.0], [0.6, 0.35, 0.05]),
        "tp": [None if v < 0 else bool(v) for v in y],
        "said": [words[v][i % 4] for i, v in enumerate(p)],
        "outcome": [
            {1: ["Default", "late"][i % 2], 0: "paid", -1: None}[v] for i, v in enumerate(y)
        ],
        "decision": [None if v < 0 else 2 * int(v) - 1 for v in p],
        "riskScore": [unusable.get(i % 60, float(s)) for i, s in enumerate(risk)],
        "score32": [float(np.float32(s)) for s in risk],
        "points": [float(round(1 + 9 * s)) for s in risk],
        "heads": choose([0, 1, 2, 5], [0.05, 0.55, 0.3, 0.1]),
        "survey": [float(w) for w in random.uniform(0.2, 3, size).round(2)],
        "at_utc": [t and t.astimezone(east) for t in times],
        "at_local": [t and t.replace(tzinfo=None) for t in times],
        "day": [t and t.date() for t in times],
    }
    return pd.DataFrame(columns, dtype=object).assign(y=y, p=p)


def load(engine):
    return engine.load(COLUMNS, list(frame()[list(COLUMNS)].itertuples(index=False, name=None)))


def _numbers(column):
    return frame()[column].astype(float).replace([math.inf, -math.inf], math.nan)


def _period(freq):
    return pd.to_datetime(frame()["day"]).dt.to_period(freq).dt.start_time


def plain():
    """Text and boolean outcomes, odd names, NULL and case-differing groups, NaN scores."""
    spec = {"label": "tp", "prediction": "said", "score": "riskScore", "by": ["group", ETHNICITY]}
    spec |= {"reference": {ETHNICITY: ODD_NAMES[3]}, "metrics": {"cost": "(5*fn + fp) / n"}}
    rows = frame().assign(s=_numbers("riskScore"))
    return spec, Oracle(rows, spec["by"], reference=spec["reference"], cost=True)


def sweep():
    """Thresholds on float32, slices, derived attributes, intersections and sampling weights."""
    attributes = {
        "band": {"column": "n", "edges": [30, 50]},
        "side": {"column": "group", "map": {"lower": ["a", "a "]}},
    }
    shared = {
        "reference": "rest",
        "intersections": 2,
        "simultaneous": True,
        "weight_type": "sampling",
    }
    spec = {
        "label": "outcome",
        "positive": ["default", "LATE"],
        "score": "score32",
        # These end bins are not split for AUC. With more, BigQuery's stand-in would take minutes.
        "bins": [0.001, 0.3, 0.7, 0.999],
    }
    spec |= {
        "threshold": [0.5, 0.7],
        "per": "model",
        "attributes": attributes,
        "by": ["band", "side"],
    }
    rows = frame().assign(
        s=_numbers("score32"),
        w=_numbers("survey"),
        model=frame()["model"].fillna("(missing)"),
        band=pd.cut(
            _numbers("n"), [0, 30, 50, 99], right=False, labels=["< 30", "30 to < 50", ">= 50"]
        ).astype(object),
        side=frame()["group"].replace({"a": "lower", "a ": "lower"}),
    )
    oracle = Oracle(
        rows,
        spec["by"],
        slices=["model"],
        thresholds=[0.5, 0.7],
        edges=[0, *spec["bins"], 1],
        **shared,
    )
    return spec | shared | {"weight": "survey"}, oracle


def monthly():
    """Zoned times and bounds, decimal scores on their own scale, frequency weights, SQL."""
    shared = {
        "reference": "highest",
        "max_difference": 0.15,
        "decide_by": "estimate",
        "min_group_size": 5,
    }
    spec = {
        "label": "tp",
        "prediction": "decision",
        "score": "points",
        "score_range": [1, 10],
        "bins": 9,
    }
    spec |= {"time": "at_utc", "period": "month", "since": "2025-01-15", "until": "2025-02-02"}
    spec |= {"weight": "heads", "weight_type": "frequency", "normalize_groups": True}
    spec |= {
        "attributes": {"senior": {"sql": "heads > 1"}},
        "by": ["group", "senior"],
        "where": "survey > 0.5",
    }
    days = pd.to_datetime(frame()["day"])
    rows = frame().assign(
        s=_numbers("points"),
        w=_numbers("heads"),
        period=_period("M"),
        group=frame()["group"].str.strip().str.lower(),
        senior=np.where(_numbers("heads") > 1, "true", "false"),
    )
    rows = rows[
        (days.between("2025-01-01", "2025-02-01") | days.isna())
        & (rows["w"] > 0)
        & (rows["survey"] > 0.5)
    ]
    return spec | shared, Oracle(rows, spec["by"], slices=["period"], edges=range(1, 11), **shared)


def controlled():
    """Strata, one of which a group lacks."""
    spec = {"label": "tp", "prediction": "said", "by": ["group"], "control": "dept"}
    return spec, Oracle(frame(), spec["by"], control="dept")


def controlled_against_the_highest():
    """A reference for each metric, which may itself lack a stratum."""
    spec = {"label": "tp", "prediction": "said", "by": ["group"]}
    shared = {"control": "dept", "reference": "highest"}
    return spec | shared, Oracle(frame(), spec["by"], **shared)


def unknowns():
    """Groups that are not compared, and a code for a missing score."""
    spec = {"label": "tp", "prediction": "said", "score": "points", "score_range": [1, 10]}
    spec |= {"by": ["group", ("group", "model")], "bins": 9, "missing": [7, "."]}
    shared = {"unknown": ["none", "A"], "reference": "rest", "simultaneous": True}
    rows = frame().assign(s=_numbers("points").mask(_numbers("points") == 7))
    return spec | shared, Oracle(rows, spec["by"], edges=range(1, 11), **shared)


def directed():
    """A side for each metric, the best group as its reference, and a group too rare to judge."""
    spec = {"label": "tp", "prediction": "said", "score": "riskScore", "by": ["group"]}
    shared = {"favourable": "negative", "reference": "best", "min_share": 0.05}
    return spec | shared, Oracle(frame().assign(s=_numbers("riskScore")), spec["by"], **shared)


def one_sided():
    """Only adverse gaps fail, within strata."""
    spec = {"label": "tp", "prediction": "said", "by": ["group"]}
    shared = {"favourable": "positive", "adverse_only": True, "reference": {"group": "a"}}
    shared |= {"control": "dept", "decide_by": "estimate"}
    return spec | shared, Oracle(frame(), spec["by"], **shared)


EVERY_TABLE = ["groups", "disparities", "criteria", "calibration", "findings", "tradeoffs"]
SCENARIOS = {
    "plain": (cache(plain), EVERY_TABLE),
    "sweep": (cache(sweep), ["groups", "disparities", "calibration", "tradeoffs"]),
    "monthly": (cache(monthly), ["groups", "disparities", "criteria"]),
    "controlled": (cache(controlled), ["groups", "disparities"]),
    "controlled-highest": (cache(controlled_against_the_highest), ["disparities"]),
    "directed": (cache(directed), ["disparities"]),
    "one-sided": (cache(one_sided), ["disparities"]),
    "unknowns": (cache(unknowns), ["groups", "disparities"]),
}
