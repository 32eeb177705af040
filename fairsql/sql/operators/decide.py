"""Gives each cell its prediction, 1 or 0, once for each threshold, top or class."""

from __future__ import annotations

from sqlglot import exp

from fairsql.plan.question import MODEL_KEY
from fairsql.spec.parts import Cut
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, col, sql, truth
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally import each_model
from fairsql.sql.tally.layout import FIRST_PREDICTION
from fairsql.sql.tally.score_cells import ScoreCells
from fairsql.sql.tasks import reader_of

# A cell lies wholly on one side of each cut. The edge is the first score cell that is positive, or
# the last top cell.
_WAYS = {
    "threshold": ("score_cell", "CASE WHEN x >= edge THEN 1 WHEN x < edge THEN 0 END"),
    "top": ("top_cell", "CASE WHEN x <= edge THEN 1 WHEN x > edge THEN 0 END"),
}


def for_each_class(plan: Plan, cells: Relation) -> Relation:
    return reader_of(plan).with_classes(cells)


def at_cuts(plan: Plan, cells: Relation) -> Relation:
    """For a model that decides by a threshold or a top, each cell once for each of them."""
    question, models = plan.question, plan.question.models
    if not (ways := [way for way in _WAYS if any(m.cut_field == way for m in models.every)]):
        return cells
    given = "prediction" if models.columns("prediction") else None
    each = ((_decides_by(plan, way), _prediction(way, "edge")) for way in ways)
    columns: Columns = {"prediction": case(each, given)}
    if plan.is_paired and (way := models.first.cut_field):
        columns[FIRST_PREDICTION] = _prediction(way, "first_edge", "first_")
    if (axis := question.cut_axis) and (way := models.listed_field):
        cut = plan.double("cut_at") if way == "threshold" else col("top_at")
        columns[axis.key] = case([(_decides_by(plan, way), cut)])
    named = models.named or {"": models.shared}
    listed = [_cut(plan, name, cut) for name, model in named.items() for cut in model.cuts]
    foldable = ["edge", "first_edge"] if models.named or question.cut_axis else listed[0]
    return cells.extend(
        "decisions",
        "The cells of the scores that reach the cut are predicted positive.",
        columns,
        join=pipeline.constants("cuts", listed, foldable),
        on=sql("cut_model = x", x=MODEL_KEY) if models.named else None,
        merging="merge",
    )


def _decides_by(plan: Plan, way: str) -> exp.Expr:
    models = plan.question.models
    if all(model.cut_field == way for model in models.every):
        return truth(True)
    own = (name for name, model in models.named.items() if model.cut_field == way)
    return model_axis.is_among(own)


def _prediction(way: str, edge: str, prefix: str = "") -> exp.Expr:
    cell, template = _WAYS[way]
    return sql(template, x=prefix + cell, edge=edge)


def _edge(plan: Plan, cells: ScoreCells, cut: Cut) -> int:
    if cut is None:
        return 0
    return plan.layout.tops.index(cut) + 1 if isinstance(cut, str) else cells.first_at(cut)


def _cut(plan: Plan, name: str, cut: Cut) -> dict[str, str | float]:
    """A row of the list of cuts. If the first model lacks this cut, `first_edge` is arbitrary."""
    theirs = plan.question.models.first.cuts
    paired = cut if cut in theirs else theirs[0]
    return {
        "cut_model": name,
        "cut_at": cut if isinstance(cut, float) else 0,
        "top_at": cut if isinstance(cut, str) else "-",
        "edge": _edge(plan, plan.layout.cells, cut),
        "first_edge": _edge(plan, each_model.first_cells(plan), paired),
    }
