"""Why not every criterion can hold, in words."""

from __future__ import annotations

from fairsql.export.gaps import Gap
from fairsql.export.text import figure, place_of, slice_title, title_of
from fairsql.plan import Question
from fairsql.run.local_database import Record
from fairsql.run.results import Results


def has_conflict(tradeoff: Record) -> bool:
    # A reference with no false positives implies 0 for all, which is no conflict.
    return bool(tradeoff["base_rates_differ"] and tradeoff["implied_fpr"])


def strongest(results: Results, lead: Gap | None = None) -> Record | None:
    """The row of `tradeoffs` for the leading gap's group, or else with the clearest conflict."""
    keys = [*results.question.slice_names, "group_key"]
    sizes = {tuple(group[key] for key in keys): group["n"] for group in results.records("groups")}

    def priority(row: Record) -> tuple[bool, float]:
        gap = row["base_rate"] - row["reference_base_rate"]
        is_leading = bool(lead and lead.row["group_key"] == row["group_key"])
        return is_leading, sizes[tuple(row[key] for key in keys)] * gap**2

    return max(filter(has_conflict, results.records("tradeoffs")), key=priority, default=None)


def in_short(question: Question, row: Record) -> str:
    own, theirs = (figure(row[name], share=True) for name in ("base_rate", "reference_base_rate"))
    group, reference = title_of(row), title_of(row, "reference_group")
    axes = [axis for axis in question.axes if axis not in (question.cut_axis, question.model_axis)]
    where = f" at {slice_title(place_of(row, axes))}" if axes else ""
    return (
        f"Base rates differ{where} ({own} for {group}, {theirs} for {reference}), so no model that "
        "makes errors can meet every criterion."
    )


def in_full(question: Question, row: Record) -> str:
    implied, fpr = (figure(row[name], share=True) for name in ("implied_fpr", "reference_fpr"))
    group, reference = title_of(row), title_of(row, "reference_group")
    beyond = ", which is impossible" if row["implied_fpr"] > 1 else ""
    return (
        f"{in_short(question, row)} The predictive value and both error rates can't all be equal. "
        f"With the positive predictive value and the false negative rate of {reference}, the "
        f"false positive rate of {group} would have to be {implied} against {fpr}{beyond}."
    )
