"""Which metrics `adjust` applies to, and what can be wrong with its covariates' names."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.metrics import Metric
from fairsql.spec import resolve
from fairsql.spec.schema import Fields


def is_adjustable(metric: Metric) -> bool:
    is_selection_rate = metric.name == "selection_rate" and not metric.is_users
    return is_selection_rate or metric.is_average_amount


def conflicts(spec: Fields) -> Iterator[str]:
    # Column names are compared without case, as most engines do.
    outcomes = {(a.column or name).casefold() for name, a in spec.amounts.items() if not a.sql}
    outcomes.add((spec.prediction or "").casefold())
    for name in spec.adjust:
        if name in resolve.attribute_names(spec):
            yield (
                f'"{name}" is in both by and adjust, and a group can\'t be adjusted for itself. '
                "To adjust one attribute's gap for another, audit that attribute alone."
            )
        elif name in spec.per:
            yield f'"{name}" is in both per and adjust. Keep it in one.'
        elif name == spec.unit:
            yield f'adjust: "{name}" identifies a person, so it is no covariate. Keep it as unit.'
        elif name.casefold() in outcomes and name not in spec.attributes:
            yield (
                f'adjust: "{name}" is itself audited, and would account for all of its own gap. '
                "Take it out of adjust."
            )


def omissions(spec: Fields) -> Iterator[str]:
    if spec.adjust and not any(map(is_adjustable, resolve.metrics(spec))):
        remedy = "Give --prediction, or an amount without a quantile."
        remedy = "Add one to select." if spec.select else remedy
        yield f"adjust is for the selection rate and the means of amounts. {remedy}"
