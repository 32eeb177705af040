"""Whatever a check judged, and can no longer judge, blocks until it returns or is accepted."""

import pytest
import yaml

from tests.support import both_ways, command, row, write_spec
from tests.support.daily_table import (
    CHECK,
    COLUMNS,
    SPEC,
    as_lists,
    audited,
    blanked,
    blocking,
    day,
    joined,
    table,
    weekdays,
)
from tests.support.oracle import assert_matches

pytestmark = pytest.mark.slow

MONTH = table(range(30), size=60)
FOR_GOOD = "2999-01-01"
EVERY = {"A", "B", "C"}


def since(checks, group, **where):
    return row(checks, group, **where)["failing_since"].date()


@pytest.mark.parametrize(
    ("column", "where", "spec", "lost", "first", "what"),
    [
        ("p", "day >= 26", {}, EVERY, 26, "lost their predictions"),
        ("p", "day >= 20 and g == 'B'", {}, {"B"}, 20, "lost their predictions"),
        ("p", "day == 29 and id % 20 > 0", {}, EVERY, 29, "lost their predictions"),
        ("g", "day >= 20 and g == 'B'", {}, {"B"}, 20, "than usual lack a group"),
        ("g", "day == 29 and g == 'B'", {"unknown": "?"}, {"B"}, 29, "than usual lack a group"),
        ("id", "day >= 28 and g == 'B'", {"unit": "id"}, {"B"}, 28, "lost their ids"),
        ("t", "day >= 20", {}, EVERY, 19, "have no time"),
    ],
)
def test_rows_that_lose_a_value_block_at_once(column, where, spec, lost, first, what):
    audit = audited(blanked(MONTH, column, where), **spec)
    assert (blocking(audit.checks), audit.passed) == (lost, False)
    assert (since(audit.checks, "B"), what in row(audit.checks, "B")["reason"]) == (
        day(first),
        True,
    )


@pytest.mark.parametrize(
    ("column", "check", "spec"),
    [
        ("y", {"metric": "fpr"}, {"label": "y"}),
        ("y", {"metric": "y", "max_difference": 0.5}, {"amounts": "y"}),
    ],
)
def test_labels_and_amounts_may_be_three_days_late(column, check, spec):
    late, lost = (blanked(MONTH, column, f"day >= {n} and g == 'B'") for n in (27, 26))
    assert (audited(late, check, **spec).passed, blocking(audited(lost, check, **spec).checks)) == (
        True,
        {"B"},
    )


@pytest.mark.parametrize(
    "spec",
    [
        {"reference": "rest"},
        {"reference": "best", "favourable": "positive", "min_share": "5%"},
        {"control": "y", "unit": "id"},
        {"weight": "w", "weight_type": "sampling"},
        {"prediction": None, "score": "p", "threshold": [0.2, 0.7]},
        {"prediction": None, "score": "id", "top": "30%", "checks": [CHECK | {"min_ratio": 0.01}]},
        {"prediction": None, "models": {"old": {"prediction": "y"}, "new": {"prediction": "p"}}},
        {"task": "multiclass", "label": "y"},
        {"task": "regression", "label": "y", "checks": [{"metric": "mae", "window": 7}]},
        {"score": "p", "label": "y", "checks": [{"metric": "auc", "window": 7}]},
        {"suppress_below": 11},
    ],
)
def test_a_lost_group_blocks_whatever_else_the_spec_has(spec):
    sound = MONTH.assign(w=0.001, id=lambda r: r.index * 7919 % 5400)
    strays = sound.query("g != 'B' or day < 22 or index % 60 == 0")
    assert audited(sound, **spec).passed
    assert blocking(audited(strays, **spec).checks) == {"B"}


@pytest.mark.parametrize("window", [1, 7])
@pytest.mark.parametrize(("days_away", "blocks"), [(3, False), (4, True), (200, True)])
def test_a_group_may_miss_a_holiday_and_an_outage_never_heals_by_lasting(window, days_away, blocks):
    rows = joined(MONTH, table(range(30, 30 + days_away), size=60, B=None))
    found = audited(rows, {"window": window}).checks
    assert (blocking(found), since(found, "B")) == ({"B"} if blocks else set(), day(30))
    assert row(found, "B")["verdict"] == "undefined"


def test_a_few_stray_rows_never_become_the_norm():
    rows = table(range(230), size=60).query("g != 'B' or day < 30 or index % 60 < 6")
    assert since(audited(rows).checks.query("blocking"), "B") == day(30)


def test_a_failing_group_still_blocks_when_a_month_has_six_stray_rows():
    rows = joined(table([0, 31], B=0.6), table([62], B=None), table([62], size=6, A=None, C=None))
    assert blocking(audited(rows, {"window": 1}, period="month").checks) == {"B"}


@pytest.mark.parametrize(("last_day", "blocks"), [(28, False), (34, True)])
def test_an_export_may_end_early_in_its_last_week(last_day, blocks):
    rows = joined(table(range(28), size=60), table([last_day], size=6))
    assert audited(rows, {"window": 1}, period="week").passed is not blocks


@pytest.mark.parametrize("days", [range(30), range(0, 29, 7)], ids=["daily", "dated on Mondays"])
def test_a_last_week_that_ends_early_hides_no_loss(days):
    rows = table(days, size=60)
    for broken in (rows.query("g != 'B' or day < 28"), blanked(rows, "p", "g == 'B' and day > 27")):
        assert blocking(audited(broken, {"window": 1}, period="week").checks) == {"B"}


def test_a_group_that_has_returned_does_not_block():
    assert audited(MONTH.query("g != 'B' or day < 15 or day == 29")).passed


@pytest.mark.parametrize(
    ("size", "n_days", "blocks"), [(5, 90, False), (12, 7, False), (30, 7, True)]
)
def test_a_group_that_was_always_small_is_not_lost(size, n_days, blocks):
    rows = joined(
        table(range(n_days + 30), size=60),
        table(range(n_days), size=size, A=None, B=None, C=None, D=0.3),
    )
    assert audited(rows).passed is not blocks


@pytest.mark.parametrize(("share", "blocks"), [(1, True), (0.3, False)])
def test_a_group_that_is_large_only_in_its_window_is_lost_if_it_was_failing(share, blocks):
    small = table(range(60), size=8, A=None, B=None, C=None, D=share)
    assert audited(joined(table(range(80), size=60), small)).passed is not blocks


def test_one_large_load_does_not_become_the_norm():
    assert audited(joined(table([0], size=5000), table(range(1, 30), size=30))).passed


@pytest.mark.parametrize(
    ("spec", "check"),
    [({"per": "site"}, {"window": 1}), ({"by": "site", "reference": "largest"}, {"window": 1})],
)
@pytest.mark.parametrize("last", [26, 27, 28])
def test_a_site_that_shuts_at_weekends_is_not_lost(spec, check, last):
    days = range(last + 1)
    rows = joined(table(days, size=60), table(weekdays(days), "office", size=60))
    assert audited(rows, check, **spec).passed


def test_nor_is_a_model_that_never_runs_at_weekends():
    assert audited(blanked(table(range(28), size=60), "p", "day % 7 > 4")).passed


def test_a_lag_may_fall_on_the_whole_table_s_day_off():
    assert audited(table(weekdays(range(29)), size=60), {"window": 1, "lag": 1}).passed


def test_a_join_that_is_mended_loses_nothing():
    broken = blanked(blanked(MONTH, "site", "day < 20 and y == 1"), "g", "day < 20 and id % 3 == 0")
    assert audited(broken, per="site").passed


@pytest.mark.parametrize(
    ("undated", "blocks"), [("id % 200 == 0", False), ("day == 29", False), ("day > 27", True)]
)
def test_rows_without_a_time_block_if_they_could_be_the_newest_period(undated, blocks):
    rows = blanked(table(range(30), size=40), "t", undated)
    assert audited(rows).passed is not blocks
    assert audited(rows, until=day(30)).passed


@pytest.mark.parametrize(("undated", "blocks"), [("day > 19", True), ("id % 200 == 0", False)])
def test_rows_without_a_time_also_block_under_bounds_without_periods(core_engine, undated, blocks):
    spec = SPEC | {"period": None, "since": day(7), "checks": [{"metric": "selection_rate"}]}
    spec["table"] = core_engine.load(COLUMNS, as_lists(blanked(MONTH, "t", undated)))
    for found in both_ways(core_engine, "checks", **spec, expect={"min_rows": 1}):
        assert blocking(found) == (EVERY if blocks else set())


def test_a_lost_slice_blocks_until_the_alert_s_own_advice_is_followed(tmp_path):
    joined(MONTH, table(range(22), "R&D", size=60)).to_csv(tmp_path / "t.csv", index=False)

    def check(**more):
        spec = SPEC | {"source": "t.csv", "per": "site", "checks": [CHECK | more]}
        ran = command("check", write_spec(tmp_path, **spec))
        return ran.code, " ".join(ran.out.split())

    code, said = check()
    assert (code, said.count("no longer judged"), f"since {day(22)}" in said) == (1, 1, True)
    advice = said.partition("for good, add ")[2].partition(" in the check")[0]
    code, said = check(**yaml.safe_load(advice.replace("DATE", FOR_GOOD)), strict=False)
    assert (code, "It is accepted until" in said, "undefined." in said) == (0, True, False)
    assert check(**yaml.safe_load(advice.replace("DATE", str(day(29)))))[0] == 1


def test_a_group_can_be_accepted_in_one_slice():
    rows = joined(MONTH, MONTH.assign(site="shop")).query("g != 'B' or day < 20")
    accept = [{"group": "site=shop&g=B", "until": FOR_GOOD}, {"group": "site=x", "until": FOR_GOOD}]
    audit = audited(rows, {"accept": accept}, per="site")
    assert blocking(audit.checks, "site", "group_name") == {("web", "B")}
    assert any('site has no value "x"' in note for note in audit.notes)


@pytest.mark.parametrize(
    ("rows", "check", "words"),
    [
        (table([0, 1], B=0.9), {}, ["since 2025-03-03", "Close the gap", "group: g=B"]),
        (table([0, 1], size=20), {"strict": True}, ["since 2025-03-03", "a longer window"]),
        (table([0, 1], B=None, C=None), {}, ["since 2025-03-04", "Fix the source"]),
        (table([0, 1]), {"max_age": "2d"}, ["Since 2025-03-05", "Restart"]),
    ],
)
def test_whatever_blocks_says_since_when_and_what_to_do(tmp_path, rows, check, words):
    rows.to_csv(tmp_path / "t.csv", index=False)
    spec = write_spec(tmp_path, **SPEC | {"source": "t.csv", "checks": [CHECK | check]})
    said = " ".join(command("check", spec).out.split())
    assert [each for each in words if each not in said] == [], said


BASELINE = {"window": 1, "baseline": {"since": day(0), "until": day(5)}}


def test_a_group_without_a_baseline_is_judged_against_parity(tmp_path):
    known = table(range(5), size=500, B=0.6)
    rows = joined(known, table([0], size=3, A=None, B=None, C=None, E=0))
    rows = joined(rows, table([5], size=500, B=0.6, D=0, E=0, F=0.3))
    audit = audited(rows, BASELINE)
    assert (blocking(audit.checks), row(audit.checks, "D")["baseline_gap"]) == ({"D", "E"}, 1)
    audit.to_html(tmp_path / "page.html")
    assert "held to parity" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("share", "verdict"), [(0.52, "fail"), (0.36, "inconclusive")])
def test_a_new_slice_is_judged_against_the_baseline_of_all_slices(share, verdict):
    rows = joined(table(range(5), "v1", 2000, B=0.36), table([5], "v2", 2000, B=share))
    found = row(audited(rows, BASELINE, per="site", reference="largest").checks, "B", site="v2")
    assert (found["verdict"], found["baseline_gap"]) == (verdict, pytest.approx(1.2))


def test_every_engine_finds_the_same_losses(engine):
    rows = joined(
        table(range(8), size=30),
        table(range(3), "shut", size=30),
        table([7], "new", size=60, B=1),
    )
    rows = blanked(rows, "p", "day > 5 and g == 'C' and site == 'web'")
    check = BASELINE | {"metric": "selection_rate", "window": 2}
    check["accept"] = [{"group": "site=shut&g=C", "until": FOR_GOOD}]
    spec = SPEC | {"per": "site", "checks": [check], "expect": {"unique": ["site", "id"]}}
    rows = joined(rows, rows.query("day == 6 and g == 'A'").head(3))
    for found in both_ways(engine, "checks", table=engine.load(COLUMNS, as_lists(rows)), **spec):
        assert blocking(found.query("check_name != 'unique'"), "site", "group_name") == {
            *[("web", "C"), ("shut", "A"), ("shut", "B"), ("new", "B")]
        }
        assert list(found.query("check_name == 'unique'")["value"]) == [3, 0]
        assert_matches(found, audited(rows, **spec).checks)
