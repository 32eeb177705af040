"""Seeded properties that hold for any table, spec or formula."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairsql
from tests.support import BASIC
from tests.support.oracle import assert_matches
from tests.support.synthetic import SCORED, random_table, seeded

TABLE = random_table(0, size=40).assign(h="x", t=pd.Timestamp("2025-01-01"))


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_renaming_and_respelling_change_no_number(seed):
    table, names = random_table(seed), dict(zip("abcd", ["Z", "日本", "o'k", "%"], strict=True))
    changed = table.sample(frac=1, random_state=seed).assign(
        g=lambda t: t["g"].map(names), y=lambda t: np.where(t["y"], "Yes", "n")
    )
    before = fairsql.audit(table, **SCORED, reference={"g": "a"}).disparities
    after = fairsql.audit(changed, **SCORED, reference={"g": "Z"}).disparities
    assert_matches(after, before.replace(names).drop(columns="group_key"))


@seeded(8)
@given(
    st.lists(
        st.tuples(
            *[st.sampled_from(["a", "", "(all)", None])] * 2, *[st.sampled_from([0, 1, None])] * 2
        ),
        min_size=1,
        max_size=30,
    )
)
def test_groups_add_up_to_the_total(rows):
    table = pd.DataFrame(rows, columns=["g", "h", "y", "p"])
    groups = fairsql.audit(table, **BASIC | {"by": ["g", "h", ("g", "h")]}).groups
    sums = groups.groupby("attribute")[["n", "tp", "fp", "tn", "fn", "n_missing_label"]].sum()
    assert len(sums) == 4
    assert len(sums.drop_duplicates()) == 1
    assert sums["n"].iloc[0] == len(rows)


SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=6),
    st.sampled_from(["g", "h", "y", "s", "t", "rest", "month", "2d", "sampling", 0.5, 2, "fpr"]),
)  # fmt: skip
KEYS = st.sampled_from(["g", "column", "edges", "sql", "map", "metric", "criterion", "lag", 1])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
FIELDS = st.sampled_from(sorted(set(fairsql.Spec.model_fields) - {"source"}))


@pytest.mark.slow
@seeded(250)
@given(st.dictionaries(FIELDS, VALUES, min_size=2, max_size=3))
def test_any_spec_gives_a_result_or_a_fairsql_error(fields):
    with contextlib.suppress(fairsql.FairsqlError):
        assert len(fairsql.audit(TABLE, **BASIC | fields).groups) > 1


ATOMS = st.sampled_from(
    ["tp", "fp", "n", "tpr", "mcc", "auc", "mean_score", "n_selected", "0", "2.5", "1e30"]
)
FORMULAS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner)
        | st.builds("{}({})".format, st.sampled_from(["-", "sqrt", "abs"]), inner)
    ),
    max_leaves=6,
)


@pytest.mark.slow
@seeded(20)
@given(FORMULAS | st.text("tpfn+-*/() .1e;", max_size=10))
def test_any_formula_gives_finite_numbers_or_a_spec_error(formula):
    try:
        spec = fairsql.Spec(**SCORED, metrics={"mine": formula})
    except fairsql.FairsqlError:
        return
    mine = fairsql.audit(TABLE, spec=spec).disparities.query("metric == 'mine'")
    assert not np.isinf(mine.select_dtypes("number")).any(axis=None)
    assert not ((mine["low"] > mine["value"]) | (mine["value"] > mine["high"])).any()
    assert not (mine["value"].isna() & (mine["verdict"] == "pass")).any()
