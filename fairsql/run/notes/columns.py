"""Notes on what the label, the prediction and the score hold. They need no result table."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.diagnose import MISSING_CODE, Diagnosis, count_of_rows, with_counts
from fairsql.spec import resolve
from fairsql.sql.tally import spelling
from fairsql.values import number_text

_ONE_SCALE = " for all the models. For calibration, first put their scores on one in a query."


def notes(found: Diagnosis) -> Iterator[str]:
    spec = found.spec
    uses = {
        "label": "count in n and the selection rate, and in nothing that needs a label",
        "prediction": "count in n and the base rate, and in nothing that needs a prediction",
    }
    for role in (role for role in uses if getattr(spec, role)):
        if missing := found.count(found.where(role, None)):
            where = f'{role} "{getattr(spec, role)}" is missing in {count_of_rows(missing)}'
            use = uses[role] if spec.task == "binary" else f"count in nothing that needs a {role}"
            yield f"{where}. They {use}."
        if spec.task == "binary":
            yield from _on_positives(found, role)
    if spec.task == "multiclass":
        yield from _on_classes(found)
    if spec.score:
        yield from _score_notes(found)


def _on_classes(found: Diagnosis) -> Iterator[str]:
    held = {role: _classes_in(found, role) for role in found.positives}
    names = found.spec.classes or found.classes or ()
    if len(held) > 1 and all(held.values()) and not held["label"] & held["prediction"]:
        yield (
            "no class is both a label and a prediction, so none is ever right. If the two "
            "columns spell the classes differently, make them agree in a query."
        )
        return
    for role, own in held.items():
        if absent := [f'"{name}"' for name in names if name not in own]:
            yield f"no row's {role} is {listing(absent)}, so some rates are undefined there."


def _classes_in(found: Diagnosis, role: str) -> set[str]:
    if names := found.spec.classes:
        return {name for i, name in enumerate(names) if found.any(f"{role}_is_{i}")}
    written = set(found.distinct(f"{role}_written"))
    return {name for name, spelt in (found.classes or {}).items() if written & set(spelt)}


def _on_positives(found: Diagnosis, role: str) -> Iterator[str]:
    spec, values = found.spec, found.positives[role]
    for i, value in enumerate(values or ()):
        if len(values or ()) > 1 and not found.any(f"{role}_is_{i}"):
            yield f'no {role} is "{value}", which is named as positive. Check its spelling.'
    negatives = found.counts(role, found.where(role, 0))
    if len({"no" if spelling.is_binary(v) else v.strip().lower() for v in negatives}) > 1:
        yield (
            f"{len(negatives):,} values of {role} count as negative: "
            f"{with_counts(negatives)}. Name any that means missing with --missing."
        )
    readings = found.distinct(role)
    if 0 in readings and 1 not in readings:
        yield f'no row\'s {role} "{getattr(spec, role)}" is positive.'


def _score_notes(found: Diagnosis) -> Iterator[str]:
    spec = found.spec
    if missing := found.count(found.where("score_cell", None)):
        also = " or a prediction" if spec.threshold is not None or spec.top else ""
        yield (
            f'score "{spec.score}" is missing, NaN or infinite in {count_of_rows(missing)}. '
            f"They count in nothing that needs a score{also}."
        )
    ends = map(number_text, found.score_span or ())
    if code := found.unscaled and next(
        (x for x in ends if x[0] == "-" and MISSING_CODE.fullmatch(x)), None
    ):
        yield f"the lowest score is {code}. If that means missing, give --missing {code}"
    # A stored tally keeps no extremes.
    span = found.score_span and f"scores run from {found.span_text(' to ')}"
    if found.unscaled and found.plan.may_be_unscaled:
        outside = f"{span}, not" if span else "some scores lie outside"
        yield (
            f"{outside} 0 to 1, so calibration, Brier "
            f"and AUC are undefined{', and by_score is empty' * bool(spec.amounts)}. "
            "Give the scale, as in "
            f"--score-range {found.scale_text}{_ONE_SCALE * bool(found.whole.models)}"
        )
    if found.unscaled and found.plan.has_amounts_by_score and not found.plan.may_be_unscaled:
        scale = f"--score-range {found.scale_text}"
        yield f"by_score is empty, as the scores are not from 0 to 1. Give {scale}"
    passes_one = found.score_span[1] > 1 if found.score_span else found.unscaled
    passes_one |= not found.score_span and resolve.score_range(spec)[1] > 1
    if (cuts_in_percent := resolve.percentages(spec)) and passes_one:
        whole = f"{cuts_in_percent[0] * 100:.12g}"
        yield (
            f"threshold {whole}% is read as {number_text(cuts_in_percent[0])}, and "
            f"{span or 'scores are not from 0 to 1'}. It is a score, and no share of the rows. "
            f"For those above that percentile, give --top {100 - float(whole):.12g}%. "
            f"For a score of {whole}, give --threshold {whole}"
        )
    cuts = resolve.thresholds(spec)
    cells = found.distinct("score_cell")
    if (
        len(cuts) == 1
        and cells
        and not cells[0] < found.plan.layout.cells.first_at(cuts[0]) <= cells[-1]
    ):
        cut, cause = number_text(cuts[0]), f"{span}, so " if span else ""
        yield f"{cause}at threshold {cut} every row gets the same prediction."
