"""What `top` takes, and what it says of that."""

import datetime

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import LENDING, command, row
from tests.support.amounts import taken

SPEC = {"score": "s", "by": "g", "select": "selection_rate"}
DRAWS = {
    "signed": lambda r, n: r.normal(0, 1e-3, n),
    "whole": lambda r, n: r.integers(-3, 8, n),
    "close together": lambda r, n: 1e6 + r.random(n),
    "far apart": lambda r, n: 10 ** r.uniform(-40, 40, n),
}


def table(scores):
    return pd.DataFrame({"g": np.resize(["a", "b"], len(scores)), "s": scores})


@pytest.mark.parametrize("draw", DRAWS)
def test_top_takes_what_sorting_takes_on_any_scale(draw):
    rows = table(DRAWS[draw](np.random.default_rng(1), 20_000))
    tops = ["0.07%", "7%", "29%", "57%", "100%"]
    found = fairsql.audit(rows, **SPEC, top=tops).groups.query("group_name == 'a'")
    assert list(found["n_selected"]) == [taken(rows, top)[rows["g"] == "a"].sum() for top in tops]


def test_half_is_above_the_median_and_a_count_can_exceed_the_rows():
    rows = table([1, 2, 3, 3, 3, 4, 5, np.nan])
    for top, expected in [("50%", (2, 4, 2 / 7)), (5, (5, 3, 5 / 7)), (500, (7, 1, 1))]:
        total = fairsql.audit(rows, **SPEC, top=top).groups.iloc[0]
        assert tuple(total[["n_selected", "cut", "share_taken"]]) == expected


def test_the_summary_states_the_cut_and_a_note_tells_of_ties():
    audit = fairsql.audit(table([9] * 10 + [8] * 30 + [1] * 60), **SPEC, top="15%")
    assert "the top 15%: s >= 9, which takes 10 rows (10.00%)" in audit.summary()
    assert audit.notes == [
        "ties make top 15% smaller: it takes 10 rows (10.00%), down to a score of 9, since the "
        "rows with the next score would not all fit."
    ]


@pytest.mark.parametrize(("top", "smallest"), [("3%", "23.34%"), (6, "7")])
def test_a_top_that_takes_nobody_is_undefined_and_names_one_that_works(top, smallest):
    rows, checks = table([9] * 7 + [1] * 23), [{"criterion": "demographic_parity"}]
    audit = fairsql.audit(rows, **SPEC, top=top, checks=checks)
    assert set(audit.disparities["verdict"]) == {"undefined"}
    assert row(audit.disparities, "b")["reason"].endswith(f"the smallest that works is {smallest}")
    assert audit.notes[0].endswith(f"--top {smallest}")
    assert not audit.passed
    assert fairsql.audit(rows, **SPEC, top=smallest).groups["n_selected"][0] == 7


def test_a_slice_is_ranked_as_it_is_named_and_undated_rows_take_no_place():
    rows = table([1, 2, 3, 4, 5, 6, 9, 9]).assign(site=["N", "n ", "e", "S", None, None, "N", "S"])
    rows["t"] = [datetime.date(2025, 1, 1)] * 6 + [None] * 2
    spec = SPEC | {"top": 1, "per": "site", "normalize_groups": True, "time": "t"}
    spec["attributes"] = {"site": {"column": "site", "map": {"other": ["e", "s"]}}}
    totals = fairsql.audit(rows, **spec, since="2025-01-01").groups.query("attribute == '(all)'")
    assert dict(zip(totals["site"], totals["cut"], strict=True)) == {
        "(missing)": 6,
        "n": 2,
        "other": 4,
    }


def test_the_flag_takes_the_place_of_a_file_s_threshold():
    ran = command("audit", LENDING, "--top", "10%", "--top", "5%", "--format", "csv")
    assert [line.split(",")[0] for line in ran.out.splitlines()][:2] == ["top", "5%"]
