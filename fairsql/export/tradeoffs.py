"""Why not every criterion can hold, in words."""

from __future__ import annotations

from fairsql.export.text import figure, slice_title
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import Spec
from fairsql.sql.axes import cut_axis, slice_axes, slice_names
from fairsql.sql.columns import MODEL


def is_bound(tradeoff: Record) -> bool:
    # A reference with no false positives implies 0 for all, which is no conflict.
    return bool(tradeoff["base_rates_differ"] and tradeoff["implied_fpr"])


def strongest(tally: Tally) -> Record | None:
    """The row of `tradeoffs` with the strongest evidence of unequal base rates, if any."""
    keys = [*slice_names(tally.spec), "group_key"]
    sizes = {tuple(group[key] for key in keys): group["n"] for group in tally.records("groups")}

    def evidence(row: Record) -> float:
        gap = row["base_rate"] - row["reference_base_rate"]
        return float(sizes[tuple(row[key] for key in keys)] * gap**2)

    return max(filter(is_bound, tally.records("tradeoffs")), key=evidence, default=None)


def _reference(row: Record) -> str:
    return str(row["reference_group"].replace("(rest)", "everyone else"))


def in_short(spec: Spec, row: Record) -> str:
    own, theirs = (figure(row[name], share=True) for name in ("base_rate", "reference_base_rate"))
    slices = [
        axis.name
        for axis in slice_axes(spec)
        if axis != cut_axis(spec) and axis.column is not MODEL
    ]
    where = f" at {slice_title(row, slices)}" if slices else ""
    return (
        f"Base rates differ{where} ({own} for {row['group_name']}, {theirs} for {_reference(row)})"
        ", so no model that makes errors can meet every criterion."
    )


def in_full(spec: Spec, row: Record) -> str:
    implied, fpr = (figure(row[name], share=True) for name in ("implied_fpr", "reference_fpr"))
    beyond = ", which is impossible" if row["implied_fpr"] > 1 else ""
    return (
        f"{in_short(spec, row)} Equal PPV, FPR and FNR can't all hold, nor can calibration and "
        f"both balances. With the PPV and FNR of {_reference(row)}, the FPR of "
        f"{row['group_name']} would have to be {implied} against {fpr}{beyond}."
    )
