"""Notes on a spec's groups, times and strata: what a reader might otherwise get wrong."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from fairsql.errors import listing
from fairsql.metrics.criteria import CRITERIA
from fairsql.run.derive import Tally
from fairsql.run.diagnose import count_of_rows
from fairsql.spec import Spec, resolve
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import checklist
from fairsql.sql.axes import slice_names
from fairsql.sql.core.expressions import sql
from fairsql.sql.derive.outcomes import eligible
from fairsql.values import MISSING, TOTAL

_MOST_OF_A_KIND, _ENOUGH_OF_EACH_CLASS = 5, 100


def notes(tally: Tally) -> Iterator[str]:
    yield from _left_out(tally)
    yield from _groups(tally)
    yield from _absent_references(tally)
    yield from inversion(tally)
    yield from _undated(tally)
    yield from _cut_windows(tally)
    if tally.spec.control:
        yield from _lacking_strata(tally)
        yield from _reversals(tally)


def _left_out(tally: Tally) -> Iterator[str]:
    given = resolve.inputs(tally.spec)
    if tally.spec.select:
        return
    if tally.spec.control:
        yield (
            "control standardises proportions only, so the other metrics, their criteria, "
            "calibration and trade-offs are left out. Counts are the raw ones."
        )
    if "label" not in given:
        yield (
            "no label is given, so accuracy, error rates, balance and calibration are left out. "
            "Name the true outcome with --label."
        )
    elif "prediction" not in given:
        yield (
            "no prediction or threshold is given, so selection and error rates are left out. "
            "Add --threshold."
        )
    elif "score" not in given and not tally.spec.control:
        yield "no score is given, so balance and calibration are left out. Name it with --score."


def _groups(tally: Tally) -> Iterator[str]:
    plan, members = tally.plan, defaultdict(list)
    for attribute, _, group in tally.distinct("attribute", "group_key", "group_name"):
        members[attribute].append(group)
    for attribute, (only, *others) in sorted(members.items()):
        if attribute != TOTAL and not others:
            yield f'{attribute} has only one group, "{only}", so there is nothing to compare.'
    for name in (*resolve.attribute_names(plan.spec), *plan.spec.per):
        values = tally.values(name)
        alike = defaultdict(list)
        for value in values:
            alike[value.strip().casefold()].append(f'"{value}"')
        if twins := [" / ".join(spellings) for spellings in alike.values() if len(spellings) > 1]:
            yield (
                f"{name} has values that differ only in case or spaces, and they are kept apart: "
                f"{listing(twins, _MOST_OF_A_KIND)}. normalize_groups: true merges them."
            )
        for group in resolve.attribute(plan.spec, name).map or {}:
            if values and group not in values:
                yield f'attributes.{name}: no row has a value listed under "{group}".'


def _absent_references(tally: Tally) -> Iterator[str]:
    slices = tally.plan.tally_slices
    if not (slices and isinstance(tally.spec.reference, dict)):
        return
    found = {"found": sql("MAX(x)", x=eligible(tally.plan))}
    places = defaultdict(list)
    for row in tally.summary(found, *slices, "attribute"):
        if not row["found"]:
            places[row["attribute"]].append(" ".join(row[key] or "(none)" for key in slices))
    for attribute, names in sorted(places.items()):
        where = listing(sorted(names), _MOST_OF_A_KIND)
        yield f"the reference for {attribute} has no rows in {where}, so nothing is compared there."


def inversion(tally: Tally) -> Iterator[str]:
    """A model far worse than chance has usually been given the wrong way round."""
    spec = tally.spec
    if not spec.label:
        return
    # With many slices, deriving every group's rows for the sake of one total would cost far more.
    groups = (tally.totals() if tally.plan.tally_slices else tally).records("groups")
    totals = [row for row in groups if row["attribute"] == TOTAL]
    largest = max(row["n"] for row in totals)
    totals = [row for row in totals if row["n"] == largest]
    row = totals[len(totals) // 2]
    share = row["n_positive"] / (largest - row["n_missing_label"] or 1)
    if largest * min(share, 1 - share) < _ENOUGH_OF_EACH_CLASS:
        return
    tp, fp, tn, fn = (row[count] or 0 for count in ("tp", "fp", "tn", "fn"))
    if row.get("auc") is not None and row["auc"] < 0.4:
        sign = f'higher values of "{spec.score}" go with negative labels (AUC {row["auc"]:.2f})'
    elif tp + fn and fp + tn and (tpr := tp / (tp + fn)) < (fpr := fp / (fp + tn)) - 0.15:
        sign = f"TPR ({tpr:.0%}) is far below FPR ({fpr:.0%})"
    else:
        return
    yield (
        f"{sign}, which is worse than chance. Check that the label and the model call the same "
        "outcome positive; positive and predicted_positive say which."
    )


def _undated(tally: Tally) -> Iterator[str]:
    if tally.spec.time:
        undated = sql("attribute = '(all)' AND latest_time IS NULL")
        if count := tally.summary({"n": sql("SUM(n_rows)")}, where=undated)[0]["n"]:
            yield on_undated(tally.spec, count)


def on_undated(spec: Spec, count: int) -> str:
    fate = "They are left out, since they can't be placed within the time bounds."
    if spec.period:
        fate = "They form a slice whose period is NULL, which no check judges."
    elif not (spec.since or spec.until):
        fate = "They are audited with the others."
    return f'time "{spec.time}" is missing in {count_of_rows(count)}. {fate}'


def _cut_windows(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    if not (spec.since and spec.period and any(check.window > 1 for check in spec.checks)):
        return
    start = period_holding(as_day(spec.since), spec.period)
    judged = [row for row in tally.records("checks") if row["period"]]
    for check in checklist(spec):
        periods = [row["period"] for row in judged if row["check_name"] == check.name]
        last = datetime.date.fromisoformat(max(periods)) if periods else None
        if last and period_holding(last, spec.period, check.check.window - 1) < start:
            yield (
                f'check "{check.name}" pools fewer than its {check.check.window} periods, because '
                f"since starts the scan at {start}. Move since back."
            )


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
        return listing(names, _MOST_OF_A_KIND)

    if lacking:
        gaps = listing(
            (f"{group} lacks {shown(s)}" for group, s in lacking.items()), _MOST_OF_A_KIND
        )
        yield (
            f"some groups have no rows in some strata: {gaps}. Their values cover the strata that "
            "they have, and their intervals allow for any rate in the others (see coverage)."
        )


def _reversals(tally: Tally) -> Iterator[str]:
    # Under `highest` a reversal changes the reference, and no difference would change its sign.
    if tally.spec.reference == "highest":
        tally = tally.under(reference="largest")
    keys = [*slice_names(tally.spec), "group_key", "metric"]
    raw = {
        tuple(row[key] for key in keys): row["difference"]
        for row in tally.under(control=()).records("disparities")
    }
    judged = {name for c in CRITERIA.values() for name in c.metrics} | set(tally.spec.metrics)
    judged.update(tally.spec.select)
    reversals = [
        (before, row)
        for row in tally.records("disparities")
        if (before := raw.get(tuple(row[key] for key in keys)))
        and before * (row["difference"] or 0) < -1e-12
        and row["metric"] in judged
    ]
    titles = {metric.name: metric.title for metric in tally.plan.metrics}
    for before, row in sorted(reversals, key=lambda pair: -abs(pair[0]))[:_MOST_OF_A_KIND]:
        yield (
            f"controlling for {', '.join(tally.spec.control)} reverses the gap in "
            f"{titles[row['metric']]} between {row['group_name']} and {row['reference_group']}: "
            f"{before:+.4f} raw, {row['difference']:+.4f} controlled."
        )
