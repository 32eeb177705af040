"""Notes on what the label, the prediction and the score hold. They need no result table."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.plan.tables import TABLES
from fairsql.run.diagnose import MISSING_CODE, Diagnosis, count_of_rows, with_counts
from fairsql.run.note import Note
from fairsql.spec.fields import Percentage
from fairsql.sql.tally import spelling
from fairsql.values import number_text

_ONE_SCALE = " for all the models. For calibration, first put their scores on one in a query."


def notes(found: Diagnosis) -> Iterator[Note]:
    task = found.question.task
    for role, column in found.question.outcome_columns.items():
        if missing := found.count(found.where(role, None)):
            where = f'{role} "{column}" is missing in {count_of_rows(missing)}'
            yield Note(f"{where}. They {task.use_of_rows_without[role]}.")
        if task.has_one_positive_class:
            yield from _on_positives(found, role)
    if task.class_axis:
        yield from _on_classes(found)
    if found.score:
        yield from _on_missing_scores(found)
        yield from _on_scale(found)
        yield from _on_thresholds(found)


def _on_classes(found: Diagnosis) -> Iterator[Note]:
    held = {role: _classes_in(found, role) for role in found.positives}
    names = found.question.task.classes or found.classes or ()
    if len(held) > 1 and all(held.values()) and not held["label"] & held["prediction"]:
        yield Note(
            "no class is both a label and a prediction, so no prediction is ever right.",
            "If the two columns spell the classes differently, make them agree in a query.",
        )
        return
    for role, own in held.items():
        if absent := [f'"{name}"' for name in names if name not in own]:
            yield Note(f"no row's {role} is {listing(absent)}, so some rates are undefined there.")


def _classes_in(found: Diagnosis, role: str) -> set[str]:
    if names := found.question.task.classes:
        return {name for i, name in enumerate(names) if found.any(f"{role}_is_{i}")}
    written = set(found.distinct(f"{role}_written"))
    return {name for name, spelt in (found.classes or {}).items() if written & set(spelt)}


def _on_positives(found: Diagnosis, role: str) -> Iterator[Note]:
    column, values = found.question.outcome_columns[role], found.positives[role]
    for i, value in enumerate(values or ()):
        if len(values or ()) > 1 and not found.any(f"{role}_is_{i}"):
            yield Note(
                f'no {role} is "{value}", which is named as positive.', "Check its spelling."
            )
    negatives = found.counts(role, found.where(role, 0))
    if len({"no" if spelling.is_binary(v) else v.strip().lower() for v in negatives}) > 1:
        yield Note(
            f"{len(negatives):,} values of {role} count as negative: {with_counts(negatives)}.",
            "Name any that means missing with --missing.",
        )
    readings = found.distinct(role)
    if 0 in readings and 1 not in readings:
        yield Note(f'no row\'s {role} "{column}" is positive.')


def _on_missing_scores(found: Diagnosis) -> Iterator[Note]:
    if missing := found.count(found.where("score_cell", None)):
        also = " or a prediction" if found.question.models.shared.cut_field else ""
        yield Note(
            f'score "{found.score}" is missing, NaN or infinite in {count_of_rows(missing)}. '
            f"They count in nothing that needs a score{also}."
        )
    ends = map(number_text, found.score_span or ())
    if code := found.unscaled and next(
        (x for x in ends if x[0] == "-" and MISSING_CODE.fullmatch(x)), None
    ):
        yield Note(f"the lowest score is {code}.", f"If that means missing, give --missing {code}")


def _span(found: Diagnosis) -> str | None:
    """The range of the scores in words, or None for a stored tally, which does not keep it."""
    return f"scores run from {found.span_text(' to ')}" if found.score_span else None


def _on_scale(found: Diagnosis) -> Iterator[Note]:
    if not found.unscaled:
        return
    flag = f"--score-range {found.scale_text}"
    if any(metric.needs_scaled_scores for metric in found.plan.metrics):
        outside = f"{span}, not" if (span := _span(found)) else "some scores lie outside"
        by_score = ", which by_score needs too" if found.question.amounts else ""
        of_models = _ONE_SCALE if found.whole.models.named else ""
        yield Note(
            f"{outside} 0 to 1, so calibration, Brier and AUC are undefined.",
            f"Give the scale{by_score}, as in {flag}{of_models}",
        )
    elif not TABLES["by_score"].missing_requirement(found.question):
        yield Note(advice=f"by_score is empty, as the scores are not from 0 to 1. Give {flag}")


def _on_thresholds(found: Diagnosis) -> Iterator[Note]:
    span, cuts = _span(found), found.question.thresholds
    if found.score_span:
        passes_one = found.score_span[1] > 1
    else:
        passes_one = found.unscaled or found.question.scale.range[1] > 1
    cuts_in_percent = [cut for cut in cuts if isinstance(cut, Percentage)]
    if cuts_in_percent and passes_one:
        whole = f"{cuts_in_percent[0] * 100:.12g}"
        yield Note(
            f"threshold {whole}% is read as {number_text(cuts_in_percent[0])}, and "
            f"{span or 'scores are not from 0 to 1'}. A threshold is a score, and not a share "
            "of the rows.",
            f"For those above that percentile, give --top {100 - float(whole):.12g}%. "
            f"For a score of {whole}, give --threshold {whole}",
        )
    cells = found.distinct("score_cell")
    if (
        len(cuts) == 1
        and cells
        and not cells[0] < found.plan.layout.cells.first_at(cuts[0]) <= cells[-1]
    ):
        cut, cause = number_text(cuts[0]), f"{span}, so " if span else ""
        yield Note(f"{cause}at threshold {cut} every row gets the same prediction.")
