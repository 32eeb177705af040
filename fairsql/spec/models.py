"""The models of a spec: their columns, their cuts, and the first of them."""

from __future__ import annotations

from fairsql.spec.parts import Model
from fairsql.spec.schema import Fields

# A spec without `models` has the fields of one itself.
AnyModel = Model | Fields
# A threshold, a top as in 3% or 500, or None for a model without either.
Cut = float | str | None


def named(spec: Fields) -> dict[str, Model]:
    """Each of `models`, with the spec's own score and cut where it has none."""
    return {name: own.model_copy(update=inherited(spec, own)) for name, own in spec.models.items()}


def inherited(spec: Fields, model: Model) -> dict[str, object]:
    fields = [] if model.score or (model.prediction and not cut_field(model)) else ["score"]
    fields += [] if model.prediction or cut_field(model) else ["threshold", "top"]
    return {field: getattr(spec, field) for field in fields if getattr(spec, field) is not None}


def every(spec: Fields) -> list[AnyModel]:
    return [*named(spec).values()] or [spec]


def first_name(spec: Fields) -> str:
    return next(iter(spec.models))


def having(spec: Fields, role: str) -> list[str]:
    """The names of those that give a score, or a prediction."""
    return [name for name, model in named(spec).items() if role in inputs(model)]


def inputs(model: AnyModel) -> set[str]:
    given = {"prediction": model.prediction or cut_field(model), "score": model.score}
    return {role for role, present in given.items() if present}


def columns(spec: Fields, role: str) -> dict[str, str]:
    """The columns of the score or of the prediction, by their names in the scan."""
    own = (getattr(model, role) for model in every(spec))
    return {key(spec, role, i): column for i, column in enumerate(own, start=1) if column}


def key(spec: Fields, role: str, number: int) -> str:
    return f"{role}_{number}" if spec.models else role


def cut_field(model: AnyModel) -> str | None:
    return "top" if model.top else None if model.threshold is None else "threshold"


def thresholds(model: AnyModel) -> tuple[float, ...]:
    if model.threshold is None:
        return ()
    return model.threshold if isinstance(model.threshold, tuple) else (model.threshold,)


def tops(model: AnyModel) -> tuple[str, ...]:
    if model.top is None:
        return ()
    return tuple(map(str, model.top if isinstance(model.top, tuple) else (model.top,)))


def cuts(model: AnyModel) -> tuple[Cut, ...]:
    return thresholds(model) or tops(model) or (None,)


def listed_field(spec: Fields) -> str | None:
    """`threshold` or `top`, if any model has a list of them."""
    given = (
        (field, getattr(model, field)) for model in every(spec) for field in ("top", "threshold")
    )
    return next((field for field, value in given if isinstance(value, tuple)), None)


def is_paired_by_cut(spec: Fields) -> bool:
    """Whether the first model has several cuts, so that each is held against the same one."""
    return len(cuts(every(spec)[0])) > 1


def n_choices(spec: Fields) -> int:
    """The ways of deciding that the spec offers."""
    return sum(len(cuts(model)) for model in every(spec) if "prediction" in inputs(model))


def alone(spec: Fields, name: str) -> dict[str, object]:
    """The fields under which the spec is of this model alone."""
    own = (check for check in spec.checks if check.model in (None, name))
    checks = tuple(check.model_copy(update={"model": None}) for check in own)
    return {"models": {}, "utility": None, "checks": checks, **dict(named(spec)[name])}
