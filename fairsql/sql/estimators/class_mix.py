"""A rate of errors among ordered classes, as if the group had the pooled mix of true classes.

The lowest class can't be predicted too low, so a group with more rows in higher classes would seem
to be under-predicted more, even if each of its classes is treated like everyone else's.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, all_of, col, joined, merged, over, sql, total
from fairsql.sql.estimators import arithmetic
from fairsql.sql.estimators.estimator import Named
from fairsql.sql.estimators.proportion import Proportion
from fairsql.sql.estimators.sampling import Spread


class AtPooledClasses(Proportion):
    """`of_group` gives the raw rate, which `groups` shows, and `Estimates` the standardised one."""

    remark = (
        "Errors of order are at the pooled mix of true classes, with Agresti and Coull's variance."
    )

    @property
    def _error(self) -> str:
        [count] = self.counted
        return count

    @property
    def _classes(self) -> range:
        """The numbers of the true classes in which this error can be made."""
        last = len(self.plan.question.task.classes)
        return range(2, last + 1) if self._error == "fn" else range(1, last)

    def sums(self) -> Columns:
        def in_class(count: str, i: int) -> Columns:
            only = all_of(arithmetic.condition(self.plan, count), sql("label_key = i", i=i))
            return self.design.count(f"{count}_in_{i}", only)

        counts = (self._error, "n_complete")
        return super().sums() | merged(in_class(c, i) for c in counts for i in self._classes)

    def of_slice_bins(self) -> Columns:
        keys, columns = [*self.plan.slices, "attribute", *self.plan.part_keys], {}

        def share(part: str, whole: str) -> exp.Expr:
            return sql("COALESCE(a / b, 0)", a=over(total(part), keys), b=over(total(whole), keys))

        for i in self._classes:
            rows = f"n_complete_in_{i}"
            columns[f"class_share_{i}"] = share(rows, "n_complete")
            columns[f"pooled_{self._error}_in_{i}"] = share(f"{self._error}_in_{i}", rows)
        return columns

    def _rate(self, i: int, named: Named = col) -> exp.Expr:
        """A class that the group lacks gets the pooled rate, and the widest variance."""
        own = f"{self._error}_in_{i}"
        parts = {"x": named(own), "n": named(f"n_complete_in_{i}"), "pooled": col(f"pooled_{own}")}
        return sql("COALESCE(x / n, pooled)", **parts)

    def _mixed(self, terms: dict[int, exp.Expr], power: int = 1) -> exp.Expr:
        template = "share * x" if power == 1 else "POWER(share, 2) * x"
        return joined("+", (sql(template, share=f"class_share_{i}", x=x) for i, x in terms.items()))

    def of_sums(self, named: Named) -> exp.Expr:
        mixed = self._mixed({i: self._rate(i, named) for i in self._classes})
        return sql("CASE WHEN n > 0 THEN x END", n=named("n_complete"), x=mixed)

    def of_group(self) -> Columns:
        columns = {self.name: super().of_sums(col), f"{self.name}_mixed": self.of_sums(col)}
        adjusted, variances = {}, {}
        for i in self._classes:
            size, rate = f"{self.name}_size_{i}", f"{self.name}_adjusted_{i}"
            spread = Spread.of_proportion(self._rate(i), [f"{self._error}_in_{i}"])
            columns[size] = self.design.size([f"n_complete_in_{i}"], spread)
            columns[rate] = sql("(p * n + 2) / (n + 4)", p=self._rate(i), n=size)
            adjusted[i], variances[i] = (
                col(rate),
                sql("p * (1 - p) / GREATEST(n, 1)", p=rate, n=size),
            )
        columns[f"{self.name}_adjusted"] = self._mixed(adjusted)
        columns[f"{self.name}_trials"] = sql(
            "CASE WHEN n_complete > 0 THEN COALESCE(p * (1 - p) / v, n_complete) ELSE 0 END",
            p=f"{self.name}_adjusted",
            v=self._mixed(variances, power=2),
        )
        return columns

    def interval_inputs(self) -> Columns:
        # Under `control`, the strata's variances come from their sample sizes.
        sizes = ["trials", "sample_size"] if self.plan.question.control else ["trials"]
        return {"estimate": col(f"{self.name}_mixed")} | {
            n: col(f"{self.name}_trials") for n in sizes
        }
