"""A fair model on sound data rarely blocks on any night of a year."""

import pytest

from tests.support import row, sound_year
from tests.support.daily_table import audited, joined, table

pytestmark = [pytest.mark.slow, pytest.mark.simulation]


def test_a_sound_year_has_a_false_alarm_in_at_most_one_of_twenty():
    windows = [1, 7, 28] * 20
    years = [sound_year.alarms(sound_year.year(i), window) for i, window in enumerate(windows)]
    assert sum(map(bool, years)) <= 0.05 * len(years)


@pytest.mark.parametrize(
    ("size", "share", "period", "verdict"),
    [
        # Against 30%, the binomial tails are 2e-3, 9e-4 and 3e-11. A year of days allows 7e-5.
        (10, 0.8, "day", "inconclusive"),
        (40, 0.56, "day", "inconclusive"),
        (20, 1, "day", "fail"),
        (40, 0.56, "year", "fail"),
        (5000, 0.4, "day", "fail"),
    ],
)
def test_a_check_s_fail_must_be_unlikely_in_a_whole_year_of_parity(size, share, period, verdict):
    small = table([0], size=size, A=None, B=share, C=None)
    audit = audited(joined(table([0], size=5000, B=None, C=None), small), period=period)
    assert [row(each, "B")["verdict"] for each in (audit.disparities, audit.checks)] == [
        "fail",
        verdict,
    ]


def test_an_outage_in_such_a_year_is_seen():
    rows = sound_year.year(0)
    is_lost = (rows["g"] == "c") & rows["t"].isin(sound_year.DAYS[100:108])
    found = sound_year.alarms(rows[~is_lost], 7)
    assert {(each["site"], each["group_name"]) for each in found} == {("office", "c"), ("web", "c")}
