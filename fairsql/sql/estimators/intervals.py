"""The interval that an estimator's evidence gives.

`trials` gives Wilson's, and `mean_square` gives Student's, about `centre` if it is not about the
mean. `lean`, the third moment over the variance, widens that on one side. `drop_by` and `rise_by`
widen either, or the bare estimate.
"""

from __future__ import annotations

from collections.abc import Container, Mapping

from fairsql.sql.core.expressions import Columns, case, sql
from fairsql.sql.estimators import statistics


def columns(
    evidence: Container[str],
    *,
    is_mixed: bool,
    prefix: str = "",
    same_as: Mapping[str, str] | None = None,
    bounds: tuple[str, str] = ("low", "high"),
) -> Columns:
    """The bounds, after what they are made of. If `is_mixed`, rows differ in what they have."""

    def own(name: str) -> str:
        return (same_as or {}).get(name, prefix + name)

    def has(name: str) -> bool:
        return prefix + name in evidence

    found: Columns = {}
    wilson = {"p": own("estimate"), "n": own("trials"), "spread": own("spread")}
    variance = own("variance" if has("centre") else "mean_square")
    if has("trials"):
        found[own("spread")] = sql(statistics.WILSON_SPREAD, **wilson)
    if has("mean_square"):
        if has("centre"):
            found[variance] = statistics.variance(own("mean_square"), own("centre"))
        applies = sql("a IS NOT NULL AND n > 1.5", a=own("mean_square"), n=own("sample_size"))
        found[own("t_factor")] = case([(applies, statistics.t_factor(own("sample_size")))])
    sides = (("-", "drop_by", statistics.WILSON_LOW), ("+", "rise_by", statistics.WILSON_HIGH))
    for name, (sign, margin, wilson_bound) in zip(bounds, sides, strict=True):
        ways = {"trials": sql(wilson_bound, **wilson)} if has("trials") else {}
        if has("mean_square"):
            parts = {"x": own("estimate"), "t": own("t_factor"), "v": variance}
            ways["mean_square"] = sql(f"x {sign} t * SQRT(v)", **parts)
        if has("lean"):
            shift = statistics.skew_shift(own("lean"), own("sample_size"), is_upper=sign == "+")
            ways["mean_square"] = sql("x + shift", x=ways["mean_square"], shift=shift)
        branches = ((sql("x IS NOT NULL", x=own(sign)), way) for sign, way in ways.items())
        bound = case(branches, own("estimate")) if is_mixed or not ways else ways.popitem()[1]
        if has(margin):
            bound = sql(f"x {sign} COALESCE(margin, 0)", x=bound, margin=own(margin))
        found[prefix + name] = bound
    return found
