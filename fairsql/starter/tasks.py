"""Whether a table holds a model of several classes or of a number, judged by a pair of columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from fairsql.starter.evidence import Roles, has_word
from fairsql.starter.profiles import Profile

_OF_THE_MODEL = "pred|preds|predict.*|y?hat|ypred|forecast.*|estimated?|fitted|model|assigned"
_OF_THE_TRUTH = "label|target|truth|true|actual|obs|observed|y|ytrue"
_MOST_NUMBERED_CLASSES = 12
_IN_ORDER = ("none", "very low", "low", "medium", "moderate", "high", "very high")


class _Pair(NamedTuple):
    task: str
    label: Profile
    prediction: Profile


def _stem(column: Profile) -> list[str]:
    """Its name, without what marks it as true or predicted."""
    return [w for w in column.words if not re.fullmatch(f"{_OF_THE_MODEL}|{_OF_THE_TRUTH}", w)]


def _task(label: Profile, prediction: Profile) -> str | None:
    """The task, if the two columns hold the same kind of value."""
    if not (label.span and prediction.span):
        shared = label.counts.keys() & prediction.counts.keys()
        return "multiclass" if shared and 2 * len(shared) >= prediction.n_values else None
    is_probability = 0 <= prediction.span[0] <= prediction.span[1] <= 1
    overlaps = max(label.span[0], prediction.span[0]) < min(label.span[1], prediction.span[1])
    if not overlaps or (is_probability and label.span[1] > 1):
        return None
    is_few = max(label.n_values, prediction.n_values) <= _MOST_NUMBERED_CLASSES
    return "multiclass" if is_few and label.is_whole and prediction.is_whole else "regression"


def _pairs(columns: Sequence[Profile]) -> list[_Pair]:
    """Labels of over two values with their predictions, such as y and y_hat."""
    many = [column for column in columns if column.n_values > 2 and not column.is_time]
    predictions = [column for column in many if has_word(column, _OF_THE_MODEL)]
    found = [
        _Pair(task, label, prediction)
        for prediction in predictions
        for label in many
        if label not in predictions
        and (
            _stem(label) == _stem(prediction)
            or has_word(label, _OF_THE_TRUTH)
            or (not label.span and label.counts and label.values == prediction.values)
        )
        and (task := _task(label, prediction))
    ]
    return [pair for pair in found if _stem(pair.label) == _stem(pair.prediction)] or found


def choose(found: Roles) -> bool:
    """Chooses the task, the label and the prediction if one pair fits. Says whether any does."""
    pairs = _pairs(found.free)
    if len(pairs) != 1:
        found.offer("label", (pair.label for pair in pairs))
        found.offer("prediction", (pair.prediction for pair in pairs))
        if pairs:
            found.candidates["task"] = sorted({pair.task for pair in pairs})
        return bool(pairs)
    [(task, label, prediction)] = pairs
    holds = "numbers on a scale" if task == "regression" else "several classes"
    found.choose("task", task, f"the label and the prediction hold {holds}")
    found.choose("label", label.name, "what really happened", label)
    found.choose("prediction", prediction.name, "what the model predicted", prediction)
    if task == "multiclass":
        classes = prediction.spellings | label.spellings
        if classes.keys() <= set(_IN_ORDER):
            in_order = [classes[value] for value in _IN_ORDER if value in classes]
            found.choose("classes", in_order, "the classes, the lowest first")
        else:
            found.candidates["classes"] = [classes[value] for value in sorted(classes)]
    return True
