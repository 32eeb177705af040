"""A yes-or-no decision, which is given or comes from a cut in a score."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from fairsql.plan.tasks.task import Task


class Binary(Task):
    name = "binary"
    main_metrics: ClassVar[Mapping[str, str]] = {
        "base_rate": "base",
        "selection_rate": "select",
        "tpr": "TPR",
        "fpr": "FPR",
        "ppv": "PPV",
        "auc": "AUC",
        "mean_score": "score",
    }
    headline_metric = "selection_rate"
    volume_metric = "selection_rate"
    is_default = True
    roles_by_model = ("prediction",)
    has_one_positive_class = True
    metrics_needing_label = "accuracy, error rates, balance and calibration"
    use_of_rows_without: ClassVar[dict[str, str]] = {
        "label": "count in group sizes and the selection rate, but in nothing that needs a label",
        "prediction": "count in group sizes and the base rate, but in nothing that needs a "
        "prediction",
    }
