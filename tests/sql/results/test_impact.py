"""The impact table, against published tables, SciPy and statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.proportion import proportions_ztest

import fairsql
from tests.support import both_ways, command, row
from tests.support.hiring import BERKELEY, COUNTED, RULE, RULE_BY, applicants, rule_table
from tests.support.oracle import assert_matches


def impact(counts, names="g", **fields):
    rows = applicants(counts, names)
    return fairsql.audit(rows, **COUNTED | {"by": "g"} | fields).impact


@pytest.mark.parametrize("name", RULE)
def test_the_rule_s_examples_give_their_printed_ratios(name):
    found = fairsql.audit(rule_table(name), by=[RULE_BY[name]], **COUNTED).impact
    for group, (selected, n, printed) in RULE[name].items():
        own = row(found, group)
        assert (own["n"], own["n_favourable"]) == (n, selected)
        assert round(own["impact_ratio"], 2 if name == "race" else 3) == printed
    assert set(found["comparator"]) == {g for g, (*_, ratio) in RULE[name].items() if ratio == 1}


def test_small_tables_have_the_exact_p():
    low = row(impact({"a": (12, 40), "b": (48, 80)}), "a")
    found = low[["impact_ratio", "z", "fisher_p", "shortfall"]].tolist()
    assert found == pytest.approx([0.5, -3.0984, 0.003409, 8], rel=1e-4)
    assert row(impact({"a": (0, 3), "b": (11, 15)}), "a")["fisher_p"] == pytest.approx(
        0.04289, rel=1e-4
    )


def test_berkeley_has_r_s_mantel_haenszel_figures_beside_its_raw_ratio():
    women = row(impact(BERKELEY, "g job", control="job"), "women")
    assert (women["comparator"], women["impact_ratio"]) == (
        "men",
        pytest.approx(557 / 1835 * 2691 / 1198),
    )
    assert 1 / women["mh_odds_ratio"] == pytest.approx(0.9046968)
    assert women["mh_p"] == pytest.approx(0.2323, abs=5e-5)
    assert np.isnan(women["fisher_p"])
    assert "every margin is over 1,000" in women["reason"]


def random_tables():
    chance = np.random.default_rng(144)
    sizes = np.rint(np.exp(chance.uniform(0, 5, (40, 2)))).astype(int)
    drawn = [(chance.binomial(n, chance.uniform()), n) for pair in sizes for n in pair]
    tables = list(zip(drawn[::2], drawn[1::2], strict=True))
    # Ties between the tails, the largest margin, a far tail, and margins of other sizes.
    tables += [((3, 10), (7, 10)), ((470, 1000), (530, 1000)), ((0, 300), (300, 300))]
    return [*tables, ((20, 5_000_000), (150, 20_000_000)), ((5, 5), (9, 9)), ((0, 5), (0, 9))]


def test_fisher_s_p_is_scipy_s(engine):
    tables = dict(enumerate(random_tables()))
    counts = {(g, i): own for i, pair in tables.items() for g, own in zip("ab", pair, strict=True)}
    rows = applicants(counts, "g site").to_numpy().tolist()
    table = engine.load({"g": "text", "site": "int", "hired": "int", "people": "int"}, rows)
    spec = COUNTED | {"table": table, "by": "g", "per": "site", "min_group_size": 1}
    for found in both_ways(engine, "impact", **spec):
        tested = found[found["group_name"] != found["comparator"]].set_index("site")
        assert len(tested) == len(tables)
        for i, ((a, n), (b, m)) in tables.items():
            expected = stats.fisher_exact([[a, n - a], [b, m - b]]).pvalue
            assert float(tested["fisher_p"][str(i)]) == pytest.approx(expected, rel=1e-7), tables[i]


def test_strata_exclusions_and_a_negative_outcome_on_every_engine(engine):
    declined = {
        "a": [(30, 60), (9, 40), (1, 1)],
        "b": [(10, 50), (12, 70), (0, 0)],
        "c": [(0, 0), (20, 30), (4, 9)],
        "tiny": [(0, 2), (0, 1), (0, 0)],
        "Unknown": [(0, 30), (0, 0), (1, 9)],
        None: [(1, 20), (0, 0), (0, 0)],
    }
    counts = {(g, job): own for g in declined for job, own in enumerate(declined[g])}
    rows = applicants(counts, "g job").to_numpy(na_value=None).tolist()
    table = engine.load({"g": "text", "job": "int", "hired": "int", "people": "int"}, rows)
    cells = {g: np.array([[n - no, no] for no, n in own]) for g, own in declined.items()}
    expected = []
    for group, own in cells.items():
        (yes, no), (best, worst) = own.sum(0), cells["b"].sum(0)
        facts = {"group_name": group or "(missing)", "n": yes + no, "n_favourable": yes}
        facts |= {"rate": yes / (yes + no), "excluded": group not in ("a", "b", "c")}
        if not facts["excluded"]:
            facts |= {"comparator": "b", "impact_ratio": facts["rate"] * (best + worst) / best}
            facts["shortfall"] = (yes + no) * (yes + best) / (yes + no + best + worst) - yes
        if group in ("a", "c"):
            pairs = [np.array(pair) for pair in zip(own, cells["b"], strict=True)]
            strata = StratifiedTable([pair for pair in pairs if pair.sum(1).all()])
            facts |= {"mh_odds_ratio": strata.oddsratio_pooled}
            facts["mh_p"] = strata.test_null_odds(correction=True).pvalue
            facts["z"] = proportions_ztest([yes, best], [yes + no, best + worst])[0]
        expected.append(facts)
    spec = COUNTED | {"table": table, "by": "g", "control": "job", "favourable": "negative"}
    for found in both_ways(engine, "impact", **spec, unknown="Unknown", min_share="2%"):
        assert_matches(found, pd.DataFrame(expected))
        assert "under 2%" in row(found, "tiny")["reason"]
        assert "not known" in row(found, "Unknown")["reason"]


def test_the_interval_is_that_of_disparities_against_the_best_group():
    rows = applicants({"a": (12, 40), "b": (48, 80), "c": (5, 30)}, "g")
    audit = fairsql.audit(rows, by="g", reference="best", **COUNTED)
    ends = audit.impact[["impact_ratio_low", "impact_ratio_high"]].to_numpy()
    np.testing.assert_allclose(ends, audit.disparities[["ratio_low", "ratio_high"]].to_numpy())
    turned = impact({"a": (28, 40), "b": (32, 80), "c": (25, 30)}, favourable="negative")
    pd.testing.assert_frame_equal(turned, audit.impact)


def test_a_handful_is_the_comparator_only_among_handfuls():
    few = row(impact({"a": (4, 4), "b": (10, 20)}), "a")
    assert (few["comparator"], few["impact_ratio"]) == ("b", 2)
    assert "min_group_size" in few["reason"]
    assert set(impact({"a": (4, 4), "b": (1, 5)})["comparator"]) == {"a"}


@pytest.mark.parametrize(
    ("counts", "fields", "undefined", "reason"),
    [
        ({"a": (0, 20), "b": (0, 30)}, {}, ["impact_ratio", "z"], "rate is 0"),
        ({"a": (20, 20), "b": (30, 30)}, {}, ["z"], "100%"),
        ({"a": (20, 30), "b": (2.5, 30)}, {}, ["fisher_p"], "not whole"),
        ({"a": (20, 30), "b": (2, 30)}, {"weight_type": "sampling"}, ["fisher_p"], "sampling"),
        ({"a": (20, 30), "b": (2, 30)}, {"unit": "people"}, ["fisher_p"], "unit"),
    ],
)
def test_what_is_invalid_is_null_with_a_reason(counts, fields, undefined, reason):
    found = row(impact(counts, **fields), "b")
    assert found[undefined].isna().all()
    assert reason in found["reason"]


def test_repeating_people_s_rows_adds_no_evidence():
    chance = np.random.default_rng(3)
    once = pd.DataFrame({"g": ["a", "b"] * 300, "job": chance.integers(3, size=600)})
    once = once.assign(hired=chance.random(600) < np.where(once["g"] == "a", 0.6, 0.4))
    spec = {"prediction": "hired", "by": "g", "favourable": "positive", "control": "job"}
    plain = row(fairsql.audit(once, **spec).impact, "b")
    often = pd.concat([once.assign(person=once.index)] * 9)
    found = row(fairsql.audit(often, unit="person", **spec).impact, "b")
    assert 0.6 < found["z"] / plain["z"] < 1.3
    assert found["mh_odds_ratio"] == pytest.approx(plain["mh_odds_ratio"])
    assert np.isnan(found["mh_p"])


def test_the_scoring_rate_is_the_share_above_the_median():
    chance = np.random.default_rng(5)
    rows = pd.DataFrame({"g": chance.choice(["a", "b"], 301), "s": chance.integers(40, size=301)})
    found = fairsql.audit(rows, score="s", top="50%", by="g", favourable="positive").impact
    expected = (rows["s"] > rows["s"].median()).groupby(rows["g"]).mean()
    assert found["rate"].tolist() == pytest.approx(expected.tolist())


def test_it_needs_favourable_and_enters_json_only_by_name(tmp_path):
    path = tmp_path / "a.csv"
    applicants({("a", "x"): (1, 2), ("b", "x"): (2, 2)}, "g rate").to_csv(path, index=False)
    flags = ["audit", path, "--prediction", "hired", "--by", "g", "--per", "rate"]
    assert "--favourable positive" in command(*flags, "--result", "impact").err
    flags += ["--favourable", "positive", "--format", "json"]
    assert "impact" not in json.loads(command(*flags).out)
    named = json.loads(command(*flags, "--result", "impact").out)
    assert (named["groups"][0]["rate"], named["impact"][0]["rate_slice"]) == ("x", "x")
