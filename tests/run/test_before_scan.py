"""A Parquet file with every label is scanned without score bins, and gives the same results."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from fairsql.errors import DataError
from fairsql.run import before_scan

SPEC = {"label": "y", "score": "s", "threshold": 0.5, "by": "g", "select": ["tpr", "fpr"]}


@pytest.fixture
def rows():
    """Synthetic. The highest scores come last, in a row group of their own."""
    chance = np.random.default_rng(0)
    scores = np.sort(chance.random(3000))
    labels = (chance.random(3000) < scores).astype(int)
    return pd.DataFrame({"g": chance.choice(["a", "b"], 3000), "y": labels, "s": scores})


def saved(rows, tmp_path, **options):
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=300, **options)
    return tmp_path / "rows.parquet"


def n_score_cells(audit):
    return len(audit._run.results.distinct("score_cell"))


@pytest.mark.parametrize("kind", ["int64", "uint8", "bool"])
def test_with_every_label_only_the_threshold_divides_the_scores(rows, tmp_path, kind):
    rows = rows.astype({"y": kind})
    found, binned = fairsql.audit(saved(rows, tmp_path), **SPEC), fairsql.audit(rows, **SPEC)
    assert (n_score_cells(found), n_score_cells(binned)) == (2, 10)
    positives = rows[rows["y"] == 1]
    assert found.groups["tpr"][0] == pytest.approx((positives["s"] >= 0.5).mean())
    for table in ("groups", "disparities", "findings"):
        pd.testing.assert_frame_equal(getattr(found, table), getattr(binned, table))
    assert found.notes == binned.notes


@pytest.mark.parametrize(
    ("kind", "gap", "fields", "options"),
    [
        ("Int64", None, {}, {}),
        ("Int64", None, {}, {"write_statistics": False}),
        ("int64", -9, {"missing": -9}, {}),
        ("float64", np.nan, {}, {}),
        ("str", "NA", {}, {}),
    ],
)
def test_a_range_without_labels_is_found_however_they_are_missing(
    rows, tmp_path, kind, gap, fields, options
):
    rows["y"] = rows["y"].astype(kind).mask(rows["s"] >= 0.9, gap)
    found = fairsql.audit(saved(rows, tmp_path, **options), **SPEC, **fields).disparities
    assert set(found["reason"]) == {"a range of the scores lacks labels"}


def test_labels_that_go_missing_just_before_the_scan_are_an_error(rows, tmp_path, monkeypatch):
    look = before_scan.suited_to

    def then_overwritten(*arguments):
        plan = look(*arguments)
        saved(rows.assign(y=rows["y"].astype("Int64").mask(rows["s"] >= 0.9)), tmp_path)
        return plan

    monkeypatch.setattr(before_scan, "suited_to", then_overwritten)
    with pytest.raises(DataError, match="changed while it was being read"):
        fairsql.audit(saved(rows, tmp_path), **SPEC)
