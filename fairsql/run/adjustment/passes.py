"""Sends a model's later passes to the source, and makes sure that they read the same rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from fairsql.run.adjustment import refusals
from fairsql.run.adjustment.cells import Array, merged, symmetric
from fairsql.run.adjustment.first_sums import FirstSums
from fairsql.run.adjustment.model import PassSums, SliceModel
from fairsql.sources.database import Database
from fairsql.sql.core.rendering import render
from fairsql.sql.passes import later_pass
from fairsql.sql.passes.first_pass import PURPOSE, most_cells
from fairsql.sql.passes.later_pass import (
    CHECKSUM,
    LEFT_OUT,
    MATRICES,
    SQUARED_RESIDUALS,
    VECTORS,
    Coefficients,
)
from fairsql.sql.passes.model_rows import ModelRows


class LaterPasses:
    def __init__(self, model: ModelRows, database: Database, first: FirstSums) -> None:
        self._model, self._database, self._first = model, database, first
        # The cells of all the slices, in order.
        levels, self._n_rows, products = (
            np.concatenate([getattr(each, name) for each in first.slices])
            for name in ("levels", "n_rows", "products")
        )
        self._places = {tuple(each): i for i, each in enumerate(levels.tolist())}
        self._starts = np.searchsorted(levels[:, 0], range(len(first.slices)))
        squares, weights = np.diagonal(products, axis1=1, axis2=2)[:, 1:], products[:, 0, :1]
        self._scales = np.sqrt(squares.sum(axis=0) / (weights.sum() or 1))
        self._scales[self._scales == 0] = 1
        self._checksums = (products[:, 0, 1:] / self._scales).sum(axis=1)
        # No sum of a cell's numbers can exceed this, so it bounds their rounding too.
        self._largest = (np.sqrt(squares * weights) / self._scales).sum(axis=1)

    def run(
        self, models: Sequence[SliceModel], wanted: Iterable[str], *, by_bucket: bool
    ) -> list[PassSums]:
        """Each slice's sums, at the models' present coefficients."""
        model, factors, names = self._model, self._first.factors, [*wanted, CHECKSUM]
        given = _coefficients(models)
        select = later_pass.statement(
            model, factors, given, self._scales.tolist(), names, by_bucket=by_bucket
        )
        n_keys, n_columns = len(factors) + by_bucket, len(select.selects)
        # With many coefficients, laying the text out would take longer than the pass.
        text = render(select, model.plan.dialect, PURPOSE, laid_out=False)
        rows = self._database.fetch(text)
        if len(rows) > (most := most_cells(n_columns - n_keys)):
            refusals.too_many_cells(model.plan.question, most)
        found = np.array(rows, float).reshape(-1, n_columns)
        found = found[(found[:, : len(factors)] != LEFT_OUT).all(axis=1)]
        levels = found[:, : len(factors)].astype(int)
        places = np.array([self._places.get(tuple(each), -1) for each in levels.tolist()], int)
        self._require_same_rows(places, found[:, n_keys], found[:, -1])

        sums, start = {}, n_keys + 1
        for name in names:
            size = 1 + len((name == SQUARED_RESIDUALS and given.combinations) or model.numbers)
            width = size * (size + 1) // 2 if name in MATRICES else size if name in VECTORS else 1
            own, start = found[:, start : start + width], start + width
            sums[name] = symmetric(own, size) if name in MATRICES else own
        buckets = found[:, len(factors)] if by_bucket else np.zeros(len(found))
        every = PassSums(places - self._starts[levels[:, 0]], buckets, sums)
        return [every.where(levels[:, 0] == each.number) for each in self._first.slices]

    def _require_same_rows(self, places: Array, n_rows: Array, checksums: Array) -> None:
        if (places < 0).any():
            refusals.rows_changed()
        n_rows, checksums = (merged(x, places, len(self._places)) for x in (n_rows, checksums))
        has_moved = abs(checksums - self._checksums) > 1e-9 * self._largest + 1e-12
        if (n_rows != self._n_rows).any() or has_moved.any():
            refusals.rows_changed()


def _coefficients(models: Sequence[SliceModel]) -> Coefficients:
    of_levels: list[dict[tuple[int, int], float]] = [{} for _ in models[0].cells.names]
    for model in models:
        known = model.design.of_levels(model.coefficients)
        for factor, levels in enumerate(model.cells.levels.T):
            for level in np.unique(levels).tolist():
                of_levels[factor][model.cells.number, level] = known.get((factor, level), 0)
    slopes = np.array([model.coefficients[model.design.of_numbers] for model in models])
    ranges = np.array([model.reference_range for model in models]).transpose(1, 2, 0)
    are_passed = np.any([model.is_beyond_range().any(axis=0) for model in models], axis=0)
    lowest, highest = (
        {int(place): ends[place].tolist() for place in np.flatnonzero(passed)}
        for ends, passed in zip(ranges, are_passed, strict=True)
    )
    combinations = np.array([model.combinations for model in models]).transpose(1, 2, 0)
    return Coefficients(of_levels, slopes.T.tolist(), lowest, highest, combinations.tolist())
