"""Whether a table holds a model of several classes or of a number, judged by a pair of columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairsql.starter.profiles import Profile

_OF_THE_MODEL = re.compile("pred|predict.*|y?hat|forecast.*|estimated?|model|assigned")
_OF_THE_TRUTH = re.compile("label|target|truth|true|actual|observed|y")
_MOST_CLASSES, _MOST_NUMBERED_CLASSES = 50, 12


class Pair(NamedTuple):
    task: str
    label: Profile
    prediction: Profile


def _stem(column: Profile) -> list[str]:
    """Its name, without what marks it as true or predicted."""
    marks = (_OF_THE_MODEL, _OF_THE_TRUTH)
    return [word for word in column.words if not any(mark.fullmatch(word) for mark in marks)]


def _overlap(label: Profile, prediction: Profile) -> float:
    """The share of their joint span that both cover."""
    if not (label.span and prediction.span):
        return float(label.span == prediction.span)
    (low, start), (end, high) = (
        sorted(ends) for ends in zip(label.span, prediction.span, strict=True)
    )
    return (end - start) / (high - low) if high > low else 1


def _task(label: Profile, prediction: Profile) -> str | None:
    is_probability = prediction.span and 0 <= prediction.span[0] <= prediction.span[1] <= 1
    if is_probability and not (label.span and label.span[1] <= 1):
        return None
    if _overlap(label, prediction) <= 0:
        return None
    most = max(label.n_values, prediction.n_values)
    if label.span:
        return "regression" if most > _MOST_NUMBERED_CLASSES else "multiclass"
    return "multiclass" if most <= _MOST_CLASSES else None


def pair(columns: Sequence[Profile]) -> Pair | None:
    """A label of over two values and its prediction, such as y and y_hat. Or None."""
    many = [column for column in columns if column.n_values > 2 and not column.is_time]
    predictions = [c for c in many if any(map(_OF_THE_MODEL.fullmatch, c.words))]
    found = [
        Pair(task, label, prediction)
        for prediction in predictions
        for label in many
        if label not in predictions
        and (_stem(label) == _stem(prediction) or any(map(_OF_THE_TRUTH.fullmatch, label.words)))
        and (task := _task(label, prediction))
    ]
    return max(
        found,
        key=lambda p: (_stem(p.label) == _stem(p.prediction), _overlap(p.label, p.prediction)),
        default=None,
    )
