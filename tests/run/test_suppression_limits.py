"""The promise of suppress_below where people repeat, work is cut short, or periods are added."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairsql
from fairsql import api, limits
from fairsql.run import suppression
from fairsql.run.suppression import choosing
from fairsql.spec.model import overridden
from tests.run.test_suppression import BOTH, LEAST, SPEC, hidden, is_told, people, shown
from tests.support.disclosure import disclosed, random_rows

pytestmark = pytest.mark.filterwarnings("ignore::fairsql.errors.SuppressionWarning")

MONTHLY = {"time": "period", "period": "month"}


def leaks(rows, names, groups, **options):
    found = disclosed(rows, names, groups, LEAST, **options)
    return [each for each in found if not is_told(rows, *each[:2])]


def with_ids(rows, **n_people):
    """The groups of `a` that are named have so many people, and any other row is one person."""
    ids = [f"{a}{i % n_people.get(a, len(rows))}" for i, a in enumerate(rows["a"])]
    return rows.assign(id=ids)


def in_months(*months):
    dated = (rows.assign(period=f"2025-0{i}-01") for i, rows in enumerate(months, start=1))
    return pd.concat(dated, ignore_index=True)


def of_months_and_pooled(audit):
    pooled = pd.DataFrame(audit._summary.findings.pooled.records("groups"))
    return shown(audit.groups.astype({"period": str})) + shown(pooled)


def test_a_group_of_many_rows_and_few_people_is_hidden():
    rows = with_ids(people(big=200, mid=80, one=120), one=1)
    audit = fairsql.audit(rows, by="a", unit="id", select="fpr", **SPEC)
    assert hidden(audit) == {"one", "mid"}
    assert "no figure of fewer than 11 people can be worked out" in audit.summary()


def test_rows_without_an_id_are_not_counted_as_people():
    rows = with_ids(people(big=200, mid=80, anonymous=120))
    rows.loc[rows["a"] == "anonymous", "id"] = None
    audit = fairsql.audit(rows, by="a", unit="id", select="fpr", **SPEC)
    assert hidden(audit) == {"anonymous", "mid"}


def test_the_same_few_people_in_several_groups_do_not_cover_each_other():
    rows = with_ids(people(big=200, mid=80, c=24, d=24, e=24))
    rows["id"] = rows["id"].where(rows["a"].isin(["big", "mid"]), (rows.index % 8).astype(str))
    audit = fairsql.audit(rows, by="a", unit="id", select="fpr", **SPEC)
    assert hidden(audit) == {"c", "d", "e", "mid"}


def test_nor_do_they_make_a_large_group_by_coming_back_every_month():
    rows = in_months(*[with_ids(people(big=120, mid=80, few=24), few=6)] * 4)
    audit = fairsql.audit(rows, by="a", unit="id", select="fpr", **MONTHLY, **SPEC)
    groups = of_months_and_pooled(audit)
    assert {group["group_name"] for group in groups} == {"(all)", "big"}
    assert leaks(rows, ["a", "period"], groups, unit="id") == []


@pytest.mark.parametrize("seed", range(2))
def test_no_linear_program_finds_the_counts_of_a_few_people(seed):
    rows, chance = random_rows(seed, a=4, b=2), np.random.default_rng(seed)
    rows = pd.concat([rows] * 3, ignore_index=True)
    # A person has several rows, and may have both values of b.
    rows["id"] = rows["a"] + chance.integers(
        rows.groupby("a")["a"].transform("size") // 4 + 1
    ).astype(str)
    groups = fairsql.audit(rows, unit="id", select="fpr", **SPEC, **BOTH).groups
    assert len(shown(groups)) > 1
    assert leaks(rows, ["a", "b"], shown(groups), unit="id") == []


def test_months_that_could_show_little_give_way_to_all_of_them_together():
    rows = with_ids(in_months(*[people(big=8, mid=8)] * 6))
    audit = fairsql.audit(rows, by="a", unit="id", select="fpr", **MONTHLY, **SPEC)
    assert {group["group_name"] for group in of_months_and_pooled(audit)} == {"(all)", "big", "mid"}


def test_but_not_if_a_count_of_0_in_all_of_them_would_tell_of_a_small_month():
    rows = in_months(*(random_rows(seed, a=2, b=2) for seed in (6090, 6091)))
    audit = fairsql.audit(rows, select="fpr", **BOTH, **MONTHLY, **SPEC)
    assert leaks(rows, ["a", "b", "period"], of_months_and_pooled(audit)) == []


def test_more_people_than_the_tally_can_count_are_refused():
    rows = with_ids(people(big=200, mid=80))
    with pytest.raises(fairsql.FairsqlError, match="Set it to 32 or less"):
        fairsql.audit(rows, by="a", unit="id", **SPEC | {"suppress_below": 33})


@pytest.fixture
def allow_steps(monkeypatch):
    def allow(steps):
        monkeypatch.setattr(suppression, "_STEPS_OF_AN_AUDIT", 0)
        monkeypatch.setattr(choosing, "_FEWEST_PROGRAMS", 0)
        monkeypatch.setattr(choosing, "_FEWEST_STEPS", steps)

    return allow


@pytest.mark.parametrize("steps", [0, 1, 1.5])
def test_a_coarser_pattern_keeps_the_promise(steps, allow_steps):
    allow_steps(steps)
    rows = random_rows(1, a=4, b=3)
    with pytest.warns(fairsql.errors.SuppressionWarning) as caught:
        groups = fairsql.audit(rows, select="fpr", **SPEC, **BOTH).groups
    assert "more groups are hidden than may be needed" in str(caught[-1].message)
    assert (len(shown(groups)) > 1) == (steps > 0)
    assert leaks(rows, ["a", "b"], shown(groups)) == []


def test_so_does_one_of_periods_and_of_all_of_them_together(allow_steps):
    allow_steps(1.5)
    rows = in_months(*(random_rows(seed, a=4) for seed in range(3)))
    audit = fairsql.audit(rows, by="a", select="fpr", **MONTHLY, **SPEC)
    assert leaks(rows, ["a", "period"], of_months_and_pooled(audit)) == []


def test_too_many_small_cells_are_refused_before_any_is_chosen(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SMALL_CELLS", 1)
    monkeypatch.delattr(choosing.Chooser, "protect")
    with pytest.raises(fairsql.FairsqlError, match="more than suppress_below can protect"):
        fairsql.audit(people(big=90, few=4, some=5), by="a", **SPEC)


def unmarked(rows, monkeypatch, **fields):
    with monkeypatch.context() as patch:
        patch.setattr(suppression, "applied", lambda run: run)
        return api.run(rows, None, None, SPEC | {"select": "fpr"} | fields).require_sound()


def test_the_timeout_stops_the_choosing(monkeypatch):
    run = unmarked(people(big=90, mid=40, few=4), monkeypatch, by="a")
    run = replace(run, spec=overridden(run.spec, {"timeout": 1e-9}))
    with pytest.raises(fairsql.FairsqlError, match="to hide was stopped at the timeout"):
        suppression.applied(run)


def test_a_period_s_pattern_is_safe_and_depends_on_no_other_period(monkeypatch):
    months = [random_rows(seed, a=4, b=2) for seed in range(3)]
    alone, among_others = (
        suppression.in_each_period(
            unmarked(rows, monkeypatch, **BOTH, **MONTHLY).results, timeout=None
        ).hidden
        for rows in (in_months(months[0]), in_months(*months))
    )
    assert alone == {g: among_others[g] for g in among_others if g.period == "2025-01-01"}
    groups = fairsql.audit(months[0], label="y", prediction="p", select="fpr", **BOTH).groups
    kept = groups[groups["group_key"].isin([group.key for group in alone if not alone[group]])]
    assert len(kept) > 1
    assert leaks(months[0], ["a", "b"], kept.to_dict("records")) == []


def test_what_was_hidden_in_a_period_stays_hidden_and_few_rows_are_not_refused(monkeypatch):
    results = unmarked(
        in_months(people(big=90, mid=40, low=20, few=4)), monkeypatch, by="a", **MONTHLY
    ).results
    before = [suppression.SlicedGroup("2025-01-01", (), "a", "a=mid")]
    chosen = suppression.in_each_period(results, before, timeout=None).hidden
    assert {group.key for group in chosen if chosen[group]} == {"a=few", "a=mid"}

    results = unmarked(in_months(people(big=5, few=4)), monkeypatch, by="a", **MONTHLY).results
    assert list(suppression.in_each_period(results, timeout=None).hidden.values()) == [True] * 3
