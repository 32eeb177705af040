"""What can be wrong with a spec's checks, once all its other fields are known."""

from __future__ import annotations

from collections.abc import Iterator
from urllib.parse import unquote

from fairsql.metrics import Metric, Scale
from fairsql.spec import own_limits, resolve
from fairsql.spec.calendar import whole_periods
from fairsql.spec.checklist import judged_metrics, rules_of
from fairsql.spec.parts import Check
from fairsql.spec.schema import Fields

_TOLERANCES = {field for scale in Scale for field in scale.fields}


def omissions(spec: Fields) -> Iterator[str]:
    for number, check in enumerate(spec.checks, start=1):
        for problem in _of_check(spec, check, list(judged_metrics(spec, check))):
            yield f"checks[{number}]: {problem}"
    if spec.label_delay and not spec.period:
        yield (
            "label_delay needs periods, since it shifts checks and rescans by whole periods. "
            "Give --time and --period."
        )
    needs_labels = {
        "label_delay": spec.label_delay,
        "expect.min_labelled": spec.expect.min_labelled,
    }
    for field, given in needs_labels.items():
        if given is not None and not spec.label:
            yield f"{field} needs a label. Name its column with --label."


def _of_check(spec: Fields, check: Check, metrics: list[Metric]) -> Iterator[str]:
    for metric in metrics:
        if reason := resolve.missing_requirement(spec, metric):
            yield f"{metric.name} {reason}."
    applicable = [field for metric in metrics for field in metric.scale.fields]
    if any(metric.has_own_units or metric.ratios for metric in metrics):
        applicable += Scale.RATIO.fields
    if check.baseline:
        applicable = ["max_change", *(f for f in applicable if f == "max_difference")]
        yield from _of_baseline(spec, check, metrics)
    for field in sorted(check.model_fields_set & _TOLERANCES - set(applicable)):
        instead = f"Use {' or '.join(dict.fromkeys(applicable))}." if applicable else "Remove it."
        yield f"{field} does not apply to this check. {instead}"
    if not spec.period and (check.lag or check.window > 1 or check.periods == "all"):
        yield "lag, window and periods need --time and --period."
    if check.max_age and not spec.time:
        yield "max_age needs a time. Name its column with --time."
    audited = {frozenset(grouping): grouping for grouping in resolve.groupings(spec)}
    judged = [audited.get(frozenset(g), g) for g in check.by] or list(audited.values())
    for each in check.accept:
        if not (key := each.split(spec.per)[1]):
            continue
        parts = [part.partition("=") for part in key.split("&")]
        named = tuple(unquote(name) for name, sign, _ in parts if sign)
        if (check.by and named not in judged) or len(named) < len(parts):
            example = "&".join(f"{name}=VALUE" for name in next(iter(judged), ("sex",)))
            example += f", or a slice as {spec.per[0]}=VALUE" if spec.per else ""
            yield (
                f'accept: "{each.group}" is not a group_key of this check. Write it as {example}.'
            )


def _of_baseline(spec: Fields, check: Check, metrics: list[Metric]) -> Iterator[str]:
    assert check.baseline is not None
    if not spec.period:
        yield "baseline needs --time and --period."
    elif not whole_periods(check.baseline.since, check.baseline.until, spec.period):
        yield f"baseline holds no whole {spec.period}. Make its since earlier, or its until later."
    if check.max_change is not None:
        return
    units = {Scale.STANDARDIZED: "standard deviations"}
    for metric in metrics:
        if not own_limits.is_on_ratio(rules_of(spec, check), metric):
            scale = "value" if metric.scale is Scale.VALUE else "difference"
            yield (
                f"{metric.name} is judged on its {scale} here, so baseline needs max_change in "
                f"{units.get(metric.scale, 'those units')}, as in max_change: 0.02."
            )
            return
