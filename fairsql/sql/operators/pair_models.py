"""How a metric's estimates in two models move together, since they rest on the same rows.

A row's influence is how far one more like it would move the metric. The products of its influences
in the two models add up to their covariance. docs/statistics.md explains.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from sqlglot import exp

from fairsql.metrics import Metric, formula
from fairsql.metrics.formula import COUNTS, NEGATIVE, POSITIVE
from fairsql.sql.contrast import against_first_model, against_reference
from fairsql.sql.core.expressions import Columns, all_of, col, joined, merged, sql, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import Estimator, arithmetic, estimator_of
from fairsql.sql.operators import standardise
from fairsql.sql.plan import Plan

_SIDES = ("", "first_")
_MOMENTS = ("own_variance", "first_variance", "covariance", "flip_square")
_OF_BUCKETS = {
    "deviation_products": "deviation * first_deviation",
    "first_squares": "POWER(first_deviation, 2)",
}


@dataclass(frozen=True)
class Pairing:
    estimator: Estimator

    @property
    def _plan(self) -> Plan:
        return self.estimator.plan

    def _name(self, stem: str) -> str:
        return f"{self.estimator.name}_{stem}"

    @cached_property
    def _counts(self) -> list[str]:
        assert self.estimator.metric.tree is not None
        return formula.names(self.estimator.metric.tree)

    @cached_property
    def _kinds(self) -> dict[str, formula.Count]:
        return arithmetic.kinds_of_row(self._plan, self.estimator.metric)

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        """The pairs of confusion cells that one row can be in, in this model and the first.

        The two have the same label, except under multiclass.
        """
        kinds, is_free = self._kinds, "label" in self._plan.question.task.roles_by_model
        every = product(kinds, kinds)
        return [(a, b) for a, b in every if is_free or kinds[a].labels == kinds[b].labels]

    def sums(self) -> Columns:
        plan, names = self._plan, dict.fromkeys([*self._counts, *self._kinds])
        found = arithmetic.counts(plan, names)
        for name in names:
            theirs = arithmetic.condition(plan, name, "first_")
            found |= self.estimator.design.count(f"first_{name}", theirs)
        for own, first in self._pairs:
            both = (arithmetic.condition(plan, *each) for each in ((own, ""), (first, "first_")))
            found |= self.estimator.design.count(f"{own}_was_{first}", all_of(*_distinct(*both)))
        return found

    def _influence(self, side: str, kind: str) -> exp.Expr:
        step = self.estimator.design.row_weight("n")

        def moved(count: str) -> exp.Expr:
            holds = self._kinds[kind].cells <= COUNTS[count].cells
            return sql("x + step" if holds else "x", x=side + count, step=step or 1)

        def value(named: Callable[[str], exp.Expr]) -> exp.Expr:
            return arithmetic.compiled(self.estimator.metric, named)

        shift = sql("a - b", a=value(moved), b=value(lambda count: col(side + count)))
        return sql("COALESCE(x / step, 0)" if step else "COALESCE(x, 0)", x=shift, step=step or 1)

    def moments(self) -> Columns:
        """Columns of a row of sums. Each may read those before it."""
        squares = self.estimator.design.squared_weights
        influences = {
            (s, kind): self._name(f"{s}influence_{kind}") for s in _SIDES for kind in self._kinds
        }
        columns = {name: self._influence(*key) for key, name in influences.items()}
        for side, moment in zip(_SIDES, _MOMENTS, strict=False):
            terms = (
                sql("w * POWER(x, 2)", w=squares(side + kind), x=influences[side, kind])
                for kind in self._kinds
            )
            columns[self._name(moment)] = joined("+", terms)
        terms = (
            sql(
                "w * a * b",
                w=squares(f"{a}_was_{b}"),
                a=influences["", a],
                b=influences["first_", b],
            )
            for a, b in self._pairs
        )
        columns[self._name("covariance")] = joined("+", terms)
        return columns | {self._name("flip_square"): self._flip_square()}

    def _flip_square(self) -> exp.Expr:
        """The most that one row moves the metric by getting the other prediction, squared."""
        influences = {
            (*k.labels, *k.predictions): self._name(f"influence_{n}")
            for n, k in self._kinds.items()
        }
        flips = [
            sql(
                "ABS(a - b)",
                a=influences.get((*own, POSITIVE), 0),
                b=influences.get((*own, NEGATIVE), 0),
            )
            for own in dict.fromkeys(kind.labels for kind in self._kinds.values())
        ]
        most = flips[0] if len(flips) == 1 else sql("GREATEST(xs)", xs=flips)
        return sql("POWER(x, 2)", x=joined("*", [most, self.estimator.design.row_weight("n")]))

    def estimate_columns(self) -> Columns:
        """The moments for a metric's row, weighted by the stratum's share under `control`.

        `flip_square` takes one more power of the share, which averages it over the strata.
        """
        powers = dict.fromkeys(_MOMENTS, 2) | {"flip_square": 3}
        found = {
            n: standardise.weighted(self.estimator, self._name(n), k) for n, k in powers.items()
        }
        if self._plan.question.sampling.unit:
            found |= {name: col(self._name(name)) for name in _OF_BUCKETS}
        return found

    def of_buckets(self) -> Columns:
        first = against_first_model(self._plan, "bucket").fetched(self._name("deviation"))
        return {self._name("first_deviation"): first}

    def over_buckets(self, once: exp.Expr | None) -> Columns:
        own = {name: self._name(name) for name in ("deviation", "first_deviation")}
        return {self._name(n): total(sql(term, **own), once) for n, term in _OF_BUCKETS.items()}


def _distinct(*conditions: exp.Expr | None) -> list[exp.Expr]:
    given = (x for x in conditions if x is not None)
    parts = (part for x in given for part in (x.flatten() if isinstance(x, exp.And) else [x]))
    return list(dict.fromkeys(parts))


def is_paired(plan: Plan, metric: Metric) -> bool:
    return bool(plan.is_paired and plan.layout.paired_by and metric.is_of_decisions)


def _pairings(plan: Plan) -> list[Pairing]:
    return [Pairing(estimator_of(plan, m)) for m in plan.metrics if is_paired(plan, m)]


def sums(plan: Plan) -> Columns:
    return merged(each.sums() for each in _pairings(plan))


def of_buckets(plan: Plan) -> Columns:
    return merged(each.of_buckets() for each in _pairings(plan))


def over_buckets(plan: Plan, once: exp.Expr | None) -> Columns:
    return merged(each.over_buckets(once) for each in _pairings(plan))


def moments(plan: Plan) -> Columns:
    return merged(each.moments() for each in _pairings(plan))


def estimate_columns(estimator: Estimator) -> Columns:
    """What `correlate` reads on a metric's row. These add up across strata."""
    is_own = is_paired(estimator.plan, estimator.metric)
    return Pairing(estimator).estimate_columns() if is_own else {}


def correlate(plan: Plan, rows: Relation) -> Relation:
    """With `rho`, the correlation with the first model's estimate, and the reference's `rho`."""
    if not _pairings(plan):
        return rows.with_constants(rho=0, reference_rho=0)
    scale = sql("SQRT(ABS(own_variance)) * SQRT(ABS(first_variance))")
    correlation = sql("covariance / x", x=scale)
    if plan.question.sampling.unit:
        # With `unit`, the correlation comes from the buckets' jackknife deviations.
        correlation = sql("deviation_products / (SQRT(squared_deviations) * SQRT(first_squares))")
    columns = {
        "correlation": correlation,
        # As if two more rows had changed, so that few changed rows don't pass for certainty.
        "damping": sql("flip_square / x * design_effect", x=scale),
        "rho": sql(
            "CASE WHEN r - d > 1 THEN 1 WHEN r > d THEN r - d WHEN r < 0 THEN r ELSE 0 END",
            r="correlation",
            d="damping",
        ),
    }
    columns |= against_reference(plan, "metric").beside(rho="rho")
    steps = [
        ("correlations", "How closely each estimate follows the first model's."),
        ("damped_correlations", "The same, as if two more rows had changed their prediction."),
        ("reference_correlations", "Beside each, the reference's."),
    ]
    return rows.layered(steps, columns)
