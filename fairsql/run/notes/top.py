"""Notes on a `top` that selects fewer rows than were asked for, because of tied scores."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.diagnose import count_of_rows
from fairsql.run.local_database import Record
from fairsql.run.note import Note
from fairsql.run.notes.phrases import in_slices
from fairsql.run.results import Results
from fairsql.values import number_text

# A top gets a note when it falls short by this share of its rows, and by at least one row.
_SHORT = 0.05


def notes(results: Results) -> Iterator[Note]:
    names = ["cut", "next_top", "tops_that_work", "n_selected", "n_with_prediction"]
    for top, slices in results.of_tops(names).items():
        yield from _on_top(top, slices)


def _on_top(top: str, slices: list[Record]) -> Iterator[Note]:
    def where(found: list[Record]) -> str:
        return in_slices(len(found), len(slices))

    if empty := [row for row in slices if row["next_top"]]:
        least = max((row["next_top"] for row in empty), key=lambda t: float(t.rstrip("%")))
        yield Note(
            f"top {top} takes nobody{where(empty)}, as it never splits a row or a tie, so what "
            "needs a prediction is undefined.",
            f"The smallest that works is --top {least}",
        )
    if lost := [row for row in slices if row["tops_that_work"]]:
        row = min(lost, key=lambda row: row["n_selected"] / _wanted(top, row))
        yield Note(
            f"ties leave top {top} under half of its places{where(lost)}, so what needs a "
            "prediction is undefined.",
            f"The nearest tops that work: {row['tops_that_work']}",
        )
    taking = (row for row in slices if row["n_selected"] and not row["tops_that_work"])
    if short := [row for row in taking if _is_short(top, row)]:
        row = min(short, key=lambda row: row["n_selected"] / _wanted(top, row))
        taken = row["n_selected"]
        rows = count_of_rows(round(taken))
        if len(short) > 1:
            rows = f"as few as {rows}"
        yield Note(
            f"ties make top {top} smaller{where(short)}: it takes {rows} "
            f"({taken / row['n_with_prediction']:.2%}), down to a score of "
            f"{number_text(row['cut'])}, since the rows with the next score would not all fit."
        )


def _wanted(top: str, row: Record) -> float:
    whole = row["n_with_prediction"]
    return float(whole * float(top[:-1]) / 100 if top.endswith("%") else min(int(top), whole))


def _is_short(top: str, row: Record) -> bool:
    return bool(_wanted(top, row) - row["n_selected"] >= max(_SHORT * _wanted(top, row), 1))
