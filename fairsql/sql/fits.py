"""What the models of `adjust` have found, in the form in which the operators read it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class AdjustedGap(NamedTuple):
    """One group in one model. Under `log`, the values and variances are of logarithms."""

    # The weight of its rows in the model, and their share of all its rows that have the metric.
    n: float
    complete_share: float
    value: float | None = None
    # The same two for the reference.
    reference_share: float | None = None
    reference_value: float | None = None
    coverage: float | None = None
    # The share of the reference's rows in the model that count as evidence about this group.
    overlap: float = 1
    expected: float | None = None
    value_variance: float | None = None
    # The variances of the value and of the expected one. They are scaled to add up to that of
    # their difference, so that MOVER can combine them as it does independent estimates.
    own_variance: float | None = None
    expected_variance: float | None = None
    # Under `unit`, how many times as large those variances really are.
    design_effect: float | None = None
    degrees_of_freedom: float | None = None
    log_odds: float | None = None
    log_odds_variance: float | None = None
    p_value: float | None = None
    # Why the gap is undefined, if it is.
    reason: str = ""


class CovariatePart(NamedTuple):
    """What one covariate adds to the raw gap in an amount. A number also has its two means."""

    covariate: str
    contribution: float
    mean: float | None
    reference_mean: float | None


class GapKey(NamedTuple):
    """Identifies a row of `disparities`."""

    per_values: tuple[str, ...]
    group_key: str
    metric: str


@dataclass(frozen=True, eq=False)
class Fits:
    # The covariates that entered as numbers, and those that entered as categories.
    numbers: Sequence[str] = ()
    categories: Sequence[str] = ()
    gaps: dict[GapKey, AdjustedGap] = field(default_factory=dict)
    parts: dict[GapKey, list[CovariatePart]] = field(default_factory=dict)
