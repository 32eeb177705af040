"""Reads each quantile and its bounds off a group's bands, and then merges the bands."""

from __future__ import annotations

from fairsql.sql.core.expressions import merged
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import estimators_of
from fairsql.sql.estimators.quantile import QuantileOfBands
from fairsql.sql.plan import Plan
from fairsql.sql.tally.bands import BAND

_STEPS = [
    ("running_bands", "The group's rows up to each band, and in all."),
    ("band_ranks", "The ranks that the band covers, and the groups that are large enough."),
    ("quantile_ranks", "The ranks of the quantile and its bounds. Far ones allow for many groups."),
]


def keys(plan: Plan) -> list[str]:
    return [BAND] if plan.has_quantiles else []


def read_off_bands(plan: Plan, rows: Relation) -> Relation:
    if not plan.has_quantiles:
        return rows
    estimators = [each for each in estimators_of(plan) if isinstance(each, QuantileOfBands)]
    rows = rows.layered(_STEPS, merged(each.of_bands() for each in estimators))
    found = merged(each.over_bands() for each in estimators)
    return rows.grouped("quantiles", "The values at those ranks.", rows.without(BAND), found)
