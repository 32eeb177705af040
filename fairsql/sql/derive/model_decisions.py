"""Under `models`, each cell's prediction in its own model, and in the first one."""

from __future__ import annotations

from fairsql.spec import models
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, col, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import cuts
from fairsql.sql.plan import Plan
from fairsql.sql.tally import each_model
from fairsql.sql.tally.measures import FIRST_PREDICTION
from fairsql.sql.tally.score_cells import ScoreCells


def decided(plan: Plan, cells: Rows) -> Rows:
    spec, columns = plan.spec, Columns()
    ways = {way: names for way in cuts.WAYS if (names := _deciding_by(plan, way))}
    if not ways:
        return cells
    each = [(model_axis.is_among(own), cuts.prediction(way, "edge")) for way, own in ways.items()]
    is_one_way = [*ways.values()] == [[*spec.models]]
    given = "prediction" if "prediction" in cells else None
    columns["prediction"] = each[0][1] if is_one_way else case(each, given)
    if plan.is_paired and (way := models.cut_field(models.every(spec)[0])):
        columns[FIRST_PREDICTION] = cuts.prediction(way, "first_edge", "first_")
    if listed := models.listed_field(spec):
        key = "threshold" if listed == "threshold" else "top_size"
        cut = plan.double("cut_at") if listed == "threshold" else col("top_at")
        columns[key] = case([(model_axis.is_among(ways[listed]), cut)])
    listed_cuts = [
        _cut(plan, name, cut)
        for name, own in models.named(spec).items()
        for cut in models.cuts(own)
    ]
    return cells.extend(
        "decisions",
        "Each model's rows that are predicted positive, at each of its cuts.",
        columns,
        join=pipeline.constants("cuts", listed_cuts),
        on=sql("cut_model = x", x=model_axis.KEY),
        merging="merge",
    )


def _deciding_by(plan: Plan, way: str) -> list[str]:
    return [name for name, own in models.named(plan.spec).items() if models.cut_field(own) == way]


def _edge(plan: Plan, cells: ScoreCells, cut: models.Cut) -> int:
    if cut is None:
        return 0
    return plan.layout.tops.index(cut) + 1 if isinstance(cut, str) else cells.first_at(cut)


def _cut(plan: Plan, model: str, cut: models.Cut) -> dict[str, str | float]:
    """A cut that the first model lacks is paired with nothing, so any of its edges will do."""
    theirs = models.cuts(models.every(plan.spec)[0])
    return {
        "cut_model": model,
        "cut_at": cut if isinstance(cut, float) else 0,
        "top_at": cut if isinstance(cut, str) else "-",
        "edge": _edge(plan, plan.layout.cells, cut),
        "first_edge": _edge(
            plan, each_model.first_cells(plan), cut if cut in theirs else theirs[0]
        ),
    }
