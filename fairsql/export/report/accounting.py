"""How many rows there were of each kind."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.results import Results


def accounting(results: Results) -> Iterator[tuple[str, int, bool]]:
    """Each kind of row, its count, and whether it is one of the parts that sum to all rows."""
    question, given = results.question, results.question.inputs
    if question.suppress_below:
        return
    for name, own in results.of_models.items():
        yield from ((f"{kind} ({name})", n, is_part) for kind, n, is_part in accounting(own))
    if question.models.named:
        return
    whole = results.pooled() if question.period else results
    of_rows = whole.question.without_per().unweighted()
    whole = whole.under(of_rows.cut_at(question.cut_axis.usual) if question.cut_axis else of_rows)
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
    if results.n_rows > n:
        yield "Without a time, and so outside the time bounds", results.n_rows - n, True
    yield "All rows read", results.n_rows, False
    if question.score and len(given) > 1:
        yield "Of those, without a finite score", total["n_missing_score"], False
    yield "Of those, with an invalid value", total["n_invalid"], False
