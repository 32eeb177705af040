"""Finds a column that seems to identify people and has the same ones in several rows."""

from __future__ import annotations

import math
import re

from sqlglot import exp

from fairsql.errors import as_flag
from fairsql.run.locate import Located
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.sources.database import Database
from fairsql.sql.core.expressions import all_of, native, sql, texts
from fairsql.sql.core.pipeline import named
from fairsql.sql.core.rendering import render
from fairsql.sql.tally.source_row import SourceRow
from fairsql.values import words_of

_PERSON = (
    "user|customer|applicant|person|patient|member|client|borrower|candidate|employee|student|"
    "defendant|subject|account"
)
_ID = "id|uid|uuid|userid|pid"
# A column called "member" or "subject" with no more values than this is a category, and no id.
_MOST_CATEGORIES = 50
# Repeats matter once they can make a variance this many times as large.
_LEAST_DESIGN_EFFECT = 1.1
# Of a larger source, only the ids that hold about this many rows are counted, to bound the memory.
_SAMPLE_ROWS = 200_000


def is_named_as_id(name: str) -> bool:
    # A name such as customer_age or account_balance mentions a person, but is not an id.
    return _names_an_id_of_people(name) or bool(re.fullmatch(f"{_PERSON}|{_ID}", name.lower()))


def _names_an_id_of_people(name: str) -> bool:
    patterns = (_PERSON, f"{_ID}|no|num|number|key|ref")
    return all(any(re.fullmatch(each, word) for word in words_of(name)) for each in patterns)


def repeating_id(results: Results, database: Database, located: Located) -> str | None:
    """Takes another pass over that column, so a large source is looked at only after a fail."""
    question = results.question
    if question.sampling.unit or not located.table:
        return None
    used = set(located.source.spellings.values())
    names = [name for name in located.kinds if name not in used and is_named_as_id(name)]
    # Under `suppress_below`, the note must not depend on a fail, which may be a hidden group's.
    is_optional = bool(names) and results.n_rows > _SAMPLE_ROWS and not question.suppress_below
    if is_optional and not results.has_fails():
        return None
    names.sort(key=lambda name: not _names_an_id_of_people(name))
    return next((name for name in names if _repeats(results, database, located, name)), None)


def _repeats(results: Results, database: Database, located: Located, name: str) -> bool:
    plan, row = results.plan, SourceRow(results.plan, located.source)
    column, one_in = row.column(name), math.ceil(results.n_rows / _SAMPLE_ROWS)
    is_sampled = all_of(row.condition(None), sql("HASH(x) % n = 0", x=column, n=one_in))
    # As an aggregate, the test is made once for each id, and not for each of the source's rows.
    written = native(plan.dialect, plan.dialect.text, sql("MIN(x)", x=column))
    word, missing = (
        native(plan.dialect, plan.dialect.folded, written),
        plan.question.outcomes.missing_words,
    )
    is_given = sql("x NOT IN (words)", x=word, words=texts(missing))
    # Groups are compared within a slice, where a person who is once in each does no harm.
    per = (plan.question.attributes.definition(each).column for each in plan.question.per)
    keys = [column, *(row.column(each) for each in per if each)]
    sizes = exp.select(exp.alias_(sql("COUNT(*)"), "n")).from_(located.source.relation.copy())
    sizes = sizes.where(is_sampled).group_by(*keys).having(is_given)
    totals = exp.select(sql("COUNT(*)"), sql("SUM(n)"), sql("SUM(n * n)")).from_(named(sizes))
    [(n_ids, n_rows, squares)] = database.fetch(render(totals, plan.dialect, "repeated ids"))
    fewest = 2 if _names_an_id_of_people(name) else _MOST_CATEGORIES
    return bool(n_ids and n_ids * one_in > fewest and squares >= _LEAST_DESIGN_EFFECT * n_rows)


def on_repeats(name: str) -> Note:
    return Note(
        f'the column "{name}" has the same value in several rows. If it identifies a person, the '
        "intervals are too narrow, and a fail may be chance.",
        f"To allow for that, give {as_flag('unit', name)}",
    )
