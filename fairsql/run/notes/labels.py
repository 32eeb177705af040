"""Notes on labels that are missing for some rows more than for others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from fairsql.run.note import Note
from fairsql.run.notes.phrases import in_slices
from fairsql.run.results import Results
from fairsql.values import TOTAL

# A group gets a note if the share of its rows that have a label is under this fraction of the other
# groups' share, and this many standard errors below it.
_UNEVEN, _Z = 0.9, 3
# For each group's name: its number of rows with a label, and its number of rows.
Coverage = Mapping[str, list[float]]


def notes(results: Results) -> Iterator[Note]:
    if not results.has_missing_labels:
        return
    sides = results.facts("unlabelled_side")
    for side in sorted({side for side in sides if side}):
        where = in_slices(sides.count(side), len(sides))
        yield Note(
            f"nearly all rows predicted {side} lack a label{where}, so error rates and whatever "
            "else needs their labels are undefined. The selection rate, calibration and the other "
            "side's predictive value can still be judged."
        )
    ranges = results.has_unlabelled_range()
    if others := sum(has and not side for has, side in zip(ranges, sides, strict=True)):
        where = in_slices(others, len(sides))
        yield Note(
            f"a range of the scores lacks labels{where}, "
            "as when only those under an earlier cut were approved. Whatever needs their labels is "
            "undefined, at every threshold.",
            "To judge the other rows alone, keep them with --where.",
        )
    rows = (results.pooled() if results.question.period else results).records("groups")
    axis = results.question.decision_axis
    sets: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))

    def add(kind: str, name: str, labelled: float, whole: float) -> None:
        sets[kind][name][0] += labelled
        sets[kind][name][1] += whole

    for row in (row for row in rows if not axis or row[axis.name] == axis.usual):
        if row["attribute"] in results.plan.keys:
            name = f"{row['group_name']} ({row['attribute']})"
            add(row["attribute"], name, row["n"] - row["n_missing_label"], row["n"])
        elif row["attribute"] == TOTAL and row["tp"] is not None:
            others = row["n"] - row["n_missing_prediction"] - row["n_selected"]
            add(TOTAL, "those predicted positive", row["tp"] + row["fp"], row["n_selected"])
            add(TOTAL, "those predicted negative", row["tn"] + row["fn"], others)
    # If every slice lacks the labels of one decision (say, of all who were declined), the share
    # with a label only reflects the selection rate, and so gets no note.
    if not (sides and all(map(any, zip(sides, ranges, strict=True)))):
        yield from list(filter(None, map(_uneven, sets.values())))[:2]


def _uneven(coverage: Coverage) -> Note | None:
    labelled, whole = (sum(counts[i] for counts in coverage.values()) for i in (0, 1))

    def others(name: str) -> float:
        return (labelled - coverage[name][0]) / (whole - coverage[name][1])

    def z(name: str) -> float:
        own, n = coverage[name]
        variance = labelled / whole * (1 - labelled / whole) * (1 / n + 1 / (whole - n))
        return float((others(name) - own / n) / variance**0.5)

    low = [k for k, (own, n) in coverage.items() if 0 < n < whole and own / n < _UNEVEN * others(k)]
    if not low or z(name := max(low, key=z)) < _Z:
        return None
    return Note(
        f"labels are known for {coverage[name][0] / coverage[name][1]:.0%} of {name}, and for "
        f"{others(name):.0%} of the others. Rates that need a label describe only labelled rows, "
        "and may be biased."
    )
