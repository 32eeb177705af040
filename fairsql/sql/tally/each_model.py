"""How one scan counts several models: each row once for each, beside the first one's decision.

To count all their decisions jointly would multiply the cells by every model's score bins.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import models, resolve
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, Operand, case, col, sql, text
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.plan import Plan
from fairsql.sql.tally.measures import FIRST_PREDICTION, FIRST_SCORE_CELL
from fairsql.sql.tally.score_cells import ScoreCells

NUMBER = "model_number"


def _by_model(values: dict[int, Operand]) -> exp.Expr:
    return case((sql("x = i", x=NUMBER, i=i), value) for i, value in values.items())


def _own(plan: Plan, role: str, columns: Columns) -> exp.Expr:
    """Of these columns, the one that is the row's model's."""
    keys = {i: models.key(plan.spec, role, i) for i in range(1, len(plan.spec.models) + 1)}
    return _by_model({i: columns[key] for i, key in keys.items() if key in columns})


def _numbers(plan: Plan) -> Rows:
    return pipeline.constants("models", [{NUMBER: i + 1} for i in range(len(plan.spec.models))])


def figures(plan: Plan) -> list[str]:
    """Those of a row that differ by model. A prediction is told apart after the scan."""
    spec = plan.spec
    own = ["score"] * resolve.has_score(spec) + ["number_prediction"] * (spec.task == "regression")
    return own if spec.models else []


def repeated(plan: Plan, rows: Rows) -> Rows:
    """The source's rows, once for each model if they must be."""
    if not figures(plan):
        return rows
    given = {name: col(name) for name in rows.columns}
    columns = {name: _own(plan, name, given) for name in figures(plan)}
    purpose = "Each row once for each model, with that model's output."
    return rows.extend("model_rows", purpose, columns, join=_numbers(plan), merging="fence")


def first_cells(plan: Plan) -> ScoreCells:
    return ScoreCells(models.thresholds(models.every(plan.spec)[0]))


def keys(plan: Plan) -> Columns:
    """What the scan also groups by."""
    found = {NUMBER: col(NUMBER)} if figures(plan) else {}
    if plan.layout.paired_by == FIRST_SCORE_CELL:
        found[FIRST_SCORE_CELL] = first_cells(plan).of(plan.dialect, col("score_1"))
    return found


def as_text(plan: Plan, scanned: Rows, step: tuple[str, str], columns: Columns) -> Rows:
    """The step that gives these columns, with the model's name and its own prediction."""
    spec, theirs = plan.spec, models.columns(plan.spec, "prediction")
    names = _by_model({i: text(name) for i, name in enumerate(spec.models, start=1)})
    kept = {name: value for name, value in columns.items() if name not in theirs}
    kept[model_axis.KEY] = plan.native(plan.dialect.collated, names)
    if "prediction" in resolve.class_roles(spec):
        kept["prediction"] = _own(plan, "prediction", columns)
    if plan.layout.paired_by == FIRST_PREDICTION:
        kept[FIRST_PREDICTION] = columns["prediction_1"]
    rows = scanned.extend(*step, kept, join=None if NUMBER in scanned else _numbers(plan))
    rows = rows.only(name for name in rows.columns if name not in (NUMBER, *theirs))
    return rows.extend("model_cells", "The cells of each model.", {})
