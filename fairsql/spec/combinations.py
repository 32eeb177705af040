"""Which features can't be combined, and why. Any pair that is not listed here works.

A feature is something that a spec uses, a kind of metric, a result table or a way of running. The
table is here, and not in `plan`, because a Spec refuses a bad pair as soon as it is made.
"""

from __future__ import annotations

from collections.abc import Iterator, Set

from fairsql.metrics import Metric, formula
from fairsql.spec.schema import Fields

_NOT_PLAIN = (
    *("positive", "predicted_positive", "weight", "per", "control", "normalize_groups"),
    *("period", "since", "until", "missing", "top", "amounts", "models"),
)
# Fields that are a feature whenever they are given, under their own names.
_FIELDS = (*_NOT_PLAIN, "score", "threshold", "suppress_below")
PLAIN, UNSUPPRESSED_COMMAND = "--plain", "a command that gives every group's counts"
PLAIN_REMEDY = "leave out --plain, and use --result groups."

# In a reason, stands for all the features in use that are refused for it.
_FEATURES = "<features>"
_OTHER_TASKS = ("multiclass", "regression")
_NOT_STANDARDISED = "is not standardised, so control leaves it out"
_OF_BINS = "is computed from score bins, which suppress_below can't protect"

_REFUSED: dict[tuple[str, str], str] = {
    # Fields with each other.
    **{
        (f"task: {task}", field): f"{field} is for a yes-or-no decision, and the task is {task}. "
        "Remove it, and name the model's output as the prediction; or remove task."
        for task in _OTHER_TASKS
        for field in ("score", "threshold", "top", "positive", "predicted_positive")
    },
    **{
        ("suppress_below", f"several of {field}"): (
            f"suppress_below can't protect a list under {field}: subtracting one result from "
            "another would reveal the few rows between them. Give a single value."
        )
        for field in ("threshold", "top")
    },
    ("suppress_below", "models"): (
        "suppress_below can't protect models: subtracting one model's results from another's would "
        "reveal the few rows on which they differ. Audit one model, with score or prediction."
    ),
    ("suppress_below", "control"): "suppress_below can't protect control: its figures give away "
    "the counts in single strata. Give those columns as per, which protects each stratum.",
    # Fields with kinds of metric. The reason follows the metric's name.
    ("control", "metric that is no proportion or mean"): "is not a proportion or a mean, and "
    "control standardises only those",
    ("suppress_below", "metric that splits scores"): "splits a group's scores by label or bin, "
    "which suppress_below can't protect",
    ("task: regression", "metric of positive or negative rows"): "needs positive and negative "
    "rows, which a regression lacks",
    ("task: multiclass", "metric that mixes classes"): "mixes figures of one class with those of "
    "all classes together",
    # Fields with result tables. The reason follows the table's name.
    ("control", "table calibration"): _NOT_STANDARDISED,
    ("control", "table by_score"): _NOT_STANDARDISED,
    ("control", "table tradeoffs"): _NOT_STANDARDISED,
    ("suppress_below", "table calibration"): _OF_BINS,
    ("suppress_below", "table by_score"): _OF_BINS,
    ("task: regression", "table tradeoffs"): "compares error rates, which a regression lacks",
    **{
        (f"task: {task}", f"table {table}"): f"needs a yes-or-no decision, and the task is {task}"
        for task in _OTHER_TASKS
        for table in ("impact", "frontier")
    },
    **{
        (f"task: {task}", "table confusion"): (
            "needs task: multiclass. For two classes, the groups table has tp, fp, tn and fn"
        )
        for task in ("binary", "regression")
    },
    # Fields with ways of running.
    **{
        (field, PLAIN): "--plain reads clean 0/1 or boolean columns as they are, so it can't "
        f"apply {_FEATURES}. Do that in a query, or {PLAIN_REMEDY}"
        for field in _NOT_PLAIN
    },
    **{
        (f"task: {task}", PLAIN): f"--plain is for a yes-or-no decision. For {task}, {PLAIN_REMEDY}"
        for task in _OTHER_TASKS
    },
    ("suppress_below", UNSUPPRESSED_COMMAND): "suppress_below is for audit, report and check, and "
    "for materialize with --publish.",
}


def features(spec: Fields) -> frozenset[str]:
    values = {field: getattr(spec, field) for field in _FIELDS}
    # A threshold of 0 is falsy, but counts as given.
    given = [field for field, value in values.items() if value or isinstance(value, float)]
    lists = [f for f in ("threshold", "top") if isinstance(values[f], tuple) and values[f][1:]]
    return frozenset([f"task: {spec.task}", *given, *(f"several of {field}" for field in lists)])


def refusals(used: Set[str]) -> Iterator[str]:
    """Why these features can't be combined with each other."""
    return (reason for pair, reason in _REFUSED.items() if used >= set(pair))


def refusal(used: Set[str], *others: str) -> str | None:
    """Why one of the other features can't be added to those in use."""
    found = {a: reason for (a, b), reason in _REFUSED.items() if a in used and b in others}
    reason = next(iter(found.values()), None)
    return reason and reason.replace(_FEATURES, " or ".join(a for a in found if found[a] == reason))


def kinds_of(metric: Metric) -> list[str]:
    """The features that a metric brings."""
    counts = map(formula.COUNTS.get, formula.names(metric.tree) if metric.tree else ())
    tests = {
        "metric that is no proportion or mean": not (metric.is_proportion or metric.is_mean),
        "metric that splits scores": _splits_scores(metric),
        "metric of positive or negative rows": metric.among != "all"
        or any(count and count.tells_classes_apart for count in counts),
        "metric that mixes classes": not (metric.of_each_class or metric.of_all_classes),
    }
    return [kind for kind, holds in tests.items() if holds]


def _splits_scores(metric: Metric) -> bool:
    """Whether the metric reveals the scores in a part of a group, by label or by bin."""
    if metric.tree:
        return any(map(_splits_scores, metric.parts))
    return "score" in metric.needs and set(metric.terms) != {"all"}


def missing_for_metric(metric: Metric, inputs: Set[str], used: Set[str]) -> str | None:
    """Why these inputs and features can't give the metric, or None if they can."""
    if missing := sorted(metric.needs - inputs):
        return "needs a " + " and a ".join(missing)
    return refusal(used, *kinds_of(metric))
