"""Which rows a question is about, and how their outcomes, scores, weights and times are read."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from fairsql.spec.calendar import span_days, today
from fairsql.spec.schema import Fields
from fairsql.values import MISSING_WORDS, as_number, folded_spellings

# A date, or a span back from today such as 30d.
Bound = datetime.date | str | None
_DEFAULT_BINS = Fields.model_fields["bins"].default
_TAIL_THOUSANDTHS = (1, 2, 5, 10, 20, 50)


@dataclass(frozen=True)
class RowSelection:
    table: str | None
    query: str | None
    where: str | None
    # For a field that was read from a spec file: that file's folder, where its paths start.
    folders: Mapping[str, Path] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Outcomes:
    """The label's column, and the values that the spec names for labels and predictions."""

    label: str | None
    positive: tuple[str, ...] | None
    predicted_positive: tuple[str, ...] | None
    missing: tuple[str, ...]
    classes: tuple[str, ...] = ()

    @cached_property
    def missing_words(self) -> tuple[str, ...]:
        """The texts that mean missing, trimmed and in lower case."""
        own = (word for value in self.missing for word in folded_spellings(value))
        return tuple(dict.fromkeys([*MISSING_WORDS, *own]))

    @cached_property
    def missing_classes(self) -> tuple[str, ...]:
        """Those for a label or a prediction, in which a listed class such as NA is a class."""
        listed = {word for name in self.classes for word in folded_spellings(name)}
        return tuple(word for word in self.missing_words if word not in listed)

    @cached_property
    def missing_numbers(self) -> list[float]:
        """Codes such as -999, however a column spells them."""
        return sorted({x for value in self.missing if (x := as_number(value)) is not None})


@dataclass(frozen=True)
class ScoreScale:
    given_range: tuple[float, float] | None
    # A number of equal bins, or their edges.
    bins: int | tuple[float, ...]

    @property
    def range(self) -> tuple[float, float]:
        return self.given_range or (0.0, 1.0)

    @property
    def has_default_bins(self) -> bool:
        return bool(self.bins == _DEFAULT_BINS)

    @cached_property
    def edges(self) -> list[float]:
        """The bins' edges, from the lowest score to the highest."""
        (low, high), bins = self.range, self.bins
        if isinstance(bins, tuple):
            return sorted({low, *bins, high})
        # In floats, 3 * 0.1 lies above 0.3, which would put a score of 0.3 in the bin below.
        start, end = Fraction(repr(low)), Fraction(repr(high))
        return sorted({float(start + (end - start) * i / bins) for i in range(bins + 1)})

    @cached_property
    def tail_edges(self) -> tuple[float, ...]:
        """More edges inside the lowest and the highest bin, where a rare outcome's scores lie."""
        start, end = (Fraction(repr(each)) for each in self.range)
        steps = [(end - start) * Fraction(share, 1000) for share in _TAIL_THOUSANDTHS]
        low = (x for step in steps if self.edges[0] < (x := float(start + step)) < self.edges[1])
        high = (x for step in steps if self.edges[-2] < (x := float(end - step)) < self.edges[-1])
        return tuple(sorted({*low, *high}))


@dataclass(frozen=True)
class Sampling:
    """The sampling design: how much a row counts, and which rows are not independent."""

    weight: str | None = None
    weight_type: str | None = None
    # The column that identifies a person.
    unit: str | None = None

    @property
    def has_survey_weights(self) -> bool:
        """Whether weights are survey weights, on any scale, and not counts of people."""
        return self.weight_type == "sampling"

    @property
    def counts_independent_people(self) -> bool:
        return not self.unit and not self.has_survey_weights


@dataclass(frozen=True)
class Timeline:
    column: str | None = None
    period: str | None = None
    since: Bound = None
    until: Bound = None
    time_format: str | None = None
    label_delay: str | None = None
    # How many periods before the newest stored one every run must read again.
    reach: int = 0
    # The time zone in which days are counted, if it is not UTC.
    zone: str | None = None

    @property
    def is_bounded(self) -> bool:
        return bool(self.since or self.until)

    def day(self, bound: datetime.date | str) -> datetime.date:
        """The day that `since` or `until` means today."""
        if isinstance(bound, str):
            return today(self.zone) - datetime.timedelta(span_days(bound))
        return bound

    @property
    def last_night(self) -> datetime.date:
        """The first day whose rows may be incomplete: today, or `until` if that is earlier."""
        return min(today(self.zone), self.day(self.until or datetime.date.max))
