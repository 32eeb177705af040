"""Expected and observed rates, bin by bin."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import ClassVar

from sqlglot import exp

from fairsql.metrics import Interval
from fairsql.spec import Spec, resolve
from fairsql.spec.suppression import UNPROTECTED
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import col, sql
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.derive import Derivation
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import Query, Table, group_order, own_side

_WORKING_NAMES = {
    "n": "scored_labelled",
    "mean_score": "bin_mean",
    "low": "rate_low",
    "high": "rate_high",
}


def _metrics(spec: Spec) -> list[str]:
    return [m.name for m in resolve.metrics(spec) if m.interval is Interval.CALIBRATION]


class Calibration(Table):
    name = "calibration"
    description = "A row for each group and score bin."
    own = (
        *("bin_low", "bin_high", "n", "mean_score", "expected_rate", "observed_rate"),
        *("low", "high", "reference_rate"),
    )
    meanings: ClassVar[Mapping[str, str]] = {
        "n": "Rows in the bin that have a label.",
        "low": "The lower bound of the observed rate.",
        "high": "The upper bound of the observed rate.",
    }

    def lacks(self, spec: Spec) -> str | None:
        if spec.control:
            return "is not standardised, so control leaves it out"
        if spec.suppress_below:
            return UNPROTECTED
        if not (spec.label and resolve.has_score(spec)):
            return "needs a label and a score"
        return None if _metrics(spec) else "needs calibration_error or calibration_gap in select"

    def narrowed(self, plan: Plan) -> Plan:
        return plan.narrowed(_metrics(plan.spec))

    def query(self, derived: Derivation) -> Query:
        plan = derived.plan
        rows = with_edges(plan, derived.parts, sql("scored_labelled > 0"))
        given = {name: col(working) for name, working in _WORKING_NAMES.items()}
        return Query(rows, [*group_order(plan), "score_bin"], given)


def with_edges(plan: Plan, rows: Rows, has_rows: exp.Expr) -> Rows:
    """The bins that have rows. There are none while any score lies off the scale."""
    edges = [
        {"bin_number": i, "lower_edge": low, "upper_edge": high}
        for i, (low, high) in enumerate(pairwise(plan.layout.cells.edges))
    ]
    return rows.extend(
        "bin_rows",
        "The bins that have rows, with their edges.",
        {"bin_low": plan.double("lower_edge"), "bin_high": plan.double("upper_edge")},
        join=pipeline.constants("edges", edges),
        on=sql("bin_number = score_bin"),
        where=own_side(plan, has_rows, sql("unscaled = 0") if "unscaled" in rows else None),
        merging="merge",
    )
