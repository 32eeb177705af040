"""An alert says since when, a known gap does not hide the next, and broken data is no pass."""

import datetime
import json

import pandas as pd
import pytest

import fairsql
from tests.support import both_ways, command, row, write_spec
from tests.support.nights import COLUMNS, DAILY, RATE, audited, baseline, day, days, frame
from tests.support.oracle import assert_matches

A, EVEN, HARMED = (500, 1000), (450, 900), (720, 900)
TODAY = datetime.datetime.now(datetime.UTC).date()


def check(folder, rows, checks, *flags, **spec):
    frame(rows).to_csv(folder / "t.csv", index=False)
    path = write_spec(folder, source="t.csv", checks=checks, **DAILY | spec)
    return command("check", path, *flags)


def history(verdicts):
    """A day for each letter: f where b is harmed, e where it is even, and - for no rows."""
    sizes = {"f": HARMED, "e": EVEN, "F": (900, 900)}
    return [r for i, v in enumerate(verdicts, 1) if v != "-" for r in days(i, i, a=A, b=sizes[v])]


def day_of(value):
    return None if pd.isna(value) else pd.Timestamp(value).day


@pytest.mark.parametrize(
    ("verdicts", "window", "since"),
    [
        ("eeff", 1, 3),
        ("ffef", 1, 4),
        ("ef--f", 1, 2),
        ("fffe", 1, None),
        ("eFeeF", 2, 2),
        ("eFeeeF", 2, 6),
    ],
)
def test_fails_at_most_a_window_apart_are_one_episode(verdicts, window, since):
    found = row(audited(history(verdicts), RATE | {"window": window}).checks, "b")
    assert day_of(found["failing_since"]) == since


def test_each_period_of_a_rolling_check_has_its_own_start():
    found = audited(history("effef"), RATE | {"periods": "all"}).checks.query("group_name == 'b'")
    assert list(map(day_of, found["failing_since"])) == [None, 2, 2, None, 5]


def test_only_the_latest_period_has_new_alerts_and_so_has_an_acceptance_that_ends(tmp_path):
    assert "New" not in check(tmp_path, history("efe"), [RATE | {"periods": "all"}]).out
    accepted = [RATE | {"accept": [{"group": "g=b", "until": day(3)}]}]
    said = [check(tmp_path, history("fff"), accepted, "--until", day(n)).out for n in (2, 3, 4)]
    assert [("blocks" in out, "New: " in out) for out in said] == [(0, 0), (1, 1), (1, 0)]


def test_an_accepted_gap_that_looks_smaller_does_not_block_under_strict():
    rows, strict = days(1, 1, a=A, b=(560, 900)), RATE | {"strict": True}
    accept = {"accept": [{"group": "g=b", "until": "2999-01-01"}]}
    assert [audited(rows, strict | more).passed for more in ({}, accept)] == [False, True]


def test_new_alerts_come_first_with_their_counts_and_the_note(tmp_path):
    rows = days(1, 2, a=A, b=HARMED, c=EVEN) + days(3, 3, a=A, b=(900, 900), c=HARMED)
    old = RATE | {"name": "old", "window": 3}
    checks = [old, {"criterion": "equal_fpr", "note": "ask risk"}]
    said = " ".join(check(tmp_path, rows, checks).out.split())
    assert said.index("equal_fpr: FAIL") < said.index("old: FAIL")
    assert said.index("New, since 2025-03-03") < said.index("Ongoing, since 2025-03-01")
    assert ("720 of 900, against 500 of 1,000" in said, "Note: ask risk" in said) == (True, True)
    summary = json.loads(check(tmp_path, rows, checks, "--format", "json").out)["summary"]
    assert [(each["check_name"], each["new"]) for each in summary] == [
        ("old", False),
        ("equal_fpr", True),
    ]


@pytest.mark.parametrize(
    ("until", "others", "code", "words"),
    [
        (TODAY + datetime.timedelta(2), EVEN, 0, "accepted until"),
        (TODAY + datetime.timedelta(2), HARMED, 1, "accepted until"),
        (TODAY, EVEN, 1, "acceptance ended"),
    ],
)
def test_an_accepted_fail_does_not_block_until_its_day(tmp_path, until, others, code, words):
    accept = [{"group": "g=b", "until": until, "reason": "retraining"}]
    rows = days(1, 1, a=A, b=HARMED, c=others)
    ran = check(tmp_path, rows, [RATE | {"accept": accept, "strict": True}])
    said = " ".join(ran.out.split())
    assert (ran.code, words in said, "retraining" in said, "passed" in said) == (code, 1, 1, 0)


def test_an_accepted_group_that_does_not_exist_is_noted():
    accept = [{"group": "g=B", "until": "2999-01-01"}]
    audit = audited(history("f"), RATE | {"accept": accept})
    assert (audit.passed, any('Did you mean "g=b"' in n for n in audit.notes)) == (False, True)


@pytest.mark.parametrize("window", [1, 3])
@pytest.mark.parametrize(
    ("before", "strict", "blocks"),
    [(HARMED, False, True), (EVEN, False, False), (EVEN, True, True)],
)
def test_a_group_that_vanishes_is_undefined_and_blocks_if_it_was_failing(
    window, before, strict, blocks
):
    rows = days(1, 3, a=A, b=before, c=EVEN) + days(4, 4, a=A, c=EVEN)
    audit = audited(rows, RATE | {"strict": strict, "window": window})
    found = row(audit.checks, "b")
    assert (found["verdict"], found["blocking"], audit.passed) == ("undefined", blocks, not blocks)
    assert ("vanished" in found["reason"], day_of(found["failing_since"])) == (True, 4)
    assert row(audit.checks, "c")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("last_rows", "window", "nights", "blocks"),
    [
        (days(1, 3, b=HARMED), 1, 1, True),
        (days(1, 3, b=HARMED), 1, 40, True),
        (days(1, 3, b=EVEN), 1, 2, False),
        (days(1, 2, b=HARMED) + days(3, 3, b=(4, 5)), 1, 1, True),
        (days(1, 3, b=(40, 40)), 3, 9, True),
        (days(1, 3, b=(15, 15)), 1, 1, False),
    ],
    ids=["at once", "for good", "not failing", "lost at noon", "large when pooled", "small"],
)
@pytest.mark.slow
def test_a_failing_group_blocks_from_its_first_night_away(last_rows, window, nights, blocks):
    rows = last_rows + days(1, 3 + nights, a=A, c=EVEN)
    found = audited(rows, RATE | {"window": window}).checks
    assert list(found.query("blocking")["group_name"]) == ["b"] * blocks


@pytest.mark.parametrize(
    ("rows", "settings", "is_listed"),
    [
        (days(1, 1, b=(25, 50)), {}, True),
        (days(1, 1, b=(25, 49)), {}, False),
        (days(1, 1, b=(25, 50)), {"min_group_size": 11}, False),
        (days(1, 1, b=(25, 50)), {"min_share": "5%"}, False),
        (days(1, 1, b=EVEN), {"min_share": "5%"}, True),
        (days(1, 1, none=EVEN), {}, False),
        (days(0, 0, a=A, b=EVEN), {}, True),
        (days(0, 0, a=A, b=EVEN), baseline(0, 0), True),
    ],
)
@pytest.mark.slow
def test_only_a_named_group_that_was_large_can_vanish(rows, settings, is_listed):
    # No day 2, so the period before day 3 is day 1.
    rows = rows + days(1, 1, a=A, c=EVEN) + days(3, 3, a=A, c=EVEN)
    assert len(audited(rows, RATE | settings).checks) == 2 + is_listed


@pytest.mark.parametrize("spec", [{"reference": {"g": "b"}}, {"reference": "rest"}, {"per": "y"}])
@pytest.mark.slow
def test_a_vanished_group_changes_no_other_row(spec):
    now, check = days(2, 2, a=A, c=HARMED), RATE | {"simultaneous": True}
    found = audited(days(1, 1, a=A, b=EVEN, c=EVEN) + now, check, **spec).checks
    alone = audited(days(1, 1, a=A, b=(1, 1), c=EVEN) + now, check, **spec).checks
    assert_matches(found.query("group_name != 'b'"), alone)


def test_signs_of_broken_data_are_noted_without_any_setting():
    steady = days(1, 2, a=A, b=EVEN, none=(5, 10))
    assert audited(steady, reference={"g": "a"}).notes == ['no row\'s label "y" is positive.']
    said = " ".join(audited(steady + days(4, 4, a=A, B=(1, 2), none=EVEN)).notes)
    for words in ("day of 2025-03-03.", "lost a group", "b (900)", "new group", "up from 0.5%"):
        assert words in said


@pytest.mark.parametrize(
    ("last", "failing"),
    [
        (days(2, 2, a=A, b=EVEN, none=(0, 100)), {}),
        (days(2, 2, a=A, b=(0, 899)), {"min_rows": 1899}),
        ([], {"min_rows": 0}),
        (days(2, 2, a=A, b=(0, 799), none=(0, 201)), {"max_missing_group": 0.1005}),
        (days(2, 2, a=A, u=A), {"max_missing_group": 0.5}),
        (days(2, 2, a=A) + days(2, 2, None, b=A), {"min_labelled": 0.5}),
    ],
)
def test_each_expectation_is_one_blocking_row(last, failing):
    expect = {"min_rows": 1900, "max_missing_group": "10%", "min_labelled": 1}
    rows = frame(days(1, 1, a=A, b=EVEN) + last).assign(shop=lambda r: r.index % 2)
    spec = DAILY | {"prediction": None, "score": "p", "threshold": [0.2, 0.7], "per": "shop"}
    found = fairsql.audit(rows, **spec, expect=expect, until=day(3), unknown="u").checks
    assert list(found["check_name"]) == list(expect)
    blocking = found.query("blocking")
    assert dict(zip(blocking["check_name"], blocking["value"], strict=True)) == pytest.approx(
        failing
    )


@pytest.mark.parametrize(("days_ago", "code"), [(1, 0), (3, 1), (60, 1)])
def test_an_empty_night_fails_min_rows_however_long_the_outage(tmp_path, days_ago, code):
    rows = [(*r[:3], TODAY - datetime.timedelta(days_ago)) for r in days(1, 1, a=A, b=EVEN)]
    ran = check(tmp_path, rows, [], "--expect", "min_rows=100")
    assert (ran.code, "there are no rows after the day of" in ran.err) == (code, bool(code))
    assert (f"Ongoing, since {TODAY - datetime.timedelta(days_ago - 1)}" in ran.out) is bool(code)


def test_without_periods_all_the_rows_are_held_to_the_expectations():
    audit = audited(history("ee"), period=None, time=None, expect={"min_rows": 4000})
    assert list(audit.checks.iloc[0][["value", "blocking"]]) == [3800, True]
    assert "failing_since" not in audit.checks


def test_label_delay_lags_what_needs_labels_and_nothing_else():
    rows = history("ee-") + days(4, 6, None, a=A, b=EVEN)
    checks = [RATE, {"metric": "fpr"}, {"metric": "tnr", "lag": 5}]
    found = audited(rows, *checks, label_delay="3d", expect={"min_labelled": 0.9}).checks
    assert dict(zip(found["check_name"], map(day_of, found["period"]), strict=True)) == {
        **{"selection_rate": 6, "fpr": 2, "tnr": 1, "min_labelled": 2}
    }
    assert not found["offending"].any()


@pytest.mark.slow
def test_every_engine_gives_the_same_alerts(engine):
    usual = {"a": (30, 150), "b": (60, 100), "c": (20, 100), "d": (70, 100)}
    rows = days(1, 3, **usual) + days(4, 4, **usual | {"c": (95, 100)})
    rows += days(5, 5, None, a=(30, 150), b=(60, 100), c=(95, 100), none=(2, 9))
    accept = [{"group": "g=b", "until": "2999-01-01"}]
    spec = DAILY | {"label_delay": "1d", "until": day(7), "max_age": "1d"}
    spec["expect"] = {"min_rows": 100, "max_missing_group": 0.01, "min_labelled": 0.9}
    spec["checks"] = [
        RATE | {"name": "level", "accept": accept, "note": "it's {{ 100% }}"},
        {"name": "change", "metric": "fpr", "strict": True, **baseline(1, 3)},
    ]
    for found in both_ways(engine, "checks", table=engine.load(COLUMNS, rows), **spec):
        blocking = found[found["blocking"].astype(bool)]
        alerts = [
            (r.check_name, r.group_name, day_of(r.failing_since)) for r in blocking.itertuples()
        ]
        assert alerts == [
            *[("level", "c", 4), ("level", "d", 5), ("change", "c", 4)],
            *[
                ("max_age", "(all)", 6),
                ("min_rows", "(all)", 6),
                ("max_missing_group", "(all)", 5),
            ],
        ]
        expected = fairsql.audit(frame(rows), **spec).checks.query("check_name != 'max_age'")
        assert_matches(found.query("check_name != 'max_age'"), expected)
