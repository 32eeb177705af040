"""The metrics and criteria of each task. A name is reserved only under the task that has it."""

from __future__ import annotations

from dataclasses import replace

from fairsql.metrics.catalog import METRICS, of_counts
from fairsql.metrics.criteria import CRITERIA, Criterion
from fairsql.metrics.metric import NON_NEGATIVE, UNBOUNDED, Higher, Interval, Metric, Scale

_BOTH = frozenset({"label", "prediction"})
_NO_ROWS = "no rows with both a label and a prediction"


def _of_order(name: str, title: str, count: str, side: str, higher: Higher) -> Metric:
    """A metric of ordered classes. Over all classes, fn is predicted too low and fp too high."""
    meaning = f"The share of rows that are predicted {side} their true class."
    return of_counts(
        *(
            name,
            title,
            f"{count} / n_complete",
            meaning,
            _NO_ROWS,
            title.replace("prediction", "triage"),
        ),
        formula=f"share of rows with the prediction {side} the label",
        higher=higher,
        told_as=(None, side),
        of_each_class=False,
        of_all_classes=True,
        is_at_pooled_classes=True,
    )


# fmt: off
_OF_ORDER = (
    _of_order("under_rate", "under-prediction rate", "fn", "below", Higher.LEANS_LOWER),
    _of_order("over_rate", "over-prediction rate", "fp", "above", Higher.LEANS_HIGHER),
)
_OF_REGRESSION = (
    Metric(
        "mean_label", "mean true value", "mean of label",
        "The mean true value. It describes the data, not the model.", "no labels", "",
        Interval.AMOUNT, frozenset({"label"}), Scale.STANDARDIZED, UNBOUNDED, figure="label",
    ),
    Metric(
        "mean_prediction", "mean prediction", "mean of prediction",
        "The mean predicted value.", "no predictions", "mean_prediction (Fairlearn)",
        Interval.AMOUNT, frozenset({"prediction"}), Scale.STANDARDIZED, UNBOUNDED,
        figure="prediction",
    ),
    Metric(
        "mean_error", "mean error", "mean of prediction - label",
        "How far the predictions run above the truth, or if negative, below it.", _NO_ROWS, "bias",
        Interval.ERROR, _BOTH, Scale.STANDARDIZED, UNBOUNDED, figure="error",
        higher=Higher.LEANS_HIGHER,
    ),
    Metric(
        "mae", "mean absolute error", "mean of abs(prediction - label)",
        "How far off a prediction is, on average.", _NO_ROWS,
        "mean_absolute_error (scikit-learn)", Interval.ERROR, _BOTH, Scale.RATIO, NON_NEGATIVE,
        figure="absolute_error", higher=Higher.IS_WORSE,
    ),
    Metric(
        "rmse", "root mean squared error", "sqrt(mean of (prediction - label)^2)",
        "How far off the predictions are, with more weight on large errors.", _NO_ROWS,
        "root_mean_squared_error (scikit-learn)", Interval.ERROR, _BOTH, Scale.RATIO, NON_NEGATIVE,
        figure="squared_error", higher=Higher.IS_WORSE,
    ),
    Metric(
        "r2", "R-squared", "1 - mean of (prediction - label)^2 / variance of label",
        "The share of the group's own variance that the predictions account for.",
        "no spread in the labels that have a prediction", "r2_score (scikit-learn)",
        Interval.R2, _BOTH, Scale.DIFFERENCE, (UNBOUNDED[0], 1),
        figure="squared_error", higher=Higher.IS_BETTER,
    ),
)
_CRITERIA_OF_REGRESSION = (
    Criterion(
        "equal_error", ("mae",),
        "Are the predictions as close to the truth in each group?", "error parity",
    ),
    Criterion(
        "equal_bias", ("mean_error",),
        "Do the predictions run as high or low in each group?", "residual parity",
    ),
    Criterion(
        "equal_mean_prediction", ("mean_prediction",),
        "Is each group predicted as much, on average?", "statistical parity of means",
    ),
)
# fmt: on
OF_ORDER = {metric.name: metric for metric in _OF_ORDER}
OF_REGRESSION = {metric.name: metric for metric in _OF_REGRESSION}
CRITERIA_OF_REGRESSION = {criterion.name: criterion for criterion in _CRITERIA_OF_REGRESSION}


def of_classes(*, is_ordered: bool) -> dict[str, Metric]:
    """The metrics of a multiclass task."""
    found = {name: metric for name, metric in METRICS.items() if "score" not in metric.needs}
    found["accuracy"] = replace(found["accuracy"], of_all_classes=True)
    return found | (OF_ORDER if is_ordered else {})


def every_metric() -> dict[str, Metric]:
    return METRICS | OF_ORDER | OF_REGRESSION


def every_criterion() -> dict[str, Criterion]:
    return CRITERIA | CRITERIA_OF_REGRESSION


def setting_for(name: str) -> str | None:
    """What a spec must say to have the built-in metric or criterion of this name."""
    if name in OF_REGRESSION or name in CRITERIA_OF_REGRESSION:
        return "task: regression"
    if name in OF_ORDER:
        return "classes, under task: multiclass"
    return "task: binary" if name in METRICS or name in CRITERIA else None
