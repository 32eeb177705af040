"""Sorts a command's flags by job for --help, and names those that do nothing in that command."""

from __future__ import annotations

from collections.abc import Sequence, Set

import click

_OF_THE_COMMAND, _OF_RULES = "Options", "How gaps are judged"
# The spec's fields by job, the everyday ones first. `by_job` fills in the two that are empty.
_SECTIONS = {
    "What to compare": (
        "by label prediction score threshold top amounts favourable reference select"
    ),
    _OF_THE_COMMAND: "",
    "Where the rows are": "table query where dialect timeout",
    "Several audits": "name extends",
    "What the columns hold": (
        "task classes positive predicted_positive missing score_range bins weight weight_type unit"
    ),
    "Groups and slices": (
        "intersections per control adjust pair unknown normalize_groups max_groups suppress_below"
    ),
    _OF_RULES: "",
    "Time": "time period since until timezone",
    "Checks and history": "expect max_age label_delay lookback store",
    "Your own metrics and words": "metrics utility wording",
    "How a file is written": "delimiter encoding decimal sheet time_format",
}
# By command: the flags that its help leaves out. They are accepted, so that one set serves all.
UNUSED = {
    "audit": {"lookback"},
    "report": {"lookback"},
    "check": {"lookback", "utility"},
    "materialize": {"adjust", "pair", "wording"},
    "sql": {"adjust", "max_groups", "suppress_below", "lookback", "wording", "name", "store"},
}


def by_job(
    options: Sequence[click.Parameter], rules: Set[str]
) -> list[tuple[str, list[click.Parameter]]]:
    """Each title with its options. `rules` are the fields that say how gaps are judged."""
    left = {option.name: option for option in options}
    found = {
        title: [left.pop(name) for name in names.split() if name in left]
        for title, names in _SECTIONS.items()
    }
    for name, option in left.items():
        found[_OF_RULES if name in rules else _OF_THE_COMMAND].append(option)
    return list(found.items())
