"""Statistics in closed form, using only what every engine has. docs/statistics.md explains."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.sql.core.expressions import Operand, number, sql

# Chebyshev interpolants, highest power first; tests hold both to SciPy.
# The normal quantile in v = ln(-ln(tail)), for tails from 1e-18 to 0.25. Error under 1e-9.
_QUANTILE = (
    *(2.05907372007e-09, -3.69161638809e-08, 6.781460739521e-07, -9.026034144555e-07),
    *(3.517068692953e-05, 0.0003907969231667, 0.003843651755556, 0.0276444030095),
    *(0.1607953088143, 0.9761708588224, 0.3374750472704),
)
# ln(p / t) + z^2 / 2 in t = 4 / (4 + z), for the two-sided p up to z = 37. Error under 1e-10.
_TAIL = (
    *(-0.07148016140931, 0.3367131548183, -0.3682353543508, -0.8193304523677, 2.842300509996),
    *(-3.736805795165, 2.989161299834, -1.706676687713, 0.5827679568367, -0.1834518258717),
    *(0.105254373732, 0.20402154377, 0.4378646410143, 0.9999821271519, -1.612085330363),
)


# Rationalised, so that they are exactly 0 and 1 at the ends. ABS undoes only rounding.
WILSON_SPREAD = "SQRT(ABS(n * p * (1 - p) + z * z / 4))"
WILSON_LOW = "n * POWER(p, 2) / (n * p + z * z / 2 + z * spread)"
WILSON_HIGH = "1 - n * POWER(1 - p, 2) / (n * (1 - p) + z * z / 2 + z * spread)"


def _polynomial(coefficients: Sequence[float], x: Operand) -> exp.Expr:
    *higher, constant = coefficients
    total = number(constant)
    for power, c in enumerate(reversed(higher), start=1):
        term = sql("c * x" if power == 1 else "c * POWER(x, k)", c=abs(c), x=x, k=power)
        total = sql("a + b" if c > 0 else "a - b", a=total, b=term)
    return total


def log_log_tail(alpha: Operand, comparisons: Operand) -> exp.Expr:
    return sql("LN(LN(2 * m / alpha))", alpha=alpha, m=comparisons)


def normal_quantile(log_log: Operand) -> exp.Expr:
    return _polynomial(_QUANTILE, log_log)


def log_tail(t: Operand) -> exp.Expr:
    """Of a `tail_argument`. Both are columns of their own, as each is read several times."""
    return _polynomial(_TAIL, t)


def tail_argument(z: Operand) -> exp.Expr:
    return sql("4 / (4 + x)", x=z)


def two_sided_p(z: Operand, t: Operand, its_log_tail: Operand) -> exp.Expr:
    # Past 37, EXP underflows, which is an error on Postgres.
    return sql(
        "CASE WHEN x < 1e-9 THEN 1 WHEN x > 37 THEN 0 ELSE t * EXP(tail - x * x / 2) END",
        x=z,
        t=t,
        tail=its_log_tail,
    )


def t_factor(n: Operand) -> exp.Expr:
    """Half a t interval's width, in population deviations. Cornish and Fisher's expansion."""
    return sql(
        "z / SQRT(df) * (1 + (z * z + 1) / (4 * df)"
        " + (5 * POWER(z, 4) + 16 * z * z + 3) / (96 * POWER(df, 2))"
        " + (3 * POWER(z, 6) + 19 * POWER(z, 4) + 17 * z * z - 15) / (384 * POWER(df, 3))"
        " + (79 * POWER(z, 8) + 776 * POWER(z, 6) + 1482 * POWER(z, 4) - 1920 * z * z - 945)"
        " / (92160 * POWER(df, 4)))",
        df=sql("n - 1", n=n),
    )


def skew_shift(lean: Operand, n: Operand, *, is_upper: bool) -> exp.Expr:
    """How far a long tail moves a mean's bound on its own side.

    It is twice Cornish and Fisher's term, since a sample that misses the tail also shows less skew.
    """
    template = f"CASE WHEN x {'>' if is_upper else '<'} 0 THEN x * (2 * z * z + 1) / (3 * n)"
    return sql(f"{template} ELSE 0 END", x=lean, n=n)


def variance(mean_square: Operand, mean: Operand) -> exp.Expr:
    """What is left of equal scores after rounding counts as none, on every engine alike."""
    return sql(
        "CASE WHEN ms * 0.999999999999e0 <= POWER(m, 2) THEN 0 ELSE ms - POWER(m, 2) END",
        ms=mean_square,
        m=mean,
    )
