"""How a metric's estimates in two models move together, since they rest on the same rows.

A row's pull is how far one more like it would move the metric. The products of its pulls in the
two models add up to their covariance. docs/statistics.md explains.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from sqlglot import exp

from fairsql.metrics import formula
from fairsql.metrics.formula import COUNTS, NEGATIVE, POSITIVE
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import Columns, all_of, col, joined, sql, total
from fairsql.sql.estimators import Estimator, arithmetic
from fairsql.sql.estimators.standardised import Standardised
from fairsql.sql.plan import Plan

_SIDES = ("", "first_")
_MOMENTS = ("own_spread", "first_spread", "covariance", "flip_square")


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
        """A row keeps its label, except among all classes, where that says which way it errs."""
        kinds, is_free = self._kinds, self._plan.spec.task == "multiclass"
        every = product(kinds, kinds)
        return [(a, b) for a, b in every if is_free or kinds[a].labels == kinds[b].labels]

    def sums(self) -> Columns:
        plan, names = self._plan, dict.fromkeys([*self._counts, *self._kinds])
        found = arithmetic.counts(plan, names)
        for name in names:
            theirs = arithmetic.condition(plan, name, "first_")
            found |= plan.design.count(f"first_{name}", theirs)
        for own, first in self._pairs:
            both = (arithmetic.condition(plan, *each) for each in ((own, ""), (first, "first_")))
            found |= plan.design.count(f"{own}_was_{first}", all_of(*_distinct(*both)))
        return found

    def _pull(self, side: str, kind: str) -> exp.Expr:
        step = self._plan.design.row_weight("n")

        def moved(count: str) -> exp.Expr:
            holds = self._kinds[kind].cells <= COUNTS[count].cells
            return sql("x + step" if holds else "x", x=side + count, step=step or 1)

        def value(named: Callable[[str], exp.Expr]) -> exp.Expr:
            return arithmetic.compiled(self.estimator.metric, named)

        shift = sql("a - b", a=value(moved), b=value(lambda count: col(side + count)))
        return sql("COALESCE(x / step, 0)" if step else "COALESCE(x, 0)", x=shift, step=step or 1)

    def moments(self) -> Columns:
        """Columns of a row of sums. Each may read those before it."""
        squares = self._plan.design.squared_weights
        pulls = {(s, kind): self._name(f"{s}pull_{kind}") for s in _SIDES for kind in self._kinds}
        columns = {name: self._pull(*key) for key, name in pulls.items()}
        for side, moment in zip(_SIDES, _MOMENTS, strict=False):
            terms = (
                sql("w * POWER(x, 2)", w=squares(side + kind), x=pulls[side, kind])
                for kind in self._kinds
            )
            columns[self._name(moment)] = joined("+", terms)
        terms = (
            sql("w * a * b", w=squares(f"{a}_was_{b}"), a=pulls["", a], b=pulls["first_", b])
            for a, b in self._pairs
        )
        columns[self._name("covariance")] = joined("+", terms)
        return columns | {self._name("flip_square"): self._flip_square()}

    def _flip_square(self) -> exp.Expr:
        """The most that one row moves the metric by getting the other prediction, squared."""
        pulls = {
            (*k.labels, *k.predictions): self._name(f"pull_{n}") for n, k in self._kinds.items()
        }
        flips = [
            sql("ABS(a - b)", a=pulls.get((*own, POSITIVE), 0), b=pulls.get((*own, NEGATIVE), 0))
            for own in dict.fromkeys(kind.labels for kind in self._kinds.values())
        ]
        most = flips[0] if len(flips) == 1 else sql("GREATEST(xs)", xs=flips)
        return sql("POWER(x, 2)", x=joined("*", [most, self._plan.design.row_weight("n")]))

    def of_strata(self) -> Columns:
        """Aggregates over a group's strata. The flip is that of a row from a stratum at random."""
        assert isinstance(self.estimator, Standardised)
        share, powers = self.estimator.share, dict.fromkeys(_MOMENTS, 2) | {"flip_square": 3}
        return {
            self._name(moment): sql("SUM(POWER(w, k) * x)", w=share, k=k, x=self._name(moment))
            for moment, k in powers.items()
        }

    def evidence(self) -> Columns:
        own = {moment: self._name(moment) for moment in _MOMENTS}
        scale = sql("SQRT(ABS(own_spread)) * SQRT(ABS(first_spread))", **own)
        correlation = sql("x / scale", x=own["covariance"], scale=scale)
        if self._plan.spec.unit:
            swings = {stem: self._name(stem) for stem in ("coswings", "swings", "first_swings")}
            correlation = sql("coswings / (SQRT(swings) * SQRT(first_swings))", **swings)
        damping = sql("x / scale", x=own["flip_square"], scale=scale)
        return {"correlation": correlation, "damping": damping}

    def of_buckets(self) -> Columns:
        """Under `unit`, a bucket of people takes the place of a row, and its swing of a pull."""
        first = model_axis.against_first(self._plan.spec, [*self._plan.group_keys, "bucket"])
        return {self._name("first_swing"): first.beside(x=self._swing)["first_x"]}

    def over_buckets(self, once: exp.Expr | None) -> Columns:
        first = self._name("first_swing")
        return {
            self._name("coswings"): total(sql("a * b", a=self._swing, b=first), once),
            self._name("first_swings"): total(sql("POWER(x, 2)", x=first), once),
        }

    @property
    def _swing(self) -> exp.Expr:
        swing = self.estimator.swing()
        assert swing is not None
        return swing


def _distinct(*conditions: exp.Expr | None) -> list[exp.Expr]:
    given = (x for x in conditions if x is not None)
    parts = (part for x in given for part in (x.flatten() if isinstance(x, exp.And) else [x]))
    return list(dict.fromkeys(parts))


def pairings(plan: Plan) -> list[Pairing]:
    estimators = plan.estimators if plan.is_paired and plan.layout.paired_by else []
    return [Pairing(e) for e in estimators if e.metric in plan.metrics and e.metric.is_of_decisions]


def columns(plan: Plan, of: Callable[[Pairing], Columns]) -> Columns:
    """Those of every metric that is paired, which is none outside `changes`."""
    return {name: value for each in pairings(plan) for name, value in of(each).items()}
