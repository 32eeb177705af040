"""What makes some metrics undefined in a whole slice, although they could be worked out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from fairsql.metrics import Interval, Metric, formula
from fairsql.metrics.formula import COUNTS, NEGATIVE, POSITIVE
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    Columns,
    case,
    joined,
    negated,
    over,
    sql,
    text,
    total,
    totalled,
)
from fairsql.sql.estimators.sampling import design_of
from fairsql.sql.plan import Plan
from fairsql.sql.tasks.reader import HAS_POSITIVE_CLASS

# For each decision: its rows, and those of them that have a label.
_SIDES = {
    POSITIVE: ("n_selected", "tp + fp"),
    NEGATIVE: ("n_with_prediction - n_selected", "tn + fn"),
}


@dataclass(frozen=True)
class Obstacle:
    is_met: exp.Expr
    reason: exp.Expr
    stops: Callable[[Metric], bool]


def _needing(role: str) -> Callable[[Metric], bool]:
    return lambda metric: role in metric.needs


def _ranks_scores(metric: Metric) -> bool:
    return metric.interval is Interval.AUC or any(map(_ranks_scores, metric.parts))


def _obstacles(plan: Plan) -> Iterator[Obstacle]:
    question, models = plan.question, plan.question.models
    for role, what in (("score", "score"), ("prediction", "prediction, threshold or top")):
        if 0 < len(having := models.having(role)) < len(models.named):
            lacks = sql("NOT x", x=model_axis.is_among(having))
            yield Obstacle(lacks, text(f"this model has no {what}"), _needing(role))
    why = text("scores lie outside 0 to 1 and score_range is not given")
    yield Obstacle(sql("unscaled = 1"), why, lambda metric: metric.needs_scaled_scores)
    nobody = "top takes nobody, as it never splits a tie; the smallest that works is "
    why = sql("x || smallest_top", x=text(nobody))
    yield Obstacle(sql("share_taken = 0"), why, _needing("prediction"))
    for side in _SIDES:
        yield _unlabelled(side)
    if question.scale.has_default_bins:
        why = text("the bins are too coarse to rank these scores; give finer bins")
        yield Obstacle(sql("has_coarse_bins = 1"), why, _ranks_scores)


def _unlabelled(side: str) -> Obstacle:
    is_met = sql("unlabelled_side = x", x=text(side))
    why = sql("'nearly all rows predicted ' || unlabelled_side || ' lack a label'")
    return Obstacle(is_met, why, lambda metric: side in _labelled_sides(metric))


def tests(plan: Plan) -> dict[str, list[exp.Expr]]:
    """By metric, on a group's row: the metric is undefined if any of its tests holds."""
    every = list(_obstacles(plan))
    return {m.name: [each.is_met for each in every if each.stops(m)] for m in plan.metrics}


def reason(plan: Plan) -> exp.Expr:
    """On a metric's row: why it is undefined in this slice, or NULL."""
    tests: dict[exp.Expr, list[exp.Expr]] = defaultdict(list)
    for each in _obstacles(plan):
        tests[each.reason].append(sql("a AND b", a=each.is_met, b=plan.is_metric(each.stops)))
    return case((joined("OR", own), why) for why, own in tests.items())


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


def label_coverage(plan: Plan) -> Columns:
    """Finds a predicted class whose share of labelled rows is under a tenth of the other's.

    That is what lending data look like when only those who were approved can repay or default.
    """
    if not plan.question.has_confusion_counts:
        return {"unlabelled_side": exp.Null()}
    keys, columns, branches = [*plan.slices, "attribute"], Columns(), []
    for side, (count, labelled) in _SIDES.items():
        own = {"rows_": f"{side}_rows", "labels": f"{side}_labels"}
        columns[own["rows_"]] = over(total(sql(count)), keys)
        columns[own["labels"]] = over(total(sql(labelled)), keys)
        size = sql(own["rows_"])
        if unit := design_of(plan).row_weight("n"):
            columns["row_weight"] = totalled(unit, keys)
            size = sql("x / row_weight", x=size)
        other = NEGATIVE if side == POSITIVE else POSITIVE
        test = sql(
            "10 * labels * other_rows < other_labels * rows_ AND is_large",
            **own,
            other_rows=f"{other}_rows",
            other_labels=f"{other}_labels",
            is_large=negated(plan.too_small(size)),
        )
        branches.append((sql(f"x AND {HAS_POSITIVE_CLASS}", x=test), text(side)))
    return columns | {"unlabelled_side": case(branches)}
