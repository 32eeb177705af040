"""An axis is a column along which the audit repeats, or into which a group is split."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fairsql.metrics import DEFAULT_METRICS, tasks
from fairsql.spec import Spec, direction, models, resolve
from fairsql.sql import model_axis
from fairsql.sql.columns import (
    CLASS,
    COMMON,
    DIRECTION,
    MODEL,
    OF_CONFUSION,
    OF_TOP,
    SUPPRESSED,
    TOP,
    Column,
    check_columns,
)
from fairsql.values import TOTAL, slug, unused_name


@dataclass(frozen=True)
class Axis:
    # Its name in the SQL, and its column in the results.
    key: str
    column: Column
    # For an axis whose every slice holds all the rows: the values that the spec gives, in order.
    values: tuple[str | float, ...] = ()

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def usual(self) -> str | float:
        """The value that is shown where only one can be."""
        return TOTAL if self.column is CLASS else self.values[len(self.values) // 2]


def attribute_keys(spec: Spec) -> dict[str, str]:
    """The tally's column for each attribute of by, per and control."""
    names: dict[str, str] = {}
    # Sorted, so that names which clash get the same numbers however the spec orders them.
    for name in sorted(resolve.keyed_attributes(spec)):
        role = "per" if name in spec.per else "in" if name in spec.control else "by"
        names[name] = unused_name(f"{role}_{slug(name)}", names.values())
    return names


def slice_axes(spec: Spec) -> list[Axis]:
    """Every result table starts with these. Groups are compared only within a slice."""
    axes = [Axis("period", COMMON["period"])] if spec.period else []
    taken, keys = [*COMMON, *DEFAULT_METRICS, *spec.metrics, *spec.select], attribute_keys(spec)
    taken += DIRECTION if direction.is_directed(spec) else ()
    taken += (column.name for column in check_columns(spec))
    taken += [*spec.amounts, *tasks.USUAL[spec.task], *[MODEL.name] * bool(spec.models)]
    taken += [TOP.name, *OF_TOP] if resolve.tops(spec) else ()
    taken += [CLASS.name, *OF_CONFUSION] if spec.task == "multiclass" else ()
    taken += [SUPPRESSED.name] if spec.suppress_below else ()
    for name in spec.per:
        # Its own name, unless a result column has that.
        stem = f"{name}_slice" if name.casefold() in taken else name
        shown = unused_name(stem, [*taken, *(axis.column.name for axis in axes)])
        axes.append(Axis(keys[name], Column(shown, "text", f"The value of {name}.")))
    axes += [Axis(model_axis.KEY, MODEL, tuple(spec.models))] * bool(spec.models)
    return [*axes, *filter(None, [decision_axis(spec)])]


def decision_axis(spec: Spec) -> Axis | None:
    """The last axis, along which the same rows are taken for positive in different ways."""
    if spec.task == "multiclass":
        return Axis("class_name", CLASS, (TOTAL, *(spec.classes or ())))
    if models.listed_field(spec) == "top":
        return Axis("top_size", TOP, resolve.tops(spec))
    if models.listed_field(spec) == "threshold":
        return Axis("threshold", COMMON["threshold"], resolve.thresholds(spec))
    return None


def cut_axis(spec: Spec) -> Axis | None:
    """That axis, if it only moves the cut, and so changes nothing but what needs a prediction."""
    return decision_axis(spec) if spec.task == "binary" else None


def cuts_in(spec: Spec, slice_: Mapping[str, object]) -> tuple[models.Cut, ...]:
    """The values that the cut axis has in this slice's model, which may be only None."""
    model = models.named(spec)[str(slice_[MODEL.name])] if spec.models else spec
    return models.cuts(model) if models.cut_field(model) == models.listed_field(spec) else (None,)


def usual_cut(spec: Spec, slice_: Mapping[str, object]) -> models.Cut:
    cuts = cuts_in(spec, slice_)
    return cuts[len(cuts) // 2]


def slice_names(spec: Spec) -> list[str]:
    return [axis.column.name for axis in slice_axes(spec)]
