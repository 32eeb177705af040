"""Notes on what `control` did."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from fairsql.errors import listing
from fairsql.metrics.tasks import OF_ORDER
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.run.notes.groups import MOST_OF_A_KIND, on_continuous
from fairsql.spec import direction, resolve
from fairsql.sql.axes import slice_names
from fairsql.sql.core.expressions import sql
from fairsql.values import MISSING


def notes(tally: Tally) -> Iterator[str]:
    if tally.spec.control:
        yield from list(_continuous(tally)) or _lacking_strata(tally)
        yield from _reversals(tally)


def _continuous(tally: Tally) -> Iterator[str]:
    strata = tally.summary({"n": sql("SUM(n_rows)")}, "stratum", where=sql("attribute = '(all)'"))
    for i, name in enumerate(tally.spec.control):
        sizes = Counter[str]()
        for row in strata:
            sizes[row["stratum"].split("&")[i].partition("=")[2]] += row["n"]
        del sizes["%null"]
        yield from on_continuous(name, sizes, "a stratum")


def _lacking_strata(tally: Tally) -> Iterator[str]:
    keys = [*tally.plan.tally_slices, "attribute"]
    every, own = defaultdict(set), defaultdict(set)
    for *place, group, key, stratum in tally.distinct(*keys, "group_name", "group_key", "stratum"):
        every[tuple(place)].add(stratum)
        own[tuple(place), group, key].add(stratum)
    lacking: dict[str, set[str]] = {}
    for (where, group, _), strata in sorted(own.items(), key=lambda item: item[0][1]):
        if absent := every[where] - strata:
            lacking.setdefault(group, set()).update(absent)

    def shown(strata: set[str]) -> str:
        names = (unquote(s.replace("%null", MISSING).replace("&", " & ")) for s in sorted(strata))
        return listing(names, MOST_OF_A_KIND)

    if lacking:
        gaps = listing(
            (f"{group} lacks {shown(s)}" for group, s in lacking.items()), MOST_OF_A_KIND
        )
        others = "the intervals allow for any rate in the others"
        if means := [metric for metric in tally.plan.metrics if metric.is_mean]:
            others = "a mean's interval is for those alone. Its mean in groups covers all its own"
            others += ". A rate's interval allows for any in the others" * (
                means != tally.plan.metrics
            )
        yield (
            f"some groups have no rows in some strata: {gaps}. Each is compared over the strata "
            f"that it shares with its reference, and {others}."
        )


def _is_beyond_noise(row: Record) -> bool:
    return bool((row["difference_low"] or 0) * (row["difference_high"] or 0) > 0)


def _reversals(tally: Tally) -> Iterator[str]:
    # A reversal would change such a reference, and no difference would change its sign.
    if direction.has_reference_by_metric(tally.spec):
        tally = tally.under(reference="largest")
    keys = [*slice_names(tally.spec), "group_key", "metric"]
    # The tally may lack the sums of what control leaves out.
    plan = tally.plan.under(control=()).narrowed(metric.name for metric in tally.plan.metrics)
    raw = {
        tuple(row[key] for key in keys): row["difference"]
        for row in replace(tally, plan=plan).records("disparities")
        if _is_beyond_noise(row)
    }
    judged = {name for c in resolve.declared_criteria(tally.spec).values() for name in c.metrics}
    judged.update(resolve.own_names(tally.spec), tally.spec.select, OF_ORDER)
    reversals = [
        (before, row)
        for row in tally.records("disparities")
        if (before := raw.get(tuple(row[key] for key in keys)))
        and _is_beyond_noise(row)
        and before * row["difference"] < 0
        and row["metric"] in judged
    ]
    titles = {metric.name: metric.title for metric in tally.plan.metrics}
    for before, row in sorted(reversals, key=lambda pair: -abs(pair[0]))[:MOST_OF_A_KIND]:
        yield (
            f"controlling for {', '.join(tally.spec.control)} reverses the gap in "
            f"{titles[row['metric']]} between {row['group_name']} and {row['reference_group']}: "
            f"{before:+.4f} raw, {row['difference']:+.4f} controlled."
        )
