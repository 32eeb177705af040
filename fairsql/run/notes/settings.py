"""Notes on what the spec asks for, whatever the data."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.metrics import Scale
from fairsql.run.derive import Tally
from fairsql.spec import models, resolve
from fairsql.sql.tally.spelling import is_binary, is_yes


def notes(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    if not (spec.label or spec.select or spec.amounts):
        of_binary = "accuracy, error rates, balance and calibration"
        left_out = of_binary if spec.task == "binary" else "accuracy and errors"
        yield (
            f"no label is given, so {left_out} are left out. "
            "Name the true outcome with --label, or say what is wanted with --select."
        )
    if spec.favourable and spec.task != "binary":
        yield f"favourable is for a yes-or-no decision, and changes nothing under {spec.task}."
    metrics = resolve.metrics(spec)
    used = dict.fromkeys(f for m in metrics if m.max_difference is None for f in m.scale.fields)
    for field in dict.fromkeys(field for scale in Scale for field in scale.fields):
        if field in spec.model_fields_set and field not in used:
            own = [f"amounts.{m.name}.max_difference" for m in metrics if m.is_amount]
            instead = " or ".join([*used, *own])
            yield f"{field} applies to none of these metrics. They take {instead}."
    column = next(iter(models.columns(spec, "prediction").values()), None)
    is_inherited = spec.label and column and not spec.predicted_positive
    values = spec.positive or ()
    if is_inherited and values and all(is_binary(v) and not is_yes(v) for v in values):
        yield (
            f'positive applies to the prediction too, so "{column}" is positive where it '
            f"is {values[0]}. Say which is meant with predicted_positive: "
            f"--predicted-positive 1, or --predicted-positive {values[0]}"
        )
