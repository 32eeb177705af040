"""Several classes. Each has a slice in which it is positive and the others are negative."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from fairsql.metrics import Metric
from fairsql.plan.axes import Axis
from fairsql.plan.columns import CLASS
from fairsql.plan.tasks.task import Task
from fairsql.values import TOTAL


class Multiclass(Task):
    name = "multiclass"
    outcome_noun = "class"
    main_metrics: ClassVar[Mapping[str, str]] = {
        "accuracy": "accuracy",
        "under_rate": "under",
        "over_rate": "over",
    }
    headline_metric = "accuracy"

    @property
    def class_axis(self) -> Axis:
        return Axis("class_name", CLASS, (TOTAL, *self.classes))

    @property
    def finds_classes(self) -> bool:
        return not self.classes

    def gives_for_each_class(self, metric: Metric) -> bool:
        return metric.of_each_class

    def gives_for_all_classes(self, metric: Metric) -> bool:
        return metric.of_all_classes

    def phrases(self, class_name: str | None) -> dict[str, str]:
        name = f'"{class_name}"' if class_name else "in the class"
        phrases = {
            "predicted": f"were predicted {name}",
            "positive": f"were truly {name}",
            "negative": f"were not truly {name}",
        }
        if class_name not in (None, TOTAL):
            phrases["right"] = f"were rightly predicted {name} or not"
        return phrases
