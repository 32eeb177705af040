"""What makes some metrics undefined in a whole slice, although they could be worked out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from fairsql.metrics import Interval, Metric, formula
from fairsql.metrics.formula import COUNTS
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    case,
    joined,
    sql,
    text,
)
from fairsql.sql.operators import unreadable_amounts
from fairsql.sql.operators.label_coverage import IN_RANGE, SIDES
from fairsql.sql.plan import Plan

_OF_A_SIDE = "'nearly all rows predicted ' || unlabelled_side || ' lack a label'"
_OF_A_RANGE = "a range of the scores lacks labels"


@dataclass(frozen=True)
class Obstacle:
    is_met: exp.Expr
    reason: exp.Expr
    stops: Callable[[Metric], bool]


def _needing(role: str) -> Callable[[Metric], bool]:
    return lambda metric: role in metric.needs


def _obstacles(plan: Plan) -> Iterator[Obstacle]:
    question, models = plan.question, plan.question.models
    for role, what in (("score", "score"), ("prediction", "prediction, threshold or top")):
        if 0 < len(having := models.having(role)) < len(models.named):
            lacks = sql("NOT x", x=model_axis.is_among(having))
            yield Obstacle(lacks, text(f"this model has no {what}"), _needing(role))
    why = text("scores lie outside 0 to 1 and score_range is not given")
    yield Obstacle(sql("unscaled = 1"), why, lambda metric: metric.needs_scaled_scores)
    nobody = "top takes nobody, as it never splits a tie; the smallest that works is "
    why = sql("x || next_top", x=text(nobody))
    yield Obstacle(sql("share_taken = 0"), why, _needing("prediction"))
    why = sql("x || tops_that_work", x=text("ties leave top under half of its places; try "))
    yield Obstacle(sql("tops_that_work IS NOT NULL"), why, _needing("prediction"))
    why = sql(_OF_A_SIDE)
    if question.has_score:
        why = case([(sql("unlabelled_side IS NULL"), text(_OF_A_RANGE))], why)
    for side, in_range in IN_RANGE.items():
        is_met = sql("unlabelled_side = x OR y = 1", x=text(side), y=in_range)
        yield Obstacle(is_met, why, _needing_labels_of(side))
    for name, amount in question.amounts.items():
        what = "a value that is no number above 0" if amount.log else "text that is no number"
        why = text(f"amounts.{name} holds {what}")
        yield Obstacle(sql("x > 0", x=unreadable_amounts.column(name)), why, _resting_on(name))
    for name in question.amount_columns:
        why = text("the stored amounts may include the codes in missing")
        yield Obstacle(sql("x > 0", x=unreadable_amounts.WITH_CODES), why, _resting_on(name))
    if question.scale.has_default_bins:
        why = text("the bins are too coarse to rank these scores; give finer bins")
        yield Obstacle(sql("has_coarse_bins = 1"), why, lambda metric: metric.ranks_scores)


def _needing_labels_of(side: str) -> Callable[[Metric], bool]:
    return lambda metric: side in labelled_sides(metric)


def _resting_on(amount: str) -> Callable[[Metric], bool]:
    return lambda metric: amount in metric.amounts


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


def labelled_sides(metric: Metric) -> set[str]:
    """The sides of the decision whose labels the metric needs.

    Calibration is judged bin by bin, so it holds wherever there are labels.
    """
    if not metric.tree:
        is_safe = "label" not in metric.needs or metric.interval is Interval.CALIBRATION
        return set() if is_safe else set(SIDES)
    counts = [COUNTS[name] for name in formula.names(metric.tree) if name in COUNTS]
    cells = [count.cells for count in counts if "label" in count.needs]
    # A formula such as n_missing_label / n only asks whether there is a label.
    reads_values = any(len({c.label for c in own} & SIDES.keys()) == 1 for own in cells)
    sides = {cell.prediction for own in cells for cell in own if reads_values}
    return (sides & SIDES.keys()).union(*map(labelled_sides, metric.parts))
