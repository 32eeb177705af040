"""What can be wrong with a spec's task, its top and its amounts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from fairsql.spec import resolve
from fairsql.spec.models import Models
from fairsql.spec.schema import Fields

# Intermediate columns are named after an amount, and Postgres cuts a name at 63 characters.
_AMOUNT_NAME = re.compile(r"[a-z][a-z0-9_]{0,29}")


def conflicts(spec: Fields, reserved: set[str]) -> Iterator[str]:
    others = ["threshold"] if spec.models else ["threshold", "prediction", "predicted_positive"]
    for field in sorted(others) if spec.top else ():
        if getattr(spec, field) is not None:
            yield f"top and {field} both say what is predicted positive. Keep one."
    taken = {*reserved, *spec.metrics, *resolve.built_in_metrics(spec)}
    taken |= resolve.declared_criteria(spec).keys()
    if spec.task == "regression":
        taken |= {"label", "prediction", "error", *Models.of(spec).columns("prediction")}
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
    if spec.suppress_below:
        yield from _overlapping_means(spec)


def _overlapping_means(spec: Fields) -> Iterator[str]:
    # Column names are compared without case, as most engines do.
    rows_of = defaultdict(set, {(spec.score or "").casefold(): {"all"}})
    for name, amount in (each for each in spec.amounts.items() if not each[1].quantile):
        column = amount.sql or amount.column or name
        (own := rows_of[column.strip().casefold()]).add(amount.among)
        if len(own) > 1:
            yield (
                f"suppress_below can't protect amounts.{name}: {column} also has a mean over other "
                "rows, and one less the other gives those between them. Keep one."
            )


def omissions(spec: Fields) -> Iterator[str]:
    if spec.top and not (spec.score or spec.models):
        yield "top needs a score. Name its column with --score."
    if spec.classes and spec.task != "multiclass":
        yield "classes needs task: multiclass. Give --task multiclass."
    if spec.task != "binary" and not (spec.prediction or spec.models):
        yield f"task: {spec.task} needs a prediction. Name its column with --prediction."
    for name in spec.classes or ():
        if name.casefold() in map(str.casefold, spec.missing or ()):
            yield f'"{name}" is in both classes and missing. Keep it in one.'
