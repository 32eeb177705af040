"""Which parts of a spec shape the tally, and which only shape what is derived from it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from fairsql.spec import Spec, choice, models, resolve
from fairsql.sql.axes import attribute_keys
from fairsql.sql.plan import Plan
from fairsql.sql.tally.spelling import allows_fractions
from fairsql.version import VERSION

_AS_GIVEN = (
    *("table", "query", "where", "label", "prediction", "score", "score_range", "weight"),
    *("per", "control", "normalize_groups", "time", "period", "time_format", "unit"),
)


def shape(spec: Spec) -> dict[str, Any]:
    """What a tally's rows depend on. Unset fields are left out, so new ones change nothing."""
    parts = {field: getattr(spec, field) for field in _AS_GIVEN} | {
        "threshold": resolve.thresholds(spec),
        "bins": resolve.bin_edges(spec) if resolve.has_score(spec) else None,
        "by": sorted(resolve.groupings(spec)),
        "attributes": {
            name: spec.attributes[name].model_dump(exclude_none=True)
            for name in resolve.keyed_attributes(spec)
            if name in spec.attributes
        },
        "task": spec.task if spec.task != "binary" else None,
        "top": resolve.tops(spec),
        # A list, since it matters which is first.
        "models": [
            {name: model.model_dump(exclude_none=True)}
            for name, model in models.named(spec).items()
        ],
        "amounts": {name: a.sql or a.column or name for name, a in spec.amounts.items()},
        "positive": allows_fractions((*(spec.positive or ()), *(spec.predicted_positive or ()))),
        "classes": allows_fractions(spec.classes),
        # Any other text is classified later, or could not have been read as a score.
        "missing": resolve.missing_numbers(spec)
        if resolve.has_score(spec) or spec.task == "regression"
        else None,
    }
    return {field: value for field, value in parts.items() if value}


def groupings_added(stored: Spec, spec: Spec) -> list[str]:
    """By name, if the two differ in shape by nothing else."""
    old, new = resolve.groupings(stored), resolve.groupings(spec)
    without = spec.model_copy(update={"by": stored.by, "intersections": stored.intersections})
    # Names that clash are numbered, so a new one could take a stored column.
    keeps_columns = attribute_keys(stored).items() <= attribute_keys(spec).items()
    if set(old) <= set(new) and shape(without) == shape(stored) and keeps_columns:
        return [resolve.grouping_name(grouping) for grouping in new if grouping not in old]
    return []


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def tally_fingerprint(spec: Spec) -> str:
    return _digest(shape(spec))


def results_fingerprint(plan: Plan, named: Sequence[str]) -> str:
    """Equal for two runs only if they derive the same rows from the same period's tally."""
    unrelated = {"source", "timeout", "checks", "max_age", "lookback", "since", "until"}
    unrelated |= {"expect", "label_delay", "suppress_below"}
    fields = plan.spec.model_dump(mode="json", exclude=unrelated)
    known = [bool(plan.known_unscaled), list(plan.known_classes or ()), *plan.unscaled_models]
    # The frontier tells a min_share of 0 from none.
    return _digest([VERSION, fields, choice.min_share(plan.spec), *known, *sorted(named)])


def spec_text(spec: Spec) -> str:
    """The spec as the run log keeps it: JSON, without the source."""
    fields = spec.model_dump(mode="json", exclude_unset=True, exclude={"source", "timeout"})
    return json.dumps(fields)
