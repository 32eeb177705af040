"""Which group of each attribute is the largest that may be a reference, period by period."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Operand, col, descending, over, sql, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.group_tests import eligible
from fairsql.sql.plan import Plan


def largest_groups(plan: Plan, tally: Relation) -> exp.Select:
    """A row for each group that is ever the largest, with its count of such `periods`."""
    by = [plan.keys[name] for name in plan.question.membership.attributes]
    per = [key for key in plan.tally_slices if key != "period"]
    kept = "attribute <> '(all)' AND x = 1"
    kept += " AND period IS NOT NULL" if plan.question.period else ""
    is_listed = plan.is_attribute(plan.question.membership.listed_attributes)
    where = sql(f"{kept} AND NOT is_listed", x=eligible(plan), is_listed=is_listed)
    rows = tally.extend("fit", "Those that may be one.", {}, where=where, merging="merge")
    slices, names = [*plan.tally_slices, "attribute"], ["group_name", "group_key", *by]
    size = {"group_size": total("weight" if plan.question.sampling.weight else "n_rows")}
    rows = rows.aggregate("group_sizes", "Each one's size.", [*slices, *names], size)
    order: list[Operand] = [descending("group_size"), "group_name", "group_key"]
    place = {"place": over(sql("ROW_NUMBER()"), slices, order)}
    rows = rows.extend("placed", "The largest first.", place)
    rows = rows.extend("largest", "Only those.", {}, where=sql("place = 1"))
    keys = [*per, "attribute", *names]
    rows = rows.aggregate(
        "periods_as_largest", "How often each is.", keys, {"periods": sql("COUNT(*)")}
    )
    shown = {key: plan.native(plan.dialect.shown, key) for key in keys}
    return pipeline.select(rows, plan.dialect, shown | {"periods": col("periods")}, order=keys)
