"""What `top` took of a whole slice, and the tops that work if ties leave it too few places."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql import model_axis
from fairsql.sql.core.expressions import Columns, case, col, joined, over, sql, text, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan

FACTS = ("cut", "share_taken", "next_top", "tops_that_work", "highest_left")


def _pools_counts(plan: Plan) -> bool:
    """Whether a slice holds several periods, each of which has a top that is a count."""
    is_pooled = plan.pools_periods or (plan.checks and plan.question.period)
    return bool(is_pooled) and any(not top.endswith("%") for top in plan.question.tops)


def share_periods(plan: Plan, cells: Relation) -> Relation:
    """Adds each cell's share of its period, so that a slice's sum is its number of periods."""
    if not _pools_counts(plan):
        return cells.inlined(period_share=None)
    keys = ["period_number", *(axis.key for axis in plan.question.axes), "attribute"]
    share = sql("weight / x", x=over(total("weight"), keys))
    return cells.extend(
        "period_shares", "Each period has a top of its own.", {"period_share": share}
    )


def find_next_ties(plan: Plan, cells: Relation) -> Relation:
    """Adds `next_cell`: the `top_cell` that holds the highest scores which were not taken."""
    if len(plan.layout.tops) < 2:
        return cells.inlined(next_cell=2) if plan.layout.tops else cells
    first_left = sql("MIN(CASE WHEN prediction = 0 THEN top_cell END)")
    columns = {"next_cell": over(first_left, [axis.key for axis in plan.question.axes])}
    return cells.extend("next_cells", "Where the highest scores that are left lie.", columns)


def sums(plan: Plan) -> Columns:
    if not plan.question.tops:
        return {}
    is_taken, is_left = (joined("AND", [plan.if_valid, sql(f"prediction = {x}")]) for x in (1, 0))
    lowest, highest = (
        ("top_cut", exp.Null()) if plan.layout.is_stored else ("score_min", "score_max")
    )
    return {
        "lowest_taken": sql("MIN(x)", x=case([(is_taken, lowest)])),
        "highest_not_taken": sql("MAX(x)", x=case([(is_left, highest)])),
        "next_tie": total("highest_tie", sql("top_cell = next_cell")),
        "period_share": total("period_share"),
    }


def _as_top(plan: Plan, size: str) -> tuple[Columns, exp.Expr]:
    """The text of the smallest top that holds so many rows, and the column that it reads."""
    name = f"{size}_as_top"

    def digits(value: exp.Expr) -> exp.Expr:
        return plan.native(plan.dialect.text, plan.integer(value))

    least = sql("x / n_periods", x=size) if _pools_counts(plan) else col(size)
    written = digits(col(name))
    if plan.question.tops[0].endswith("%"):
        # In hundredths of a percent, which are written out by hand, as engines differ on decimals.
        least = sql("10000 * x / slice_decided", x=size)
        percent = sql("FLOOR(x / 100)", x=name)
        decimals = digits(sql("100 + x - 100 * percent_", x=name, percent_=percent))
        decimals = sql("SUBSTRING(x, 2, 2)", x=decimals)
        written = joined("||", [digits(percent), text("."), decimals, text("%")])
    return {name: plan.double(sql("CEIL(x * (1 - 1e-12))", x=least))}, written


def _loses_most_places(plan: Plan) -> exp.Expr:
    def under(top: str) -> exp.Expr:
        if top.endswith("%"):
            return sql("200 * share_taken < x * (1 - 1e-9)", x=float(top[:-1]))
        # The last test keeps a slice that has few rows from passing for one with a large tie.
        template = "2 * slice_taken < LEAST(x, slice_decided) AND with_next > 2 * slice_taken"
        return sql(
            template, x=sql("x * n_periods", x=int(top)) if _pools_counts(plan) else int(top)
        )

    question = plan.question
    if question.models.listed_field == "top" and question.cut_axis:
        key = question.cut_axis.key
        tests = (sql("a = b AND x", a=key, b=text(top), x=under(top)) for top in question.tops)
    elif question.models.named:
        own = ((name, model.tops) for name, model in question.models.named.items() if model.top)
        tests = (sql("a AND x", a=model_axis.is_among([n]), x=under(tops[0])) for n, tops in own)
    else:
        return under(question.tops[0])
    return joined("OR", tests)


def of_slice(plan: Plan) -> Columns:
    models = plan.question.models
    if not models.tops:
        return {name: exp.Null() for name in FACTS}
    keys = [*plan.slices, "attribute"]
    columns = {
        "slice_taken": over(total("n_selected"), keys),
        "slice_decided": over(total("n_with_prediction"), keys),
        "with_next": over(total(sql("n_selected + next_tie")), keys),
        "n_periods": sql("FLOOR(x + 0.5)", x=over(total("period_share"), keys)),
    }
    taken = {
        "cut": over(sql("MIN(lowest_taken)"), keys),
        "highest_left": over(sql("MAX(highest_not_taken)"), keys),
        "share_taken": sql("slice_taken / slice_decided"),
    }
    by_top = [name for name, model in models.named.items() if model.top]
    if len(by_top) < len(models.named):
        is_by_top = model_axis.is_among(by_top)
        taken = {name: case([(is_by_top, value)]) for name, value in taken.items()}
    (for_smaller, smaller), (for_larger, larger) = (
        _as_top(plan, size) for size in ("slice_taken", "with_next")
    )
    # A period that was stored in an older format does not say how large the next tie is.
    both = case(
        [(sql("with_next > slice_taken"), sql("a || ' or ' || b", a=smaller, b=larger))], smaller
    )
    is_short = sql("share_taken > 0 AND x", x=_loses_most_places(plan))
    return (
        columns
        | taken
        | for_smaller
        | for_larger
        | {
            "next_top": case([(sql("share_taken = 0"), larger)]),
            "tops_that_work": case([(is_short, both)]),
        }
    )
