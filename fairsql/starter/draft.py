"""The commented text of a first spec."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from fairsql import addresses
from fairsql.errors import listing
from fairsql.spec import Spec
from fairsql.spec.model import split_address
from fairsql.spec.yaml_file import as_yaml, as_yaml_line, spec_as_yaml
from fairsql.starter.guesses import Guesses
from fairsql.values import slug, unused_name, visible

_ORDER = (
    (
        *("task", "label", "positive", "prediction", "predicted_positive"),
        *("score", "score_range", "threshold"),
    ),
    ("attributes", "by", "reference"),
    ("time",),
)
_CRITERIA = {
    "binary": "equalized_odds",
    "multiclass": "equal_opportunity",
    "regression": "equal_error",
}
_COMMENT_COLUMN = 32


def portable_source(source: str, folder: Path) -> tuple[str, dict[str, str]]:
    """The source as a spec in that folder must give it, and what each variable in it stands for."""
    scheme, path = split_address(source)
    if path is not None and not (path.startswith(("~", "${")) or Path(path).is_absolute()):
        source = scheme + os.path.relpath(path, folder)
    variables: dict[str, str] = {}

    def variable(option: str, _secret: str) -> str:
        variables[name := unused_name(f"FAIRSQL_{slug(option).upper()}", variables)] = option
        return "${" + name + "}"

    return addresses.shown(source, variable), variables


def _commented(lines: str, comment: str) -> str:
    first, _, others = lines.partition("\n")
    return f"{first:{_COMMENT_COLUMN - 2}}  # {visible(comment)}\n{others}"


def _lines(name: str, value: Any) -> str:
    if name == "attributes":
        return "attributes:\n" + "".join(f"  {as_yaml_line(*each)}\n" for each in value.items())
    return f"{as_yaml_line(name, value)}\n" if name == "reference" else as_yaml({name: value})


def text(given: Spec, guessed: Guesses) -> str:
    fields = guessed.fields | guessed.scale()
    outcomes, groups, time = (
        "".join(
            _commented(_lines(name, fields[name][0]), f"guess: {fields[name][1]}")
            for name in names
            if name in fields
        )
        for names in _ORDER
    )
    if "label" not in fields:
        outcomes = _commented("# label: COLUMN", "what really happened, if it is known") + outcomes
    if not {"score", "prediction"} & set(fields):
        outcomes += _commented("# prediction: COLUMN", "needed, or else score and threshold")
        outcomes += _commented("# amounts: [COLUMN]", "or a number to compare, such as pay")
    if guessed.task == "binary":
        good = "to do: or positive; the prediction that is good for the person"
        outcomes += _commented("# favourable: negative", good)
    elif guessed.task == "multiclass":
        outcomes += _commented("# classes: [LOWEST, HIGHEST]", "to do: if they have an order")
    if guessed.repeating_id:
        line = visible(as_yaml({"unit": guessed.repeating_id.name}).strip())
        outcomes += _commented(f"# {line}", "to do: if this is a person, who has several rows")
    if "by" not in fields:
        groups += _commented("# by: [COLUMN]", "needed: the groups to compare")
    if guessed.other_groups:
        groups += f"# Other columns with few values: {visible(listing(guessed.other_groups, 5))}\n"
    if time:
        time += _commented("# period: month", "repeats the audit for each month")
    elif guessed.other_time:
        line = visible(as_yaml({"time": guessed.other_time}).strip())
        time = _commented(f"# {line}", "guess: it may need time_format")
    criterion = _CRITERIA[guessed.task] if "label" in fields else "demographic_parity"
    checks = (
        _commented("checks:", "what fairsql check gates on")
        + _commented(f"  - criterion: {criterion}", "guess: fairsql metrics lists the others")
        + _commented("    simultaneous: true", "so that many groups don't fail by chance")
    )
    head = (
        "# Guessed from the columns' names and values. Correct each guess before you rely on it.\n"
    )
    return "\n".join(filter(None, [head + spec_as_yaml(given), outcomes, groups, time, checks]))
