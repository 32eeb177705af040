"""An audit's display and charts."""

import pickle
from html import unescape

import altair as alt
import numpy as np
import pandas as pd
import pytest
import vl_convert
from sklearn.metrics import roc_curve

import fairsql
from tests.support import BASIC, LENDING, ROOT, confusion

LOANS = pd.read_csv(ROOT / "fixtures/lending.csv")
WOMEN = LOANS[LOANS.sex == "Female"]
CHARTS = ["rates", "ratios", "calibration", "scores", "thresholds", "roc", "trend", "tradeoffs"]


@pytest.fixture(scope="module")
def audit():
    return fairsql.audit(spec=fairsql.Spec.load(LENDING), time="scored_on", period="quarter")


def drawn(audit, chart, title, group, field):
    """The values that one panel plots for a group."""
    spec = audit.chart(chart).to_dict(validate=False)
    panel = next(p for p in spec["concat"] if p["title"]["text"] == title)
    data = panel["layer"][-1].get("data") or panel["data"]
    rows = data.get("values") or spec["datasets"][data["name"]]
    return [row[field] for row in rows if row["group"] == group]


@pytest.mark.slow
@pytest.mark.parametrize("name", CHARTS)
def test_each_chart_is_valid_altair_that_renders(audit, name):
    chart = audit.chart(name)
    assert isinstance(chart, alt.ConcatChart)
    assert ">&lt; 30</text>" in vl_convert.vegalite_to_svg(chart.to_dict(validate=True))


def test_the_roc_curve_runs_through_points_of_scikit_learns(audit):
    fpr, tpr = (drawn(audit, "roc", "ROC curve by sex", "Female", axis) for axis in "xy")
    exact = roc_curve(WOMEN.defaulted, WOMEN.risk, drop_intermediate=False)[:2]
    points = {(round(x, 9), round(y, 9)) for x, y in zip(fpr, tpr, strict=True)}
    assert len(points) == 11
    assert points <= {(round(x, 9), round(y, 9)) for x, y in zip(*exact, strict=True)}


def test_the_distribution_is_numpys_histogram(audit):
    counts, _ = np.histogram(WOMEN.risk, [i / 10 for i in range(11)])
    shares = drawn(audit, "scores", "score distribution by sex", "Female", "y")
    assert shares == pytest.approx(counts / len(WOMEN))


def test_the_trend_is_each_period_by_itself(audit):
    quarters = WOMEN.groupby(pd.to_datetime(WOMEN.scored_on).dt.quarter).declined.mean()
    trend = drawn(audit, "trend", "selection rate by sex", "Female", "y")
    assert trend == pytest.approx(quarters.tolist())


def test_a_slice_at_the_middle_threshold_of_a_far_scale_has_its_own_interval():
    rows = LOANS.assign(points=5000 + 1000 * LOANS.risk)
    spec = {"score": "points", "by": "sex", "per": "model_version"}
    swept = fairsql.audit(rows, threshold=[5200, 5500, 5800], **spec)
    largest = rows.model_version.mode()[0]
    own = rows[(rows.model_version == largest) & (rows.sex == "Female")].points
    lows = [
        row["low"]
        for rows in swept.chart("rates").to_dict(validate=False)["datasets"].values()
        for row in rows
        if row["group"] == "Female" and row["value"] == pytest.approx(own.mean())
    ]
    assert lows == [pytest.approx(own.mean() - 1.96 * own.sem(), abs=0.01)]


def test_a_chart_that_cannot_be_drawn_says_why():
    plain = fairsql.audit(LOANS, prediction="declined", by="sex")
    with pytest.raises(fairsql.FairsqlError, match="needs time and period"):
        plain.chart("trend")
    with pytest.raises(fairsql.FairsqlError, match='Did you mean "ratios"'):
        plain.chart("ratio")


def test_the_display_is_a_short_summary(audit):
    shown = pickle.loads(pickle.dumps(audit))._repr_html_()
    assert "Audit of lending.csv: 12,000 rows" in shown
    assert "equalized_odds_by_sex: FAIL (blocks)" in shown
    assert len(shown) < 6000


def test_a_name_stays_text_in_the_display_and_in_a_charts_script():
    name = "</script><i>x"
    rows = confusion(name, 40, 40, 5, 5) + confusion("b", 5, 5, 50, 50)
    audit = fairsql.audit(pd.DataFrame(rows, columns=["g", "y", "p"]), **BASIC)
    assert name not in audit._repr_html_()
    assert name in unescape(audit._repr_html_())
    assert "</script><i>" not in audit.chart("rates").to_html()


def test_a_gap_against_a_rate_of_0_is_drawn_at_the_edge():
    rows = confusion("a", tp=40, fp=60, tn=5) + confusion("b", fn=100, tn=100)
    audit = fairsql.audit(pd.DataFrame(rows, columns=["g", "y", "p"]), **BASIC)
    assert drawn(audit, "ratios", "false positive rate (ratio) by g", "a", "note") == ["✕ ∞"]


def test_one_group_is_not_shown_as_having_no_gap():
    alone = fairsql.audit(WOMEN, label="defaulted", prediction="declined", by="sex")
    assert "No group could be compared" in alone._repr_html_()


@pytest.mark.parametrize("name", ["rates", "ratios", "thresholds", "trend"])
def test_a_chart_takes_a_metric(audit, name):
    panels = audit.chart(name, "npv").to_dict(validate=False)["concat"]
    assert {panel["title"]["text"][:25] for panel in panels} == {"negative predictive value"}


@pytest.mark.parametrize(
    ("name", "metric", "said"),
    [("rates", "fprr", 'Did you mean "fpr"'), ("roc", "fpr", "These do")],
)
def test_a_metric_that_cannot_be_charted_is_refused(audit, name, metric, said):
    with pytest.raises(fairsql.FairsqlError, match=said):
        audit.chart(name, metric)


def test_a_rate_is_charted_across_thresholds_when_none_is_given():
    scored = fairsql.audit(LOANS, label="defaulted", score="risk", by="sex")
    [panel] = scored.chart("thresholds", "fnr").to_dict(validate=False)["concat"]
    assert panel["title"]["text"] == "false negative rate by sex"
