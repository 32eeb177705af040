"""Advice for a label or a prediction that does not fit the spec's task."""

from __future__ import annotations

from fairsql.spec import Spec


def as_task(spec: Spec, task: str, condition: str) -> str:
    """A sentence that gives the task, with all else that must change for it."""
    unfit = ("score", "threshold", "top", "positive", "predicted_positive", "classes")
    dropped = " and ".join(field for field in unfit if getattr(spec, field) is not None)
    column = spec.score if task == "regression" else "COLUMN"
    prediction = f" --prediction {column}" * (not spec.prediction)
    return f"{condition}, give --task {task}{prediction}{f', without {dropped}' * bool(dropped)}."
