"""What `top` took of a whole slice, and if that is nobody, the smallest top that takes any."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql import model_axis
from fairsql.sql.core.expressions import Columns, case, col, joined, over, sql, text, total
from fairsql.sql.plan import Plan

FACTS = ("cut", "share_taken", "smallest_top")


def sums(plan: Plan) -> Columns:
    if not plan.question.tops:
        return {}
    is_taken = joined("AND", [plan.if_valid, sql("prediction = 1")])
    score = "top_cut" if plan.layout.is_stored else "score_min"
    lowest = sql("MIN(x)", x=case([(is_taken, score)]))
    return {"lowest_taken": lowest, "highest_tie": total("highest_tie")}


def of_slice(plan: Plan) -> Columns:
    models = plan.question.models
    if not models.tops:
        return {name: exp.Null() for name in FACTS}
    keys = [*plan.slices, "attribute"]
    whole = {name: over(total(name), keys) for name in ("n_selected", "n_with_prediction")}
    tie = over(total("highest_tie"), keys)

    def digits(value: exp.Expr) -> exp.Expr:
        return plan.native(plan.dialect.text, plan.integer(value))

    smallest = digits(col("least_top"))
    if models.tops[0].endswith("%"):
        # In hundredths of a percent, which are written out by hand, as engines differ on decimals.
        tie = sql("10000 * a / b", a=tie, b=whole["n_with_prediction"])
        percent = sql("FLOOR(least_top / 100)")
        decimals = sql("SUBSTRING(x, 2, 2)", x=digits(sql("100 + least_top - 100 * x", x=percent)))
        smallest = joined("||", [digits(percent), text("."), decimals, text("%")])
    taken = {
        "cut": over(sql("MIN(lowest_taken)"), keys),
        "share_taken": sql("n_selected / n_with_prediction", **whole),
    }
    by_top = [name for name, model in models.named.items() if model.top]
    if len(by_top) < len(models.named):
        is_by_top = model_axis.is_among(by_top)
        taken = {name: case([(is_by_top, value)]) for name, value in taken.items()}
    return taken | {
        "least_top": plan.double(sql("CEIL(x * (1 - 1e-12))", x=tie)),
        "smallest_top": case([(sql("share_taken = 0"), smallest)]),
    }
