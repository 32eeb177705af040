"""Advice for a column that does not fit the spec's task, or can't be read as a number."""

from __future__ import annotations

import re

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.tasks import Task
from fairsql.spec.yaml_file import as_yaml, as_yaml_line
from fairsql.values import FALSE_WORDS, TRUE_WORDS

# An amount of money such as $1,200.50. The groups capture a leading currency sign, a thousands
# separator and a trailing sign.
_MONEY = re.compile(r"-?([$£¥€₹]?)-?(?:\d{1,3}(,)\d{3}(?:,\d{3})*|\d+)(?:\.\d+)? ?([$£¥€₹]?)")


def as_task(question: Question, task: type[Task], condition: str) -> str:
    """A sentence that advises another task, with all else that must change for it."""
    model, outcomes = question.models.shared, question.outcomes
    unfit = {
        "score": model.score,
        "threshold": model.threshold,
        "top": model.top,
        "positive": outcomes.positive,
        "predicted_positive": outcomes.predicted_positive,
        "classes": question.task.classes or None,
    }
    advice = f"{condition}, give --task {task.name}"
    if not (model.prediction or question.models.named):
        column = model.score if model.score and task.sums_outcomes else "COLUMN"
        advice += f" --prediction {column}"
    dropped = " and ".join(field for field, value in unfit.items() if value is not None)
    return f"{advice}, without {dropped}." if dropped else f"{advice}."


def as_score(column: str, *, in_models: bool) -> str:
    if in_models:
        fields = as_yaml({"score": column, "threshold": 0.5}, in_braces=True)
        return f"give that model {fields.strip()}"
    return f"use --score {column} --threshold 0.5 in place of --prediction"


def as_amount(name: str, column: str, template: str) -> str:
    """The line of a spec that declares an amount as SQL. The column fills the template's braces."""
    return as_yaml_line("amounts", {name: {"sql": template.format(exp.column(column).sql())}})


def as_number(column: str, examples: list[str], amount: str | None) -> str | None:
    """How to convert values such as $1,200 or true. None if they more likely mean missing."""
    if amount and all(x.strip().lower() in (*TRUE_WORDS, *FALSE_WORDS) for x in examples):
        is_true = f"LOWER({{}}) IN ({', '.join(map(repr, TRUE_WORDS))})"
        return f"For the share that are true, write {as_amount(amount, column, is_true)}"
    # A spreadsheet error such as #DIV/0! contains a digit, but is not a number.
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
