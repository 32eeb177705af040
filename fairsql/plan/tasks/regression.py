"""A number that is predicted, and judged by its errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from fairsql.plan.tasks.task import Task


class Regression(Task):
    name = "regression"
    sums_outcomes = True
    has_confusion_counts = False
    outcome_noun = "value"
    main_metrics: ClassVar[Mapping[str, str]] = {
        "mean_label": "true",
        "mean_prediction": "predicted",
        "mean_error": "error",
        "mae": "MAE",
        "rmse": "RMSE",
        "r2": "R2",
    }
    headline_metric = "mean_error"
