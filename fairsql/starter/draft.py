"""The commented text of a first spec."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from fairsql import addresses
from fairsql.spec import Spec
from fairsql.spec.places import split_address
from fairsql.spec.yaml_file import as_yaml, as_yaml_line, spec_as_yaml
from fairsql.starter.guesses import SUBJECTS, Guesses
from fairsql.values import slug, unused_name, visible

_ORDER = (
    (
        *("task", "classes", "label", "positive", "prediction", "predicted_positive"),
        *("score", "score_range", "threshold", "amounts", "weight", "weight_type"),
    ),
    ("attributes", "by", "reference"),
    ("time",),
)
# For a field that was not chosen: what stands for its value, and what the field is.
_BLANKS = {
    "task": ("KIND", "what the label and the prediction hold"),
    "classes": ("[LOWEST, HIGHEST]", "if the classes have an order"),
    "label": ("COLUMN", "what really happened, if it is known"),
    "positive": ("VALUE", "the label that counts as positive"),
    "prediction": ("COLUMN", "the decision"),
    "predicted_positive": ("VALUE", "the prediction that counts as positive"),
    "score": ("COLUMN", "a score, which needs a threshold"),
    "amounts": ("[COLUMN]", "a number to compare, such as pay"),
    "weight": ("COLUMN", "what each row stands for, with weight_type"),
    "by": ("[COLUMN]", "the groups to compare"),
    "time": ("COLUMN", "when the row was scored"),
}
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
    if name in ("attributes", "amounts"):
        return f"{name}:\n" + "".join(f"  {as_yaml_line(*each)}\n" for each in value.items())
    return f"{as_yaml_line(name, value)}\n" if name == "reference" else as_yaml({name: value})


def _field(name: str, guessed: Guesses) -> str:
    """The field with its guess, or as a comment with any candidates, or nothing."""
    fields = guessed.fields | guessed.scale()
    candidates = guessed.unsure_among(name)
    if name in fields:
        others = (
            visible(f"# Other candidates for {name}: {candidates}") + "\n" if candidates else ""
        )
        return _commented(_lines(name, fields[name][0]), f"guess: {fields[name][1]}") + others
    has_subject = fields.keys() & set(SUBJECTS)
    is_expected = name == "by" or (name == "label" and guessed.has_decisions)
    if not (candidates or is_expected or (name in SUBJECTS and not has_subject)):
        return ""
    blank, meaning = _BLANKS[name]
    return _commented(
        f"# {name}: {blank}", f"{meaning}; unsure among {candidates}" if candidates else meaning
    )


def _checks(guessed: Guesses) -> str:
    if amounts := guessed.fields.get("amounts"):
        subject, comment = f"metric: {next(iter(amounts[0]))}", "guess: the first amount"
    else:
        criterion = _CRITERIA[guessed.task] if "label" in guessed.fields else "demographic_parity"
        subject, comment = f"criterion: {criterion}", "guess: fairsql metrics lists the others"
    return (
        _commented("checks:", "what fairsql check gates on")
        + _commented(f"  - {subject}", comment)
        + _commented("    simultaneous: true", "so that many groups don't fail by chance")
    )


def text(given: Spec, guessed: Guesses) -> str:
    outcomes, groups, time = ("".join(_field(name, guessed) for name in names) for names in _ORDER)
    if guessed.has_decisions:
        good = "to do: which prediction is good for the person, negative or positive"
        outcomes += _commented("# favourable: negative", good)
    if guessed.repeating_id:
        line = visible(as_yaml({"unit": guessed.repeating_id.name}).strip())
        outcomes += _commented(
            f"# {line}", "to do: uncomment if this identifies a person with several rows"
        )
    if "time" in guessed.fields:
        time += _commented("# period: month", "repeats the audit for each month")
    # A check of something that the spec lacks would stop the audit that the user goes on to write.
    checks = _checks(guessed) if guessed.fields.keys() & set(SUBJECTS) else ""
    head = (
        "# Guessed from the columns' names and values. Correct each guess before you rely on it.\n"
    )
    return "\n".join(filter(None, [head + spec_as_yaml(given), outcomes, groups, time, checks]))
