"""The share of some rows that are of a certain kind, raw or standardised."""

from __future__ import annotations

from fairsql.metrics import formula
from fairsql.sql.core.expressions import Columns, joined, over, sql, total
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

    def evidence(self) -> Columns:
        evidence = super().evidence()
        return evidence | {"trials": evidence["sample_size"]}


class Standardised(Proportion):
    """Direct standardisation: the proportion as if every group had the pooled mix of strata."""

    @property
    def _share(self) -> str:
        return "share_" + "_".join(self.denominators()[0])

    def _own(self, *parts: str) -> dict[str, str]:
        return {part: f"{self.name}_{part}" for part in parts}

    def pooled(self) -> Columns:
        """The mix is that of the metric's own denominator: for a TPR, of the positive rows."""
        keys, rows = [*self.plan.slices, "attribute"], total(joined("+", self.denominators()[0]))
        here, everywhere = f"{self._share}_part", f"{self._share}_whole"
        return {here: over(rows, [*keys, "stratum"]), everywhere: over(rows, keys)}

    def of_parts(self) -> Columns:
        own, share = self._own("rate", "size", "adjusted"), self._share
        return {
            share: sql("a / b", a=f"{share}_part", b=f"{share}_whole"),
            own["rate"]: arithmetic.compiled(self.metric),
            own["size"]: self.design.size(self.denominators()[0]),
            # Agresti and Coull's rate, so that a stratum with no events still has a variance.
            own["adjusted"]: sql("(rate * size + 2) / (size + 4)", **own),
            f"{self.name}_noise": sql("adjusted * (1 - adjusted) / size", **own),
        }

    def totals(self) -> Columns:
        own = self._own("rate", "size", "adjusted", "noise") | {"share": self._share}
        sums = {
            "coverage": "SUM(CASE WHEN size > 0 THEN share ELSE 0 END)",
            "sum": "SUM(share * rate)",
            "shrunk": "SUM(share * adjusted)",
            "variance": "SUM(POWER(share, 2) * noise)",
        }
        return {f"{self.name}_{part}": sql(template, **own) for part, template in sums.items()}

    def of_groups(self) -> Columns:
        """The value over the strata that the group has. In the others it could be anything."""
        own = self._own("coverage", "lacking")
        return {
            self.name: sql("x / coverage", x=f"{self.name}_sum", **own),
            own["lacking"]: sql(
                "CASE WHEN coverage < 1 - 1e-9 THEN 1 - coverage ELSE 0 END", **own
            ),
        }

    def evidence(self) -> Columns:
        own = self._own("coverage", "shrunk", "variance", "lacking") | {"p": self.name}
        return super().evidence() | {
            # The size of a simple sample that would be as precise.
            "trials": sql("shrunk * (coverage - shrunk) / variance", **own),
            "coverage": sql("1 - lacking", **own),
            "drop_by": sql("lacking * p", **own),
            "rise_by": sql("lacking * (1 - p)", **own),
        }
