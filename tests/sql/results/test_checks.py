"""Checks wake people for a real gap, stay quiet for noise, and never pass on nothing."""

import datetime
import json
from xml.etree import ElementTree

import pandas as pd
import pytest

import fairsql
from tests.support import BASIC, GYP, command, confusion, write_spec

TODAY = datetime.datetime.now(datetime.UTC).date()
REFERENCE = confusion("a", 300, 100, 400, 100)
EQUAL = REFERENCE + confusion("b", 240, 80, 320, 80)
UNEQUAL = REFERENCE + confusion("b", 240, 200, 200, 80)
THIN = REFERENCE + confusion("b", 12, 4, 16, 4)
FPR = {"criterion": "equal_fpr"}


def check(folder, rows, checks, *flags, **spec):
    columns = [*GYP, "t"][: len(rows[0]) if rows else 3]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "t.csv", index=False)
    return command(
        "check", write_spec(folder, source="t.csv", checks=checks, **BASIC | spec), *flags
    )


def dated(rows, days_ago):
    return [(*row, TODAY - datetime.timedelta(days_ago)) for row in rows]


@pytest.mark.parametrize(
    ("rows", "settings", "code", "status"),
    [
        (EQUAL, {"max_difference": 0.1}, 0, "pass"),
        (UNEQUAL, {}, 1, "FAIL (blocks)"),
        (UNEQUAL, {"severity": "warn"}, 0, "FAIL (warns)"),
        (UNEQUAL, {"max_difference": 0.5}, 0, "pass"),
        (THIN, {}, 0, "inconclusive"),
        (THIN, {"strict": True}, 1, "INCONCLUSIVE (blocks)"),
        (THIN, {"decide_by": "estimate"}, 0, "pass"),
        (EQUAL + confusion("c", tp=20), {"max_difference": 0.1}, 0, "undefined"),
        (
            EQUAL + confusion("c", tp=20),
            {"max_difference": 0.1, "strict": True},
            1,
            "UNDEFINED (blocks)",
        ),
    ],
)
def test_the_exit_code_follows_verdict_severity_and_strictness(
    tmp_path, rows, settings, code, status
):
    ran = check(tmp_path, rows, [FPR | settings])
    assert (ran.code, f"equal_fpr: {status}\n" in ran.out) == (code, True), ran.out
    assert ("passed" in ran.out) is (status == "pass")
    assert ("window" in ran.out) is status.lower().startswith("inconclusive")


@pytest.mark.parametrize(
    ("rows", "spec"),
    [
        ([], {}),
        (REFERENCE, {}),
        (EQUAL, {"reference": {"g": "z"}}),
        ([*EQUAL, ("b", 2, 1)], {}),
        (confusion("a", tp=50) + confusion("b", tp=50), {}),
        (dated(EQUAL, 0), {"time": "t", "period": "day"}),
    ],
    ids=["no rows", "one group", "no reference", "invalid", "all undefined", "no period ended"],
)
def test_a_check_that_could_judge_nothing_blocks(tmp_path, rows, spec):
    ran = check(tmp_path, rows, [FPR], **spec)
    assert (ran.code, "UNDEFINED (blocks)" in ran.out) == (1, True), ran.err


def test_invalid_values_in_one_group_block_though_others_pass(tmp_path):
    rows = [(*row, 1) for row in EQUAL] + [("c", 1, 1, -1)]
    ran = check(
        tmp_path, rows, [FPR | {"max_difference": 0.1}], weight="t", weight_type="frequency"
    )
    assert (ran.code, "negative" in ran.err) == (1, True)


def test_a_spec_without_checks_or_with_an_unknown_attribute_is_an_error(tmp_path):
    assert check(tmp_path, EQUAL, []).code == 2
    assert "not in the spec's by" in check(tmp_path, EQUAL, [FPR | {"by": ["h"]}]).err
    with pytest.raises(fairsql.FairsqlError, match="no checks"):
        _ = fairsql.audit(tmp_path / "t.csv", **BASIC).passed


def test_the_latest_ended_period_is_judged_unless_lag_or_periods_say_otherwise():
    rows = dated(UNEQUAL, 0) + dated(EQUAL, 1) + dated(UNEQUAL, 3)
    checks = [
        FPR | {"name": "latest"},
        FPR | {"name": "gap in the calendar", "lag": 1},
        FPR | {"name": "lagged", "lag": 2},
        FPR | {"name": "all", "periods": "all"},
    ]
    frame = pd.DataFrame(rows, columns=[*GYP, "t"])
    audit = fairsql.audit(frame, **BASIC, time="t", period="day", max_difference=0.1, checks=checks)
    found = audit.checks[audit.checks["verdict"] != "reference"]
    ages = [None if pd.isna(day) else (TODAY - day.date()).days for day in found["period"]]
    assert list(zip(found["check_name"], ages, found["verdict"], strict=True)) == [
        ("latest", 1, "pass"),
        ("gap in the calendar", None, "undefined"),
        ("lagged", 3, "fail"),
        ("all", 3, "fail"),
        ("all", 1, "pass"),
    ]
    assert not audit.passed


def test_a_window_pools_the_evidence_that_one_period_lacks(tmp_path):
    day = confusion("a", fp=4, tn=17) + confusion("b", fp=8, tn=12)
    rows = [row for days_ago in range(1, 15) for row in dated(day, days_ago)]
    ran = check(
        tmp_path, rows, [FPR, FPR | {"window": 14}], "--format", "json", time="t", period="day"
    )
    found = [
        (r["n"], r["verdict"]) for r in json.loads(ran.out)["checks"] if r["group_name"] == "b"
    ]
    assert (ran.code, found) == (1, [(20, "inconclusive"), (280, "fail")])


@pytest.mark.parametrize(("days_ago", "code"), [(1, 0), (3, 1)])
@pytest.mark.parametrize("on_check", [False, True])
def test_max_age_fails_a_table_that_has_stopped_receiving_rows(tmp_path, days_ago, code, on_check):
    age = {"max_age": "2d"}
    checks, spec = ([FPR | age], {}) if on_check else ([FPR], age)
    assert check(tmp_path, dated(EQUAL, days_ago), checks, time="t", **spec).code == code


def test_rows_without_a_time_are_counted_and_noted():
    frame = pd.DataFrame([*dated(REFERENCE, 1), ("a", 1, 1, None)], columns=[*GYP, "t"])
    by_period = fairsql.audit(frame, **BASIC, time="t", period="day")
    bounded = fairsql.audit(frame, **BASIC, time="t", since="5d")
    assert (list(by_period.groups["n"]), list(bounded.groups["n"])) == (
        [900, 900, 1, 1],
        [900, 900],
    )
    assert all(any("missing in 1 row" in n for n in a.notes) for a in (by_period, bounded))


def test_junit_has_a_case_for_each_check_and_an_error_replaces_it(tmp_path):
    checks = [FPR | {"name": "<fpr> & \x07"}, {"metric": "tpr"}, {"metric": "fnr"}]
    ran = check(
        tmp_path, UNEQUAL, checks, "--junit", tmp_path / "out/j.xml", "--format", "markdown"
    )
    cases = ElementTree.parse(tmp_path / "out/j.xml").findall(".//testcase")
    assert [[mark.tag for mark in case] for case in cases] == [["failure"], [], ["skipped"]]
    assert "| tpr | pass |" in ran.out
    assert check(tmp_path, UNEQUAL, checks, "--junit", tmp_path / "out/j.xml", label="z").code == 2
    assert ElementTree.parse(tmp_path / "out/j.xml").getroot().get("errors") == "1"


def test_a_row_dated_in_the_future_does_not_keep_a_table_fresh(tmp_path):
    rows = dated(EQUAL, 30) + dated([("a", 1, 1)], -900)
    assert check(tmp_path, rows, [{"max_age": "2d"}], time="t").code == 1


def test_a_window_that_since_cuts_short_is_noted(tmp_path):
    rows, spec = dated(EQUAL, 1), {"time": "t", "period": "day", "since": "3d"}
    assert "fewer than its 4 periods" in check(tmp_path, rows, [FPR | {"window": 4}], **spec).err
    assert "fewer than" not in check(tmp_path, rows, [FPR | {"window": 3}], **spec).err


def test_a_calibrated_reference_alone_passes_no_check(tmp_path):
    rows = [("a", i % 2, 1, 0.5) for i in range(2000)] + [("b", None, 1, 0.5)]
    assert check(tmp_path, rows, [{"criterion": "calibration_within_groups"}], score="t").code == 1


def test_a_number_such_as_20250304_is_never_taken_for_seconds(store_engine):
    table = store_engine.load(GYP | {"t": "int"}, [("a", 1, 1, 20250304)])
    with pytest.raises(
        fairsql.FairsqlError, match=r"holds numbers|--time-format '%Y%m%d'|no rows.*since"
    ):
        fairsql.audit(store_engine.source, table=table, **BASIC, time="t", since="1970-01-01")
