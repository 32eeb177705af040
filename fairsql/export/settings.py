"""What was audited and by which rules, in words."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator

from fairsql.errors import listing
from fairsql.export.text import amount, limit_text
from fairsql.metrics import Metric, Scale
from fairsql.run.derive import Tally
from fairsql.spec import Spec, resolve
from fairsql.spec.calendar import as_day, period_holding
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import DEFAULT_MAX_DIFFERENCE, Rules, ratio_limits
from fairsql.values import MISSING, number_text


def tolerance(rules: Rules, metrics: Iterable[Metric]) -> str:
    """Every limit that applies to these metrics, and no other."""
    names: dict[Scale, list[str]] = defaultdict(list)
    own = []
    for metric in metrics:
        if metric.max_difference is None:
            names[metric.scale].append(metric.name)
        else:
            own.append(f"{metric.name} within {limit_text(metric.max_difference)}")
    limits, difference, calibration = [], rules.max_difference, rules.max_calibration_error
    if Scale.RATIO in names and (ratios := ratio_limits(rules)):
        limits.append(f"ratio {ratios[0]:.3g} to {ratios[1]:.3g}")
    if difference is not None and names.keys() & {Scale.RATIO, Scale.DIFFERENCE}:
        limits.append(f"difference up to {limit_text(difference)}")
    elif Scale.DIFFERENCE in names:
        which = f" in {', '.join(names[Scale.DIFFERENCE])}" * (len(names) + len(own) > 1)
        limits.append(f"difference{which} up to {DEFAULT_MAX_DIFFERENCE}")
    if Scale.STANDARDIZED in names:
        limits.append(f"means within {rules.max_standardized_difference:.3g} standard deviations")
    if Scale.VALUE in names:
        bound = "a quarter of the base rate" if calibration is None else f"{calibration:.3g}"
        limits.append(f"calibration within {bound}")
    return ", ".join(limits + own) + _evidence(rules)


def check_tolerance(check: NamedCheck) -> str:
    metrics = check.judged
    if check.baseline is None:
        return tolerance(check.rules, metrics)
    is_ratio = all(check.is_on_ratio(metric.scale) for metric in metrics)
    more = f"a factor of {1 + check.max_change:.3g}" if is_ratio else limit_text(check.max_change)
    days = f"{check.baseline.since} to {check.baseline.until - datetime.timedelta(1)}"
    limit = f"between parity and the baseline's gap ({days}), give or take {more}"
    return limit + _evidence(check.rules)


def _evidence(rules: Rules) -> str:
    confidence = f"{'simultaneous ' * rules.simultaneous}{rules.confidence * 100:g}% intervals"
    evidence = "estimates" if rules.decide_by == "estimate" else confidence
    sides = ", on the adverse side only" * rules.adverse_only
    shares = f", for groups with {rules.min_share * 100:g}% of the rows" * bool(rules.min_share)
    return f"{sides}, judged on {evidence}{shares}"


def on_repeats(spec: Spec) -> str:
    if spec.unit:
        return "Intervals allow for people who have several rows."
    return "Intervals assume one row a person. If people repeat, give unit."


def on_hiding(spec: Spec) -> str:
    size = f"{spec.suppress_below:,} {'people' if spec.unit else 'rows'}"
    return f"groups of under {size}, and others that would give them away"


def _taken(tally: Tally) -> Iterator[str]:
    """For each top, the cut that was found and the share that was really taken."""
    spec = tally.spec
    within = " and ".join([*spec.per, *filter(None, [spec.period])])
    of_each = f" of each {within}" * bool(within)
    if spec.suppress_below:
        # The cut is one person's score.
        yield f"the top {resolve.tops(spec)[0]}{of_each}, by {spec.score}"
        return
    for top, own in tally.of_tops(["cut", "n_selected", "n_with_prediction"]).items():
        cuts = sorted(row["cut"] for row in own if row["cut"] is not None)
        taken, whole = (sum(row[n] for row in own) for n in ("n_selected", "n_with_prediction"))
        found = "nobody"
        if cuts:
            ends = " to ".join(dict.fromkeys(map(number_text, (cuts[0], cuts[-1]))))
            rows = f"{amount(taken)} row{'s' * (taken != 1)}"
            rows = f"a weight of {amount(taken)}" if spec.weight else rows
            found = f"{spec.score} >= {ends}, which takes {rows} ({taken / whole:.2%})"
        yield f"the top {top}{of_each}: {found}"


def _outcomes(tally: Tally) -> Iterator[tuple[str, str]]:
    spec = tally.spec
    if spec.task != "binary":
        noun = "class" if spec.task == "multiclass" else "value"
        if spec.label:
            yield f"True {noun}", spec.label
        yield f"Predicted {noun}", spec.prediction or ""
        if names := spec.classes or tally.plan.known_classes:
            yield "Classes", " < ".join(names) if spec.classes else f"{listing(names)} (no order)"
        return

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
    for taken in _taken(tally) if spec.top else ():
        yield "Predicted positive", taken


def _of_each_model(tally: Tally) -> Iterator[tuple[str, str]]:
    """What they all share stands once."""
    yield from (line for line in _outcomes(tally.once) if not line[0].startswith("Predicted"))
    for name, own in tally.of_models.items():
        lines = [line for line in _outcomes(own) if line[0].startswith("Predicted")]
        for term, meaning in lines or [("Score", own.spec.score or "")]:
            yield term, f"in {name}, {meaning}"


def settings(tally: Tally) -> Iterator[tuple[str, str]]:
    spec = tally.spec
    yield from _of_each_model(tally) if spec.models else _outcomes(tally)
    for metric in (metric for metric in tally.plan.metrics if metric.is_amount):
        better = spec.amounts[metric.name].better
        yield (
            "Amount",
            f"{metric.name}: the {metric.formula}" + f"; {better} is better" * bool(better),
        )
    if spec.favourable and spec.task == "binary":
        yield "Good for the person", f"a {spec.favourable} prediction"
    if spec.where:
        yield "Rows", " ".join(spec.where.split())
    bounds = [f"from {period_holding(as_day(spec.since), spec.period)}"] if spec.since else []
    if bounds := bounds + ([f"before {as_day(spec.until)}"] if spec.until else []):
        yield "Time", f"{spec.time} {', '.join(bounds)} (UTC)"
    if spec.weight:
        yield "Weights", f"{spec.weight} ({spec.weight_type})"
    if spec.unit:
        yield "One person", f"each {spec.unit}"
    if spec.control:
        kinds = "proportions" + " and means" * any(m.is_mean for m in tally.plan.metrics)
        yield "Controlled for", f"{', '.join(spec.control)} ({kinds} only; counts are raw)"
    if spec.missing:
        yield "Missing", ", ".join(spec.missing)
    if spec.unknown:
        yield "Not compared", ", ".join(dict.fromkeys([*spec.unknown, MISSING]))
    if spec.suppress_below:
        yield "Hidden", on_hiding(spec)
    if spec.select:
        yield "Selected", ", ".join(dict.fromkeys(spec.select))
    against = {"highest": "each metric's highest group", "rest": "everyone else"}
    against["best"] = "each metric's best-treated group"
    yield "Tolerance", tolerance(spec, resolve.metrics(spec))
    if isinstance(spec.reference, str) and spec.reference in against:
        yield "Reference", against[spec.reference]
