"""The share of some rows that are of a certain kind."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from fairsql.metrics import formula
from fairsql.sql.core.expressions import Columns
from fairsql.sql.estimators import arithmetic
from fairsql.sql.estimators.estimator import Estimator


class Proportion(Estimator):
    def denominators(self) -> list[list[str]]:
        assert self.metric.tree is not None
        sets = formula.denominators(self.metric.tree)
        return [arithmetic.count_names(self.plan, cells) for cells in sets]

    def sums(self) -> Columns:
        assert self.metric.tree is not None
        names = [*formula.names(self.metric.tree), *self.denominators()[0]]
        return arithmetic.counts(self.plan, dict.fromkeys(names))

    def of_groups(self) -> Columns:
        return {self.name: arithmetic.compiled(self.metric)}

    def of_sums(self, named: Callable[[str], exp.Expr]) -> exp.Expr:
        return arithmetic.compiled(self.metric, named)

    def evidence(self) -> Columns:
        evidence = super().evidence()
        return evidence | {"trials": evidence["sample_size"]}
