"""The regression of an outcome on all of an attribute's probabilities, for one group's row.

A regression on the group's probability alone gives all other groups one rate. If their rates
differ, and some share the group's names or neighbourhoods, it puts their rates down to the group.
"""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, Operand, case, col, joined, sql, text
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.by_probability import HITS, ROWS, moment_column, product_column
from fairsql.sql.plan import Plan
from fairsql.sql.tally.statistics.probabilities import n_terms, terms_of

SIDES = ("own", "their")


def terms_of_sides(plan: Plan) -> Columns:
    """Which term is the probability of the row's group, and of its reference. 0 if none is."""
    own, theirs = [], []
    for attribute, groups in terms_of(plan.question).items():
        for term, group in enumerate(groups, start=1):
            applies = plan.is_attribute([attribute])
            own.append((sql("x AND group_name = y", x=applies, y=text(group.name)), term))
            theirs += [(applies, term)] if group.name == group.reference else []
    return {"own_term": case(own, 0), "their_term": case(theirs, 0)}


@dataclass(frozen=True)
class FullFit:
    """Solved by an LDL decomposition of the covariances. It reads `terms_of_sides`."""

    plan: Plan
    name: str
    # Whether rows whose probabilities are all 0 count. They add to no sum but the number of rows.
    counts_zeros: bool

    def __getitem__(self, stem: str) -> str:
        return f"{self.name}_{stem}"

    def count(self, kind: str) -> str:
        return (moment_column if self.counts_zeros else product_column)(kind, 0, 0)

    def _mean(self, total: Operand) -> exp.Expr:
        return sql("x / n", x=total, n=self.count(ROWS))

    def _covariance(self, total: str, a: str, b: str) -> exp.Expr:
        return sql("x - a * b", x=self._mean(total), a=self[f"mean_{a}"], b=self[f"mean_{b}"])

    def _distances(self, term: int) -> Columns:
        """From the term's mean to a row that is surely of each side."""
        template = "CASE WHEN x = k THEN 1 ELSE 0 END - mean_"
        own, named = (
            sql(template, x=f"{side}_term", k=term, mean_=self[f"mean_{term}"]) for side in SIDES
        )
        rest = sql("x * s / (s - 1)", x=own, s=self["share"])
        return {"own": own, "their": case([(sql("their_term > 0"), named)], rest)}

    def _shared(self, a: str, b: str, terms: range) -> list[exp.Expr]:
        """What each of these terms adds to the product of `a` and `b`."""
        each = ((self[f"{a}_{k}"], self[f"{b}_{k}"], self[f"{k}_{k}"]) for k in terms)
        return [sql("a * b / pivot_", a=x, b=y, pivot_=pivot) for x, y, pivot in each]

    def columns(self) -> Columns:
        """Ends in each side's `rate`, and the `leverage` of the point at which that is read."""
        terms = range(1, n_terms(self.plan.question) + 1)
        found = {self[f"mean_{k}"]: self._mean(product_column(ROWS, 0, k)) for k in terms}
        of_terms = ((sql("own_term = k", k=k), product_column(ROWS, 0, k)) for k in terms)
        found[self["share"]] = self._mean(case(of_terms))
        found[self["mean_outcome"]] = self._mean(self.count(HITS))
        for k in terms:
            term = str(k)
            entries = {
                str(a): self._covariance(product_column(ROWS, k, a), term, str(a))
                for a in terms[k - 1 :]
            }
            entries["outcome"] = self._covariance(product_column(HITS, 0, k), term, "outcome")
            for name, entry in (entries | self._distances(k)).items():
                left = joined("-", [entry, *self._shared(name, term, range(1, k))])
                # A term that repeats the others, as when they sum to 1, then changes no rate. If a
                # side can't be told from another group, its leverage becomes very large.
                found[self[f"{name}_{k}"]] = (
                    sql("GREATEST(x, 1e-9)", x=left) if name == term else left
                )
        for side in SIDES:
            fit = joined("+", [col(self["mean_outcome"]), *self._shared(side, "outcome", terms)])
            found[self[f"{side}_fit"]] = fit
            found[self[f"{side}_rate"]] = distributions.as_rate(self[f"{side}_fit"])
            found[self[f"{side}_leverage"]] = joined("+", self._shared(side, side, terms))
        return found
