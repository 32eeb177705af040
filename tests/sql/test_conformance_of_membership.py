"""Flags, probabilities and pairs give the figures of statsmodels, SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairsql.limits import MAX_PROBABILITIES
from tests.support import both_ways, row, uncertain
from tests.support.oracle import assert_matches
from tests.support.uncertain import CASE_COLUMNS, FLAGS, PROBABILITIES, RACES

PEOPLE = uncertain.people()


def test_flags_and_their_aucs_against_everyone_else(engine):
    expected = []
    for flag in "ab":
        own, others = uncertain.sides(PEOPLE, flag)
        place = {"group_name": flag, "reference_group": "(rest)"}
        background = {"reference_value": uncertain.auc(others, others), **place}
        expected += [
            {"metric": "fpr", **place, **uncertain.gap_of_flag(PEOPLE, flag)},
            {"metric": "bpsn_auc", "value": uncertain.auc(others, own), **background},
        ]
    spec = FLAGS | {"table": uncertain.loaded(engine, PEOPLE), "select": "fpr, bpsn_auc"}
    for found in both_ways(engine, "disparities", label="y", score="s", threshold=0.5, **spec):
        for metric in ("fpr", "bpsn_auc"):
            wanted = pd.DataFrame([each for each in expected if each["metric"] == metric])
            assert_matches(found[found["metric"] == metric], wanted, 1e-7)


def test_probabilities_against_a_named_reference(engine):
    negatives = PEOPLE.dropna(subset="p_a").query("y == 0")
    negatives = negatives.loc[negatives.index.repeat(negatives["w"])]
    expected = [
        {"group_name": name, **uncertain.envelope(negatives, RACES[name], "p_w")}
        for name in ("Black", "Asian")
    ]
    spec = PROBABILITIES | {"table": uncertain.loaded(engine, PEOPLE), "select": "fpr"}
    spec |= {"reference": {"race": "White"}, "weight": "w", "weight_type": "frequency"}
    for found in both_ways(engine, "disparities", label="y", prediction="p", **spec):
        assert row(found, "White")["verdict"] == "reference"
        assert_matches(found[found["group_name"] != "White"], pd.DataFrame(expected), 1e-7)


@pytest.mark.slow
def test_the_most_probabilities_that_an_attribute_may_have(store_engine):
    engine = store_engine
    chance, names = np.random.default_rng(0), [f"p_{i}" for i in range(MAX_PROBABILITIES)]
    shares = chance.dirichlet([0.1] * (len(names) + 1), 6000)[:, 1:].round(3)
    rows = pd.DataFrame(shares * (chance.random((6000, 1)) < 0.8), columns=names)
    rows["p"] = (chance.random(6000) < 0.6 - 0.3 * shares[:, 0]).astype(int)
    table = uncertain.loaded(engine, rows, dict.fromkeys(names, "double") | {"p": "int"})
    spec = {"by": "race", "attributes": {"race": {"probabilities": names}}, "prediction": "p"}
    expected = [{"group_name": n, **uncertain.envelope(rows, n, listed=names)} for n in names]
    for found in both_ways(engine, "disparities", table=table, **spec):
        assert_matches(found, pd.DataFrame(expected), 1e-7)


def test_pairs_of_means_and_of_decisions(engine):
    rows = uncertain.cases().query("g != 'c'").drop_duplicates(["id", "g"])
    spec = {"table": uncertain.loaded(engine, rows, CASE_COLUMNS), "by": "g", "pair": "id"}
    spec |= {"prediction": "p", "amounts": "pay", "reference": {"g": "a"}}
    pay, chosen = (uncertain.paired(rows, column, "b") for column in ("pay", "p"))
    lower, higher = chosen["n_lower"], chosen["n_higher"]
    ends = uncertain.bonett_price(lower, higher, chosen["n_pairs"])
    chosen |= dict(zip(["difference_low", "difference_high"], ends, strict=True))
    chosen["p_value"] = stats.binomtest(lower, lower + higher).pvalue
    for found in both_ways(engine, "pairs", **spec):
        for metric, wanted in (("pay", pay), ("selection_rate", chosen)):
            own = row(found, "b", metric=metric)[list(wanted)].astype(float)
            assert own.to_dict() == pytest.approx(wanted, rel=1e-5)


def test_a_check_tells_of_a_flag_that_no_row_has(engine):
    attributes = {"identity": {"flags": {"None & co": "a", "Some": "b"}}}
    spec = FLAGS | {"table": uncertain.loaded(engine, PEOPLE.assign(a=0)), "prediction": "p"}
    spec |= {"attributes": attributes, "checks": [{"metric": "selection_rate", "min_ratio": 0.5}]}
    for found in both_ways(engine, "checks", **spec):
        assert dict(found[["group_key", "verdict"]].to_numpy()) == {
            "identity=None %26 co": "undefined",
            "identity=Some": "pass",
        }
