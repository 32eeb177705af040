"""Changes between two models and splits of a gap, worked out from the rows in NumPy."""

import math

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint


def paired_change(before, after):
    """Newcombe's paired interval for two columns of 0 and 1, with two more changed rows."""
    n, (first, later) = len(before), (np.mean(before), np.mean(after))
    (first_low, first_high), (low, high) = (
        proportion_confint(np.sum(x), n, method="wilson") for x in (before, after)
    )
    spread = math.sqrt(first * (1 - first) * later * (1 - later))
    phi = np.corrcoef(before, after)[0, 1] if spread else 0
    rho = max(phi - 1 / (n * spread), 0) if phi > 0 else phi

    def margin(a, b):
        return math.sqrt(a * a + b * b - 2 * rho * a * b)

    change = later - first
    return {
        "value": later,
        "first_value": first,
        "change": change,
        "change_low": change - margin(later - low, first_high - first),
        "change_high": change + margin(high - later, first - first_low),
    }


def split(rows, column, group, reference, by="g", strata="tier"):
    """A row for each stratum that either side has, and for (all)."""
    rows = rows.dropna(subset=column)
    own, other = (rows[rows[by] == name].groupby(strata)[column] for name in (group, reference))
    both = rows[rows[by].isin([group, reference])][column].mean()
    pulls = [side.size() / side.size().sum() * (side.mean() - both) for side in (own, other)]
    gaps = (own.mean() - other.mean()).dropna()
    pooled = rows[strata].value_counts()[gaps.index]
    found = pd.DataFrame({"contribution": pulls[0].sub(pulls[1], fill_value=0)})
    found["within"] = (gaps * pooled / pooled.sum()).reindex(found.index, fill_value=0)
    found["mix"] = found["contribution"] - found["within"]
    found.index = [str(int(name)) for name in found.index]
    found.loc["(all)"] = found.sum()
    if min(side.size()[gaps.index].sum() / side.size().sum() for side in (own, other)) < 0.5:
        found[["within", "mix"]] = np.nan
    return found.rename_axis("stratum").reset_index().assign(group_name=group)
