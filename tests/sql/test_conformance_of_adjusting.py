"""Adjusted gaps, quantiles and geometric means give the rows' own figures on every engine."""

import io

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests import support
from tests.support import regression
from tests.support.amounts import mean_with_interval, numbers, table_in
from tests.support.oracle import assert_matches


def test_quantiles_and_geometric_means_are_numpy_s(engine):
    rows = numbers().assign(loss=lambda r: r["stars"] * r["tier"] - 10)
    chosen = rows[rows["s"] >= 0.5].dropna(subset="pay")
    expected = []
    for group, own in rows.groupby("g"):
        logs = mean_with_interval(np.log(own["cost"].dropna()))
        losses = np.sort(own["loss"].dropna())
        k = int((len(losses) + 1) / 2 - 1.959964 * len(losses) ** 0.5 / 2)
        figures = {
            "cost": {name: np.exp(value) for name, value in logs.items()},
            "loss": {"value": np.median(losses), "low": losses[k - 1], "high": losses[-k]},
        }
        expected += [{"group_name": group, "metric": name, **x} for name, x in figures.items()]
    amounts = {"cost": {"log": True}, "pay": {"quantile": 0.75, "among": "selected"}}
    amounts["loss"] = {"sql": "stars * tier - 10", "quantile": "median"}
    spec = {"table": table_in(engine), "by": "g", "score": "s", "threshold": 0.5}
    spec |= {"amounts": amounts, "select": [*amounts]}
    for found in support.both_ways(engine, "disparities", **spec):
        assert_matches(found[found["metric"] != "pay"], pd.DataFrame(expected), 1e-7)
        upper = found[found["metric"] == "pay"].set_index("group_name")["value"].astype(float)
        assert upper.to_dict() == pytest.approx(
            chosen.groupby("g")["pay"].quantile(0.75).to_dict(), rel=1e-3
        )


def loaded(engine):
    rows = regression.applicants(0).astype({"income": object, "tier": object})
    rows.loc[::50, "income"], rows.loc[1::60, "tier"] = None, None
    table = engine.load(regression.COLUMNS, rows.itertuples(index=False, name=None))
    return table, rows.dropna().astype({"income": float})


def assert_as_statsmodels(found, rows):
    found, repeated = pd.DataFrame(found), rows.loc[rows.index.repeat(rows["w"])]
    for site, own in repeated.groupby("site"):
        pay, chosen = regression.least_squares(own), regression.logistic(own)
        ours = [support.row(found, "b", site=site, metric=m) for m in ("pay", "selection_rate")]
        assert ours[0]["difference"] == pytest.approx(pay.params["b"])
        assert ours[0]["difference_high"] == pytest.approx(
            pay.conf_int()[1]["b"], abs=0.02 * pay.bse["b"]
        )
        assert np.log(ours[1]["odds_ratio_low"]) == pytest.approx(
            chosen.conf_int()[0]["b"], abs=1e-5
        )
        assert ours[1]["expected"] == pytest.approx(regression.expected_rate(chosen, own, "b"))


ADJUSTED = regression.SPEC | {"prediction": "p", "amounts": "pay", "per": "site"}
ADJUSTED |= {"weight": "w", "weight_type": "frequency"}


@pytest.mark.parametrize(
    "engine",
    ["duckdb", "sqlite", "postgres", "mariadb", "mysql", "clickhouse", "spark", "trino"],
    indirect=True,
)
def test_adjusted_gaps_are_statsmodels(engine):
    table, rows = loaded(engine)
    assert_as_statsmodels(fairsql.audit(engine.source, table=table, **ADJUSTED).adjusted, rows)


def test_adjusted_gaps_are_statsmodels_through_the_vendors_drivers(service, tmp_path):
    table, rows = loaded(service)
    path = support.write_spec(tmp_path, source=service.source, table=table, **ADJUSTED)
    ran = service.audit("--result", "adjusted", "--format", "csv", source=path)
    assert ran.code == 0, ran.err
    assert_as_statsmodels(pd.read_csv(io.StringIO(ran.out)), rows)
