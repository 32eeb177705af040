"""Advice for a column that does not fit the spec's task, or can't be read as a number."""

from __future__ import annotations

import re

from sqlglot import exp

from fairsql.spec import Spec
from fairsql.spec.yaml_file import as_yaml, as_yaml_line
from fairsql.values import FALSE_WORDS, TRUE_WORDS

# Commas that can only stand between thousands, and a currency's sign on either side.
_MONEY = re.compile(r"-?([$£¥€₹]?)-?(?:\d{1,3}(,)\d{3}(?:,\d{3})*|\d+)(?:\.\d+)? ?([$£¥€₹]?)")


def as_task(spec: Spec, task: str, condition: str) -> str:
    """A sentence that gives the task, with all else that must change for it."""
    unfit = ("score", "threshold", "top", "positive", "predicted_positive", "classes")
    dropped = " and ".join(field for field in unfit if getattr(spec, field) is not None)
    column = spec.score if spec.score and task == "regression" else "COLUMN"
    prediction = f" --prediction {column}" * (not (spec.prediction or spec.models))
    return f"{condition}, give --task {task}{prediction}{f', without {dropped}' * bool(dropped)}."


def as_score(column: str, *, in_models: bool) -> str:
    if in_models:
        fields = as_yaml({"score": column, "threshold": 0.5}, in_braces=True)
        return f"give that model {fields.strip()}"
    return f"use --score {column} --threshold 0.5 in place of --prediction"


def as_amount(name: str, column: str, template: str) -> str:
    """A line of the spec, with the column in the template's braces."""
    return as_yaml_line("amounts", {name: {"sql": template.format(exp.column(column).sql())}})


def as_number(column: str, examples: list[str], amount: str | None) -> str | None:
    """For values that hold a figure, and so don't mean missing. None for any others."""
    if amount and all(x.strip().lower() in (*TRUE_WORDS, *FALSE_WORDS) for x in examples):
        is_true = f"LOWER({{}}) IN ({', '.join(map(repr, TRUE_WORDS))})"
        return f"For the share that are true, write {as_amount(amount, column, is_true)}"
    # A spreadsheet's #DIV/0! has a digit, and is no figure.
    if not all(re.match(r"[^#]*\d", example) for example in examples):
        return None
    found = [_MONEY.fullmatch(example.strip()) for example in examples]
    signs = {sign for each in found if each for sign in each.groups() if sign}
    if not (amount and signs and all(found)):
        return f"Convert it to a number in {'its sql' if amount else 'a query'}."
    template = "{}"
    for sign in sorted(signs | {","}):
        template = f"REPLACE({template}, '{sign}', '')"
    return f"If its commas stand between thousands, write {as_amount(amount, column, template)}"
