"""Sixty nights of broken pipelines on Postgres, under a spec that has only one check."""

import datetime

import pytest

from tests.support import command, write_spec
from tests.support.daily_table import (
    CHECK,
    COLUMNS,
    SPEC,
    as_lists,
    blanked,
    blocking,
    day,
    joined,
    table,
    weekdays,
)
from tests.support.engines.base import unique_name

pytestmark = [pytest.mark.slow, pytest.mark.simulation, pytest.mark.long]

# A night has the number of the day whose rows it is the first to see.
HISTORY, ACCEPTED, MISSED, TIMES_MENDED = 21, 15, (29, 30), 40


def source():
    days = range(-HISTORY, 57)
    rows = joined(
        table([n for n in days if not 42 <= n <= 45]),
        table(range(42, 46), B=1),
        table(weekdays(days), "office", size=60),
        table(range(-HISTORY, 7), "abroad", size=60),
    )
    rows = rows.assign(id=rows.index)
    is_b = "g == 'B' and site == 'web'"
    rows = rows.query(f"day != 29 and not ({is_b} and 46 <= day <= 55 and id % 200 >= 6)")
    rows = blanked(rows, "p", f"2 <= day <= 5 or {is_b} and 7 <= day <= 16")
    return blanked(rows, "g", f"{is_b} and 18 <= day <= 27 or day == 30")


EXPECTED = {
    "lost their predictions": {*range(2, 6), *range(7, 17)},
    "lack a group": {*range(18, 28), 31},
    "have no time": {37, 38, 39},
    "no row has come": {37, 38, 39, 60},
    # The site abroad, until it is accepted, and the stray rows once their fail has passed.
    # The site was unjudged on a day in seven before it went, so it is missed on its fifth night.
    "or all but a few": {*range(11, ACCEPTED), *range(52, 56)},
    "fail": set(range(43, 52)),
}


def test_the_gate_blocks_on_the_right_nights_and_no_others(postgres, tmp_path):
    rows, name = source(), unique_name("f")
    own = postgres.load(COLUMNS, as_lists(rows.query("day < 1")))
    spec, found = SPEC | {"source": postgres.source, "table": own, "per": "site"}, {}

    def run(what, night, **more):
        store = ("--into" if what == "materialize" else "--stored", name)
        path = write_spec(tmp_path, **spec | more)
        return command(what, path, *store, "--until", day(night + 1))

    for night in range(1, 61):
        arrived = rows.query(f"day == {night}")
        if night == TIMES_MENDED:
            postgres.execute(f"DELETE FROM {own} WHERE t IS NULL")
            arrived = rows.query(f"34 <= day <= {night}")
        elif 34 <= night < TIMES_MENDED:
            arrived = arrived.assign(t=None)
        if len(arrived):
            postgres.insert(own, COLUMNS, as_lists(arrived))
        if night == ACCEPTED:
            spec["checks"] = [CHECK | {"accept": [{"group": "site=abroad", "until": day(999)}]}]
        if night not in MISSED:
            assert run("materialize", night).code == 0
            checks = postgres.run(f"SELECT * FROM {name}_checks WHERE blocking")
            found[night] = {each["reason"] or each["verdict"] for each in checks}

    def cause(reason):
        return next((words for words in EXPECTED if words in reason), reason)

    nights = {}
    for night, reasons in found.items():
        for reason in reasons:
            nights.setdefault(cause(reason), set()).add(night)
    assert nights == EXPECTED
    assert [run("check", night).code for night in (1, 56, 56 + 27, 56 + 37)] == [0, 0, 1, 1]


def test_each_field_that_a_case_needs_blocks_on_its_night_alone(postgres, tmp_path):
    """A release with a new gap, a join that repeats rows, and a business day in New York."""
    rows = joined(table(range(10), "v1", 600), table(range(10, 13), "v2", 600, B=0.52))
    rows = joined(rows, rows.query("day == 8 and p == 1"))
    # Each evening's rows fall on the next day in UTC.
    rows["t"] = [datetime.datetime.fromisoformat(f"{t} 21:00-05:00") for t in rows["t"]]
    own, name = postgres.load(COLUMNS | {"t": "timestamptz"}, as_lists(rows)), unique_name("f")
    check = CHECK | {"window": 1, "baseline": {"since": day(0), "until": day(7)}}
    spec = SPEC | {"source": postgres.source, "table": own, "per": "site", "checks": [check]}
    path = write_spec(tmp_path, **spec, expect={"unique": "id"}, timezone="America/New_York")
    found = {}
    for night in range(7, 12):
        assert command("materialize", path, "--into", name, "--until", day(night + 1)).code == 0
        checks = postgres.run(f"SELECT * FROM {name}_checks")
        found[night] = blocking(checks, "check_name", "group_name")
    gap = {("selection_rate", "B")}
    assert found == {7: set(), 8: {("unique", "(all)")}, 9: set(), 10: gap, 11: gap}
