"""What a spec's fields amount to: its groupings, metrics, criteria and cut points."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, combinations, islice

from fairsql import limits
from fairsql.metrics import Metric, formula, tasks, users_metric
from fairsql.metrics.criteria import Criterion
from fairsql.spec import models
from fairsql.spec.fields import Percentage
from fairsql.spec.parts import Attribute, OwnMetric
from fairsql.spec.schema import Fields
from fairsql.spec.suppression import splits_scores
from fairsql.values import MISSING_WORDS, as_number, folded_spellings


def attribute_names(spec: Fields) -> list[str]:
    """The attributes that `by` uses, alone or in an intersection."""
    return list(dict.fromkeys(chain.from_iterable(spec.by)))


def named_references(spec: Fields) -> dict[str, str]:
    return spec.reference if isinstance(spec.reference, dict) else {}


def attribute(spec: Fields, name: str) -> Attribute:
    return spec.attributes.get(name) or Attribute(column=name)


def groupings(spec: Fields) -> list[tuple[str, ...]]:
    """Each attribute and intersection once. Stops just past the limit, which may be far off."""
    names = attribute_names(spec)
    sizes = range(1, spec.intersections + 1) if spec.intersections > 1 else ()
    added = chain.from_iterable(combinations(names, size) for size in sizes)
    distinct: dict[frozenset[str], tuple[str, ...]] = {}
    for grouping in chain(spec.by, islice(added, limits.MAX_GROUPINGS + 1)):
        distinct.setdefault(frozenset(grouping), grouping)
    return list(distinct.values())


def grouping_name(grouping: tuple[str, ...]) -> str:
    return " & ".join(grouping)


def coarsest_groupings(spec: Fields) -> list[str]:
    """The fewest and widest in which every attribute shows, by name."""
    found: list[tuple[str, ...]] = []
    for grouping in sorted(groupings(spec), key=len):
        if not set(grouping) <= set(chain.from_iterable(found)):
            found.append(grouping)
    return list(map(grouping_name, found))


def keyed_attributes(spec: Fields) -> dict[str, Attribute]:
    """Everything that the scan groups by, apart from time and outcomes."""
    names = [*attribute_names(spec), *spec.per, *spec.control]
    return {name: attribute(spec, name) for name in names}


def source_columns(spec: Fields) -> dict[str, str]:
    """Each column that the spec names, with the field that names it."""
    roles = ("label", "prediction", "score", "weight", "unit", "time")
    named = {getattr(spec, role): role for role in roles if getattr(spec, role)}
    for name, model in models.named(spec).items():
        own = ((role, getattr(model, role)) for role in ("prediction", "score"))
        named = {column: f"models.{name}.{role}" for role, column in own if column} | named
    for name, derived in keyed_attributes(spec).items():
        field = "per" if name in spec.per else "control" if name in spec.control else "by"
        if derived.column:
            named[derived.column] = f"attributes.{name}" if name in spec.attributes else field
    return {column: f"amounts.{name}" for name, column in amount_columns(spec).items()} | named


def amount_columns(spec: Fields) -> dict[str, str]:
    """The column of each amount that is no expression."""
    return {name: each.column or name for name, each in spec.amounts.items() if not each.sql}


def class_columns(spec: Fields) -> dict[str, str]:
    """By their names in the scan: the label's and predictions' columns, if it groups by them."""
    return {} if spec.task == "regression" else _outcome_columns(spec)


def continuous_columns(spec: Fields) -> dict[str, str]:
    """The same, where it sums them."""
    return _outcome_columns(spec) if spec.task == "regression" else {}


def _outcome_columns(spec: Fields) -> dict[str, str]:
    return ({"label": spec.label} if spec.label else {}) | models.columns(spec, "prediction")


def roles(columns: Iterable[str]) -> list[str]:
    """What those are called in the tally, where every model's prediction is in one column."""
    return list(dict.fromkeys(key.partition("_")[0] for key in columns))


def class_roles(spec: Fields) -> list[str]:
    return roles(class_columns(spec))


def continuous_roles(spec: Fields) -> list[str]:
    return roles(continuous_columns(spec))


def number_columns(spec: Fields) -> list[str]:
    """Every column that is read as a number."""
    banded = (each.column for each in keyed_attributes(spec).values() if each.edges)
    scores = models.columns(spec, "score").values()
    summed = [*amount_columns(spec).values(), *continuous_columns(spec).values()]
    return list(filter(None, [*scores, spec.weight, *banded, *summed]))


def named_values(spec: Fields, role: str) -> tuple[str, ...] | None:
    """The values that the spec names for the label or the prediction."""
    own = spec.predicted_positive if role == "prediction" else None
    return spec.classes or own or spec.positive


def missing_words(spec: Fields) -> tuple[str, ...]:
    """The texts that mean missing, trimmed and in lower case."""
    own = (word for value in spec.missing or () for word in folded_spellings(value))
    return tuple(dict.fromkeys([*MISSING_WORDS, *own]))


def missing_numbers(spec: Fields) -> list[float]:
    """Codes such as -999, however a column spells them."""
    return sorted({x for value in spec.missing or () if (x := as_number(value)) is not None})


def thresholds(spec: Fields) -> tuple[float, ...]:
    """Those of every model, the lowest first."""
    return tuple(sorted({cut for model in models.every(spec) for cut in models.thresholds(model)}))


def tops(spec: Fields) -> tuple[str, ...]:
    """Those of every model, as in 3% or 500, the smallest first."""
    found = {top for model in models.every(spec) for top in models.tops(model)}
    return tuple(sorted(found, key=lambda top: float(top.removesuffix("%"))))


def percentages(spec: Fields) -> list[float]:
    """The thresholds that were written with %."""
    return [cut for cut in thresholds(spec) if isinstance(cut, Percentage)]


def score_range(spec: Fields) -> tuple[float, float]:
    return spec.score_range or (0.0, 1.0)


def has_default_bins(spec: Fields) -> bool:
    return bool(spec.bins == Fields.model_fields["bins"].default)


def bin_edges(spec: Fields) -> list[float]:
    """The edges from the lowest score to the highest."""
    low, high = score_range(spec)
    if isinstance(spec.bins, tuple):
        return sorted({low, *spec.bins, high})
    # In floats, 3 * 0.1 lies above 0.3, which would put a score of 0.3 in the bin below.
    start, end = Fraction(repr(low)), Fraction(repr(high))
    return sorted({float(start + (end - start) * i / spec.bins) for i in range(spec.bins + 1)})


def inputs(spec: Fields) -> frozenset[str]:
    """Which of label, prediction and score the spec supplies, for any of its models."""
    return frozenset(["label"] * bool(spec.label)).union(*map(models.inputs, models.every(spec)))


def has_score(spec: Fields) -> bool:
    return "score" in inputs(spec)


def has_subject(spec: Fields) -> bool:
    """Whether there is anything to audit."""
    return bool(spec.prediction or spec.score or spec.amounts or spec.models)


def own_metric(spec: Fields, name: str) -> Metric:
    given = spec.metrics[name]
    formulas = {n: m.formula if isinstance(m, OwnMetric) else m for n, m in spec.metrics.items()}
    better = given.better if isinstance(given, OwnMetric) else None
    return users_metric(name, formulas, built_in_metrics(spec) | _amounts(spec), better)


def built_in_metrics(spec: Fields) -> dict[str, Metric]:
    return tasks.metrics_of_task(spec.task, is_ordered=bool(spec.classes))


def _amounts(spec: Fields) -> dict[str, Metric]:
    return {
        name: tasks.amount(
            name, " ".join((a.sql or a.column or name).split()), a.among, a.better, a.max_difference
        )
        for name, a in spec.amounts.items()
    }


def own_names(spec: Fields) -> list[str]:
    """The metrics that the user has named."""
    return [*spec.amounts, *spec.metrics]


def declared_metrics(spec: Fields) -> dict[str, Metric]:
    """The task's metrics and the user's, which take precedence."""
    own = {name: own_metric(spec, name) for name in spec.metrics}
    return built_in_metrics(spec) | _amounts(spec) | own


def declared_criteria(spec: Fields) -> dict[str, Criterion]:
    return tasks.criteria_of_task(spec.task)


def lacks(spec: Fields, metric: Metric) -> str | None:
    """Why the spec can't give this metric, or None if it can."""
    if missing := sorted(metric.needs - inputs(spec)):
        return "needs a " + " and a ".join(missing)
    if spec.control and not (metric.is_proportion or metric.is_mean):
        return "is not a proportion or a mean, and control standardises only those"
    if spec.suppress_below and splits_scores(metric):
        return "splits a group's scores by label or bin, which suppress_below can't protect"
    counts = (
        (formula.COUNTS.get(name) for name in formula.names(metric.tree)) if metric.tree else ()
    )
    is_of_classes = metric.among != "all" or any(c and c.tells_classes_apart for c in counts)
    if spec.task == "regression" and is_of_classes:
        return "needs positive and negative rows, which a regression lacks"
    if spec.task == "multiclass" and not (metric.of_each_class or metric.of_all_classes):
        return "mixes figures of one class with those of all classes together"
    return None


def subjects(spec: Fields) -> set[str]:
    """The metrics and criteria that `select` or a check names."""
    return {*spec.select, *filter(None, (c.criterion or c.metric for c in spec.checks))}


def metrics_of(spec: Fields, subject: str) -> list[Metric]:
    """The metric of that name, and the metrics of the criterion of that name."""
    criterion = declared_criteria(spec).get(subject)
    names = (subject, *(criterion.metrics if criterion else ()))
    return [metric for metric in declared_metrics(spec).values() if metric.name in names]


def selected_names(spec: Fields) -> list[str]:
    """The metrics that `select` names or brings, in its order."""
    return [metric.name for subject in spec.select for metric in metrics_of(spec, subject)]


def asked_metrics(spec: Fields) -> list[Metric]:
    """Without `select`, these include some for which the spec may lack the inputs."""
    names = _named_metrics(spec)
    if not spec.select:
        names |= {*(tasks.USUAL[spec.task] if inputs(spec) else ()), *own_names(spec)}
    return [metric for metric in declared_metrics(spec).values() if metric.name in names]


def _named_metrics(spec: Fields) -> set[str]:
    names, known = subjects(spec), declared_criteria(spec)
    return names | {name for subject in names & known.keys() for name in known[subject].metrics}


def metrics(spec: Fields) -> list[Metric]:
    found = [metric for metric in asked_metrics(spec) if not lacks(spec, metric)]
    # A spec with control must keep its results, so it has a mean score only if it names one.
    return [m for m in found if not (spec.control and m.terms) or m.name in _named_metrics(spec)]


def metrics_of_model(spec: Fields, name: str) -> list[Metric]:
    given = {"label", *models.inputs(models.named(spec)[name])}
    return [metric for metric in metrics(spec) if metric.needs <= given]


def criteria(spec: Fields) -> list[Criterion]:
    known, computed = declared_criteria(spec), {metric.name for metric in metrics(spec)}
    named = subjects(spec) if spec.select else set(known)
    return [
        criterion
        for criterion in known.values()
        if (criterion.name in named or named.issuperset(criterion.metrics))
        and computed.issuperset(criterion.metrics)
    ]
