"""Turns arrays that are given in place of columns' names into a frame, and names its columns."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from typing import Any

from fairsql.errors import DataError, SpecError
from fairsql.values import unused_name

_OF_ONE_COLUMN = ("label", "prediction", "score", "weight", "unit", "time")
# The fields that take several columns, each with the name for a column that has none.
_OF_SEVERAL = {"by": "group", "per": "slice", "control": "stratum", "amounts": "amount"}


def with_names(
    source: object, fields: dict[str, Any], *, has_source: bool
) -> tuple[object, dict[str, Any]]:
    """The source with a column for each array, and the fields with those columns' names.

    `has_source` says whether the spec names a source. Without any, a plain list holds values.
    """
    columns = _Columns(source, has_source=has_source)
    named = dict(fields)
    for field in _OF_ONE_COLUMN:
        if _is_array(fields.get(field), takes_lists=True):
            named[field] = columns.add(field, fields[field], field)
    if isinstance(models := fields.get("models"), Mapping):
        named["models"] = {name: columns.of_model(name, own) for name, own in models.items()}
    for field in (field for field in _OF_SEVERAL if field in fields):
        named[field] = columns.of_several(field, fields[field])
    return columns.source(), named


def _is_array(value: object, *, takes_lists: bool) -> bool:
    if isinstance(value, list | tuple):
        return takes_lists and bool(value)
    return hasattr(value, "__array__") and isinstance(value, Sized)


def _is_table(value: object) -> bool:
    """Judged by its type, since to ask a DuckDB relation for its shape is to scan it."""
    kind = type(value)
    libraries = {each.__module__.partition(".")[0] for each in kind.__mro__}
    is_frame = hasattr(kind, "shape") and hasattr(kind, "columns")
    return is_frame and bool(libraries & {"pandas", "polars", "pyarrow"})


def _as_series(field: str, values: Any) -> Any:
    import numpy as np
    import pandas as pd

    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "to_pandas"):
        values = values.to_pandas(integer_object_nulls=True)
    is_plain = isinstance(values, list | tuple)
    cells = np.array(values, object) if is_plain else np.asanyarray(values)
    if cells.ndim == 0 or cells.size != len(cells):
        hint = (
            " From predict_proba, give the positive class: scores[:, 1]."
            if field == "score"
            else ""
        )
        raise SpecError(
            f"{field} takes one value for each row, and has the shape {cells.shape}.{hint}"
        )
    if isinstance(values, pd.DataFrame):
        return values.iloc[:, 0]
    cells = cells.reshape(-1)
    # pd.array keeps whole numbers whole beside a None.
    return pd.Series(pd.array(cells.tolist()) if cells.dtype == object else cells)


class _Columns:
    """Collects the arrays, beside the columns of a source that is a frame."""

    def __init__(self, source: Any, *, has_source: bool) -> None:
        self._source, self._takes_lists = source, source is None and not has_source
        self._takes_arrays = self._takes_lists or _is_table(source) or isinstance(source, Mapping)
        self._added: dict[str, Any] = {}
        # The first of each that was seen, with the field that it came from.
        self._length: tuple[str, int] | None = None
        self._index: tuple[str, Any] | None = None
        if _is_table(source):
            self._require_aligned("the source", source)
        elif isinstance(source, Mapping):
            self._source = None
            for name, values in source.items():
                if not _is_array(values, takes_lists=True):
                    raise SpecError(
                        "a dict as the source holds a list or an array for each column, "
                        f'and "{name}" is neither.'
                    )
                self._require_aligned(f'column "{name}"', values)
                self._added[str(name)] = _as_series(str(name), values)

    def _require_aligned(self, field: str, values: Any) -> None:
        first, length = self._length = self._length or (field, len(values))
        if len(values) != length:
            raise DataError(
                f"{field} has {len(values):,} rows, and {first} has {length:,}. "
                "Give the same rows in each."
            )
        if hasattr(values, "iloc"):
            first, index = self._index = self._index or (field, values.index)
            if not index.equals(values.index):
                raise DataError(
                    f"{field} and {first} have different indexes, so their rows may not match. "
                    "Align them with .loc or, if they are in the same order, give .to_numpy()."
                )

    def _own_names(self) -> list[str]:
        own = getattr(self._source, "column_names", None) or getattr(self._source, "columns", ())
        return [*map(str, own), *self._added]

    def add(self, field: str, values: Any, name: str, *, keeps_name: bool = False) -> str:
        if not self._takes_arrays:
            raise SpecError(
                f"{field} is an array, whose rows can't be matched with those of this source. "
                "Give a column's name, or leave out the source and give an array for every field."
            )
        self._require_aligned(field, values)
        series, own = _as_series(field, values), getattr(values, "name", None)
        name = own if own and isinstance(own, str) and not keeps_name else name
        if hasattr(self._source, "iloc") and series.equals(self._source.get(name)):
            return name
        name = unused_name(name, self._own_names())
        self._added[name] = series
        return name

    def of_model(self, name: object, model: object) -> object:
        if not isinstance(model, Mapping):
            return model
        return {
            role: self.add(role, value, f"{name}_{role}", keeps_name=True)
            if role in _OF_ONE_COLUMN and _is_array(value, takes_lists=True)
            else value
            for role, value in model.items()
        }

    def of_several(self, field: str, given: Any) -> object:
        """As in Fairlearn, the columns of a table in `by` are also compared in combination."""
        stem = _OF_SEVERAL[field]

        def is_array(value: object) -> bool:
            return _is_array(value, takes_lists=self._takes_lists)

        if _is_table(given):
            given = {name: given[name] for name in getattr(given, "column_names", given.columns)}
        elif getattr(given, "ndim", 1) == 2:
            given = {f"{stem}_{i}": values for i, values in enumerate(given.T, 1)}
        if isinstance(given, Mapping) and given and all(map(is_array, given.values())):
            names = [self.add(field, x, str(name), keeps_name=True) for name, x in given.items()]
            return [*names, names] if field == "by" and len(names) > 1 else names
        if isinstance(given, list | tuple) and any(_is_array(x, takes_lists=False) for x in given):
            return [self.add(field, x, stem) if is_array(x) else x for x in given]
        if self._takes_lists and isinstance(given, list) and all(map(is_array, given)) and given:
            # A list for each row, as Fairlearn takes it, or else a list for each column.
            is_by_row = self._length and len(given) == self._length[1]
            columns = zip(*given, strict=True) if is_by_row else given
            return self.of_several(field, {f"{stem}_{i}": x for i, x in enumerate(columns, 1)})
        # Beside a source, an array of some of its columns' names is a list of names.
        if is_array(given) and (self._takes_lists or not self._is_names(given)):
            return [self.add(field, given, stem)]
        return given

    def _is_names(self, given: Any) -> bool:
        is_text = all(isinstance(each, str) for each in given)
        return is_text and not (self._length and len(given) == self._length[1])

    def source(self) -> object:
        if not self._added:
            return self._source
        import pandas as pd

        own = self._source
        if own is None:
            return pd.DataFrame({name: x.reset_index(drop=True) for name, x in self._added.items()})
        rows = own.copy(deep=False) if hasattr(own, "iloc") else own.to_pandas()
        for name, series in self._added.items():
            rows[name] = series.array
        return rows
