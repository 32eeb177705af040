"""Which gaps the summary tells, what it says held, and when it may sound like an all-clear."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import BASIC, GYP, LENDING, command, confusion, row, write_spec
from tests.support.compas import BLACK, SPEC, WHITE
from tests.support.pages import (
    COMPAS_AFTER_INIT,
    HEALTH,
    ORDERED,
    TWO_MODELS,
    section,
    triaged,
    two_models,
)

WORSE = "Who is worse off"
FPR = BASIC | {"favourable": "negative", "select": "fpr"}


def frame(rows):
    return pd.DataFrame(rows, columns=list(GYP))


def test_a_gap_that_also_fails_a_check_is_told_once(compas):
    [told] = section(fairsql.audit(compas, **COMPAS_AFTER_INIT), WORSE)
    assert told.startswith(f"45% of {BLACK} defendants")


def test_compas_has_one_finding_and_then_what_held(compas):
    audit = fairsql.audit(compas, **SPEC, reference={"race": WHITE})
    told, others = section(audit, WORSE)
    assert f"28% of {BLACK} defendants who reoffended were not rated high risk, against 48%" in told
    assert others.startswith(f"There are further gaps for {WHITE} against race = Other")
    assert "Native American against Caucasian (mean score of positive rows, on only 10" in others
    assert section(audit, "What held")[0] == (
        f"63% of {BLACK} defendants who were rated high risk reoffended, against 59% of {WHITE} "
        "ones. That is within the tolerance."
    )


def test_a_rate_whose_complement_differs_is_not_said_to_hold():
    # The accuracy is 90% against 80%, which passes, while the errors double.
    rows = confusion("Urban", 4500, 500, 4500, 500) + confusion("Rural", 1800, 600, 1400, 200)
    audit = fairsql.audit(frame(rows), **FPR | {"select": ["fpr", "accuracy", "tpr"]})
    assert row(audit.disparities, "Rural", metric="accuracy")["verdict"] == "pass"
    [held] = section(audit, "What held")
    assert held.startswith("90% of Rural people who were truly positive were predicted positive")


@pytest.mark.slow
def test_at_the_same_score_black_patients_are_sicker(health):
    audit = fairsql.audit(health, **HEALTH)
    first, second = section(audit, WORSE)
    # The means are 6.9462 and 5.1054 in pandas.
    assert first.startswith(
        "At the same score, Black patients have more conditions than White ones. Among those who "
        "were chosen, the mean is 6.95, against 5.11"
    )
    assert "Black patients are held to a higher bar, and are worse off" in first
    assert "the mean conditions is 2.072 for Black patients, against 1.264 for White" in second
    assert "Worse for them" not in audit.summary()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "blames_white"),
    [({"suppress_below": 11}, False), ({"amounts": {"conditions": {"better": "higher"}}}, True)],
)
def test_being_chosen_less_is_no_harm_while_the_others_may_need_it_more(
    health, fields, blames_white
):
    said = fairsql.audit(health, **HEALTH | fields).summary()
    assert ("2.7% of White patients were chosen" in said) == blames_white
    assert ("does not show who is worse off" in said) != blames_white


def needs(shortfall):
    """Rural people have more need, and their scores understate it by so much."""
    random = np.random.default_rng(141)
    is_rural = random.random(20_000) < 0.3
    need = random.normal(10 + is_rural, 1)
    score = need - shortfall * is_rural + random.normal(0, 0.1, len(need))
    return pd.DataFrame({"g": np.where(is_rural, "Rural", "Urban"), "need": need, "s": score})


@pytest.mark.parametrize("scale", [{}, {"score_range": [0, 20]}])
@pytest.mark.parametrize("shortfall", [0, 0.7])
def test_a_gap_at_equal_scores_is_told_only_if_the_scores_miss_the_amount(shortfall, scale):
    spec = {"by": "g", "score": "s", "threshold": 11, "favourable": "positive", "amounts": "need"}
    audit = fairsql.audit(needs(shortfall), **spec, **scale, select=["selection_rate", "need"])
    assert ("At the same score, Rural people have more need" in audit.summary()) == bool(shortfall)


def test_an_audit_too_large_to_compare_at_equal_scores_says_so(monkeypatch):
    spec = {"by": "g", "score": "s", "threshold": 11, "amounts": "need", "select": "need"}
    caution = "too many to compare the amounts at equal scores"
    assert caution not in fairsql.audit(needs(0.7), **spec).to_markdown()
    monkeypatch.setattr("fairsql.export.equal_scores._MOST_ROWS", 1)
    audit = fairsql.audit(needs(0.7), **spec)
    assert caution in audit.to_markdown()
    assert "audit fewer attributes or slices at a time" in audit.summary()


def test_a_gap_at_equal_scores_is_not_told_again_for_parts_of_the_group():
    rows = needs(0.7).assign(half=lambda rows: np.where(rows.index % 2, "odd", "even"))
    spec = {"score": "s", "threshold": 11, "favourable": "positive", "amounts": "need"}
    said = fairsql.audit(rows, by=["g", "half"], intersections=2, **spec, select="need").summary()
    assert said.count("At the same score") == 1


def test_a_finding_on_selection_gives_the_base_rates_though_they_are_not_selected():
    rows = confusion("Urban", 400, 100, 1400, 100) + confusion("Rural", 400, 100, 400, 100)
    [told] = section(fairsql.audit(frame(rows), **FPR | {"select": "selection_rate"}), WORSE)
    assert "For comparison, 50% of Rural people were truly positive, against 25% of Urban" in told


@pytest.mark.parametrize("threshold", [0.5, [0.4, 0.6]])
def test_labels_that_are_missing_and_not_needed_do_not_stop_a_summary(threshold):
    rows = pd.read_csv(LENDING.with_suffix(".csv"))
    rows["defaulted"] = rows["defaulted"].where(rows.index % 5 > 0)
    spec = {"label": "defaulted", "score": "risk", "by": "sex", "select": "selection_rate"}
    assert "of Female people" in fairsql.audit(rows, **spec, threshold=threshold).summary()


@pytest.mark.parametrize(
    ("favourable", "first"),
    [
        ("higher", "Rural people were predicted below their true class"),
        ("lower", "Rural people were predicted above their true class"),
    ],
)
def test_ordered_classes_lead_with_the_error_that_harms(favourable, first):
    audit = fairsql.audit(triaged(too_low=60, too_high=80), **ORDERED, favourable=favourable)
    told = section(audit, WORSE)
    assert first in told[0]
    assert "Worse for them" in told[0]
    assert not [item for item in told if "who were truly" in item]
    under = row(audit.disparities, "Rural", metric="under_rate")["direction"]
    assert under == {"higher": "adverse", "lower": "favourable"}[favourable]


def test_an_end_is_asked_for_where_it_would_give_a_side_and_refused_elsewhere():
    rows = triaged(too_low=60, too_high=20)
    assert "--favourable higher" in fairsql.audit(rows, **ORDERED, select="under_rate").summary()
    with pytest.raises(fairsql.FairsqlError, match="List them in classes"):
        fairsql.audit(rows, **ORDERED | {"classes": None}, favourable="higher")
    with pytest.raises(fairsql.FairsqlError, match="--favourable positive"):
        fairsql.audit(frame(confusion("a", 1)), **BASIC, favourable="lower")


def test_a_regression_that_runs_low_for_a_group_is_worse_for_it_where_higher_is_good():
    rows = pd.DataFrame({"g": ["Urban", "Urban", "Rural"] * 300, "y": np.arange(900) % 20})
    rows["p"] = rows["y"] + np.arange(900) % 2 - 4 * (rows["g"] == "Rural")
    spec = BASIC | {"task": "regression", "select": "mean_error", "favourable": "higher"}
    assert row(fairsql.audit(rows, **spec).disparities, "Rural")["direction"] == "adverse"


def crossed(false_positives, sizes=lambda *_: 1000, reference=None):
    """Every combination of three attributes, with so many false positives in 1,000."""
    rows = []
    for values in itertools.product(["Female", "Male"], ["Black", "White"], ["young", "old"]):
        n = sizes(*values)
        fp = false_positives(*values) * n // 1000
        rows += [(*values, 0, 1)] * fp + [(*values, 0, 0)] * (n - fp)
    rows = pd.DataFrame(rows, columns=["sex", "race", "age", "y", "p"])
    spec = FPR | {"by": ["sex", "race", "age"], "intersections": 3}
    reference = reference or {"sex": "Male", "race": "White", "age": "old"}
    return section(fairsql.audit(rows, **spec, reference=reference), WORSE)


def test_the_groups_around_a_harmed_intersection_are_not_further_findings():
    [told] = crossed(lambda sex, race, _: 400 if (sex, race) == ("Female", "Black") else 100)
    assert told.startswith("40% of Female & Black people")
    assert re.search("accounts for the gaps of (Black, Female|Female, Black)", told)


def test_a_group_that_only_overlaps_with_the_harmed_one_is_not_a_finding():
    def sizes(_, race, age):
        return 4000 if (race == "Black") == (age == "young") else 1000

    [told] = crossed(lambda _, race, age: 300 if race == "Black" else 100, sizes)
    assert told.startswith("30% of Black people")
    assert "accounts for the gaps of young" in told


def test_against_the_rest_the_harmed_group_is_named_and_not_everyone_else():
    def sizes(sex, *_):
        return 1000 if sex == "Female" else 3000

    [told] = crossed(lambda sex, *_: 300 if sex == "Female" else 100, sizes, "rest")
    assert told.startswith("30% of Female people")


def test_two_gaps_that_each_stand_alone_are_both_told():
    told = crossed(lambda sex, race, _: 100 + 150 * (race == "Black") + 100 * (sex == "Female"))
    assert [item.split()[2] for item in told[:2]] == ["Black", "Female"]


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("yes", "no")])
def test_a_value_that_says_nothing_alone_comes_with_its_attribute(yes, no, tmp_path):
    rows = confusion(no, 800, 400, 1600, 200) + confusion(yes, 400, 400, 600, 100)
    pd.DataFrame(rows, columns=["veteran", "y", "p"]).to_csv(tmp_path / "t.csv", index=False)
    fields = FPR | {"by": ["veteran"], "checks": [{"metric": "fpr"}]}
    spec = write_spec(tmp_path, source="t.csv", **fields)
    out = " ".join(command("audit", spec).out.split())
    assert f"worse for veteran = {yes}" in out
    assert f"FAIL (blocks), for veteran = {yes}" in out
    assert f"veteran = {yes} " in command("audit", spec, "--result", "disparities").out


def test_the_terminal_s_table_of_groups_has_every_selected_metric(tmp_path):
    frame(confusion("a", 30, 10, 40, 20) + confusion("b", 1, 1, 1, 1)).to_csv(tmp_path / "t.csv")
    spec = write_spec(tmp_path, source="t.csv", **BASIC)
    out = command("audit", spec, "--select", "f1,npv", "--result", "groups").out
    header, _, first, *_ = (line.split() for line in out.splitlines())
    assert (header[-2:], first[-2:]) == (["f1", "npv"], ["0.667", "0.667"])


@pytest.mark.slow
@pytest.mark.parametrize("select", [{}, {"select": "fpr"}])
def test_no_choice_passes_while_a_small_group_fails(select):
    audit = fairsql.audit(two_models(), **TWO_MODELS, **select)
    assert set(audit.frontier["verdict"]) == {"fail"}
    assert set(audit.frontier["group_name"]) == {"Island"}
    assert "No real choice is shown to pass" in section(audit, "Which model and threshold")[1]


@pytest.mark.parametrize("given", [{}, {"min_share": "2%"}])
def test_a_choice_that_leaves_a_small_group_undecided_is_no_plain_pass(given):
    rows = confusion("Urban", 4000, 2000, 8000, 1000) + confusion("Rural", 4000, 2000, 8000, 1000)
    rows = frame(rows + confusion("Island", 10, 9, 21, 2)).eval("s = 0.3 + 0.4 * p")
    spec = {"label": "y", "score": "s", "threshold": [0.4, 0.5], "by": "g", "select": "fpr"}
    best, left_out, *_ = section(fairsql.audit(rows, **spec, **given), "Which threshold")
    assert "It passes for the larger groups" in best
    assert left_out.endswith(": Island.")


def test_nothing_is_said_to_be_clear_where_nothing_could_be_judged(tmp_path):
    # The base rates can be compared, and the first model has a prediction for only one group.
    rows = frame(confusion("Urban", 80, 40, 160, 20) + confusion("Rural", 40, 20, 80, 10))
    rows["old"] = rows["p"].where(rows["g"] == "Urban")
    rows.to_csv(tmp_path / "t.csv", index=False)
    spec = {"label": "y", "by": "g", "favourable": "negative"}
    alone = fairsql.audit(rows, **spec, prediction="old")
    assert section(alone, WORSE)[0].startswith("Nothing could be judged.")
    assert "Nothing could be judged." in alone.to_markdown()
    assert "What held" not in alone.summary()
    both = fairsql.audit(
        rows, **spec, models={"a": {"prediction": "old"}, "b": {"prediction": "p"}}
    )
    assert "Nothing could be judged in a." in " ".join(section(both, "From a to b"))
    path = write_spec(tmp_path, source="t.csv", **spec, prediction="old")
    for form in ("table", "markdown"):
        ran = command("audit", path, "--result", "findings", "--format", form)
        assert "Nothing could be judged." in ran.out


@pytest.mark.parametrize(
    ("size", "small", "said"),
    [
        (100, 0, "is shown to lie beyond the tolerance: every comparison lies within it."),
        (1, 0, "None is shown to lie within it either: the rows are too few to tell."),
        (100, 1, "beyond the tolerance. The smallest groups were not judged."),
        (100, 50, "beyond the tolerance. Those whose group is not known were not compared."),
    ],
)
def test_an_all_clear_needs_every_comparison_to_pass(size, small, said):
    rows = [r for g in "ab" for r in confusion(g, *(size * n for n in (8, 10, 10, 2)))]
    rows += confusion("c", *[5 * small] * 4)
    [told] = section(
        fairsql.audit(frame(rows), **FPR, min_share="2%", unknown="c" if small > 1 else None), WORSE
    )
    assert told.endswith(said)
