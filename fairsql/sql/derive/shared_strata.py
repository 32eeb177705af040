"""Under `control`, a group is compared with its reference over the strata that both have."""

from __future__ import annotations

from fairsql.metrics import Scale
from fairsql.sql.core.expressions import Columns, case, flag, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.estimators import intervals
from fairsql.sql.plan import Plan

_SIDES = {"own_shared": ("", "estimate"), "their_shared": ("reference_", "reference_value")}


def with_means_restated(rows: Rows) -> Rows:
    """Before they are compared, both means and their intervals become the shared strata's."""
    columns = Columns()
    for stem, (side, _) in _SIDES.items():
        if "design_effect" in rows:
            for name in (f"{stem}_mean_square", f"{stem}_lean"):
                columns[name] = sql("x * effect", x=name, effect=f"{side}design_effect")
        named = {"estimate": stem}
        columns |= intervals.columns(rows.columns, is_mixed=False, prefix=f"{stem}_", same_as=named)
    is_shared = sql("own_shared_sample_size > 0 AND own_shared IS NOT NULL")
    for stem, (side, value) in _SIDES.items():
        names = {value: stem} | {side + end: f"{stem}_{end}" for end in ("low", "high")}
        columns |= {name: case([(is_shared, new)], name) for name, new in names.items()}
    for name in ("low", "reference_low") if "lowest" in rows else ():
        columns[name] = sql("CASE WHEN x < lowest THEN lowest ELSE x END", x=columns[name])
    return rows.layered([("shared_means", "Means, over the strata that both have.")], columns)


def restated(plan: Plan, rows: Rows) -> Rows:
    """A proportion's bounds stay those of the whole mix, widened to hold the new estimates."""
    is_pair = sql("estimate IS NOT NULL AND reference_value IS NOT NULL")
    columns = {
        name: sql("CASE WHEN pair THEN new_ ELSE x END", pair=is_pair, new_=shared, x=name)
        for shared, (_, name) in _SIDES.items()
    }
    is_clustered, ratio = "widening" in rows, sql("own_shared / their_shared")
    if any(metric.scale is not Scale.RATIO for metric in plan.metrics):
        ratio = case([(sql("judged_on = 'ratio'"), ratio)])
    columns |= {
        "shares_nothing": flag(sql("pair AND own_shared IS NULL", pair=is_pair)),
        "difference": sql("own_shared - their_shared"),
        "ratio": ratio,
        "trials": sql("own_shared_trials"),
        "reference_trials": sql("their_shared_trials" + " / reference_widening" * is_clustered),
    }
    rows = rows.extend("shared_strata", "Both values, over the strata that both have.", columns)
    bounds: Columns = {}
    for stem, value in (("", "estimate"), ("difference_", "difference"), ("ratio_", "ratio")):
        for end, beyond in (("low", "<"), ("high", ">")) if stem + "low" in rows else ():
            # Against a reference of 0, the ratio is unbounded.
            unbounded = " OR their_shared = 0" * (stem + end == "ratio_high")
            template = (
                f"CASE WHEN shares_nothing = 1{unbounded} THEN NULL"
                f" WHEN x {beyond} bound THEN x ELSE bound END"
            )
            bounds[stem + end] = sql(template, x=value, bound=stem + end)
    for name in (name for name in rows.columns if name.startswith("standardized_")):
        bounds[name] = case([(sql("shares_nothing = 0"), name)])
    return rows.extend("shared_bounds", "Each interval holds its estimate.", bounds)
