"""A check that runs every period looks many times, so its fail must be far from parity.

Otherwise some small group of a fair model would fail on some night of most years. A gap that is
beyond the tolerance in two large groups is far from parity already, so they lose nothing.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.metrics import Scale
from fairsql.plan import reasons
from fairsql.spec.calendar import periods_a_year
from fairsql.sql.core.expressions import case, flag, over, sql, text, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan

_STEPS = [
    ("looks", "The check's comparisons in one period."),
    ("chance_in_a_year", "A fail must differ from parity with z for a whole year's comparisons."),
]


def allow_for_looks(plan: Plan, rows: Relation) -> Relation:
    if not plan.question.period:
        return rows
    is_comparison = sql("verdict IN ('pass', 'fail', 'inconclusive') AND is_small = 0")
    n_looks = sql("n * GREATEST(n_in_check, 1)", n=periods_a_year(plan.question.period))
    # The gap's margin is stretched from the z of this one period to that of the year.
    is_chance = sql(
        "verdict = 'fail' AND by_interval AND NOT of_value"
        " AND POWER(difference, 2) * (z * z + z_growth)"
        " < POWER(ABS(difference) - least_gap, 2) * (z * z + 1.85 * LN(looks_))",
        by_interval=plan.is_check(lambda each: each.rules.decide_by == "interval"),
        of_value=plan.has_scale(Scale.VALUE),
        looks_=plan.double(n_looks),
    )
    n_in_check = over(total(1, is_comparison), ["check_name", "period"])
    columns = {"n_in_check": n_in_check, "is_chance": flag(is_chance)}
    # A baseline has served its purpose, and is no period of its own.
    rows = rows.layered(_STEPS, columns, where=sql("is_baseline = 0"))
    is_chance = sql("is_chance = 1")
    has_baseline = plan.is_check(lambda each: each.baseline)
    why = case([(has_baseline, text(reasons.NO_CHANGE))], text(reasons.MANY_PERIODS))
    columns = {
        "verdict": case([(is_chance, text("inconclusive"))], "verdict"),
        "reason": case([(is_chance, why)], "reason"),
        "excess": case([(is_chance, exp.Null())], "excess"),
    }
    return rows.extend("lasting_verdicts", "Such a fail is inconclusive.", columns, merging="merge")
