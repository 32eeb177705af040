"""A new metric is one declaration, whether it is of the counts or of the scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sklearn

import fairsql
from fairsql.metrics import METRICS, Interval, Metric
from fairsql.metrics.catalog import of_counts
from fairsql.metrics.metric import NON_NEGATIVE, mean_of
from tests.support import command, row, write_spec
from tests.support.synthetic import SCORED, random_table

# scikit-learn clips a probability to the machine's epsilon, so that a sure mistake is finite.
LOG_LOSS = mean_of(
    "log_loss",
    "log loss",
    {
        "positive": "-ln(greatest(probability, 2.220446049250313e-16))",
        "negative": "-ln(greatest(1 - probability, 2.220446049250313e-16))",
    },
    "The mean surprise at the label.",
    "no rows with both a label and a score",
    bounds=NON_NEGATIVE,
    is_default=False,
)
COLUMNS = {"g": "text", "y": "int", "s": "double"}


@pytest.fixture
def declare(monkeypatch):
    return lambda metric: monkeypatch.setitem(METRICS, metric.name, metric)


@pytest.fixture(scope="module")
def table():
    """Scores are backward in group b, and a few are exactly 0 or 1."""
    rows = random_table(3, size=2000)
    rows.loc[rows["g"] == "b", "s"] = 1 - rows["s"]
    rows.loc[:3, "s"] = [0.0, 1.0, 0.0, 1.0]
    return rows[list(COLUMNS)]


def test_log_loss_gets_scikit_learn_s_value_an_interval_and_a_verdict(engine, declare, table):
    declare(LOG_LOSS)
    name = engine.load(COLUMNS, [*table.itertuples(index=False), ("a", None, 0.5), ("a", 1, None)])
    spec = SCORED | {"table": name, "select": "log_loss", "reference": {"g": "c"}}
    answers = [pd.DataFrame(engine.run(fairsql.to_sql(dialect=engine.dialect, **spec)))]
    answers += [fairsql.audit(engine.source, **spec).disparities] if engine.source else []
    for found in answers:
        for group, rows in table.groupby("g"):
            own = row(found, group)
            assert own["value"] == pytest.approx(sklearn.log_loss(rows["y"], rows["s"]))
            losses = -np.log(
                np.where(rows["y"], rows["s"], 1 - rows["s"]).clip(2.220446049250313e-16)
            )
            interval = stats.ttest_1samp(losses, 0).confidence_interval()
            assert (own["low"], own["high"]) == pytest.approx(interval)
        assert [row(found, group)["verdict"] for group in "bc"] == ["fail", "reference"]


def test_a_new_mean_takes_weights_a_scale_and_a_place_in_formulas(declare, table):
    terms = {"positive": "1 - probability", "negative": "probability"}
    declare(mean_of("mae", "mean absolute error", terms, "The miss.", "no scores", bounds=(0, 1)))
    rows = table.assign(w=1 + table.index % 3, s=300 + 550 * table["s"])
    spec = SCORED | {"threshold": 600, "weight": "w", "weight_type": "sampling"}
    spec |= {"metrics": {"twice": "2 * mae"}, "select": ["mae", "twice"]}
    total = fairsql.audit(rows, **spec, score_range=[300, 850]).groups.iloc[0]
    expected = sklearn.mean_absolute_error(table["y"], table["s"], sample_weight=rows["w"])
    assert (total["mae"], total["twice"]) == pytest.approx((expected, 2 * expected))
    off_scale = fairsql.audit(rows, **spec).disparities
    assert set(off_scale["verdict"]) == {"undefined"}
    assert off_scale["value"].isna().all()


def test_a_metric_that_is_no_default_is_computed_only_when_it_is_named(declare, table):
    before = fairsql.audit(table, **SCORED).groups
    declare(LOG_LOSS)
    pd.testing.assert_frame_equal(fairsql.audit(table, **SCORED).groups, before)
    assert not fairsql.audit(table, **SCORED, checks=[{"metric": "log_loss"}]).passed
    declare(replace(LOG_LOSS, is_default=True))
    assert "log_loss" in fairsql.audit(table, **SCORED).groups


def test_a_ratio_of_rates_gets_an_interval_around_its_value(declare, table):
    declare(of_counts("lift", "likelihood ratio", "tpr / fpr", "Its odds.", "no fp", ""))
    lift = row(fairsql.audit(table, **SCORED, select="lift").disparities, "c")
    rows = table[table["g"] == "c"]
    expected, _ = sklearn.class_likelihood_ratios(rows["y"], rows["s"] >= 0.5)
    assert lift["value"] == pytest.approx(expected)
    assert 1 < 0.7 * expected < lift["low"] < expected < lift["high"] < 1.4 * expected


def test_a_mean_must_say_what_it_is_the_mean_of():
    with pytest.raises(ValueError, match="mean_of"):
        Metric("mae", "mae", "mean of abs(score - label)", "", "", "", Interval.MEAN, frozenset())
    with pytest.raises(ValueError, match="score or probability alone"):
        mean_of("mae", "mae", {"all": "abs(score - label)"}, "", "")


def test_a_stored_tally_refuses_a_metric_that_needs_more(duck, declare, table, tmp_path):
    declare(LOG_LOSS)
    name = duck.load(COLUMNS, list(table.itertuples(index=False)))
    spec = write_spec(tmp_path, source=duck.source, table=name, **SCORED)
    assert command("materialize", spec, "--into", name).code == 0
    for arguments in (["materialize", "--into"], ["audit", "--stored"]):
        ran = command(*arguments, name, spec, "--select", "log_loss")
        assert (ran.code, "from the predictions with fairsql audit" in ran.err) == (2, True)
    assert command("audit", spec, "--select", "log_loss").code == 0
