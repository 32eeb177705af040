"""Under `control`, a group is compared with its reference over the strata that both have."""

from __future__ import annotations

from fairsql.sql.core.expressions import Columns, flag, sql
from fairsql.sql.core.pipeline import Rows


def restated(rows: Rows) -> Rows:
    """The bounds stay those of the whole mix, and are widened to hold the new estimates."""
    is_pair = sql("estimate IS NOT NULL AND reference_value IS NOT NULL")
    columns = {
        name: sql("CASE WHEN pair THEN new_ ELSE x END", pair=is_pair, new_=shared, x=name)
        for name, shared in (("estimate", "own_shared"), ("reference_value", "their_shared"))
    }
    is_clustered = "widening" in rows
    columns |= {
        "shares_nothing": flag(sql("pair AND own_shared IS NULL", pair=is_pair)),
        "difference": sql("own_shared - their_shared"),
        "ratio": sql("own_shared / their_shared"),
        "trials": sql("own_shared_trials"),
        "reference_trials": sql("their_shared_trials" + " / reference_widening" * is_clustered),
    }
    rows = rows.extend("shared_strata", "Both values, over the strata that both have.", columns)
    bounds: Columns = {}
    for stem, value in (("", "estimate"), ("difference_", "difference"), ("ratio_", "ratio")):
        for end, beyond in (("low", "<"), ("high", ">")):
            # Against a reference of 0, the ratio is unbounded.
            unbounded = " OR their_shared = 0" * (stem + end == "ratio_high")
            template = (
                f"CASE WHEN shares_nothing = 1{unbounded} THEN NULL"
                f" WHEN x {beyond} bound THEN x ELSE bound END"
            )
            bounds[stem + end] = sql(template, x=value, bound=stem + end)
    return rows.extend("shared_bounds", "Each interval holds its estimate.", bounds)
