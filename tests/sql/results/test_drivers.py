"""A raw gap, split into the mix of strata and the gap within them."""

import numpy as np
import pandas as pd
import pytest

import fairsql
from tests.support import row
from tests.support.hiring import BERKELEY, COUNTED, applicants
from tests.support.oracle import assert_matches
from tests.support.pairs import split

QUOTED = '"(missing)"'


def test_berkeley_s_gap_is_all_in_the_mix_of_departments():
    rows = applicants(BERKELEY, "sex department")
    audit = fairsql.audit(rows, **COUNTED, by="sex", control="department")
    parts = ["contribution", "mix", "within"]
    whole, first = (row(audit.drivers, "women", stratum=name)[parts] for name in ("(all)", "0"))
    assert list(whole) == pytest.approx([-0.14165, -0.18428, 0.04264], abs=5e-6)
    assert list(first[1:]) == pytest.approx([-0.0876, 0.0419], abs=5e-5)
    assert (
        "The raw gap in selection rate between women and men is -14.2 points (30.4% against "
        "44.5%). The mix of department accounts for -18.4, and +4.3 remains"
    ) in audit.summary()
    assert "shows no cause" in audit.summary()


def patchy(n_strata):
    """Each group has only some of the strata, with long runs of others between them."""
    random, size = np.random.default_rng(3), 4 * n_strata
    tier = np.arange(size) % n_strata
    g = np.where(random.random(size) < 0.2, "c", "a")
    g = np.where(np.isin(tier, [1, n_strata // 2]) & (np.arange(size) < 3 * n_strata), "b", g)
    # A gap is split only if most of each side's rows lie in strata that both have.
    g, tier = np.append(g, ["a", "a", "c"] * size), np.append(tier, np.ones(3 * size, int))
    return pd.DataFrame({"g": g, "tier": tier, "pay": random.normal(100 + tier % 7, 3)})


@pytest.mark.parametrize("reference", ["largest", "rest", "highest"])
def test_it_adds_up_though_a_group_lacks_a_thousand_strata_in_a_row(reference):
    rows = patchy(2500)
    audit = fairsql.audit(rows, by="g", amounts="pay", control="tier", reference=reference)
    for group, found in audit.drivers.groupby("group_name"):
        theirs = found["reference_group"].iloc[0]
        sides = rows.assign(g=rows["g"].where(rows["g"] == group, theirs))
        assert_matches(found, split(sides if reference == "rest" else rows, "pay", group, theirs))
        controlled = row(audit.disparities, group)["difference"]
        assert row(found, stratum="(all)")["within"] == pytest.approx(controlled)
    assert audit.drivers["group_name"].nunique() == 2 + (reference == "rest")


def test_with_no_stratum_in_common_only_the_raw_gap_is_known():
    rows = applicants({("a", "x"): (30, 100), ("b", "y"): (10, 50)}, "g tier")
    found = row(fairsql.audit(rows, **COUNTED, by="g", control="tier").drivers, stratum="(all)")
    assert found["contribution"] == pytest.approx(-0.1)
    assert found[["mix", "within"]].isna().all()
    assert found["reason"] == "no stratum in common with the reference"


def test_strata_are_named_as_groups_are_and_none_passes_for_the_whole():
    names = ["(all)", "R&D 5%26", "&b=x", None, "(missing)"]
    rows = applicants({(g, name, "x"): (3, 9) for g in "ab" for name in names}, "g a b")
    one, two = (fairsql.audit(rows, **COUNTED, by="g", control=c).drivers for c in ("a", [*"ab"]))
    assert set(one["stratum"]) == {"(all)", '"(all)"', "R&D 5%26", "&b=x", "(missing)", QUOTED}
    assert set(two["stratum"][1:]) == {f"{name} & x" for name in (*names[:3], "(missing)", QUOTED)}


def test_it_needs_control_and_refuses_to_grow_past_the_limit():
    rows = pd.DataFrame({"g": range(3000), "tier": range(3000), "p": 1})
    with pytest.raises(fairsql.FairsqlError, match="--control"):
        _ = fairsql.audit(rows, by="g", prediction="p").drivers
    audit = fairsql.audit(rows, by="g", prediction="p", control="tier")
    with pytest.raises(fairsql.FairsqlError, match=r"9,00\d,000 rows, over the limit"):
        _ = audit.drivers
    assert "accounts for" not in audit.summary()
