"""A measure is a figure that a tally keeps of the rows in each cell, and that cells can merge."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairsql.dialects import Dialect
from fairsql.sql.core.expressions import Columns, native, sql


@dataclass(frozen=True)
class Measure:
    name: str
    meaning: str
    merged_by: str = "SUM"
    # `figure` is the per-row number to aggregate. If `term` is given, that formula is aggregated,
    # and `figure` only names it.
    figure: str | None = None
    term: str | None = None
    power: int = 1
    is_weighted: bool = False
    kind: str = "double"
    # In place of a figure: the product of these parts of the row's amounts.
    factors: tuple[str, ...] = ()
    # Whether it is one person's value, which a stored tally must not hold.
    is_personal: bool = False
    # The count of its rows and their squared weights, if they are not the cell's own.
    counts: tuple[str, str] = ("weight", "weight_squares")
    # If each weight is squared: the name of the same sum with plain weights.
    unsquared: str | None = None
    # Whether it is worked out from the scan's cells, and not by the scan itself.
    follows_scan: bool = False

    def with_squared_weights(self) -> Measure:
        meaning = f"As {self.name}, with each weight squared."
        return replace(self, name=f"{self.name}_w2", meaning=meaning, unsquared=self.name)

    @property
    def is_of_score(self) -> bool:
        return self.figure == "score" or self.term is not None


def merges(measures: Iterable[Measure], dialect: Dialect, *, is_steady: bool = True) -> Columns:
    """How cells combine in each measure."""
    found = {}
    for measure in measures:
        found[measure.name] = sql(f"{measure.merged_by}(x)", x=measure.name)
        if measure.kind == "integer":
            found[measure.name] = native(dialect, dialect.integer, found[measure.name])
        elif measure.merged_by == "SUM" and is_steady:
            found[measure.name] = native(dialect, dialect.steady_sum, measure.name)
    return found


def sum_and_squares(stem: str, term: str) -> list[Measure]:
    """What a mean of a formula in the score needs."""
    return [
        Measure(f"{stem}_{name}", f"The weighted {name}.", "SUM", stem, term, power, True)
        for power, name in ((1, "sum"), (2, "squares"))
    ]


FAULT_VALUE = Measure("fault_value", "One such value.", "MIN", "fault_value", kind="text")
N_ROWS = Measure("n_rows", "The number of rows.", kind="integer")
WEIGHTS = [
    Measure("weight", "The sum of their weights.", figure="weight"),
    Measure("weight_squares", "The sum of their squared weights.", figure="weight", power=2),
]
SCORE_SUM = Measure("score_sum", "The weighted sum of their scores.", "SUM", "score", None, 1, True)
SCORE_SQUARES = Measure(
    "score_squares",
    "The same, of squared distances from the origin.",
    figure="distance",
    term="score - origin",
    power=2,
    is_weighted=True,
)
EXTREMES = [
    Measure("score_min", "Their lowest score.", "MIN", "score", is_personal=True),
    Measure("score_max", "Their highest score.", "MAX", "score", is_personal=True),
]
HIGHEST_TIE = Measure(
    "highest_tie",
    "Those that share the highest score of their top_cell, unless that is 1.",
    follows_scan=True,
)
LATEST = Measure(
    "latest_time",
    "The period's latest time, in seconds since 1970 on timezone's clock.",
    "MAX",
    "seconds",
)
EARLIEST = Measure("earliest_time", "The period's earliest time, likewise.", "MIN", "seconds")
# A stored tally has these in place of the extremes, each of which is one person's score.
SCORES_VARY = Measure(
    "scores_vary", "1 if their scores differ, and 0 if not.", "MAX", kind="integer"
)
TOP_CUT = Measure("top_cut", "The lowest score with this top_cell in the whole slice.", "MIN")
KEPT_BECAUSE = Measure(
    "kept_because", "Why the last scan of the period did not replace it, if so.", "MIN", kind="text"
)
# A value of `kept_because`. A check must not pass on a period that was kept for this reason.
EMPTY_SOURCE = "the source is empty"
HAS_CODES = Measure(
    "has_codes",
    "1 if an older format may have summed the codes for missing into the amounts.",
    "MAX",
    kind="integer",
)
IS_BEHIND = Measure(
    "is_behind", "1 if a scan has found rows or values that are not stored.", "MAX", kind="integer"
)
