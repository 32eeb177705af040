"""Which side of each metric is bad for a group."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fairsql.metrics import Higher, Metric
from fairsql.spec import resolve
from fairsql.spec.parts import OwnMetric
from fairsql.spec.schema import Fields

ASK = (
    "Say which prediction is good for the person: --favourable positive, or --favourable negative."
)


@dataclass(frozen=True)
class Direction:
    """What is known of which values are good for a person."""

    # Which prediction is good for a person: "positive", "negative", or None if not known.
    favourable: str | None
    can_have_favourable: bool
    # Whether the results tell adverse gaps from favourable ones.
    is_known: bool

    @classmethod
    def of(cls, spec: Fields) -> Direction:
        own = (metric.better for metric in spec.metrics.values() if isinstance(metric, OwnMetric))
        of_amounts = (amount.better for amount in spec.amounts.values())
        is_binary = spec.task == "binary"
        is_known = bool(spec.favourable or any(own) or any(of_amounts) or not is_binary)
        return cls(spec.favourable if is_binary else None, is_binary, is_known)

    def harm(self, metric: Metric) -> int:
        """1 if a higher value is adverse, -1 if a lower one is, and 0 if that is not known."""
        if metric.higher is None or not self.is_known:
            return 0
        if not metric.higher.leans:
            return 1 if metric.higher is Higher.IS_WORSE else -1
        if self.favourable is None:
            return 0
        leans_positive = metric.higher is Higher.LEANS_POSITIVE
        return -1 if leans_positive == (self.favourable == "positive") else 1

    def needs_favourable(self, metrics: Iterable[Metric]) -> bool:
        """Whether `favourable` would tell which side of one of these metrics is adverse."""
        return self.can_have_favourable and any(m.higher and not self.harm(m) for m in metrics)


def _wanted(spec: Fields) -> str:
    if "prediction" in resolve.inputs(spec) or not spec.amounts:
        return f"favourable. {ASK}"
    return f"better. {ask_better(next(iter(spec.amounts)))}"


def ask_better(amount: str) -> str:
    return f"Say which is good for the person: amounts: {{{amount}: {{better: higher}}}}, or lower."


def omissions(spec: Fields) -> Iterator[str]:
    """Errors for whatever `reference: best` and `adverse_only` need and the spec lacks."""
    if spec.reference == "best" and not Direction.of(spec).is_known:
        yield f"reference: best needs {_wanted(spec)}"
    if spec.adverse_only:
        yield from _one_sided_omissions(spec, "", resolve.attribute_names(spec), ())
    for number, check in enumerate(spec.checks, start=1):
        if check.adverse_only:
            names = [name for grouping in check.by or spec.by for name in grouping]
            subject = check.criterion or check.metric or ""
            yield from _one_sided_omissions(spec, f"checks[{number}]: ", names, [subject])


def _one_sided_omissions(
    spec: Fields, place: str, attributes: Iterable[str], subjects: Iterable[str]
) -> Iterator[str]:
    metrics = [metric for subject in subjects for metric in resolve.metrics_of(spec, subject)]
    direction = Direction.of(spec)
    if not direction.is_known or direction.needs_favourable(metrics):
        yield f"{place}adverse_only needs {_wanted(spec)}"
    named = resolve.named_references(spec)
    if spec.reference != "best" and (unnamed := [n for n in attributes if n not in named]):
        yield (
            f"{place}adverse_only needs a reference that is named or best, or the harmed group "
            f"may be the reference. Give --reference best, or name one for {unnamed[0]}, "
            f"as in reference: {{{unnamed[0]}: GROUP}}."
        )
