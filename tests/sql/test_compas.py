"""ProPublica's published COMPAS counts, and figures computed from the file with SciPy."""

import json

import pandas as pd
import pytest

import fairsql
from tests.support import command, row
from tests.support.compas import BLACK, FLAGS, WHITE

SPEC = {"label": "two_year_recid", "score": "decile_score", "score_range": (1, 10), "by": ["race"]}
SPEC |= {"threshold": 5, "reference": {"race": WHITE}}
RATIOS = {
    "accuracy": (0.6383, 0.6699, 0.9527, 0.9184, 0.9888),
    "ppv": (0.6297, 0.5913, 1.0649, 0.9999, 1.1374),
    "tpr": (0.7201, 0.5228, 1.3775, 1.2907, 1.4741),
    "fpr": (0.4485, 0.2345, 1.9121, 1.7222, 2.1249),
    "fnr": (0.2799, 0.4772, 0.5864, 0.5322, 0.6470),
    "selection_rate": (0.5882, 0.3480, 1.6902, 1.5917, 1.7964),
}


def figures(record, names, places=4):
    return tuple(round(record[name], places) for name in names.split())


@pytest.fixture(scope="module")
def tables(core_engine, compas):
    source = [compas]
    if core_engine.name == "postgres":
        rows = pd.read_csv(compas)[["race", "sex", "decile_score", "two_year_recid"]]
        types = dict(zip(rows, ["text", "text", "int", "int"], strict=True))
        source = [core_engine.source, "--table", core_engine.load(types, rows.to_numpy().tolist())]
    ran = command("audit", *source, *FLAGS, "--format", "json")
    assert ran.code == 0, ran.err
    return {name: pd.DataFrame(rows) for name, rows in json.loads(ran.out).items()}


def test_counts_are_the_published_ones(tables):
    published = {
        "(all)": (2035, 1282, 2681, 1216),
        BLACK: (1369, 805, 990, 532),
        WHITE: (505, 349, 1139, 461),
        f"{BLACK} & Female": (173, 164, 241, 74),
    }
    assert {g: figures(row(tables["groups"], g), "tp fp tn fn") for g in published} == published


def test_intervals_are_those_of_scipy(tables):
    found = tables["disparities"].query("group_name == @BLACK").set_index("metric").T
    for metric, expected in RATIOS.items():
        assert (
            figures(found[metric], "value reference_value ratio ratio_low ratio_high") == expected
        )
    assert figures(found.fpr_fnr_ratio, "value reference_value ratio") == (1.6025, 0.4915, 3.2606)
    assert figures(found.fpr_fnr_ratio, "ratio_low ratio_high", 2) == (2.82, 3.76)
    differences = "difference difference_low difference_high"
    assert figures(found.fpr, f"low high {differences}") == (0.4256, 0.4716, 0.2139, 0.1821, 0.245)
    assert f"{found.fpr['p_value']:.1e}" == "2.1e-37"
    standardized = differences.replace("difference", "standardized_difference")
    assert figures(found.mean_score_positive, "value reference_value") == (6.2872, 4.8178)
    assert figures(found.mean_score_positive, standardized, 3) == (0.522, 0.447, 0.596)
    assert figures(found.mean_score_negative, "value reference_value") == (4.3961, 3.0323)
    assert figures(found.mean_score_negative, standardized, 3) == (0.534, 0.468, 0.600)
    assert figures(found.calibration_gap, "value") == (0.0351,)
    assert figures(found.calibration_error, "value reference_value") == (0.1326, 0.1322)


def test_verdicts_are_the_known_ones(tables):
    found = tables["criteria"].query("group_name == @BLACK").groupby("verdict")["criterion"]
    assert set(found.get_group("pass")) == {
        "equal_accuracy",
        "predictive_parity",
        "equal_calibration",
    }
    assert set(found.get_group("inconclusive")) == {"calibration_within_groups"}
    assert len(found.get_group("fail")) == 8
    assert row(tables["criteria"], "Asian", criterion="equal_fpr")["verdict"] == "inconclusive"


def test_the_implied_fpr_is_chouldechova_s(tables):
    found = row(tables["tradeoffs"], BLACK)
    assert figures(found, "implied_fpr reference_fpr") == (0.3826, 0.2345)
    assert found["base_rates_differ"]


def test_two_thresholds_in_one_run_give_the_published_counts_and_auc(compas):
    groups = fairsql.audit(compas, **SPEC | {"threshold": [5, 8]}).groups
    names = "tp fp tn fn auc"
    assert figures(row(groups, BLACK, threshold=5), names) == (1369, 805, 990, 532, 0.6918)
    assert figures(row(groups, BLACK, threshold=8), names) == (741, 284, 1511, 1160, 0.6918)
    assert figures(row(groups, WHITE, threshold=8), names) == (195, 81, 1407, 771, 0.6931)


def test_age_bands_and_a_cost_of_the_user_s(compas):
    bands = {"age_band": {"column": "age", "edges": [25, 45]}}
    spec = SPEC | {"by": ["race", "age_band"], "metrics": {"cost": "(5*fn + fp) / n"}}
    groups = fairsql.audit(compas, **spec, attributes=bands).groups
    assert [row(groups, band)["n"] for band in ("< 25", "25 to < 45", ">= 45")] == [
        1529,
        4109,
        1576,
    ]
    assert [row(groups, race)["cost"] for race in (BLACK, WHITE)] == pytest.approx(
        [0.9375, 1.0815], abs=5e-5
    )


def test_24_months_add_up_to_the_whole(compas):
    groups = fairsql.audit(compas, **SPEC, time="screening_month", period="month").groups
    months = groups[groups["attribute"] == "(all)"]
    assert months["period"].nunique() == 24
    assert tuple(months[["tp", "fp", "tn", "fn"]].sum()) == (2035, 1282, 2681, 1216)
