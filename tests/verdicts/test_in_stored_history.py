"""The verdicts of `materialize` and of dbt's models are those of an audit."""

import datetime

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import command, release, row, write_spec
from tests.support.dbt_project import Project
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_duckdb_file")]
COLUMNS = {"g": "text", "s": "double", "y": "double", "pay": "double", "w": "int", "t": "date"}
DAILY = {"by": "g", "time": "t", "period": "day"}
SAMPLED = {"weight": "w", "weight_type": "sampling"}
SPEC = DAILY | SAMPLED | {"label": "y", "score": "s", "threshold": 0.3, "missing": -999}
SPEC |= {"amounts": "pay", "select": ["selection_rate", "fpr", "mean_score", "pay"]}
SPEC |= {"reference": "highest", "checks": [{"metric": "pay", "max_difference": "5%"}]}
SPEC |= {"max_age": "none"}


def day(number):
    """Labels stop at a score of 0.5, b is paid a tenth less, and the few high scores weigh more."""
    random, size = np.random.default_rng(number), 1200
    g = random.choice([*"abcdef"], size, p=[0.45, 0.4, 0.06, 0.04, 0.03, 0.02])
    s = random.beta(2, 4, size)
    pay = random.normal(100, 5, size) * np.where(g == "b", 0.9, 1)
    rows = {"g": g, "s": s, "y": np.where(s < 0.5, random.random(size) < s, np.nan)}
    rows |= {"pay": np.where(np.arange(size) % 50, pay, -999), "w": np.where(s > 0.7, 9, 1)}
    rows = pd.DataFrame(rows).assign(t=datetime.date(2025, 3, number)).astype(object)
    return rows.where(rows.notna(), None).to_numpy().tolist()


def assert_sound(found):
    found = pd.DataFrame(found).query("group_name == 'b'").groupby("metric")["verdict"].agg(set)
    assert (found["pay"], found["fpr"]) == ({"fail"}, {"undefined"})


def test_materialize_gives_an_audit_s_verdicts(core_engine, tmp_path):
    engine, name = core_engine, unique_name("f")
    spec = SPEC | {"source": engine.source, "table": engine.load(COLUMNS, day(1) + day(2))}
    assert command("materialize", write_spec(tmp_path, **spec), "--into", name).code == 0
    stored = engine.run(f"SELECT * FROM {name}_disparities")
    assert_matches(stored, fairsql.audit(**spec).disparities)
    assert_sound(stored)


def test_dbt_gives_an_audit_s_verdicts(dbt, core_engine, tmp_path):
    project, table = Project(dbt, core_engine, tmp_path), core_engine.load(COLUMNS, day(1) + day(2))
    assert "fail" in project.build(table, SPEC, dialect=core_engine.name).values(), project.log
    project.assert_equals_an_audit(table, SPEC, ["checks"])
    project.build(table, SPEC, "--select", f"{project.name}_disparities", dialect=core_engine.name)
    project.assert_equals_an_audit(table, SPEC, ["disparities"])
    assert_sound(core_engine.run(f"SELECT * FROM {project.name}_disparities"))


def test_stored_text_in_one_amount_leaves_only_that_amount_undefined(core_engine, tmp_path):
    engine, name = core_engine, unique_name("f")
    rows = [(g, str(i), i, datetime.date(2025, 3, 1)) for g in "ab" for i in range(50)]
    rows.append(("a", "tbd", 1, datetime.date(2025, 3, 1)))
    table = engine.load({"g": "text", "bonus": "text", "pay": "int", "t": "date"}, rows)
    spec = DAILY | {"source": engine.source, "table": table, "amounts": ["bonus", "pay"]}
    ran = command("materialize", write_spec(tmp_path, **spec, select="pay"), "--into", name)
    assert ran.code == 0, ran.err
    assert row(fairsql.audit(engine.source, stored=name).disparities, "b")["value"] == 24.5
    with pytest.raises(fairsql.FairsqlError, match="bonus"):
        fairsql.audit(engine.source, stored=name, select="bonus")


TWO = {"models": {"old": {"score": "s", "threshold": 0.3}, "new": {"score": "y", "threshold": 1}}}


@pytest.mark.parametrize("more", [SAMPLED | {"score": "s", "amounts": "pay"}, TWO])
def test_history_of_format_2_opens_and_can_be_added_to(core_engine, more, tmp_path):
    engine, name = core_engine, unique_name("f")
    table, whole = (
        engine.load(COLUMNS, [r for i in range(1, end) for r in day(i)]) for end in (4, 5)
    )
    spec = DAILY | more | {"source": engine.source, "table": table, "lookback": 1}
    line = ("materialize", write_spec(tmp_path, **spec), "--into", name)
    release.run(*line, commit=release.OF_FORMAT_2)
    stored = fairsql.audit(engine.source, stored=name)
    assert_matches(stored.groups, fairsql.audit(**spec).groups)
    assert stored.disparities["low"].notna().all()

    engine.execute(f"DELETE FROM {table} WHERE t < '2025-03-02'")
    engine.insert(table, COLUMNS, day(4))
    assert command(*line).code == 0
    stored, audit = (
        fairsql.audit(engine.source, stored=name),
        fairsql.audit(**spec | {"table": whole}),
    )
    assert_matches(stored.groups, audit.groups)
    assert_matches(engine.run(f"SELECT * FROM {name}_disparities"), stored.disparities, 1e-6)
    for part in ("disparities", "changes") if more is TWO else ("disparities",):
        new = (getattr(each, part).query("period == period.max()") for each in (stored, audit))
        assert_matches(*new)
    assert [run["format_version"] for run in engine.run(f"SELECT * FROM {name}_runs")] == [2, 5]


def coded_days(engine):
    """Both groups are paid 100, and a fifth of b's pay is the code for missing."""
    rows = [
        (g, -999 if g == "b" and i % 5 == 0 else 100, datetime.date(2025, 3, 1 + i % 28))
        for g in "ab"
        for i in range(1400)
    ]
    table = engine.load({"g": "text", "pay": "int", "t": "date"}, rows)
    return table, DAILY | {"amounts": "pay", "missing": -999, "lookback": 1}


@pytest.mark.parametrize(
    "earlier",
    [
        [release.OF_FORMAT_2],
        pytest.param([release.OF_FORMAT_2, release.OF_FORMAT_3], marks=pytest.mark.slow),
    ],
)
def test_codes_that_an_older_format_summed_never_reach_a_mean(core_engine, earlier, tmp_path):
    engine, name = core_engine, unique_name("f")
    table, spec = coded_days(engine)
    spec |= {"source": engine.source, "table": table}
    line = ("materialize", write_spec(tmp_path, **spec), "--into", name)
    for commit in earlier:
        release.run(*line, commit=commit)
    assert fairsql.audit(engine.source, stored=name).groups["pay"].isna().all()

    engine.execute(f"DELETE FROM {table} WHERE t < '2025-03-03'")
    assert "Run once without --no-scan" in command(*line, "--no-scan").err
    assert "2025-03-01 to 2025-03-02 are now undefined" in command(*line).err
    assert command(*line).code == 0
    groups = fairsql.audit(engine.source, stored=name).groups
    groups = groups.query("attribute == 'g'").sort_values("period")
    assert groups["pay"].fillna(0).tolist() == [0] * 4 + [100] * 52
    assert groups["n"].tolist() == [50] * 56
    assert_aged_out_amounts_are_undefined(engine, f"{name}_disparities")

    engine.execute(f"UPDATE {name}_tally SET has_codes = 0")
    assert fairsql.audit(engine.source, stored=name).groups["pay"].notna().all()


def assert_aged_out_amounts_are_undefined(engine, disparities):
    rows = engine.run(f"SELECT * FROM {disparities} WHERE period < '2025-03-03'")
    judged = {
        (row["value"], row["verdict"], row["reason"]) for row in rows if row["group_name"] == "b"
    }
    assert judged == {(None, "undefined", "the stored amounts may include the codes in missing")}


def test_dbt_never_mixes_amounts_under_different_codes(dbt, core_engine, tmp_path):
    engine, project = core_engine, Project(dbt, core_engine, tmp_path)
    (table, spec), tally = coded_days(engine), f"{project.name}_tally"

    def build(**changes):
        return project.build(table, spec | changes, "--select", tally, dialect=engine.name)

    build(missing=None)
    assert set(build().values()) == {"error"}
    assert "has changed what" in project.log
    # Without its marker, this is the tally that an older model built under the same codes.
    [marker] = (name for name in engine.run(f"SELECT * FROM {tally}")[0] if "codes_" in name)
    engine.execute(f"ALTER TABLE {tally} DROP COLUMN {marker}")
    engine.execute(f"DELETE FROM {table} WHERE t < '2025-03-03'")
    for selected in (tally, f"+{project.name}_disparities"):
        ran = project.build(table, spec, "--select", selected, dialect=engine.name)
        assert set(ran.values()) <= {"success", "pass"}
    of_b = f"FROM {tally} WHERE group_name = 'b' AND period >= '2025-03-03'"
    assert engine.run(f"SELECT SUM(rows_of_pay) AS n {of_b}")[0]["n"] == 26 * 40
    assert_aged_out_amounts_are_undefined(engine, f"{project.name}_disparities")
