"""The tally and its tables in the private DuckDB, when they are large and when they are small."""

import datetime

import pandas as pd
import pytest

import fairsql
from tests.support import BASIC

TABLES = ("groups", "disparities", "criteria", "calibration", "findings", "tradeoffs", "checks")


@pytest.fixture
def days():
    """Synthetic. Only the last of 100 days has a gap, and the last row has no day."""
    first, rows = datetime.date(2024, 1, 1), []
    for day in range(100):
        for i in range(400 if day == 99 else 8):
            score = 0.1 + 0.7 * (i % 2) if day == 99 else 0.1 + i / 10
            rows.append((first + datetime.timedelta(day), "ab"[i % 2], i // 2 % 2, score))
    return pd.DataFrame([*rows, (None, "a", 1, 0.5)], columns=["t", "g", "y", "s"])


@pytest.fixture(params=["pyarrow", "python"])
def text_storage(request):
    with pd.option_context("mode.string_storage", request.param):
        yield


@pytest.mark.usefixtures("text_storage")
def test_a_large_table_has_the_types_and_values_of_a_small_one(monkeypatch, days):
    spec = BASIC | {"prediction": None, "score": "s", "threshold": 0.5, "time": "t"}
    spec |= {"period": "day", "checks": [{"criterion": "equalized_odds"}, {"max_age": "2d"}]}
    whole = fairsql.audit(days, **spec)
    monkeypatch.setattr("fairsql.run.local_database._SMALL", 0)
    monkeypatch.setattr("fairsql.run.large_frames._VECTORS_A_PIECE", 1)
    pieces = fairsql.audit(days, **spec)
    # A piece has 2,048 rows, and the first has no fail, so no excess.
    assert whole.disparities["excess"].first_valid_index() > 2048
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(pieces, table), getattr(whole, table))
