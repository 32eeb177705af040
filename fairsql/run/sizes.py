"""Refuses a tally that is past a limit, and on DuckDB does so before it is built."""

from __future__ import annotations

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

from sqlglot import exp

from fairsql import limits
from fairsql.dialects import DUCKDB
from fairsql.errors import DataError, FairsqlError
from fairsql.plan.tasks import Regression
from fairsql.run.remedies import as_score, as_task
from fairsql.sources.duck import Duck
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import col, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.rendering import render
from fairsql.sql.plan import Plan
from fairsql.sql.tally import bounds
from fairsql.sql.tally.statistics import working_columns


@contextmanager
def measured_cells(plan: Plan, database: Duck, cells: Relation) -> Iterator[tuple[Relation, int]]:
    """The scan's cells in a temporary table, and their number, unless they are past a limit.

    DuckDB runs in this process, so the work can stop halfway to be measured. On other engines,
    window functions enforce the limits, which would take several times the memory here.
    """
    table = f"fairsql_cells_{uuid.uuid4().hex}"
    select = render(pipeline.select(cells, DUCKDB, cells.columns), DUCKDB, laid_out=False)
    try:
        database.fetch(f"CREATE TEMPORARY TABLE {table} AS {select}")
        sizes = {**bounds.cell_sizes(plan), "scan_row": ((), limits.MAX_SCAN_CELLS)}
        n_cells = measured(plan, database, table, sizes)
        n_copies = len(plan.groupings) + len(plan.question.membership.listed) + 1
        if n_cells * n_copies > limits.MAX_TALLY_ROWS:
            _count_each_grouping(plan, database, table, cells.columns)
        yield pipeline.table(exp.table_(table), cells.columns), n_cells
    finally:
        with suppress(FairsqlError):
            database.fetch(f"DROP TABLE IF EXISTS {table}")


def _count_each_grouping(plan: Plan, database: Duck, table: str, columns: list[str]) -> None:
    """Refuses a tally with too many rows. Each count is slow, so they stop once that is decided."""
    attributes = [plan.keys[name] for name in plan.question.membership.attributes]
    measures = [*(measure.name for measure in plan.layout.measures), *working_columns(plan)]
    others = [name for name in columns if name not in (*attributes, *measures)]
    each = {key: [key] for key in attributes if key in columns}
    n_values = counts(database, table, each | {"others": others})

    def most_rows(keys: Sequence[str]) -> int:
        return math.prod(n_values[key] for key in ("others", *keys))

    groupings = ([plan.keys[name] for name in own] for own in plan.groupings.values())
    uncounted = sorted(([key for key in keys if key in each] for keys in groupings), key=most_rows)
    n_rows = 0
    while n_rows + sum(map(most_rows, uncounted)) > limits.MAX_TALLY_ROWS:
        n_rows += counts(database, table, {"n": [*others, *uncounted.pop()]})["n"]
        if n_rows > limits.MAX_TALLY_ROWS:
            refuse_size(plan, "tally_row")


def n_distinct(columns: Sequence[str]) -> exp.Expr:
    """Counts the distinct values of these columns, NULL included, or without any the rows."""
    row = exp.Anonymous(this="ROW", expressions=[*map(col, columns)])
    return sql("COUNT(DISTINCT x)", x=row) if columns else sql("COUNT(*)")


def counts(database: Duck, table: str, keys: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """`n_distinct` for each set of columns."""
    each = (n_distinct(own).sql(DUCKDB.sqlglot) for own in keys.values())
    return dict(zip(keys, database.fetch(f"SELECT {', '.join(each)} FROM {table}")[0], strict=True))


def measured(plan: Plan, database: Duck, table: str, sizes: bounds.Sizes) -> int:
    """Returns the table's number of rows, or raises if it is over one of the limits in `sizes`.

    Distinct values can't outnumber the rows, so they are counted only for limits below that.
    """
    n_rows = counts(database, table, {"rows": ()})["rows"]
    in_doubt = {name: keys for name, (keys, most) in sizes.items() if n_rows > most}
    for name, n in counts(database, table, in_doubt).items() if in_doubt else ():
        if n > sizes[name][1]:
            refuse_size(plan, name)
    return n_rows


def refuse_size(plan: Plan, what: str) -> NoReturn:
    """Raise the error for one limit. `what` is its name in `bounds`."""
    question, max_groups = plan.question, plan.question.membership.max_groups
    fewer = "Use fewer attributes, intersections, bins, thresholds or periods."
    if question.sampling.unit:
        fewer += " Setting unit multiplies the number by up to 32."
    if plan.layout.banded:
        fewer += " A quantile adds up to several thousand for each group and slice."
    if question.pair:
        fewer += " With pair, each case's rows are counted apart, so audit fewer cases at a time."
    if plan.layout.is_stored and question.period:
        fewer += (
            " Or store a span at a time: give --until, and move it on in each run. To restate, "
            "give --since too."
        )
    has_finest = question.suppress_below or plan.has_intersection
    finest = " suppress_below adds the intersection of all attributes." if has_finest else ""
    predictions = dict.fromkeys(question.models.columns("prediction").values())
    quoted = " or ".join(f'"{column}"' for column in predictions)
    messages = {
        "scan_row": (
            f"the columns in use form over {limits.MAX_SCAN_CELLS:,} combinations. {fewer} If a "
            "column is an id or is continuous, band it with edges."
        ),
        "tally_row": f"the tally would have over {limits.MAX_TALLY_ROWS:,} rows. {fewer}",
        "groups": f"by gives more than {max_groups:,} groups in all. Use fewer intersections, "
        f"band a continuous column with edges, or raise --max-groups.{finest}",
        "slices": f"per and period give more than {limits.MAX_SLICES:,} slices. "
        "Use a longer period, --since, or fewer per columns.",
        "label": f'label column "{question.outcomes.label}" holds over '
        f"{limits.MAX_OUTCOME_VALUES:,} values. "
        f"{as_task(question, Regression, 'If the model predicts that number')} "
        "Or make a class of it in a query, as in SELECT *, amount > 0 AS label.",
        "prediction": f"prediction column {quoted} holds over "
        f"{limits.MAX_OUTCOME_VALUES:,} values. If they are scores, "
        f"{as_score(next(iter(predictions), ''), in_models=bool(question.models.named))}. "
        + as_task(question, Regression, "If they are predicted amounts"),
    }
    for name, key in plan.keys.items():
        is_group = name in question.membership.attributes
        limit = f"max_groups ({max_groups:,})" if is_group else f"{limits.MAX_SLICE_VALUES:,}"
        messages[key] = (
            f'"{name}" has more values than {limit}: is it an id, or continuous? Band it with '
            f"edges, as in attributes: {{{name}: {{column: {name}, edges: [25, 45]}}}}"
        )
    raise DataError(messages[what])
