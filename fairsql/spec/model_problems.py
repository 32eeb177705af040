"""What can be wrong with a spec's models, and with its utility."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import suggest
from fairsql.spec import choice, resolve
from fairsql.spec.models import Models, inherited
from fairsql.spec.parts import Check, Model
from fairsql.spec.schema import Fields


def conflicts(spec: Fields) -> Iterator[str]:
    names = [name.strip().casefold() for name in spec.models]
    for name, key in zip(spec.models, names, strict=True):
        if not key or names.count(key) > 1:
            yield (
                f'models: "{name}" is blank, or differs from another name only in case or spaces. '
                "Rename it."
            )
    if not spec.models:
        return
    used = {field for own in spec.models.values() for field in inherited(spec, own)}
    for field in Model.model_fields:
        if getattr(spec, field) is not None and field not in used:
            yield (
                f"{field} is set outside models, but no model uses it, since each has its own "
                "settings. Move it into a model, as in models: "
                f"{{{next(iter(spec.models))}: {{{field}: ...}}}}, or remove it."
            )
    every = Models.of(spec).every
    if all(any(isinstance(getattr(m, f), tuple) for m in every) for f in ("threshold", "top")):
        yield "models: one has a list of thresholds and another of tops. Use one kind for both."
    if len({top.endswith("%") for top in Models.of(spec).tops}) > 1:
        yield "models: some tops are shares and others are counts. Use one kind for all."


def omissions(spec: Fields) -> Iterator[str]:
    for name, model in Models.of(spec).named.items():
        if spec.task != "binary" and (model.score or not model.prediction):
            yield (
                f"models.{name}: the task is {spec.task}, so give the model's column as "
                "prediction, not as score."
            )
        elif not (model.score or model.prediction):
            yield f"models.{name}: name its column, as score or as prediction."
        elif resolve.metrics(spec) and not resolve.metrics_of_model(spec, name):
            yield (
                f"models.{name}: none of the selected metrics applies to this model. Select one "
                "that does."
            )
    for number, check in enumerate(spec.checks, start=1):
        yield from (f"checks[{number}]: {problem}" for problem in _of_check(spec, check))
    if spec.utility and (problem := choice.unfit_utility(spec)):
        yield f"utility: {problem}"


def _of_check(spec: Fields, check: Check) -> Iterator[str]:
    if check.model and check.model not in spec.models:
        hint = suggest(check.model, spec.models) if spec.models else "The spec has no models."
        yield f'unknown model "{check.model}". {hint}'
        return
    judged = resolve.metrics_of(spec, check.criterion or check.metric or "")
    for name in [check.model] if check.model else spec.models:
        own = {metric.name for metric in resolve.metrics_of_model(spec, name)}
        # A model that can't give the metric would always be undefined, and the check would pass
        # without judging it.
        if absent := [
            m.name for m in judged if m.name not in own and not resolve.missing_requirement(spec, m)
        ]:
            yield (
                f"{absent[0]} needs a score or a decision that the model {name} lacks. Name the "
                "model to judge in the check's model field."
            )
