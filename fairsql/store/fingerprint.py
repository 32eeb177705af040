"""Which parts of a spec shape the tally, and which only shape what is derived from it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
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
# Fields that name a column which a spec may have or lack, and those whose absence changes no more.
_COLUMNS = {"label", "prediction", "score", "weight", "time", "unit"}
_ONLY_NAMES = {"table", "query", "where", "time_format", "column", "sql"}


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


def without_names(spec: Spec) -> dict[str, Any]:
    """The shape, without anything that names a table or a column of the source."""

    def blanked(fields: Mapping[str, Any]) -> dict[str, Any]:
        kept = {name: value for name, value in fields.items() if name not in _ONLY_NAMES}
        return kept | dict.fromkeys(kept.keys() & _COLUMNS, True)

    own = shape(spec)
    attributes = {name: blanked(each) for name, each in own.get("attributes", {}).items()}
    return blanked(own) | {
        "attributes": {name: each for name, each in attributes.items() if each},
        "amounts": sorted(spec.amounts),
        "models": [(name, blanked(each[name])) for each in own.get("models", ()) for name in each],
    }


def is_renamed(stored: Spec, spec: Spec) -> bool:
    """Whether the two could be one definition, over a source whose names have changed."""
    return without_names(stored) == without_names(spec)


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


def layout_fingerprint(spec: Spec) -> str:
    return _digest(without_names(spec))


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
