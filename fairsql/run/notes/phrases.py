"""Wording that several notes share."""

from __future__ import annotations

# A note lists at most so many groups, periods or strata.
MOST_OF_A_KIND = 5


def in_slices(n_affected: int, n_slices: int) -> str:
    """Where something holds, as in " in 2 of 12 slices". It is empty if there is only one slice."""
    return f" in {n_affected:,} of {n_slices:,} slices" if n_slices > 1 else ""
