"""init chooses a column only where it is sure, and otherwise lists the candidates."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import fairsql
from tests.support import ROOT, command

pytestmark = pytest.mark.slow

N = 60
SEX, RACE = ["F", "M"] * 30, ["White", "Black", "White"] * 20
YES_NO, PAY = ["Yes", "No", "No", "No"] * 15, [40_000 + 500 * i for i in range(N)]
FRACTIONS = [i / N for i in range(N)]
ROLES = ("task", "label", "prediction", "score", "amounts", "weight", "by", "time")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def guessed(columns):
    """The roles that were chosen, and for each of the others its candidates."""
    pd.DataFrame(columns).to_csv("a.csv", index=False)
    ran = command("init", "a.csv")
    assert ran.code == 0, ran.err
    chosen = {name: value for name, value in yaml.safe_load(ran.out).items() if name in ROLES}
    if "amounts" in chosen:
        chosen["amounts"] = [amount["column"] for amount in chosen["amounts"].values()]
    unsure = dict(re.findall(r"^# (\w+):.*unsure among (.*)", ran.out, re.MULTILINE))
    return chosen, unsure


def audited():
    return fairsql.audit(spec=fairsql.Spec.load("fairness.yml"))


def test_a_payroll_gives_its_attributes_and_its_pay_and_no_label():
    columns = {
        "Sex": SEX,
        "RaceDesc": RACE,
        "HispanicLatino": YES_NO,
        "PerfScore": [1, 2, 3, 4] * 15,
    }
    chosen, _ = guessed(columns | {"PayGrade": [1, 2, 3] * 20, "Salary": [f"${x:,}" for x in PAY]})
    assert chosen == {"amounts": ["Salary"], "by": ["Sex", "RaceDesc", "HispanicLatino"]}
    assert audited().groups["salary"][0] == np.mean(PAY)
    assert command("check", "fairness.yml").code in (0, 1)


def test_the_mortgages_are_compared_by_race_and_not_by_credit_flags():
    if not (path := ROOT.parent / "shared/data/mortgages.csv").exists():
        pytest.skip("the mortgage data is not at ../shared/data/mortgages.csv")
    assert guessed(pd.read_csv(path))[0] == {"prediction": "deny", "by": ["afam"]}


@pytest.mark.parametrize(
    ("classes", "order"), [(["cat", "dog", "fox"], None), (["High", "Low", "Medium"], [1, 2, 0])]
)
def test_observed_and_predicted_classes_give_the_task(classes, order):
    chosen, unsure = guessed({"sex": SEX, "obs": classes * 20, "pred": sorted(classes * 20)})
    assert chosen == {"task": "multiclass", "label": "obs", "prediction": "pred", "by": ["sex"]}
    assert audited().groups["n"][0] == N
    assert fairsql.Spec.load("fairness.yml").classes == (order and tuple(classes[i] for i in order))
    assert unsure.get("classes") == (None if order else "cat, dog, fox")


@pytest.mark.parametrize(
    ("values", "is_attribute"),
    [
        (SEX, True),
        (RACE, True),
        (["1. White", "2. Black or African American", "Other"] * 20, True),
        (["weiblich", "männlich"] * 30, True),
        (["White", "Black", "Red"] * 20, False),
        (["T", "F"] * 30, False),
        (["S", "M", "L"] * 20, False),
    ],
)
def test_a_column_s_values_make_it_an_attribute_whatever_it_is_called(values, is_attribute):
    chosen, unsure = guessed({"v1": values, "approved": YES_NO})
    assert (chosen.get("by"), unsure.get("by")) == (
        (["v1"], None) if is_attribute else (None, "v1")
    )


def test_a_name_or_values_that_only_resemble_an_attribute_s_are_not_chosen():
    others = {"charge_degree": SEX, "white_collar": YES_NO, "vehicle_age": [1, 2, 3] * 20}
    assert guessed(others | {"GenderID": [0, 1] * 30, "sex": SEX})[0] == {"by": ["sex"]}


@pytest.mark.parametrize(
    ("columns", "candidates"),
    [
        ({"x7": YES_NO}, {"prediction": "x7"}),
        ({"insurance_denied": YES_NO}, {"prediction": "insurance_denied"}),
        ({"pred_old": YES_NO, "pred_new": YES_NO}, {"prediction": "pred_old, pred_new"}),
        ({"defaulted": YES_NO}, {"label": "defaulted", "prediction": "defaulted"}),
        ({"income": PAY}, {"amounts": "income"}),
        ({"exam_score": FRACTIONS}, {"score": "exam_score"}),
        ({"prediction": PAY}, {"task": "binary, regression", "prediction": "prediction"}),
        (
            {"applicants": [400, 500] * 30, "hired": [80, 160] * 30},
            {"amounts": "applicants, hired"},
        ),
        ({"cost": PAY, "cost_a_pred": PAY, "cost_pred": PAY, "cost_hat": PAY}, {"label": "cost"}),
    ],
    ids=lambda each: next(iter(each)),
)
def test_where_it_is_unsure_it_chooses_none(columns, candidates):
    chosen, unsure = guessed({"sex": SEX} | columns)
    assert chosen == {"by": ["sex"]}
    assert candidates.items() <= unsure.items()


def test_a_positive_class_that_nothing_points_to_is_not_chosen():
    pets = ["cat", "dog"] * 30
    _, unsure = guessed({"sex": SEX, "label": pets, "prediction": pets})
    assert (unsure["positive"], unsure["predicted_positive"]) == ("cat, dog",) * 2
    assert "Say which are positive" in command("audit", "fairness.yml").err


@pytest.mark.parametrize(
    ("name", "values", "is_chosen"),
    [
        ("sample_weight", PAY, True),
        ("fnlwgt", PAY, True),
        ("weight", [0.5 + x for x in FRACTIONS], True),
        ("weight", [60 + i for i in range(N)], False),
        ("n", list(range(N)), False),
    ],
)
def test_a_weight_is_chosen_only_if_it_can_be_nothing_else(name, values, is_chosen):
    chosen, unsure = guessed({"sex": SEX, "hired": YES_NO, name: values})
    assert (chosen.get("weight"), unsure.get("weight")) == (
        (name, None) if is_chosen else (None, name)
    )


def test_a_cross_table_s_counts_are_its_weight():
    guessed({"sex": [*"FFMM"], "hired": [1, 0, 1, 0], "Freq": [80, 320, 160, 340]})
    assert list(audited().groups["selection_rate"][1:]) == [0.2, 0.32]


def test_pay_beside_a_model_is_not_audited_unasked():
    chosen, unsure = guessed(
        {"sex": SEX, "approved": YES_NO, "salary": PAY, "hire_date": "2020-01-01"}
    )
    assert chosen == {"prediction": "approved", "by": ["sex"]}
    assert (unsure["amounts"], unsure["time"]) == ("salary", "hire_date")


def test_a_reference_with_accents_asks_for_the_file_s_encoding():
    Path("a.csv").write_bytes("sex,hired\nmännlich,1\nmännlich,0\nweiblich,1\n".encode("cp1252"))
    assert "--encoding cp1252" in command("init", "a.csv").err.partition("to do")[2]


def test_the_roles_are_found_among_hundreds_of_columns():
    others = {f"x{i}": FRACTIONS for i in range(250)}
    assert guessed(others | {"v": SEX, "pred": YES_NO})[0] == {"prediction": "pred", "by": ["v"]}


@pytest.mark.parametrize(
    "other",
    [
        {"is_true_positive": YES_NO},
        {"prediction_id": list(range(N))},
        {"pred_time_ms": FRACTIONS},
        {"prediction_correct": YES_NO},
        {"class": [1, 2] * 30},
        {"pay_frequency": ["W", "M"] * 30},
    ],
    ids=lambda other: next(iter(other)),
)
def test_a_column_that_only_mentions_a_role_does_not_get_it(other):
    chosen, _ = guessed({"race": RACE, "y": YES_NO, "pred": YES_NO} | other)
    assert chosen == {"label": "y", "prediction": "pred", "by": ["race"]}


def test_each_column_of_pay_is_an_amount_and_no_pay_year_is():
    columns = {"Salary ($)": PAY, "Salary (€)": PAY, "Pay_Year": [2023, 2024] * 30}
    assert guessed({"sex": SEX} | columns)[0]["amounts"] == ["Salary ($)", "Salary (€)"]


@pytest.mark.parametrize(
    "columns",
    [
        {"decision": ["denied", "approved"] * 30, "outcome": ["default", "repaid"] * 30},
        {"approved": [0, 1] * 30, "defaulted": [1, 0] * 30},
        {"denied": [1, 0] * 30, "repaid": [0, 1] * 30},
    ],
)
def test_the_positive_prediction_is_the_one_that_foretells_the_positive_label(columns):
    guessed({"race": RACE} | columns)
    assert audited().groups["accuracy"][0] == 1
