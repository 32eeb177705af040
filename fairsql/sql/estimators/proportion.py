"""The share of some rows that are of a certain kind."""

from __future__ import annotations

import ast

from sqlglot import exp

from fairsql.metrics import formula
from fairsql.sql.core.expressions import Columns, sql
from fairsql.sql.estimators import arithmetic
from fairsql.sql.estimators.estimator import Estimator, IntervalMethod, Named
from fairsql.sql.estimators.sampling import Spread


class Proportion(Estimator):
    method = IntervalMethod.WILSON

    @property
    def _fraction(self) -> ast.BinOp:
        assert isinstance(self.metric.tree, ast.BinOp)
        return self.metric.tree

    @property
    def counted(self) -> list[str]:
        """The counts in its numerator."""
        return formula.names(self._fraction.left)

    def denominators(self) -> list[list[str]]:
        return [formula.names(self._fraction.right)]

    def sums(self) -> Columns:
        return arithmetic.counts(self.plan, formula.names(self._fraction))

    def of_sums(self, named: Named) -> exp.Expr:
        return arithmetic.compiled(self.metric, named)

    def spread(self) -> Spread:
        return Spread.of_proportion(self.name, self.counted)

    def interval_inputs(self) -> Columns:
        numerator = sql(" + ".join(self.counted))
        return {"numerator": numerator, "estimate": sql("numerator / n")}
