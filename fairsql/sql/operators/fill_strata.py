"""Gives each group a row for every stratum of its slice, with nothing in those that it lacks.

To join the groups with the strata would read the source twice on some engines. So the strata are
numbered, and each row also stands for the numbers that its group has skipped.
"""

from __future__ import annotations

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, case, col, over, running, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan

_BASE, _PLACES = 32, 3
MOST_STRATA = _BASE**_PLACES
_STEPS = [
    ("numbered_strata", "A number for each stratum."),
    ("skipped_strata", "The numbers that each row stands for: its own, and any skipped beside it."),
]


def fill_strata(plan: Plan, rows: Relation) -> Relation:
    """Also adds `n_strata`. With more than `MOST_STRATA` strata, some rows may stay missing."""
    slice_ = [*plan.slices, "attribute"]
    group, number = rows.without("stratum"), "stratum_number"
    before = running(sql("MAX(stratum_number)"), group, [number], with_own=False)
    is_last = sql("stratum_number = x", x=over(sql("MAX(stratum_number)"), group))
    columns = {
        number: over(sql("DENSE_RANK()"), slice_, ["stratum"]),
        "n_strata": over(sql("MAX(stratum_number)"), slice_),
        "listed_number": sql("COALESCE(x, 0) + 1", x=before),
        "last_number": case([(is_last, over(sql("MAX(stratum_number)"), slice_))], number),
    }
    rows = rows.layered(_STEPS, columns)
    for place in reversed(range(_PLACES)):
        step, listed = f"step_{place}", [i * _BASE**place for i in range(_BASE)]
        rows = rows.extend(
            "stratum_blocks" if place else "listed_strata",
            f"A row for each of those numbers, {_BASE**place:,} at a time.",
            {"listed_number": sql("listed_number + x", x=step)},
            join=pipeline.constants(f"steps_{place}", [{step: i} for i in listed]),
            where=sql("listed_number + x <= last_number", x=step),
        )
    is_own = sql("listed_number = stratum_number")
    found: Columns = {name: case([(is_own, col(name))], 0) for name in rows.sums}
    found["stratum"] = over(
        sql("MAX(x)", x=case([(is_own, "stratum")])), [*slice_, "listed_number"]
    )
    rows = rows.extend("every_stratum", "A stratum that the group lacks has no rows in it.", found)
    return rows.with_facts("n_strata")
