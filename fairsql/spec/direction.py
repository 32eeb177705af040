"""Which side of each metric is bad for a group, and which group that makes the reference."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fairsql.metrics import Higher, Metric, Scale
from fairsql.spec import resolve
from fairsql.spec.parts import OwnMetric
from fairsql.spec.schema import Fields

ASK = (
    "Say which prediction is good for the person: --favourable positive, or --favourable negative."
)


def is_directed(spec: Fields) -> bool:
    """Whether the results tell adverse gaps from favourable ones."""
    own = (metric.better for metric in spec.metrics.values() if isinstance(metric, OwnMetric))
    of_amounts = (amount.better for amount in spec.amounts.values())
    return bool(spec.favourable or any(own) or any(of_amounts) or spec.task != "binary")


def harm(spec: Fields, metric: Metric) -> int:
    """1 if a higher value is adverse, -1 if a lower one is, and 0 if that is not known."""
    if metric.higher is None or not is_directed(spec):
        return 0
    if not metric.higher.leans:
        return 1 if metric.higher is Higher.IS_WORSE else -1
    if spec.favourable is None or spec.task != "binary":
        return 0
    is_toward_good = (metric.higher is Higher.LEANS_POSITIVE) == (spec.favourable == "positive")
    return -1 if is_toward_good else 1


def lacks_favourable(spec: Fields) -> bool:
    """Whether `favourable` would give some metric a side."""
    return _would_gain_a_side(spec, resolve.metrics(spec))


def _would_gain_a_side(spec: Fields, metrics: Iterable[Metric]) -> bool:
    return spec.task == "binary" and any(m.higher and not harm(spec, m) for m in metrics)


def _wanted(spec: Fields) -> str:
    if "prediction" in resolve.inputs(spec) or not spec.amounts:
        return f"favourable. {ASK}"
    return f"better. {ask_better(next(iter(spec.amounts)))}"


def ask_better(amount: str) -> str:
    return f"Say which is good for the person: amounts: {{{amount}: {{better: higher}}}}, or lower."


def reference_end(spec: Fields, metric: Metric) -> int:
    """1 if the reference is the metric's highest group, -1 if its lowest, and otherwise 0."""
    if spec.reference == "best":
        return -harm(spec, metric)
    # Calibration is compared bin by bin, before any group's value is known.
    return int(spec.reference == "highest" and metric.scale is not Scale.VALUE)


def has_reference_by_metric(spec: Fields) -> bool:
    return spec.reference in ("best", "highest")


def gaps(spec: Fields) -> Iterator[str]:
    """What `reference: best` and `adverse_only` need, and lack."""
    if spec.reference == "best" and not is_directed(spec):
        yield f"reference: best needs {_wanted(spec)}"
    if spec.adverse_only:
        yield from _one_sided_gaps(spec, "", resolve.attribute_names(spec), ())
    for number, check in enumerate(spec.checks, start=1):
        if check.adverse_only:
            names = [name for grouping in check.by or spec.by for name in grouping]
            subject = check.criterion or check.metric or ""
            yield from _one_sided_gaps(spec, f"checks[{number}]: ", names, [subject])


def _one_sided_gaps(
    spec: Fields, place: str, attributes: Iterable[str], subjects: Iterable[str]
) -> Iterator[str]:
    metrics = [metric for subject in subjects for metric in resolve.metrics_of(spec, subject)]
    if not is_directed(spec) or _would_gain_a_side(spec, metrics):
        yield f"{place}adverse_only needs {_wanted(spec)}"
    named = resolve.named_references(spec)
    if spec.reference != "best" and (unnamed := [n for n in attributes if n not in named]):
        yield (
            f"{place}adverse_only needs a reference that is named or best, or the harmed group "
            f"may be the reference. Give --reference best, or name one for {unnamed[0]}, "
            f"as in reference: {{{unnamed[0]}: GROUP}}."
        )
