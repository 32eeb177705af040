"""Mantel and Haenszel's common odds ratio over strata, and its test."""

from __future__ import annotations

from fairsql.sql.core.expressions import Columns, case, over, sql, total
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import distributions

_SIZE = "(cell_yes + cell_no + cell_other_yes + cell_other_no)"
_OWN, _YES = "(cell_yes + cell_no)", "(cell_yes + cell_other_yes)"
_TERMS = {
    "mh_for": f"cell_yes * cell_other_no / {_SIZE}",
    "mh_against": f"cell_no * cell_other_yes / {_SIZE}",
    "mh_variance": f"{_OWN} * (cell_other_yes + cell_other_no) * {_YES} * (cell_no + cell_other_no)"
    f" / (POWER({_SIZE}, 2) * ({_SIZE} - 1))",
}


def pooled(rows: Relation, keys: list[str]) -> Relation:
    """Keeps only the `(all)` row of each group, and adds the test over its strata's tables."""
    is_stratum = "stratum <> '(all)' AND " + _SIZE
    sums = {
        # The variance needs a stratum of more than one row. The odds ratio needs only a total above
        # 0, since survey weights may be on any scale.
        name: over(total(sql(term), sql(f"{is_stratum} > {int(name == 'mh_variance')}")), keys)
        for name, term in _TERMS.items()
    }
    rows = rows.extend("strata_sums", "Mantel and Haenszel's sums over the strata.", sums)
    # This equals the observed count minus the expected one. As in R, the continuity correction
    # applies only from 0.5 up.
    distance = sql("ABS(mh_for - mh_against)")
    corrected = case([(sql("x >= 0.5 - 1e-9", x=distance), sql("x - 0.5", x=distance))], distance)
    columns: Columns = {
        "mh_z": sql("ABS(x) / SQRT(ABS(mh_variance))", x=corrected),
        "mh_t": distributions.tail_argument("mh_z"),
        "mh_log_tail": distributions.log_tail("mh_t"),
    }
    steps = [
        ("strata_tests", "Their z, corrected for continuity."),
        ("strata_tails", distributions.TAIL_PURPOSE),
    ]
    return rows.layered(steps, columns, where=sql("stratum = '(all)'"))


def results() -> Columns:
    """The odds ratio and its p-value, as expressions over the rows that `pooled` gives."""
    return {
        "mh_odds_ratio": sql("mh_for / mh_against"),
        "mh_p": distributions.two_sided_p("mh_z", "mh_t", "mh_log_tail"),
    }
