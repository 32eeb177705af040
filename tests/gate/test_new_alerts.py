"""`--fail-on new` blocks once for each thing that goes wrong, whenever it is first seen."""

import json
from xml.etree import ElementTree

import pytest

from tests.support import command, write_spec
from tests.support.daily_table import CHECK, SPEC, day, joined, table

pytestmark = pytest.mark.slow


class Nights:
    def __init__(self, folder, **spec):
        self.folder = folder
        own = {"source": "t.csv", "store": "h.duckdb", "checks": [CHECK | {"window": 1}]}
        self.spec = SPEC | own | spec

    def store(self, rows, morning, *flags):
        rows.to_csv(self.folder / "t.csv", index=False)
        self.flags = write_spec(self.folder, **self.spec), "--until", day(morning)
        ran = command("materialize", *self.flags, "--into", "f", *flags)
        assert ran.code == 0, ran.err

    def check(self, *flags):
        return command("check", *self.flags, "--stored", "f", "--fail-on", "new", *flags)

    def night(self, rows, morning):
        self.store(rows, morning)
        return self.check().code


def test_a_gap_blocks_on_its_first_night_and_so_does_a_second_one(tmp_path):
    job = Nights(tmp_path)
    rows = joined(table(range(3)), table([3, 4], B=0.7), table([5], B=0.7, C=0.7))
    assert [job.night(rows, morning) for morning in (3, 4, 5)] == [0, 1, 0]
    ran = job.check("--junit", tmp_path / "r.xml")
    assert "selection_rate: FAIL (ongoing)" in ran.out
    assert "Checks: 1 ongoing, 1 passed." in ran.out
    totals = ElementTree.parse(tmp_path / "r.xml").getroot().attrib
    assert (totals["failures"], totals["skipped"]) == ("0", "1")
    assert command("check", *job.flags, "--stored", "f").code == 1
    assert job.night(rows, 6) == 1
    [summary, _] = json.loads(job.check("--format", "json").out)["summary"]
    assert [alert.split(",")[0] for alert in summary["alerts"]] == ["New", "Ongoing"]
    # A replay of an earlier morning gives what that morning gave.
    replays = (("check", job.flags[0], "--stored", "f", "--until", day(n)) for n in (4, 5))
    assert [command(*each, "--fail-on", "new").code for each in replays] == [1, 0]


def test_a_gap_that_began_while_the_job_was_down_or_came_by_a_backfill_is_new(tmp_path):
    job, rows = Nights(tmp_path, lookback=5), joined(table(range(3)), table(range(3, 8), B=0.7))
    assert [job.night(rows, morning) for morning in (3, 7, 8)] == [0, 1, 0]
    corrected = joined(table(range(3)), table(range(3, 9), B=0.7, C=0.7))
    assert job.night(corrected, 9) == 1


def test_a_retry_or_a_restatement_on_the_same_day_does_not_use_up_the_alert(tmp_path):
    job, rows = Nights(tmp_path), joined(table(range(3)), table([3], B=0.7))
    assert [job.night(rows, morning) for morning in (3, 4, 4)] == [0, 1, 1]
    job.store(rows, 4, "--restate")
    assert job.check().code == 1


def test_a_failing_group_that_vanishes_and_a_source_that_stops_are_each_new(tmp_path):
    job, rows = Nights(tmp_path), joined(table(range(3), B=0.7), table([3, 4], B=None))
    codes = [job.night(rows, morning) for morning in (2, 3, 4, 5, 12, 13)]
    assert codes == [1, 0, 1, 0, 1, 0]


def test_a_gap_that_reverses_is_new(tmp_path):
    job, rows = Nights(tmp_path), joined(table(range(3), B=0.7), table([3], B=0.05))
    assert [job.night(rows, morning) for morning in (2, 3, 4)] == [1, 0, 1]


def test_a_job_that_dies_after_an_earlier_outage_is_new(tmp_path):
    job, rows = Nights(tmp_path), table([0, 1, 2, 12, 13])
    assert [job.night(rows, morning) for morning in (10, 14)] == [1, 0]
    ran = command("check", job.flags[0], "--stored", "f", "--fail-on", "new")
    assert (ran.code, "max_age: FAIL (blocks)" in ran.out) == (1, True)


def test_without_periods_a_gap_is_new_until_the_next_day_s_run(tmp_path):
    job, rows = (
        Nights(tmp_path, period=None, checks=[{"metric": "selection_rate"}]),
        table([0], B=0.7),
    )
    assert [job.night(rows, morning) for morning in (1, 2)] == [1, 0]


def test_without_a_stored_history_it_is_refused(tmp_path):
    ran = command("check", write_spec(tmp_path, **SPEC), "--fail-on", "new")
    assert (ran.code, "give --stored NAME" in ran.err) == (2, True)
