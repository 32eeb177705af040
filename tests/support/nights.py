"""Synthetic days of decisions, for checks that look at time."""

import datetime

import pandas as pd

import fairsql

COLUMNS = {"g": "text", "y": "int", "p": "int", "t": "date"}
DAILY = {"label": "y", "prediction": "p", "by": ["g"], "time": "t", "period": "day"}
RATE = {"metric": "selection_rate"}


def day(number):
    return datetime.date(2025, 3, 1) + datetime.timedelta(number - 1)


def days(first, last, label=0, **groups):
    """Each group, given as (selected, rows), on each of those days. `none` has no name."""
    return [
        (None if name == "none" else name, label, int(i < selected), day(number))
        for number in range(first, last + 1)
        for name, (selected, size) in groups.items()
        for i in range(size)
    ]


def baseline(first, last):
    return {"baseline": {"since": day(first), "until": day(last + 1)}}


def frame(rows):
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"y": float})


def audited(rows, *checks, **spec):
    return fairsql.audit(frame(rows), **DAILY | {"checks": checks} | spec)
