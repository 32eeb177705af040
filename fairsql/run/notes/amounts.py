"""Notes on rows that lack an amount."""

from __future__ import annotations

from collections.abc import Iterator

from fairsql.run.derive import Tally
from fairsql.run.diagnose import count_of_rows
from fairsql.sql.axes import decision_axis
from fairsql.sql.estimators.amount import absent_column


def notes(tally: Tally) -> Iterator[str]:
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
                "Its mean is of the others."
            )
