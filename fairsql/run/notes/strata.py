"""Notes on what `control` did."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from fairsql.errors import listing
from fairsql.metrics.tasks import OF_ORDER, every_criterion
from fairsql.plan.reasons import FEW_SHARED
from fairsql.run.local_database import Record
from fairsql.run.note import Note
from fairsql.run.notes.groups import on_continuous
from fairsql.run.notes.phrases import MOST_OF_A_KIND
from fairsql.run.results import Results
from fairsql.sql.core.expressions import sql, text
from fairsql.values import MISSING


def notes(results: Results) -> Iterator[Note]:
    if results.question.control:
        yield from list(_continuous(results)) or _lacking_strata(results)
        yield from _little_in_common(results)
        yield from _reversals(results)


def _continuous(results: Results) -> Iterator[Note]:
    strata = results.summary({"n": sql("SUM(n_rows)")}, "stratum", where=sql("attribute = '(all)'"))
    for i, name in enumerate(results.question.control):
        sizes = Counter[str]()
        for row in strata:
            sizes[row["stratum"].split("&")[i].partition("=")[2]] += row["n"]
        del sizes["%null"]
        yield from on_continuous(name, sizes, "a stratum")


def _lacking_strata(results: Results) -> Iterator[Note]:
    keys = [*results.plan.tally_slices, "attribute"]
    every, own = defaultdict(set), defaultdict(set)
    for *place, group, key, stratum in results.distinct(
        *keys, "group_name", "group_key", "stratum"
    ):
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
        others, advice = "the intervals allow for any rate in the others", ""
        if means := [metric for metric in results.metrics if metric.is_mean]:
            others = "a mean's interval is for those alone"
            if means != results.metrics:
                others += ". A rate's interval allows for any rate in the others"
            advice = "In the groups table, a group's mean covers all of its own strata."
        yield Note(
            f"some groups have no rows in some strata: {gaps}. Each is compared over the strata "
            f"that it shares with its reference, and {others}.",
            advice,
        )


def _little_in_common(results: Results) -> Iterator[Note]:
    has_little = sql("verdict = 'inconclusive' AND CONTAINS(reason, x)", x=text(FEW_SHARED))
    reasons = {row["group_name"]: row["reason"] for row in results.comparisons(has_little)}
    if reasons:
        each = listing((f"for {group}, {why}" for group, why in reasons.items()), MOST_OF_A_KIND)
        yield Note(
            f"a comparison can't pass on under half of a side's rows: {each}.", "Try fewer strata."
        )


def _beyond_noise(results: Results) -> list[Record]:
    return results.comparisons(sql("difference_low * difference_high > 0"))


def _reversals(results: Results) -> Iterator[Note]:
    """Gaps that point one way in the raw data and the other way within strata."""
    question = results.question
    # Under best or highest, a reversal would change the reference instead of the gap's sign.
    if question.reference.is_by_metric:
        results = results.under(question.against_largest())
    keys = [*question.slice_names, "group_key", "metric"]
    # The tally may lack the sums for the metrics that control leaves out.
    uncontrolled = results.under(results.question.without_control()).narrowed(results.metrics)
    raw = {
        tuple(row[key] for key in keys): row["difference"] for row in _beyond_noise(uncontrolled)
    }
    judged = {name for criterion in every_criterion().values() for name in criterion.metrics}
    judged.update(question.subjects.users_names, question.subjects.select, OF_ORDER)
    reversals = [
        (before, row)
        for row in _beyond_noise(results)
        if (before := raw.get(tuple(row[key] for key in keys)))
        and before * row["difference"] < 0
        and row["metric"] in judged
    ]
    titles = {metric.name: metric.title for metric in results.metrics}
    for before, row in sorted(reversals, key=lambda pair: -abs(pair[0]))[:MOST_OF_A_KIND]:
        yield Note(
            f"controlling for {', '.join(results.question.control)} reverses the gap in "
            f"{titles[row['metric']]} between {row['group_name']} and {row['reference_group']}: "
            f"{before:+.4f} raw, {row['difference']:+.4f} controlled."
        )
