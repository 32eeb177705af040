"""The holdout predictions on the synthetic data of Obermeyer, Powers, Vogeli and Mullainathan."""

import pandas as pd
import pytest

import fairsql


@pytest.fixture(scope="module", params=["file", "postgres"])
def patients(request, health):
    if request.param == "file":
        return {"source": health, "by": "race"}
    engine, rows = request.getfixturevalue("postgres"), pd.read_csv(health)
    columns = dict.fromkeys(rows, "double") | {"race": "text", "conditions": "int"}
    table = engine.load(columns, rows.itertuples(index=False))
    return {"source": engine.source, "table": table, "by": "race"}


def test_the_top_3_percent_are_those_of_the_authors_table_2(patients):
    spec = patients | {"top": "3%", "amounts": {"conditions": {"among": "selected"}}}
    by_cost, by_illness = (
        fairsql.audit(**spec, score=score).groups for score in ("cost_model", "conditions_model")
    )
    assert list(by_cost["n_selected"]) == [482, 93, 389]
    assert list(by_illness["n_selected"]) == [482, 137, 345]
    assert list(by_cost["conditions"].round(4))[1:] == [6.9462, 5.1054]


def test_the_model_of_conditions_has_scikit_learn_s_errors(patients):
    spec = {"task": "regression", "label": "conditions", "prediction": "conditions_model"}
    found = fairsql.audit(**patients, **spec).groups[["mean_error", "mae", "rmse", "r2"]]
    assert found.round(6).to_numpy().tolist()[1:] == [
        [-0.031555, 0.745188, 1.264293, 0.738805],
        [0.008800, 0.546119, 0.965493, 0.725345],
    ]
