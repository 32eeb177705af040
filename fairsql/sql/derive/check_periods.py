"""Gives each check its own copy of the tally, cut to the periods that it judges."""

from __future__ import annotations

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import all_of, joined, one_of, over, sql, texts
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods


def pooled(plan: Plan, cells: Rows) -> Rows:
    checks, latest = plan.checks, {}
    if ages := [each.name for each in checks if each.max_age]:
        latest["newest"] = over(periods.newest(plan))
    if plan.spec.period:
        cells = cells.also({"open_period": periods.first_open_period(plan)})
        latest["last_ended"] = sql(
            "MAX(CASE WHEN period < open_period THEN period_number END) OVER ()"
        )
    cells = cells.extend("dated_cells", "The newest row, and the last period to end.", latest)
    if not plan.spec.period:
        names = pipeline.constants("check_names", [{"check_name": each.name} for each in checks])
        return cells.extend("check_cells", "The tally once for each check.", {}, join=names)

    # A check of every period finds each cell in as many windows as a window has periods.
    scopes: pipeline.Constants = [
        {
            "check_name": each.name,
            "lag_periods": each.check.lag,
            "window_periods": each.check.window,
            "periods_on": i if is_rolling else -1,
        }
        for each in checks
        for is_rolling in [each.check.periods == "all" and not each.max_age]
        for i in range(each.check.window if is_rolling else 1)
    ]
    judged = sql("last_ended - lag_periods")
    if any(scope["periods_on"] == 0 for scope in scopes):
        judged = sql(
            "CASE WHEN periods_on < 0 THEN x ELSE period_number + periods_on END", x=judged
        )
    is_age = one_of("check_name", texts(ages)) if ages else None
    in_window = sql(
        "period IS NOT NULL AND judged_period <= last_ended - lag_periods"
        " AND judged_period - period_number BETWEEN 0 AND window_periods - 1"
    )
    kept = [all_of(in_window, is_age and sql("NOT x", x=is_age))]
    kept.append(is_age and sql("x AND attribute = '(all)'", x=is_age))
    listed = pipeline.constants("check_scopes", scopes)
    purpose = "Each cell for each check, with the period under which it would be judged."
    cells = cells.extend(
        "check_cells", purpose, {"judged_period": judged}, join=listed, merging="merge"
    )
    start = periods.period_start(plan, periods.day_in_period(plan, sql("judged_period")))
    purpose = "The periods that each check pools, under the date of the last of them."
    return cells.extend("pooled_cells", purpose, {"period": start}, where=joined("OR", kept))
