"""The interval of a change between two correlated estimates, from theirs (MOVER)."""

from __future__ import annotations

from collections.abc import Container

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, Operand, number, sql

_MARGIN = "SQRT(ABS(POWER(a, 2) + POWER(b, 2) - 2 * rho * a * b))"


def correlation(rows: Container[str], side: str) -> exp.Expr:
    """As if two more rows had changed, so that few changed rows don't pass for certainty."""
    if "correlation" not in rows:
        return number(0)
    damping: Operand = f"{side}damping"
    if "design_effect" in rows:
        damping = sql("x * effect", x=damping, effect=f"{side}design_effect")
    template = "CASE WHEN r - d > 1 THEN 1 WHEN r > d THEN r - d WHEN r < 0 THEN r ELSE 0 END"
    return sql(template, r=f"{side}correlation", d=damping)


def _change(name: str, now: tuple[str, ...], before: tuple[str, ...], rho: Operand) -> Columns:
    """Each side is the names of an estimate and its two bounds."""

    def reach(of: tuple[str, ...], *, is_up: bool) -> exp.Expr:
        return sql("high - x" if is_up else "x - low", x=of[0], low=of[1], high=of[2])

    change, columns = sql("a - b", a=now[0], b=before[0]), {}
    for end, sign, is_up in (("low", "-", False), ("high", "+", True)):
        parts = {"a": reach(now, is_up=is_up), "b": reach(before, is_up=not is_up)}
        columns[f"{name}_{end}"] = sql(f"x {sign} {_MARGIN}", x=change, **parts, rho=rho)
    return {name: change, **columns}


def _ends(stem: str, value: str | None = None) -> tuple[str, ...]:
    return value or stem.rstrip("_"), f"{stem}low", f"{stem}high"


def of_changes(rows: Container[str]) -> Columns:
    """For a row with its reference's and the first model's figures, and `rho` for both groups."""
    own, first = _ends("", "estimate"), _ends("first_", "first_value")
    theirs, their_first = (_ends(s, f"{s}value") for s in ("reference_", "first_reference_"))
    columns = _change("change", own, first, "rho")
    columns |= _change("reference_change", theirs, their_first, "reference_rho")
    # Two groups share no rows.
    columns |= _change("difference_change", _ends("change_"), _ends("reference_change_"), 0)
    columns["difference_change"] = sql("difference - first_difference")
    if "ratio" not in rows:
        return columns
    # An interval's width over its estimate is in proportion to the error of its logarithm.
    sides = {"own_": own, "first_": first, "theirs_": theirs, "their_first_": their_first}
    for name, (x, low, high) in sides.items():
        columns[f"{name}width"] = sql("(high - low) / x", x=x, low=low, high=high)
    columns["ratio_rho"] = sql(
        "COALESCE((rho * own_width * first_width"
        " + reference_rho * theirs_width * their_first_width)"
        " / SQRT((POWER(own_width, 2) + POWER(theirs_width, 2))"
        " * (POWER(first_width, 2) + POWER(their_first_width, 2))), 0)"
    )
    # For a summary, which tells a gap from the side that is worse off.
    for stem in ("ratio", "first_ratio"):
        for end, other in (("", ""), ("_low", "_high"), ("_high", "_low")):
            columns[f"turned_{stem}{end}"] = sql("1 / x", x=stem + other)
    for turned in ("", "turned_"):
        now, before = _ends(f"{turned}ratio_"), _ends(f"{turned}first_ratio_")
        columns |= _change(f"{turned}ratio_change", now, before, "ratio_rho")
    return columns
