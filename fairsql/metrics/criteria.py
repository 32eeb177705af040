"""The fairness criteria of a decision: each is the metrics that must match the reference's."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Criterion:
    name: str
    metrics: tuple[str, ...]
    question: str
    other_names: str


# fmt: off
_DECLARED = (
    Criterion(
        "equal_accuracy", ("accuracy",),
        "Is the model right as often for each group?", "overall accuracy equality",
    ),
    Criterion(
        "predictive_parity", ("ppv",),
        "Is a positive prediction as trustworthy in each group?",
        "precision parity, outcome test; some write-ups call it equal opportunity, which differs",
    ),
    Criterion(
        "equal_opportunity", ("tpr",),
        "Are truly positive people found as often in each group?", "TPR parity, recall parity",
    ),
    Criterion(
        "equal_fpr", ("fpr",),
        "Are truly negative people flagged as often in each group?",
        "predictive equality, FPR parity",
    ),
    Criterion(
        "equal_fnr", ("fnr",),
        "Are truly positive people missed as often in each group?", "FNR parity",
    ),
    Criterion(
        "equal_error_ratio", ("fpr_fnr_ratio",),
        "Do the errors lean the same way in each group?",
        "treatment equality, which elsewhere compares counts (fn_fp_ratio)",
    ),
    Criterion(
        "demographic_parity", ("selection_rate",),
        "Is each group predicted positive as often?",
        "statistical parity, independence, disparate impact",
    ),
    Criterion(
        "equalized_odds", ("tpr", "fpr"),
        "Do both error rates match, each by itself?", "separation, error rate balance",
    ),
    Criterion(
        "balance_positive_class", ("mean_score_positive",),
        "Do truly positive people get the same scores in each group?",
        "balance for the positive class",
    ),
    Criterion(
        "balance_negative_class", ("mean_score_negative",),
        "Do truly negative people get the same scores in each group?",
        "balance for the negative class",
    ),
    Criterion(
        "equal_calibration", ("calibration_gap",),
        "Does a score mean the same in each group?", "test fairness, sufficiency",
    ),
    Criterion(
        "calibration_within_groups", ("calibration_gap", "calibration_error"),
        "Does a score of r mean a probability of r in every group?", "well-calibration",
    ),
)
# fmt: on
CRITERIA = {criterion.name: criterion for criterion in _DECLARED}

# Worst first: a criterion takes the worst verdict among its metrics.
VERDICTS = ("fail", "undefined", "inconclusive", "pass", "reference")
