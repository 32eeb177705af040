"""A fair model on sound data rarely blocks on any night of a year."""

import pytest

from tests.support import sound_year

pytestmark = [pytest.mark.slow, pytest.mark.simulation]


def test_a_sound_year_has_a_false_alarm_in_at_most_one_of_twenty():
    windows = [1, 7, 28] * 20
    years = [sound_year.alarms(sound_year.year(i), window) for i, window in enumerate(windows)]
    assert sum(map(bool, years)) <= 0.05 * len(years)


def test_an_outage_in_such_a_year_is_seen():
    rows = sound_year.year(0)
    is_lost = (rows["g"] == "c") & rows["t"].isin(sound_year.DAYS[100:108])
    found = sound_year.alarms(rows[~is_lost], 7)
    assert {(each["site"], each["group_name"]) for each in found} == {("office", "c"), ("web", "c")}
