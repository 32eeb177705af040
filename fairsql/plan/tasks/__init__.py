"""What the label and the prediction hold, a file for each task."""

from __future__ import annotations

from fairsql.plan.tasks.binary import Binary
from fairsql.plan.tasks.multiclass import Multiclass
from fairsql.plan.tasks.regression import Regression
from fairsql.plan.tasks.task import Task

__all__ = ["TASKS", "Binary", "Multiclass", "Regression", "Task"]

TASKS: dict[str, type[Task]] = {task.name: task for task in (Binary, Multiclass, Regression)}
