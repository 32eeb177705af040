"""Notes on rows that lack an amount, and on settings that don't do to one what they seem to."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.errors import listing
from fairsql.run.derive import Tally
from fairsql.run.diagnose import count_of_rows
from fairsql.run.remedies import as_amount
from fairsql.spec import resolve
from fairsql.sql.axes import decision_axis
from fairsql.sql.estimators.amount import absent_column
from fairsql.values import number_text


def notes(tally: Tally) -> Iterator[str]:
    spec = tally.spec
    yield from _absent(tally)
    if (codes := resolve.missing_numbers(spec)) and (columns := resolve.amount_columns(spec)):
        (name, column), code = next(iter(columns.items())), number_text(codes[0])
        yield (
            f"{code} is missing in a label, prediction or score, and counts in an amount. To leave "
            f"it out there, write {as_amount(name, column, f'NULLIF({{}}, {code})')}"
        )
    limited = {check.metric for check in spec.checks if check.max_difference is not None}
    unlimited = (m for m in tally.plan.metrics if m.is_amount and m.max_difference is None)
    if spec.control and (names := [m.name for m in unlimited if m.name not in limited]):
        yield (
            f"the gap in {listing(names)} is judged in standard deviations of all the rows, which "
            "the strata can make large enough to pass a gap that matters. Give the amount a "
            "max_difference, in its own units."
        )


def _absent(tally: Tally) -> Iterator[str]:
    spec, axis = tally.spec, decision_axis(tally.spec)
    amounts = [metric for metric in tally.plan.metrics if metric.is_amount]
    rows = tally.of_totals([*map(absent_column, amounts)]) if amounts else []
    for metric in amounts:
        # Every slice of that axis holds all the rows, but a row is of only one class.
        is_split = spec.task == "multiclass" and metric.among in ("selected", "positive")
        own = (row for row in rows if not axis or (row[axis.name] == axis.usual) != is_split)
        if absent := round(sum(row[absent_column(metric)] for row in own)):
            count = f"rows of weight {absent:,}" if spec.weight else count_of_rows(absent)
            among = f" of those that are {metric.among}" * (metric.among != "all")
            yield (
                f"amounts.{metric.name} is missing, NaN or infinite in {count}{among}. "
                "They are left out of its mean."
            )
