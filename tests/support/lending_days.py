"""Synthetic days of decisions, and what a source and a stored tally hold of each period."""

import datetime
from collections import defaultdict
from typing import NamedTuple

import numpy as np

COLUMNS = {"id": "int", "g": "text", "y": "int", "p": "int", "s": "double", "t": "timestamp"}
WEEKLY = {"label": "y", "prediction": "p", "score": "s", "by": ["g"], "time": "t"}
WEEKLY |= {"period": "week", "select": ["selection_rate", "fpr"]}
# With end bins this narrow, an audit adds no finer ones, so its AUC equals a stored tally's.
RANKED = {"select": ["fpr", "auc"], "bins": [0.001, 0.2, 0.4, 0.6, 0.8, 0.999]}
ROWS_A_DAY = 60


class Held(NamedTuple):
    """A period's rows, and how many of them have each value."""

    rows: int
    groups: int
    labels: int
    predictions: int


def day(number):
    """Day 0 is a Monday."""
    return datetime.date(2025, 1, 6) + datetime.timedelta(number)


def rows_of_days(first, end):
    """Each of 60 people has a row a day, in order of id. Each group has 30% declined."""
    rows = []
    for number in range(first, end):
        scores = np.random.default_rng(number).random(ROWS_A_DAY)
        midnight = datetime.datetime.combine(day(number), datetime.time())
        for i, score in enumerate(scores):
            time = midnight + datetime.timedelta(minutes=10 + 23 * i)
            rows.append((i, "ABC"[i % 3], i // 3 % 2, int(i < 18), float(score), time))
    return rows


def start_of(time, unit):
    date = datetime.date.fromisoformat(str(time)[:10])
    back = {"day": 0, "week": date.weekday(), "month": date.day - 1}[unit]
    return date - datetime.timedelta(back)


def summed(rows, unit):
    """From rows of a time, a count, a group, a label and a prediction."""
    found = defaultdict(lambda: np.zeros(4, int))
    for time, count, *values in rows:
        found[start_of(time, unit)] += [count, *(count * (v is not None) for v in values)]
    return {period: Held(*found[period].tolist()) for period in sorted(found)}


def counted(engine, table, unit):
    return summed(
        (row.values() for row in engine.run(f"SELECT t, 1 AS n, g, y, p FROM {table}")), unit
    )


def held(engine, name):
    tally = (
        f"SELECT period, n_rows, by_g, label, prediction FROM {name}_tally WHERE attribute = 'g'"
    )
    return summed((row.values() for row in engine.run(tally)), "day")
