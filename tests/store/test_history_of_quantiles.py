"""A median in stored history and in dbt: bands add up across periods, and are never published."""

import datetime

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import command, row, write_spec
from tests.support.dbt import generate, rendered
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches

pytestmark = pytest.mark.slow
COLUMNS = {"g": "text", "pay": "double", "t": "date"}
SPEC = {"by": "g", "reference": {"g": "a"}, "time": "t", "period": "day", "max_age": "none"}
SPEC |= {"amounts": {"pay": {}, "mid": {"column": "pay", "quantile": "median"}}}
SPEC |= {"checks": [{"metric": "mid", "window": 2}]}


def days(*numbers):
    """Group b is paid a third less."""
    random = np.random.default_rng(numbers)
    return [
        (g, random.lognormal(8 - 0.4 * (g == "b"), 0.3), datetime.date(2025, 3, day))
        for day in numbers
        for g in "ab" * 60
    ]


def median(rows, first):
    return np.median([pay for g, pay, t in rows if g == "b" and t.day >= first])


def test_a_window_pools_the_bands_and_another_quantile_needs_no_scan(core_engine, tmp_path):
    engine, name, rows = core_engine, unique_name("f"), days(1, 2) + days(3)
    spec = SPEC | {"source": engine.source, "table": (table := engine.load(COLUMNS, rows[:240]))}
    line = "materialize", write_spec(tmp_path, **spec), "--into", name
    assert command(*line).code == 0
    engine.insert(table, COLUMNS, rows[240:])
    assert command(*line).code == 0
    found = row(fairsql.audit(engine.source, stored=name).checks, "b")
    assert (found["value"], found["blocking"]) == (pytest.approx(median(rows, 2), rel=1e-3), True)

    amounts = SPEC["amounts"] | {"mid": {"column": "pay", "quantile": 0.8}}
    other = fairsql.audit(**spec | {"amounts": amounts}, stored=name).groups.query(
        "group_name == 'a'"
    )
    truth = pd.DataFrame(rows, columns=list(COLUMNS)).query("g == 'a'")
    assert other["mid"].tolist() == pytest.approx(
        truth.groupby("t")["pay"].quantile(0.8).tolist(), rel=1e-3
    )
    write_spec(tmp_path, **spec | {"checks": []})
    ran = command(*line, "--publish", f"{name}_shown")
    assert (ran.code, "median pay is not published" in ran.err) == (0, True)
    shown = pd.DataFrame(engine.run(f"SELECT * FROM {name}_shown_groups"))
    assert shown["pay"].notna().all()
    assert shown["mid"].isna().all()
    with pytest.raises(fairsql.FairsqlError, match="counted with another quantile"):
        fairsql.audit(**spec | {"amounts": amounts | {"mid": "pay"}}, stored=name)


def test_dbt_s_models_give_the_median_of_a_window(core_engine, tmp_path):
    engine, rows = core_engine, days(1, 2, 3)
    assert generate(tmp_path, dialect=engine.dialect, table="ref('scored')", **SPEC).code == 0
    relations = {"scored": engine.load(COLUMNS, rows)}
    for model in ("tally", "disparities", "checks"):
        relations[f"fairness_{model}"] = name = unique_name(model)
        engine.execute(
            f"CREATE TABLE {name} AS {rendered(tmp_path, model, engine.dialect, relations.get)}"
        )
    found = pd.DataFrame(engine.run(f"SELECT * FROM {name}"))
    assert row(found, "b")["value"] == pytest.approx(median(rows, 2), rel=1e-3)
    audit = fairsql.audit(pd.DataFrame(rows, columns=list(COLUMNS)), **SPEC)
    assert_matches(
        engine.run(f"SELECT * FROM {relations['fairness_disparities']}"), audit.disparities
    )
    [failing] = engine.run(rendered(tmp_path, "mid", engine.dialect, relations.get))
    assert "g b: fail" in failing["message"]
