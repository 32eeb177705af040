"""Notes on rows that lack an amount, and on settings that may mislead when amounts are used."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.diagnose import count_of_rows
from fairsql.run.remedies import as_amount
from fairsql.run.results import Results
from fairsql.sql.estimators.amount import absent_column
from fairsql.values import number_text


def notes(results: Results) -> Iterator[str]:
    question = results.question
    yield from _absent(results)
    if (codes := question.outcomes.missing_numbers) and (columns := question.amount_columns):
        (name, column), code = next(iter(columns.items())), number_text(codes[0])
        yield (
            f"{code} is missing in a label, prediction or score, and counts in an amount. To leave "
            f"it out there, write {as_amount(name, column, f'NULLIF({{}}, {code})')}"
        )
    checks = (each.check for each in question.checklist.runnable)
    limited = {check.metric for check in checks if check.max_difference is not None}
    unlimited = (m for m in results.metrics if m.is_amount and m.max_difference is None)
    if question.control and (names := [m.name for m in unlimited if m.name not in limited]):
        yield (
            f"the gap in {listing(names)} is judged in standard deviations of all the rows, which "
            "the strata can make large enough to pass a gap that matters. Give the amount a "
            "max_difference, in its own units."
        )


def _absent(results: Results) -> Iterator[str]:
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
            yield (
                f"amounts.{metric.name} is missing, NaN or infinite in {count}{among}. "
                "They are left out of its mean."
            )
