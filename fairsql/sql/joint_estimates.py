"""The intervals of a gap between two estimates that rest on the same rows, and so are correlated.

The difference has a normal interval, and the ratio has Fieller's. If there are several ways to
estimate the gap, each interval is the envelope of theirs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    greatest,
    joined,
    least,
    merged,
    sql,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.operators.compare import has_ratio
from fairsql.sql.plan import Plan

_STEPS = [
    ("joint_errors", "Each gap's standard error, and the z that allows for many groups."),
    ("fieller_terms", "Fieller's quadratic, in the gap as a share of the reference's value."),
    ("fieller_roots", "Its roots bound the ratio, if both values are clearly above 0."),
    ("joint_bounds", "These take the place of the bounds for independent estimates."),
]
_INPUTS = ("gap", "base", "gap_variance", "base_variance", "covariance", "slack")


@dataclass(frozen=True)
class JointEstimate:
    """Names its columns: the `gap`, the reference's value `base`, and how the two vary.

    `slack` is a correction for continuity, by which the gap is made smaller to prove a fail.
    """

    name: str

    def columns(self, **values: exp.Expr) -> Columns:
        assert values.keys() == set(_INPUTS)
        return {self[stem]: value for stem, value in values.items()}

    def __getitem__(self, stem: str) -> str:
        return f"{self.name}_{stem}"

    def formula(self, template: str, **more: Operand) -> exp.Expr:
        return sql(template, **{stem: self[stem] for stem in (*_INPUTS, "error")} | more)

    def value_bounds(self) -> Columns:
        """The intervals of the two values themselves."""
        own = "z * SQRT(ABS(gap_variance + 2 * covariance + base_variance))"
        return {
            "low": self.formula(f"base + gap - {own}"),
            "high": self.formula(f"base + gap + {own}"),
            "reference_low": self.formula("base - z * SQRT(ABS(base_variance))"),
            "reference_high": self.formula("base + z * SQRT(ABS(base_variance))"),
        }

    def _fieller(self, stem: str, gap: Operand, z: str) -> Columns:
        own = {name: self[f"{stem}_{name}"] for name in ("a", "b", "root", "is_positive")}
        templates = {
            own["a"]: "base * base - z * z * base_variance",
            own["b"]: "gap * base - z * z * covariance",
            # The discriminant, expanded so that its largest terms need not cancel.
            own["root"]: "z * SQRT(ABS(base * base * gap_variance + gap * gap * base_variance"
            " - 2 * gap * base * covariance"
            " + z * z * (covariance * covariance - gap_variance * base_variance)))",
            own["is_positive"]: "CASE WHEN POWER(base + gap, 2)"
            " > z * z * (gap_variance + 2 * covariance + base_variance) THEN 1 ELSE 0 END",
            self[f"{stem}_low"]: "CASE WHEN is_positive = 1 THEN 1 + (b - root) / a"
            " WHEN root IS NOT NULL THEN 0 END",
            self[f"{stem}_high"]: "CASE WHEN a > 0 THEN 1 + (b + root) / a END",
        }
        return {name: self.formula(t, gap=gap, z=z, **own) for name, t in templates.items()}

    def gap_bounds(self) -> Columns:
        """What `restate_gaps` combines. The least figures are in the direction of `difference`."""
        near, ends = self["near_gap"], {end: self[f"far_{end}"] for end in ("low", "high")}
        return {
            self["error"]: self.formula("SQRT(ABS(gap_variance))"),
            near: self.formula("gap - gap_sign * slack"),
            **self._fieller("ratio", self["gap"], "z"),
            **self._fieller("far", near, "far_z"),
            self["difference_low"]: self.formula("gap - z * error"),
            self["difference_high"]: self.formula("gap + z * error"),
            self["least_gap"]: self.formula("gap_sign * near - far_z * error", near=near),
            self["least_ratio"]: sql(
                "CASE WHEN gap_sign > 0 THEN low ELSE COALESCE(1 / high, 0) END", **ends
            ),
            self["z_score"]: self.formula(
                "CASE WHEN gap_sign * gap > 0 THEN ABS(gap) / error WHEN error >= 0 THEN 0 END"
            ),
        }


def outermost(values: Sequence[exp.Expr], *, is_upper: bool) -> exp.Expr:
    """The greatest or the least, or NULL if any is. Engines differ on that in GREATEST."""
    if len(values) == 1:
        return values[0]
    are_known = sql("x IS NOT NULL", x=joined("+", values))
    return case([(are_known, (greatest if is_upper else least)(values))])


def restate_gaps(
    plan: Plan, rows: Relation, estimates: Sequence[JointEstimate], applies: exp.Expr
) -> Relation:
    """Replaces what `compare.gaps` worked out by MOVER, in the rows that meet the test."""

    def outer(stem: str) -> exp.Expr:
        values = [col(each[stem]) for each in estimates]
        return case([(sql("is_reference = 0"), outermost(values, is_upper=stem.endswith("high")))])

    columns = {"gap_sign": sql("CASE WHEN difference > 0 THEN 1 ELSE -1 END")}
    columns |= {"far_z": sql("z * stretch")} | merged(each.gap_bounds() for each in estimates)
    found = {name: outer(name) for name in ("difference_low", "difference_high", "least_gap")}
    found |= {"least_ratio": outer("least_ratio"), "given_z": outer("z_score")}
    found["margin_share"] = sql("far_z / GREATEST(x, 1e-9)", x=outer("z_score"))
    for end in ("low", "high"):
        found[f"ratio_{end}"] = case([(has_ratio(plan), outer(f"ratio_{end}"))])
        standardized = sql("x / slice_deviation", x=outer(f"difference_{end}"))
        found[f"standardized_difference_{end}"] = standardized
    columns |= {name: case([(applies, value)], name) for name, value in found.items()}
    return rows.layered(_STEPS, columns)
