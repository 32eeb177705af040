"""What a choice among models and cuts is made by: a utility, against the worst of some gaps."""

from __future__ import annotations

from fairsql.errors import suggest
from fairsql.metrics import Higher, Metric, Scale
from fairsql.spec import combinations, resolve
from fairsql.spec.models import Models
from fairsql.spec.parts import ratio_limits
from fairsql.spec.schema import Fields

# A tiny group's estimates are mostly noise, and the worst gap would nearly always be its own.
_SMALL_SHARE = 0.02
# Without `select`, a choice is judged on equalized odds, or without a label on the selection rate.
_USUAL_GAPS, _GAPS_WITHOUT_LABEL = ("tpr", "fpr"), ("selection_rate",)
_ERROR_RATES = ("fpr", "fnr", "fdr", "false_omission_rate", "under_rate", "over_rate")


def utility(spec: Fields) -> Metric | None:
    """The metric that says what a model or a cut costs, if the spec can give one."""
    usual = "mae" if spec.task == "regression" else "accuracy"
    metric = resolve.declared_metrics(spec).get(spec.utility or usual)
    return None if metric is None or resolve.missing_requirement(spec, metric) else metric


def unfit_utility(spec: Fields) -> str | None:
    name, declared = str(spec.utility), resolve.declared_metrics(spec)
    if name not in declared:
        return f'unknown metric "{name}". {suggest(name, declared)}'
    if reason := resolve.missing_requirement(spec, declared[name]):
        return f"{name} {reason}."
    metric = declared[name]
    if metric.higher is Higher.IS_WORSE or (name in _ERROR_RATES and not metric.is_users):
        return f"a higher {name} is worse. Name a metric of which more is better."
    reason = None if len(spec.models) > 1 else missing_for_frontier(spec)
    return reason and f"it is for the frontier, which {reason}."


def gap_metrics(spec: Fields) -> list[Metric]:
    """The selected metrics of the decisions, whose gaps the frontier judges.

    The utility is left out, since selecting it only asks to see it. It stays if it is the only one,
    or if a selected criterion includes it, which could otherwise pass with a gap unjudged.
    """
    if not spec.select:
        usual = _USUAL_GAPS if spec.label else _GAPS_WITHOUT_LABEL
        return [metric for metric in resolve.metrics(spec) if metric.name in usual]
    selected = resolve.selected_names(spec)
    every = [m for m in resolve.metrics(spec) if m.name in selected and m.is_of_decisions]
    criteria = (each for each in resolve.asked_criteria(spec) if each.name in spec.select)
    judged = {name for criterion in criteria for name in criterion.metrics}
    shown = {own.name for own in filter(None, [utility(spec)])} - judged
    return [metric for metric in every if metric.name not in shown] or every


def is_on_ratio(spec: Fields) -> bool:
    return bool(ratio_limits(spec)) and all(m.scale is Scale.RATIO for m in gap_metrics(spec))


def small_share(spec: Fields) -> float:
    return 0 if "min_share" in spec.model_fields_set else _SMALL_SHARE


def missing_for_frontier(spec: Fields) -> str | None:
    if reason := combinations.refusal(combinations.features(spec), "table frontier"):
        return reason
    if Models.of(spec).n_choices < 2:
        return "needs something to choose among: several thresholds, tops or models"
    if not (gaps := gap_metrics(spec)):
        return "needs a metric of the decisions in select, as in --select fpr"
    if utility(spec) is None:
        return "needs a utility. Give --label for accuracy, or name another metric with --utility"
    if ratio_limits(spec) and len({metric.scale for metric in gaps}) > 1:
        signed = next(metric.name for metric in gaps if metric.scale is not Scale.RATIO)
        return (
            f"needs one scale for its gaps, and {signed} has no ratio. Give max_difference as the "
            "only tolerance"
        )
    return None
