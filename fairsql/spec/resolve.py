"""What a spec's fields amount to: its groupings, metrics, criteria and cut points."""

from __future__ import annotations

from fractions import Fraction
from itertools import chain, combinations, islice

from fairsql import limits
from fairsql.metrics import DEFAULT_METRICS, METRICS, Metric, users_metric
from fairsql.metrics.criteria import CRITERIA, Criterion
from fairsql.spec.fields import Percentage
from fairsql.spec.parts import Attribute, OwnMetric
from fairsql.spec.schema import Fields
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
    for name, derived in keyed_attributes(spec).items():
        field = "per" if name in spec.per else "control" if name in spec.control else "by"
        if derived.column:
            named[derived.column] = f"attributes.{name}" if name in spec.attributes else field
    return named


def missing_words(spec: Fields) -> tuple[str, ...]:
    """The texts that mean missing, trimmed and in lower case."""
    own = (word for value in spec.missing or () for word in folded_spellings(value))
    return tuple(dict.fromkeys([*MISSING_WORDS, *own]))


def missing_numbers(spec: Fields) -> list[float]:
    """Codes such as -999, however a column spells them."""
    return sorted({x for value in spec.missing or () if (x := as_number(value)) is not None})


def thresholds(spec: Fields) -> tuple[float, ...]:
    if spec.threshold is None:
        return ()
    return spec.threshold if isinstance(spec.threshold, tuple) else (spec.threshold,)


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
    """Which of label, prediction and score the spec supplies."""
    given = {
        "label": spec.label,
        "prediction": spec.prediction or thresholds(spec),
        "score": spec.score,
    }
    return frozenset(role for role, present in given.items() if present)


def own_metric(spec: Fields, name: str) -> Metric:
    given = spec.metrics[name]
    formulas = {n: m.formula if isinstance(m, OwnMetric) else m for n, m in spec.metrics.items()}
    return users_metric(name, formulas, given.better if isinstance(given, OwnMetric) else None)


def declared_metrics(spec: Fields) -> dict[str, Metric]:
    """The built-in metrics and the user's, which take precedence."""
    return METRICS | {name: own_metric(spec, name) for name in spec.metrics}


def lacks(spec: Fields, metric: Metric) -> str | None:
    """Why the spec can't give this metric, or None if it can."""
    if missing := sorted(metric.needs - inputs(spec)):
        return "needs a " + " and a ".join(missing)
    if spec.control and not metric.is_proportion:
        return "is not a proportion, and control standardises proportions only"
    return None


def subjects(spec: Fields) -> set[str]:
    """The metrics and criteria that `select` or a check names."""
    return {*spec.select, *filter(None, (c.criterion or c.metric for c in spec.checks))}


def metrics_of(spec: Fields, subject: str) -> list[Metric]:
    """The metric of that name, and the metrics of the criterion of that name."""
    names = (subject, *(CRITERIA[subject].metrics if subject in CRITERIA else ()))
    return [metric for metric in declared_metrics(spec).values() if metric.name in names]


def asked_metrics(spec: Fields) -> list[Metric]:
    """Without `select`, these include some for which the spec may lack the inputs."""
    names = subjects(spec)
    names |= {name for subject in names & CRITERIA.keys() for name in CRITERIA[subject].metrics}
    if not spec.select:
        names |= {*DEFAULT_METRICS, *spec.metrics}
    return [metric for metric in declared_metrics(spec).values() if metric.name in names]


def metrics(spec: Fields) -> list[Metric]:
    return [metric for metric in asked_metrics(spec) if not lacks(spec, metric)]


def criteria(spec: Fields) -> list[Criterion]:
    named = subjects(spec) if spec.select else set(CRITERIA)
    return [
        criterion
        for criterion in CRITERIA.values()
        if (criterion.name in named or named.issuperset(criterion.metrics))
        and not any(lacks(spec, METRICS[name]) for name in criterion.metrics)
    ]
