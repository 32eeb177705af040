"""How one scan counts several models: each row once for each, beside the first one's decision.

To count all their decisions jointly would multiply the cells by every model's score bins.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from fairsql.plan.question import MODEL_KEY
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, Operand, case, col, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally.layout import FIRST_PREDICTION
from fairsql.sql.tally.score_cells import ScoreCells

NUMBER = "model_number"


def _by_model(values: dict[int, Operand]) -> exp.Expr:
    return case((sql("x = i", x=NUMBER, i=i), value) for i, value in values.items())


def _own(plan: Plan, role: str, value_of: Callable[[str], exp.Expr]) -> exp.Expr:
    """The score or the prediction of the row's model. `value_of` takes its name in the scan."""
    models = plan.question.models
    having = (i for i, model in enumerate(models.every, start=1) if getattr(model, role))
    return _by_model({i: value_of(models.key(role, i)) for i in having})


def _numbers(plan: Plan) -> Relation:
    numbers = range(1, len(plan.question.models.named) + 1)
    return pipeline.constants("models", [{NUMBER: i} for i in numbers])


def figures(plan: Plan) -> Columns:
    """The numbers that differ by model. Predicted classes are told apart only after the scan."""
    question, found = plan.question, Columns()
    if question.models.named and question.has_score:
        found["score"] = _own(plan, "score", col)
    if question.models.named and question.task.sums_outcomes:
        found["number_prediction"] = _own(plan, "prediction", lambda key: col(f"number_{key}"))
    return found


def repeated(plan: Plan, rows: Relation) -> Relation:
    """The source's rows, once for each model if they must be."""
    if not (columns := figures(plan)):
        return rows
    purpose = "Each row once for each model, with that model's output."
    return rows.extend("model_rows", purpose, columns, join=_numbers(plan), merging="fence")


def first_cells(plan: Plan) -> ScoreCells:
    return ScoreCells(plan.question.models.first.thresholds)


def as_text(plan: Plan, scanned: Relation, step: tuple[str, str], columns: Columns) -> Relation:
    """The step that gives these columns, with any model's name and its own prediction."""
    models = plan.question.models
    if not models.named:
        return scanned.extend(*step, columns)
    theirs = models.columns("prediction")
    names = _by_model({i: text(name) for i, name in enumerate(models.named, start=1)})
    kept = {name: value for name, value in columns.items() if name not in theirs}
    kept[MODEL_KEY] = plan.native(plan.dialect.collated, names)
    if "prediction" in plan.question.class_roles:
        kept["prediction"] = _own(plan, "prediction", columns.__getitem__)
    if plan.layout.paired_by == FIRST_PREDICTION:
        kept[FIRST_PREDICTION] = columns["prediction_1"]
    rows = scanned.extend(*step, kept, join=None if figures(plan) else _numbers(plan))
    rows = rows.only(name for name in rows.columns if name not in (NUMBER, *theirs))
    return rows.extend("model_cells", "The cells of each model.", {})
