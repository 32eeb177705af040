"""The limits that a user gives for a metric that is in a column's own units."""

from __future__ import annotations

from dataclasses import replace

from fairsql.metrics import Metric, Scale
from fairsql.spec.fields import Percentage
from fairsql.spec.parts import Amount, Check, Rules

_LEAST_RATIO = 1e-6


def within_share(share: float) -> tuple[float, float]:
    """The ratios at which a gap is that share of the reference's value."""
    return max(round(1 - share, 14), _LEAST_RATIO), round(1 + share, 14)


def limited(metric: Metric, given: Amount | Rules) -> Metric:
    """The metric with these limits in place of its own, if any is given. All of them must hold."""
    ranges, difference = [], given.max_difference
    if lowest := given.min_ratio or (given.max_ratio and 1 / given.max_ratio):
        ranges.append((lowest, given.max_ratio or 1 / lowest))
    if isinstance(difference, Percentage):
        ranges.append(within_share(difference))
        difference = None
    if not ranges and difference is None:
        return metric
    ratios = (max(low for low, _ in ranges), min(high for _, high in ranges)) if ranges else None
    scale = Scale.RATIO if difference is None else Scale.DIFFERENCE
    return replace(metric, scale=scale, max_difference=difference, ratios=ratios)


def under_spec(metric: Metric, rules: Rules) -> Metric:
    """A regression's errors take the spec's limits, where a percentage is of the reference's."""
    is_error = metric.figure and metric.scale is Scale.RATIO
    is_share = isinstance(rules.max_difference, Percentage)
    return limited(metric, rules) if is_error and is_share else metric


def under_check(metric: Metric, check: Check) -> Metric:
    if not (metric.has_own_units or metric.ratios):
        metric = under_spec(metric, check)
    elif (own := limited(metric, check)) is not metric:
        keeps_deviations = (
            check.max_standardized_difference is not None and own.scale is Scale.RATIO
        )
        metric = replace(own, scale=Scale.STANDARDIZED) if keeps_deviations else own
    has_units = metric.has_own_units or (metric.figure and metric.scale is Scale.RATIO)
    if has_units and isinstance(change := check.max_change, Percentage):
        return replace(metric, scale=Scale.RATIO, max_difference=None, ratios=within_share(change))
    return metric


def is_on_ratio(rules: Rules, metric: Metric) -> bool:
    """Whether a change from a baseline is measured on the ratio."""
    return metric.scale is Scale.RATIO and bool(metric.ratios or rules.max_difference is None)
