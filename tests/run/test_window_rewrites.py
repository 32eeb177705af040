"""A large tally's windows become joins, and its tables stay as the windows would give them."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from fairsql.run import window_rewrites

SCORED = {"label": "y", "score": "s", "threshold": 0.5}
BASELINE = {"since": "2025-01-01", "until": "2025-01-03"}
CHECKS = [{"criterion": "equalized_odds", "window": 2}, {"metric": "fpr", "baseline": BASELINE}]
MODELS = {name: {"score": name, "threshold": 0.5} for name in ("s", "r")}


@pytest.fixture(scope="module")
def rows():
    """Synthetic. Groups, sites and days are sometimes missing, so some keys of a join are NULL."""
    random, size = np.random.default_rng(5), 3_000
    drawn = {"g": ["a", "b", "c", None], "site": ["north", "south", None], "y": [0, 1]}
    drawn |= {"t": [*pd.date_range("2025-01-01", periods=5), pd.NaT], "id": range(500)}
    columns = {name: random.choice(np.array(own, object), size) for name, own in drawn.items()}
    numbers = {name: random.random(size) for name in ("s", "r", "w")}
    return pd.DataFrame(columns | numbers).infer_objects()


@pytest.mark.parametrize(
    ("fields", "tables"),
    [
        (SCORED | {"per": "site", "checks": CHECKS}, ["calibration", "criteria", "checks"]),
        (SCORED | {"control": "site", "select": ["fpr", "mean_score"]}, ["disparities", "drivers"]),
        (SCORED | {"weight": "w", "weight_type": "sampling", "unit": "id"}, ["disparities"]),
        ({"label": "y", "models": MODELS, "select": ["tpr", "auc"]}, ["disparities", "changes"]),
        ({"amounts": {"w": {"quantile": 0.5}}}, ["groups", "disparities"]),
    ],
    ids=["checks", "strata", "people", "models", "median"],
)
def test_joins_give_what_windows_give(rows, monkeypatch, fields, tables):
    spec = fields | {"by": "g", "time": "t", "period": "day"}
    by_windows = fairsql.audit(rows, **spec)
    expected = [getattr(by_windows, table) for table in tables]
    statements, as_joins = [], window_rewrites.as_joins

    def recorded(select):
        as_joins(select)
        statements.append(select.sql("duckdb"))

    monkeypatch.setattr("fairsql.run.local_database._TINY", 0)
    monkeypatch.setattr("fairsql.run.local_database._SMALL", 0)
    monkeypatch.setattr(window_rewrites, "as_joins", recorded)
    by_joins = fairsql.audit(rows, **spec)
    for table, frame in zip(tables, expected, strict=True):
        assert len(frame)
        pd.testing.assert_frame_equal(getattr(by_joins, table), frame, rtol=1e-9, atol=1e-12)
    assert any("_totals_0_key_0" in statement for statement in statements)
