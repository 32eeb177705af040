"""What makes some metrics undefined in a whole slice, although they could be worked out."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from fairsql.metrics import Interval, Metric, formula
from fairsql.metrics.formula import COUNTS, NEGATIVE, POSITIVE
from fairsql.spec import models, resolve
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    Columns,
    case,
    joined,
    over,
    sql,
    text,
    total,
    totalled,
)
from fairsql.sql.derive import classes
from fairsql.sql.estimators import arithmetic
from fairsql.sql.plan import Plan

# The same on all of a slice's rows.
FACTS = ("unscaled", "unlabelled_side", "has_coarse_bins")
_SIDES = {
    POSITIVE: ("n_selected", "tp + fp"),
    NEGATIVE: ("n_with_prediction - n_selected", "tn + fn"),
}


@dataclass(frozen=True)
class Obstacle:
    # True or false, and never NULL.
    is_absent: exp.Expr
    reason: exp.Expr
    metrics: list[Metric]


def obstacles(plan: Plan) -> list[Obstacle]:
    metrics, found = [estimator.metric for estimator in plan.estimators], []
    for role, what in (("score", "score"), ("prediction", "prediction, threshold or top")):
        if 0 < len(having := models.having(plan.spec, role)) < len(plan.spec.models):
            needing = [metric for metric in metrics if role in metric.needs]
            why = text(f"this model has no {what}")
            found.append(Obstacle(model_axis.is_among(having), why, needing))
    if plan.may_be_unscaled:
        why = text("scores lie outside 0 to 1 and score_range is not given")
        scaled = [metric for metric in metrics if metric.needs_scaled_scores]
        found.append(Obstacle(sql("unscaled = 0"), why, scaled))
    if resolve.tops(plan.spec):
        why = sql(
            "'top takes nobody, as it never splits a tie; the smallest that works is ' || x",
            x="smallest_top",
        )
        decided = [metric for metric in metrics if "prediction" in metric.needs]
        found.append(Obstacle(sql("COALESCE(share_taken, 1) > 0"), why, decided))
    for sides in ({*_SIDES}, {POSITIVE}, {NEGATIVE}) if _has_sides(plan) else ():
        clear = sql("unlabelled_side IS NULL")
        if len(sides) == 1:
            clear = sql("a OR unlabelled_side <> x", a=clear, x=text(*sides))
        why = sql("'nearly all rows predicted ' || unlabelled_side || ' lack a label'")
        found.append(Obstacle(clear, why, [m for m in metrics if _labelled_sides(m) == sides]))
    if resolve.has_default_bins(plan.spec):
        why = text("the bins are too coarse to rank these scores; give finer bins")
        ranked = [metric for metric in metrics if metric.interval is Interval.AUC]
        found.append(Obstacle(sql("has_coarse_bins = 0"), why, ranked))
    return [obstacle for obstacle in found if obstacle.metrics]


def unless_obstructed(plan: Plan, columns: Columns) -> Columns:
    """The columns of a group's row, with NULL for each metric that meets an obstacle."""
    every, guarded = obstacles(plan), {}
    for estimator in plan.estimators:
        if tests := [each.is_absent for each in every if estimator.metric in each.metrics]:
            guarded[estimator.name] = case([(joined("AND", tests), columns[estimator.name])])
    return columns | guarded


def _has_sides(plan: Plan) -> bool:
    return {"label", "prediction"} <= resolve.inputs(plan.spec) and plan.spec.task != "regression"


def _labelled_sides(metric: Metric) -> set[str]:
    """The sides of the decision whose labels the metric needs.

    Calibration is judged bin by bin, so it holds wherever there are labels.
    """
    if not metric.tree:
        is_safe = "label" not in metric.needs or metric.interval is Interval.CALIBRATION
        return set() if is_safe else set(_SIDES)
    counts = [COUNTS[name] for name in formula.names(metric.tree) if name in COUNTS]
    cells = [count.cells for count in counts if "label" in count.needs]
    # A formula such as n_missing_label / n only asks whether there is a label.
    reads_values = any(len({c.label for c in own} & _SIDES.keys()) == 1 for own in cells)
    sides = {cell.prediction for own in cells for cell in own if reads_values}
    return (sides & _SIDES.keys()).union(*map(_labelled_sides, metric.parts))


def label_sums(plan: Plan) -> Columns:
    names = ["tp", "fp", "tn", "fn", "n_selected", "n_with_prediction"]
    return arithmetic.counts(plan, names) if _has_sides(plan) else {}


def label_coverage(plan: Plan) -> Columns:
    """`unlabelled_side` is a decision whose labelled share is under a tenth of the other's.

    That is what lending data look like when only those who were approved can repay or default.
    """
    if not _has_sides(plan):
        return {}
    keys, columns, branches = [*plan.slices, "attribute"], Columns(), []
    for side, (count, labelled) in _SIDES.items():
        own = {"rows_": f"{side}_rows", "labels": f"{side}_labels"}
        columns[own["rows_"]] = over(total(sql(count)), keys)
        columns[own["labels"]] = over(total(sql(labelled)), keys)
        size = sql(own["rows_"])
        if unit := plan.design.row_weight("n"):
            columns["row_weight"] = totalled(unit, keys)
            size = sql("x / row_weight", x=size)
        other = NEGATIVE if side == POSITIVE else POSITIVE
        test = sql(
            "10 * labels * other_rows < other_labels * rows_ AND NOT small",
            **own,
            other_rows=f"{other}_rows",
            other_labels=f"{other}_labels",
            small=plan.too_small(size),
        )
        is_decision = sql(classes.IS_ONE) if plan.spec.task == "multiclass" else None
        branches.append((joined("AND", [test, is_decision]), text(side)))
    return columns | {"unlabelled_side": case(branches)}
