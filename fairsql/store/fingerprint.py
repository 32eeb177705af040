"""Digests that tell a run whether the stored tally, and the stored results, still fit its spec."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from fairsql.plan import Question
from fairsql.spec import Spec
from fairsql.sql.history.formats import FORMAT_VERSION
from fairsql.sql.plan import Plan
from fairsql.sql.tally.statistics import definition
from fairsql.version import VERSION

# Fields that name a column. The name may change, but whether there is such a column may not.
_OPTIONAL_COLUMNS = {"label", "prediction", "score", "weight", "time", "unit"}
# Fields that only say where in the source the values are found.
_SOURCE_NAMES = {"table", "query", "where", "time_format", "column", "sql"}
# Fields that change no period's rows in any table but `checks`, which every run derives again.
_NOT_OF_RESULTS = {
    *("name", "source", "store", "timeout", "since", "until", "lookback", "label_delay"),
    *("checks", "expect", "max_age", "suppress_below"),
}


def _without_names(question: Question) -> dict[str, Any]:
    """The tally's definition, without anything that names a table or a column of the source."""

    def blanked(fields: Mapping[str, Any]) -> dict[str, Any]:
        kept = {name: value for name, value in fields.items() if name not in _SOURCE_NAMES}
        return kept | dict.fromkeys(kept.keys() & _OPTIONAL_COLUMNS, True)

    own = definition(question)
    attributes = {name: blanked(each) for name, each in own.get("attributes", {}).items()}
    if listed := own.get("listed groups"):
        own["listed groups"] = {name: blanked(each) for name, each in listed.items()}
    return blanked(own) | {
        "attributes": {name: each for name, each in attributes.items() if each},
        "amounts": sorted(question.amounts),
        "models": [(name, blanked(each[name])) for each in own.get("models", ()) for name in each],
    }


def is_renamed(stored: Question, asked: Question) -> bool:
    """Whether the two could count the same tally, from a source whose names have changed."""
    return _without_names(stored) == _without_names(asked)


def groupings_added(stored: Question, asked: Question) -> list[str]:
    """The names of the new groupings, or none if the two tallies differ in any other way."""
    old, new = stored.membership.groupings.values(), asked.membership.groupings
    # Names that clash are numbered, so a new attribute could take the column of a stored one.
    keeps_columns = stored.attributes.keys.items() <= asked.attributes.keys.items()
    if not (keeps_columns and set(old) <= set(new.values())):
        return []
    # Listed groups need keys and measures that the stored rows lack.
    if stored.membership.listed != asked.membership.listed:
        return []
    if definition(asked.of_groupings(old)) != definition(stored):
        return []
    return [name for name, grouping in new.items() if grouping not in old]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _shape(question: Question, fields: dict[str, Any]) -> str:
    """The codes for missing are not in the stored digests where only amounts read them."""
    is_of_amounts = not (question.has_score or question.task.sums_outcomes)
    return digest({k: x for k, x in fields.items() if k != "missing" or not is_of_amounts})


def tally_fingerprint(question: Question) -> str:
    """Users have stored this digest, so it must never change for a given spec."""
    return _shape(question, definition(question))


def codes_fingerprint(question: Question) -> str:
    """What the tally's fingerprint leaves out."""
    return digest(question.amount_codes)


def layout_fingerprint(question: Question) -> str:
    """Like the tally's fingerprint, but it stays the same when the source's names change."""
    return _shape(question, _without_names(question))


def results_fingerprint(spec: Spec, plan: Plan, columns: Mapping[str, Mapping[str, str]]) -> str:
    """Equal for two runs only if they derive the same rows from the same period's tally.

    `columns` has the kind of each column of each table that is derived. They and the metrics are
    part of the digest because another build of fairsql may resolve the same spec to other ones.
    """
    question, validated = plan.question, plan.validated
    return digest(
        {
            "version": VERSION,
            "format": FORMAT_VERSION,
            "fields": spec.model_dump(mode="json", exclude=_NOT_OF_RESULTS),
            # The dump above can't tell a min_share of 0 from the default, and the frontier table
            # treats the two differently.
            "min_share": question.choice.small_share,
            "metrics": [metric.name for metric in question.metrics],
            "columns": columns,
            "unscaled_models": validated.unscaled_models if validated else (),
            "classes": list(validated.classes or ()) if validated else (),
        }
    )
