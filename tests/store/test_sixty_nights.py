"""The nightly job of docs/monitoring.md, played on synthetic rows in a real Postgres."""

import datetime
import json

import numpy as np
import pytest

import fairsql
from tests.support import command, write_spec
from tests.support.engines.base import unique_name
from tests.support.oracle import assert_matches

pytestmark = [pytest.mark.slow, pytest.mark.simulation, pytest.mark.long]

COLUMNS = {"person": "int", "sex": "text", "region": "text", "y": "int", "p": "int", "t": "date"}
PEOPLE, ROWS_A_DAY, DAYS_TO_A_LABEL, HISTORY = 6000, 800, 10, 40
# Each is the night whose run is the first to see it.
BROKEN_JOIN, EMPTY, BACKFILL, SECOND_GAP, ACCEPTANCE_ENDS = 12, 20, 35, 42, 58
# The join is mended, and its day loaded again, in time for the next run.
JOIN_MENDED = BROKEN_JOIN + 1


def morning(night):
    return datetime.date(2025, 3, 1) + datetime.timedelta(night)


def day_before(night):
    return morning(night - 1)


def rows_of(night):
    """Women are declined more from the start. From SECOND_GAP on, so is the South."""
    leaning = np.random.default_rng(0).beta(2, 2, PEOPLE) * 2
    random = np.random.default_rng(night + HISTORY + 1)
    person = random.integers(0, PEOPLE, ROWS_A_DAY)
    is_woman, is_south = person % 2 == 1, person % 4 >= 2
    rate = np.where(is_woman, 0.2, 0.12) * np.where(is_south & (night >= SECOND_GAP), 2, 1)
    declined = random.random(ROWS_A_DAY) < rate * leaning[person]
    sexes, regions = np.where(is_woman, "F", "M"), np.where(is_south, "South", "North")
    each = zip(person, sexes, regions, declined, strict=True)
    return [(int(i), str(s), str(r), None, int(p), day_before(night)) for i, s, r, p in each]


def spec_of(postgres, table):
    baseline = {"since": day_before(1 - HISTORY), "until": day_before(-DAYS_TO_A_LABEL)}
    accepted = {"group": "sex=F", "until": morning(ACCEPTANCE_ENDS), "reason": "being retrained"}
    return {
        **{"source": postgres.source, "table": table, "label": "y", "prediction": "p"},
        **{"unit": "person", "by": ["sex", "region"], "reference": {"sex": "M", "region": "North"}},
        **{"time": "t", "period": "day", "label_delay": f"{DAYS_TO_A_LABEL}d"},
        **{"favourable": "negative", "select": ["selection_rate", "fpr"]},
        "expect": {"min_rows": 400, "max_missing_group": 0.05, "min_labelled": 0.9},
        "checks": [
            {"name": "level", "metric": "selection_rate", "by": ["sex"], "window": 14}
            | {"accept": [accepted]},
            {"name": "change", "metric": "selection_rate", "window": 7, "baseline": baseline}
            | {"strict": True, "note": "runbook 7"},
            {"name": "errors", "metric": "fpr", "window": 7, "baseline": baseline},
        ],
    }


def test_the_gate_fails_on_the_right_nights_for_the_right_reasons(postgres, tmp_path):
    table = postgres.load(COLUMNS, [row for n in range(1 - HISTORY, 1) for row in rows_of(n)])
    name, fields = unique_name("f"), spec_of(postgres, table)
    spec, gates, told = write_spec(tmp_path, **fields), {}, {}

    def load(night):
        postgres.execute(f"DELETE FROM {table} WHERE t = '{day_before(night)}'")
        postgres.insert(table, COLUMNS, rows_of(night))

    def labels_arrive(night):
        due = morning(night - DAYS_TO_A_LABEL)
        postgres.execute(f"UPDATE {table} SET y = (person / 4 % 5 = 0)::int WHERE t < '{due}'")

    def materialize(*flags):
        ran = command("materialize", spec, "--into", name, *flags)
        assert (ran.code, "warning" in ran.err) == (0, False), ran.err
        return ran.err

    for night in range(1, 61):
        if night != EMPTY:
            load(night)
        if night == BROKEN_JOIN:
            postgres.execute(
                f"UPDATE {table} SET sex = NULL WHERE sex = 'F' AND t = '{day_before(night)}'"
            )
        if night in (JOIN_MENDED, BACKFILL):
            load(BROKEN_JOIN if night == JOIN_MENDED else EMPTY)
        labels_arrive(night)
        told[night] = materialize("--until", morning(night))
        if night == BACKFILL:
            materialize("--restate", "--since", day_before(EMPTY), "--until", morning(EMPTY))
        blocking = f"SELECT check_name, group_name FROM {name}_checks WHERE blocking"
        gates[night] = {tuple(row.values()) for row in postgres.run(blocking)}

    def nights(*alert):
        return [night for night, alerts in gates.items() if alert in alerts]

    rise, errors = nights("change", "South"), nights("errors", "South")
    assert SECOND_GAP <= rise[0] <= SECOND_GAP + 5
    assert SECOND_GAP + DAYS_TO_A_LABEL <= errors[0] <= SECOND_GAP + DAYS_TO_A_LABEL + 5
    expected = {night: set() for night in gates}
    expected[BROKEN_JOIN] = {("max_missing_group_by_sex", "(all)"), ("change", "F")}
    expected[BROKEN_JOIN] |= {("level", "(missing)"), ("change", "(missing)")}
    expected[EMPTY] = {("min_rows", "(all)")}
    for first, alert in [
        (rise[0], ("change", "South")),
        (errors[0], ("errors", "South")),
        (ACCEPTANCE_ENDS, ("level", "F")),
    ]:
        for night in range(first, 61):
            expected[night].add(alert)
    assert gates == expected
    assert "sex has lost a group" in told[BROKEN_JOIN]
    assert "sex is (missing) in " in told[BROKEN_JOIN]
    assert f"no rows for the day of {day_before(EMPTY)}" in told[EMPTY]

    def replayed(night):
        ran = command(
            "check", spec, "--stored", name, "--until", morning(night), "--format", "json"
        )
        return ran.code, {each["check_name"]: each for each in json.loads(ran.out)["summary"]}

    assert [replayed(night)[0] for night in (1, EMPTY, rise[0] - 1)] == [0, 0, 0]
    (code, first), (_, last) = replayed(rise[0]), replayed(60)
    assert (code, first["change"]["new"], last["change"]["new"]) == (1, True, False)
    assert last["change"]["alerts"][0].startswith(f"Ongoing, since {day_before(rise[0])}.")
    assert last["change"]["alerts"][-1] == "Note: runbook 7"
    assert f"accepted until {morning(ACCEPTANCE_ENDS)}: being" in first["level"]["alerts"][0]

    log = f"SELECT DISTINCT run_number FROM {name}_check_log"
    assert len(postgres.run(log)) == 61
    assert len(postgres.run(f"{log} WHERE blocking AND check_name = 'min_rows'")) == 1
    direct = fairsql.audit(**fields, until=morning(60))
    for part in ("disparities", "checks"):
        # Only stored history has a check of its age by default.
        own = "WHERE check_name <> 'max_age'" if part == "checks" else ""
        assert_matches(postgres.run(f"SELECT * FROM {name}_{part} {own}"), getattr(direct, part))
