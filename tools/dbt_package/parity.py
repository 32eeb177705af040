"""The rows that the dbt package's test returns, from a step called `rates`."""

from sqlglot import exp

from fairsql.export.dbt import messages
from fairsql.metrics.criteria import VERDICTS
from fairsql.plan import reasons
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import case, col, descending, flag, over, position, sql, text
from fairsql.sql.operators.data_checks import NO_ROWS
from fairsql.sql.plain import verdicts
from fairsql.values import MISSING

_TOO_SMALL = "a denominator is under min_group_size"
_NEXT_STEPS = {
    "verdict = 'fail'": "Close the gap, or give the test another tolerance.",
    "verdict = 'undefined' OR is_small = 1": "Check the model's rows and the test's arguments.",
}


def offences(plan, argument, figure):
    """The groups that block. If none does, those that were not decided, of which the test warns."""
    rows = _found_or_not(plan, _worst_of_each_group(argument))
    is_strict = sql("x = 1", x=argument("strict"))
    is_undecided = sql("verdict IN ('undefined', 'inconclusive')")
    is_listed = sql("verdict = 'fail' OR a AND (any_fail = 0 OR b)", a=is_undecided, b=is_strict)
    step = case(((sql(k), text(x)) for k, x in _NEXT_STEPS.items()), text("Give it more rows."))
    group = (sql("group_name IS NOT NULL"), [" ", plan.native(plan.dialect.joinable, "group_name")])
    pieces = [argument("title"), group, ": ", *messages.comparison(plan, figure), ". Allowed: "]
    shown = ["group_name", "metric", "verdict", "reason"]
    outputs = {"attribute": argument("title")} | {x: col(x) for x in (*shown, *verdicts.COLUMNS)}
    outputs["blocking"] = flag(sql("verdict = 'fail' OR any_judged = 0 OR x", x=is_strict))
    outputs["message"] = messages.sentence([*pieces, argument("tolerance"), ". ", step])
    return pipeline.select(rows, plan.dialect, outputs, where=is_listed)


def _worst_of_each_group(argument):
    rows = pipeline.table(exp.table_("rates"), verdicts.COLUMNS)
    reference_n = over(sql("MAX(CASE WHEN verdict = 'reference' THEN n END)"), ["metric"])
    rows = rows.extend(
        "sizes", "The reference's denominator.", {"reference_n": reference_n}, merging="merge"
    )
    is_small = flag(
        sql("verdict = 'inconclusive' AND LEAST(n, reference_n) < x", x=argument("min_group_size"))
    )
    order = [position("verdict", VERDICTS), descending(is_small), "metric"]
    columns = {"is_small": is_small, "nth": over(sql("ROW_NUMBER()"), ["group_name"], order)}
    rows = rows.extend("ranked", "A criterion takes its worst verdict.", columns, merging="merge")
    is_known = sql("group_name <> x", x=text(MISSING))
    is_judged = sql("x AND is_small = 0 AND verdict NOT IN ('undefined', 'reference')", x=is_known)
    columns = {
        "n_known": over(sql("SUM(x)", x=flag(is_known))),
        "any_judged": over(sql("MAX(x)", x=flag(is_judged))),
        "any_fail": over(sql("MAX(x)", x=flag(sql("verdict = 'fail'")))),
    }
    purpose = "Rows that have lost their group are no sign that the groups were compared."
    return rows.extend("worst", purpose, columns, where=sql("nth = 1"), merging="merge")


def _found_or_not(plan, worst):
    # On ClickHouse an unmatched outer join gives 0 or '', so each column is set to NULL explicitly.
    is_found = sql("nth = 1")
    is_alone = sql("n_known < 2 AND verdict IN ('reference', 'pass', 'inconclusive')")
    columns = {name: case([(is_found, name)]) for name in verdicts.COLUMNS}
    columns |= {name: sql("COALESCE(x, 0)", x=name) for name in ("any_judged", "any_fail")}
    whys = [
        (is_alone, text(reasons.ONE_GROUP)),
        (sql("is_small = 1"), text(_TOO_SMALL)),
        (is_found, "reason"),
    ]
    columns["reason"] = case(whys, text(NO_ROWS))
    columns["verdict"] = case(
        [(is_alone, text("undefined")), (is_found, "verdict")], text("undefined")
    )
    one_row = pipeline.constants("one_row", [{"wanted": 1}])
    rows = one_row.extend(
        "outcome", "A model without rows still gets one.", columns, merging="merge"
    )
    return rows.joined_to(worst, sql("nth = wanted"), is_outer=True)


def figure(plan, column, written):
    # Only whole statements are broken into lines, so this is written as a SELECT.
    return f"({written(exp.select(messages.rounded(plan, column))).removeprefix('SELECT')}\n)"
