"""What a stored tally holds in place of values that belong to one person.

A cell's lowest score or latest time, looked up in the predictions, would give that person's group.
"""

from __future__ import annotations

from fairsql.sql import model_axis
from fairsql.sql.core.expressions import Columns, over, sql
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods

PURPOSE = "No cell keeps its own lowest score or latest time, which would point to a person."


def columns(plan: Plan) -> Columns:
    """From a tally as it was counted, with each cell's own extremes and times."""
    spec, found = plan.spec, Columns()
    held = {measure.name for measure in plan.layout.held}
    period = ["period_number" if spec.period else "has_time"] if spec.time else []
    if "scores_vary" in held:
        varies = sql("CASE WHEN score_max > score_min THEN 1 ELSE 0 END")
        found["scores_vary"] = plan.native(plan.dialect.integer, varies)
    if "top_cut" in held:
        taken = sql("MIN(CASE WHEN top_cell <= n THEN score_min END)", n=len(plan.layout.tops))
        slices = [*period, *(plan.keys[name] for name in spec.per), *model_axis.keys(spec)]
        found["top_cut"] = over(taken, [*slices, "top_cell"])
    if spec.time:
        both = [over(x, period) for x in (periods.newest(plan), sql("MAX(latest_time)"))]
        found["latest_time"] = sql("COALESCE(xs)", xs=both)
    if spec.period:
        found["earliest_time"] = over(sql("MIN(earliest_time)"), period)
        found["kept_because"] = plan.native(plan.dialect.no_text)
        found["is_behind"] = plan.native(plan.dialect.integer, 0)
    return found
