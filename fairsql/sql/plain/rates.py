"""From clean rows to the numerator and the denominator of each group's rates."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from fairsql.metrics import formula
from fairsql.metrics.formula import ABSENT, NEGATIVE, POSITIVE, Cell
from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    Parts,
    case,
    col,
    fill,
    joined,
    ladder,
    negated,
    number,
    over,
    quotient,
    sql,
    text,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.operators import label_coverage, obstacles
from fairsql.sql.plain import clean_values
from fairsql.sql.plain.settings import Settings
from fairsql.sql.plan import Plan
from fairsql.sql.tally import group_names
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tasks.reader import Branches

_MARKS = {POSITIVE: "1", NEGATIVE: "0", ABSENT: "-"}
_IS_LISTED = "x LIKE '%' || cell || '%'"


def counted(plan: Plan, row: SourceRow, own: Settings) -> Relation:
    """A row for each group and metric, with its `hits` among `n`, or an `obstacle` to its rate."""
    [grouping] = plan.groupings.values()
    keys = [plan.keys[name] for name in grouping]
    rows, flaws = _with_labels(plan, _cells(plan, _outcomes(plan, row, own), keys), own)
    columns = {
        "hits": case([(sql(_IS_LISTED, x="hit_cells"), "n")], 0),
        "trials": case([(sql(_IS_LISTED, x="trial_cells"), "n")], 0),
        "flaw": case([(sql("cell LIKE '%x%'"), text("an outcome or a score is invalid")), *flaws]),
    }
    listed, purpose = _metric_list(plan), "A rate is its hits over its trials."
    if plan.needs_label_ranges:
        purpose = "A bin also lacks labels if their mean score is 0.1 SD and 5 errors off."
    rows = rows.extend(
        "rate_cells", purpose, columns, join=listed, where=own.is_wanted, merging="merge"
    )
    obstacle = over(sql("MIN(MIN(flaw))"), ["metric"])
    columns = {
        "group_name": group_names.name(plan, grouping),
        "n": total("trials"),
        "hits": case([(sql("x IS NULL", x=obstacle), total("hits"))]),
        "obstacle": obstacle,
        "n_all": case([(own.is_eligible, total("n"))], 0),
    }
    rows = rows.aggregate(
        "counts",
        "One flaw puts all in doubt. The reference is chosen by n_all.",
        [*keys, "metric"],
        columns,
    )
    return replace(rows, merging="merge")


def _outcomes(plan: Plan, row: SourceRow, own: Settings) -> Relation:
    question, source, raw, columns = plan.question, row.source, Columns(), Columns()
    for name in question.membership.attributes:
        key = plan.keys[name]
        raw[key] = source.read(name, row.column(name))
        if name not in source.readings:
            columns[key] = plan.native(plan.dialect.group_text or plan.dialect.text, key)
    raw |= {role: row.column(name) for role, name in question.outcome_columns.items()}
    flags = {role: col(role) for role in question.outcome_columns}

    def marked(tests: clean_values.YesAndNo, is_missing: exp.Expr) -> Branches:
        return [*zip((*tests, is_missing), map(text, _MARKS.values()), strict=True)]

    def is_blank(name: str, column: str) -> exp.Expr:
        template = "NULLIF(x, '') IS NULL" if name in source.text_columns else "x IS NULL"
        return sql(template, x=column)

    branches = {
        role: marked(tests, is_blank(question.outcome_columns[role], role))
        for role, tests in clean_values.of_flags(plan, source, flags).items()
    }
    if question.score:
        raw |= {"raw_score": row.column(question.score), "score": row.number(question.score)}
        # A cast of text that is no number is an error, and any other reading of it gives NULL.
        is_cast = type(raw["score"]) is exp.Cast
        is_missing = is_blank(question.score, "score" if is_cast else "raw_score")
        low, high = question.scale.given_range or (-LARGEST_NUMBER, LARGEST_NUMBER)
        if own.threshold:
            tests = clean_values.of_score(col("score"), own.threshold, low, high)
            branches["prediction"] = marked(tests, is_missing)
        else:
            is_unread = None if is_cast else sql("score IS NULL AND x", x=negated(is_missing))
            is_invalid = joined("OR", [sql("NOT score BETWEEN a AND b", a=low, b=high), is_unread])
            branches["prediction"].insert(0, (is_invalid, text("x")))
        columns["bin"] = _score_bin(plan)
    columns |= {role: case(each, text("x")) for role, each in branches.items()}
    rows = Relation("source_rows", "The columns in use.", (), raw, source.relation)
    rows = replace(rows, where=row.condition(None), merging="merge")
    purpose = "An outcome is 1, 0, - if it is missing, or x if it is invalid."
    return rows.extend("outcomes", purpose, columns, merging="merge")


def _score_bin(plan: Plan) -> exp.Expr:
    """The audit's bins. The scores below the scale have one more, and so do those above it."""
    scale = plan.question.scale
    n_bins, (low, high) = len(scale.edges) - 1, scale.range
    if scale.has_default_bins:
        inside = sql(
            "LEAST(FLOOR(n * x), last_)", n=n_bins, x=plan.scaled("score"), last_=n_bins - 1
        )
    else:
        inside = ladder(col("score"), scale.edges[1:-1], [*map(number, range(n_bins))])
    ends = [(sql("score < x", x=low), number(-1)), (sql("score > x", x=high), number(n_bins))]
    if plan.question.prediction:
        # Otherwise the rows without a score are those without a prediction, and are apart already.
        ends.append((sql("score IS NULL"), exp.Null()))
    return case(ends, inside)


def _cells(plan: Plan, rows: Relation, keys: list[str]) -> Relation:
    keys = [*keys, *plan.question.outcome_columns.keys() & {"label"}, "prediction"]
    label = col("label") if "label" in keys else text("-")
    columns = {
        "n": plan.double(sql("COUNT(*)")),
        "cell": sql("x || prediction", x=label),
        "labels": sql("COUNT(NULLIF(x, '-'))", x=label),
    }
    if plan.needs_label_ranges:
        square = sql("score * score")
        if plan.dialect.traps_overflow:
            square = sql("POWER(ABS(score) + 1e-50, 2)")
        columns |= {"scores": total("score"), "squares": total(square)}
        keys.append("bin")
    purpose = "The one scan. A cell is a label and a prediction."
    return replace(rows.aggregate("cells", purpose, keys, columns), merging="scan")


def _with_labels(plan: Plan, cells: Relation, own: Settings) -> tuple[Relation, Branches]:
    """The cells with counts of labels, and the tests for rows that hardly ever have a label."""
    if not any("label" in metric.needs for metric in plan.metrics):
        return cells, []
    is_decided, columns = sql("prediction <> '-'"), Columns()
    for name, count in (("rows", "n"), ("labels", "labels")):
        columns[f"side_{name}"] = over(total(count), ["prediction"])
        columns[f"decided_{name}"] = over(total(count, is_decided))
    other = sql("decided_labels - side_labels"), sql("decided_rows - side_rows")
    is_few = label_coverage.has_few_labels(("side_labels", "side_rows"), other)
    is_large = sql("side_rows >= x", x=own.min_group_size)
    flaws: Branches = [
        (sql("NOT needs_labels_of LIKE '%' || prediction || '%'"), exp.Null()),
        (
            joined("AND", [is_few, is_large, is_decided if _may_lack_decision(plan) else None]),
            text("one decision lacks labels"),
        ),
    ]
    if plan.needs_label_ranges:
        keys = ["bin", "prediction"]
        sums = {
            "bin_rows": "n",
            "bin_labels": "labels",
            "bin_sum": "scores",
            "bin_squares": "squares",
        }
        columns |= {name: over(total(count), keys) for name, count in sums.items()}
        columns["label_sum"] = over(total(sql("SIGN(labels) * scores")), keys)
        columns |= {"all_rows": over(total("n")), "all_labels": over(total("labels"))}
        names: Parts = {
            **{"range_rows": "bin_rows", "n_labels": "bin_labels"},
            **{"slice_rows": "all_rows", "slice_labels": "all_labels"},
            "range_mean": quotient("bin_sum", "bin_rows"),
            "range_mean_square": quotient("bin_squares", "bin_rows"),
        }
        test = fill(label_coverage.is_unlabelled_range(plan), names)
        is_scored = sql("bin IS NOT NULL") if _may_lack_decision(plan) else None
        flaws.append((joined("AND", [is_scored, test]), text("a score bin lacks labels")))
    return cells.extend("label_counts", label_coverage.SIDE_RULE, columns, merging="merge"), flaws


def _may_lack_decision(plan: Plan) -> bool:
    """Whether a row can have a score and no prediction. It could have been on either side."""
    return bool(plan.question.score and plan.question.prediction)


def _metric_list(plan: Plan) -> Relation:
    def written(cells: Iterable[Cell]) -> str:
        marks = (_MARKS[cell.label] + _MARKS[cell.prediction] for cell in cells)
        return " ".join(sorted(marks, reverse=True))

    listed = []
    for metric in plan.metrics:
        assert isinstance(metric.tree, ast.BinOp)
        sides = obstacles.labelled_sides(metric)
        sides |= {ABSENT} if sides and _may_lack_decision(plan) else set()
        marks = map(_MARKS.__getitem__, sides)
        listed.append(
            {
                "metric": metric.name,
                "hit_cells": written(formula.cells_of(metric.tree.left)),
                "trial_cells": written(formula.cells_of(metric.tree.right)),
                "needs_labels_of": "".join(sorted(marks, reverse=True)) or "none",
            }
        )
    return pipeline.constants("metric_list", listed)
