"""A few rows of an amount that is mostly 0 can show no spread at all, and would prove any gap.

So a group's variance is at least what four rows with the spread of all groups would add to it.
Where that applies, it also takes their skew, which for a rare event gives about the rule of three.
"""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from fairsql.sql.core.expressions import over, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.plan import Plan

_STEPS = [
    ("usual_spreads", "The variance and the skew within all the groups."),
    ("least_spreads", "A few rows with almost no spread take some of that."),
]


def floored(plan: Plan, rows: Rows, same_as: Mapping[str, str]) -> Rows:
    """For the evidence that has a `lean`. `same_as` names the columns that stand for others."""
    keys, size = [*plan.attribute_keys, "metric"], same_as.get("sample_size", "sample_size")

    def summed(template: str) -> exp.Expr:
        return over(sql(f"SUM({template})", size=size), keys)

    squares = summed("size * mean_square")
    columns = {
        "usual_square": sql(
            "a / b", a=squares, b=summed("CASE WHEN mean_square >= 0 THEN size END")
        ),
        "usual_lean": sql("a / b", a=summed("size * mean_square * lean"), b=squares),
    }
    rows, columns = rows.extend(*_STEPS[0], columns), {}
    for stem in (stem for stem in ("", "own_shared_", "their_shared_") if f"{stem}lean" in rows):
        own = {name: stem + name for name in ("mean_square", "lean")}
        least = sql("usual_square * 4 / (n + 4)", n=same_as.get(n := f"{stem}sample_size", n))
        template = "CASE WHEN lean IS NOT NULL AND mean_square < least THEN new_ ELSE x END"
        for name, new in (("mean_square", least), ("lean", sql("usual_lean"))):
            columns[own[name]] = sql(template, **own, least=least, new_=new, x=own[name])
    return rows.extend(*_STEPS[1], columns)
