"""Notes on a reference that changes or is itself harmed, and on groups under `min_share`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.notes.groups import MOST_OF_A_KIND
from fairsql.spec import Spec, resolve
from fairsql.spec.checklist import checks_to_report
from fairsql.spec.yaml_file import as_yaml_line
from fairsql.sql.derive.largest_groups import largest_groups
from fairsql.sql.plan import Plan


def notes(tally: Tally) -> Iterator[str]:
    if may_change(tally.spec):
        largest = tally.database.records(largest_groups(tally.plan, tally.rows))
        yield from on_changes(tally.plan, largest)
    yield from small_groups(tally)
    yield from _harmed_references(tally)


def may_change(spec: Spec) -> bool:
    is_by_size = spec.reference == "largest" or isinstance(spec.reference, dict)
    unnamed = {*resolve.attribute_names(spec)} - {*resolve.named_references(spec)}
    return bool(spec.period and is_by_size and unnamed)


def pinned(plan: Plan, largest: list[Record]) -> dict[str, str]:
    """For each attribute, the value that is most often the reference, by itself if it can be."""
    periods: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for row in largest:
        values = tuple(row[plan.keys[name]] for name in plan.groupings[row["attribute"]])
        periods[row["attribute"], values] += row["periods"]
    found = dict(resolve.named_references(plan.spec))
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


def small_groups(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    if spec.min_share:
        where = " in some slices" if tally.plan.tally_slices else ""
        yield from _on_small(tally.small_groups("disparities"), spec.min_share, where)
    if not any(check.min_share not in (0, spec.min_share) for check in spec.checks):
        return
    checks = [each for each in checks_to_report(spec) if each.rules.min_share != spec.min_share]
    small = tally.small_groups("checks") if checks else []
    for each in checks:
        own = [row for row in small if row["check_name"] == each.name]
        own = [row for row in own if row["attribute"] in each.attributes]
        yield from _on_small(own, each.rules.min_share, f' by check "{each.name}"')


def _on_small(rows: list[Record], share: float, where: str) -> Iterator[str]:
    if names := dict.fromkeys(f"{row['group_name']} ({row['attribute']})" for row in rows):
        yield f"not judged{where}, being under {share * 100:g}% of the rows: {listing(names)}."


def _two_sided_fails(tally: Tally) -> Iterator[Record]:
    """What would fail where `adverse_only` applies, if it did not."""
    spec = tally.spec
    if not any(rules.adverse_only for rules in (spec, *spec.checks)):
        return
    checks = tuple(check.model_copy(update={"adverse_only": False}) for check in spec.checks)
    both = tally.under(adverse_only=False, checks=checks)
    if spec.adverse_only:
        rows = (both.pooled() if spec.period else both).with_verdicts("fail")
        # The others can point the opposite way, so that some reference is always worse off.
        yield from (row for row in rows if row["metric"] in ("selection_rate", "tpr", "fpr"))
    if names := {each.name for each in checks_to_report(spec) if each.rules.adverse_only}:
        rows = both.records("checks")
        yield from (row for row in rows if row["check_name"] in names and row["verdict"] == "fail")


def _harmed_references(tally: Tally) -> Iterator[str]:
    """Where the reference is the group that is worst off, a one-sided tolerance finds nothing."""
    comparisons = defaultdict(list)
    for row in _two_sided_fails(tally):
        comparisons[row["attribute"], row["metric"]].append(row)
    hidden = {
        attribute: rows
        for (attribute, _), rows in comparisons.items()
        if all(row["direction"] == "favourable" for row in rows)
    }
    for attribute, rows in list(hidden.items())[:MOST_OF_A_KIND]:
        better = listing(dict.fromkeys(row["group_name"] for row in rows), MOST_OF_A_KIND)
        remedy = "Remove it" if tally.spec.reference == "best" else "Give reference: best"
        yield (
            f"the reference for {attribute}, {rows[0]['reference_group']}, is worse off than "
            f"{better} in {rows[0]['metric']}, and adverse_only lets that pass. "
            f"{remedy} to judge that gap."
        )
