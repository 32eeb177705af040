"""Under `unit`, intervals allow for people who have several rows."""

import hashlib
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import both_ways, command, row
from tests.support.oracle import assert_matches

DECISIONS = {"label": "y", "prediction": "p", "by": "g"}


def people(audits, size, rows=20, rate=0.3, seed=0):
    """Synthetic: two groups of `size` people for each audit, with one true rate.

    A person has a geometric number of rows, whose decisions are correlated by 0.7.
    """
    random, n = np.random.default_rng(seed), audits * 2 * size
    person = np.repeat(np.arange(n), random.geometric(1 / rows, n))

    def leaning(mean):
        return random.beta(mean * 3 / 7, (1 - mean) * 3 / 7, n)[person]

    selected, noise = leaning(rate), random.random((3, len(person)))
    label = (noise[0] < leaning(0.4)).astype(int)
    return pd.DataFrame({
        "audit": person // (2 * size),
        "g": np.where(person // size % 2, "b", "a"),
        "id": person,
        "y": label,
        "p": (noise[1] < selected).astype(int),
        "s": 0.5 * selected + 0.3 * label + 0.2 * noise[2],
        "branch": random.integers(0, 3, len(person)),
    })  # fmt: skip


def true_values(rate=0.3, base_rate=0.4):
    """Of the population that `people` draws from, in each group and under any mix of branches.

    A person's two leanings, their number of rows and each row's branch are all independent.
    """
    tp, fp, fn = base_rate * rate, (1 - base_rate) * rate, base_rate * (1 - rate)
    leaning = stats.beta(rate * 3 / 7, (1 - rate) * 3 / 7)
    # The score's error is 0.5 * leaning - 0.7 * label + 0.2 * noise.
    terms = [(0.5, leaning), (-0.7, stats.bernoulli(base_rate)), (0.2, stats.uniform())]
    mean_error = sum(factor * term.mean() for factor, term in terms)
    return {
        "fpr": rate,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": 0,
        "fn_fp_ratio": fn / fp,
        "mean_score": 0.5 * rate + 0.3 * base_rate + 0.2 * 0.5,
        "mean_score_positive": 0.5 * rate + 0.3 + 0.2 * 0.5,
        "brier": mean_error**2 + sum(factor**2 * term.var() for factor, term in terms),
    }


def intervals(rows, metric="selection_rate", **spec):
    found = fairsql.audit(rows, **DECISIONS | {"per": "audit", "select": metric} | spec).disparities
    return found.assign(width=found["high"] - found["low"])


def coverage(found, truth):
    return ((found["low"] <= truth) & (truth <= found["high"])).mean()


def exact_width(rows):
    """The cluster-robust interval that sums each person's rows."""
    each = rows.groupby(["audit", "g", "id"])["p"].agg(["sum", "size"])
    groups = each.groupby(["audit", "g"])
    whole, n = groups.transform("sum"), groups.size()
    residuals = (each["sum"] - whole["sum"] / whole["size"] * each["size"]) / whole["size"]
    variance = (residuals**2).groupby(["audit", "g"]).sum() * n / (n - 1)
    return (2 * stats.norm.ppf(0.975) * variance**0.5).mean()


@pytest.mark.slow
@pytest.mark.simulation
def test_intervals_cover_the_truth_at_nearly_the_exact_width():
    rows = people(1000, 200)
    found = intervals(rows, unit="id")
    assert coverage(intervals(rows), 0.3) < 0.35
    assert coverage(found, 0.3) >= 0.93
    assert found["width"].mean() <= 1.2 * exact_width(rows)
    assert (found["verdict"] == "fail").sum() <= 10


@pytest.mark.slow
@pytest.mark.simulation
def test_with_one_row_a_person_the_intervals_are_hardly_wider():
    rows = people(1000, 200, rows=1)
    assert 1 <= intervals(rows, unit="id")["width"].mean() / intervals(rows)["width"].mean() <= 1.15


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(
    ("size", "rate", "least"), [(200, 0.03, 0.9), (40, 0.3, 0.92), (10, 0.3, 0.9)]
)
def test_rare_outcomes_and_few_people_are_covered_a_little_less(size, rate, least):
    found = intervals(people(1000, size, rate=rate), unit="id")
    assert least <= coverage(found, rate) <= 0.97
    assert (found["verdict"] == "fail").sum() <= 0.04 * 1000


@pytest.mark.slow
@pytest.mark.simulation
@pytest.mark.parametrize(
    "spec",
    [
        {"select": ["fpr", "f1", "mcc", "fn_fp_ratio", "mean_score_positive", "brier"]},
        {"select": ["fpr"], "control": "branch"},
        {"select": ["fpr", "mean_score"], "weight": "w", "weight_type": "sampling"},
    ],
    ids=["each estimator", "control", "weights"],
)
def test_every_kind_of_interval_covers_the_truth_and_is_no_wider_than_the_estimates_vary(spec):
    rows, spec = people(500, 200, rows=8).eval("w = 1 + branch"), spec | {"score": "s"}
    truth, every = true_values(), intervals(rows, unit="id", **spec)
    assert set(every["metric"]) == set(spec["select"])
    for metric, found in every.groupby("metric"):
        assert coverage(found, truth[metric]) >= 0.92, metric
        assert found["width"].median() <= 1.2 * np.ptp(found["value"].quantile([0.025, 0.975]))


@cache
def known_people():
    rows = people(2, 45, rows=5, seed=1).assign(g=lambda r: r["id"].mod(3).map("abc".__getitem__))
    names = [None if i == 7 else f"Zoë 日本 {i}" for i in rows["id"]]
    return rows.assign(name=pd.Series(names, dtype=object))[["g", "y", "p", "s", "id", "name"]]


@cache
def table_in(engine):
    kinds = {"g": "text", "y": "int", "p": "int", "s": "double", "id": "int", "name": "text"}
    return engine.load(kinds, list(known_people().itertuples(index=False)))


def jackknifed(rows, unit):
    """Wilson's bounds for the FPR at the effective size, from hashlib, pandas and SciPy."""
    rows = rows[rows["y"] == 0]
    buckets = np.array([
        -1 if name is None else hashlib.md5(str(name).encode()).digest()[0] % 32
        for name in rows[unit]
    ])  # fmt: skip
    rate, without = rows["p"].mean(), [rows["p"][buckets != b].mean() for b in set(buckets)]
    n = len(without)
    size = min(rate * (1 - rate) / (((without - rate) ** 2).sum() * (n - 1) / n), len(rows))
    t = stats.t.ppf(0.975, n - 1)
    centre, half = size * rate + t * t / 2, t * (size * rate * (1 - rate) + t * t / 4) ** 0.5
    return rate, (centre - half) / (size + t * t), (centre + half) / (size + t * t)


@pytest.mark.parametrize(("unit", "reference"), [("id", {"g": "a"}), ("name", "rest")])
@pytest.mark.slow
def test_every_engine_puts_people_in_the_same_buckets(engine, unit, reference):
    rows, spec = known_people(), DECISIONS | {"unit": unit, "reference": reference, "score": "s"}
    # BigQuery's stand-in takes time in the square of the bins times the buckets.
    spec |= {"select": ["fpr", "fn_fp_ratio", "brier", "auc"], "bins": [0.001, 0.5, 0.999]}
    own, low, high = jackknifed(rows[rows["g"] == "b"], unit)
    compared_with = ["a", "c"] if reference == "rest" else ["a"]
    theirs, their_low, _ = jackknifed(rows[rows["g"].isin(compared_with)], unit)
    newcombe = own - theirs + np.hypot(high - own, theirs - their_low)
    ways = both_ways(engine, "disparities", table=table_in(engine), **spec)
    if engine.name == "sqlite":
        with pytest.raises(fairsql.FairsqlError, match=r"needs MD5.*fairsql audit"):
            next(ways)
        ways = [fairsql.audit(engine.source, table=table_in(engine), **spec).disparities]
    for found in ways:
        bounds = row(found, "b", metric="fpr")[["low", "high", "difference_high"]]
        assert list(bounds) == pytest.approx([low, high, newcombe], abs=1e-6)
        assert_matches(found, fairsql.audit(rows, **spec).disparities)


def test_mysql_without_md5_is_told_how_to_get_it(mysql):
    mysql.execute("UNINSTALL COMPONENT 'file://component_classic_hashing'")
    spec = DECISIONS | {"table": table_in(mysql), "unit": "id"}
    with pytest.raises(fairsql.FairsqlError, match="INSTALL COMPONENT") as refusal:
        fairsql.audit(mysql.source, **spec)
    mysql.execute(str(refusal.value).rpartition("needs it: ")[2])
    assert fairsql.audit(mysql.source, **spec).groups["n"][0] == len(known_people())


def test_a_file_s_ids_give_the_buckets_of_a_table_s(tmp_path):
    known_people().to_csv(tmp_path / "t.csv", index=False)
    for unit in ("id", "name"):
        both = (tmp_path / "t.csv", known_people())
        from_file, from_frame = (fairsql.audit(s, **DECISIONS, unit=unit) for s in both)
        assert_matches(from_file.disparities, from_frame.disparities)
    assert any('the id "name" is missing in' in note for note in from_file.notes)


def test_many_rows_of_few_people_prove_nothing():
    rows = people(1, 12, rows=200).assign(p=lambda r: (r["g"] == "b") | (r["id"] == 0))
    for decide_by in ("interval", "estimate"):
        found = row(intervals(rows, unit="id", decide_by=decide_by), "b")
        assert (found["verdict"], "too few people" in found["reason"]) == ("inconclusive", True)
    assert row(intervals(rows), "b")["verdict"] == "fail"


def test_min_group_size_counts_what_the_rows_are_worth():
    rows, spec = people(1, 100), {"min_group_size": 500, "reference": {"g": "b"}}
    assert "min_group_size" in row(intervals(rows, unit="id", **spec), "a")["reason"]
    assert "min_group_size" not in str(row(intervals(rows, **spec), "a")["reason"])


def test_a_rate_of_zero_is_as_uncertain_as_its_people_are_few():
    rows = pd.DataFrame({"audit": 0, "g": "a", "id": np.arange(4000) // 20, "y": 0, "p": 0})
    exact = stats.binomtest(0, 200).proportion_ci(method="wilson").high
    assert row(intervals(rows, unit="id"), "a")["high"] == pytest.approx(exact, rel=0.5)


@pytest.mark.slow
def test_a_metric_whose_interval_cannot_allow_for_them_has_none_and_says_why(tmp_path):
    rows, spec = people(1, 200), DECISIONS | {"score": "s", "unit": "id"}
    audit = fairsql.audit(rows, **spec, checks=[{"criterion": "calibration_within_groups"}])
    found = audit.disparities.query(
        "metric in ['auc', 'calibration_error'] and verdict != 'reference'"
    )
    assert (found["value"].notna() & found["low"].isna() & found["high"].isna()).all()
    assert set(found["verdict"]) == {"undefined"}
    assert found["reason"].str.contains("repeated people").all()
    assert (audit.calibration["low"].isna().all(), audit.passed) == (True, False)
    assert "allow for people who have several rows" in audit.to_markdown()
    bare = fairsql.audit(rows, **spec, decide_by="estimate", max_calibration_error=0)
    assert row(bare.disparities, "a", metric="calibration_error")["verdict"] == "fail"
    for each in (audit, bare):
        each.to_html(tmp_path / "report.html")
        assert "one row a person" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("rows", "is_suggested"), [(5, True), (1, False)])
def test_init_suggests_an_id_that_repeats(tmp_path, rows, is_suggested):
    table = people(1, 100, rows).rename(columns={"id": "customer_id", "g": "sex", "p": "pred"})
    table.assign(customer_age=table["customer_id"] % 70).to_csv(tmp_path / "t.csv", index=False)
    ran = command("init", tmp_path / "t.csv", "-o", tmp_path / "s.yml")
    assert ("# unit: customer_id" in ran.out, "repeats" in ran.err) == (is_suggested,) * 2
    assert ran.out.count("unit:") == is_suggested
