"""The choice among cuts and models, by a utility against the worst gap."""

import json

import pandas as pd
import pytest

import fairsql
from tests.support import LENDING, command, row
from tests.support import compas as of_compas

CUTS = list(range(2, 11))
COMPAS = of_compas.SPEC | {"threshold": CUTS, "select": "fpr", "reference": {"race": "Caucasian"}}
TWO_RACES = "race IN ('African-American', 'Caucasian')"
# Computed from ProPublica's file with NumPy.
ACCURACY = [0.5659, 0.6130, 0.6363, 0.6509, 0.6561, 0.6441, 0.6267, 0.5972, 0.5654]
RATIO = [1.2998, 1.4356, 1.6118, 1.9121, 2.3317, 2.7246, 2.9065, 2.8760, 2.5742]
DIFFERENCE = [0.1912, 0.2052, 0.2142, 0.2139, 0.1960, 0.1576, 0.1038, 0.0618, 0.0201]


@pytest.mark.parametrize(
    ("scale", "gaps", "unbeaten"),
    [({}, RATIO, [2, 3, 4, 5, 6]), ({"max_difference": 0.1}, DIFFERENCE, [6, 7, 8, 9, 10])],
)
def test_on_compas_the_scale_decides_the_frontier(compas, scale, gaps, unbeaten):
    found = fairsql.audit(compas, **COMPAS, **scale, where=TWO_RACES).frontier
    assert list(found["utility"]) == pytest.approx(ACCURACY, abs=5e-5)
    assert list(found["gap"]) == pytest.approx(gaps, abs=5e-5)
    assert list(found["threshold"][found["on_frontier"]]) == unbeaten


def test_the_summary_gives_the_best_the_best_that_passes_and_those_between(compas):
    said = fairsql.audit(compas, **COMPAS, max_difference=0.1, where=TWO_RACES).summary()
    assert "The best accuracy, 65.6%, is at threshold 6. It fails" in said
    assert "The best that passes is at threshold 9, where the accuracy is 59.7%: 5.9 points" in said
    assert "threshold 7 (64.4%, 15.8 points, fail); threshold 8 (62.7%, 10.4 points, inc" in said
    assert "confirm it on others. The same cut applies to every group." in said


def test_tiny_groups_are_left_out_and_named_unless_min_share_is_0(compas):
    audit = fairsql.audit(compas, **COMPAS)
    assert not {"Asian", "Native American"} & set(audit.frontier["group_name"])
    assert "under 2% of the rows and no proven gap: Asian and Native American." in audit.summary()
    assert "Asian" in set(audit.disparities["group_name"])
    assert "Asian" in set(fairsql.audit(compas, **COMPAS, min_share=0).frontier["group_name"])


def scored(**groups):
    """From each group's scores for its rows with label 0, and with label 1."""
    rows = [
        (g, y, s) for g, own in groups.items() for y in (0, 1) for s in own[y] for _ in range(50)
    ]
    return pd.DataFrame(rows, columns=["g", "y", "s"])


ROWS = scored(a=([1, 1, 2, 3], [2, 3, 4, 4]), b=([1, 2, 2, 2], [1, 1, 2, 2]))
SPEC = {"label": "y", "score": "s", "by": "g", "threshold": [1, 2, 3], "reference": {"g": "a"}}


def test_the_utility_is_computed_unasked_and_is_no_gap_even_if_selected():
    spec = SPEC | {"metrics": {"gain": "tp / (fp + 100)"}, "utility": "gain"}
    for select in (["fpr"], ["fpr", "gain"]):
        found = row(fairsql.audit(ROWS, **spec, select=select).frontier, threshold=2)
        assert (found["utility"], found["gap"], found["metric"]) == (300 / 350, 1.5, "fpr")
    assert "gain" not in fairsql.audit(ROWS, **spec, select="fpr").groups


def test_without_select_the_gaps_are_those_of_equalized_odds():
    found = fairsql.audit(ROWS, **SPEC).frontier
    pd.testing.assert_frame_equal(
        found, fairsql.audit(ROWS, **SPEC, select="equalized_odds").frontier
    )
    assert tuple(row(found, threshold=2)[["gap", "metric"]]) == (2, "tpr")


def test_a_criterion_keeps_its_gap_though_that_is_the_utility():
    found = fairsql.audit(ROWS, **SPEC, select="equalized_odds", utility="tpr").frontier
    assert tuple(row(found, threshold=2)[["gap", "metric"]]) == (2, "tpr")


def test_a_ratio_without_bound_is_null_and_the_worst():
    audit = fairsql.audit(ROWS, **SPEC, select="fpr")
    found = row(audit.frontier, threshold=3)
    assert (pd.isna(found["gap"]), found["verdict"]) == (True, "fail")
    assert "has no bound" in found["reason"]
    assert list(audit.frontier["on_frontier"]) == [True, True, True]
    assert "Threshold 1 passes, but is not a real choice. It predicts everyone" in audit.summary()
    assert "The best that passes" not in audit.summary()


@pytest.mark.parametrize("spoilt", [ROWS["g"] == "b", ROWS.index == 400])
def test_in_standalone_sql_a_group_with_invalid_weights_leaves_no_gap_and_no_pass(duck, spoilt):
    rows = pd.concat([ROWS.assign(w=1 - 2 * spoilt), ROWS[ROWS["g"] == "a"].assign(g="c", w=1)])
    table = duck.load({"g": "text", "y": "int", "s": "int", "w": "int"}, rows.to_numpy().tolist())
    spec = SPEC | {"table": table, "select": "fpr", "weight": "w", "weight_type": "frequency"}
    found = duck.run(fairsql.to_sql(result="frontier", **spec))
    assert {(r["gap"], r["verdict"], r["on_frontier"]) for r in found} == {
        (None, "undefined", False)
    }


def test_a_cut_that_leaves_a_group_unjudged_is_not_on_the_frontier():
    rows = pd.concat([ROWS, ROWS[ROWS["g"] == "a"].assign(g="c")])
    found = row(fairsql.audit(rows, **SPEC, select="ppv").frontier, threshold=3)
    assert pd.isna(found["gap"])
    assert tuple(found[["verdict", "on_frontier", "reason"]]) == (
        *("undefined", False, "no positive predictions"),
    )


def test_under_adverse_only_a_gap_in_a_group_s_favour_counts_as_none():
    spec = SPEC | {"select": "fpr", "favourable": "negative", "adverse_only": True}
    assert list(fairsql.audit(ROWS, **spec).frontier["gap"]) == [1, 1.5, 1]


def test_each_slice_has_its_own_frontier_and_tops_can_be_chosen_among():
    spec = {"spec": fairsql.Spec.load(LENDING), "select": "fpr", "top": ["10%", "20%", "60%"]}
    found = fairsql.audit(**spec, per="region").frontier.query("region == 'West'")
    alone = fairsql.audit(**spec, where="region = 'West'").frontier
    pd.testing.assert_frame_equal(found.drop(columns="region").reset_index(drop=True), alone)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"select": "auc"}, "needs a metric of the decisions in select"),
        ({"select": "fpr", "threshold": 2}, "something to choose among"),
        ({"select": "selection_rate", "label": None}, "needs a utility"),
        ({"select": ["fpr", "mcc"]}, "mcc has no ratio"),
    ],
)
def test_the_frontier_says_what_it_lacks(fields, message):
    with pytest.raises(fairsql.FairsqlError, match=message):
        _ = fairsql.audit(ROWS, **SPEC | fields).frontier


def test_json_has_the_tables_on_request_only_when_they_are_named():
    def tables(*flags):
        line = ("audit", LENDING, "--threshold", "0.4", "--threshold", "0.5", "--select", "fpr")
        ran = command(*line, "--control", "region", "--format", "json", *flags)
        return {"changes", "frontier", "drivers"} & set(json.loads(ran.out))

    assert tables() == {"changes"}
    assert tables("--utility", "accuracy", "--result", "drivers") == {
        "changes",
        "frontier",
        "drivers",
    }
