"""Under `probabilities`, estimates each gap in several ways, and judges their envelope.

Weighting the rows by their probabilities understates a gap, and regressing on them overstates it,
unless the group and what predicts it push the rate in opposite ways (Elzayn and others, 2025).
A regression on all the probabilities allows for other groups whose rates differ. Without the rows
whose probabilities are all 0, it allows for a failed join.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.plan import reasons
from fairsql.plan.columns import OF_PROBABILITIES
from fairsql.sql import joint_estimates
from fairsql.sql.core.expressions import Columns, case, col, flag, joined, lookup, sql, text
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators.all_probabilities import SIDES, FullFit, terms_of_sides
from fairsql.sql.estimators.by_probability import (
    HITS,
    LEAST_INFORMATION,
    ROWS,
    LinearFit,
    moment_column,
)
from fairsql.sql.estimators.distributions import FEW_EVENTS, as_rate
from fairsql.sql.joint_estimates import JointEstimate, outermost
from fairsql.sql.plan import Plan
from fairsql.sql.tally.statistics.probabilities import has_named_reference
from fairsql.values import REST

_WAYS = [JointEstimate(name) for name in ("linear", "weighted", "full", "nonzero")]
_LINEAR, _WEIGHTED, _FULL, _NONZERO = _WAYS
_FIT_STEPS = [
    ("term_means", "For a regression on all the probabilities, with and without rows of zeros."),
    ("group_shares", "The group's share of those rows."),
    ("elimination", "Each term, less what those before it explain. No variance is under 1e-9."),
]
_STEPS = [
    ("probability_means", "The probabilities' means, and each rate with rows weighted by them."),
    ("probability_spreads", "How they vary. Under a variance of 1e-9, they are taken not to."),
    ("regression", "The regression of the outcome on them, as a weight for each term."),
    ("regression_fits", "Each side's fitted rate, if they explain 0.01 of membership's variance."),
    ("sandwich", "The sandwich variances (HC0)."),
    ("joint_variances", f"Under {FEW_EVENTS} events, a variance gains that of up to four more."),
]


def _is_estimated(plan: Plan) -> exp.Expr:
    return plan.is_attribute(plan.question.membership.estimated_attributes)


def columns(plan: Plan) -> list[str]:
    """What it adds to a comparison."""
    return [*OF_PROBABILITIES] if plan.question.membership.estimated else []


def _moment(kind: str, i: int, j: int) -> exp.Expr:
    return col(moment_column(kind, i, j))


def _with_reference(plan: Plan, kind: str, i: int, j: int) -> exp.Expr:
    """A moment in which the reference may be everyone else, whose probability is 1 less the own."""
    if not j or has_named_reference(plan.question):
        return _moment(kind, i, j)
    a, b = (_with_reference(plan, kind, power, j - 1) for power in (i, i + 1))
    return sql("a - b", a=a, b=b)


def _weighted(plan: Plan) -> Columns:
    def summed(kind: str, *sides: str) -> exp.Expr:
        return _with_reference(plan, kind, sides.count("own"), sides.count("their"))

    found = {}
    for side in SIDES:
        found[f"{side}_members"] = summed(ROWS, side)
        found[f"{side}_weighted"] = sql("x / n", x=summed(HITS, side), n=summed(ROWS, side))
    for name, (a, b) in {
        "own": ("own",) * 2,
        "their": ("their",) * 2,
        "both": ("own", "their"),
    }.items():
        found[f"weighted_{name}"] = sql(
            "(hits * (1 - a - b) + a * b * rows_) / (m * n)",
            **{"hits": summed(HITS, a, b), "rows_": summed(ROWS, a, b)},
            **{
                "a": f"{a}_weighted",
                "b": f"{b}_weighted",
                "m": f"{a}_members",
                "n": f"{b}_members",
            },
        )
    for side in SIDES:
        found[f"weighted_{side}_squares"] = sql(
            "x / (n * n)", x=summed(ROWS, side, side), n=f"{side}_members"
        )
    return found


def _joint(way: JointEstimate, own_rate: str, their_rate: str) -> Columns:
    """From the variances of the two rates, to those of the gap and the reference's rate."""
    # One event has the variance s * s, where s is the sum of the estimate's squared weights.
    template = "CASE WHEN v < few * s * s THEN v + 4 * (s * s - v / few) ELSE v END"
    found = {
        way[f"{side}_variance"]: sql(
            template, v=way[side], s=way[f"{side}_squares"], few=FEW_EVENTS
        )
        for side in SIDES
    }
    parts = {"own": way["own_variance"], "theirs": way["their_variance"], "both_": way["both"]}
    return found | way.columns(
        gap=sql("a - b", a=own_rate, b=their_rate),
        base=col(their_rate),
        gap_variance=sql("own - 2 * both_ + theirs", **parts),
        base_variance=col(way["their_variance"]),
        covariance=sql("both_ - theirs", **parts),
        slack=sql("0"),
    )


def _of_full_fit(fit: FullFit) -> Columns:
    """Its own sandwich would need every product of four probabilities.

    So each side takes the linear fit's variance, times the growth in its squared weights.
    """
    found = {}
    for side in SIDES:
        squares, growth = _FULL[f"{side}_squares"], _FULL[f"{side}_growth"]
        found[squares] = sql("(1 + x) / n", x=fit[f"{side}_leverage"], n=fit.count(ROWS))
        found[growth] = sql("a / b", a=squares, b=_LINEAR[f"{side}_squares"])
        found[_FULL[side]] = sql("v * k", v=_LINEAR[side], k=growth)
    growths = {"a": _FULL["own_growth"], "b": _FULL["their_growth"]}
    found[_FULL["both"]] = sql("v * SQRT(ABS(a * b))", v=_LINEAR["both"], **growths)
    return found | _joint(_FULL, fit["own_rate"], fit["their_rate"])


def _of_nonzero_fit(fit: FullFit) -> Columns:
    """Zeros from a failed join shrink a gap, so this fit counts only where its gap is wider.

    It moves the full fit's interval, and doesn't widen it. Real zeros then can't undo a fail.
    """
    gap = sql("a - b", a=fit["own_rate"], b=fit["their_rate"])
    counts = sql(
        "ABS(gap) > ABS(other) AND k * h * s <= 1 - s AND n * (1 - s) >= few",
        gap=gap,
        other=_FULL["gap"],
        k=LEAST_INFORMATION,
        h=fit["own_leverage"],
        s=fit["share"],
        n=fit.count(ROWS),
        few=FEW_EVENTS,
    )
    same = ("gap_variance", "base_variance", "covariance", "slack")
    return _NONZERO.columns(
        gap=case([(counts, gap)], _FULL["gap"]),
        base=case([(counts, fit["their_rate"])], _FULL["base"]),
        **{stem: col(_FULL[stem]) for stem in same},
    )


def against_estimated_reference(plan: Plan, rows: Relation) -> Relation:
    """Both sides of each comparison come from the group's own row."""
    if not (groups := plan.question.membership.estimated):
        return rows
    full = FullFit(plan, "all_rows", counts_zeros=True)
    nonzero = FullFit(plan, "nonzero_rows", counts_zeros=False)
    rows = rows.layered(_FIT_STEPS, terms_of_sides(plan) | full.columns() | nonzero.columns())
    found = _weighted(plan) | LinearFit(plan, _moment).of_both_sides()
    for side in SIDES:
        template, leverage = "(1 + x) / n", f"{side}_leverage"
        found[_LINEAR[f"{side}_squares"]] = sql(template, x=leverage, n=_moment(ROWS, 0, 0))
    found |= _joint(_LINEAR, "own_rate", "their_rate")
    found |= _joint(_WEIGHTED, "own_weighted", "their_weighted")
    found |= _of_full_fit(full) | _of_nonzero_fit(nonzero)
    each = [way.value_bounds() for way in _WAYS]
    for end in each[0]:
        bounds = {way[end]: own[end] for way, own in zip(_WAYS, each, strict=True)}
        outer = outermost([*map(col, bounds)], is_upper=end.endswith("high"))
        found |= bounds | {f"outer_{end}": outer}
    rows = rows.layered(_STEPS, found)

    named = {group.attribute: text(group.reference or REST) for group in groups}
    reference = lookup("attribute", named, complete=True)
    is_reference = sql("group_name = x", x=reference)
    theirs = case([(is_reference, "own_rate")], "their_rate")
    # Both sides sum the group's probability, but a period of an older format adds 0 to the first.
    is_whole = sql("s * n >= own_members * (1 - 1e-9)", s=full["share"], n=full.count(ROWS))
    template = "obstacle IS NULL AND own_rate + x IS NOT NULL AND is_whole"
    is_defined = sql(template, x=theirs, is_whole=is_whole)
    obstacles = [
        (sql("n = 0 AND x > 0", x=_moment(ROWS, 0, 0)), text(reasons.NO_MEMBERS)),
        (sql("n > 0 AND own_rate + x IS NULL", x=theirs), text(reasons.HARDLY_VARY)),
        (sql("n > 0 AND NOT x", x=is_whole), text(reasons.OLD_SUMS)),
    ]
    values = {
        "estimate": col("own_rate"),
        "reference_value": theirs,
        **{end: as_rate(f"outer_{end}") for end in each[0]},
    }
    replaced = {name: case([(is_defined, value)]) for name, value in values.items()} | {
        "obstacle": sql("COALESCE(obstacle, x)", x=case(obstacles)),
        "is_reference": flag(is_reference),
        "reference_group": reference,
        **dict.fromkeys(["reference_n", "reference_size"], col("their_members")),
        "reference_invalid": col("n_invalid"),
    }
    applies = _is_estimated(plan)
    final = {name: case([(applies, value)], name) for name, value in replaced.items()}
    is_shown = joined("AND", [applies, is_defined])
    ratio = case([(is_reference, 1)], sql("own_weighted / their_weighted"))
    final["weighted_value"] = case([(is_shown, "own_weighted")])
    final["weighted_ratio"] = case([(is_shown, ratio)])
    return rows.extend("envelopes", "The fitted rates, within the bounds of every way.", final)


def restate_gaps(plan: Plan, rows: Relation) -> Relation:
    if not plan.question.membership.estimated:
        return rows
    has_value = sql("x AND estimate IS NOT NULL", x=_is_estimated(plan))
    return joint_estimates.restate_gaps(plan, rows, _WAYS, has_value)


def state_assumption(plan: Plan, rows: Relation) -> Relation:
    if not plan.question.membership.estimated:
        return rows
    branches = [
        (sql("verdict IN ('pass', 'fail')"), text(reasons.ASSUMPTION)),
        (
            sql("verdict = 'inconclusive' AND reason <> x", x=text(reasons.NO_CHANGE)),
            sql("reason || x", x=text(f"; {reasons.ASSUMPTION}")),
        ),
    ]
    reason = case([(_is_estimated(plan), case(branches, "reason"))], "reason")
    return rows.extend("assumptions", "What each verdict rests on.", {"reason": reason})
