"""Notes on a reference that changes between periods, and on groups under `min_share`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.notes.groups import MOST_OF_A_KIND
from fairsql.spec import Spec, resolve
from fairsql.spec.checklist import checklist
from fairsql.spec.yaml_file import as_yaml_line
from fairsql.sql.derive.largest_groups import largest_groups
from fairsql.sql.plan import Plan


def notes(tally: Tally) -> Iterator[str]:
    if may_change(tally.spec):
        largest = tally.database.records(largest_groups(tally.plan, tally.rows))
        yield from on_changes(tally.plan, largest)
    yield from _small_groups(tally)


def _named(spec: Spec) -> dict[str, str]:
    return spec.reference if isinstance(spec.reference, dict) else {}


def may_change(spec: Spec) -> bool:
    is_by_size = spec.reference == "largest" or isinstance(spec.reference, dict)
    return bool(spec.period and is_by_size and {*resolve.attribute_names(spec)} - {*_named(spec)})


def pinned(plan: Plan, largest: list[Record]) -> dict[str, str]:
    """For each attribute, the value that is most often the reference, by itself if it can be."""
    periods: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for row in largest:
        values = tuple(row[plan.keys[name]] for name in plan.groupings[row["attribute"]])
        periods[row["attribute"], values] += row["periods"]
    found = dict(_named(plan.spec))
    for attribute, values in sorted(periods, key=lambda key: (len(key[1]), -periods[key])):
        found = dict(zip(plan.groupings[attribute], values, strict=True)) | found
    return {name: found[name] for name in resolve.attribute_names(plan.spec) if name in found}


def on_changes(plan: Plan, largest: list[Record]) -> Iterator[str]:
    tenures = defaultdict(list)
    for row in sorted(largest, key=lambda row: -row["periods"]):
        tenures[row["attribute"], *(row[plan.keys[name]] for name in plan.spec.per)].append(row)
    changing = [rows for rows in tenures.values() if len(rows) > 1]
    if not changing:
        return
    first, *others = dict.fromkeys(rows[0]["attribute"] for rows in changing)
    also = f" So does that for {listing(others, MOST_OF_A_KIND)}." * bool(others)
    turns = (f"{row['group_name']} in {row['periods']:,}" for row in changing[0])
    yield (
        f"the reference for {first} is the largest group, which changes between "
        f"{plan.spec.period}s ({listing(turns, MOST_OF_A_KIND)}), and that flips the ratios.{also} "
        f"Pin it in the spec: {as_yaml_line('reference', pinned(plan, largest))}"
    )


def _small_groups(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    if spec.min_share:
        where = " in some slices" if tally.plan.tally_slices else ""
        yield from _on_small(tally.small_groups("disparities"), spec.min_share, where)
    if not any(check.min_share not in (0, spec.min_share) for check in spec.checks):
        return
    small = tally.small_groups("checks")
    for each in (each for each in checklist(spec) if each.rules.min_share != spec.min_share):
        own = [row for row in small if row["check_name"] == each.name]
        own = [row for row in own if row["attribute"] in each.attributes]
        yield from _on_small(own, each.rules.min_share, f' by check "{each.name}"')


def _on_small(rows: list[Record], share: float, where: str) -> Iterator[str]:
    if names := dict.fromkeys(f"{row['group_name']} ({row['attribute']})" for row in rows):
        yield f"not judged{where}, being under {share * 100:g}% of the rows: {listing(names)}."
