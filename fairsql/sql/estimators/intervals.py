"""The interval that a row of `Estimates` gives."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, case, col, fill, lookup, sql
from fairsql.sql.estimators import distributions
from fairsql.sql.estimators.estimator import IntervalMethod


def by_method(
    used: Collection[IntervalMethod], results: Mapping[IntervalMethod, exp.Expr]
) -> exp.Expr:
    """The result for the row's `method`, or NULL if there is none."""
    each = {method.value: results.get(method) or exp.Null() for method in used}
    return lookup("method", each, complete=True)


def bounds(used: Collection[IntervalMethod]) -> Columns:
    """The columns `low` and `high`, preceded by `t_factor`, which they read."""
    has_spread = sql("row_variance IS NOT NULL AND sample_size > 1.5")
    found = {"t_factor": case([(has_spread, distributions.t_factor("sample_size"))])}
    low, high = distributions.wilson_bounds("estimate", "trials")
    sides = (("low", "-", "drop_by", low), ("high", "+", "rise_by", high))
    for name, sign, margin, wilson_bound in sides:
        shift = distributions.skew_shift("skew_term", "sample_size", is_upper=sign == "+")
        ways = {
            IntervalMethod.WILSON: wilson_bound,
            IntervalMethod.STUDENT: sql(
                f"estimate {sign} t_factor * SQRT(row_variance) + x", x=shift
            ),
            IntervalMethod.MARGINS: col("estimate"),
            IntervalMethod.RANKS: case([(sql("x IS NOT NULL", x=margin), "estimate")]),
        }
        found[name] = sql(f"x {sign} COALESCE({margin}, 0)", x=by_method(used, ways))
    return found


def prefixed(prefix: str, columns: Columns, also_read: Iterable[str] = ()) -> Columns:
    """The columns renamed with a prefix, so that one row can hold a second estimate."""
    found, renamed = Columns(), {name: prefix + name for name in also_read}
    for name, value in columns.items():
        found[prefix + name] = fill(value, renamed)
        renamed[name] = prefix + name
    return found
