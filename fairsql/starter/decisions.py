"""Which columns hold a yes-or-no label, a decision and a score, and which values are positive."""

from __future__ import annotations

import re

from fairsql.sql.tally.spelling import is_binary, is_yes
from fairsql.starter.evidence import Naming, Roles, has_word
from fairsql.starter.profiles import Profile
from fairsql.values import slug

PREDICTION = Naming(
    strong="pred|preds|predict.*|y?hat|ypred",
    usual=(
        "decision|approved?|approval|declined?|den(y|ied|ial)|reject(ed)?|accept(ed)?|flagged|"
        "selected|hired?|admit(ted)?|promoted|call(ed)?back|shortlisted|offer(ed)?|granted|score"
    ),
    beside="received|job|for|interview|credit|mortgage",
    weak="call|status|result|flag|action|release[d]?|arrest(ed)?|search(ed)?|promotion|admission",
)
LABEL = Naming(
    strong="label|truth|actual|ytrue",
    usual=(
        "y|true|target|obs|observed|outcome|recid.*|default(ed)?|fraud|churn(ed)?|repaid|"
        "readmit.*|converted"
    ),
    beside="class|one|two|three|year|month|next|payment|ground|within|days",
    weak="class|status|result|survived|risk|bad|good|event|died|death|attrition|response",
)
SCORE = Naming(
    strong="prob|proba|probs|probability|propensity|pred|preds|predict.*|y?hat|yscore",
    usual="score|risk|logit",
    beside="decile|credit|fico|raw|y|default|fraud|recid.*|churn",
    weak="decile|confidence|p",
)
# Words for the class that is usually the positive one, which may be bad or good for the person.
_BAD = "bad|default.*|fraud.*|churn.*|charged.*|recid.*|declined?|den(y|ied|ial)|reject(ed)?"
_GOOD = "approv.*|accept.*|admit.*|hired?|selected|granted|promoted|repaid"
_POSITIVE = ("pos.*|high.*|>.*|bad|default.*|fraud.*|churn.*|charged.*", _GOOD)
_OF_THE_NEGATIVE_CLASS = re.compile(r"(?i).*(?:\D0|neg(ative)?|_no|false)")


def is_yes_or_no(column: Profile) -> bool:
    # F by itself is more likely a sex or a grade than a false.
    return _has_two(column) and all(map(is_binary, column.values)) and column.values != ("f",)


def _has_two(column: Profile) -> bool:
    """Two numbers such as 80 and 160 are counts or measures, and no classes."""
    is_coded = not column.span or (column.is_whole and -1 <= column.span[0] <= column.span[1] <= 2)
    return 0 < column.n_values <= 2 and is_coded and not column.is_time


def is_named_for_two_classes(column: Profile) -> bool:
    return _has_two(column) and bool(PREDICTION.surest([column]) or LABEL.surest([column]))


def choose(found: Roles) -> Profile | None:
    """Chooses the label, the prediction and the score, and gives the score's column."""

    def with_two() -> list[Profile]:
        return list(filter(_has_two, found.free))

    # A name such as actual_decision is the label's.
    decided = [c for c in with_two() if LABEL.rank(c) != 0 or PREDICTION.rank(c) == 0]
    prediction = found.settle("prediction", PREDICTION, decided, "what the model decided")
    outcomes = [column for column in with_two() if PREDICTION.rank(column) != 0]
    label = found.settle("label", LABEL, outcomes, "what really happened")
    if prediction and not label and not is_yes_or_no(prediction):
        alike = [column for column in outcomes if column.values == prediction.values]
        if len(alike) == 1 and PREDICTION.rank(prediction) == 0:
            label = alike[0]
            found.choose("label", label.name, "it has the prediction's two values", label)
    scores = [column for column in found.free if column.span and column.n_values > 2]
    # Of the probabilities of two classes, the score is that of the positive one.
    if len(SCORE.surest(scores)) > 1:
        scores = [c for c in scores if not _OF_THE_NEGATIVE_CLASS.fullmatch(c.name)]
    score = found.settle("score", SCORE, scores, "the model's score")
    is_scaled = score and score.span and 0 <= score.span[0] <= score.span[1] <= 1
    if score and not (label or prediction or is_scaled) and PREDICTION.rank(score) == 0:
        # With no classes beside it, this may be a regression's prediction.
        found.withdraw("score")
        found.offer("prediction", [score])
        found.candidates["task"], score = ["binary", "regression"], None
    if label and not (prediction or score):
        # With nothing to hold against it, it may as well be the decision that is to be audited.
        found.withdraw("label")
        found.offer("prediction", [label])
        label = None
    if not (prediction or score):
        found.offer("prediction", [*filter(is_yes_or_no, found.free), *with_two()])
        found.offer("prediction", PREDICTION.surest(c for c in scores if c.is_whole))
        found.offer("score", (c for c in scores if c.span and 0 <= c.span[0] <= c.span[1] <= 1))
    elif not label and (not prediction or PREDICTION.rank(prediction) == 0):
        found.offer("label", filter(is_yes_or_no, found.free))
    if label:
        _choose_positive(found, "positive", label, _positives(label, score))
    if prediction:
        own = _positives(prediction, score)
        theirs = _positives(label, score) if label else []
        # A positive prediction must foretell a positive label: denied goes with defaulted.
        if label and own and theirs and _side(label, theirs[0]) * _side(prediction, own[0]) < 0:
            own = [value for value in prediction.values if value not in own]
        _choose_positive(found, "predicted_positive", prediction, own)
    return score


def _positives(column: Profile, score: Profile | None) -> list[str]:
    """The values that seem to be the positive one."""
    if is_yes_or_no(column):
        return [value for value in column.values if is_yes(value)] or ["1"]
    # A score such as .pred_AI is the probability of the class that it is named for.
    scored = [v for v in column.values if score and f"_{slug(score.name)}".endswith(f"_{slug(v)}")]
    named = ([v for v in column.values if re.fullmatch(words, v)] for words in _POSITIVE)
    return scored or next(filter(None, named), [])


def _side(column: Profile, positive: str) -> int:
    """1 if its positive value is good for the person, -1 if it is bad, and 0 if nothing shows."""
    if not is_yes_or_no(column):
        return bool(re.fullmatch(_GOOD, positive)) - bool(re.fullmatch(_BAD, positive))
    return has_word(column, _GOOD) - has_word(column, _BAD)


def _choose_positive(found: Roles, name: str, column: Profile, values: list[str]) -> None:
    meaning = "the value that counts as positive"
    if len(values) != 1:
        found.candidates[name] = [column.spellings[value] for value in column.values]
    elif not (is_yes_or_no(column) and is_yes(values[0])):
        found.choose(name, column.spellings[values[0]], meaning)
    elif "positive" in (*found.fields, *found.candidates):
        found.choose(name, 1, meaning)
