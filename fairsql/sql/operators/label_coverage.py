"""Finds rows that hardly ever have a label: one side of the decision, or a range of the scores.

That is what lending data look like, when only those who were approved can repay or default.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics.formula import NEGATIVE, POSITIVE
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    fill,
    flag,
    joined,
    negated,
    number,
    over,
    quotient,
    sql,
    text,
    total,
    totalled,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators.mean import from_origin
from fairsql.sql.estimators.sampling import design_of
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bands
from fairsql.sql.tally.measures import SCORE_SQUARES, SCORE_SUM, Measure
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
SIDE_RULE = "Unlabelled: under a tenth of the other decision's share."
RANGE_RULE = (
    f"A range has under a tenth of over {_FEWEST_DUE} labels due, "
    "or their mean is 0.1 SD and 5 errors off."
)


def _has_ranges(plan: Plan) -> bool:
    may_lack_labels = not plan.validated or plan.validated.has_missing_labels
    return plan.needs_label_ranges and may_lack_labels


def measures(plan: Plan) -> list[Measure]:
    return [SCORE_SUM, SCORE_SQUARES] if plan.needs_label_ranges else []


def mark_ranges(plan: Plan, cells: Relation) -> Relation:
    """Marks the cells in a range without labels. Every threshold then sees the same ranges."""
    if not _has_ranges(plan):
        return cells
    question, has_label = plan.question, sql("label IS NOT NULL")
    keys = [*plan.tally_slices, *plan.recount_keys]
    # A decision that is not read from the score's cell also ends a range.
    decisions = {"prediction": "prediction" in question.class_roles, "top_cell": plan.layout.tops}
    own = [*keys, "score_range", *(key for key, is_used in decisions.items() if is_used)]
    size = "n_rows" if question.sampling.has_survey_weights else "weight"
    columns = {}
    for scope, labels, partition in (("range", "n_labels", own), ("slice", "slice_labels", keys)):
        columns[f"{scope}_rows"] = over(total(size), partition)
        columns[labels] = over(total(sql("has_label * x", x=size)), partition)
    in_range = plan.layout.cells.without_tails(col("score_cell"))
    rows = cells.with_columns({"score_range": in_range, "has_label": flag(has_label)})
    columns |= _score_moments(plan, own)
    rows = rows.extend("range_counts", "Rows and labels between two cuts.", columns)
    whole = "range_weight" if question.sampling.has_survey_weights else "range_rows"
    test = fill(is_unlabelled_range(plan), {"range_mean_square": sql("range_squares / x", x=whole)})
    is_unlabelled = sql("score_cell IS NOT NULL AND x", x=test)
    return rows.extend(
        "ranges", RANGE_RULE, {"is_unlabelled": flag(is_unlabelled)}, merging="merge"
    )


def is_unlabelled_range(plan: Plan) -> exp.Expr:
    """Whether a range has too few labels, or has them mostly at one end."""
    due = "range_rows * (slice_labels - n_labels) / (slice_rows - range_rows)"
    template = f"{due} > GREATEST(10 * n_labels, fewest) OR x"
    return sql(template, fewest=_FEWEST_DUE, x=_is_shifted(plan))


def _score_moments(plan: Plan, keys: list[str]) -> Columns:
    def summed(template: str) -> exp.Expr:
        return over(total(sql(template)), keys)

    columns = {
        "range_mean": sql("a / b", a=summed("score_sum"), b=summed("weight")),
        "label_sum": summed("has_label * score_sum"),
        "range_squares": summed("score_squares"),
    }
    if plan.question.sampling.has_survey_weights:
        columns |= {"range_weight": summed("weight"), "label_weight": summed("has_label * weight")}
        columns["range_weight_squares"] = summed("weight_squares")
    if plan.question.sampling.unit:
        is_cell = bands.is_ordinary(plan)
        columns["range_cells"] = over(total(1, is_cell) if is_cell else sql("COUNT(*)"), keys)
    return columns


def _is_shifted(plan: Plan) -> exp.Expr:
    """Tests whether the labelled rows' mean score is off the mean of their whole range.

    That shows labels which stop inside a range. It needs no bins, so it works on any scale.
    """
    labelled, design_effects = "n_labels", []
    if plan.question.sampling.has_survey_weights:
        labelled = "label_weight"
        design_effects.append(sql("range_rows * range_weight_squares / POWER(range_weight, 2)"))
    if plan.question.sampling.unit:
        # The rows of one cell may all be one person's, so each cell counts as one observation.
        design_effects.append(sql("range_rows / range_cells"))
    # Five standard errors, squared. With ten more rows assumed, one outlier shows nothing.
    errors = sql("25 / n_labels - x", x=quotient(25, sql("range_rows + 10")))
    return sql(
        "POWER(label_sum / labelled - range_mean, 2)"
        " > (range_mean_square * (1 + 1e-9) - POWER(mean, 2)) * GREATEST(0.01, errors)"
        # Where every score is the origin, only rounding can move a mean.
        + (" AND range_squares > 0" if plan.layout.origin else ""),
        labelled=labelled,
        mean=from_origin(plan, "range_mean"),
        errors=joined("*", [errors, *design_effects]),
    )


def has_few_labels(own: tuple[Operand, Operand], other: tuple[Operand, Operand]) -> exp.Expr:
    """Whether one decision has under a tenth of the other's share. Each is its labels and rows."""
    parts = dict(zip(("labels", "rows_", "other_labels", "other_rows"), own + other, strict=True))
    return sql("10 * labels * other_rows < other_labels * rows_", **parts)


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
        is_few = has_few_labels(*((f"{each}_labels", f"{each}_rows") for each in (side, other)))
        test = sql("a AND b", a=is_few, b=negated(plan.too_small(size)))
        branches.append((sql(f"x AND {HAS_POSITIVE_CLASS}", x=test), text(side)))
    return columns | {"unlabelled_side": case(branches)}
