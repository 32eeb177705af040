"""A synthetic year of a fair model, whose volume has weekends, holidays and passing groups."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd

from fairsql import run
from fairsql.run import locate
from fairsql.spec import Spec
from fairsql.sql.plan import AddedPeriods

FIRST = datetime.date(2025, 1, 6)
DAYS = [FIRST + datetime.timedelta(i) for i in range(365)]
# Good Friday and Easter Monday, which make a break of four days, and the usual single ones.
HOLIDAYS = {
    datetime.date.fromisoformat(day)
    for day in ("2025-04-18", "2025-04-21", "2025-05-26", "2025-07-04", "2025-09-01")
} | {datetime.date(2025, 12, 25), datetime.date(2025, 12, 26), datetime.date(2026, 1, 1)}
SPEC = {"prediction": "p", "by": "g", "per": "site", "time": "t", "period": "day"}
SPEC |= {"weight": "n", "weight_type": "frequency"}
RATE = 0.3


def passing_group(random):
    """Its mean rows on each day: up to four, for spells of about a month."""
    is_there = np.cumsum(random.random(len(DAYS)) < 1 / 30) % 2 == random.integers(2)
    return is_there * random.uniform(0.3, 4)


def year(seed):
    """The office shuts at weekends and on holidays. In odd years, the web shop does too."""
    random, rows = np.random.default_rng(seed), []
    is_off = np.array([day.weekday() > 4 or day in HOLIDAYS for day in DAYS])
    for site, when_off in (("office", 0), ("web", 0 if seed % 2 else 0.3)):
        volume = np.where(is_off, when_off, 1) * random.lognormal(0, 0.2, len(DAYS))
        means = {"a": 300, "b": 200, "c": 40} | {f"s{i}": passing_group(random) for i in range(3)}
        for group, mean in means.items():
            n = random.poisson(volume * mean)
            selected = random.binomial(n, RATE)
            for p, count in ((1, selected), (0, n - selected)):
                rows.append(pd.DataFrame({"t": DAYS, "site": site, "g": group, "p": p, "n": count}))
    return pd.concat(rows).query("n > 0")


def alarms(rows, window):
    """What blocks on any night of the year. A run that adds every period judges each of them."""
    spec = Spec(**SPEC, checks=[{"metric": "selection_rate", "window": window}])
    with locate.connect(spec, rows) as database:
        results = run.scan(spec, database).results
    first = (FIRST - datetime.date(1970, 1, 1)).days
    results = replace(results, plan=replace(results.plan, added=AddedPeriods(first, first)))
    return [row for row in results.checks if row["blocking"]]


if __name__ == "__main__":
    for length in (1, 7, 28):
        n_years = sum(bool(alarms(year(seed), length)) for seed in range(200))
        print(f"window {length}: {n_years} of 200 years have a false alarm")
