"""What a check, the summary and the pages make of adjusted gaps."""

import json
import pickle

import pandas as pd
import pytest

import fairsql
from tests.support import command, row, write_spec
from tests.support.regression import SPEC, applicants

PAY = SPEC | {"amounts": {"pay": {"better": "higher"}}, "checks": [{"metric": "pay"}]}


@pytest.fixture(scope="module")
def explained():
    """Groups b and c earn much less than a, and their incomes account for all of that."""
    rows = applicants(0, 6000, effect=0).query("g == 'a' or income < 50")
    return rows.eval("pay = 10 + income + pay / 10")


@pytest.fixture(scope="module")
def masked():
    """Group b earns as much as a, although its higher income should earn it a fifth more."""
    rows = applicants(1, 4000, effect=0).query("g != 'c'").assign(pay=lambda r: r["pay"] / 20)
    return rows.eval("income = income + 12 * (g == 'b')").eval(
        "pay = pay + income - 8 * (g == 'b')"
    )


def test_a_check_passes_a_raw_gap_that_the_covariates_account_for(explained):
    audit = fairsql.audit(explained, **PAY)
    assert row(audit.disparities, "b")["verdict"] == "fail"
    check, adjusted = row(audit.checks, "b"), row(audit.adjusted, "b")
    columns = ["value", "reference_value", "expected", "ratio", "ratio_low", "verdict"]
    assert check[columns].tolist() == adjusted[columns].tolist()
    assert (check["verdict"], audit.passed) == ("pass", True)
    assert "Who is worse off, before adjusting" in audit.summary()


def test_a_gap_that_only_adjusting_shows_blocks_and_is_told_first(masked, tmp_path):
    masked.to_csv(tmp_path / "rows.csv", index=False)
    spec = write_spec(tmp_path, source="rows.csv", **PAY)
    ran = command("check", spec)
    assert ran.code == 1
    assert "; adjusted for income, tier, debt;" in " ".join(ran.out.split())
    assert "For the adjusted ones" in command("audit", spec, "--result", "findings").out
    assert 'was expected of people with g "a" like them' in " ".join(ran.out.split())
    assert (
        json.loads(command("audit", spec, "--format", "json").out)["adjusted"][1]["verdict"]
        == "fail"
    )
    memo = fairsql.audit(spec=fairsql.Spec.load(spec)).to_markdown()
    headings = [line for line in memo.splitlines() if line.startswith("## ")]
    assert headings[:2] == [
        "## Adjusted for income, tier and debt",
        "## Largest proven gaps, before adjusting",
    ]
    for words in (
        "That is beyond the tolerance",
        "shows no cause",
        "The figures, before adjusting",
    ):
        assert words in memo


def test_a_check_of_another_metric_stays_raw_and_an_audit_can_be_pickled():
    rows = applicants(2).assign(y=lambda r: r["debt"] % 2)
    spec = SPEC | {"label": "y", "prediction": "p", "expect": {"min_rows": 10}}
    audit = fairsql.audit(
        rows, **spec, checks=[{"metric": "fpr"}, {"criterion": "demographic_parity"}]
    )
    audit = pickle.loads(pickle.dumps(audit))
    fpr, rate = (row(audit.checks, "b", metric=name) for name in ("fpr", "selection_rate"))
    assert pd.isna(fpr["expected"])
    assert fpr["ratio_low"] == row(audit.disparities, "b", metric="fpr")["ratio_low"]
    assert rate["ratio_low"] == row(audit.adjusted, "b")["ratio_low"]
    assert row(audit.checks, check_name="min_rows")["verdict"] == "pass"


@pytest.mark.slow
def test_the_report_draws_each_covariate_s_part(masked, tmp_path):
    rows = masked.rename(columns={"debt": "<b>debt"})
    audit = fairsql.audit(rows, **PAY | {"adjust": ["income", "<b>debt"], "per": "site"})
    [bars, *_] = audit.chart("drivers").to_dict()["datasets"].values()
    parts = audit.drivers.query("site == 'north' or site == 'south'").groupby("stratum")[
        "contribution"
    ]
    drawn = {each["group"]: each["value"] for each in bars}
    assert list(drawn) == ["raw gap", "income", "<b>debt", "adjusted gap"]
    assert drawn["income"] in parts.get_group("income").tolist()
    audit.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert 'id="drivers-2"' in page
    assert 'id="adjusted-1"' in page
    assert "<b>debt" not in page
