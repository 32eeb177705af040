"""Works out a spec's groupings, metrics and criteria from its fields, as validation needs them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, combinations, islice

from fairsql import limits
from fairsql.metrics import METRICS, Metric, amounts, tasks, users_metric
from fairsql.metrics.criteria import CRITERIA, Criterion
from fairsql.spec import own_limits
from fairsql.spec.combinations import features, missing_for_metric
from fairsql.spec.models import Models
from fairsql.spec.parts import OwnMetric
from fairsql.spec.schema import Fields


def attribute_names(spec: Fields) -> list[str]:
    """The attributes that `by` uses, alone or in an intersection."""
    return list(dict.fromkeys(chain.from_iterable(spec.by)))


def named_references(spec: Fields) -> dict[str, str]:
    return spec.reference if isinstance(spec.reference, dict) else {}


def groupings(spec: Fields) -> list[tuple[str, ...]]:
    """Each attribute and intersection once.

    The combinations may be very many, so they are generated only until the limit is exceeded.
    """
    names = attribute_names(spec)
    sizes = range(1, spec.intersections + 1) if spec.intersections > 1 else ()
    added = chain.from_iterable(combinations(names, size) for size in sizes)
    distinct: dict[frozenset[str], tuple[str, ...]] = {}
    for grouping in chain(spec.by, islice(added, limits.MAX_GROUPINGS + 1)):
        distinct.setdefault(frozenset(grouping), grouping)
    return list(distinct.values())


def grouping_name(grouping: tuple[str, ...]) -> str:
    return " & ".join(grouping)


def coarsest_groupings(every: Iterable[tuple[str, ...]]) -> list[str]:
    """The names of the simplest of these groupings that together use every attribute."""
    found: list[tuple[str, ...]] = []
    for grouping in sorted(every, key=len):
        if not set(grouping) <= set(chain.from_iterable(found)):
            found.append(grouping)
    return list(map(grouping_name, found))


def score_range(spec: Fields) -> tuple[float, float]:
    return spec.score_range or (0.0, 1.0)


def inputs(spec: Fields) -> frozenset[str]:
    """Which of label, prediction and score the spec supplies, for any of its models."""
    return Models.of(spec).inputs | ({"label"} if spec.label else set())


def has_subject(spec: Fields) -> bool:
    """Whether there is anything to audit."""
    return bool(spec.prediction or spec.score or spec.amounts or spec.models)


def own_metric(spec: Fields, name: str) -> Metric:
    given = spec.metrics[name]
    formulas = {n: m.formula if isinstance(m, OwnMetric) else m for n, m in spec.metrics.items()}
    better = given.better if isinstance(given, OwnMetric) else None
    return users_metric(name, formulas, built_in_metrics(spec) | _amounts(spec), better)


def built_in_metrics(spec: Fields) -> dict[str, Metric]:
    if spec.task == "multiclass":
        return tasks.of_classes(is_ordered=bool(spec.classes))
    if spec.task == "regression":
        return {name: own_limits.under_spec(m, spec) for name, m in tasks.OF_REGRESSION.items()}
    return dict(METRICS)


def _amounts(spec: Fields) -> dict[str, Metric]:
    found = {}
    for name, own in spec.amounts.items():
        of = " ".join((own.sql or own.column or name).split())
        metric = amounts.mean(name, of, own.among, own.better)
        if own.quantile:
            metric = amounts.as_quantile(metric, own.column or name, own.quantile)
        elif own.log:
            metric = amounts.as_geometric_mean(metric, own.column or name)
        found[name] = own_limits.limited(metric, own)
    return found


def own_names(spec: Fields) -> list[str]:
    """The metrics that the user has named."""
    return [*spec.amounts, *spec.metrics]


def declared_metrics(spec: Fields) -> dict[str, Metric]:
    """The task's metrics and the user's, which take precedence."""
    own = {name: own_metric(spec, name) for name in spec.metrics}
    return built_in_metrics(spec) | _amounts(spec) | own


def declared_criteria(spec: Fields) -> dict[str, Criterion]:
    declared = tasks.CRITERIA_OF_REGRESSION if spec.task == "regression" else CRITERIA
    known = built_in_metrics(spec).keys()
    return {name: each for name, each in declared.items() if known >= set(each.metrics)}


def missing_requirement(spec: Fields, metric: Metric) -> str | None:
    """Why the spec can't give this metric, or None if it can."""
    return missing_for_metric(metric, inputs(spec), features(spec))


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
    """The metrics asked for. Without `select`, the spec may lack the inputs for some."""
    names = _named_metrics(spec)
    if not spec.select:
        built_in = built_in_metrics(spec).values() if inputs(spec) else ()
        names |= {*(metric.name for metric in built_in if metric.is_default), *own_names(spec)}
    return [metric for metric in declared_metrics(spec).values() if metric.name in names]


def _named_metrics(spec: Fields) -> set[str]:
    names, known = subjects(spec), declared_criteria(spec)
    return names | {name for subject in names & known.keys() for name in known[subject].metrics}


def metrics(spec: Fields) -> list[Metric]:
    given, used = inputs(spec), features(spec)
    return [m for m in asked_metrics(spec) if not missing_for_metric(m, given, used)]


def asked_criteria(spec: Fields) -> list[Criterion]:
    """The criteria asked for. Without `select`, the spec may lack the inputs for some."""
    known = declared_criteria(spec)
    named = subjects(spec) if spec.select else set(known)
    return [each for each in known.values() if each.name in named or named >= set(each.metrics)]


def metrics_of_model(spec: Fields, name: str) -> list[Metric]:
    given = {"label", *Models.of(spec).named[name].inputs}
    return [metric for metric in metrics(spec) if metric.needs <= given]
