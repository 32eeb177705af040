"""Days are those of `timezone`, also when its clocks change. Python's zoneinfo gives the truth."""

import datetime
from collections import Counter
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import fairsql
from tests.support import both_ways, command, row, write_spec
from tests.support.engines.base import unique_name

NEW_YORK = "America/New_York"
SPEC = {"prediction": "p", "by": "g", "time": "t", "period": "day", "timezone": NEW_YORK}
SPEC |= {"select": "selection_rate"}
NOW = datetime.datetime.now(datetime.UTC)
# Every half hour of the three days round each change of the clocks.
MOMENTS = [
    datetime.datetime(2025, month, day, tzinfo=datetime.UTC) + datetime.timedelta(minutes=30 * i)
    for month, day in ((3, 8), (11, 1))
    for i in range(144)
]
NEW_YORK_IN_2025 = [
    "INSERT IGNORE INTO mysql.time_zone VALUES (9001, 'N')",
    f"INSERT IGNORE INTO mysql.time_zone_name VALUES ('{NEW_YORK}', 9001)",
    "INSERT IGNORE INTO mysql.time_zone_transition_type VALUES"
    " (9001, 0, -18000, 0, 'EST'), (9001, 1, -14400, 1, 'EDT')",
    "INSERT IGNORE INTO mysql.time_zone_transition VALUES"
    " (9001, 1741503600, 1), (9001, 1762063200, 0)",
]


def days_of(moments, zone=NEW_YORK):
    return Counter(str(each.astimezone(ZoneInfo(zone)).date()) for each in moments)


def sizes(groups):
    found = groups[groups["attribute"] == "g"]
    return {str(period)[:10]: n for period, n in zip(found["period"], found["n"], strict=True)}


def load(engine, kind, times):
    return engine.load({"g": "text", "p": "int", "t": kind}, [("a", 1, t) for t in times])


def results(engine, **spec):
    if engine.name not in ("mariadb", "mysql"):
        return both_ways(engine, "groups", **spec)
    for statement in NEW_YORK_IN_2025:
        engine.execute(statement)
    with pytest.raises(fairsql.FairsqlError, match="can't tell whether a time has a zone"):
        fairsql.to_sql(dialect=engine.dialect, **spec)
    with pytest.raises(fairsql.FairsqlError, match=r"does not know Asia/Tokyo\. Load its zones"):
        fairsql.audit(engine.source, **spec | {"timezone": "Asia/Tokyo"})
    return [fairsql.audit(engine.source, **spec).groups]


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_days_and_bounds_follow_the_zone(engine, kind):
    local = [each.astimezone(ZoneInfo(NEW_YORK)).replace(tzinfo=None) for each in MOMENTS]
    times = {"timestamptz": MOMENTS, "timestamp": local, "date": [each.date() for each in local]}
    if (engine.name, kind) == ("clickhouse", "timestamp"):
        pytest.skip("every DateTime of ClickHouse has a zone")
    if (engine.name, kind) == ("snowflake", "timestamptz"):
        pytest.skip("the stand-in's variants do not keep a time's type")
    spec = SPEC | {"table": load(engine, kind, times[kind])}
    spec |= {"since": "2025-03-09", "until": "2025-11-03"}
    if engine.name == "sqlite":
        with pytest.raises(fairsql.FairsqlError, match="sqlite does not know zones"):
            fairsql.audit(engine.source, **spec)
        return
    expected = {d: n for d, n in days_of(MOMENTS).items() if "2025-03-09" <= d < "2025-11-03"}
    assert (expected["2025-03-09"], expected["2025-11-02"]) == (46, 50)
    for found in results(engine, **spec):
        assert sizes(found) == expected


@pytest.mark.parametrize(
    ("written", "spec"),
    [
        (lambda t: t.strftime("%Y-%m-%dT%H:%M:%SZ"), {}),
        (
            lambda t: t.astimezone(ZoneInfo("Asia/Kolkata")).isoformat(),
            {"where": "t > '2025-01-01'"},
        ),
        (lambda t: t.astimezone(ZoneInfo(NEW_YORK)).strftime("%Y-%m-%d %H:%M"), {}),
        (lambda t: t.strftime("%d %b %Y %H:%M:%S UTC"), {}),
        (lambda t: int(t.timestamp()), {"time_format": "unix"}),
    ],
)
def test_times_in_a_file_are_in_the_zone_unless_they_name_another(tmp_path, written, spec):
    rows = pd.DataFrame({"g": "a", "p": 1, "t": list(map(written, MOMENTS))})
    rows.to_csv(tmp_path / "t.csv", index=False)
    assert sizes(fairsql.audit(tmp_path / "t.csv", **SPEC, **spec).groups) == days_of(MOMENTS)


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_unfinished_day_and_the_newest_row_s_age_are_the_zone_s(core_engine, zone):
    times = [NOW - datetime.timedelta(hours=hours) for hours in range(1, 60)]
    spec = SPEC | {"table": load(core_engine, "timestamptz", times), "timezone": zone}
    spec |= {"max_age": "2h", "checks": [{"metric": "selection_rate"}]}
    for found in both_ways(core_engine, "checks", **spec):
        now = datetime.datetime.now(ZoneInfo(zone))
        judged = row(found, check_name="selection_rate")["period"]
        assert str(judged)[:10] == str(now.date() - datetime.timedelta(1))
        age = (now - times[0]) / datetime.timedelta(1)
        assert row(found, check_name="max_age")["value"] == pytest.approx(age, abs=0.002)


def test_an_age_is_in_real_hours_across_a_change_of_the_clocks():
    rows = pd.DataFrame({"g": ["a"], "p": 1, "t": pd.Timestamp("2025-03-09 00:00")})
    found = fairsql.audit(rows, **SPEC, until="2025-03-10", checks=[{"max_age": "23h"}])
    assert (found.checks["value"][0] * 24, found.passed) == (pytest.approx(23), True)


@pytest.mark.slow
def test_the_zone_is_part_of_what_is_stored(core_engine, tmp_path):
    name, table = unique_name("f"), load(core_engine, "timestamptz", MOMENTS)
    spec = write_spec(tmp_path, **SPEC, source=core_engine.source, table=table)
    for until in ("2025-03-10", "2025-12-01"):
        assert command("materialize", spec, "--into", name, "--until", until).code == 0
    assert sizes(fairsql.audit(core_engine.source, stored=name).groups) == days_of(MOMENTS)
    ran = command("materialize", spec, "--into", name, "--timezone", "UTC")
    assert (ran.code, "counted with another timezone" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"timezone": "CET"}, "such as America/New_York"),
        ({"timezone": "paris"}, "such as Europe/Paris"),
        ({"timezone": "UTC'; DROP TABLE t; --"}, "such as America/New_York"),
        ({"time": None, "period": None}, "timezone needs a time"),
        ({"dialect": "sqlserver"}, "sqlserver does not know zones"),
    ],
)
def test_a_zone_that_cannot_work_is_refused(spec, message):
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.to_sql(**SPEC | {"table": "t", "dialect": "duckdb"} | spec)
