"""The base class of tasks, which say what kind of value the label and the prediction hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from fairsql.metrics import Metric
from fairsql.plan.axes import Axis


@dataclass(frozen=True)
class Task:
    name: ClassVar[str]
    is_default: ClassVar[bool] = False
    # Whether the scan sums the label and the prediction. Otherwise it groups by them.
    sums_outcomes: ClassVar[bool] = False
    # Whether rows are positive or negative, so that there are tp, fp, tn and fn.
    has_confusion_counts: ClassVar[bool] = True
    # Which of the label and the prediction can be coded differently, as 1 or 0, from model to
    # model. Under multiclass the label can, as its code in the slice (all) depends on the
    # prediction.
    roles_by_model: ClassVar[tuple[str, ...]] = ("label", "prediction")
    # Whether the same rows are positive throughout. Under multiclass, each class is in turn.
    has_one_positive_class: ClassVar[bool] = False
    # For the notes: the metrics that need a label, and what a row without an outcome counts in.
    metrics_needing_label: ClassVar[str] = "accuracy and errors"
    use_of_rows_without: ClassVar[dict[str, str]] = {
        "label": "count in nothing that needs a label",
        "prediction": "count in nothing that needs a prediction",
    }
    # What a label or a prediction holds, as in "true class". None if it is only positive or not.
    outcome_noun: ClassVar[str | None] = None
    # The metrics that a short table of the groups shows, with their column titles.
    main_metrics: ClassVar[Mapping[str, str]]
    # The metric whose raw gap is explained under `control`, if none is selected.
    headline_metric: ClassVar[str]
    # The metric that says how many rows a model selects, if the task has one.
    volume_metric: ClassVar[str | None] = None

    # The classes that the spec lists, the lowest first.
    classes: tuple[str, ...] = ()

    @property
    def class_axis(self) -> Axis | None:
        """The axis along which each class in turn is the positive one."""
        return None

    @property
    def finds_classes(self) -> bool:
        """Whether only the data can tell which classes there are."""
        return False

    def gives_for_each_class(self, metric: Metric) -> bool:
        """Whether a slice with one positive class has this metric."""
        return True

    def gives_for_all_classes(self, metric: Metric) -> bool:
        """Whether the slice of all classes together has this metric."""
        return False

    def phrases(self, class_name: str | None) -> dict[str, str]:
        """The words for outcomes in that class's slice, where they replace the spec's `wording`."""
        return {}
