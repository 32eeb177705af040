"""The models of a spec: their columns, their cuts, and the first of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fairsql.spec.parts import Cut, Model
from fairsql.spec.schema import Fields


@dataclass(frozen=True)
class Models:
    """A spec without `models` has one model, which has no name."""

    # The score, prediction and cut that are given at the top level of the spec.
    shared: Model
    # Each of `models`, with the shared score and cut where it has none.
    named: Mapping[str, Model]

    @classmethod
    def of(cls, spec: Fields) -> Models:
        shared = Model.model_construct(**{f: getattr(spec, f) for f in Model.model_fields})
        own = spec.models.items()
        return cls(shared, {name: m.model_copy(update=inherited(spec, m)) for name, m in own})

    @property
    def every(self) -> list[Model]:
        return [*self.named.values()] or [self.shared]

    @property
    def first(self) -> Model:
        return self.every[0]

    @property
    def inputs(self) -> frozenset[str]:
        """Which of "prediction" and "score" at least one of the models gives."""
        return frozenset(role for model in self.every for role in model.inputs)

    def having(self, role: str) -> list[str]:
        """The names of the models that give this role, which is "score" or "prediction"."""
        return [name for name, model in self.named.items() if role in model.inputs]

    def columns(self, role: str) -> dict[str, str]:
        """The columns of the score or of the prediction, by their names in the scan."""
        own = (getattr(model, role) for model in self.every)
        return {self.key(role, i): column for i, column in enumerate(own, start=1) if column}

    def key(self, role: str, number: int) -> str:
        return f"{role}_{number}" if self.named else role

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The thresholds of every model, the lowest first."""
        return tuple(sorted({cut for model in self.every for cut in model.thresholds}))

    @property
    def tops(self) -> tuple[str, ...]:
        """The tops of every model, as in 3% or 500, the smallest first."""
        found = {top for model in self.every for top in model.tops}
        return tuple(sorted(found, key=lambda top: float(top.removesuffix("%"))))

    @property
    def listed_field(self) -> str | None:
        """`threshold` or `top`, if any model has a list of them."""
        given = ((f, getattr(model, f)) for model in self.every for f in ("top", "threshold"))
        return next((field for field, value in given if isinstance(value, tuple)), None)

    def listed_cuts(self, name: object = None) -> tuple[Cut, ...]:
        """This model's values in the results' column of cuts, or (None,) if it has none."""
        model = self.named[str(name)] if self.named else self.shared
        return model.cuts if model.cut_field == self.listed_field else (None,)

    def usual_cut(self, name: object = None) -> Cut:
        """The model's middle cut, which is shown where there is room for only one."""
        cuts = self.listed_cuts(name)
        return cuts[len(cuts) // 2]

    @property
    def are_paired_by_cut(self) -> bool:
        """Whether models are compared cut by cut, as they are if the first has several."""
        return len(self.first.cuts) > 1

    @property
    def n_choices(self) -> int:
        """The number of pairs of a model and a cut, among models that make decisions."""
        return sum(len(model.cuts) for model in self.every if "prediction" in model.inputs)


def inherited(spec: Fields, model: Model) -> dict[str, object]:
    """The fields that a model takes from the spec."""
    fields = [] if model.score or (model.prediction and not model.cut_field) else ["score"]
    fields += [] if model.prediction or model.cut_field else ["threshold", "top"]
    return {field: getattr(spec, field) for field in fields if getattr(spec, field) is not None}
