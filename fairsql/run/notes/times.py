"""Notes on rows without a time."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.plan import Question
from fairsql.run.diagnose import count_of_rows
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.sql.core.expressions import sql


def notes(results: Results) -> Iterator[Note]:
    if results.question.timeline.column:
        undated = sql("attribute = '(all)' AND latest_time IS NULL")
        if count := results.summary({"n": sql("SUM(n_rows)")}, where=undated)[0]["n"]:
            unread = "If it has values, they can't be read here: make them ISO dates in a query."
            note = on_undated(results.question, count)
            yield Note(note.fact, unread) if count == results.n_rows else note


def on_undated(question: Question, count: int) -> Note:
    fate = "They are left out, since they can't be placed within the time bounds."
    if question.period:
        fate = "They form a slice of their own, without a period. A check blocks if they are many."
    elif not question.timeline.is_bounded:
        fate = "They are audited with the others."
    return Note(f'time "{question.timeline.column}" is missing in {count_of_rows(count)}. {fate}')
