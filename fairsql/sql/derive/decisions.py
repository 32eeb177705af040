"""Gives each cell its prediction, 1 or 0, once for each threshold, top or class."""

from __future__ import annotations

from sqlglot import exp

from fairsql.spec import models, resolve
from fairsql.sql import model_axis
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, col, joined, over, sql, text, total
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import classes, cuts, model_decisions
from fairsql.sql.plan import Plan

# The same on all of a slice's rows.
TOP_FACTS = ("cut", "share_taken", "smallest_top")


def decided(plan: Plan, cells: Rows) -> Rows:
    if plan.spec.task == "multiclass":
        return classes.each_against_the_rest(plan, cells)
    if plan.spec.models:
        return model_decisions.decided(plan, cells)
    if plan.spec.top:
        return _by_top(plan, cells)
    return _by_threshold(plan, cells) if resolve.thresholds(plan.spec) else cells


def _by_threshold(plan: Plan, cells: Rows) -> Rows:
    each = resolve.thresholds(plan.spec)
    firsts = [{"cut_at": cut, "first_cell": plan.layout.cells.first_at(cut)} for cut in each]
    listed = pipeline.constants("thresholds", firsts) if "threshold" in plan.slices else None
    prediction = cuts.prediction("threshold", "first_cell" if listed else firsts[0]["first_cell"])
    columns = {"prediction": prediction} | ({"threshold": plan.double("cut_at")} if listed else {})
    purpose = "Scores at or above the threshold are predicted positive."
    return cells.extend("decisions", purpose, columns, join=listed, merging="merge")


def _by_top(plan: Plan, cells: Rows) -> Rows:
    places = {top: plan.layout.tops.index(top) + 1 for top in resolve.tops(plan.spec)}
    tops: pipeline.Constants = [{"top_size": top, "last_cell": i} for top, i in places.items()]
    listed = pipeline.constants("tops", tops) if "top_size" in plan.slices else None
    prediction = cuts.prediction("top", "last_cell" if listed else min(places.values()))
    purpose = "The rows that top takes are predicted positive."
    return cells.extend(
        "decisions", purpose, {"prediction": prediction}, join=listed, merging="merge"
    )


def top_sums(plan: Plan) -> Columns:
    if not resolve.tops(plan.spec):
        return {}
    is_taken = joined("AND", [plan.if_valid, sql("prediction = 1")])
    score = "top_cut" if plan.layout.is_stored else "score_min"
    lowest = sql("MIN(x)", x=case([(is_taken, score)]))
    return {"lowest_taken": lowest, "highest_tie": total("highest_tie")}


def top_facts(plan: Plan) -> Columns:
    """What was taken of a whole slice, and if that is nobody, the smallest top that takes any."""
    if not resolve.tops(plan.spec):
        return {}
    keys = [*plan.slices, "attribute"]
    sums = {name: over(total(name), keys) for name in ("n_selected", "n_with_prediction")}
    tie = over(total("highest_tie"), keys)

    def digits(value: exp.Expr) -> exp.Expr:
        return plan.native(plan.dialect.text, plan.native(plan.dialect.integer, value))

    smallest = digits(col("least_top"))
    if resolve.tops(plan.spec)[0].endswith("%"):
        tie = sql("10000 * a / b", a=tie, b=sums["n_with_prediction"])
        whole = sql("FLOOR(least_top / 100)")
        cents = sql("SUBSTRING(x, 2, 2)", x=digits(sql("100 + least_top - 100 * x", x=whole)))
        smallest = joined("||", [digits(whole), text("."), cents, text("%")])
    taken = {
        "cut": over(sql("MIN(lowest_taken)"), keys),
        "share_taken": sql("n_selected / n_with_prediction", **sums),
    }
    by_top = [name for name, model in models.named(plan.spec).items() if model.top]
    if len(by_top) < len(plan.spec.models):
        taken = {name: case([(model_axis.is_among(by_top), x)]) for name, x in taken.items()}
    return taken | {
        "least_top": plan.double(sql("CEIL(x * 0.999999999999e0)", x=tie)),
        "smallest_top": case([(sql("share_taken = 0"), smallest)]),
    }
