"""The Current Population Survey of 1985 and the Boston mortgage data, from a file and Postgres.

The figures are from pandas and statsmodels.
"""

import math

import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import row

OF_WAGES = ["education", "experience", "experience_squared", "occupation", "in_union"]
OF_MORTGAGES = ["pirat", "hirat", "lvrat", "chist", "mhist", "phist", "insurance", "selfemp"]


@pytest.fixture(params=["file", "postgres"])
def audit_of(request, postgres):
    def audited(path, **spec):
        if request.param == "file":
            return fairsql.audit(path, **spec)
        rows = pd.read_csv(path)
        kinds = {
            name: {"i": "int", "f": "double"}.get(x.kind, "text") for name, x in rows.dtypes.items()
        }
        table = postgres.load(kinds, rows.itertuples(index=False, name=None))
        return fairsql.audit(postgres.source, table=table, **spec)

    return audited


def standard_error(gap, low, high, p_value):
    """The one with which some degrees of freedom give both this interval and this p-value."""
    errors = ((high - low) / 2 / stats.t.ppf(0.975, df) for df in range(200, 534))
    pairs = zip(errors, range(200, 534), strict=True)
    return min(pairs, key=lambda x: abs(2 * stats.t.sf(abs(gap) / x[0], x[1]) - p_value))[0]


def test_the_wage_gap_in_means_medians_and_after_adjusting(wages, audit_of):
    amounts = {"wage": {}, "logs": {"column": "wage", "log": True}}
    amounts |= {
        "mid": {"column": "wage", "quantile": "median"},
        "p90": {"column": "wage", "quantile": 0.9},
    }
    audit = audit_of(
        wages, by="gender", reference={"gender": "male"}, amounts=amounts, adjust=OF_WAGES
    )
    raw = audit.disparities.query("group_name == 'female'").set_index("metric")
    assert raw.loc[["wage", "mid", "p90"], "value"].tolist() == pytest.approx([7.878857, 6.8, 12.5])
    assert raw.loc[["wage", "mid", "p90"], "reference_value"].tolist() == pytest.approx(
        [9.994913, 8.93, 17.572]
    )
    assert raw.loc["mid", ["ratio", "ratio_low", "ratio_high"]].tolist() == pytest.approx(
        [0.7615, 0.6603, 0.8775], abs=5e-5
    )

    wage, logs = (row(audit.adjusted, "female", metric=name) for name in ("wage", "logs"))
    assert wage[["difference", "raw_difference"]].tolist() == pytest.approx([-1.860110, -2.116056])
    figures = wage[["difference", "difference_low", "difference_high", "p_value"]]
    assert standard_error(*figures) == pytest.approx(0.451280, abs=5e-6)
    assert logs["ratio"] == pytest.approx(0.810438)
    figures = [math.log(logs[name]) for name in ("ratio", "ratio_low", "ratio_high")]
    assert standard_error(*figures, logs["p_value"]) == pytest.approx(0.043137, abs=1e-6)
    parts = audit.drivers.query("metric == 'logs'").set_index("stratum")
    assert list(parts.index) == ["(all)", *OF_WAGES]
    contributions = [-0.231248, 0.000697, 0.059331, -0.038230, -0.017422, -0.025444]
    assert parts["contribution"].tolist() == pytest.approx(contributions, abs=1e-6)
    assert parts.loc["(all)", "within"] == pytest.approx(-0.210181, abs=1e-6)


def test_black_applicants_in_boston_were_denied_more_than_expected(mortgages, audit_of):
    audit = audit_of(
        mortgages,
        prediction="deny",
        by="race",
        attributes={"race": {"column": "afam", "map": {"Black": "yes", "White": "no"}}},
        wording={"people": "applicants", "predicted": "were denied"},
        adjust=OF_MORTGAGES,
    )
    found = row(audit.adjusted, "Black")
    assert found[["value", "expected", "odds_ratio"]].tolist() == pytest.approx(
        [0.283186, 0.194363, 2.065941], abs=1e-6
    )
    margin = math.log(found["odds_ratio_high"] / found["odds_ratio_low"]) / 2
    assert margin / stats.norm.ppf(0.975) == pytest.approx(0.175035, abs=1e-6)
    assert found["ratio_low"] > 1
    told = (
        "Black applicants were denied at 28%, where 19% was expected of White applicants like them"
    )
    assert told in audit.summary()
    assert (
        "The raw gap is +19.1 points, and the adjusted gap +8.9 points. That is more than chance"
        in audit.summary()
    )
