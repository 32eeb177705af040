"""What is compared with what: a group with its reference, its baseline, or the first model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp

from fairsql.plan.question import MODEL_KEY
from fairsql.sql import model_axis
from fairsql.sql.core.expressions import Columns, Operand, case, col, over, sql
from fairsql.sql.core.folding import is_constant
from fairsql.sql.core.relation import Relation
from fairsql.sql.plan import Plan


@dataclass(frozen=True)
class Contrast:
    """Pairs each row with the row that has the same `keys` and meets `is_other_row`."""

    keys: Sequence[str]
    role: str
    is_other_row: exp.Expr

    def fetched(self, value: Operand) -> exp.Expr:
        """The value in the other row."""
        return over(
            sql("MAX(CASE WHEN test THEN x END)", test=self.is_other_row, x=value), self.keys
        )

    def beside(self, rows: Relation | None = None, /, **columns: Operand) -> Columns:
        """The other row's values, each as `<role>_<keyword>`.

        Given the rows, a column that is the same constant in all of them is not fetched.
        """
        found = {}
        for name, value in columns.items():
            own = rows.resolved(col(value)) if rows and isinstance(value, str) else None
            found[f"{self.role}_{name}"] = own if own and is_constant(own) else self.fetched(value)
        return found


def against_reference(plan: Plan, *keys: str) -> Contrast:
    shared = "group_key" if plan.question.reference.is_rest else "attribute"
    return Contrast([*plan.slices, shared, *keys], "reference", sql("is_reference = 1"))


@dataclass(frozen=True)
class _BaselineOfSlices(Contrast):
    """A slice that has no baseline of its own takes that of all the slices together."""

    of_all_slices: Contrast

    def fetched(self, value: Operand) -> exp.Expr:
        own, pooled = super().fetched(value), self.of_all_slices.fetched(value)
        return case([(sql("has_own_baseline = 1"), own)], pooled)


def against_baseline(plan: Plan, *keys: str, of_group: bool = True) -> Contrast:
    shared = [*plan.series_slices, "attribute", *(["group_key"] if of_group else []), *keys]
    is_baseline, per = sql("is_baseline = 1"), [axis.key for axis in plan.question.per_axes]
    if not per:
        return Contrast(shared, "baseline", is_baseline)
    is_pooled = sql("is_baseline = 1 AND x IS NULL", x=per[0])
    pooled = Contrast([key for key in shared if key not in per], "baseline", is_pooled)
    return _BaselineOfSlices(shared, "baseline", is_baseline, pooled)


def against_first_model(plan: Plan, *keys: str) -> Contrast:
    """Pairs a row with the first model's. A first model with one cut is paired with every cut."""
    question, apart = plan.question, [MODEL_KEY]
    if question.cut_axis and not question.models.are_paired_by_cut:
        apart.append(question.cut_axis.key)
    shared = [key for key in (*plan.group_keys, *keys) if key not in apart]
    return Contrast(shared, "first", model_axis.is_first(question))


class Bounded(NamedTuple):
    """The columns of an estimate and of its interval."""

    value: str
    low: str
    high: str

    @classmethod
    def named(cls, value: str) -> Bounded:
        return cls(value, f"{value}_low", f"{value}_high")

    @property
    def below(self) -> str:
        return self.low.removesuffix("low") + "below"

    @property
    def above(self) -> str:
        return self.high.removesuffix("high") + "above"

    def margins(self) -> Columns:
        """How far the interval reaches on each side of the estimate."""
        below, above = (
            sql("x - y", x=self.value, y=self.low),
            sql("x - y", x=self.high, y=self.value),
        )
        return {self.below: below, self.above: above}


def difference(name: str, own: Bounded, other: Bounded, correlation: str | None = None) -> Columns:
    """The difference of two estimates, with bounds worked out from their two intervals.

    Each of the columns may read those before it. This is MOVER, the method of variance estimates
    recovery (Zou and Donner, 2008).
    """
    margin = "SQRT(POWER(a, 2) + POWER(b, 2))"
    if correlation:
        # The sum can be negative only through rounding, and ABS keeps SQRT from failing then.
        margin = "SQRT(ABS(POWER(a, 2) + POWER(b, 2) - 2 * rho * a * b))"
    rho = correlation or 0
    return {
        name: sql("a - b", a=own.value, b=other.value),
        **own.margins(),
        **other.margins(),
        f"{name}_low": sql(f"x - {margin}", x=name, a=own.below, b=other.above, rho=rho),
        f"{name}_high": sql(f"x + {margin}", x=name, a=own.above, b=other.below, rho=rho),
    }


def ratio_on_logs(own: Bounded, other: Bounded) -> Columns:
    """The bounds of `ratio` by MOVER on the logarithms. All the bounds must be above 0."""
    margin = "SQRT(POWER(LN(own_end / x), 2) + POWER(LN(other_end / y), 2))"
    values = {"x": own.value, "y": other.value}
    return {
        "ratio_low": sql(
            f"x / y * EXP(-{margin})", own_end=own.low, other_end=other.high, **values
        ),
        "ratio_high": sql(
            f"x / y * EXP({margin})", own_end=own.high, other_end=other.low, **values
        ),
    }


def ratio(own: Bounded, other: Bounded) -> Columns:
    """The ratio of two estimates, with MOVER bounds (Donner and Zou, 2012).

    It reads the margin columns that `difference` defines. The published lower bound can divide by
    0, so an equivalent form is used. The upper bound is NULL if `other` has a lower bound of 0.
    """
    # Each term is the squared estimate less the square of its lower margin.
    term, root = "low * (2 * x - low)", "SQRT(ABS(POWER(x * below, 2) + POWER(above, 2) * term))"
    values = {"x": own.value, "y": other.value}
    return {
        "ratio": sql("x / y", **values),
        "own_term": sql(term, x=own.value, low=own.low),
        "other_term": sql(term, x=other.value, low=other.low),
        "low_root": sql(root, x=other.value, below=own.below, above=other.above, term="own_term"),
        "high_root": sql(root, x=own.value, below=other.below, above=own.above, term="other_term"),
        "ratio_low": sql(
            "CASE WHEN low = 0 AND low_root IS NOT NULL THEN 0"
            " ELSE own_term / (x * y + low_root) END",
            low=own.low,
            **values,
        ),
        "ratio_high": sql("(x * y + high_root) / other_term", **values),
    }
