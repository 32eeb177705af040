"""Advice for a column that does not fit the spec's task, or can't be read as a number."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import as_flag
from fairsql.plan import Question
from fairsql.plan.tasks import Task
from fairsql.sources import notations
from fairsql.sources.notations import Evidence
from fairsql.sources.numbers import MINUS, OTHER_MARK, PERCENT
from fairsql.sources.request import NumberStyle
from fairsql.spec.yaml_file import as_yaml, as_yaml_line
from fairsql.sql.core import user_sql
from fairsql.values import FALSE_WORDS, TRUE_WORDS, loose_name, match_column, slug

_A_COUNT_OF = r"((n|no|num|number)_(of_)?|total_)?({})(_count|_total)?"
_NAMED_AS_TOTAL = re.compile(
    _A_COUNT_OF.format(
        "total|all|n|count|size|headcount|pool|applied|applicants|applications|candidates|people|"
        "employees|eligible"
    )
)
_NAMED_AS_THE_REST = re.compile(
    _A_COUNT_OF.format(r"(not|non)_\w+|reject\w*|denied|declined|failed")
)


@dataclass(frozen=True)
class Origin:
    """What a remedy in SQL must know of the source."""

    dialect: Dialect
    columns: Sequence[str] = ()

    def quoted(self, name: str) -> str:
        spelt = match_column(name, self.columns) or user_sql.column_spelling(name, self.dialect)
        return exp.to_identifier(spelt, quoted=True).sql(self.dialect.sqlglot)

    def literal(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.dialect.sqlglot)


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


def _rows_with(question: Question, columns: str) -> str:
    """A query of the audited table, with some more columns."""
    rows = question.rows
    source = f"({rows.query})" if rows.query else rows.table or "predictions"
    return f"SELECT t.*, {columns} FROM {source} t"


def _give(question: Question, query: str) -> str:
    replaced = "--query" if question.rows.query else "--table" if question.rows.table else None
    return (f"in place of {replaced} " if replaced else "") + f"give {as_flag('query', query)}"


def converted(question: Question, column: str, value: str) -> str:
    """The end of a sentence that advises auditing `value`, which is SQL, in place of the column."""
    new = f"{slug(column)}_value"
    query = _rows_with(question, f"{value} AS {new}")
    return f"use {new} in place of {column}, and {_give(question, query)}"


def as_share(amount: str, column: str, examples: Sequence[str]) -> str | None:
    """How to average a column of true and false. None if the examples are anything else."""
    if not all(x.strip().lower() in (*TRUE_WORDS, *FALSE_WORDS) for x in examples):
        return None
    is_true = f"LOWER({exp.column(column).sql()}) IN ({', '.join(map(repr, TRUE_WORDS))})"
    return (
        f"For the share that are true, write {as_yaml_line('amounts', {amount: {'sql': is_true}})}"
    )


def as_number(question: Question, origin: Origin, column: str, found: Evidence) -> str:
    """How to read a column whose numbers have signs or separators."""
    name = origin.quoted(column)
    if len(found.signs) > 1:
        sign = max(found.signs.keys() - {PERCENT}, key=lambda each: (len(each), each))
        where = f"{name} LIKE {origin.literal(f'%{sign}%')}"
        where = f"({question.rows.where}) AND {where}" if question.rows.where else where
        return (
            "Convert them to one unit in a query, or audit one at a time, as with "
            f"{as_flag('where', where)}"
        )
    mark, offers = notations.decimal_mark(found, NumberStyle()), []
    examples = [*found.unclear.values(), *found.signs.values(), *filter(None, [found.bare])]
    spaces = {c for c in "".join(examples) if not (c.isalnum() or c in f".,-+{found.sign}")}
    for each in mark or ".,":
        dropped = [found.sign if found.has_currency else "", OTHER_MARK[each], *sorted(spaces)]
        changes = {old: "-" if old == MINUS else "" for old in dropped if old}
        value = name
        for old, new in (changes | ({",": "."} if each == "," else {})).items():
            value = f"REPLACE({value}, {origin.literal(old)}, {origin.literal(new)})"
        unless_clear = (
            [] if mark else [f"its decimal mark is a {'point' if each == '.' else 'comma'}"]
        )
        ways = {f"all of it is in {found.sign}" if found.sign else "": value}
        if found.sign == PERCENT:
            ways = _ways_to_shares(question, origin, name, value)
        for condition, written in ways.items():
            conditions = " and ".join(filter(None, [*unless_clear, condition]))
            start = f"If {conditions}" if conditions else "To read it"
            offers.append(f"{start}, {converted(question, column, written)}")
    return "\n".join(offers)


def _ways_to_shares(question: Question, origin: Origin, name: str, value: str) -> dict[str, str]:
    """SQL that reads 7% as 0.07, for each meaning that a number without the sign may have."""
    missing = ", ".join(origin.literal(word) for word in question.outcomes.missing_words if word)
    hundredths = exp.DPipe(
        this=exp.Var(this=f"REPLACE({value}, '%', '')"), expression=exp.Literal.string("e-2")
    )
    share = hundredths.sql(origin.dialect.sqlglot)
    is_given = f"NULLIF(LOWER(TRIM({name})), '') NOT IN ({missing})"
    return {
        "a plain 7 in it means 7%": f"CASE WHEN {is_given} THEN {share} END",
        "a plain 0.07 in it means 7%": f"REPLACE({value}, '%', 'e-2')",
    }


def total_column(question: Question, origin: Origin) -> str | None:
    """The column that is named like a number of people, beside a count of those selected."""
    used = {match_column(name, origin.columns) for name in question.source_columns}
    others = [name for name in origin.columns if name not in used]
    named = (
        name
        for pattern in (_NAMED_AS_TOTAL, _NAMED_AS_THE_REST)
        for name in others
        if pattern.fullmatch(loose_name(name))
    )
    return question.sampling.weight or next(named, None)


def as_counts(question: Question, origin: Origin, column: str) -> str:
    """How to audit a table with a row for each group, in which the column counts the selected."""
    other = total_column(question, origin)
    selected, rest = origin.quoted(column), origin.quoted(other) if other else "TOTAL"
    if other and _NAMED_AS_THE_REST.fullmatch(loose_name(other)):
        condition = f"and {other} counts the others"
    else:
        condition, rest = f"out of {other or 'those in a column TOTAL'}", f"{rest} - {selected}"
    query = " UNION ALL ".join(
        _rows_with(question, f"{flag} AS is_selected, {size} AS n_people")
        for flag, size in ((1, selected), (0, rest))
    )
    return (
        f"If it counts the people who were selected, {condition}, use --prediction is_selected "
        f"--weight n_people --weight-type frequency, and {_give(question, query)}"
    )


def without_zeros(question: Question, name: str, origin: Origin) -> str:
    """How to audit an amount under `log` that has values of 0 or less."""
    amount = question.amounts[name]
    value = f"({amount.sql})" if amount.sql else origin.quoted(amount.column or name)
    kept = amount.model_dump(exclude_defaults=True, exclude={"column"})
    kept["sql"] = f"CASE WHEN {value} > 0 THEN {value} END"
    return f"Remove log, or leave those values out with {as_yaml_line('amounts', {name: kept})}"
