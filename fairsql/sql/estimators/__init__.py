"""How each kind of metric is estimated: its measures, its value and its interval."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairsql.metrics import Interval, Metric
from fairsql.sql.estimators.amount import Amount
from fairsql.sql.estimators.auc import Auc
from fairsql.sql.estimators.brier import Brier
from fairsql.sql.estimators.calibration import Calibration
from fairsql.sql.estimators.delta_method import Formula
from fairsql.sql.estimators.errors import Errors, RSquared
from fairsql.sql.estimators.estimator import Average, Estimator
from fairsql.sql.estimators.mean import Mean
from fairsql.sql.estimators.proportion import Proportion
from fairsql.sql.estimators.standardised import StandardisedMean, StandardisedProportion

if TYPE_CHECKING:
    from fairsql.sql.plan import Plan

__all__ = ["Estimator", "estimator_of"]

_ESTIMATORS: dict[Interval, type[Estimator]] = {
    Interval.PROPORTION: Proportion,
    Interval.FORMULA: Formula,
    Interval.LOG_FORMULA: Formula,
    Interval.MEAN: Mean,
    Interval.BRIER: Brier,
    Interval.AUC: Auc,
    Interval.CALIBRATION: Calibration,
    Interval.AMOUNT: Amount,
    Interval.ERROR: Errors,
    Interval.R2: RSquared,
}


def estimator_of(plan: Plan, metric: Metric) -> Estimator:
    raw = _ESTIMATORS[metric.interval](plan, metric)
    if plan.spec.control and isinstance(raw, Proportion):
        return StandardisedProportion(raw)
    return StandardisedMean(raw) if plan.spec.control and isinstance(raw, Average) else raw
