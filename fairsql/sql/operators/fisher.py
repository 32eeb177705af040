"""Fisher's exact test.

Few engines have a gamma function, so the probability of each possible 2 x 2 table is worked out
from that of the table before it.
"""

from __future__ import annotations

from dataclasses import replace

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import Columns, over, sql
from fairsql.sql.core.relation import Relation

# The test is run only if the smallest row or column total is at most this. That total plus one is
# the number of possible tables.
LARGEST_MARGIN = 1000
_BASE = 32
# The tolerance within which two tables count as equally likely. R uses the same value.
_TIE = "1e-7"


def margins() -> Columns:
    """The smallest margin of `cell_yes`, `cell_no`, `cell_other_yes` and `cell_other_no`."""
    cells = ("yes", "no", "other_yes", "other_no")
    whole = {
        f"whole_{cell}": sql("FLOOR(COALESCE(x, 0) + 0.5)", x=f"cell_{cell}") for cell in cells
    }
    return whole | {
        "rounding": sql(" + ".join(f"ABS(cell_{cell} - whole_{cell})" for cell in cells)),
        "observed_step": sql("LEAST(whole_yes, whole_other_no)"),
        "least_margin": sql("LEAST(whole_yes, whole_other_no) + LEAST(whole_no, whole_other_yes)"),
    }


def tested(rows: Relation, keys: list[str]) -> Relation:
    """With the two-sided `exact_p` on each row whose `is_exact` is 1, after `margins`."""
    rows, numbers = rows.with_facts(*rows.columns), range(_BASE)
    purpose = "A row for each table with the same margins"
    rows = rows.extend(
        "table_blocks",
        f"{purpose}, {_BASE} at a time.",
        {},
        join=pipeline.constants("blocks", [{"first_step": i * _BASE} for i in numbers]),
        where=sql("first_step = 0 OR is_exact = 1 AND first_step <= least_margin"),
    )
    rows = rows.extend(
        "possible_tables",
        f"{purpose}. Each step moves one more row from no to yes.",
        {
            "nth_step": sql("first_step + later_step"),
            "moved": sql("first_step + later_step - observed_step"),
        },
        join=pipeline.constants("block_steps", [{"later_step": i} for i in numbers]),
        where=sql("later_step = 0 OR is_exact = 1 AND first_step + later_step <= least_margin"),
    )
    growth = sql(
        "CASE WHEN nth_step = 0 THEN 0"
        " ELSE LN((whole_no - moved + 1) * (whole_other_yes - moved + 1)"
        " / ((whole_yes + moved) * (whole_other_no + moved))) END",
    )
    observed = sql("MAX(CASE WHEN moved = 0 THEN log_chance END)")
    columns = {
        "log_chance": over(sql("SUM(x)", x=growth), keys, ["nth_step"]),
        "log_observed": over(observed, keys),
        "log_likeliest": over(sql("MAX(log_chance)"), keys),
        # EXP would underflow not far below -700, which is an error on Postgres.
        "chance": sql(
            "CASE WHEN log_chance > log_likeliest - 700 THEN EXP(log_chance - log_likeliest)"
            " ELSE 0 END"
        ),
    }
    steps = [
        ("table_logs", "The logarithm of each one's chance over the first's."),
        ("table_peaks", "The same for the observed table, and for the likeliest."),
        ("table_chances", "How likely each is, beside the likeliest. EXP underflows below -700."),
    ]
    share = sql(
        "SUM(CASE WHEN log_chance <= log_observed + tie THEN chance ELSE 0 END) / SUM(chance)",
        tie=sql(_TIE),
    )
    purpose = "Fisher's p: the chance of the tables that are no likelier than the observed one."
    found = {"exact_p": sql("CASE WHEN MAX(is_exact) = 1 THEN x END", x=share)}
    rows = replace(rows.layered(steps, columns), measures={})
    return rows.grouped("exact_tests", purpose, keys, found)
