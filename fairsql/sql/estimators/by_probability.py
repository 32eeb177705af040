"""A group's proportion, where only the probability of each row's group is known.

The outcome is regressed on the group's probability, and on a named reference's too. A group's rate
is the fit at a row that surely belongs to it. docs/statistics.md explains.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, Operand, case, col, joined, merged, sql, total
from fairsql.sql.estimators import arithmetic, distributions
from fairsql.sql.estimators.proportion import Proportion
from fairsql.sql.plan import Plan
from fairsql.sql.tally.statistics.probabilities import (
    has_named_reference,
    moment,
    powers,
    product,
    term_pairs,
)

# The probabilities must account for this share of the variance of membership. Weighting by them
# shrinks a gap to about that share of itself, and the regression must stretch it back.
LEAST_INFORMATION = 0.01
# The rows of a rate's denominator, and those of its numerator.
ROWS, HITS = "rows", "hits"
# Gives the column with one of the moments of `ROWS` or `HITS`.
MomentOf = Callable[[str, int, int], exp.Expr]


def moment_column(count: str, i: int, j: int) -> str:
    return f"{count}_{moment(i, j)}"


def product_column(count: str, a: int, b: int) -> str:
    return f"{count}_{product(a, b)}"


def _measures(plan: Plan) -> list[str]:
    moments = (moment(*each) for each in powers(plan.question))
    return [*moments, *(product(*each) for each in term_pairs(plan.question))]


def moment_sums(plan: Plan, count: str) -> Columns:
    only = arithmetic.condition(plan, count)
    return {f"{count}_{name}": total(name, only) for name in _measures(plan)}


@dataclass(frozen=True)
class LinearFit:
    """Its terms are numbered: 0 for the constant, 1 for the group and 2 for a named reference.

    Each estimate is a weighted mean of the outcomes, with weights that are linear in the terms.
    """

    plan: Plan
    moment_of: MomentOf
    prefix: str = ""

    @property
    def _slopes(self) -> Sequence[int]:
        return (1, 2) if has_named_reference(self.plan.question) else (1,)

    def _sum(self, kind: str, *terms: int) -> exp.Expr:
        """The sum of the product of these terms."""
        return self.moment_of(kind, terms.count(1), terms.count(2))

    def _mean(self, kind: str, *terms: int) -> exp.Expr:
        return sql("x / n", x=self._sum(kind, *terms), n=self._sum(ROWS))

    def _own(self, stem: str, *terms: int) -> str:
        return "_".join([self.prefix + stem, *map(str, sorted(terms))])

    def _solved(self, stem: str, values: Sequence[exp.Expr], constant: Operand) -> Columns:
        """The linear form with this mean, and these covariances with the probabilities."""
        spreads = {f"s{a}{b}": self._own("spread", a, b) for a, b in ((1, 1), (1, 2), (2, 2))}
        parts = dict(zip("ab", values, strict=False)) | spreads | {"det": self._own("determinant")}
        templates = ["(s22 * a - s12 * b) / det", "(s11 * b - s12 * a) / det"]
        if len(values) == 1:
            templates = ["a / det"]
        found = {self._own(stem, i): sql(t, **parts) for i, t in enumerate(templates, start=1)}
        at_mean = (joined("*", [self._own(stem, i), self._own("mean", i)]) for i in self._slopes)
        return found | {self._own(stem, 0): sql("a - b", a=constant, b=joined("+", at_mean))}

    def _spreads(self) -> Columns:
        found = {self._own("mean", i): self._mean(ROWS, i) for i in self._slopes}
        for a, b in combinations_with_replacement(self._slopes, 2):
            means = {"a": self._own("mean", a), "b": self._own("mean", b)}
            found[self._own("spread", a, b)] = sql("x - a * b", x=self._mean(ROWS, a, b), **means)
        own = {f"s{a}{b}": self._own("spread", a, b) for a, b in ((1, 1), (1, 2), (2, 2))}
        if self._slopes[1:]:
            # If the two sum to 1, the second says nothing. A little variance of its own then
            # leaves both rates as they are, and lets the equations be solved.
            raw = self._own("raw_spread")
            found[raw] = found.pop(own["s22"])
            template = "x + CASE WHEN s11 * x - s12 * s12 < 1e-6 * s11 THEN 1e-6 ELSE 0 END"
            found[own["s22"]] = sql(template, x=raw, **own)
        determinant = sql("s11 * s22 - s12 * s12" if self._slopes[1:] else "s11", **own)
        varies = sql("s11 > 1e-9", **own)
        return found | {self._own("determinant"): case([(varies, determinant)])}

    def _side(self, stem: str, term: int) -> Columns:
        """The estimate where this term is 1 and the other 0. Term 0 stands for everyone else."""
        means = {i: self._own("mean", i) for i in self._slopes}
        distances = [sql("1 - x" if i == term else "-x", x=mean) for i, mean in means.items()]
        found = self._solved(f"{stem}_weight", distances, 1)
        weights = {i: self._own(f"{stem}_weight", i) for i in (0, *self._slopes)}
        # The leverage of that point. If every row's group were known, it would be (1 - s) / s for
        # a side with a share s of the rows.
        found[leverage := self._own(f"{stem}_leverage")] = joined(
            "+", (joined("*", [weights[i], x]) for i, x in zip(means, distances, strict=True))
        )
        share = col(means[term]) if term else sql("1 - x", x=means[1])
        is_informative = sql("k * h * s <= 1 - s", k=LEAST_INFORMATION, h=leverage, s=share)
        if term == 2:
            # The variance that `_spreads` adds must not pass for the reference's own.
            raw = self._own("raw_spread")
            is_informative = sql("x AND raw > 1e-9", x=is_informative, raw=raw)
        fitted = joined("+", (joined("*", [w, self._mean(HITS, i)]) for i, w in weights.items()))
        found[raw := self._own(f"{stem}_fit")] = case([(is_informative, fitted)])
        return found | {self._own(f"{stem}_rate"): distributions.as_rate(raw)}

    def of_group(self) -> Columns:
        """Ends in `own_rate`, which is NULL if the probabilities hardly vary."""
        return self._spreads() | self._side("own", 1)

    def of_both_sides(self) -> Columns:
        """Adds `their_rate`, and the HC0 covariances `linear_own`, `_their` and `_both`."""
        terms, rate = (0, *self._slopes), self._mean(HITS)
        found = self.of_group() | self._side("their", 2 if self._slopes[1:] else 0)
        with_outcome = [
            sql("x - m * y", x=self._mean(HITS, i), m=self._own("mean", i), y=rate)
            for i in self._slopes
        ]
        found |= self._solved("coefficient", with_outcome, rate)
        beta = {i: self._own("coefficient", i) for i in terms}
        for a, b in combinations_with_replacement(terms, 2):
            # The outcome is 1 or 0, so its square is itself.
            once = joined("+", (joined("*", [beta[c], self._sum(HITS, a, b, c)]) for c in terms))
            twice = self._quadratic(beta, beta, lambda c, d, a=a, b=b: self._sum(ROWS, a, b, c, d))  # type: ignore[misc]
            found[self._own("squared_residuals", a, b)] = sql(
                "x - 2 * once + twice", x=self._sum(HITS, a, b), once=once, twice=twice
            )
        own, theirs = ({i: self._own(f"{s}_weight", i) for i in terms} for s in ("own", "their"))
        sides = {"own": (own, own), "their": (theirs, theirs), "both": (own, theirs)}
        for name, (left, right) in sides.items():
            form = self._quadratic(
                left, right, lambda *ab: col(self._own("squared_residuals", *ab))
            )
            found[self._own(f"linear_{name}")] = sql("x / (n * n)", x=form, n=self._sum(ROWS))
        return found

    @staticmethod
    def _quadratic(
        left: dict[int, str], right: dict[int, str], entry: Callable[[int, int], exp.Expr]
    ) -> exp.Expr:
        def row(a: int) -> exp.Expr:
            return joined("+", (joined("*", [x, entry(a, b)]) for b, x in right.items()))

        return joined("+", (joined("*", [x, row(a)]) for a, x in left.items()))


class ProportionByProbability(Proportion):
    """`operators/envelope.py` works out its intervals, from the moments on the metric's row."""

    def sums(self) -> Columns:
        counts = ["n", *self.counted, *self.denominators()[0]]
        return super().sums() | merged(moment_sums(self.plan, count) for count in counts)

    def _sum(self, kind: str, measure: str) -> exp.Expr:
        counts = self.counted if kind == HITS else self.denominators()[0]
        return joined("+", (f"{count}_{measure}" for count in counts))

    def _moment(self, kind: str, i: int, j: int) -> exp.Expr:
        return self._sum(kind, moment(i, j))

    def of_group(self) -> Columns:
        fit = LinearFit(self.plan, self._moment, f"{self.name}_").of_group()
        value = case([(sql("is_estimated = 1"), f"{self.name}_own_rate")], self.of_sums(col))
        return fit | {self.name: value}

    def comparison_inputs(self) -> Columns:
        every = ((kind, name) for kind in (ROWS, HITS) for name in _measures(self.plan))
        return {f"{kind}_{name}": self._sum(kind, name) for kind, name in every}
