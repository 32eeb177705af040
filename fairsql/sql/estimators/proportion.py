"""The share of some rows that are of a certain kind, raw or standardised."""

from __future__ import annotations

from collections.abc import Callable

from sqlglot import exp

from fairsql.metrics import formula
from fairsql.spec import direction
from fairsql.sql.contrast import Contrast, is_extreme
from fairsql.sql.core.expressions import Columns, col, joined, number, over, sql, total, totalled
from fairsql.sql.estimators import arithmetic
from fairsql.sql.estimators.estimator import Estimator, least

# Over a group's strata, for a weighted mean of their rates.
_SUMS = {
    "weight": "SUM(CASE WHEN size > 0 THEN share ELSE 0 END)",
    "sum": "SUM(share * rate)",
    "shrunk": "SUM(share * adjusted)",
    "variance": "SUM(POWER(share, 2) * noise)",
    "n": "SUM(CASE WHEN share > 0 THEN size ELSE 0 END)",
}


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
        own, share = self._own("rate", "size"), self._share
        columns = {
            share: sql("a / b", a=f"{share}_part", b=f"{share}_whole"),
            own["rate"]: arithmetic.compiled(self.metric),
            own["size"]: self.design.size(self.denominators()[0]),
        }
        role = "reference"
        if end := direction.reference_end(self.plan.spec, self.metric):
            role = f"{self.name}_{self.plan.spec.reference}"
            columns |= self._extreme(f"is_{role}", end)
        fetched = Contrast([*self.plan.comparison_keys, "stratum"], role).beside(**own)
        theirs = self._own("their_rate", "their_size")
        columns |= dict(zip(theirs.values(), fetched.values(), strict=True))
        in_both = "CASE WHEN size > 0 AND their_size > 0 THEN share END"
        columns[f"{self.name}_shared"] = sql(in_both, **own, **theirs, share=share)
        for side in (self.name, f"{self.name}_their"):
            parts = {part: f"{side}_{part}" for part in ("rate", "size", "adjusted")}
            # Agresti and Coull's rate, so that a stratum with no events still has a variance.
            columns[parts["adjusted"]] = sql("(rate * size + 2) / (size + 4)", **parts)
            columns[f"{side}_noise"] = sql("adjusted * (1 - adjusted) / size", **parts)
        return columns

    def of_buckets(self) -> Columns:
        """A bucket moves each stratum's rate, and so their weighted mean."""
        parts = {"a": f"{self._share}_part", "b": f"{self._share}_whole"}
        moved = sql("a / b * COALESCE(x, 0)", **parts, x=super().swing() or 0)
        return {f"{self.name}_swing": over(total(moved), [*self.plan.group_keys, "bucket"])}

    def swing(self) -> exp.Expr:
        return col(f"{self.name}_swing")

    def swings(self) -> exp.Expr:
        return sql("x / POWER(weight, 2)", x=super().swings(), **self._own("weight"))

    def _extreme(self, marker: str, end: int) -> Columns:
        """The reference must be known stratum by stratum, before its parts are added up."""
        keys, own = self.plan.group_keys, self._own("rate", "size", "whole", "whole_size")
        sums = (
            over(sql(_SUMS[part], **own, share=self._share), keys) for part in ("sum", "weight")
        )
        is_small = self.plan.too_small(own["whole_size"])
        extreme = is_extreme(self.plan.attribute_keys, own["whole"], number(end), is_small)
        return {
            own["whole"]: sql("a / b", **dict(zip("ab", sums, strict=True))),
            own["whole_size"]: totalled(self.design.size(self.denominators()[0]), keys),
            **self.plan.as_in_baseline(marker, extreme),
        }

    def _means(self) -> dict[str, tuple[str, str]]:
        """Each weighted mean of the strata's rates: whose rates they are, and their weights."""
        name, shared = self.name, f"{self.name}_shared"
        return {
            name: (name, self._share),
            f"{name}_own_shared": (name, shared),
            f"{name}_their_shared": (f"{name}_their", shared),
        }

    def totals(self) -> Columns:
        columns: Columns = {}
        for mean, (side, share) in self._means().items():
            parts = {part: f"{side}_{part}" for part in ("rate", "size", "adjusted", "noise")}
            columns |= {f"{mean}_{n}": sql(x, **parts, share=share) for n, x in _SUMS.items()}
        return columns

    def of_groups(self) -> Columns:
        """The value over the strata that the group has. In the others it could be anything."""
        own = self._own("weight", "lacking")
        return {
            self.name: sql("x / weight", x=f"{self.name}_sum", **own),
            own["lacking"]: sql("CASE WHEN weight < 1 - 1e-9 THEN 1 - weight ELSE 0 END", **own),
        }

    def evidence(self) -> Columns:
        own = self._own("lacking") | {"p": self.name}
        evidence = super().evidence() | {
            "coverage": sql("1 - lacking", **own),
            "drop_by": sql("lacking * p", **own),
            "rise_by": sql("lacking * (1 - p)", **own),
            "shared_size": least([*map(col, self._own("own_shared_n", "their_shared_n").values())]),
        }
        for mean in self._means():
            sums, stem = {n: f"{mean}_{n}" for n in _SUMS}, mean.removeprefix(self.name)[1:]
            # The size of a simple sample that would be as precise.
            trials = sql("shrunk * (weight - shrunk) / variance", **sums)
            evidence[f"{stem}_trials".lstrip("_")] = trials
            if stem:
                value = sql(
                    "CASE WHEN p IS NOT NULL THEN x / weight END", x=sums["sum"], **own, **sums
                )
                evidence[stem] = value
        return evidence
