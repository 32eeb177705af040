"""A check against a baseline fails on a gap that grows or reverses, and on nothing else."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import command, row, write_spec
from tests.support.nights import DAILY, RATE, audited, baseline, day, days, frame

KNOWN = days(1, 4, a=(240, 2000), b=(400, 2000))
CHANGE = RATE | baseline(1, 4)


def years(count, length, rate_of_day, seed):
    """Two groups of 200 rows a day, at rates of 0.12 and the one given, as weighted rows."""
    random, frames = np.random.default_rng(seed), []
    year, number = (axis.ravel() for axis in np.mgrid[:count, 1 : length + 1])
    dates = np.datetime64(day(0)) + number
    for group, rate in (("a", 0.12), ("b", rate_of_day(number))):
        selected = random.binomial(200, rate, len(number))
        for p, w in ((1, selected), (0, 200 - selected)):
            frames.append(pd.DataFrame({"year": year, "t": dates, "g": group, "p": p, "w": w}))
    return pd.concat(frames)


def first_alarms(predictions):
    """For each year that has any, the first day after the baseline on which the check fails."""
    check = RATE | baseline(1, 28) | {"window": 7, "periods": "all"}
    spec = DAILY | {"label": None, "weight": "w", "weight_type": "frequency", "per": "year"}
    sql = fairsql.to_sql(table="predictions", result="checks", checks=[check], **spec)
    found = duckdb.connect().register("predictions", predictions).sql(sql).df()
    found["day"] = (found["period"] - pd.Timestamp(day(0))).dt.days
    return found.query("blocking and day > 28").groupby("year")["day"].min()


@pytest.mark.slow
@pytest.mark.simulation
def test_a_year_of_nights_rarely_has_a_false_alarm():
    assert len(first_alarms(years(400, 28 + 365, lambda _: 0.2, seed=1))) <= 0.05 * 400


@pytest.mark.slow
@pytest.mark.simulation
def test_a_rise_is_seen_within_days():
    alarms = first_alarms(years(400, 120, lambda n: np.where(n > 40, 0.3, 0.2), seed=2))
    assert len(alarms) > 0.9 * 400
    assert 1 <= np.median([*alarms - 40, *[np.inf] * (400 - len(alarms))]) <= 12


@pytest.mark.parametrize(
    ("selected", "settings", "verdict"),
    [
        (400, {}, "inconclusive"),
        (700, {}, "fail"),
        (300, {}, "pass"),
        (240, {}, "inconclusive"),
        (100, {}, "fail"),
        (0, {}, "fail"),
        (100, {"adverse_only": True}, "pass"),
        (700, {"max_change": 1.5}, "pass"),
        (440, {"decide_by": "estimate"}, "pass"),
        (441, {"decide_by": "estimate"}, "fail"),
        (219, {"decide_by": "estimate"}, "pass"),
        (218, {"decide_by": "estimate"}, "fail"),
        (440, {"decide_by": "estimate", "max_difference": 0, "max_change": 0.02}, "pass"),
        (441, {"decide_by": "estimate", "max_difference": 0, "max_change": 0.02}, "fail"),
        (199, {"decide_by": "estimate", "max_difference": 0, "max_change": 0.02}, "fail"),
    ],
)
@pytest.mark.slow
def test_the_tolerance_runs_from_parity_to_the_baseline_s_gap(selected, settings, verdict):
    rows = KNOWN + days(5, 5, a=(240, 2000), b=(selected, 2000))
    audit = audited(rows, CHANGE | settings, favourable="negative", reference={"g": "a"})
    found = row(audit.checks, "b")
    assert (found["verdict"], found["blocking"]) == (verdict, verdict == "fail")
    gap = 0.08 if "max_difference" in settings else 0.2 / 0.12
    assert list(found[["baseline_value", "baseline_gap"]]) == pytest.approx([0.2, gap])
    assert verdict != "fail" or "In the baseline it was" in audit._summary.outcomes[0].details[0]


def test_z_is_3_unless_the_check_gives_a_confidence():
    found = audited(
        KNOWN, CHANGE | {"name": "3"}, CHANGE | {"confidence": 0.9}, confidence=0.8
    ).checks
    levels = [2 * stats.norm.cdf(3) - 1, 0.9]
    exact = [stats.binomtest(400, 2000).proportion_ci(level, "wilson").low for level in levels]
    assert list(found.query("group_name == 'b'")["low"]) == pytest.approx(exact)


def test_a_baseline_that_is_itself_uncertain_proves_less():
    now = days(5, 5, a=(1200, 10_000), b=(3000, 10_000))
    thin = days(1, 4, a=(6, 50), b=(10, 50))
    assert [audited(before + now, CHANGE).passed for before in (KNOWN, thin)] == [False, True]


@pytest.mark.parametrize(
    "spec",
    [{}, {"reference": "best", "favourable": "negative"}, {"reference": "highest", "control": "y"}],
)
def test_both_sides_use_the_baseline_s_reference(spec):
    a, b = ((400, 2000), (100, 1000)) if "control" in spec else ((200, 2000), (200, 1000))
    rows = days(1, 4, a=a, b=b) + days(5, 5, a=b, b=a)
    found = audited(rows, CHANGE, RATE | {"name": "level"}, **spec).checks
    assert list(found["reference_group"]) == ["a", "a", "b", "b"]
    assert row(found, "b", check_name="selection_rate")["verdict"] == "fail"


def test_no_change_shown_is_quiet_everywhere_and_too_few_rows_are_not(tmp_path):
    spec = write_spec(tmp_path, source="t.csv", checks=[CHANGE | {"strict": True}], **DAILY)
    frame(KNOWN + days(5, 5, a=(24, 200), b=(40, 200))).to_csv(tmp_path / "t.csv", index=False)
    ran = command("check", spec, "--junit", tmp_path / "j.xml")
    assert (ran.code, "selection_rate: no change shown\n" in ran.out) == (0, True), ran.out
    assert ("inconclusive" in ran.out, "<skipped" in (tmp_path / "j.xml").read_text()) == (
        False,
    ) * 2
    frame(KNOWN + days(5, 5, a=(24, 200), b=(1, 3))).to_csv(tmp_path / "t.csv", index=False)
    assert "INCONCLUSIVE (blocks)" in command("check", spec).out


def test_a_baseline_without_any_rows_is_undefined():
    rows = KNOWN + days(5, 5, a=(240, 2000), b=(400, 2000))
    cut = audited(rows, CHANGE, since=day(5))
    assert (cut.passed, any("lacks some or all" in note for note in cut.notes)) == (False, True)
    assert set(cut.checks["verdict"]) == {"undefined"}


def test_a_baseline_that_has_not_ended_is_noted():
    assert any("not after its baseline" in n for n in audited(KNOWN, RATE | baseline(1, 400)).notes)


def test_scores_are_judged_in_their_own_units():
    random = np.random.default_rng(0)
    rows = frame(days(1, 5, a=(0, 3000), b=(0, 2000)))
    rows["s"] = random.random(len(rows)) / 2 + 0.1 * (rows["g"] == "b") * (
        1 + 3 * (rows["t"] == day(5))
    )
    rows["y"] = random.random(len(rows)) < 0.25
    limits = {"mean_score": 0.1, "calibration_error": 0.01}
    checks = [baseline(1, 4) | {"metric": m, "max_change": c} for m, c in limits.items()]
    for until, failing in ((day(5), []), (day(6), ["b", "b"])):
        audit = fairsql.audit(rows, **DAILY, score="s", checks=checks, until=until)
        assert list(audit.checks.query("blocking")["group_name"]) == failing
        assert audit.summary().count("FAIL (blocks)") == len(failing)


@pytest.mark.parametrize(
    ("check", "spec", "message"),
    [
        (CHANGE | {"max_difference": 0.1}, {}, "needs max_change"),
        (CHANGE, {"max_difference": 0.1}, "needs max_change"),
        (CHANGE | {"metric": "mcc"}, {}, "needs max_change"),
        (CHANGE | {"min_ratio": 0.5}, {}, "min_ratio does not apply.*max_change"),
        (RATE | {"max_change": 0.2}, {}, "needs a baseline"),
        (CHANGE, {"period": None}, "baseline needs --time and --period"),
        (CHANGE, {"period": "month"}, "no whole month"),
        (RATE | {"baseline": {"since": "60d", "until": "30d"}}, {}, "a fixed date"),
        (RATE | {"baseline": {"sinse": day(1), "until": day(4)}}, {}, 'Did you mean "since"'),
        (RATE | {"accept": [{"group": "b", "until": day(9)}]}, {}, "Write it as g=VALUE"),
        (RATE | {"accept": [{"group": "g=b"}]}, {}, "until: this field is required"),
        (RATE, {"label_delay": "30d", "period": None}, "--period"),
        (RATE, {"expect": {"min_labelled": 0.9}, "label": None}, "needs a label"),
        (RATE, {"expect": {"min_labelled": 90}}, "expected a share"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(check, spec, message):
    with pytest.raises(fairsql.FairsqlError, match=message):
        fairsql.to_sql(table="t", result="checks", **DAILY | spec, checks=[check])
