"""Groups that are known only by their probabilities."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import followed, row, uncertain
from tests.support.pages import section
from tests.support.uncertain import PROBABILITIES, RACES

ROWS = uncertain.people(n=5000)
COMPLETE = ROWS.dropna(subset="p_a")
SPEC = PROBABILITIES | {"label": "y", "prediction": "p"}
ONE = {"by": "race", "attributes": {"race": {"probabilities": {"Black": "b"}}}, "prediction": "p"}
ONE["checks"] = [{"metric": "selection_rate"}]


def approved(rate, concentration=0.3, n=60_000, by_address=0):
    """The others are approved at 0.7. `by_address` is added for each unit of the probability."""
    chance = np.random.default_rng(0)
    b = chance.beta(0.2 * concentration, 0.8 * concentration, n)
    rates = np.where(chance.random(n) < b, rate, 0.7) + by_address * b
    return pd.DataFrame({"b": b, "p": chance.random(n) < rates})


def test_each_rate_against_everyone_else_is_statsmodels_and_other_attributes_are_plain():
    audit = fairsql.audit(ROWS, **SPEC | {"by": ["race", "sex"]})
    for metric, among in (("selection_rate", "y >= 0"), ("tpr", "y == 1")):
        expected = uncertain.envelope(COMPLETE.query(among), "p_b")
        found = row(audit.disparities, "Black", metric=metric)
        assert found[list(expected)].to_dict() == pytest.approx(expected)
        assert row(audit.groups, "Black")[metric] == pytest.approx(expected["value"])
    plain = fairsql.audit(ROWS, label="y", prediction="p", by="sex").disparities
    own = audit.disparities.query("attribute == 'sex'").reset_index(drop=True)
    proportions = plain[plain["metric"].isin(own["metric"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(own[plain.columns], proportions, check_dtype=False)
    assert row(audit.groups, "(missing)")["n"] == len(ROWS) - len(COMPLETE)
    assert "a probability of race is missing in 75 rows" in " ".join(audit.notes)
    assert row(audit.groups, "Black")[["tp", "fp"]].isna().all()


def test_one_attribute_may_name_its_reference_while_another_does_not():
    attributes = SPEC["attributes"] | {"sex": {"probabilities": {"F": "s"}}}
    spec = SPEC | {"by": ["race", "sex"], "attributes": attributes, "select": "selection_rate"}
    rows = ROWS.assign(s=np.random.default_rng(0).beta(0.3, 0.3, len(ROWS)))
    found = fairsql.audit(rows, **spec, reference={"race": "White"}).disparities
    for name, expected in (
        ("F", uncertain.envelope(rows, "s")),
        ("Asian", uncertain.envelope(COMPLETE, "p_a", "p_w")),
    ):
        assert row(found, name)[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert row(found, "White")["value"] == pytest.approx(row(found, "Black")["reference_value"])


def test_two_probabilities_that_sum_to_one_need_only_one_regressor():
    rows = ROWS.assign(p_w=1 - ROWS["p_b"])
    attributes = {"race": {"probabilities": {"White": "p_w", "Black": "p_b"}}}
    spec = SPEC | {"attributes": attributes, "reference": {"race": "White"}, "select": "tpr"}
    expected = uncertain.envelope(rows.query("y == 1"), "p_b", listed=["p_w", "p_b"])
    found = row(fairsql.audit(rows, **spec).disparities, "Black")
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_a_gap_that_weighting_would_pass_does_not_pass():
    found = fairsql.audit(approved(0.385, concentration=3), **ONE).checks.iloc[0]
    assert found["weighted_ratio"] > 0.85
    assert found["ratio_low"] < 0.55 < found["ratio_high"]
    assert found["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("rate", "verdict"), [(0.385, "fail"), (0.7, "pass"), (0.55, "inconclusive")]
)
def test_every_verdict_and_its_sentence_states_the_assumption(rate, verdict):
    audit = fairsql.audit(approved(rate), **ONE, favourable="positive")
    [found] = audit.checks.to_dict("records")
    assert (found["verdict"], "opposite ways" in found["reason"]) == (verdict, True)
    assert "This assumes that race and what predicts it" in section(audit, "Who is worse off")[0]


def test_the_envelope_misses_a_gap_that_the_address_offsets():
    found = fairsql.audit(approved(0.45, by_address=0.25), **ONE).disparities.iloc[0]
    assert found["ratio_low"] > 0.95


@pytest.mark.parametrize("reference", ["rest", {"race": "w"}], ids=["rest", "named"])
@pytest.mark.parametrize(
    "rates", [[0.7, 0.48, 0.9, 0.35], [0.7, 0.7, 0.1, 0.95]], ids=["gap", "none"]
)
def test_the_rates_of_other_groups_neither_hide_a_gap_nor_make_one(rates, reference):
    rows = uncertain.two_towns(np.random.default_rng(0), 60_000, rates)
    spec = {"by": "race", "attributes": {"race": {"probabilities": [*"wbha"]}}, "prediction": "p"}
    found = row(fairsql.audit(rows, **spec, reference=reference).disparities, "b")
    others = rows.query("race != 1" if reference == "rest" else "race == 0")
    assert found["ratio_low"] < rates[1] / others["rate"].mean() < found["ratio_high"]
    assert found["verdict"] == "inconclusive"


def test_zeros_from_a_failed_join_do_not_pass_a_gap_of_the_only_listed_group():
    chance = np.random.default_rng(0)
    b = chance.beta(0.3, 0.2, 60_000)
    rows = pd.DataFrame({"b": b * (np.arange(len(b)) % 3 == 0)})
    rows["p"] = chance.random(len(b)) < np.where(chance.random(len(b)) < b, 0.51, 0.7)
    found = fairsql.audit(rows, **ONE).checks.iloc[0]
    assert found["ratio_low"] < 0.51 / 0.7 < 0.8 < found["ratio"]
    assert found["verdict"] == "inconclusive"


@pytest.mark.parametrize("n_unsure", [0, 200])
@pytest.mark.parametrize(("rate", "verdict"), [(0.51, "fail"), (0.7, "pass")])
def test_zeros_of_people_whose_group_is_known_leave_the_verdict(rate, verdict, n_unsure):
    chance = np.random.default_rng(0)
    b = np.append(chance.random(n_unsure), chance.random(20_000) < 0.3)
    p = chance.random(len(b)) < np.where(chance.random(len(b)) < b, rate, 0.7)
    assert fairsql.audit(pd.DataFrame({"b": b, "p": p}), **ONE).checks["verdict"][0] == verdict


def test_groups_that_the_probabilities_cannot_tell_apart_do_not_pass():
    rows = approved(0.7).assign(b=lambda r: r["b"] * 0.8, c=lambda r: r["b"] / 4)
    spec = ONE | {"attributes": {"race": {"probabilities": ["b", "c"]}}}
    assert row(fairsql.audit(rows, **spec).checks, "b")["verdict"] == "inconclusive"


def test_a_nightly_check_fails_although_the_two_estimates_lie_far_apart():
    rows = approved(0.1, concentration=2).assign(t=pd.Timestamp("2025-03-01"))
    spec = ONE | {"time": "t", "period": "day", "min_ratio": 0.85}
    found = fairsql.audit(rows, **spec).checks.iloc[0]
    assert found["weighted_ratio"] > 0.65 > 0.2 > found["ratio"]
    assert found["verdict"] == "fail"


@pytest.mark.parametrize("spread", [0, 0.02])
def test_probabilities_that_hardly_vary_are_undefined_and_block(spread):
    rows = approved(0.7).assign(b=lambda r: 0.2 + spread * (r.index % 2))
    audit = fairsql.audit(rows, **ONE)
    assert audit.checks[["verdict", "blocking"]].values.tolist() == [["undefined", True]]
    assert "hardly vary" in audit.checks["reason"][0]
    assert np.isnan(row(audit.groups, "Black")["selection_rate"])


def test_min_share_is_of_the_expected_members():
    found = fairsql.audit(ROWS, **SPEC, select="tpr", min_share=0.25).disparities
    assert found["group_name"].tolist() == ["Black", "White"]


def test_no_events_in_a_few_rows_is_no_pass():
    found = fairsql.audit(approved(0.7, n=60).assign(p=0), **ONE, max_difference=0.05).checks
    assert found["verdict"].tolist() == ["inconclusive"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ((0, -0.1, 0), '"p_b" lies outside 0 to 1 in 1 row, such as "-0.1"'),
        ((0, 1.2, 0), '"p_b" lies outside 0 to 1'),
        ((0, float("inf"), 0), '"p_b" lies outside 0 to 1 in 1 row, such as "[Ii]nf'),
        ((0, 1.2, None), '"p_b" lies outside 0 to 1'),
        ((0.5, 0.4, 0.12), "sum to more than 1 in 1 row, such as to 1.02"),
    ],
)
def test_what_is_no_probability_is_an_error_and_never_passes_in_sql(core_engine, values, message):
    rows = ROWS[:400].copy()
    rows.loc[0, [*RACES.values()]] = values
    rows.loc[1, [*RACES.values()]] = 0.34, 0.34, 0.33
    rows.loc[3, [*RACES.values()]] = 1e-300, float("nan"), 0
    spec = SPEC | {"table": uncertain.loaded(core_engine, rows), "select": "tpr"}
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.audit(core_engine.source, **spec)
    found = core_engine.run(fairsql.to_sql(dialect=core_engine.dialect, **spec))
    assert [each["verdict"] for each in found] == ["undefined"] * 3


def test_percentages_are_read_with_their_sign_and_the_remedy_reads_them_without(tmp_path):
    rows = approved(0.5, n=2000).assign(b=lambda r: (100 * r["b"]).round(1))
    expected = fairsql.audit(rows.assign(b=rows["b"] / 100), **ONE).disparities["ratio"][0]
    rows.assign(b=rows["b"].astype(str) + "%").to_csv(path := tmp_path / "a.csv", index=False)
    assert fairsql.audit(path, **ONE).disparities["ratio"][0] == pytest.approx(expected)
    with pytest.raises(fairsql.FairsqlError, match="If it holds percentages") as error:
        fairsql.audit(rows, **ONE)
    spec = followed(ONE, str(error.value))
    spec["attributes"] = {"race": {"probabilities": {"Black": "b_value"}}}
    assert fairsql.audit(rows, **spec).disparities["ratio"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"select": "f1"}, "f1 is not a proportion"),
        ({"suppress_below": 11}, "one known group"),
        ({"amounts": "w"}, "can't be combined with amounts"),
        ({"unit": "person"}, "can't allow for repeated people"),
        ({"weight": "w", "weight_type": "sampling"}, "can't allow for survey weights"),
        ({"reference": {"race": "white"}}, 'Did you mean "White"'),
        ({"prediction": None, "score": "s"}, "need --prediction or --threshold"),
    ],
)
def test_what_is_not_proven_with_probabilities_is_refused(more, message):
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.audit(ROWS, **SPEC | more)


@pytest.mark.parametrize("column", ["p_b", "p_w"])
def test_a_fail_does_not_end_because_a_probability_becomes_0(column):
    rows, spec = uncertain.nights(), PROBABILITIES | uncertain.NIGHTLY
    rows["p"] *= np.random.default_rng(1).random(len(rows)) > rows["p_b"]
    spec["reference"] = {"race": "White"}
    assert row(fairsql.audit(rows, **spec).checks, "Black")["verdict"] == "fail"
    rows[column] *= rows["t"] < rows["t"].max()
    found = row(fairsql.audit(rows, **spec).checks, "Black")
    assert found[["verdict", "blocking"]].tolist() == ["undefined", True]
    assert np.isnan(found["ratio"])


@pytest.mark.parametrize("listed", [["p_w", "p_b", "p_a"], ["p_b", "p_a"]], ids=["all", "some"])
def test_probabilities_that_are_all_0_are_missing_unless_a_large_group_is_not_listed(listed):
    rows = uncertain.nights()
    rows.loc[::2, listed] = 0
    spec = {"by": "race", "attributes": {"race": {"probabilities": listed}}, "prediction": "p"}
    audit = fairsql.audit(rows, **spec)
    expected = uncertain.envelope(rows[1::2] if "p_w" in listed else rows, "p_b", listed=listed)
    assert row(audit.disparities, "p_b")[list(expected)].to_dict() == pytest.approx(expected)
    assert ("or all of them are 0" in " ".join(audit.notes)) == ("p_w" in listed)


def test_a_probability_that_is_0_in_every_row_blocks_a_check():
    spec = PROBABILITIES | {"prediction": "p", "checks": [{"metric": "selection_rate"}]}
    found = fairsql.audit(uncertain.nights().assign(p_a=0), **spec).checks
    assert found.query("blocking")["group_name"].tolist() == ["Asian"]


def test_the_remedy_for_an_infinite_probability_leaves_its_row_out():
    rows = approved(0.5, n=2000)
    rows.loc[0, "b"] = np.inf
    with pytest.raises(fairsql.FairsqlError, match="If that means missing") as error:
        fairsql.audit(rows, **ONE)
    spec = followed(ONE, str(error.value))
    spec["attributes"] = {"race": {"probabilities": {"Black": "b_value"}}}
    expected = uncertain.envelope(rows[1:], "b")["value"]
    assert fairsql.audit(rows, **spec).disparities["value"][0] == pytest.approx(expected)
