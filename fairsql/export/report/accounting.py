"""How many rows there were of each kind."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.derive import Tally
from fairsql.spec import resolve
from fairsql.sql.axes import cut_axis


def accounting(tally: Tally) -> Iterator[tuple[str, int, bool]]:
    """Kinds of row, their number, and whether they are one of the parts that add up to all."""
    spec, given = tally.spec, resolve.inputs(tally.spec)
    if spec.suppress_below:
        return
    for name, own in tally.of_models.items():
        yield from ((f"{kind} ({name})", n, is_part) for kind, n, is_part in accounting(own))
    if spec.models:
        return
    whole = tally.pooled() if spec.period else tally
    axis = cut_axis(spec)
    one_cut = {axis.name: axis.usual} if axis else {}
    whole = whole.under(per=(), weight=None, weight_type=None, **one_cut)
    total = whole.records("groups")[0]
    n = total["n"]
    no_label, no_prediction = total["n_missing_label"], total["n_missing_prediction"]
    if {"label", "prediction"} <= given:
        complete = round(whole.of_totals(["n_complete"])[0]["n_complete"])
        neither = no_label + no_prediction + complete - n
        yield "With a label and a prediction", complete, True
        yield "With a prediction but no label", no_label - neither, True
        yield "With a label but no prediction", no_prediction - neither, True
        yield "With neither", neither, True
    elif given:
        role = next(role for role in ("prediction", "label", "score") if role in given)
        yield f"With a {role}", n - total[f"n_missing_{role}"], True
        yield f"Without a {role}", total[f"n_missing_{role}"], True
    if tally.n_rows > n:
        yield "Without a time, and so outside the time bounds", tally.n_rows - n, True
    yield "All rows read", tally.n_rows, False
    if spec.score and len(given) > 1:
        yield "Of those, without a finite score", total["n_missing_score"], False
    yield "Of those, with an invalid value", total["n_invalid"], False
