"""Seeded tables give statsmodels' coefficients and errors, however the rows are weighted or cut."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import row
from tests.support.regression import (
    COVARIATES,
    SPEC,
    applicants,
    expected_rate,
    least_squares,
    logistic,
)

pytestmark = pytest.mark.slow
BOTH = SPEC | {"prediction": "p", "amounts": "pay"}
Z = stats.norm.ppf(0.975)


def adjusted(rows, **spec):
    return fairsql.audit(rows, **BOTH | spec).adjusted


def error_of_odds(found):
    return np.log(found["odds_ratio_high"] / found["odds_ratio"]) / Z


def assert_fits(found, rows, covariates=COVARIATES, weights=None):
    """Student's t has over 40 degrees of freedom here, so it is within 3% of z."""
    pay = least_squares(rows, covariates=covariates, weights=1.0 if weights is None else weights)
    survey = {} if weights is None else {"weights": weights, "cov_type": "HC0"}
    chosen = logistic(rows, covariates, **survey)
    for group in "bc":
        own = row(found, group, metric="pay")
        assert own["difference"] == pytest.approx(pay.params[group], rel=1e-8)
        assert 1 < (own["difference_high"] - own["difference"]) / pay.bse[group] / Z < 1.03
        own = row(found, group, metric="selection_rate")
        assert np.log(own["odds_ratio"]) == pytest.approx(chosen.params[group], abs=1e-8)
        # Like HC1, the sandwich is scaled up for the terms.
        scale = 1 if weights is None else np.sqrt(len(rows) / chosen.df_resid)
        assert error_of_odds(own) == pytest.approx(chosen.bse[group] * scale, rel=1e-5)
        assert own["expected"] == pytest.approx(
            expected_rate(chosen, rows, group, covariates, weights), abs=1e-8
        )
        assert own["ratio"] == pytest.approx(own["value"] / own["expected"])


@pytest.mark.parametrize("seed", range(3))
def test_each_slice_has_its_own_models(seed):
    rows = applicants(seed, 900)
    found = adjusted(rows, per="site")
    for site, own in rows.groupby("site"):
        assert_fits(found[found["site"] == site], own)


def test_more_numbers_than_groups_on_any_scales_give_the_same_errors():
    rows = applicants(5, 900).eval("square = 1e4 * income**2").eval("both = income * debt / 1e4")
    covariates = [*COVARIATES, "square", "both"]
    found = adjusted(rows, adjust=covariates, per="site", select="pay")
    for (site, group), own in found.query("group_name != 'a'").groupby(["site", "group_name"]):
        fit = least_squares(
            rows[rows["site"] == site].eval("square = square / 1e7"), covariates=covariates
        )
        margin = (own["difference_high"] - own["difference"]).item()
        assert own["difference"].item() == pytest.approx(fit.params[group])
        assert 1 < margin / fit.bse[group] / Z < 1.03


def test_a_frequency_weight_stands_for_so_many_rows():
    rows = applicants(3)
    assert_fits(
        adjusted(rows, weight="w", weight_type="frequency"), rows.loc[rows.index.repeat(rows["w"])]
    )


def test_survey_weights_give_the_sandwich_on_any_scale():
    rows = applicants(4).eval("w = w / 1000")
    assert_fits(
        adjusted(rows, weight="w", weight_type="sampling"), rows, weights=rows["w"].to_numpy()
    )


def test_derived_covariates_are_bands_maps_conditions_and_numbers():
    rows = applicants(5)
    attributes = {
        "band": {"column": "income", "edges": [40, 55]},
        "kind": {"column": "tier", "map": {"usual": ["low", "mid"]}},
        "north": {"sql": "site = 'north'"},
        "squared": {"sql": "income * income"},
        "debt": {"column": "debt"},
    }
    found = adjusted(rows, attributes=attributes, adjust=[*attributes])
    rows = rows.assign(
        band=np.digitize(rows["income"], [40, 55]).astype(str),
        kind=rows["tier"].replace(["low", "mid"], "usual"),
        north=rows["site"],
        squared=rows["income"] ** 2,
        debt=rows["debt"].astype(str),
    )
    assert_fits(found, rows, [*attributes])


def test_values_far_from_zero_keep_their_precision():
    rows = applicants(6).round({"income": 3, "pay": 3})
    far = adjusted(rows.eval("income = income + 1e9").eval("pay = pay + 1e9"))
    columns = ["difference", "difference_low", "odds_ratio_high"]
    assert far[columns].to_numpy() == pytest.approx(
        adjusted(rows)[columns].to_numpy(), abs=1e-5, nan_ok=True
    )


def test_an_amount_among_the_selected_within_time_bounds_and_an_intersection():
    rows = applicants(7, 1500).assign(day=pd.to_datetime(["2025-01-01", "2025-02-01", None] * 500))
    spec = {"prediction": None, "score": "debt", "score_range": [0, 5], "threshold": 2}
    spec |= {"amounts": {"pay": {"among": "selected", "log": True}}, "select": "pay"}
    spec |= {"time": "day", "since": "2025-01-15", "by": ["g", ["g", "site"]]}
    found = adjusted(rows, **spec, reference={"g": "a", "site": "north"})
    kept = rows.query("debt >= 2 and day > '2025-01-15'").assign(logs=lambda r: np.log(r["pay"]))
    assert np.log(row(found, "b")["ratio"]) == pytest.approx(
        least_squares(kept, "logs").params["b"]
    )
    pairs = kept.assign(g=(kept["g"] + " & " + kept["site"]).replace("a & north", "a"))
    assert np.log(row(found, "b & south")["ratio"]) == pytest.approx(
        least_squares(pairs, "logs").params["b & south"]
    )


def test_under_unit_the_error_is_the_jackknife_over_buckets_of_people():
    people = applicants(8, 400).assign(person=range(400))
    rows = pd.concat([people] * 4, ignore_index=True)
    buckets = rows["person"].map(lambda x: hashlib.md5(str(x).encode()).digest()[0] % 32)
    found = adjusted(rows, unit="person")

    def error(fit):
        moves = (
            np.array([fit(rows[buckets != b]).params["b"] for b in range(32)])
            - fit(rows).params["b"]
        )
        return np.sqrt((moves**2).sum() * 31 / 32) * stats.t.ppf(0.975, 31)

    pay, chosen = (row(found, "b", metric=name) for name in ("pay", "selection_rate"))
    assert pay["difference_high"] - pay["difference"] == pytest.approx(
        error(least_squares), rel=0.01
    )
    # fairsql takes one of Newton's steps for each bucket, and statsmodels fits anew.
    assert error_of_odds(chosen) * Z == pytest.approx(error(logistic), rel=0.02)


def test_the_covariates_parts_and_the_adjusted_gap_add_up_to_the_raw_gap():
    rows = applicants(9)
    found = fairsql.audit(rows, **BOTH).drivers.query("group_name == 'b'").set_index("stratum")
    means, fit = rows.groupby("g")[["pay", "income"]].mean(), least_squares(rows)
    gaps = means.loc["b"] - means.loc["a"]
    assert found.loc["income", "contribution"] == pytest.approx(
        gaps["income"] * fit.params["income"]
    )
    assert found.loc["income", ["value", "reference_value"]].tolist() == pytest.approx(
        means.loc[["b", "a"], "income"].tolist()
    )
    assert found.loc["(all)", "contribution"] == pytest.approx(gaps["pay"])
    assert found["contribution"][1:].sum() + fit.params["b"] == pytest.approx(gaps["pay"])
