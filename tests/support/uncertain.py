"""Synthetic rows with flags, probabilities and pairs, and their figures by other libraries."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep

Z = stats.norm.ppf(0.975)
FLAGS = {"by": "identity", "attributes": {"identity": {"flags": ["a", "b"]}}}
RACES = {"White": "p_w", "Black": "p_b", "Asian": "p_a"}
PROBABILITIES = {"by": "race", "attributes": {"race": {"probabilities": RACES}}}
COLUMNS = dict.fromkeys(["a", "y", "p", "w", "person"], "int")
COLUMNS |= dict.fromkeys(["b", "sex"], "text") | dict.fromkeys(["s", *RACES.values()], "double")
CASE_COLUMNS = {"id": "text", "g": "text", "p": "int", "s": "double", "pay": "double"}
NIGHTLY = {"prediction": "p", "time": "t", "period": "day"}
NIGHTLY["checks"] = [{"metric": "selection_rate"}]


def people(seed=0, n=1500):
    """Some flags and probabilities are missing. A tenth of the people are of a fourth race."""
    chance = np.random.default_rng(seed)
    shares = chance.dirichlet([0.2, 0.15, 0.1, 0.05], n).round(3)
    race = (chance.random(n)[:, None] > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
    a, b, y = (chance.random(n) < share for share in (0.3, 0.2, 0.4))
    s = np.clip(chance.normal(3 + 2 * y + 1.5 * a + (race == 1), 1.5).round(), 0, 9) / 10 + 0.05
    rows = pd.DataFrame({
        "a": pd.Series(a.astype(int), dtype=object).mask(np.arange(n) % 41 == 0, None),
        "b": pd.Series(np.where(b, "Yes", "no"), dtype=object).mask(np.arange(n) % 53 == 1, "NA"),
        "sex": chance.choice(["F", "M"], n, p=[0.4, 0.6]),
        **{"y": y.astype(int), "s": s, "p": (s > 0.5).astype(int)},
        **{"w": chance.integers(1, 4, n), "person": np.arange(n) // 2},
    })  # fmt: skip
    rows[[*RACES.values()]] = shares[:, :3]
    return rows.assign(p_a=rows["p_a"].astype(object).mask(rows.index % 67 == 2, None))


def nights(n=30_000):
    """Six days on which everyone is treated alike."""
    chance = np.random.default_rng(0)
    rows = pd.DataFrame(chance.dirichlet([0.3, 0.2, 0.2], n), columns=[*RACES.values()])
    rows[[*"abp"]] = chance.random((n, 3)) < [0.3, 0.3, 0.5]
    days = pd.date_range("2025-03-03", periods=6)
    return rows.astype(float).assign(t=np.repeat(days, n // 6))


def two_towns(chance, n, rates):
    """Groups b and h live in one town, and w and a in the other. Only the group sets the rate."""
    towns = (chance.dirichlet(mix, n) for mix in ([0.05, 0.6, 0.6, 0.01], [0.6, 0.01, 0.01, 0.4]))
    shares = np.where(chance.random((n, 1)) < 0.5, *towns)
    race = (chance.random((n, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
    rate = np.array(rates)[race]
    rows = pd.DataFrame(shares, columns=[*"wbha"])
    return rows.assign(race=race, rate=rate, p=chance.random(n) < rate)


def loaded(engine, rows, columns=COLUMNS):
    return engine.load(columns, rows[list(columns)].itertuples(index=False, name=None))


def sides(rows, flag):
    """The members, and those who are known not to be."""
    return rows[rows[flag].isin([1, "Yes"])], rows[rows[flag].isin([0, "no"])]


def gap_of_flag(rows, flag, among="y == 0"):
    (k, n), (j, m) = ((x["p"].sum(), len(x)) for x in sides(rows.query(among), flag))
    low, high = confint_proportions_2indep(k, n, j, m, "newcomb", "diff")
    found = {"n": n, "value": k / n, "reference_value": j / m}
    return found | {"difference_low": low, "difference_high": high}


def auc(positives, negatives):
    both = pd.concat([positives[positives["y"] == 1], negatives[negatives["y"] == 0]])
    return roc_auc_score(both["y"], both["s"])


def fieller(values, covariance):
    """The ratios r at which the first value less r times the second is 1.96 errors from 0."""

    def distance(r, z):
        contrast = np.array([1, -r])
        return contrast @ values - z * np.sqrt(contrast @ covariance @ contrast)

    ratio = values[0] / values[1]
    return optimize.brentq(distance, 0, ratio, (Z,)), optimize.brentq(distance, ratio, 99, (-Z,))


def _regressed(rows, columns, own, reference):
    """The fit at a row of each side, and the sums of the squared weights of those two."""
    terms = np.column_stack([np.ones(len(rows)), rows[columns].to_numpy(float)])
    member, other = (np.array([1, *(c == name for c in columns)]) for name in (own, reference))
    share = rows[own].mean()
    points = [member, other if reference else (terms.mean(axis=0) - share * member) / (1 - share)]
    weights = np.array(points) @ np.linalg.pinv(terms, rcond=1e-9)
    return weights @ rows["p"].to_numpy(float), (weights**2).sum(axis=1)


def _with_all_probabilities(rows, own, reference, listed, covariance):
    """With and without the rows of zeros, as docs/statistics.md gives the rule."""
    values, squares = _regressed(rows, listed, own, reference)
    fewer = _regressed(rows, [own, reference] if reference else [own], own, reference)[1]
    covariance = covariance * np.sqrt(np.outer(squares / fewer, squares / fewer))
    nonzero = _regressed(rows[rows[listed].sum(axis=1) > 0], listed, own, reference)[0]
    wider = max(values, nonzero, key=lambda rates: abs(rates[0] - rates[1]))
    return (values, covariance), (wider, covariance)


def envelope(rows, own, reference=None, listed=None):
    """The estimates of the share with p = 1, and the envelope of their intervals."""
    listed = listed or ([*RACES.values()] if own in RACES.values() else [own])
    y, b = rows["p"].to_numpy(float), rows[own].to_numpy(float)
    r = rows[reference].to_numpy(float) if reference else 1 - b
    terms = np.column_stack([np.ones(len(y)), b, r])[:, : 3 if reference else 2]
    fit, points = sm.OLS(y, terms).fit(cov_type="HC0"), np.array([[1, 1, 0], [1, 0, 1]])
    points = points[:, : terms.shape[1]]
    linear = points @ fit.params, points @ fit.cov_params() @ points.T
    means = np.array([np.average(y, weights=w) for w in (b, r)])
    influence = np.array([w * (y - m) / w.sum() for w, m in zip((b, r), means, strict=True)])
    ends, full = [], _with_all_probabilities(rows, own, reference, listed, linear[1])
    for values, covariance in (linear, (means, influence @ influence.T), *full):
        margin = Z * np.sqrt([1, -1] @ covariance @ [1, -1])
        own_margin, gap = Z * np.sqrt(covariance[0, 0]), values[0] - values[1]
        ends.append({
            "": (values[0] - own_margin, values[0] + own_margin),
            "difference_": (gap - margin, gap + margin),
            "ratio_": fieller(values, covariance),
        })  # fmt: skip
    found = {"n": b.sum(), "value": linear[0][0], "reference_value": linear[0][1]}
    found |= {"weighted_value": means[0], "weighted_ratio": means[0] / means[1]}
    for stem in ends[0]:
        found[f"{stem}low"] = min(each[stem][0] for each in ends)
        found[f"{stem}high"] = max(each[stem][1] for each in ends)
    return found


def cases(seed=0, n=150):
    """Group a has each case twice, and the others once. Some rows lack an id or a value."""
    chance = np.random.default_rng(seed)
    merit = chance.normal(size=n)
    rows = pd.concat(
        pd.DataFrame({"id": [f"c{i}" for i in range(n)], "g": g, "x": merit + shift})
        for g, shift in (("a", 0), ("a", 0), ("b", -0.4), ("c", 0))
    ).reset_index(drop=True)
    x = rows.pop("x") + chance.normal(0, 0.5, len(rows))
    rows = rows.assign(s=1 / (1 + np.exp(-x)), p=(x > 0).astype(int), pay=5e4 + 1e4 * x)
    rows = rows.astype(object)
    rows.loc[::37, "pay"], rows.loc[5::71, "id"], rows.loc[7::90, "p"] = None, None, None
    return rows.drop(index=range(2 * n, 2 * n + 4))


def paired(rows, column, group, reference="a"):
    """The counts, and a paired t of the cases' means."""
    means = rows.astype({column: float}).pivot_table(column, "id", "g")[[group, reference]]
    own, theirs = means.dropna().T.to_numpy()
    test, without_id = stats.ttest_rel(own, theirs), rows[rows["id"].isna() & rows[column].notna()]
    alone = [means[g].count() - len(own) + sum(without_id["g"] == g) for g in (group, reference)]
    return {
        **{"n_pairs": len(own), "n_lower": sum(own < theirs), "n_higher": sum(own > theirs)},
        **{"n_only_group": alone[0], "n_only_reference": alone[1]},
        **{"value": own.mean(), "reference_value": theirs.mean(), "p_value": test.pvalue},
        **dict(zip(["difference_low", "difference_high"], test.confidence_interval(), strict=True)),
    }


def flips(lower, higher, both=100, neither=100):
    """Cases of a and b, of which so many are selected only as a, and so many only as b."""
    kinds = [(1, 0)] * lower + [(0, 1)] * higher + [(1, 1)] * both + [(0, 0)] * neither
    rows = ((i, g, p) for i, own in enumerate(kinds) for g, p in zip("ab", own, strict=True))
    return pd.DataFrame(rows, columns=["id", "g", "p"])


def bonett_price(lower, higher, n):
    up, down = (higher + 1) / (n + 2), (lower + 1) / (n + 2)
    margin = Z * np.sqrt((up + down - (up - down) ** 2) / (n + 2))
    return up - down - margin, up - down + margin
