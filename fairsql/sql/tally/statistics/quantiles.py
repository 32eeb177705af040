"""The bands of the amounts that have a quantile. `tally/bands.py` gives the scan their columns."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.columns import Column
from fairsql.sql.core.expressions import Columns
from fairsql.sql.tally import amount_sums, bands
from fairsql.sql.tally.measures import Measure
from fairsql.sql.tally.statistics.statistic import Statistic


def _names(question: Question) -> list[str]:
    return [name for name, amount in question.amounts.items() if amount.quantile]


class Bands(Statistic):
    @property
    def is_used(self) -> bool:
        return bool(self.plan.layout.banded)

    @staticmethod
    def definition(question: Question) -> dict[str, Any]:
        # The bands give any quantile, so which one is asked for may change without a scan.
        kept = {bands.kept_under(question, name) for name in _names(question)}
        return {"quantile": {name: question.amounts[name].among for name in kept}}

    def key_columns(self) -> list[Column]:
        return [
            Column(bands.BAND_OF, "text", "In a row that counts a band of values, their amount."),
            Column(bands.BAND, "integer", "That band's number, which rises with the values."),
        ]

    def measures(self) -> list[Measure]:
        # The rule for history sees by these sums that an amount has been corrected.
        names = _names(self.question) if self.plan.layout.is_stored else []
        squares = (amount_sums.measure("lead2", name) for name in names)
        return [*bands.measures(self.question), *squares]

    def neutral(self) -> Columns:
        return {} if self.is_used else {bands.BAND: exp.Null()}
