"""Finds rows that hardly ever have a label: one side of the decision, or a range of the scores.

That is what lending data look like, when only those who were approved can repay or default.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics.formula import NEGATIVE, POSITIVE
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    flag,
    negated,
    number,
    over,
    sql,
    text,
    total,
    totalled,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators.sampling import design_of
from fairsql.sql.plan import Plan
from fairsql.sql.tasks.reader import HAS_POSITIVE_CLASS

# For each decision: its rows, and those of them that have a label.
SIDES = {
    POSITIVE: ("n_selected", "tp + fp"),
    NEGATIVE: ("n_with_prediction - n_selected", "tn + fn"),
}
# For each decision: the column that is 1 if it takes in a range of scores without labels.
IN_RANGE = {side: f"{side}_range" for side in SIDES}
FACTS = ("unlabelled_side", *IN_RANGE.values())
# A range's lack of labels means something only if more than this many are due at the others' rate.
_FEWEST_DUE = 10


def _has_ranges(plan: Plan) -> bool:
    may_lack_labels = not plan.validated or plan.validated.has_missing_labels
    return plan.needs_label_ranges and may_lack_labels


def mark_ranges(plan: Plan, cells: Relation) -> Relation:
    """Marks the cells in a range without labels. Every threshold then sees the same ranges."""
    if not _has_ranges(plan):
        return cells
    keys = [*plan.tally_slices, *model_axis.keys(plan.question), "attribute"]
    size = "n_rows" if plan.question.sampling.has_survey_weights else "weight"
    in_range = plan.layout.cells.without_tails(col("score_cell"))
    columns = {}
    for scope, partition in (("range", [*keys, "score_range"]), ("slice", keys)):
        columns[f"{scope}_rows"] = over(total(size), partition)
        columns[f"{scope}_labels"] = over(total(size, sql("label IS NOT NULL")), partition)
    purpose = "The rows and labels in each range of scores, between the edges and thresholds."
    rows = cells.with_columns({"score_range": in_range}).extend("range_counts", purpose, columns)
    due = "range_rows * (slice_labels - range_labels) / (slice_rows - range_rows)"
    is_unlabelled = sql(
        f"score_cell IS NOT NULL AND {due} > GREATEST(10 * range_labels, fewest)",
        fewest=_FEWEST_DUE,
    )
    purpose = (
        f"It is unlabelled with under a tenth of the others' rate, if over {_FEWEST_DUE} are due."
    )
    return rows.extend("ranges", purpose, {"is_unlabelled": flag(is_unlabelled)}, merging="merge")


def sums(plan: Plan) -> Columns:
    """For each decision, whether the group has such cells. One without a decision is in both."""
    if not _has_ranges(plan):
        return {}
    prediction = col("prediction") if "prediction" in plan.question.inputs else exp.Null()
    template = "MAX(CASE WHEN x = other THEN 0 ELSE is_unlabelled END)"
    return {
        f"unlabelled_{name}": sql(template, x=prediction, other=int(side == NEGATIVE))
        for side, name in IN_RANGE.items()
    }


def of_slice(plan: Plan) -> Columns:
    keys = [*plan.slices, "attribute"]
    ranges = {
        name: over(sql("MAX(x)", x=f"unlabelled_{name}"), keys) if _has_ranges(plan) else number(0)
        for name in IN_RANGE.values()
    }
    return _unlabelled_side(plan) | ranges


def _unlabelled_side(plan: Plan) -> Columns:
    """Finds a predicted class whose share of labelled rows is under a tenth of the other's."""
    if not plan.question.has_confusion_counts:
        return {"unlabelled_side": exp.Null()}
    keys, columns, branches = [*plan.slices, "attribute"], Columns(), []
    for side, (count, labelled) in SIDES.items():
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
