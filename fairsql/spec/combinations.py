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
    *("period", "since", "until", "missing", "top", "amounts", "models", "pair"),
)
# Fields that are a feature whenever they are given, under their own names.
_FIELDS: tuple[str, ...] = (*_NOT_PLAIN, "score", "threshold", "suppress_below", "adjust", "unit")
_FIELDS += ("unknown", "min_share", "simultaneous", "adverse_only")
PLAIN, UNSUPPRESSED_COMMAND = "--plain", "a command that gives every group's counts"
WITHOUT_PASSES = "a command that makes no further pass over the rows"
STORING = "a command that stores the tally"
PLAIN_VERDICTS = "--plain with verdicts"
# What changes a verdict, and a plain query has no step for.
_NOT_OF_PLAIN_VERDICTS = (
    *("unit", "unknown", "min_share", "simultaneous", "adverse_only", "decide_by: estimate"),
    *("reference: best", "reference: highest", "reference: rest"),
)

# In a reason, stands for all the features in use that are refused for it.
_FEATURES = "<features>"
_OTHER_TASKS = ("multiclass", "regression")
_NOT_STANDARDISED = "is not standardised, so control leaves it out"
_OF_BINS = "is computed from score bins, which suppress_below can't protect"
_LISTED = ("flags", "probabilities")
_ONE_GROUP_EACH = "takes each row to be in one known group, which is not so with {}"
_OF_ONE_DECISION = (
    *(("models", "models"), ("top", "top")),
    ("several of threshold", "several thresholds"),
)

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
    **{
        (option, "models"): f"an amount's {option} can't be combined with models. Audit one model "
        "at a time, with score or prediction."
        for option in ("quantile", "log")
    },
    ("quantile", "top"): "an amount's quantile can't be combined with top. Give the lowest score "
    "that top takes as the threshold, or audit the quantile in a spec of its own.",
    ("quantile", "reference: rest"): "an amount's quantile can't be compared with everyone "
    "else's. Name a group as the reference, or leave reference out.",
    ("adjust", "control"): "adjust and control are two ways to allow for other columns. Keep one. "
    "adjust takes a column of categories too.",
    ("adjust", "suppress_below"): "suppress_below can't protect adjust: every adjusted figure "
    "rests on the hidden groups' rows too. Keep one.",
    ("adjust", "period"): "adjust fits one model to all the rows, so it can't be combined with "
    "period. Choose the days with since and until, or give a column of months or years as per.",
    ("adjust", "task: multiclass"): "adjust is for a yes-or-no decision or an amount, and the task "
    "is multiclass. Say which classes are positive with positive, and remove task.",
    **{
        (field, feature): f"{field} is for one decision, so it can't be combined with {what}. "
        "Give a prediction, or a score with one threshold."
        for field in ("adjust", "pair")
        for feature, what in _OF_ONE_DECISION
    },
    **{
        (field, f"reference: {rule}"): f"{field} needs one group to be the reference, and not "
        f"{rule}. Name one, as in --reference sex=Male, or leave reference out for the largest."
        for field in ("adjust", "pair")
        for rule in ("best", "highest", "rest")
    },
    **{
        (kind, feature): f"{feature} {_ONE_GROUP_EACH.format(kind)}. Leave it out, or leave that "
        "attribute out of by."
        for kind in _LISTED
        for feature in (
            *("suppress_below", "adjust", "pair", "quantile"),
            *("reference: best", "reference: highest"),
        )
    },
    **{
        ("probabilities", feature): f"probabilities gives the rates of one yes-or-no decision, so "
        f"it can't be combined with {what}. Audit that by other attributes, in a spec of its own."
        for feature, what in (
            *((field, field) for field in ("amounts", "models", "top", "control")),
            *((f"task: {task}", f"task: {task}") for task in _OTHER_TASKS),
        )
    },
    **{
        ("probabilities", feature): f"the intervals of probabilities can't allow for {what}. "
        f"{remedy}"
        for feature, what, remedy in (
            ("unit", "repeated people", "Keep one row for each person, and remove unit."),
            ("weight_type: sampling", "survey weights", "Audit the rows without their weights."),
        )
    },
    **{
        ("pair", field): f"pair compares a case with itself, which leaves {field} nothing to allow "
        "for. Keep one."
        for field in ("adjust", "control")
    },
    ("pair", "weight"): "pair counts each case once, so it can't be combined with weight. Give a "
    "row for each case and group.",
    ("pair", "unit"): "pair takes the cases to be independent, so it can't be combined with unit. "
    "If a person has several cases, give the person's column as pair.",
    ("pair", "suppress_below"): "suppress_below can't protect pair, which counts single cases. "
    "Keep one.",
    ("pair", "period"): "pair can't be combined with period, since a case's rows may fall in two "
    "periods. Choose the days with since and until, or give a column of test runs as per.",
    ("pair", "task: multiclass"): "pair is for a yes-or-no decision, a score or an amount, and the "
    "task is multiclass. Say which classes are positive with positive, and remove task.",
    **{
        ("pair", option): f"pair compares an amount's mean, so remove its {option}."
        for option in ("quantile", "log")
    },
    # Fields with kinds of metric. The reason follows the metric's name.
    ("control", "metric that is no proportion or mean"): "is not a proportion or a mean, and "
    "control standardises only those",
    ("probabilities", "metric that is no proportion"): "is not a proportion, and probabilities "
    "gives only those",
    ("suppress_below", "metric that splits scores"): "splits a group's scores by label or bin, "
    "which suppress_below can't protect",
    ("suppress_below", "metric that is a quantile"): "is one person's value, which suppress_below "
    "can't protect",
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
    **{(kind, "table impact"): _ONE_GROUP_EACH.format(kind) for kind in _LISTED},
    **{
        ("probabilities", f"table {table}"): _ONE_GROUP_EACH.format("probabilities")
        for table in ("calibration", "tradeoffs", "frontier")
    },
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
    # Fields with ways of running. The reasons of --plain go on with what to do without it.
    **{
        (field, PLAIN): "--plain reads clean 0/1 or boolean columns as they are, so it can't "
        f"apply {_FEATURES}. Do that in a query, or"
        for field in _NOT_PLAIN
    },
    **{
        (feature, PLAIN_VERDICTS): f"the verdicts of --plain can't allow for {_FEATURES}. Take "
        "that out, or"
        for feature in _NOT_OF_PLAIN_VERDICTS
    },
    **{
        (f"task: {task}", PLAIN): f"--plain is for a yes-or-no decision. For {task},"
        for task in _OTHER_TASKS
    },
    ("adjust", WITHOUT_PASSES): "adjust fits its models in several passes over the rows, which "
    "only audit, report and check make, and not with --stored. Use one of those, or take adjust "
    "out of the spec.",
    ("pair", STORING): "pair is for audit, report, check and sql, and no stored tally keeps its "
    "cases. Use one of those without --stored, or take pair out of the spec.",
    ("suppress_below", UNSUPPRESSED_COMMAND): "suppress_below is for audit, report and check, and "
    "for materialize with --publish.",
}


def features(spec: Fields) -> frozenset[str]:
    values = {field: getattr(spec, field) for field in _FIELDS}
    # A threshold of 0 is falsy, but counts as given.
    given = [field for field, x in values.items() if x or (field == "threshold" and x is not None)]
    given.append(f"decide_by: {spec.decide_by}")
    lists = [f for f in ("threshold", "top") if isinstance(values[f], tuple) and values[f][1:]]
    given += [x for x in ("quantile", "log") if any(getattr(a, x) for a in spec.amounts.values())]
    given += [f"reference: {spec.reference}"] if isinstance(spec.reference, str) else []
    given += [f"weight_type: {spec.weight_type}"] if spec.weight_type else []
    audited = [spec.attributes[n] for grouping in spec.by for n in grouping if n in spec.attributes]
    given += [kind for kind in _LISTED if any(getattr(each, kind) for each in audited)]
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
        "metric that is no proportion": not metric.is_proportion,
        "metric that splits scores": _splits_scores(metric),
        "metric that is a quantile": bool(metric.quantile),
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
