"""A finding over several periods says when it showed, and whether it goes on."""

import pytest

import fairsql
from tests.support.pages import WEEKLY, ended_gap, section, weekly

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


@pytest.mark.slow
def test_no_span_of_periods_is_added_up_while_groups_may_be_hidden():
    [finding] = told(ended_gap(), suppress_below=11)
    assert "last in the week of 2025-06-09. Worse for them" in finding
