"""Each person falls in one of a few buckets, by the MD5 of the id's text.

Buckets add up across periods, which sums for each person would not, and every engine gives the
same ones. Stored tallies hold them, so the rule can't change.
"""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import sql

N_BUCKETS = 32
# Rows without an id are taken for one person, which can only widen an interval.
NO_ID = -1
# With fewer non-empty buckets than this, the jackknife variance is too uncertain for a verdict.
FEWEST_BUCKETS = 20


def of_digest(digest: str) -> exp.Expr:
    """The first byte, modulo 32, from its two hexadecimal digits."""
    return sql(
        "CASE WHEN x IS NULL THEN none_"
        " ELSE STR_POSITION('0123456789abcdef', SUBSTRING(x, 2, 1)) - 1"
        " + CASE WHEN STR_POSITION('13579bdf', SUBSTRING(x, 1, 1)) > 0 THEN 16 ELSE 0 END END",
        x=digest,
        none_=NO_ID,
    )
