"""Notes on rows that lack an amount."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.diagnose import count_of_rows
from fairsql.run.note import Note
from fairsql.run.results import Results
from fairsql.sql.estimators.amount import absent_column


def notes(results: Results) -> Iterator[Note]:
    question, axis = results.question, results.question.decision_axis
    amounts = [metric for metric in results.metrics if metric.is_amount]
    rows = results.of_totals([*map(absent_column, amounts)]) if amounts else []
    for metric in amounts:
        # Each slice along the decision axis (a threshold, a top or a class) holds all the rows, so
        # one slice is enough. The exception is a mean among selected or positive rows under
        # multiclass. A row is one of those for only one class, so the classes are added up.
        is_split = bool(question.task.class_axis) and metric.among in ("selected", "positive")
        own = (row for row in rows if not axis or (row[axis.name] == axis.usual) != is_split)
        if absent := round(sum(row[absent_column(metric)] for row in own)):
            count = (
                f"rows of weight {absent:,}" if question.sampling.weight else count_of_rows(absent)
            )
            among = f" of those that are {metric.among}" if metric.among != "all" else ""
            yield Note(
                f"the amount {metric.name} is missing, NaN or infinite in {count}{among}. "
                f"They are left out of its {'quantile' if metric.quantile else 'mean'}."
            )
