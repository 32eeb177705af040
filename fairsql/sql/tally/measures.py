"""What a tally keeps of the rows in each of its cells. The scan, the roll-up and the stored
columns all follow from one list of measures."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairsql.dialects import Dialect
from fairsql.spec import Spec, models, resolve
from fairsql.sql.core.expressions import Columns, native, sql
from fairsql.sql.tally.score_cells import ScoreCells

# More are found faster by arithmetic on the bins' grid than by a comparison for each.
_FEW_THRESHOLDS = 3


@dataclass(frozen=True)
class Measure:
    name: str
    meaning: str
    merged_by: str = "SUM"
    # A figure of the source's row, or else the name for `term`, a formula in those figures.
    figure: str | None = None
    term: str | None = None
    power: int = 1
    is_weighted: bool = False
    kind: str = "double"
    # In place of a figure: the product of these parts of the row's amounts.
    factors: tuple[str, ...] = ()

    @property
    def is_of_score(self) -> bool:
        return self.figure == "score" or self.term is not None


def merged(measures: Iterable[Measure], dialect: Dialect, *, is_steady: bool = True) -> Columns:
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


_FAULT = Measure("fault_value", "One such value.", "MIN", "fault_value", kind="text")
_ROWS = Measure("n_rows", "The number of rows.", kind="integer")
_WEIGHTS = [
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
    Measure("score_min", "Their lowest score.", "MIN", "score"),
    Measure("score_max", "Their highest score.", "MAX", "score"),
]
HIGHEST_TIE = Measure(
    "highest_tie", "Those that share the highest score, if the smallest top can't take them."
)
_LATEST = Measure("latest_time", "The period's latest time, in Unix seconds.", "MAX", "seconds")
EARLIEST = Measure("earliest_time", "The period's earliest time, likewise.", "MIN", "seconds")
# A stored tally has these in place of the extremes, each of which is one person's score.
SCORES_VARY = Measure(
    "scores_vary", "1 if their scores differ, and 0 if not.", "MAX", kind="integer"
)
TOP_CUT = Measure("top_cut", "The lowest score with this top_cell in the whole slice.", "MIN")
KEPT_BECAUSE = Measure(
    "kept_because", "Why the last scan of the period did not replace it, if so.", "MIN", kind="text"
)
# One such reason, under which a check must not pass on the period.
EMPTY_SOURCE = "the source is empty"
IS_BEHIND = Measure(
    "is_behind", "1 if a scan has found rows or values that are not stored.", "MAX", kind="integer"
)
# The keys by which a later model's rows are paired with the first one's.
FIRST_PREDICTION, FIRST_SCORE_CELL, FIRST_TOP_CELL = (
    f"first_{key}" for key in ("prediction", "score_cell", "top_cell")
)
_OF_SCORES = [SCORE_SUM, SCORE_SQUARES, *EXTREMES]


@dataclass(frozen=True)
class Layout:
    """How a tally was counted. That stays so, whatever spec it is later read under."""

    # What the scan takes of the rows. `held` is what the tally keeps of that.
    measures: tuple[Measure, ...]
    cells: ScoreCells
    # Scores are squared about this point, so that a far-off scale keeps its precision.
    origin: float
    tops: tuple[str, ...] = ()
    paired_by: str | None = None
    is_stored: bool = False

    @classmethod
    def of(cls, spec: Spec, asked: Iterable[Measure], *, binned: bool, paired: bool) -> Layout:
        """The measures that are asked for, and those that tell whether the rows are valid."""
        banded = any(attribute.edges for attribute in resolve.keyed_attributes(spec).values())
        tops, has_score = resolve.tops(spec), resolve.has_score(spec)
        needs_extremes = spec.score_range or resolve.percentages(spec) or tops
        wanted = dict.fromkeys([*asked, *(EXTREMES if needs_extremes else ())])
        measures = [_FAULT] * bool(resolve.number_columns(spec) or banded)
        measures += [_ROWS, *(_WEIGHTS if spec.weight else ())]
        measures += [measure for measure in wanted if has_score or not measure.is_of_score]
        measures += [HIGHEST_TIE] * bool(tops) + [_LATEST] * bool(spec.time)
        cuts = resolve.thresholds(spec)
        edges = resolve.bin_edges(spec) if binned or len(cuts) > _FEW_THRESHOLDS else ()
        # Scores off a given scale need cells of their own, in which they are found invalid.
        cells = ScoreCells(cuts, tuple(edges or spec.score_range or ()))
        return cls(
            tuple(measures), cells, score_origin(spec), tops, _paired_by(spec) if paired else None
        )

    @classmethod
    def in_full(cls, spec: Spec, more: Iterable[Measure] = ()) -> Layout:
        """One that serves every metric of the catalogue."""
        return cls.of(spec, [*_OF_SCORES, *more], binned=True, paired=True)

    @classmethod
    def for_storage(cls, spec: Spec, more: Iterable[Measure]) -> Layout:
        """Users store tallies of this layout, so a change to it needs a new format version."""
        full = cls.in_full(spec, more)
        measures = (*full.measures, EARLIEST) if spec.period else full.measures
        return replace(full, measures=measures, is_stored=True)

    @property
    def held(self) -> tuple[Measure, ...]:
        if not self.is_stored:
            return self.measures
        held = [measure for measure in self.measures if measure not in EXTREMES]
        if SCORE_SUM in held:
            held.append(SCORES_VARY)
        if self.tops:
            held.append(TOP_CUT)
        if EARLIEST in held:
            held += [KEPT_BECAUSE, IS_BEHIND]
        return tuple(held)


def _paired_by(spec: Spec) -> str | None:
    first, *later = models.every(spec)
    if not later or spec.task == "regression":
        return None
    by_cut = {"threshold": FIRST_SCORE_CELL, "top": FIRST_TOP_CELL, None: None}
    return FIRST_PREDICTION if first.prediction else by_cut[models.cut_field(first)]


def score_origin(spec: Spec) -> float:
    if spec.score_range:
        return spec.score_range[0]
    cuts = resolve.thresholds(spec)
    return cuts[0] if cuts and abs(cuts[0]) >= 1000 else 0
