"""What can be wrong with a spec's task, its top and its amounts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fairsql.spec import resolve
from fairsql.spec.schema import Fields

# Working columns are named after an amount, and Postgres keeps 63 letters of a name.
_AMOUNT_NAME = re.compile(r"[a-z][a-z0-9_]{0,29}")
_BINARY_ONLY = ("score", "threshold", "top", "positive", "predicted_positive")


def conflicts(spec: Fields, reserved: set[str]) -> Iterator[str]:
    others = ["threshold", *["prediction", "predicted_positive"] * (not spec.models)]
    for field in sorted(others) if spec.top else ():
        if getattr(spec, field) is not None:
            yield f"top and {field} both say what is predicted positive. Keep one."
    for field in _BINARY_ONLY if spec.task != "binary" else ():
        if getattr(spec, field) is not None:
            yield (
                f"{field} is for a yes-or-no decision, and the task is {spec.task}. Remove it, "
                "and name the model's output as the prediction; or remove task."
            )
    taken = {*reserved, *spec.metrics, *resolve.built_in_metrics(spec)}
    taken |= resolve.declared_criteria(spec).keys()
    if spec.task == "regression":
        taken |= {"label", "prediction", "error", *resolve.continuous_columns(spec)}
    for name in spec.amounts:
        if not _AMOUNT_NAME.fullmatch(name):
            yield (
                f"amounts.{name}: a name is a letter, then up to 29 letters, digits or _. "
                "Its column may have any name, as in amounts: {pay: {column: Annual Pay}}."
            )
        elif name in taken:
            yield (
                f"amounts.{name}: a count, a column or a metric uses that name. Give it another, "
                f"as in amounts: {{own_{name}: {{column: {name}}}}}."
            )


def gaps(spec: Fields) -> Iterator[str]:
    if spec.top and not (spec.score or spec.models):
        yield "top needs a score. Name its column with --score."
    if spec.classes and spec.task != "multiclass":
        yield "classes needs task: multiclass. Give --task multiclass."
    if spec.task != "binary" and not (spec.prediction or spec.models):
        yield f"task: {spec.task} needs a prediction. Name its column with --prediction."
    for name in spec.classes or ():
        if name.casefold() in map(str.casefold, spec.missing or ()):
            yield f'"{name}" is in both classes and missing. Keep it in one.'
