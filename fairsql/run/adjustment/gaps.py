"""From a fitted model to each group's adjusted gap, with the variances that its intervals need."""

from __future__ import annotations

import math

from fairsql.run.adjustment.least_squares import LeastSquares
from fairsql.run.adjustment.model import SliceModel
from fairsql.sql.fits import AdjustedGap, CovariatePart
from fairsql.sql.tally.buckets import N_BUCKETS

_NO_ROWS = "none of its rows has every covariate"
_NOT_TOLD_APART = "the covariates tell who is in the group, so its gap can't be told from theirs"
_OUTSIDE = "over half of the group lies outside the reference's range of the covariates"


def gaps_of(model: SliceModel) -> dict[str, tuple[AdjustedGap, list[CovariatePart]]]:
    """By group key, for each group that the audit compares."""
    found = {}
    for key in filter(model.cells.sizes.get, model.cells.titles):
        gap = _unadjusted(model, key)
        if reason := _why_not(model, key):
            found[key] = gap._replace(reason=reason), list[CovariatePart]()
        else:
            parts = _parts(model, key) if isinstance(model, LeastSquares) else []
            found[key] = _adjusted(model, key, gap), parts
    return found


def _weight(model: SliceModel, key: str) -> float:
    return float(model.cells.weights[model.groups[key]].sum()) if key in model.groups else 0


def _value(model: SliceModel, key: str) -> float | None:
    if not (weight := _weight(model, key)):
        return None
    mean = float(model.cells.outcomes[model.groups[key]].sum()) / weight
    return mean + model.rows.origin if model.metric.is_amount else min(mean, 1)


def _unadjusted(model: SliceModel, key: str) -> AdjustedGap:
    cells, reference = model.cells, model.cells.reference_key
    share, their_share = (_weight(model, each) / cells.sizes[each] for each in (key, reference))
    coverage = 0.0
    if share and their_share:
        coverage = min(share - model.weight_unlike_reference(key) / cells.sizes[key], their_share)
    return AdjustedGap(
        *(_weight(model, key), share, _value(model, key)),
        *(their_share, _value(model, reference), max(float(coverage), 0)),
    )


def _why_not(model: SliceModel, key: str) -> str:
    if key not in model.groups:
        return _NOT_TOLD_APART if key in model.cells.groups else _NO_ROWS
    if reason := model.failure or model.group_failures.get(key):
        return reason
    if model.design.of_group.get(key) in model.design.unidentified:
        return _NOT_TOLD_APART
    return _OUTSIDE if model.outside[model.groups[key]].sum() > _weight(model, key) / 2 else ""


def _adjusted(model: SliceModel, key: str, gap: AdjustedGap) -> AdjustedGap:
    expected, of_value, of_expected = model.expectation(key)
    own, theirs, of_gap = (
        max(float(x @ model.covariance @ x), 0)
        for x in (of_value, of_expected, of_value - of_expected)
    )
    effect = None
    if model.jackknife_covariance is not None and of_gap:
        slopes = of_value - of_expected
        effect = max(float(slopes @ model.jackknife_covariance @ slopes) / of_gap, 1)
    reference, overlap = model.cells.reference_key, model.overlap(key)
    # A few rows can show no spread, and a row that is alone at its level has no residual at all.
    floored = max(own, model.least_variance(key))
    their_floored = max(theirs, model.least_variance(reference, overlap))
    own, theirs, of_gap = floored, their_floored, of_gap + floored - own + their_floored - theirs
    sizes = model.size(model.groups[key]), overlap * model.size(model.groups[reference])
    # Welch and Satterthwaite's degrees of freedom.
    squares = sum(v**2 / max(n - 1, 1) for v, n in zip((own, theirs), sizes, strict=True))
    freedom = min((own + theirs) ** 2 / squares, model.n_spare) if squares else model.n_spare
    gap = gap._replace(value_variance=own, degrees_of_freedom=float(freedom), design_effect=effect)
    if key == reference:
        return gap._replace(expected=gap.value, own_variance=own, expected_variance=own)
    scale = of_gap / (own + theirs) if own else 1
    gap = gap._replace(
        overlap=overlap,
        expected=expected + model.rows.origin,
        own_variance=own * scale,
        expected_variance=theirs * scale,
    )
    if (term := model.design.of_group.get(key)) is None:
        return gap
    coefficient, variance = float(model.coefficients[term]), of_gap * (effect or 1)
    if not model.metric.is_amount:
        among_people = (
            0 if model.jackknife_covariance is None else model.jackknife_covariance[term, term]
        )
        variance = float(max(model.covariance[term, term], among_people))
        gap = gap._replace(log_odds=coefficient, log_odds_variance=variance)
    if model.sampling.unit:
        freedom = min(freedom, N_BUCKETS - 1)
    elif not model.metric.is_amount:
        freedom = math.inf
    is_testable = variance > 0 and not model.is_exact
    return gap._replace(
        p_value=_p_value(coefficient / math.sqrt(variance), freedom) if is_testable else None
    )


def _p_value(statistic: float, freedom: float) -> float:
    # Past this, Student's t is the normal distribution to six digits, and SciPy is slow to import.
    if freedom > 1e6:
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(statistic)))


def _parts(model: LeastSquares, key: str) -> list[CovariatePart]:
    """For each covariate, the difference in its terms' means times their coefficients."""
    own, theirs = model.means(key), model.means(model.cells.reference_key)
    origins, parts = {each.name: each.origin for each in model.rows.numbers}, []
    for name, terms in model.design.of_covariate.items():
        contribution = float((own - theirs)[terms] @ model.coefficients[terms])
        means = [
            float(x[terms[0]]) + origins[name] if name in origins else None for x in (own, theirs)
        ]
        parts.append(CovariatePart(name, contribution, *means))
    return parts
