"""Direct standardisation: a proportion or mean, as if every group had the pooled mix of strata."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Generic, TypeVar

from sqlglot import exp

from fairsql.spec import direction
from fairsql.sql.contrast import Contrast, is_extreme
from fairsql.sql.core.expressions import Columns, col, joined, number, over, sql, total, totalled
from fairsql.sql.estimators.estimator import Average, Estimator, least, spread
from fairsql.sql.estimators.proportion import Proportion
from fairsql.sql.tally.measures import Measure

Raw = TypeVar("Raw", Proportion, Average)
# Over a group's strata, for a weighted mean of their rates.
_SUMS = {
    "weight": "SUM(CASE WHEN size > 0 THEN share ELSE 0 END)",
    "sum": "SUM(share * rate)",
    "shrunk": "SUM(share * adjusted)",
    "variance": "SUM(POWER(share, 2) * noise)",
    "third": "SUM(POWER(share, 3) * tilt)",
    "n": "SUM(CASE WHEN share > 0 THEN size ELSE 0 END)",
}


class Standardised(Estimator, Generic[Raw]):
    # What is known of a stratum beside its rate and size, and which of the sums that is in.
    _noises: ClassVar[Mapping[str, str]]

    def __init__(self, raw: Raw) -> None:
        super().__init__(raw.plan, raw.metric)
        self.raw: Raw = raw

    def measures(self) -> list[Measure]:
        return self.raw.measures()

    def sums(self) -> Columns:
        return self.raw.sums()

    def denominators(self) -> list[list[str]]:
        return self.raw.denominators()

    def of_sums(self, named: Callable[[str], exp.Expr]) -> exp.Expr:
        return self.raw.of_sums(named)

    @property
    def share(self) -> str:
        """The column of a stratum's share in the pooled mix."""
        return "share_" + "_".join(self.denominators()[0])

    @property
    def reference_role(self) -> str:
        """On a stratum's row, `is_<role>` marks this metric's reference."""
        is_own = direction.reference_end(self.plan.spec, self.metric)
        return f"{self.name}_{self.plan.spec.reference}" if is_own else "reference"

    def _own(self, *parts: str) -> dict[str, str]:
        return {part: f"{self.name}_{part}" for part in parts}

    def pooled(self) -> Columns:
        """The mix is that of the metric's own denominator: for a TPR, of the positive rows."""
        keys: list[str] = [*self.plan.slices, "attribute"]
        rows = total(joined("+", self.denominators()[0]))
        here, everywhere = f"{self.share}_part", f"{self.share}_whole"
        return {here: over(rows, [*keys, "stratum"]), everywhere: over(rows, keys)}

    def of_parts(self) -> Columns:
        own, share = self._own("rate", "size"), self.share
        columns = {
            share: sql("a / b", a=f"{share}_part", b=f"{share}_whole"),
            own["rate"]: self.of_sums(col),
            own["size"]: self.design.size(self.denominators()[0]),
        }
        role = self.reference_role
        if end := direction.reference_end(self.plan.spec, self.metric):
            columns |= self._extreme(f"is_{role}", end)
        contrast = Contrast([*self.plan.comparison_keys, "stratum"], role)

        def theirs(*parts: str) -> Columns:
            fetched = contrast.beside(**self._own(*parts)).values()
            return dict(zip((f"{self.name}_their_{part}" for part in parts), fetched, strict=True))

        columns |= theirs("rate", "size")
        in_both = "CASE WHEN size > 0 AND their_size > 0 THEN share END"
        columns[f"{self.name}_shared"] = sql(in_both, **own, **self._own("their_size"), share=share)
        return columns | self._noise(theirs)

    @abstractmethod
    def _noise(self, theirs: Callable[..., Columns]) -> Columns:
        """Each side's `_noises` in a stratum. `theirs` fetches the reference's."""

    def of_buckets(self) -> Columns:
        """A bucket moves each stratum's rate, and so their weighted mean."""
        parts = {"a": f"{self.share}_part", "b": f"{self.share}_whole"}
        moved = sql("a / b * COALESCE(x, 0)", **parts, x=super().swing() or 0)
        return {f"{self.name}_swing": over(total(moved), [*self.plan.group_keys, "bucket"])}

    def swing(self) -> exp.Expr:
        return col(f"{self.name}_swing")

    def swings(self) -> exp.Expr:
        return sql("x / POWER(weight, 2)", x=super().swings(), **self._own("weight"))

    def _extreme(self, marker: str, end: int) -> Columns:
        """The reference must be known stratum by stratum, before its parts are added up."""
        keys, own = self.plan.group_keys, self._own("rate", "size", "whole", "whole_size")
        sums = (over(sql(_SUMS[part], **own, share=self.share), keys) for part in ("sum", "weight"))
        is_small = self.plan.too_small(own["whole_size"])
        extreme = is_extreme(self.plan.attribute_keys, own["whole"], number(end), is_small)
        return {
            own["whole"]: sql("a / b", **dict(zip("ab", sums, strict=True))),
            own["whole_size"]: totalled(self.design.size(self.denominators()[0]), keys),
            **self.plan.pinned(marker, extreme),
        }

    def _means(self) -> dict[str, tuple[str, str]]:
        """Each weighted mean of the strata's rates: whose rates they are, and their weights."""
        name, shared = self.name, f"{self.name}_shared"
        return {
            name: (name, self.share),
            f"{name}_own_shared": (name, shared),
            f"{name}_their_shared": (f"{name}_their", shared),
        }

    def _sums(self, mean: str) -> dict[str, str]:
        return {
            n: f"{mean}_{n}" for n in _SUMS if n in ("weight", "sum", "n", *self._noises.values())
        }

    def totals(self) -> Columns:
        columns: Columns = {}
        for mean, (side, share) in self._means().items():
            parts = {part: f"{side}_{part}" for part in ("rate", "size", *self._noises)}
            columns |= {x: sql(_SUMS[n], **parts, share=share) for n, x in self._sums(mean).items()}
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
        evidence = super().evidence() | {"coverage": sql("1 - lacking", **own)} | self._reach()
        evidence["shared_size"] = least([col(f"{mean}_n") for mean in self._means()][1:])
        for mean in self._means():
            sums, stem = self._sums(mean), mean.removeprefix(self.name)[1:]
            for name, value in self._precision(sums).items():
                evidence[f"{stem}_{name}".lstrip("_")] = value
            if stem:
                template = "CASE WHEN p IS NOT NULL THEN x / weight END"
                evidence[stem] = sql(template, x=sums["sum"], **own, **sums)
        return evidence

    @abstractmethod
    def _reach(self) -> Columns:
        """Evidence that does not depend on whose strata are meant."""

    @abstractmethod
    def _precision(self, sums: dict[str, str]) -> Columns:
        """The evidence for one weighted mean of the strata's rates."""


class StandardisedProportion(Standardised[Proportion]):
    _noises: ClassVar[Mapping[str, str]] = {"adjusted": "shrunk", "noise": "variance"}

    def _noise(self, theirs: Callable[..., Columns]) -> Columns:
        columns = {}
        for side in (self.name, f"{self.name}_their"):
            parts = {part: f"{side}_{part}" for part in ("rate", "size", "adjusted")}
            # Agresti and Coull's rate, so that a stratum with no events still has a variance.
            columns[parts["adjusted"]] = sql("(rate * size + 2) / (size + 4)", **parts)
            columns[f"{side}_noise"] = sql("adjusted * (1 - adjusted) / size", **parts)
        return columns

    def _reach(self) -> Columns:
        own = self._own("lacking") | {"p": self.name}
        return {"drop_by": sql("lacking * p", **own), "rise_by": sql("lacking * (1 - p)", **own)}

    def _precision(self, sums: dict[str, str]) -> Columns:
        """The size of a simple sample that would be as precise."""
        return {"trials": sql("shrunk * (weight - shrunk) / variance", **sums)}


class StandardisedMean(Standardised[Average]):
    """A mean has no bounds, so its interval is for the strata that both sides have."""

    _noises: ClassVar[Mapping[str, str]] = {"noise": "variance", "tilt": "third"}

    def _noise(self, theirs: Callable[..., Columns]) -> Columns:
        own, keys = self._own("rate", "size", "scatter", "within"), self.plan.group_keys
        shape = self.raw.shape(own["rate"])
        squares = over(sql("SUM(scatter * size)", **own), keys)
        freedom = over(sql("SUM(CASE WHEN size > 1.000001 THEN size - 1 END)", **own), keys)
        third = sql("lean * scatter / POWER(size, 2)", lean=shape.get("lean") or 0, **own)
        columns = self.raw.moments() | {
            own["scatter"]: spread(shape),
            own["within"]: sql("a / b", a=squares, b=freedom),
            # One more row of the group's usual spread, so that a stratum of one has a variance.
            f"{self.name}_noise": sql("(scatter * size + within) / POWER(size, 2)", **own),
            f"{self.name}_tilt": third,
        }
        return columns | theirs("noise", "tilt")

    def of_groups(self) -> Columns:
        return super().of_groups() | self.raw.of_slice()[0]

    def _reach(self) -> Columns:
        return self.raw.of_slice()[1]

    def _precision(self, sums: dict[str, str]) -> Columns:
        """The rows of a simple sample that would be as precise."""
        return {
            "sample_size": col(sums["n"]),
            "mean_square": sql("variance * ABS(n - 1) / POWER(weight, 2)", **sums),
            "lean": sql("COALESCE(third * n / variance / weight * n / (n - 1), 0)", **sums),
        }
