"""A synthetic table of three equal groups a day, and ways for it to break."""

import datetime

import pandas as pd

import fairsql

COLUMNS = {"id": "int", "site": "text", "g": "text", "y": "int", "p": "int", "t": "date"}
CHECK = {"metric": "selection_rate", "window": 7}
SPEC = {"prediction": "p", "by": "g", "reference": {"g": "A"}, "time": "t", "period": "day"}
SPEC |= {"checks": [CHECK]}
MONDAY = datetime.date(2025, 3, 3)


def day(number):
    return MONDAY + datetime.timedelta(number)


def table(numbers, site="web", size=200, **selected):
    """A, B and C have 30% selected on each of those days, unless `selected` gives another share."""
    shares = {"A": 0.3, "B": 0.3, "C": 0.3} | selected
    rows = [
        (site, group, i % 2, int(i < round(share * size)), day(number), number)
        for number in numbers
        for group, share in shares.items()
        if share is not None
        for i in range(size)
    ]
    rows = pd.DataFrame(rows, columns=["site", "g", "y", "p", "t", "day"], dtype=object)
    return rows.assign(id=rows.index.astype(object))


def joined(*tables):
    return pd.concat(tables, ignore_index=True)


def blanked(rows, column, where):
    is_lost = rows.infer_objects().eval(where, engine="python")
    return rows.assign(**{column: rows[column].mask(is_lost, None)})


def weekdays(numbers):
    return [number for number in numbers if number % 7 < 5]


def as_lists(rows):
    own = rows[list(COLUMNS)].astype(object)
    return own.where(own.notna(), None).to_numpy().tolist()


def audited(rows, check=(), **spec):
    return fairsql.audit(rows, **SPEC | {"checks": [CHECK | dict(check)]} | spec)


def blocking(checks, *columns):
    """The rows that block, as a set of their group's name, or of those columns' values."""
    found = pd.DataFrame(checks)
    found = found[found["blocking"].astype(bool)]
    if not columns:
        return set(found["group_name"])
    return set(map(tuple, found[list(columns)].astype(str).to_numpy()))
