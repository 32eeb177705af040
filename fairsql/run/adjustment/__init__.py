"""Fits the models of `adjust`: one for each metric, attribute and slice.

The rows stay in the source. Each pass returns sums by group and category, and the small matrices
that follow from them are solved here. docs/statistics.md has the method.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from fairsql.run.adjustment import covariates, notes
from fairsql.run.adjustment.first_sums import FirstSums
from fairsql.run.adjustment.gaps import gaps_of
from fairsql.run.adjustment.least_squares import LeastSquares
from fairsql.run.adjustment.logistic import Logistic
from fairsql.run.adjustment.model import SliceModel
from fairsql.run.adjustment.passes import LaterPasses
from fairsql.run.diagnose import Diagnosis
from fairsql.run.local_database import Record
from fairsql.run.locate import Located
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.sources.database import Database
from fairsql.sql.fits import Fits, GapKey
from fairsql.sql.passes.model_rows import ModelRows


def fitted(results: Results, database: Database, located: Located) -> tuple[Fits, list[Note]]:
    question, plan = results.question, replace(results.plan, dialect=database.dialect)
    read, spellings = covariates.classified(plan, database, located), _spellings(results)
    comparisons, models = results.records("disparities"), list[SliceModel]()
    for metric, attribute in product(question.adjusted_metrics, question.membership.groupings):
        raw = [r for r in comparisons if (r["metric"], r["attribute"]) == (metric.name, attribute)]
        values = [row["value"] for row in raw if row["verdict"] == "reference" and row["n"]]
        own = question.of_groupings([question.membership.groupings[attribute]])
        rows = ModelRows(
            *(plan.under(own.keyed_by(read.categories)), metric, located.source),
            *(read.numbers, read.source, spellings),
        )
        models += _fit(rows.measured_from(values[0]), database, raw) if values else []
    fits = Fits([each.name for each in read.numbers], read.categories)
    for model in models:
        for group_key, (gap, parts) in gaps_of(model).items():
            key = GapKey(model.cells.per_values, group_key, model.metric.name)
            fits.gaps[key], fits.parts[key] = gap, parts
    return fits, [*notes.on_models(question, models)]


def _fit(rows: ModelRows, database: Database, raw: Sequence[Record]) -> list[SliceModel]:
    """A model for each slice. The same passes improve them all."""
    first, kind = (
        FirstSums(rows, database, raw),
        LeastSquares if rows.metric.is_amount else Logistic,
    )
    models: list[SliceModel] = [kind(rows, cells) for cells in first.slices]
    passes = LaterPasses(rows, database, first)
    while improving := [model for model in models if model.needs_step]:
        sums = passes.run(models, improving[0].sums_for_step, by_bucket=False)
        for model in improving:
            model.step(sums[model.cells.number])
    if sound := [model for model in models if not model.failure]:
        sums = passes.run(models, sound[0].last_sums, by_bucket=bool(sound[0].sampling.unit))
        for model in sound:
            model.finish(sums[model.cells.number])
    return models


def _spellings(results: Results) -> dict[tuple[str, int], list[str]]:
    found = Diagnosis(results, results)
    return {
        (role, side): [*found.counts(role, found.where(role, side))]
        for role in results.question.class_roles
        for side in (0, 1)
    }
