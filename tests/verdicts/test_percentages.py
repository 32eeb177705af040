"""An amount's gap is given and judged as a percentage too."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import both_ways, row

PAY = {"by": "sex", "amounts": {"pay": {"better": "higher"}}, "reference": {"sex": "M"}}


def payroll(women_get, levels=(20_000, 30_000, 70_000), each=2000):
    men = pd.DataFrame({"sex": "M", "pay": np.repeat(levels, each).astype(float)})
    men["grade"] = men["pay"] // 1000
    men["pay"] *= np.tile([0.99, 1.01], len(men) // 2)
    return pd.concat([men, men.assign(sex="F", pay=men["pay"] * women_get)], ignore_index=True)


def of_women(rows, pay=(), **spec):
    return row(fairsql.audit(rows, **PAY | {"amounts": {"pay": dict(pay)}} | spec).disparities, "F")


def test_women_who_earn_8_percent_less_fail(core_engine):
    rows = payroll(0.92)[["sex", "pay"]]
    table = core_engine.load({"sex": "text", "pay": "double"}, rows.to_numpy().tolist())
    for found in both_ways(core_engine, "disparities", **PAY, table=table):
        found = row(found, "F")
        assert abs(found["standardized_difference"]) < 0.2
        assert (found["ratio"], found["verdict"]) == (pytest.approx(0.92), "fail")
        # The delta method: both means have a standard error of 0.54 / sqrt(6,000) of their size.
        half = 1.96 * 0.92 * 0.54 * np.sqrt(2 / 6000)
        assert found["ratio_high"] - found["ratio_low"] == pytest.approx(2 * half, rel=0.02)
    assert "8.0% lower (6.2% to 9.8%)" in fairsql.audit(rows, **PAY).summary()


def test_7_percent_less_in_each_of_eight_grades_fails_under_control():
    rows = payroll(0.93, levels=20_000 * 1.3 ** np.arange(8), each=40)
    found = of_women(rows, control="grade")
    assert (found["ratio"], found["verdict"]) == (pytest.approx(0.93), "fail")
    assert of_women(payroll(0.99, each=40), control="grade")["verdict"] == "pass"


@pytest.mark.parametrize("more", [{"unit": "id"}, {"weight": "w", "weight_type": "sampling"}])
def test_the_percentage_is_judged_under_unit_and_weights(more):
    rows = payroll(0.9).assign(id=lambda r: r.index, w=lambda r: 1 + r.index % 3)
    assert of_women(rows, **more)["verdict"] == "fail"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "verdict"),
    [
        ({"max_difference": "5%"}, "fail"),
        ({"max_difference": "12%"}, "pass"),
        ({"max_difference": 5000}, "pass"),
        ({"min_ratio": 0.8}, "pass"),
        ({"min_ratio": 0.97}, "fail"),
    ],
)
def test_a_limit_that_is_given_replaces_both_defaults(limits, verdict):
    rows = payroll(0.92)
    assert of_women(rows, limits)["verdict"] == verdict
    checks = fairsql.audit(rows, **PAY, checks=[{"metric": "pay"} | limits]).checks
    assert row(checks, "F")["verdict"] == verdict


def test_a_gap_of_3_percent_still_fails_where_it_is_many_deviations():
    assert of_women(payroll(0.97, levels=[50_000]))["verdict"] == "fail"


def test_a_mean_that_may_be_0_or_less_has_no_ratio_and_is_judged_in_deviations():
    rows = payroll(1).assign(pay=lambda r: r["pay"] - 40_000 + 100 * (r["sex"] == "F"))
    found = of_women(rows)
    assert (np.isnan(found["ratio"]), found["verdict"]) == (True, "pass")
    assert of_women(rows, {"max_difference": "5%"})["verdict"] == "undefined"


def test_a_percentage_of_a_negative_mean_is_of_its_size():
    debts = payroll(0.92).assign(pay=lambda r: -r["pay"])
    verdicts = [of_women(debts, {"max_difference": x})["verdict"] for x in ("5%", "12%")]
    assert verdicts == ["fail", "pass"]


@pytest.mark.parametrize(("share", "verdict"), [("5%", "fail"), ("12%", "pass")])
def test_a_regression_s_mean_takes_a_percentage_too(share, verdict):
    rows = payroll(0.92).assign(truth=lambda r: r["pay"] + r.index % 7)
    spec = {"task": "regression", "label": "truth", "prediction": "pay", "by": "sex"}
    check = {"metric": "mean_prediction", "max_difference": share}
    audit = fairsql.audit(rows, **spec, reference={"sex": "M"}, checks=[check])
    assert row(audit.checks, "F")["verdict"] == verdict
    assert row(audit.disparities, "F", metric="mean_prediction")["verdict"] == "fail"


def test_a_percentage_for_a_rate_is_still_percentage_points():
    rows = pd.DataFrame({"g": np.repeat(["a", "b"], 10_000), "p": np.arange(20_000) % 10 == 0})
    rows.loc[10_001:10_200, "p"] = True
    found = fairsql.audit(rows, prediction="p", by="g", max_difference="5%").disparities
    assert row(found, "b")["verdict"] == "pass"
