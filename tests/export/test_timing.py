"""A finding over several periods says when it showed, and whether it goes on."""

import re

import pandas as pd
import pytest

import fairsql
from tests.support import LENDING, command
from tests.support.pages import WEEKLY, ended_gap, section, weekly

pytestmark = pytest.mark.slow

FPR = WEEKLY | {"select": "fpr"}


def told(rows, **spec):
    return section(fairsql.audit(rows, **FPR | spec), "Who is worse off")


def test_a_gap_that_has_ended_does_not_read_as_current():
    [finding] = told(ended_gap())
    # 12 weeks at 30% and 19 at 10%.
    assert finding.startswith("Over all 31 weeks, 18% of Rural people")
    assert (
        "It fails in 12 of 31 weeks: first in the week of 2025-03-24 and last in the week of "
        "2025-06-09. Over that time it was 30% against 10%. The gap has ended: in the 8 weeks "
        "since, it is 10.0% against 10.0%."
    ) in finding


def test_a_gap_that_single_weeks_are_too_small_to_show_is_not_said_to_have_ended():
    # 14.5% against 10% is too little for one week to prove, and plain over several.
    [finding] = told(weekly([300] * 3 + [145] * 28))
    assert "It fails in 3 of 31 weeks" in finding
    assert "The gap goes on: in the 28 weeks since, it is 14.5% against 10.0%." in finding


@pytest.mark.parametrize(("false_positives", "is_told"), [(165, False), (300, True)])
def test_one_week_s_fail_is_a_finding_only_if_it_is_more_than_chance(false_positives, is_told):
    audit = fairsql.audit(weekly([100] * 20 + [false_positives] + [100] * 10), **FPR)
    assert len(audit.findings) == 1
    assert ("In the week of 2025-05-26" in audit.summary()) == is_told
    assert ("One fail in single weeks could be chance among 31" in audit.summary()) != is_told


@pytest.mark.parametrize(
    ("days", "fields", "is_unfinished"),
    [(7, {}, False), (2, {}, True), (7, {"until": "2025-08-10"}, True)],
)
def test_an_unfinished_week_is_marked(days, fields, is_unfinished):
    said = fairsql.audit(weekly([100] * 31, days), **FPR | fields).summary()
    assert ("The latest week, which began on 2025-08-04, is unfinished" in said) == is_unfinished


def test_a_gap_that_has_reversed_is_told_from_both_sides():
    first, second = told(weekly([300] * 28 + [30] * 3))
    assert "The gap has reversed: in the 3 weeks since, it is 3.0% against 10%" in first
    assert second.startswith("In the week of 2025-08-04, 10% of Urban people")


def test_a_relapse_in_the_latest_week_is_not_taken_for_chance():
    [finding] = told(weekly([300] * 12 + [100] * 18 + [165]))
    assert "last in the week of 2025-08-04. That is the latest week." in finding


@pytest.mark.parametrize("elsewhere", [{"per": "site"}, {"by": ["g", ["g", "site"]]}])
def test_a_gap_has_not_ended_while_it_goes_on_in_another_slice_or_in_part_of_the_group(elsewhere):
    going_on = weekly([100] * 11 + [300] * 12 + [100] * 5 + [170] * 3).assign(site="south")
    rows = pd.concat([ended_gap().assign(site="north")] * 3 + [going_on])
    finding, *_ = told(rows, **elsewhere)
    assert "has ended" not in finding
    assert re.search("A gap also shows later: .*2025-08-04, 17% of", finding)


def test_a_gap_in_the_rows_without_a_time_is_not_said_to_have_ended():
    undated = weekly([300] * 31).assign(t=pd.NaT)
    [finding] = told(pd.concat([weekly([100] * 31), undated]))
    assert "It is not known whether the gap goes on" in finding
    assert "includes rows without a date" in finding


def test_a_gap_can_end_though_the_two_groups_change_places_as_the_best():
    [finding] = told(weekly([300] * 12 + [98] * 19), reference="best")
    assert "The gap has ended: in the 19 weeks since, it is 9.8% against 10.0%" in finding


def test_the_memo_of_a_check_s_gap_has_that_gap_s_figures_and_tolerance():
    checks = [{"metric": "fpr", "max_difference": 0.01}]
    audit = fairsql.audit(weekly([100] * 30 + [150]), **FPR, checks=checks)
    figures, limits = audit.to_markdown().partition("## The figures")[2].split("## Limits")
    assert re.search(r"(?s), in the week of 2025-08-04.*15.0% \| +10.0% \| +beyond", figures)
    assert "difference up to 0.01" in limits


@pytest.mark.filterwarnings("ignore::fairsql.errors.SuppressionWarning")
def test_no_span_of_periods_is_added_up_while_groups_may_be_hidden():
    rows = ended_gap()
    rows = rows[(rows["g"] == "Urban") | (rows["t"] < "2025-07-28") | (rows.index % 400 == 0)]
    finding, _ = told(rows, suppress_below=11)
    assert "last in the week of 2025-06-09. In 2 weeks it could not be judged. Worse" in finding


def test_a_later_gap_of_the_same_two_groups_names_only_its_measure():
    said = command("audit", LENDING, "--time", "scored_on", "--period", "month").out
    assert "Another measure fails in 2025-06: the mean score." in " ".join(said.split())
    assert "also shows later" not in " ".join(said.split())
