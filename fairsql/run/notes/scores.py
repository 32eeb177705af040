"""Notes on a model's scores and decisions as a whole."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import NormalDist

from fairsql.run.local_database import Record
from fairsql.run.note import Note
from fairsql.run.notes.phrases import in_slices
from fairsql.run.results import Results
from fairsql.sql.core.expressions import sql
from fairsql.sql.tally.roll_up import merges
from fairsql.values import TOTAL, number_text

_ENOUGH_OF_EACH_CLASS, _BINS_OFFERED = 100, 20


def notes(results: Results) -> Iterator[Note]:
    yield from _coarse_bins(results)
    yield from inversion(results)


def _coarse_bins(results: Results) -> Iterator[Note]:
    coarse = [] if results.has_unscaled_scores else results.facts("has_coarse_bins")
    if not any(coarse):
        return
    scale, where = results.question.scale, in_slices(sum(coarse), len(coarse))
    scored = sql("attribute = '(all)' AND score_cell IS NOT NULL")
    cells = results.summary(merges(results.plan), "score_cell", where=scored)
    for cell in cells if results.plan.layout.is_stored else ():
        # A stored tally does not keep the lowest and highest scores, so the cell's ends stand in.
        cell["score_min"], cell["score_max"] = results.plan.layout.cells.ends(cell["score_cell"])
    size = "weight" if results.question.sampling.weight else "n_rows"
    whole, (low, high) = sum(cell[size] for cell in cells), scale.range
    edges = {e for e in scale.edges if cells[0]["score_min"] < e < cells[-1]["score_max"]}
    for cell in cells:
        n_bins = round(_BINS_OFFERED * cell[size] / whole)
        edges.update(_quantiles(cell, cell[size], results.plan.layout.origin, n_bins))
    listed = ",".join(number_text(edge) for edge in sorted({low, *edges, high}))
    yield Note(
        f"over a third of the pairs that AUC ranks share a bin at an end of the scale{where}, so "
        f"it is {'undefined' if scale.has_default_bins else 'less exact'}, and calibration "
        "is coarse.",
        f"These bins suit the scores better: --bins {listed}",
    )


def _quantiles(cell: Record, n: float, origin: float, n_bins: int) -> Iterator[float]:
    """Edges that split a score cell into `n_bins` bins of about equal size.

    A score's distance from the end of the cell that is nearer the mean is taken to be lognormal.
    """
    low, high, mean = cell["score_min"], cell["score_max"], cell["score_sum"] / n
    variance = cell["score_squares"] / n - (mean - origin) ** 2
    end = low if mean - low < high - mean else high
    if variance <= 0 or not low < mean < high:
        return
    log_variance = math.log1p(variance / (mean - end) ** 2)
    logs = NormalDist(-log_variance / 2, math.sqrt(log_variance))
    for i in range(1, n_bins):
        distance = (mean - end) * math.exp(logs.inv_cdf(i / n_bins))
        edge = round(end + distance, 1 - math.floor(math.log10(abs(distance))))
        if low < edge < high:
            yield edge


def inversion(results: Results) -> Iterator[Note]:
    """A note if the model is far worse than chance, which usually means a swapped class."""
    question = results.question
    if not (question.outcomes.label and question.task.has_one_positive_class):
        return
    # With many slices, deriving every group's rows for the sake of one total would cost far more.
    groups = (results.totals if results.plan.tally_slices else results).records("groups")
    totals = [row for row in groups if row["attribute"] == TOTAL]
    largest = max(row["n"] for row in totals)
    totals = [row for row in totals if row["n"] == largest]
    row = totals[len(totals) // 2]
    share = row["n_positive"] / (largest - row["n_missing_label"] or 1)
    if largest * min(share, 1 - share) < _ENOUGH_OF_EACH_CLASS:
        return
    tp, fp, tn, fn = (row[count] or 0 for count in ("tp", "fp", "tn", "fn"))
    if row.get("auc") is not None and row["auc"] < 0.4:
        score = question.score
        sign = f'higher values of "{score}" go with negative labels (AUC {row["auc"]:.2f})'
    elif tp + fn and fp + tn and (tpr := tp / (tp + fn)) < (fpr := fp / (fp + tn)) - 0.15:
        sign = f"TPR ({tpr:.0%}) is far below FPR ({fpr:.0%})"
    else:
        return
    yield Note(
        f"{sign}, which is worse than chance.",
        "Check that the label and the model call the same outcome positive. The fields positive "
        "and predicted_positive say which.",
    )
