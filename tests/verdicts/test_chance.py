"""A fail allows for the number of groups and for few events. Intervals and passes do not."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import BASIC, GYP, both_ways, confusion, row
from tests.support.fair_models import groups

RATE = BASIC | {"select": "selection_rate"}
MANY = "the gap could be chance among so many groups"


def selected(**counts):
    """For each group: how many were selected, and of how many."""
    each = (confusion(name, tp=k, tn=n - k) for name, (k, n) in counts.items())
    return [line for lines in each for line in lines]


def frame(rows):
    return pd.DataFrame(rows, columns=list(GYP))


PAIR = {"a": (600, 2000), "b": (96, 200)}
OTHERS = {f"c{i}": (30, 100) for i in range(28)}


def test_a_gap_that_fails_between_two_groups_could_be_chance_among_thirty(core_engine):
    two, thirty = (core_engine.load(GYP, selected(**PAIR, **more)) for more in ({}, OTHERS))
    each = (both_ways(core_engine, "disparities", **RATE, table=table) for table in (two, thirty))
    for alone, among in zip(*each, strict=True):
        alone, among = row(alone, "b"), row(among, "b")
        assert (alone["verdict"], among["verdict"]) == ("fail", "inconclusive")
        assert among["reason"] == MANY
        printed = ["low", "high", "ratio_low", "ratio_high", "p_value"]
        assert list(among[printed]) == list(alone[printed])


def test_a_pass_and_a_large_gap_are_as_they_were_among_thirty():
    rows = frame(selected(a=(3000, 10_000), b=(600, 2000), d=(140, 200), **OTHERS))
    found = fairsql.audit(rows, **RATE).disparities
    assert [row(found, group)["verdict"] for group in "bd"] == ["pass", "fail"]


def test_groups_too_small_to_fail_and_other_slices_or_attributes_do_not_count():
    tiny = {f"c{i}": (3, 9) for i in range(28)}
    rows = pd.concat([frame(selected(**PAIR, **tiny)).assign(site="x")])
    rows = pd.concat([rows, frame(selected(**OTHERS)).assign(site="y")])
    rows["h"] = np.arange(len(rows)) % 30
    found = fairsql.audit(rows, **RATE | {"by": ["g", "h"]}, per="site").disparities
    assert row(found, "b")["verdict"] == "fail"


def test_two_large_groups_fail_exactly_where_the_printed_interval_says():
    counts = range(660, 1000, 4)
    each = (frame(selected(a=(600, 2001), b=(k, 2000))).assign(k=k) for k in counts)
    found = fairsql.audit(pd.concat(each), **RATE, per="k").disparities.query("group_name == 'b'")
    assert list(found["verdict"] == "fail") == list(found["ratio_low"] > 1.25)
    assert {"fail", "inconclusive"} <= set(found["verdict"])


def test_one_event_that_wilson_s_interval_would_condemn_could_be_chance():
    found = row(fairsql.audit(frame(selected(a=(50, 10_000), b=(1, 20))), **RATE).disparities, "b")
    # At 1.25 times the reference's rate, 20 rows hold an event about one time in eight.
    assert stats.binom.sf(0, 20, 1.25 * 0.005) > 0.1
    assert (found["ratio_low"] > 1.25, found["verdict"]) == (True, "inconclusive")
    assert found["reason"] == "the gap could be chance with so few events"


def test_a_rule_on_the_estimate_makes_no_allowance():
    audit = fairsql.audit(frame(selected(**PAIR, **OTHERS)), **RATE, decide_by="estimate")
    assert row(audit.disparities, "b")["verdict"] == "fail"


def test_a_change_from_a_baseline_allows_for_the_groups_too():
    def verdict(**others):
        before = frame(selected(a=(6000, 20_000), b=(600, 2000), **others)).assign(at="2026-01-05")
        now = frame(selected(a=(6000, 20_000), b=(88, 200), **others)).assign(at="2026-02-05")
        check = {"metric": "selection_rate", "confidence": 0.95}
        check["baseline"] = {"since": "2026-01-01", "until": "2026-02-01"}
        spec = {"time": "at", "period": "month", "checks": [check]}
        return row(fairsql.audit(pd.concat([before, now]), **BASIC, **spec).checks, "b")["verdict"]

    assert (verdict(), verdict(**OTHERS)) == ("fail", "inconclusive")


@pytest.mark.slow
def test_the_largest_of_many_gaps_is_called_so_with_a_bound_that_allows_for_it():
    table = groups(1, 30, rows=12_000)
    for seed in range(3):
        chances = np.where(table["g"] == 0, 0.2, 0.32)
        table["p"] = np.random.default_rng(seed).random(len(table)) < chances
        text = fairsql.audit(table, prediction="p", by="g").summary()
        bounds = re.findall(r"of 29 comparisons, .*? it is at least (\d\.\d+) times", text)
        assert bounds
        assert all(1.25 <= float(bound) <= 0.32 / 0.2 for bound in bounds)
    one = frame(selected(a=(600, 2000), b=(140, 200), **OTHERS))
    assert "It is the largest proven gap of 29 comparisons" in fairsql.audit(one, **RATE).summary()


def test_among_many_groups_each_class_counts_as_a_comparison():
    def verdict(n_classes):
        rows = frame(selected(a=(600, 2000), b=(99, 200), c=(30, 100)))
        # The other predictions are spread evenly over the other classes.
        rows["p"] = np.where(rows["p"] == 1, 0, 1 + rows.index % (n_classes - 1))
        found = fairsql.audit(rows, task="multiclass", prediction="p", by="g").disparities
        return row(found, "b", **{"class": "0"})["verdict"]

    assert (verdict(2), verdict(40)) == ("fail", "inconclusive")
