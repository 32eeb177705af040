"""Hiding keeps a gap where it can. Where it can't, only the publisher is told."""

import re
import warnings

import pytest

import fairsql
from fairsql.errors import SuppressionWarning
from tests.support import command, write_spec
from tests.support.hiring import COUNTED, applicants

SPEC = COUNTED | {"by": "g", "suppress_below": 11}
MAY_HIDE = "Some groups are hidden, so there may be a gap that is not shown here."


def audited(counts, names="g", **fields):
    """The audit, its hidden groups and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SuppressionWarning)
        audit = fairsql.audit(applicants(counts, names), **SPEC | fields)
    told = " ".join(str(each.message) for each in caught if each.category is SuppressionWarning)
    return audit, set(audit.groups.query("suppressed")["group_name"]), told


def test_the_group_with_a_gap_is_not_the_cover():
    audit, hidden, told = audited({"A": (140, 300), "B": (50, 200), "C": (19, 37), "D": (1, 3)})
    assert hidden == {"C", "D"}
    ratios = audit.impact.set_index("group_name")["impact_ratio"]
    assert ratios["B"] == pytest.approx((50 / 200) / (140 / 300))
    # One in three is under four-fifths of 19 in 37. The gap of B is still shown.
    assert "hides a gap for D (g: impact ratio)." in told


def test_a_failing_comparison_is_kept_where_there_is_no_impact_table():
    counts = {"A": (500, 1000), "B": (20, 100), "C": (200, 400), "D": (1, 2)}
    assert audited(counts, favourable=None)[1:] == ({"C", "D"}, "")


def test_nor_is_the_comparator_without_which_the_gap_would_vanish():
    # 45% is under four-fifths of the 60% of C, and not of the 50% of A.
    counts = {"A": (150, 300), "B": (90, 200), "C": (24, 40), "D": (2, 4)}
    assert audited(counts)[1:] == ({"A", "D"}, "")


@pytest.mark.parametrize("unknown", ["Unknown", None])
def test_the_unknown_are_the_first_cover(unknown):
    counts = {"women": (90, 200), "men": (150, 320), unknown: (100, 250), "non-binary": (1, 2)}
    _, hidden, _ = audited(counts, unknown="Unknown" if unknown else None)
    assert hidden == {unknown or "(missing)", "non-binary"}


def test_so_are_intersections_with_an_unknown_part():
    sizes = {"big": 200, "mid": 40, "Unknown": 120}
    counts = {(g, sex): (n // 2, n) for g, n in sizes.items() for sex in "FM"}
    counts |= {("few", "F"): (2, 4), ("few", "M"): (15, 30)}
    _, hidden, _ = audited(counts, "g sex", by=["g", "sex"], intersections=2, unknown="Unknown")
    assert hidden == {"few & F", "few & M", "Unknown & F", "Unknown & M"}


def test_each_slice_keeps_its_own_gap():
    sizes = {"A": 400, "B": 100, "C": 120, "D": 4}
    counts = {
        (g, job): (n // 5 if g == harmed else n // 2, n)
        for job, harmed in (("x", "B"), ("y", "C"))
        for g, n in sizes.items()
    }
    audit, _, told = audited(counts, "g job", per="job")
    low = audit.impact.query("impact_ratio < 0.8")
    assert (list(zip(low["job"], low["group_name"], strict=True)), told) == (
        [("x", "B"), ("y", "C")],
        "",
    )


def test_a_gap_that_shows_only_over_all_periods_is_kept():
    sizes = {"A": (100, 200), "B": (6, 24), "C": (30, 60), "D": (1, 2)}
    counts = {(g, f"2025-0{month}-01"): own for month in range(1, 6) for g, own in sizes.items()}
    audit, hidden, _ = audited(counts, "g t", time="t", period="month", favourable=None)
    assert hidden == {"C", "D"}
    assert '25% of people with g "B"' in audit.summary()


def test_a_gap_that_is_lost_with_its_comparator_is_told_and_still_fails_a_check():
    counts = {"A": (150, 300), "B": (135, 300), "C": (6, 10), "Unknown": (20, 40)}
    check = {"metric": "selection_rate", "name": "gate"}
    rules = {"reference": "best", "decide_by": "estimate", "min_group_size": 1, "checks": [check]}
    audit, hidden, told = audited(counts, unknown="Unknown", **rules)
    assert hidden == {"C", "Unknown"}
    assert re.search(r"hides a gap for B \(g: impact ratio, selection_rate\)\.", told)
    # 45% is under four fifths of the hidden 60%, and not of the shown 50%.
    verdicts = audit.checks.set_index("group_name")
    assert (verdicts["verdict"].to_dict(), audit.passed) == ({"A": "pass", "B": "fail"}, False)
    assert verdicts.select_dtypes("number").isna().all(axis=None)


@pytest.mark.slow
def test_what_is_shared_is_the_same_whether_or_not_a_hidden_group_has_a_gap(tmp_path):
    shared, told = [], []
    # The unknown and the few have 102 hired between them, either way.
    for hired in (5, 0):
        counts = {"F": (500, 1000), "M": (600, 1200), "Unknown": (102 - hired, 200)}
        rows = applicants(counts | {"few": (hired, 10)}, "g")
        rows.loc[rows.index.repeat(rows["people"])].to_csv(tmp_path / "d.csv", index=False)
        spec = {"prediction": "hired", "favourable": "positive", "unknown": "Unknown"}
        path = write_spec(tmp_path, source="d.csv", by="g", suppress_below=11, **spec)
        ran = [
            command("audit", path),
            command("audit", path, "--result", "findings"),
            command("audit", path, "--result", "findings", "--format", "markdown"),
            command("audit", path, "--result", "impact", "--format", "json"),
            command("report", path, "--layout", "impact", "-o", tmp_path / "i.md"),
        ]
        shared.append([*(each.out for each in ran), (tmp_path / "i.md").read_text()])
        told.append(["warning: suppress_below hides a gap for few" in each.err for each in ran])
    assert shared[0] == shared[1]
    assert told == [[False] * 5, [True] * 5]

    summary, findings, markdown, json, _, page = (" ".join(text.split()) for text in shared[0])
    assert all(MAY_HIDE in text for text in (summary, findings, markdown))
    assert "A hidden group may have a gap" in json
    assert "table Some figures are hidden, so this page can't show whether every" in page
    assert re.search(r"demographic_parity undefined 1/1 few \(hidden\)", summary)


def test_no_summary_opens_as_clean_when_only_one_period_hides_a_group():
    sizes = {"A": 2000, "B": 1000, "C": 600, "D": 600}
    counts = {(g, f"2025-0{m}-01"): (n // 2, n) for m in (1, 2, 3) for g, n in sizes.items()}
    counts |= {("D", f"2025-0{month}-01"): (4, 8) for month in (1, 2)}
    checks = [{"metric": "selection_rate"}]
    audit, _, _ = audited(counts, "g t", time="t", period="month", checks=checks)
    assert audit.summary().splitlines()[3] == f"- {MAY_HIDE}"
    assert MAY_HIDE in audit._repr_html_()


def test_with_nothing_hidden_nothing_is_said_of_it():
    audit, hidden, told = audited({"A": (500, 1000), "B": (500, 1000)})
    assert (hidden, told) == (set(), "")
    assert MAY_HIDE not in audit.summary()
