"""Flags and probabilities in stored history and in dbt."""

import datetime

import pandas as pd
import pytest

import fairsql
from tests.support import command, row, uncertain, write_spec
from tests.support.dbt_project import Project
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches
from tests.support.uncertain import FLAGS, PROBABILITIES

pytestmark = pytest.mark.slow
COLUMNS = uncertain.COLUMNS | {"t": "date"}
SPEC = {"label": "y", "prediction": "p", "select": "fpr", "by": ["identity", "race", "sex"]}
SPEC |= {"attributes": FLAGS["attributes"] | PROBABILITIES["attributes"]}
SPEC |= {"reference": {"race": "White", "sex": "M"}, "time": "t", "period": "day"}
SPEC |= {"max_age": "none", "checks": [{"metric": "fpr", "window": 2}]}
SPEC |= {"expect": {"max_missing_group": 0.1}}
LATER = "period.astype('str') >= '2025-03-02'"


def day(number, **changes):
    rows = uncertain.people(number, 600).assign(t=datetime.date(2025, 3, number), **changes)
    return [*rows[list(COLUMNS)].itertuples(index=False, name=None)]


def test_history_that_grows_equals_an_audit_and_keeps_what_the_source_loses(store_engine, tmp_path):
    engine, name = store_engine, unique_name("f")
    spec = SPEC | {
        "source": engine.source,
        "table": (table := engine.load(COLUMNS, day(1) + day(2))),
    }
    line = "materialize", write_spec(tmp_path, **spec), "--into", name
    assert command(*line).code == 0
    engine.insert(table, COLUMNS, day(3))
    assert command(*line).code == 0
    audit = fairsql.audit(**spec)
    for part in ("groups", "disparities", "criteria", "checks"):
        assert_matches(engine.run(f"SELECT * FROM {name}_{part}"), getattr(audit, part), 1e-7)
    window = pd.DataFrame(day(2) + day(3), columns=list(COLUMNS))
    assert row(audit.checks, "a")["value"] == pytest.approx(
        uncertain.gap_of_flag(window, "a")["value"]
    )
    expected = uncertain.envelope(window.dropna(subset="p_a").query("y == 0"), "p_b", "p_w")
    assert row(audit.checks, "Black")["ratio"] == pytest.approx(
        expected["value"] / expected["reference_value"]
    )

    engine.execute(f"UPDATE {table} SET p_b = NULL")
    assert "lost groups" in command(*line).err
    assert_matches(fairsql.audit(**spec, stored=name).disparities, audit.disparities, 1e-7)
    ran = command(*line, "--publish", f"{name}_shown")
    assert (ran.code, "one known group" in ran.err) == (2, True)
    with pytest.raises(fairsql.FairsqlError, match="counted with another listed groups"):
        fairsql.audit(**spec | {"reference": {"race": "Asian"}}, stored=name)


def test_the_probabilities_may_be_listed_in_another_order(tmp_path):
    rows, store = uncertain.nights(), str(tmp_path / "history.duckdb")
    spec = PROBABILITIES | uncertain.NIGHTLY | {"max_age": "none"}
    fairsql.materialize(rows, into="f", store=store, **spec)
    backward = {"race": {"probabilities": dict(reversed(uncertain.RACES.items()))}}
    found = fairsql.audit(**spec | {"attributes": backward}, store=store, stored="f")
    assert_matches(found.disparities, fairsql.audit(rows, **spec).disparities, 1e-7)


def without_products(engine, tally):
    """Makes it a tally of format 4."""
    for name in engine.run(f"SELECT * FROM {tally} LIMIT 1")[0]:
        if name.startswith("product_"):
            engine.execute(f"ALTER TABLE {tally} DROP COLUMN {name}")


def test_format_4_is_counted_again_and_what_cannot_be_is_undefined(store_engine, tmp_path):
    engine, name = store_engine, unique_name("f")
    table = engine.load(COLUMNS, [each for number in range(1, 7) for each in day(number)])
    spec = SPEC | {"source": engine.source, "table": table}
    line, audit = (
        ("materialize", write_spec(tmp_path, **spec), "--into", name),
        fairsql.audit(**spec),
    )
    assert command(*line).code == 0
    without_products(engine, f"{name}_tally")
    engine.execute(f"UPDATE {name}_runs SET format_version = 4")
    old = fairsql.audit(**spec, stored=name)
    assert_matches(old.groups, audit.groups, 1e-7)
    assert row(old.checks, "Black")[["verdict", "blocking"]].tolist() == ["undefined", True]

    engine.execute(f"DELETE FROM {table} WHERE t < '2025-03-02'")
    assert command(*line).code == 0
    new = fairsql.audit(**spec, stored=name)
    assert_matches(new.groups, audit.groups, 1e-7)
    assert_matches(new.disparities.query(LATER), audit.disparities.query(LATER), 1e-7)
    assert "stored without" in row(new.disparities.query(f"not ({LATER})"), "Black")["reason"]
    window = fairsql.audit(**spec | {"checks": [{"metric": "fpr", "window": 6}]}, stored=name)
    assert "stored without" in row(window.checks, "Black")["reason"]


@pytest.mark.parametrize(
    ("change", "lost"),
    [({"a": None}, {"a"}), ({"a": 0}, {"a"}), ({"p_b": None}, {"White", "Black", "Asian"})],
)
def test_a_check_blocks_when_a_listed_group_is_lost(change, lost):
    days = (day(number, **change if number > 3 else {}) for number in range(1, 9))
    rows = pd.DataFrame([each for own in days for each in own], columns=list(COLUMNS))
    checks = [{"metric": "fpr", "min_ratio": 0.01}]
    found = fairsql.audit(rows, **SPEC | {"checks": checks, "expect": {}}).checks
    blocking = found[found["blocking"]]
    assert set(blocking["group_name"]) == lost
    assert blocking["reason"].str.startswith("no longer judged").all()


def test_a_baseline_lets_a_known_gap_stand_and_a_wider_one_fails():
    known = [uncertain.people(i, 9000).assign(t=datetime.date(2025, 3, i)) for i in (1, 2)]
    checks = [{"metric": "fpr", "baseline": {"since": "2025-03-01", "until": "2025-03-02"}}]
    spec = SPEC | {"checks": checks, "by": ["identity", "race"], "reference": {"race": "White"}}
    assert fairsql.audit(pd.concat(known), **spec).passed
    known[1]["p"] |= (known[1]["p_a"].astype(float) > 0.5) | (known[1]["b"] == "Yes")
    found = fairsql.audit(pd.concat(known), **spec).checks
    assert {"Asian", "b"} <= set(found[found["blocking"]]["group_name"])


def test_dbt_builds_them_and_adds_a_day(dbt, core_engine, own_duckdb_file, tmp_path):
    project, table = Project(dbt, core_engine, tmp_path), core_engine.load(COLUMNS, day(1) + day(2))
    project.build(table, SPEC, dialect=core_engine.dialect)
    core_engine.insert(table, COLUMNS, day(3))
    statuses = project.build(table, SPEC, dialect=core_engine.dialect)
    assert (statuses["fpr"], statuses["tally"]) == ("fail", "success"), project.log
    assert "error" not in statuses.values()
    project.assert_equals_an_audit(table, SPEC, ("groups", "disparities", "checks"))


def test_dbt_counts_format_4_again(dbt, core_engine, own_duckdb_file, tmp_path):
    table = core_engine.load(COLUMNS, [each for number in range(1, 7) for each in day(number)])
    project = Project(dbt, core_engine, tmp_path)
    project.build(table, SPEC, dialect=core_engine.dialect)
    without_products(core_engine, f"{project.name}_tally")
    statuses = project.build(table, SPEC, dialect=core_engine.dialect)
    assert "error" not in statuses.values(), project.log
    project.assert_equals_an_audit(table, SPEC, ("groups", "disparities", "checks"))
