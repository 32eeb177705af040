"""Quantiles and geometric means: NumPy's values, honest intervals, and a small tally."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import command, row, write_spec

MEDIAN = {"by": "g", "reference": {"g": "a"}, "amounts": {"x": {"quantile": "median"}}}
SHAPES = {
    "skewed": lambda random, size: random.lognormal(10, 0.8, size),
    "signed": lambda random, size: random.normal(0.3, 1, size) * (random.random(size) < 0.8),
    "heaped": lambda random, size: random.lognormal(10, 0.3, size).round(-3),
}


def table(shape="skewed", size=900, seed=0):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"g": random.choice(["a", "b"], size), "x": SHAPES[shape](random, size)})
    others = {
        "w": random.integers(1, 5, size),
        "s": random.random(size),
        "y": random.integers(0, 2, size),
    }
    return rows.assign(**others)


def of_shares(*shares, **more):
    return {f"q{i}": {"column": "x", "quantile": q, **more} for i, q in enumerate(shares)}


@pytest.mark.parametrize("shape", SHAPES)
def test_any_quantile_is_within_a_thousandth_of_numpy_s_and_exact_where_values_are_heaped(shape):
    rows, shares = table(shape, 5000), (0.01, 0.25, 0.4, 0.5, 0.9)
    audit = fairsql.audit(
        rows, by="g", amounts=of_shares(*shares), weight="w", weight_type="frequency"
    )
    for name, own in [("(all)", rows), *rows.groupby("g")]:
        found = row(audit.groups, name)[[*of_shares(*shares)]].tolist()
        truth = np.quantile(np.repeat(own["x"], own["w"]), shares)
        assert found == pytest.approx(truth, rel=1e-12 if shape == "heaped" else 1e-3)


def test_survey_weights_on_any_scale_give_the_weighted_median_and_a_wider_interval():
    rows = table(size=4000).assign(w=lambda r: np.where(r["x"] > 30_000, 0.03, 0.01))
    found = row(fairsql.audit(rows, **MEDIAN, weight="w", weight_type="sampling").disparities, "b")
    own = rows.query("g == 'b'")
    assert found["value"] == pytest.approx(
        np.quantile(own["x"], 0.5, weights=own["w"], method="inverted_cdf"), rel=3e-3
    )
    share = own.query("x < @found.low")["w"].sum() / own["w"].sum()
    assert 0.5 - share == pytest.approx(
        0.98 * (own["w"] ** 2).sum() ** 0.5 / own["w"].sum(), rel=0.1
    )


def test_a_quantile_changes_no_other_figure_and_does_not_multiply_the_cells():
    rows = table(size=3000).assign(
        s=lambda r: r["s"].mask(r.index % 50 == 0), person=lambda r: r.index // 2
    )
    spec = {"by": "g", "label": "y", "score": "s", "threshold": [0.3, 0.55], "unit": "person"}
    spec["reference"] = {"g": "a"}
    amounts = {"x": {}, "mid": {"column": "x", "quantile": 0.5, "among": "selected"}}
    amounts["low"] = {"column": "x", "quantile": 0.1, "among": "positive"}
    both, plain = (fairsql.audit(rows, **spec, amounts=each) for each in (amounts, "x"))
    for name in ("disparities", "calibration", "by_score"):
        found = getattr(both, name)
        found = found[~found["metric"].isin(["mid", "low"])] if "metric" in found else found
        pd.testing.assert_frame_equal(found.reset_index(drop=True), getattr(plain, name))
    assert [note for note in both.notes if "median x" not in note] == plain.notes[:1] + plain.notes[
        2:
    ]
    found = row(both.groups, "b", threshold=0.55)
    assert found["mid"] == pytest.approx(
        rows.query("g == 'b' and s >= 0.55")["x"].median(), rel=1e-3
    )
    assert found["low"] == pytest.approx(
        rows.query("g == 'b' and y == 1")["x"].quantile(0.1), rel=1e-3
    )
    assert "repeated people" in row(both.disparities, "b", threshold=0.3, metric="mid")["reason"]


def test_the_bands_are_rows_beside_the_other_cells(tmp_path):
    table("heaped", 20_000).to_parquet(path := tmp_path / "rows.parquet")
    spec = {"by": "g", "label": "y", "score": "s", "threshold": 0.5}
    sizes = [
        len(duckdb.sql(fairsql.audit(path, **spec, amounts=amounts).sql))
        for amounts in ("x", of_shares(0.5, 0.9))
    ]
    rows = pd.read_parquet(path)
    assert sizes[1] - sizes[0] == rows["x"].nunique() + rows.groupby("g")["x"].nunique().sum()


def test_too_few_rows_beyond_a_quantile_give_no_interval_and_no_pass():
    rows = pd.DataFrame({"g": ["a"] * 500 + ["b"] * 40, "x": 100.0 + np.arange(540) % 40 / 100})
    found = row(
        fairsql.audit(rows, by="g", amounts=of_shares(0.95, max_difference="5%")).disparities, "b"
    )
    assert (found["verdict"], np.isnan(found["high"])) == ("inconclusive", True)
    assert "too few rows beyond the quantile" in found["reason"]


def test_values_that_share_a_band_are_not_taken_for_equal():
    rows = table().assign(x=lambda r: 1.7e9 + r["s"] + 50 * (r["g"] == "b"))
    assert row(fairsql.audit(rows, **MEDIAN).disparities, "b")["verdict"] != "pass"
    found = row(
        fairsql.audit(rows, by="g", amounts=of_shares(0.5, max_difference=10)).disparities,
        verdict="fail",
    )
    assert found["difference_low"] < 50 * np.sign(found["difference"]) < found["difference_high"]


def test_a_median_does_not_follow_a_few_high_values_as_the_mean_does():
    rows = table(size=20_000).assign(x=lambda r: r["x"] ** 0.25)
    rows.loc[rows.query("g == 'a'").index[:300], "x"] *= 10
    amounts = {"x": {}, "mid": {"column": "x", "quantile": 0.5}}
    found = fairsql.audit(rows, **MEDIAN | {"amounts": amounts}).disparities.query(
        "group_name == 'b'"
    )
    assert found["verdict"].tolist() == ["fail", "pass"]


def test_a_geometric_mean_is_judged_on_the_logarithms():
    rows = table().assign(x=lambda r: r["x"] * np.where(r["g"] == "b", 0.7, 1))
    audit = fairsql.audit(rows, **MEDIAN | {"amounts": {"x": {"log": True}}})
    found, logs = row(audit.disparities, "b"), np.log(rows["x"])
    a, b = (logs[rows["g"] == group] for group in "ab")
    assert row(audit.groups, "(all)")["x"] == pytest.approx(stats.gmean(rows["x"]))
    assert found["standardized_difference"] == pytest.approx((b.mean() - a.mean()) / logs.std())
    welch = np.exp(stats.ttest_ind(b, a, equal_var=False).confidence_interval())
    assert found[["ratio_low", "ratio_high"]].tolist() == pytest.approx(welch, rel=0.002)
    assert "The geometric mean x is" in audit.summary()


def test_a_value_without_a_logarithm_is_an_error_with_a_remedy_that_works(tmp_path):
    rows = table().assign(x=lambda r: r["x"].mask(r.index < 3, 0))
    rows.assign(x=rows["x"].map("${:.9f}".format)).to_csv(tmp_path / "money.csv", index=False)
    with pytest.raises(fairsql.FairsqlError, match="log needs values above 0"):
        fairsql.audit(tmp_path / "money.csv", by="g", amounts={"x": {"log": True}})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    spec = write_spec(tmp_path, source="rows.csv", by="g", amounts={"x": {"log": True}})
    ran = command("audit", spec)
    assert (ran.code, 'above 0, and finds others in 3 rows, such as "0' in ran.err) == (2, True), (
        ran.err
    )
    spec.write_text("source: rows.csv\nby: g\n" + ran.err.partition("values out with ")[2])
    found = fairsql.audit(spec=fairsql.Spec.load(spec)).groups["x"][0]
    assert found == pytest.approx(stats.gmean(rows["x"][3:]))


def test_suppress_below_leaves_a_quantile_out():
    amounts = {"x": {}, "mid": {"column": "x", "quantile": 0.5}}
    audit = fairsql.audit(table(), by="g", amounts=amounts, suppress_below=11)
    assert audit.groups["mid"].isna().all()
    assert set(audit.disparities["metric"]) == {"x"}
    assert "median x is left out, since it is one person's value" in " ".join(audit.notes)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"amounts": {"x": {"quantile": 90}}}, "a share such as 0.9 or 90%"),
        ({"amounts": {"x": {"quantile": 0.5, "log": True}}}, "log makes no difference"),
        ({"suppress_below": 11}, "one person's value"),
        ({"control": "y"}, "is not a proportion or a mean"),
        ({"reference": "rest"}, "everyone else's"),
        ({"score": "s", "top": "5%"}, "can't be combined with top"),
        ({"metrics": {"twice": "2 * x"}}, "x is the median x"),
    ],
)
def test_what_a_quantile_can_t_be_combined_with_is_refused(fields, message):
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.audit(table(), **MEDIAN | fields)


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(("share", "size"), [(0.5, 20), (0.5, 150), (0.9, 100), (0.25, 60)])
def test_the_interval_of_a_ratio_holds_the_truth_in_at_least_93_of_100(share, size):
    random, n = np.random.default_rng(size), 1000 * 2 * size
    is_b = np.arange(n) % 2 == 1
    rows = pd.DataFrame({"audit": np.arange(n) // (2 * size), "g": np.where(is_b, "b", "a")})
    rows["x"] = random.lognormal(10 - 0.2 * is_b, 0.5 + 0.3 * is_b)
    found = fairsql.audit(rows, **MEDIAN | {"amounts": of_shares(share), "per": "audit"})
    found = found.disparities.query("group_name == 'b'")
    own, ratio = (np.exp(m + s * stats.norm.ppf(share)) for m, s in ((9.8, 0.8), (-0.2, 0.3)))
    shares = [
        ((found[f"{x}low"] <= t) & (t <= found[f"{x}high"])).mean()
        for x, t in (("", own), ("ratio_", ratio))
    ]
    assert min(shares) >= 0.93


@pytest.mark.slow
@pytest.mark.simulation
def test_thirty_equal_groups_of_ratings_seldom_fail_although_the_median_is_on_an_edge():
    random, sizes = np.random.default_rng(0), [3000] + [100] * 29
    groups = np.tile(np.repeat(["a", *(f"g{i}" for i in range(29))], sizes), 100)
    rows = pd.DataFrame({"audit": np.repeat(range(100), sum(sizes)), "g": groups})
    rows["x"] = random.choice([2, 3, 4, 5], len(rows), p=[0.2, 0.32, 0.28, 0.2])
    found = fairsql.audit(rows, **MEDIAN, per="audit").disparities
    assert (found["verdict"] == "fail").groupby(found["audit"]).any().mean() <= 0.05
