"""How often the intervals hold the truth. docs/statistics.md has the figures.

Each slice of one table is an audit of its own.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairsql
from tests.support import uncertain

pytestmark = [pytest.mark.slow, pytest.mark.simulation]
N_AUDITS = 1000
NAMES = ["w", "b", "h", "a"]
# By name: the rows, how alike their probabilities are, each group's rate, and how the rate changes
# with the probability of b among the people of one group. The towns set their own probabilities.
ESTIMATED = {
    "the group alone": (1000, 0.5, [0.7, 0.4, 0.6, 0.75], 0),
    "no gap": (1000, 0.5, [0.5] * 4, 0),
    "the address too": (1000, 0.5, [0.7, 0.5, 0.7, 0.7], -0.15),
    "weak probabilities": (2000, 6, [0.7, 0.4, 0.7, 0.7], 0),
    "few events": (400, 0.5, [0.03, 0.06, 0.03, 0.03], 0),
    "two towns": (1000, None, [0.7, 0.48, 0.9, 0.35], 0),
}
# By name: the cases, the rows of each side, the shift, the noise, and the cut.
PAIRED = {
    "few cases": (30, 1, -0.3, 0.5, 0),
    "few changes": (200, 1, -0.05, 0.02, 0),
    "a rare decision": (300, 1, -0.3, 0.5, 1.8),
    "several names": (60, 3, -0.2, 1, 0),
    "no gap": (100, 1, 0, 0.5, 0),
}


def covered(found, name, truth):
    low, high = (found[f"{name}_{end}".lstrip("_")] for end in ("low", "high"))
    return ((low <= truth) & (truth <= high.fillna(np.inf))).mean()


def drawn(design, n):
    _, likeness, rates, by_address = ESTIMATED[design]
    chance = np.random.default_rng(len(design))
    if likeness is None:
        return uncertain.two_towns(chance, n, rates)
    shares = chance.dirichlet(np.array([0.55, 0.2, 0.15, 0.1]) * likeness, n)
    race = (chance.random(n)[:, None] > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
    rate = np.array(rates)[race] + by_address * shares[:, 1]
    return pd.DataFrame(shares, columns=NAMES).assign(
        race=race, rate=rate, p=chance.random(n) < rate
    )


@pytest.mark.parametrize("design", ESTIMATED)
def test_the_envelope_holds_the_true_gap_in_at_least_93_of_100(design):
    n = ESTIMATED[design][0]
    rows = drawn(design, n * N_AUDITS).assign(audit=lambda r: r.index // n)
    spec = {"by": "r", "attributes": {"r": {"probabilities": NAMES}}, "per": "audit"}
    own, shares = rows.query("race == 1")["rate"].mean(), {}
    for reference, others in (("rest", "race != 1"), ({"r": "w"}, "race == 0")):
        found = fairsql.audit(rows, **spec, prediction="p", reference=reference).disparities
        found, theirs = found.query("group_name == 'b'"), rows.query(others)["rate"].mean()
        truths = {"": own, "difference": own - theirs, "ratio": own / theirs}
        shares |= {(others, name): covered(found, name, x) for name, x in truths.items()}
        assert design != "no gap" or (found["verdict"] == "fail").mean() <= 0.01
    assert min(shares.values()) >= 0.93, shares


@pytest.mark.parametrize("design", PAIRED)
def test_a_paired_interval_holds_the_true_gap_in_at_least_93_of_100(design):
    (n, repeats, shift, noise, cut), chance = PAIRED[design], np.random.default_rng(len(design))
    ids = np.repeat(np.arange(n * N_AUDITS), 2 * repeats)
    is_b = np.arange(len(ids)) % 2
    x = chance.normal(size=n * N_AUDITS)[ids] + shift * is_b + chance.normal(0, noise, len(ids))
    rows = pd.DataFrame(
        {"audit": ids // n, "id": ids, "g": is_b, "p": x > cut, "pay": np.exp(x / 3)}
    )
    spec = {"by": "g", "reference": {"g": 0}, "per": "audit", "pair": "id", "amounts": "pay"}
    found = fairsql.audit(rows, **spec, prediction="p").pairs.query("group_name == '1'")
    deviation, shares = np.hypot(1, noise), {}
    truths = {
        "selection_rate": stats.norm.sf(cut, [shift, 0], deviation),
        "pay": np.exp(np.array([shift, 0]) / 3 + deviation**2 / 18),
    }
    for metric, (own, theirs) in truths.items():
        of_metric = found[found["metric"] == metric]
        shares[metric, "difference"] = covered(of_metric, "difference", own - theirs)
        shares[metric, "ratio"] = covered(of_metric, "ratio", own / theirs)
        assert shift or (of_metric["p_value"] < 0.05).mean() <= 0.07
    assert min(shares.values()) >= 0.93, shares


@pytest.mark.parametrize(("n", "separation", "shift"), [(500, 1, 0.5), (1500, 2.7, 1.4)])
def test_bpsn_s_and_bnsp_s_intervals_hold_the_truth_in_at_least_93_of_100(n, separation, shift):
    chance, size = np.random.default_rng(n), n * N_AUDITS
    a, y = chance.random(size) < 0.12, chance.random(size) < 0.3
    s = 1 / (1 + np.exp(-chance.normal(separation * (y - 0.5) + shift * a)))
    rows = pd.DataFrame({"audit": np.arange(size) // n, "a": a, "y": y, "s": s})
    spec = {"by": "i", "attributes": {"i": {"flags": "a"}}, "label": "y", "score": "s"}
    found, shares = (
        fairsql.audit(rows, **spec, per="audit", select="bpsn_auc, bnsp_auc").disparities,
        {},
    )
    for metric, moved in (("bpsn_auc", -shift), ("bnsp_auc", shift)):
        own, theirs = stats.norm.cdf(np.array([separation + moved, separation]) / 2**0.5)
        of_metric = found[found["metric"] == metric]
        shares[metric, ""] = covered(of_metric, "", own)
        shares[metric, "difference"] = covered(of_metric, "difference", own - theirs)
    assert min(shares.values()) >= 0.93, shares
