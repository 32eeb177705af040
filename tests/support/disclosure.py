"""A reader who tries to work out a small set's counts from the figures that an audit shows.

It lists every small set of cells, and asks a linear program for the least and the most that the
set's count can be. fairsql reasons otherwise, from single cells, so this checks its method too.
"""

import itertools

import numpy as np
import pandas as pd
from scipy.optimize import linprog

COUNTS = {
    "n": lambda rows: rows["p"] >= 0,
    "n_selected": lambda rows: rows["p"] == 1,
    "tp": lambda rows: (rows["y"] == 1) & (rows["p"] == 1),
    "fp": lambda rows: (rows["y"] == 0) & (rows["p"] == 1),
    "tn": lambda rows: (rows["y"] == 0) & (rows["p"] == 0),
    "fn": lambda rows: (rows["y"] == 1) & (rows["p"] == 0),
}


def random_rows(seed, **n_values):
    """Synthetic people in a table of which some cells are empty, some small and some large."""
    chance, rows = np.random.default_rng(seed), []
    for values in itertools.product(*map(range, n_values.values())):
        size = chance.integers(*[(0, 1), (1, 5), (1, 12), (8, 60), (8, 60)][chance.integers(5)])
        cell = {name: f"{name}{value}" for name, value in zip(n_values, values, strict=True)}
        rates = chance.uniform(0.1, 0.9, 2)
        rows += [
            cell | dict(zip("yp", 1 * (chance.random(2) < rates), strict=True)) for _ in range(size)
        ]
    return pd.DataFrame(rows)


def members(cells, group):
    """Which cells a row of `groups` holds."""
    values = dict(part.split("=") for part in group["group_key"].split("&") if "=" in part)
    values |= {name: group[name] for name in cells.columns if group.get(name) is not None}
    return np.logical_and.reduce([cells[n] == v for n, v in values.items()] + [cells.index >= 0])


def small_sets(sizes, least, start=0):
    for i in range(start, len(sizes)):
        if sizes[i] < least:
            yield [i]
            yield from ([i, *more] for more in small_sets(sizes, least - sizes[i], i + 1))


def sets_of_few_people(people, least, start=0, so_far=frozenset()):
    """`people` has each cell's ids. A person who is in several cells counts once."""
    for i in range(start, len(people)):
        if len(together := so_far | people[i]) < least:
            yield [i]
            yield from ([i, *more] for more in sets_of_few_people(people, least, i + 1, together))


def disclosed(rows, names, shown, least, counts=COUNTS, unit=None):
    """The counts of small sets that follow from these rows of `groups`, which give the total too.

    An outcome that nobody in a slice has follows for all, so it is left out. With `unit`, the
    name of a column of ids, a set is small if it has few people.
    """
    counted = pd.DataFrame({name: COUNTS[name](rows) for name in COUNTS})
    counted = counted.groupby([rows[name] for name in names]).sum()
    cells, sizes = counted.index.to_frame(index=False), counted["n"].to_numpy()
    sums = np.array([members(cells, group) for group in shown], float).reshape(-1, len(cells))
    found, sets = [], list(small_sets(sizes, least))
    if unit:
        sets = list(sets_of_few_people([set(ids) for _, ids in rows.groupby(names)[unit]], least))
    for name in counts:
        known, truth = [group[name] for group in shown], counted[name].to_numpy()
        assert known == list(sums @ truth)
        # Each table that fits what is shown clears every set whose count it changes.
        others = [truth]
        for own in sets:
            wanted = np.isin(np.arange(len(cells)), own).astype(float)
            for sign in (1, -1):
                if all(abs(wanted @ (other - truth)) < 1e-6 for other in others):
                    bounds = (int(name == "n"), 1e6)
                    others.append(linprog(sign * wanted, A_eq=sums, b_eq=known, bounds=bounds).x)
            if all(abs(wanted @ (other - truth)) < 1e-6 for other in others):
                found.append((name, cells.iloc[own].to_dict("records"), wanted @ truth))
    return found
