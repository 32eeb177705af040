"""Notes on what is hidden and why. They name groups and causes, and hold no figure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from fairsql.errors import listing
from fairsql.run.derive import Tally
from fairsql.run.suppression.groups import LEAVE_OUT, POOLED, Group
from fairsql.spec import resolve
from fairsql.values import TOTAL

_MOST_NAMES = 8


def on_groups(tally: Tally, hidden: Mapping[Group, bool], scarce: Sequence[str]) -> Iterator[str]:
    spec, gone = tally.spec, [group for group in hidden if hidden[group]]
    totals = [group for group in gone if group.key == TOTAL]
    whole = {(group.period, group.per) for group in totals}
    singly = {group.key for group in gone if (group.period, group.per) not in whole}
    groups = tally.distinct("attribute", "group_name", "group_key")
    so_that = f"so that no figure of fewer than {spec.suppress_below:,} rows follows"
    if names := [name for _, name, key in groups if key in singly]:
        where = ", in some slices" * bool(tally.plan.tally_slices)
        yield (
            f"hidden{where}, {so_that}: {listing(names, _MOST_NAMES)}. "
            "Only a check judges a hidden group."
        )
    if slices := [_slice_title(tally, group) for group in totals if group.period != POOLED]:
        pooled = (
            " So are all periods together, unless --where, --since or --until leaves those out."
        )
        pooled *= any(group.period == POOLED for group in totals)
        yield f"hidden whole, {so_that}: {listing(slices, _MOST_NAMES)}.{pooled}"
    if gone and scarce:
        yield f"some groups are hidden for having few {scarce[0]}. {LEAVE_OUT}"
    named, keys = resolve.named_references(spec), {group.key for group in gone}
    for attribute, name, key in groups:
        if key in keys and named.get(attribute) == name:
            yield (
                f"where the reference {name} ({attribute}) is hidden, no group is compared with "
                "it, and a check shows every group's verdict alone. Name another reference."
            )


def _slice_title(tally: Tally, group: Group) -> str:
    spec = tally.spec
    parts = [f"{name} {value}" for name, value in zip(spec.per, group.per, strict=True)]
    if spec.period:
        parts.append(
            f"the {spec.period} of {group.period}" if group.period else "rows with no time"
        )
    return " & ".join(parts)


def on_omissions(tally: Tally, n_private: int) -> Iterator[str]:
    spec = tally.spec
    unsuppressed = resolve.metrics(spec.model_copy(update={"suppress_below": None}))
    if left_out := [m.name for m in unsuppressed if m not in tally.plan.metrics]:
        yield f"suppress_below leaves out what splits a group's scores: {listing(left_out)}."
    if spec.unit:
        yield "suppress_below counts rows, and all those of a shown group may be one person's."
    if n_private:
        count = f"{n_private} notes are" if n_private > 1 else "1 note is"
        yield f"{count} left out, as notes may hold any figure. Read them without suppress_below."
