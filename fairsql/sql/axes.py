"""An axis is a column along which the audit repeats, or into which a group is split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fairsql.metrics import DEFAULT_METRICS
from fairsql.spec import Spec, direction, resolve
from fairsql.sql.columns import COMMON, DIRECTION, Column, check_columns
from fairsql.sql.core import pipeline
from fairsql.sql.core.pipeline import Rows
from fairsql.values import slug, unused_name


@dataclass(frozen=True)
class Axis:
    # Its name in the SQL, and its column in the results.
    key: str
    column: Column
    # The values that the spec gives. Without any, they are those that the tally has.
    values: Sequence[str | float] = ()

    def listed(self) -> Rows:
        return pipeline.constants(f"{self.key}s", [{self.key: value} for value in self.values])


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
    for name in spec.per:
        # Its own name, unless a result column has that.
        stem = f"{name}_slice" if name.casefold() in taken else name
        shown = unused_name(stem, [*taken, *(axis.column.name for axis in axes)])
        axes.append(Axis(keys[name], Column(shown, "text", f"The value of {name}.")))
    if isinstance(spec.threshold, tuple):
        axes.append(Axis("threshold", COMMON["threshold"], spec.threshold))
    return axes


def slice_names(spec: Spec) -> list[str]:
    return [axis.column.name for axis in slice_axes(spec)]
