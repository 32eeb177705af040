"""What task, top and amounts accept, and the advice that leads to them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml

import fairsql
from tests.support import BASIC, command, row, write_spec

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"g": ["a", "b"] * 600, "y": RANDOM.integers(0, 2, 1200), "p": 1})
ROWS["Annual Pay"] = RANDOM.normal(50_000, 1_000, 1200) + 900 * (ROWS["g"] == "b")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"score": "s", "top": 0.03}, "For that share, write 3%"),
        ({"score": "s", "top": "101%"}, "a share such as 3% or a count"),
        ({"score": "s", "top": ["3%", 500]}, "not some of each"),
        ({"score": "s", "top": "3%", "threshold": 0.5}, "top and threshold"),
        ({"top": "3%", "amounts": "x"}, "top needs a score"),
        ({**BASIC, "task": "regression", "score": "s"}, "score is for a yes-or-no decision"),
        ({**BASIC, "classes": ["a", "b"]}, "Give --task multiclass"),
        ({**BASIC, "task": "multiclass", "classes": ["1", "1.0"]}, "is listed twice"),
        ({**BASIC, "task": "multiclass", "select": "under_rate"}, "It needs classes"),
        ({**BASIC, "checks": [{"criterion": "equal_error"}]}, "It needs task: regression"),
        ({**BASIC, "task": "regression", "metrics": {"m": "fp / n"}}, "which a regression lacks"),
        ({**BASIC, "task": "regression", "control": "d", "select": "r2"}, "or a mean"),
        ({"amounts": {"apr": {"among": "selected"}}}, "amounts.apr: it needs a prediction"),
        ({"amounts": {"fpr": {}}}, "uses that name"),
        ({"amounts": {"apr": {"colum": "x"}}}, 'Did you mean "column"'),
        ({"amounts": {"apr": {"sql": "AVG(x)"}}}, "amounts.apr.sql: an aggregate"),
        ({"amounts": "x", "reference": "best"}, "better: higher"),
        ({"amounts": "x", "plain": True}, "can't apply amounts"),
    ],
)
def test_what_can_t_work_is_refused_with_the_way_out(fields, message):
    with pytest.raises(fairsql.FairsqlError, match=re.escape(message)):
        fairsql.to_sql(table="t", **{"by": "g"} | fields)


def test_new_names_stay_free_in_a_spec_that_lacks_their_fields():
    names = ["class", "top", "cut", "label"]
    spec = {"per": names, "metrics": {"mae": "(fp + fn) / n", "equal_error": "fp / n"}}
    audit = fairsql.audit(ROWS.assign(**dict.fromkeys(names, "x")), **BASIC, **spec)
    assert list(audit.groups.columns[:4]) == names
    assert audit.groups["mae"][0] == (ROWS["y"] == 0).mean()


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (np.arange(1200) / 7, "regression"),
        (np.arange(1200) * 100, "regression"),
        (np.arange(1200) % 40 * 100, "regression"),
        (np.resize(["low", "mid", "high"], 1200), "multiclass"),
    ],
)
def test_a_label_of_many_values_is_answered_with_its_task(values, task):
    rows = ROWS.assign(y=values, p=values)
    with pytest.raises(fairsql.FairsqlError, match=f"give --task {task}") as refusal:
        fairsql.audit(rows, **BASIC)
    assert ("--positive" in str(refusal.value)) == (task == "multiclass")
    assert fairsql.audit(rows, **BASIC, task=task).groups["n"][0] == 1200


def test_a_pay_gap_is_a_whole_audit_and_names_who_is_paid_less(tmp_path):
    ROWS.to_csv(tmp_path / "pay.csv", index=False)
    ran = command(
        "audit", tmp_path / "pay.csv", "--by", "g", "--amount", "Annual Pay", "--format", "json"
    )
    tables = json.loads(ran.out)
    assert (tables["notes"], tables["confusion"], tables["by_score"]) == ([], [], [])
    assert tables["groups"][0]["annual_pay"] == pytest.approx(ROWS["Annual Pay"].mean())
    pay = {"column": "Annual Pay", "better": "higher", "max_difference": 500}
    low, high = ROWS.groupby("g")["Annual Pay"].mean()
    assert (
        f'Who is worse off\n- The mean pay is {low:,.0f} for people with g "a", '
        f'against {high:,.0f} for those with g "b": {1 - low / high:.1%} lower'
    ) in fairsql.audit(ROWS, by="g", amounts={"pay": pay}).summary()


def test_each_check_judges_an_amount_by_its_own_limit_and_not_by_that_of_rates(tmp_path):
    ROWS.to_csv(tmp_path / "pay.csv", index=False)
    checks = [{"metric": "annual_pay", "max_difference": most} for most in (500, 2_000)]
    checks.append({"metric": "annual_pay", "max_standardized_difference": 2})
    spec = {"source": "pay.csv", "by": "g", "amounts": ["Annual Pay"], "max_difference": 0.01}
    ran = command("check", write_spec(tmp_path, **spec, checks=checks))
    assert re.findall(r"^annual_pay\w*: (\w+)", ran.out, re.MULTILINE) == ["FAIL", "pass", "pass"]
    assert (ran.code, "annual_pay within 2,000" in ran.out) == (1, True)


def test_an_amount_that_is_missing_is_counted_and_one_that_is_no_number_is_named():
    rows = pd.DataFrame({"g": "a", "p": [1, 1, 1, 0], "apr": ["4", "NA", "5", None]})
    spec = {"by": "g", "prediction": "p", "amounts": {"apr": {"among": "selected"}}}
    audit = fairsql.audit(rows, **spec, metrics={"monthly": "apr / 12"})
    assert list(row(audit.groups, "a")[["apr", "monthly"]]) == [4.5, 0.375]
    assert "infinite in 1 row of those that are selected" in audit.notes[0]
    with pytest.raises(
        fairsql.FairsqlError, match=r'amounts.apr: column "apr" is not a number.*--missing .#DIV'
    ):
        fairsql.audit(rows.replace("NA", "#DIV/0!"), **spec)
    assert (
        fairsql.audit(rows.replace("NA", "#DIV/0!"), **spec, missing="#DIV/0!").groups["apr"][0]
        == 4.5
    )


def test_the_advice_for_an_amount_of_true_and_false_works(tmp_path):
    values, mean = ["True", "False", "True"], 2 / 3
    pd.DataFrame({"g": "a", "Net Pay": values}).to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(fairsql.FairsqlError) as refusal:
        fairsql.audit(path, by="g", amounts="Net Pay")
    advice = yaml.safe_load(str(refusal.value).partition(", write ")[2])
    assert fairsql.audit(path, by="g", **advice).groups["net_pay"][0] == pytest.approx(mean)


def test_the_advice_on_regression_asks_for_a_column_where_the_spec_has_no_score(tmp_path):
    path = tmp_path / "costs.csv"
    path.write_text("sex,need,cost\nF,1.5,10\nM,2.5,20\n")
    with pytest.raises(fairsql.FairsqlError, match="give --task regression --prediction COLUMN"):
        fairsql.audit(str(path), label="need", by=["sex"], amounts={"cost": {"column": "cost"}})
