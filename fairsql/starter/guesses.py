"""Which column plays which part, as far as its name and its values show it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fairsql.errors import listing
from fairsql.run.notes.groups import means_unknown
from fairsql.run.repeating_ids import is_named_as_id
from fairsql.spec import Spec
from fairsql.spec.model import complete
from fairsql.starter import attributes, decisions, numbers, tasks
from fairsql.starter.evidence import Naming, Roles, has_word
from fairsql.starter.profiles import MOST_VALUES, Profile

_TIME = Naming(
    strong="scored|predict.*|deci(ded|sion)|screen.*",
    unless="(?!)",
    usual="created|event|date|time|timestamp|datetime|ts|day|month",
    weak=".*",
)
_USUAL_SCALES = ((1, 5), (1, 10), (0, 10), (0, 100), (300, 850), (0, 1000))
# An audit needs one of these.
SUBJECTS = ("prediction", "score", "amounts")
_MOST_CANDIDATES = 8
_NO_SUBJECT = (
    "no column looks like a prediction, a score or pay. Name one in the file, with "
    "task: multiclass or task: regression if a prediction has over two values."
)
_NO_CLEAR_SUBJECT = "say what to audit, as no column is clearly it. The candidates are {}."
_NO_GROUPS = "no column looks like a group. Name one under by in the file."
_NO_CLEAR_GROUPS = "set by, as no column is clearly a protected attribute. The candidates are {}."


@dataclass
class Guesses(Roles):
    """`score_span` is None for scores from 0 to 1."""

    score_span: tuple[float, float] | None = None
    # A column that seems to identify people, and has the same ones in several rows.
    repeating_id: Profile | None = None

    @property
    def task(self) -> str:
        return str(self.fields.get("task", ("binary", ""))[0])

    @property
    def has_decisions(self) -> bool:
        return self.task == "binary" and bool(self.fields.keys() & {"prediction", "score"})

    def unsure_among(self, name: str) -> str:
        return listing(self.candidates.get(name, ()), _MOST_CANDIDATES)

    def omissions(self) -> list[str]:
        """What the spec lacks before it can run."""
        gaps = []
        if not self.fields.keys() & set(SUBJECTS):
            offered = (name for name in ("task", *SUBJECTS) if name in self.candidates)
            candidates = "; ".join(f"{name}: {self.unsure_among(name)}" for name in offered)
            gaps.append(_NO_CLEAR_SUBJECT.format(candidates) if candidates else _NO_SUBJECT)
        if "by" not in self.fields:
            candidates = self.unsure_among("by")
            gaps.append(_NO_CLEAR_GROUPS.format(candidates) if candidates else _NO_GROUPS)
        for name in ("positive", "predicted_positive"):
            if values := " or ".join(self.candidates.get(name, ())):
                gaps.append(f"set {name}, as nothing shows which it is: {values}.")
        return gaps

    def doubts(self) -> Iterator[str]:
        """What the spec can run without, and may need to be right."""
        for name in ("label", "weight") if self.fields.keys() & set(SUBJECTS) else ():
            if name in self.candidates:
                names = self.unsure_among(name)
                yield f"no column is clearly the {name}. If one of these is, name it: {names}."
        if "classes" in self.candidates:
            yield "if the classes have an order, list them in classes, the lowest first."
        if column := self.repeating_id:
            yield (
                f"{column.name} repeats: {column.n_values:,} values in {column.n_rows:,} rows. "
                "If it identifies a person, set unit to it, or the intervals will be too narrow."
            )

    def without_range(self, given: Spec) -> Spec:
        fields = self.fields | self.scale()
        return complete(given, {n: value for n, (value, _) in fields.items() if n != "score_range"})

    def widen(self, span: tuple[float, float] | None) -> None:
        """Takes a span of the scores, such as that from a scan of every row."""
        if span:
            self.score_span = None if span[0] >= 0 and span[1] <= 1 else span

    def pin(self, largest: dict[str, str]) -> None:
        """Name the references, since the largest group can change from one run to the next."""
        if known := {name: group for name, group in largest.items() if not means_unknown(group)}:
            self.choose("reference", known, "the largest seen; named, so that it stays the same")

    def scale(self) -> dict[str, tuple[Any, str]]:
        """The range and the threshold, which follow from the scores' span."""
        found: dict[str, tuple[Any, str]] = {}
        middle = 0.5
        if self.score_span:
            low, high = math.floor(self.score_span[0]), math.ceil(self.score_span[1])
            usual = (s for s in _USUAL_SCALES if s[0] <= low and high <= s[1])
            low, high = next((s for s in usual if 2 * (high - low) > s[1] - s[0]), (low, high))
            found["score_range"] = [low, high], "from the scores seen; give the scale's own ends"
            middle = (low + high) // 2 if high - low > 2 else (low + high) / 2
        if "score" in self.fields and "prediction" not in self.fields:
            found["threshold"] = middle, "scores from here up are predicted positive"
        return found


def _is_repeating_id(column: Profile) -> bool:
    return is_named_as_id(column.name) and MOST_VALUES < column.n_values < column.n_rows


def guess(columns: list[Profile]) -> Guesses:
    found = Guesses(columns)
    # The attributes go first, so that none is taken for an outcome.
    attributes.choose(found)
    has_two_classes = any(map(decisions.is_named_for_two_classes, found.free))
    score = decisions.choose(found) if has_two_classes or not tasks.choose(found) else None
    numbers.choose_amounts(found)
    found.widen(score.span if score and "score" in found.fields else None)
    numbers.choose_weight(found, columns)
    dates = [column for column in found.free if not has_word(column, ".*birth.*|dob|born")]
    found.settle(
        "time", _TIME, [column for column in dates if column.is_time], "when the row was scored"
    )
    if "time" not in found.fields:
        found.offer(
            "time",
            (c for c in dates if not c.span and has_word(c, "date.*|timestamp|time|month|quarter")),
        )
    found.repeating_id = next(filter(_is_repeating_id, found.free), None)
    attributes.offer_others(found)
    return found
