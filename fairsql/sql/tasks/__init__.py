"""How each task's labels and predictions become the 1s and 0s that all later steps count."""

from __future__ import annotations

from fairsql.plan import tasks
from fairsql.sql.plan import Plan
from fairsql.sql.tasks.binary import BinaryOutcomes
from fairsql.sql.tasks.multiclass import ClassOutcomes
from fairsql.sql.tasks.reader import OutcomeReader
from fairsql.sql.tasks.regression import NumberOutcomes

_READERS: dict[type[tasks.Task], type[OutcomeReader]] = {
    tasks.Binary: BinaryOutcomes,
    tasks.Multiclass: ClassOutcomes,
    tasks.Regression: NumberOutcomes,
}


def reader_of(plan: Plan) -> OutcomeReader:
    return _READERS[type(plan.question.task)](plan)
