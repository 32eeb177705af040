"""Amounts, regression, classes, top, models and the impact table, stored a few days at a time."""

import datetime

import numpy as np
import pytest

import fairsql
from tests.support import command, nights, write_spec
from tests.support.amounts import COLUMNS, frame
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches

pytestmark = pytest.mark.slow
BASELINE = {"baseline": {"since": "2025-03-01", "until": "2025-03-03"}, "max_change": 0.1}
# By name: the spec, its tables, and a change that needs a rescan.
KINDS = {
    "top and amounts": (
        {"score": "s", "score_range": [0, 2], "top": ["10%", "30%"], "select": ["pay", "stamp"]}
        | {"amounts": {"pay": {"among": "selected", "max_difference": 1}, "stamp": {}}}
        | {"checks": [{"metric": "pay", "window": 2, **BASELINE}]},
        ("groups", "by_score", "checks"),
        {"top": "20%"},
    ),
    "quantiles": (
        {"label": "stars", "positive": 5, "score": "s", "threshold": 0.5}
        | {"select": ["fpr", "pay", "cost"], "checks": [{"metric": "pay", "window": 3, **BASELINE}]}
        | {"amounts": {"pay": {"quantile": 0.5, "among": "selected"}, "cost": {"log": True}}},
        ("groups", "disparities", "checks"),
        {"amounts": {"pay": {"quantile": 0.5}, "cost": {"sql": "cost", "log": True}, "w": {}}},
    ),
    "regression": (
        {"task": "regression", "label": "cost", "prediction": "forecast"}
        | {"checks": [{"criterion": "equal_error"}]},
        ("disparities", "checks"),
        {"amounts": ["pay"]},
    ),
    "models": (
        {"models": {"a": {"score": "s", "top": "30%"}, "b": {"score": "w", "threshold": [1, 2]}}}
        | {"label": "stars", "positive": 5, "select": "fpr", "utility": "accuracy"}
        | {"checks": [{"metric": "fpr", "model": "b", "window": 2}], "expect": {"min_rows": 150}},
        ("groups", "changes", "frontier", "checks"),
        {"models": {"b": {"score": "w", "threshold": [1, 2]}, "a": {"score": "s", "top": "30%"}}},
    ),
    "classes": (
        {"task": "multiclass", "label": "level", "prediction": "triage", "select": ["tpr"]},
        ("disparities", "confusion"),
        {"task": "binary", "positive": "high"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_history_that_grows_equals_an_audit_and_refuses_another_shape(store_engine, kind, tmp_path):
    engine, name, (spec, tables, change) = store_engine, unique_name("f"), KINDS[kind]
    # The class "top" first shows on the last day, and then belongs to the earlier ones too.
    days = np.where(frame()["level"] == "top", 6, 1 + np.arange(len(frame())) % 6)
    rows = frame()[list(COLUMNS)].assign(t=[datetime.date(2025, 3, day) for day in days])
    early, late = (list(rows[own].itertuples(index=False)) for own in (days < 6, days == 6))
    table = engine.load(columns := COLUMNS | {"t": "date"}, early)
    spec = spec | {"source": engine.source, "table": table, "by": "g", "time": "t", "period": "day"}
    spec |= {"max_age": "none"}
    assert command("materialize", write_spec(tmp_path, **spec), "--into", name).code == 0
    engine.execute(f"INSERT INTO {table} SELECT * FROM {engine.load(columns, late)}")
    assert (
        "Scanned from" in command("materialize", write_spec(tmp_path, **spec), "--into", name).out
    )
    audit, stored = fairsql.audit(**spec), fairsql.audit(engine.source, stored=name)
    for part in tables:
        assert_matches(engine.run(f"SELECT * FROM {name}_{part}"), getattr(audit, part))
    assert_matches(stored.disparities, audit.disparities, tolerance=1e-5)
    with pytest.raises(fairsql.FairsqlError, match=f"counted with another {next(iter(change))}"):
        fairsql.audit(**spec | change, stored=name)


def test_the_impact_table_is_stored_when_named_and_never_left_with_a_gap(store_engine, tmp_path):
    engine, name = store_engine, unique_name("f")
    table = engine.load(nights.COLUMNS, nights.days(1, 2, a=(30, 100), b=(6, 50)))
    spec = nights.DAILY | {"source": engine.source, "table": table, "favourable": "positive"}
    line = ("materialize", write_spec(tmp_path, **spec), "--into", name)
    assert command(*line).code == command(*line, "--result", "impact").code == 0
    assert_matches(engine.run(f"SELECT * FROM {name}_impact"), fairsql.audit(**spec).impact)
    engine.insert(table, nights.COLUMNS, nights.days(3, 6, a=(20, 100), b=(25, 50)))
    assert "brought up to date only with --result impact" in command(*line).err
    assert command(*line, "--result", "impact").code == 0
    assert_matches(engine.run(f"SELECT * FROM {name}_impact"), fairsql.audit(**spec).impact)
