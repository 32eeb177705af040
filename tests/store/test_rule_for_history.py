"""A run never lessens what is stored unless it is told to, and comes back to what is unsettled."""

import datetime
from functools import partial

import pandas as pd
import pytest

import fairsql
from tests.support import nights, release
from tests.support.lending_days import COLUMNS, RANKED, day, rows_of_days
from tests.support.oracle import assert_matches
from tests.support.store import Store

pytestmark = pytest.mark.slow
GATE = {"reference": {"g": "A"}, "checks": [nights.RATE | {"window": 7}]}


@pytest.fixture
def store(core_engine, tmp_path):
    return partial(Store, core_engine, tmp_path)


@pytest.fixture
def anywhere(store_engine, tmp_path):
    return partial(Store, store_engine, tmp_path)


def test_restating_keeps_and_names_a_month_that_has_partly_aged_out(store):
    months = store(60, period="month")
    months.run()
    before, january = months.held(), datetime.date(2025, 1, 1)
    months.delete("t < '2025-01-29'")
    ran = months.run("--restate", "--since", "2025-01-30", "--until", "2025-01-31")
    assert "180 of the 1,560 rows stored for the month of 2025-01-01, as when rows age" in ran.err
    assert months.held() == before
    assert "2025-01-01: 1,560 rows before, 180 now" in months.follow(ran.err).out
    assert months.held() == before | {january: (180,) * 4}


def test_restating_everything_takes_every_erasure_and_backfill_and_no_ageing(anywhere):
    days = anywhere(12)
    days.delete(f"t >= '{day(8)}' AND t < '{day(9)}'")
    days.run()
    before = days.held()
    # One stray row is left of the oldest days, and the next has lost its first hour.
    days.delete(f"t < '{day(5)} 01:00:00' AND t > '{day(0)} 00:20:00' OR id = 30")
    days.add(8, 9)
    ran = days.run("--restate")
    newer = {period: own for period, own in days.in_source().items() if period > day(5)}
    assert days.held() == before | newer
    assert f"the 6 days from {day(0)} to {day(5)}, as when rows age out" in ran.err
    sizes = {n: "0 rows before, 60" if n == 8 else "60 rows before, 59" for n in range(6, 12)}
    assert ran.out.splitlines()[1:] == [f"{day(n)}: {sizes[n]} now" for n in sizes]


def test_a_scheduled_restatement_moves_the_present_on_within_the_spec_s_own_bounds(store):
    days = store(4, since=day(1))
    days.run("--until", day(2))
    days.run("--restate", "--until", day(4))
    assert len(days.select("period", "groups", "attribute = '(all)' AND period_complete")) == 3


def test_an_erasure_reaches_the_oldest_period_where_nothing_has_aged_out(store):
    days = store(3)
    days.run()
    days.delete("id IN (5, 6)")
    days.update("g = NULL WHERE id = 9")
    assert "warning" not in days.run("--restate").err
    assert days.held() == dict.fromkeys(map(day, range(3)), (58, 57, 58, 58))


def test_restating_keeps_the_history_of_a_source_that_is_empty_or_has_lost_its_newest(store):
    days = store(5)
    days.run()
    before = days.held()
    for condition in (f"t >= '{day(3)}'", "1 = 1"):
        days.delete(condition)
        assert "What is stored is kept" in days.run("--restate").err
        assert days.held() == before


@pytest.mark.parametrize(
    ("condition", "loss"),
    [
        ("g = 'B'", "has lost groups of the 8 days"),
        (f"t >= '{day(2)}' AND t < '{day(6)}'", "0 of the 240 rows stored for the 4 days"),
    ],
)
def test_a_whole_group_or_a_stretch_of_days_is_no_erasure(store, condition, loss):
    days = store(8)
    days.run()
    before = days.held()
    days.delete(condition)
    warning = days.run("--restate").err
    assert (loss in warning, days.held()) == (True, before)
    days.follow(warning)
    assert days.held() == days.in_source()


def test_an_erasure_of_the_very_first_row_is_not_taken_for_ageing(store):
    month = store(8, period="month")
    month.run()
    month.add(8, 9)
    month.delete("id = 0")
    assert "warning" not in month.run().err
    assert month.held() == month.in_source()


def test_a_restatement_reaches_the_days_that_a_span_in_since_has_left_behind(store):
    days = store(4, since=day(0))
    days.run()
    days.spec["since"] = day(2)
    days.delete("id = 30")
    days.run("--restate")
    assert days.held() == days.in_source()


@pytest.mark.parametrize(
    ("erased", "change", "code"),
    [
        (30, "g = 'A' WHERE id = 1", 0),
        (30, "p = 1 WHERE g = 'B'", 1),
        (0, "y = 1 WHERE y IS NULL", 1),
    ],
)
def test_a_day_that_waits_for_an_erasure_blocks_only_if_it_has_news(store, erased, change, code):
    days = store(4, checks=[nights.RATE])
    days.update(f"y = NULL WHERE id > 50 AND t >= '{day(3)}'")
    days.run()
    days.update(change)
    days.delete(f"id = {erased} AND t >= '{day(2)}'")
    assert "--drop-history" not in days.run().err
    assert days.check().code == code


def test_a_day_that_waits_for_an_erasure_blocks_if_its_amounts_were_corrected(anywhere):
    pay = {"score": None, "amounts": {"pay": {"sql": "100 + s"}}, "select": "pay"}
    days = anywhere(3, checks=[{"metric": "pay"}], **pay)
    days.run()
    days.delete(f"id = 30 AND t >= '{day(2)}'")
    days.run()
    assert days.check().code == 0
    days.update("s = s - 8 WHERE g = 'B'")
    assert "checks of it block" in days.run().err
    assert days.check().code == 1


def test_an_emptied_source_blocks_and_is_not_taken_for_one_that_has_aged(store):
    days = store(20, checks=[nights.RATE])
    days.update("y = NULL WHERE id < 9")
    days.run()
    days.delete("1 = 1")
    days.run()
    assert days.check().code == 1
    days.add(0, 20)
    days.run()
    assert (days.check().code, days.held()) == (0, days.in_source())


def test_after_missed_nights_a_week_that_can_never_be_whole_is_kept_and_the_job_goes_on(store):
    weeks = store(4, period="week", checks=[nights.RATE | {"window": 2}])
    weeks.run("--until", day(4))
    for first, end in ((2, 16), (8, 17)):
        weeks.reload(first, end)
        assert "checks of it block" in weeks.run("--until", day(end)).err
        assert weeks.held() == weeks.in_source() | {day(0): (240,) * 4, day(7): (420,) * 4}
        assert weeks.check().code == 1


@pytest.mark.parametrize("flags", [[], ["--full-refresh"]])
def test_an_erasure_waits_for_a_restatement_whose_flags_are_given(store, flags):
    days = store(4, lookback=2)
    days.run()
    before = days.held()
    days.delete(f"id = 30 AND t >= '{day(2)}'")
    warning = days.run(*flags).err
    assert (days.held(), "--drop-history" in warning) == (before, False)
    days.follow(warning)
    assert days.held() == days.in_source()
    assert "warning" not in days.run().err


@pytest.mark.parametrize(
    ("column", "lost", "spec"),
    [
        ("g", "groups", {}),
        ("y", "labels", {}),
        ("p", "predictions", {}),
        ("s", "scores", {}),
        ("id", "ids", {"unit": "id"}),
        ("id", "groups", {"attributes": {"site": {"sql": "id >= 0"}}, "per": "site"}),
        ("s", "values of s", {"score": None, "amounts": "s", "select": "s"}),
    ],
)
def test_a_broken_night_replaces_no_good_day_and_its_own_is_mended_later(store, column, lost, spec):
    days = store(4, lookback=1, **spec)
    days.run()
    days.add(4, 5)
    days.update(f"{column} = NULL")
    for flags in ([], ["--restate"]):
        assert f"the source has lost {lost} of the " in days.run(*flags).err
    stored = fairsql.audit(**days.spec, stored=days.name, until=day(4))
    days.reload(0, 4)
    assert_matches(stored.groups, fairsql.audit(**days.spec).groups)

    days.add(4, 12)
    days.update(f"{column} = NULL WHERE t >= '{day(4)}' AND t < '{day(5)}'")
    days.run()
    days.reload(0, 13)
    days.run()
    assert_matches(days.select("*", "groups"), fairsql.audit(**days.spec).groups)
    assert f"Scanned from {day(11)}" in days.run().out


def test_a_check_blocks_while_a_broken_night_keeps_the_rest_of_a_day_out(anywhere):
    days = anywhere(8, **GATE)
    days.delete(f"t >= '{day(7)} 06:00:00'")
    days.run("--until", day(8))
    assert days.check().code == 0
    days.reload(0, 8)
    days.update("g = NULL")
    assert "checks of it block" in days.run("--until", day(8)).err
    gate = days.check()
    said = " ".join(gate.out.split())
    assert (gate.code, "out of date, as the source has lost" in said) == (1, True)
    assert days.select("group_name", "checks", "blocking")
    days.reload(0, 8)
    days.run("--until", day(8))
    assert (days.check().code, days.held()) == (0, days.in_source())


def test_a_day_that_was_not_loaded_or_half_loaded_is_looked_for(store):
    days = store(16)
    days.delete(f"t >= '{day(9)}' AND t < '{day(10)}' OR t > '{day(11)} 05:00' AND t < '{day(12)}'")
    days.run()
    days.add(9, 10)
    assert f"Scanned from {day(9)}" in days.run().out
    days.reload(0, 16)
    assert f"Scanned from {day(11)}" in days.run().out
    assert days.held() == days.in_source()


def test_days_without_rows_in_every_week_are_not_looked_for(store):
    days = store(5)
    days.add(7, 12)
    days.add(14, 19)
    days.run()
    assert f"Scanned from {day(18)}" in days.run().out


@pytest.mark.parametrize("period", ["day", "month"])
def test_a_run_for_an_earlier_day_does_not_move_the_present_back(store, period):
    days = store(
        60,
        period=period,
        **GATE | {"checks": [nights.RATE | {"window": 1 + 6 * (period == "day")}]},
    )
    days.update(f"p = 1 WHERE g = 'B' AND t >= '{day(26 if period == 'month' else 50)}'")
    days.run("--until", day(60))
    before = days.held(), days.select("*", "checks"), days.select("*", "groups", "period_complete")
    assert days.check().code == 1
    for flags in ([], ["--since", day(19)], ["--no-scan"], ["--full-refresh"], ["--restate"]):
        assert "warning" not in days.run("--until", day(20), *flags).err
        assert (days.check().code, days.held()) == (1, before[0])
        assert_matches(days.select("*", "checks"), pd.DataFrame(before[1]))
        assert len(days.select("*", "groups", "period_complete")) == len(before[2])


def test_a_run_for_an_earlier_day_still_takes_that_day_s_late_rows(store):
    days = store(9)
    days.delete(f"id = 59 AND t < '{day(3)}'")
    days.run()
    days.reload(0, 9)
    days.run("--since", day(2), "--until", day(3))
    assert [own.rows for own in days.held().values()] == [59, 59, *[60] * 7]


def test_without_periods_an_earlier_day_is_refused(store):
    whole = store(4, period=None)
    whole.run()
    assert "add --full-refresh" in whole.run("--until", day(2), code=2).err
    assert "120 rows" in whole.run("--until", day(2), "--full-refresh").out


def test_labels_that_come_five_days_late_are_picked_up_without_label_delay(store):
    days = store(100)
    # Some never come, as with those who were declined and did not borrow elsewhere.
    never, late = "y = NULL WHERE id >= 54", "y = NULL WHERE id < 16 AND t >= '{}'"
    for night in (100, 101, 103, 108):
        days.reload(0, night)
        days.update(never)
        days.update(late.format(day(night - 5)))
        scanned_from = days.run("--until", day(night)).out
        assert days.held() == days.in_source()
    assert f"Scanned from {day(94)}" in scanned_from
    # Of the 27 people with the label 0, 9 were declined.
    settled = days.select("fpr", "groups", f"attribute = '(all)' AND period < '{day(103)}'")
    assert [row["fpr"] for row in settled] == pytest.approx([9 / 27] * 103)


def test_a_renamed_source_is_refused_with_a_way_on_that_keeps_the_history(store):
    days = store(5)
    days.run()
    before, old_name = days.held(), days.table
    days.delete(f"t < '{day(3)}'")
    days.add(5, 6)
    days.engine.execute(
        f"CREATE VIEW {old_name}_v2 AS SELECT *, g AS race, y AS bad FROM {old_name}"
    )
    days.spec |= {
        "table": f"{old_name}_v2",
        "label": "bad",
        "attributes": {"g": {"column": "race"}},
    }
    assert "run fairsql materialize once with --renamed" in days.run(code=2).err
    assert "--renamed" not in days.run("--renamed", "--bins", 4, code=2).err
    days.run("--renamed")
    days.run()
    assert days.held() == before | days.in_source()


def test_a_rebuild_is_refused_if_the_stored_spec_no_longer_fits_and_rows_are_gone(store):
    days = store(3)
    days.run()
    days.engine.execute(f"ALTER TABLE {days.table} DROP COLUMN s")
    days.spec["score"] = None
    days.delete(f"t < '{day(1)}'")
    assert "0 of the 60 rows" in days.run("--full-refresh", code=2).err
    assert "no longer fits" in days.run("--full-refresh", "--period", "week", code=2).err
    days.engine.insert(
        days.table,
        {c: k for c, k in COLUMNS.items() if c != "s"},
        [(*r[:4], r[5]) for r in rows_of_days(0, 1)],
    )
    days.run("--full-refresh")
    assert days.held() == days.in_source()


def test_the_statements_of_a_dry_run_obey_the_rule_too(postgres, tmp_path):
    days = Store(postgres, tmp_path, 4)
    days.run()
    before = days.held()
    days.delete(f"t < '{day(2)}'")
    days.add(4, 5)
    postgres.execute(days.run("--restate", "--dry-run").out)
    assert days.held() == before | days.in_source()


@pytest.mark.parametrize("spec", [{"unit": "id"}, {"prediction": None, "top": "30%", **RANKED}])
def test_what_the_release_stored_opens_whole_and_goes_on_without_its_extremes(anywhere, spec):
    days = anywhere(14, period="week", **spec)
    release.run("materialize", days.path, "--into", days.name)
    extremes = "score_min IS NOT NULL OR score_max IS NOT NULL"
    assert days.select("1 AS one", "tally", extremes)
    stored = fairsql.audit(days.engine.source, stored=days.name)
    assert_matches(stored.disparities, fairsql.audit(**days.spec).disparities)

    days.add(14, 21)
    whole = fairsql.audit(**days.spec)
    days.delete(f"t < '{day(9)}'")
    assert days.run("--restate").out.splitlines()[1:] == [f"{day(14)}: 0 rows before, 420 now"]
    for part in ("groups", "disparities"):
        assert_matches(days.select("*", part), getattr(whole, part))
    assert not days.select("1 AS one", "tally", extremes)
    assert "Upgrade fairsql" in release.run("materialize", days.path, "--into", days.name, code=2)


def test_no_column_of_a_tally_but_the_sums_holds_anyone_s_score(store):
    days = store(3, unit="id")
    days.run()
    scores = {row[4] for row in rows_of_days(0, 3)}
    rows = days.select("*", "tally")
    assert {name for row in rows for name, value in row.items() if value in scores} == {"score_sum"}


@pytest.mark.parametrize("scale", [{}, {"score_range": [0, 0.95]}])
def test_tied_scores_are_still_ranked_exactly_and_those_off_the_scale_noticed(store, scale):
    days = store(3, select=["auc"], period="week", **scale)
    days.update("s = FLOOR(s * 9) / 10 + 0.03")
    days.run()
    assert_matches(days.select("*", "disparities"), fairsql.audit(**days.spec).disparities)
    days.update("s = 1.5 WHERE id = 3")
    told = days.run(code=2 if scale else 0).err
    assert ("3 rows outside score_range" if scale else "some scores lie outside 0 to 1") in told
