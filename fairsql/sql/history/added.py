"""For dbt, which has no log of runs: columns of the tally that say what the last run added."""

from __future__ import annotations

from fairsql.sql.core.expressions import Columns, case, over, sql
from fairsql.sql.plan import AddedPeriods, Plan
from fairsql.sql.tally import periods

COLUMNS = AddedPeriods("first_ended", "first_filled")
MEANINGS = {
    "first_open": "The period_number that had not ended at the last run.",
    "first_ended": "The same at the last run in an earlier period. Checks judge each since.",
    "first_filled": "The first period_number that may have gained its rows since that run.",
}


def before(is_stored: str) -> Columns:
    """What the stored side says, on every row of both sides."""
    found = {f"last_{name}": over(sql("MAX(x)", x=name)) for name in MEANINGS}
    return found | {"last_stored": over(sql(f"MAX(CASE WHEN {is_stored} THEN period_number END)"))}


def after(plan: Plan) -> Columns:
    """The new values. A second run in the same period adds to what the first one did."""
    first_open = plan.integer(periods.number_of_start(plan, periods.first_open_period(plan)))
    has_moved = sql("last_first_open < x", x=first_open)
    filled = sql("LEAST(last_first_open, last_stored + 1)")
    return {
        "first_open": first_open,
        "first_ended": case([(has_moved, "last_first_open")], "last_first_ended"),
        "first_filled": case([(has_moved, filled)], "last_first_filled"),
    }
