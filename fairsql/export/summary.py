"""What an audit comes to, in words. The terminal, the notebook and the report all say these."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from fairsql.export.text import figure, sentence, slice_title
from fairsql.metrics import Metric, Scale
from fairsql.metrics.criteria import CRITERIA, VERDICTS, Criterion
from fairsql.run.derive import Tally
from fairsql.run.local_database import Record
from fairsql.spec import Spec, resolve
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.parts import DEFAULT_MAX_DIFFERENCE, Rules, ratio_limits
from fairsql.sql.axes import slice_names
from fairsql.values import MISSING, number_text

ONE_ROW_A_PERSON = "Intervals assume one row a person."
# Each verdict has a shape of its own, so that none depends on colour.
MARKS = {"fail": "\N{MULTIPLICATION X}", "pass": "\N{CHECK MARK}", "inconclusive": "?"}
MARKS |= {"undefined": "\N{EMPTY SET}", "reference": "\N{MIDDLE DOT}"}
_MOST_GAPS = 6
Key = tuple[Any, ...]


def tolerance(rules: Rules, metrics: Iterable[Metric]) -> str:
    """Every limit that applies to these metrics, and no other."""
    names: dict[Scale, list[str]] = defaultdict(list)
    for metric in metrics:
        names[metric.scale].append(metric.name)
    limits, difference, calibration = [], rules.max_difference, rules.max_calibration_error
    if Scale.RATIO in names and (ratios := ratio_limits(rules)):
        limits.append(f"ratio {ratios[0]:.3g} to {ratios[1]:.3g}")
    if difference is not None and names.keys() & {Scale.RATIO, Scale.DIFFERENCE}:
        limits.append(f"difference up to {difference:.3g}")
    elif Scale.DIFFERENCE in names:
        which = f" in {', '.join(names[Scale.DIFFERENCE])}" * (len(names) > 1)
        limits.append(f"difference{which} up to {DEFAULT_MAX_DIFFERENCE}")
    if Scale.STANDARDIZED in names:
        limits.append(f"means within {rules.max_standardized_difference:.3g} standard deviations")
    if Scale.VALUE in names:
        bound = "a quarter of the base rate" if calibration is None else f"{calibration:.3g}"
        limits.append(f"calibration within {bound}")
    confidence = f"{'simultaneous ' * rules.simultaneous}{rules.confidence * 100:g}% intervals"
    evidence = "estimates" if rules.decide_by == "estimate" else confidence
    return f"{', '.join(limits)}, judged on {evidence}"


def settings(spec: Spec) -> Iterator[tuple[str, str]]:
    def positives(column: str, values: tuple[str, ...] | None) -> str:
        return f"{column} is {' or '.join(values) if values else '1, true or yes'}"

    if spec.label:
        yield "Truly positive", positives(spec.label, spec.positive)
    if spec.prediction:
        yield (
            "Predicted positive",
            positives(spec.prediction, spec.predicted_positive or spec.positive),
        )
    if cuts := [number_text(cut) for cut in resolve.thresholds(spec)]:
        shown = (
            ", ".join(cuts) if len(cuts) <= 6 else f"{len(cuts)} values, {cuts[0]} to {cuts[-1]}"
        )
        yield "Predicted positive", f"{spec.score} >= {shown}"
    if spec.where:
        yield "Rows", " ".join(spec.where.split())
    bounds = [f"from {period_holding(as_day(spec.since), spec.period)}"] if spec.since else []
    if bounds := bounds + ([f"before {as_day(spec.until)}"] if spec.until else []):
        yield "Time", f"{spec.time} {', '.join(bounds)} (UTC)"
    if spec.weight:
        yield "Weights", f"{spec.weight} ({spec.weight_type})"
    if spec.control:
        yield "Controlled for", f"{', '.join(spec.control)} (proportions only; counts are raw)"
    if spec.missing:
        yield "Missing", ", ".join(spec.missing)
    if spec.unknown:
        yield "Not compared", ", ".join(dict.fromkeys([*spec.unknown, MISSING]))
    if spec.select:
        yield "Selected", ", ".join(dict.fromkeys(spec.select))
    against = {"highest": "each metric's highest group", "rest": "everyone else"}
    yield "Tolerance", tolerance(spec, resolve.metrics(spec))
    if isinstance(spec.reference, str) and spec.reference in against:
        yield "Reference", against[spec.reference]


def grouped(rows: Iterable[Record], columns: list[str]) -> dict[Key, list[Record]]:
    found = defaultdict(list)
    for row in rows:
        found[tuple(row[name] for name in columns)].append(row)
    return found


def _unjudged(spec: Spec) -> list[Metric]:
    """The selected metrics that belong to none of the criteria."""
    judged = {name for criterion in resolve.criteria(spec) for name in criterion.metrics}
    return [m for m in resolve.metrics(spec) if spec.select and m.name not in judged]


def criteria(spec: Spec) -> list[Criterion]:
    """What gets a verdict in a summary. A selected metric stands for itself if it must."""
    alone = (Criterion(m.name, (m.name,), m.meaning, "") for m in _unjudged(spec))
    return [*resolve.criteria(spec), *alone]


def verdicts(tally: Tally) -> list[Record]:
    """A row for each of those and each group."""
    alone = [metric.name for metric in _unjudged(tally.spec)]
    rows = tally.records("disparities") if alone else []
    own = (row | {"criterion": row["metric"]} for row in rows if row["metric"] in alone)
    return [*tally.records("criteria"), *own]


def worst(rows: Iterable[Record]) -> str:
    return min((str(row["verdict"]) for row in rows), key=VERDICTS.index, default="reference")


@dataclass(frozen=True)
class Standing:
    """One criterion over all groups. `names` are those with the worst verdict, largest first."""

    criterion: str
    verdict: str
    passing: int
    judged: int
    names: list[str]


def standings(judgements: list[Record], groups: list[Record]) -> Iterator[Standing]:
    sizes = {group["group_key"]: group["n"] for group in groups}
    for (criterion,), rows in grouped(judgements, ["criterion"]).items():
        judged = [row for row in rows if row["verdict"] != "reference"]
        judged.sort(key=lambda row: -sizes[row["group_key"]])
        verdict = worst(judged) if judged else "undefined"
        names = [row["group_name"] for row in judged if row["verdict"] == verdict != "pass"]
        passing = sum(row["verdict"] == "pass" for row in judged)
        yield Standing(criterion, verdict, passing, len(judged), list(dict.fromkeys(names)))


def gaps_title(spec: Spec) -> str:
    return "Largest proven gaps" if spec.decide_by == "interval" else "Largest gaps"


def largest_gaps(spec: Spec, findings: list[Record]) -> list[Record]:
    """The highest findings, thinned so that one group or one metric does not fill the list."""
    # Metrics that mirror these, such as TNR for FPR, would say the same thing again.
    named = {name for c in CRITERIA.values() for name in c.metrics} | set(spec.metrics)
    named.discard("calibration_error")
    named.update(spec.select)
    ranked = [row for row in findings if row["metric"] in named] or findings
    ranked = _first(1, ranked, lambda row: (row["group_key"], row["metric"]))
    varied = len({row["metric"] for row in ranked}) > 2
    ranked = _first(2 if varied else _MOST_GAPS, ranked, lambda row: row["metric"])
    return _first(4, ranked, lambda row: row["group_key"])[:_MOST_GAPS]


def _first(most: int, rows: list[Record], kind: Callable[[Record], Hashable]) -> list[Record]:
    seen: Counter[Hashable] = Counter()
    kept = []
    for row in rows:
        seen[kind(row)] += 1
        if seen[kind(row)] <= most:
            kept.append(row)
    return kept


def gap_sentences(tally: Tally, findings: list[Record]) -> list[str]:
    slices, metrics = slice_names(tally.spec), {m.name: m for m in tally.plan.metrics}
    sentences = []
    for row in largest_gaps(tally.spec, findings):
        metric = metrics[row["metric"]]
        own = [name for name in slices if name != "threshold" or "prediction" in metric.needs]
        sentences.append(f"At {slice_title(row, own)}: " * bool(own) + sentence(row, metric))
    return sentences


def no_gaps(tally: Tally) -> str:
    """What to say when there are no findings."""
    if not tally.compares_groups():
        return "No group could be compared with another."
    return "No gap is shown to lie beyond the tolerance. An inconclusive one may still."


def is_bound(tradeoff: Record) -> bool:
    # A reference with no false positives implies 0 for all, which is no conflict.
    return bool(tradeoff["base_rates_differ"] and tradeoff["implied_fpr"])


def tradeoff_sentences(spec: Spec, tradeoffs: list[Record], groups: list[Record]) -> str | None:
    """What unequal base rates force on the group for which the evidence is strongest, if any."""
    slices = slice_names(spec)
    keys = [*slices, "group_key"]
    sizes = {tuple(group[key] for key in keys): group["n"] for group in groups}

    def evidence(row: Record) -> float:
        gap = row["base_rate"] - row["reference_base_rate"]
        return float(sizes[tuple(row[key] for key in keys)] * gap**2)

    row = max(filter(is_bound, tradeoffs), key=evidence, default=None)
    if row is None:
        return None
    group, reference = row["group_name"], row["reference_group"].replace("(rest)", "everyone else")
    rates = ("base_rate", "reference_base_rate", "implied_fpr", "reference_fpr")
    own, theirs, implied, fpr = (figure(row[name], share=True) for name in rates)
    where = f" at {slice_title(row, slices)}" if slices else ""
    beyond = ", which is impossible" if row["implied_fpr"] > 1 else ""
    return (
        f"Base rates differ{where} ({own} for {group}, {theirs} for {reference}) and the model "
        "makes errors, so equal PPV, FPR and FNR can't all hold, nor can calibration and both "
        f"balances. With the PPV and FNR of {reference}, the FPR of {group} would have to be "
        f"{implied} against {fpr}{beyond}."
    )
