"""Which column plays which part, judged by its name and its values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from fairsql.run.notes.groups import means_unknown
from fairsql.spec import Spec
from fairsql.spec.model import complete
from fairsql.sql.tally.spelling import is_binary
from fairsql.starter import tasks
from fairsql.starter.profiles import Profile
from fairsql.values import slug, unused_name

# Patterns for a word of a column's name, the likeliest first.
_PREDICTION = (
    "pred|predict.*|y?hat|decision",
    "approved?|declined?|den(y|ied|ial)|rejected|accepted|flag(ged)?|selected|hired|admit(ted)?|"
    "promoted|call(ed)?back|shortlisted|offered|granted",
)
_LABEL = (
    "label|target|truth|true|actual|y",
    "outcome|class|recid.*|default.*|fraud.*|churn.*|repaid|readmit.*|converted|survived",
    "status|result",
)
_SCORE = ("score|prob.*|propensity", "risk|decile|confidence|pred|predict.*|y?hat|p|logit")
_GROUP = (
    "race|ethnic.*|sex|gender|age|religio.*|disab.*|nationality|citizen.*|marital|veteran|"
    "language|caste|orientation|pregnan.*|female|male|minority|group",
)
_TIME = ("scored|predict.*|deci.*|screen.*", "created|event|date|time.*|at|day|month")
_PERSON = (
    "user|customer|applicant|person|patient|member|client|borrower|candidate|employee|student|"
    "defendant|subject|account",
    "id|uid|uuid|userid|pid",
)
_ID = ("id|uid|uuid|userid|pid|no|num|number|key|ref",)
_BIRTH = ("birth.*|dob|born",)
_POSITIVE = (
    "pos.*|bad|high.*|default.*|fraud.*|churn.*|charged.*|approved?|accept.*|admit.*|hired?|"
    "selected|>.*"
)
_OF_THE_NEGATIVE_CLASS = r"(?i).*(?:\D0|neg(ative)?|_no|false)"
_USUAL_SCALES = ((1, 5), (1, 10), (0, 10), (0, 100), (300, 850), (0, 1000))
_OLDEST = 125
_AGE_EDGES = [25, 45, 65]
_MOST_GROUPS, _MOST_UNNAMED_GROUPS, _MOST_ATTRIBUTES = 50, 12, 4


@dataclass
class Guesses:
    """Guessed spec fields, each with a comment. `score_span` is None for scores in 0 to 1."""

    fields: dict[str, tuple[Any, str]] = field(default_factory=dict)
    score_span: tuple[float, float] | None = None
    other_groups: list[str] = field(default_factory=list)
    # A column that is named like a time, and whose values are no ISO dates.
    other_time: str | None = None
    # A column that seems to identify people, and has the same ones in several rows.
    repeating_id: Profile | None = None
    # What to check, because it is little more than a guess.
    doubts: list[str] = field(default_factory=list)

    @property
    def task(self) -> str:
        return str(self.fields.get("task", ("binary", ""))[0])

    def omissions(self) -> list[str]:
        gaps = []
        if not {"score", "prediction"} & set(self.fields):
            gaps.append(
                "no column looks like a score or a prediction of two values. Name one in the file, "
                "with task: multiclass or task: regression if it has more. To compare a number "
                "such as pay, name it under amounts."
            )
        if "by" not in self.fields:
            gaps.append("no column looks like a group. Name one under by in the file.")
        return gaps

    def on_repeats(self) -> list[str]:
        if not (column := self.repeating_id):
            return []
        return [
            f"{column.name} repeats: {column.n_values:,} values in {column.n_rows:,} rows. If it "
            "identifies a person, set unit to it, or the intervals will be too narrow."
        ]

    def without_range(self, given: Spec) -> Spec:
        fields = self.fields | self.scale()
        return complete(given, {n: value for n, (value, _) in fields.items() if n != "score_range"})

    def widen(self, span: tuple[float, float] | None) -> None:
        """Take the score's span from a scan of every row."""
        if span:
            self.score_span = _off_scale(span)

    def pin(self, largest: dict[str, str]) -> None:
        """Name the references, since the largest group can change from one run to the next."""
        if known := {name: group for name, group in largest.items() if not means_unknown(group)}:
            self.fields["reference"] = known, "the largest seen; named, so that it stays the same"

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


def _off_scale(span: tuple[float, float]) -> tuple[float, float] | None:
    return None if span[0] >= 0 and span[1] <= 1 else span


def _rank(column: Profile, hints: Sequence[str]) -> int:
    """The place of the first hint that fits the column's name, or their number if none does."""
    words = column.words
    fits = (i for i, hint in enumerate(hints) if any(re.fullmatch(hint, word) for word in words))
    return next(fits, len(hints))


def _fits(column: Profile, hints: Sequence[str]) -> bool:
    return _rank(column, hints) < len(hints)


def _is_yes_or_no(column: Profile) -> bool:
    # F by itself is more likely a sex or a grade than a false.
    return bool(column.values) and all(map(is_binary, column.values)) and column.values != ("f",)


def _is_repeating_id(column: Profile) -> bool:
    # A name such as customer_age or account_balance mentions a person, but is not an id.
    is_named = _fits(column, _ID) or re.fullmatch(_PERSON[0], column.name.lower())
    return bool(is_named) and _MOST_GROUPS < column.n_values < column.n_rows


class _Free:
    """The columns that have not been given a role yet."""

    def __init__(self, columns: Sequence[Profile]) -> None:
        self._every, self.columns = columns, list(columns)

    def take(
        self,
        hints: Sequence[str],
        possible: Callable[[Profile], object],
        likely: Callable[[Profile], object] = lambda _: False,
    ) -> Profile | None:
        """Removes and returns the `possible` column whose name best fits the hints.

        If no name fits, it takes the last `likely` column that is not named like a group.
        """
        named = [c for c in self.columns if possible(c) and _fits(c, hints)]
        unnamed = [c for c in self.columns if possible(c) and likely(c) and not _fits(c, _GROUP)]
        named.sort(key=lambda c: bool(re.fullmatch(_OF_THE_NEGATIVE_CLASS, c.name)))
        chosen = min(named or unnamed[-1:], key=lambda c: _rank(c, hints), default=None)
        if chosen:
            self.columns.remove(chosen)
        return chosen

    def give_back(self, column: Profile) -> None:
        self.columns = [c for c in self._every if c in self.columns or c is column]


def guess(columns: Sequence[Profile]) -> Guesses:
    found, free = Guesses(), _Free(columns)
    is_binary_named = any(c.values and _fits(c, (_PREDICTION[0], *_LABEL[:2])) for c in columns)
    if not is_binary_named and (pair := tasks.pair(columns)):
        _add_task(found, pair)
        free.columns = [c for c in columns if c not in (pair.label, pair.prediction)]
    else:
        _add_decision(found, free)
    time = free.take(_TIME, lambda c: c.is_time and not _fits(c, _BIRTH), lambda _: True)
    found.repeating_id = free.take(_PERSON, _is_repeating_id)
    _add_groups(found, [c for c in free.columns if not c.is_time], [c.name for c in columns])
    if time:
        found.fields["time"] = time.name, "when the row was scored"
    elif dated := free.take(("date|time.*",), lambda c: not c.span and not _fits(c, _BIRTH)):
        found.other_time = dated.name
    return found


def _add_task(found: Guesses, pair: tasks.Pair) -> None:
    holds = "numbers on a scale" if pair.task == "regression" else "several classes"
    found.fields["task"] = pair.task, f"the label and the prediction hold {holds}"
    found.fields["label"] = pair.label.name, "what really happened"
    found.fields["prediction"] = pair.prediction.name, "what the model predicted"
    if pair.task == "multiclass":
        found.doubts.append("if the classes have an order, list them in classes, the lowest first.")


def _add_decision(found: Guesses, free: _Free) -> None:
    take = free.take
    prediction = take(_PREDICTION, lambda c: c.values)
    # Decisions can be audited without a label. So if there is a prediction, a column is taken for
    # the label only if it is named like one, or holds the same two words as the prediction.
    label = take(
        _LABEL,
        lambda c: c.values,
        lambda c: (
            c.values == prediction.values and not _is_yes_or_no(c)
            if prediction
            else _is_yes_or_no(c)
        ),
    )
    score = take(
        _SCORE,
        lambda c: c.span and c.n_values > 2,
        lambda c: not prediction and c.span and c.n_values > 2 and not _off_scale(c.span),
    )
    if not (prediction or score):
        # There is nothing to audit without a decision, so a column of yes and no must be that.
        if label and not _fits(label, _LABEL):
            free.give_back(label)
            label = None
        prediction = take(_SCORE[:1], _is_yes_or_no, lambda _: True)
        if not prediction and label:
            prediction, label = label, None
    hints = {"label": _LABEL, "prediction": (*_PREDICTION, _SCORE[0]), "score": _SCORE}
    for name, column in zip(hints, (label, prediction, score), strict=True):
        if column and not _fits(column, hints[name]):
            found.doubts.append(f"check {name}: only its values suggested that column.")
    if label:
        found.fields["label"] = label.name, "what really happened"
        _add_positive(found, "positive", label, score)
    if prediction:
        found.fields["prediction"] = prediction.name, "what the model decided"
        _add_positive(found, "predicted_positive", prediction, score)
    if score and score.span:
        found.fields["score"] = score.name, "the model's score"
        found.score_span = _off_scale(score.span)


def _add_positive(found: Guesses, name: str, column: Profile, score: Profile | None) -> None:
    meaning = "the value that counts as positive"
    if not _is_yes_or_no(column):
        # A score such as .pred_AI is the probability of the class that it is named for.
        scored = [
            v for v in column.values if score and f"_{slug(score.name)}".endswith(f"_{slug(v)}")
        ]
        named = scored or [value for value in column.values if re.fullmatch(_POSITIVE, value)]
        value = (named or column.values)[-1]
        found.fields[name] = column.spellings.get(value, value), meaning
        if not named:
            found.doubts.append(f"check {name}: nothing showed which value of {column.name} it is.")
    elif "positive" in found.fields:
        found.fields[name] = 1, meaning


def _add_groups(found: Guesses, columns: list[Profile], taken: list[str]) -> None:
    ages = [c for c in columns if _fits(c, ["age"]) and (not c.span or c.span[1] <= _OLDEST)]
    years = [c for c in ages if c.span and c.n_values > _MOST_UNNAMED_GROUPS]
    few = [c for c in columns if 1 < c.n_values <= _MOST_GROUPS and c not in years]
    others = [c for c in few if c.n_values <= _MOST_UNNAMED_GROUPS and not _fits(c, _SCORE)]
    by = [c.name for c in few if _fits(c, _GROUP)][:_MOST_ATTRIBUTES]
    if years and not any(c.name in by for c in ages):
        by.append(unused_name("age_band", taken))
        band = {by[-1]: {"column": years[0].name, "edges": _AGE_EDGES}}
        found.fields["attributes"] = band, "bands for a continuous column"
    if by := by or [c.name for c in sorted(others, key=lambda c: bool(c.span))][:2]:
        found.fields["by"] = by, "the groups to compare"
    found.other_groups = [c.name for c in others if c.name not in by]
