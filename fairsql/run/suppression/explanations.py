"""Notes and warnings on what is hidden and why. They name groups and causes, and no figure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fairsql.errors import listing
from fairsql.plan import Question
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.run.suppression.cells import ALL_ROWS, POOLED, FinestCells, SlicedGroup
from fairsql.run.suppression.gaps import FoundGap
from fairsql.run.suppression.solver import SLACK
from fairsql.values import TOTAL

_MOST_NAMES, _MOST_DETAILS = 8, 2
LEAVE_OUT = "Leave those rows out with --where, or the metrics that rest on them with --select."


def counted(question: Question) -> str:
    return "people" if question.sampling.unit else "rows"


def on_groups(
    results: Results, hidden: Mapping[SlicedGroup, bool], cells: FinestCells
) -> Iterator[Note]:
    question, gone = results.question, [group for group in hidden if hidden[group]]
    totals = [group for group in gone if group.key == TOTAL]
    whole = {(group.period, group.per) for group in totals}
    singly = {group.key for group in gone if (group.period, group.per) not in whole}
    groups = results.distinct("attribute", "group_name", "group_key")
    so_that = (
        f"so that no figure of fewer than {question.suppress_below:,} {counted(question)} can be "
        "worked out"
    )
    if names := [name for _, name, key in groups if key in singly]:
        where = " in some slices" if results.plan.tally_slices else ""
        yield Note(
            f"these groups are hidden{where}, {so_that}: {listing(names, _MOST_NAMES)}. "
            "A hidden group may have a gap, and only a check judges it."
        )
    if slices := [_slice_title(results, group) for group in totals if group.period != POOLED]:
        fact = f"these slices are hidden whole, {so_that}: {listing(slices, _MOST_NAMES)}."
        if any(group.period == POOLED for group in totals):
            advice = "To show them, leave those slices out with --where, --since or --until."
            yield Note(f"{fact} So are the figures for all periods together.", advice)
        else:
            yield Note(fact)
    if gone and (scarce := _scarce_populations(cells, question.suppress_below or 0)):
        yield Note(f"some groups are hidden for having few {scarce[0]}.", LEAVE_OUT)
    named, keys = question.reference.named, {group.key for group in gone}
    for attribute, name, key in groups:
        if key in keys and named.get(attribute) == name:
            yield Note(
                f"where the reference {name} ({attribute}) is hidden, no group is compared with "
                "it, and a check shows every group's verdict alone.",
                "Name another reference.",
            )


def _scarce_populations(cells: FinestCells, least: int) -> list[str]:
    """The names of the populations that are too small in a cell that has enough rows overall."""
    sizes = {name: population.sizes for name, population in cells.populations.items()}
    is_large = sizes[ALL_ROWS] >= least - SLACK
    return [name for name, n in sizes.items() if (is_large & (n > 0) & (n < least - SLACK)).any()]


def warnings(results: Results, lost: Sequence[FoundGap], *, is_coarse: bool) -> Iterator[str]:
    """Warnings for the publisher alone. Unlike the notes, they reveal facts about hidden groups."""
    names = {
        (a, key): name for a, name, key in results.distinct("attribute", "group_name", "group_key")
    }
    by_group = defaultdict(list)
    for gap in sorted(lost, key=lambda gap: (-gap.n, repr(gap))):
        by_group[gap.group.attribute, gap.group.key].append(gap)
    described = []
    for group, gaps in by_group.items():
        details = [listing(dict.fromkeys(gap.measure for gap in gaps), _MOST_DETAILS)]
        if results.plan.tally_slices:
            titles = dict.fromkeys(_slice_title(results, gap.group) for gap in gaps)
            details.append(f"in {listing(titles, _MOST_DETAILS)}")
        described.append(f"{names[group]} ({group[0]}: {'; '.join(details)})")
    if described:
        yield (
            f"suppress_below hides a gap for {listing(described, _MOST_NAMES)}. Read the audit "
            "without suppress_below before you publish. Merging rare groups with a map may let "
            "the gap be shown. Do not share this warning, since it tells of hidden groups."
        )
    if is_coarse:
        yield (
            "more groups are hidden than may be needed, since there are too many small "
            "combinations to protect one by one. To show more, use fewer attributes or a longer "
            "period, or merge rare groups with a map."
        )


def _slice_title(results: Results, group: SlicedGroup) -> str:
    question = results.question
    parts = [f"{name} {value}" for name, value in zip(question.per, group.per, strict=True)]
    if group.period == POOLED:
        parts.append(f"all {question.period}s together")
    elif question.period:
        parts.append(
            f"the {question.period} of {group.period}" if group.period else "rows with no time"
        )
    return " & ".join(parts)


def on_omissions(results: Results, *, has_private_notes: bool) -> Iterator[Note]:
    unsuppressed = results.question.without_quantiles().suppressing(None).metrics
    if left_out := [m.name for m in unsuppressed if m not in results.metrics]:
        names = listing(left_out)
        yield Note(advice=f"suppress_below leaves out what splits a group's scores: {names}.")
    if has_private_notes:
        yield Note(
            "some notes may be left out, as they could give away a hidden figure.",
            "Read them without suppress_below.",
        )
