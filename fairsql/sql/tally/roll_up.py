"""From the scan to the tally: values become text, and roll up to each grouping and the total."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from fairsql.spec import resolve
from fairsql.sql import model_axis
from fairsql.sql.columns import COMMON, Column
from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    joined,
    lookup,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.plan import Plan
from fairsql.sql.tally import each_model, measures, periods, stored_form
from fairsql.sql.tally.attribute_texts import NAMES_STEP, attribute_texts, spelt
from fairsql.sql.tally.periods import Resume
from fairsql.sql.tally.scan import scan
from fairsql.sql.tally.source import Source
from fairsql.values import MISSING, TOTAL


def _keys(plan: Plan) -> Iterator[Column]:
    spec = plan.spec
    if spec.period:
        yield COMMON["period"]
        yield Column("period_number", "integer", "Rises by one each period; -1000000 for no time.")
    elif spec.time:
        yield Column("has_time", "integer", "1 for rows with a time, 0 for those without.")
    for name in spec.per:
        yield Column(plan.keys[name], "text", f"The value of {name}.")
    if spec.models:
        yield Column(model_axis.KEY, "text", "The model. Each of them counts every row.")
    yield from (COMMON[name] for name in ("attribute", "group_name", "group_key"))
    for name in resolve.attribute_names(spec):
        yield Column(plan.keys[name], "text", f"The value of {name}, if the grouping uses it.")
    if spec.control:
        yield Column("stratum", "text", "A key for the values of the control columns.")
    if spec.unit:
        yield Column("bucket", "integer", "0 to 31, from the MD5 of the person's id; -1 for none.")
    for role in resolve.class_roles(spec):
        yield Column(role, "text", f"The raw {role}, as text.")
    for role in resolve.continuous_roles(spec):
        yield Column(f"has_{role}", "integer", f"1 for rows with a {role}, 0 for those without.")
    if resolve.has_score(spec):
        yield Column("score_cell", "integer", "The score's place among the edges and thresholds.")
    if plan.layout.tops:
        yield Column("top_cell", "integer", "The place of the smallest top that takes the rows.")
    if first := plan.layout.paired_by:
        kind = "text" if first == measures.FIRST_PREDICTION else "integer"
        yield Column(first, kind, "The same for the first model, by which changes are paired.")
    if any(measure.name == "fault_value" for measure in plan.layout.measures):
        yield Column("fault", "text", "The field whose value is unusable in these rows, if any.")


def tally_columns(plan: Plan) -> list[Column]:
    return [*_keys(plan), *(Column(m.name, m.kind, m.meaning) for m in plan.layout.held)]


def tally_kinds(plan: Plan) -> dict[str, str]:
    return {column.name: column.kind for column in tally_columns(plan)}


def merges(plan: Plan) -> Columns:
    """How rows of the tally combine in each measure."""
    return measures.merged(plan.layout.held, plan.dialect)


def tally(plan: Plan, source: Source, resume: Resume = None) -> Rows:
    return roll_up(plan, as_text(plan, source, scan(plan, source, resume)))


def tally_outputs(plan: Plan, rows: Rows) -> Columns:
    """The tally's columns, as they are returned or stored."""
    return {
        # A column of numbers can have no fault, but the format has one set of columns.
        name: plan.native(plan.dialect.shown if kind == "text" else "x", name)
        if name in rows or not name.startswith("fault")
        else plan.native(plan.dialect.no_text)
        for name, kind in tally_kinds(plan).items()
    }


def tally_select(plan: Plan, rows: Rows, extra: Columns | None = None) -> exp.Select:
    """The statement that returns the tally."""
    return rows.select(plan.dialect, tally_outputs(plan, rows) | (extra or {}))


def stored(plan: Plan, table: exp.Table, where: exp.Expr | None = None) -> Rows:
    """A tally that is kept in a table."""
    kinds = tally_kinds(plan)
    collated = {n: plan.native(plan.dialect.collated, n) for n in kinds if kinds[n] == "text"}
    purpose = "The stored counts and sums."
    return pipeline.table(table, kinds).extend(
        "tally", purpose, collated, where=where, merging="fence"
    )


def as_text(plan: Plan, source: Source, rows: Rows) -> Rows:
    names, columns = attribute_texts(plan, source)
    rows = rows.extend(*NAMES_STEP, names) if names else rows
    for key, name in resolve.class_columns(plan.spec).items():
        columns[key] = spelt(plan, source, name, key)
    for name in (measure.name for measure in plan.layout.measures if measure.is_of_score):
        columns[name] = sql("CASE WHEN score_cell IS NOT NULL THEN x END", x=name)
    step = "cells", "Values as text, so that what follows suits any type."
    if plan.spec.models:
        return each_model.as_text(plan, rows, step, columns)
    return rows.extend(*step, columns)


def roll_up(plan: Plan, cells: Rows) -> Rows:
    spec, counted = plan.spec, (each for each in plan.layout.measures if each.name in cells)
    merged = measures.merged(counted, plan.dialect)
    groupings = pipeline.constants(
        "groupings", [{"attribute": n} for n in (TOTAL, *plan.groupings)]
    )
    blanked = {
        plan.keys[name]: case([(is_grouped_by(plan, name), plan.keys[name])])
        for name in resolve.attribute_names(spec)
    }
    purpose = "Each cell as text, once for every grouping, with the other attributes blanked."
    rows = replace(cells.also(blanked), name="group_cells", purpose=purpose, merging="merge")
    rows = rows.joined_to(groupings)

    names = group_names(plan)
    if spec.control:
        names["stratum"] = _group_key(plan, spec.control)
    if spec.period:
        number = periods.period_number(plan, periods.day_of(plan, col("period")))
        number = sql("COALESCE(x, undated)", x=number, undated=periods.UNDATED)
        names["period_number"] = plan.native(plan.dialect.integer, number)
    purpose = "Counts and sums by group and raw outcome. All else derives from these."
    keys = [name for name in rows.columns if name not in merged]
    rows = rows.aggregate("tally", purpose, keys, merged | names)
    if not plan.layout.is_stored:
        return rows
    return rows.extend("stored_form", stored_form.PURPOSE, stored_form.columns(plan))


def group_names(plan: Plan) -> Columns:
    names = {}
    for column, build in (("group_name", _group_name), ("group_key", _group_key)):
        each = {title: build(plan, grouping) for title, grouping in plan.groupings.items()}
        names[column] = lookup("attribute", {TOTAL: text(TOTAL), **each}, complete=True)
    return names


def is_grouped_by(plan: Plan, attribute: str) -> exp.Expr:
    return one_of(
        "attribute", texts(t for t, names in plan.groupings.items() if attribute in names)
    )


def _group_name(plan: Plan, grouping: Sequence[str]) -> exp.Expr:
    parts = []
    for name in grouping:
        parts += [text(" & "), sql("COALESCE(x, gap)", x=plan.keys[name], gap=text(MISSING))]
    return joined("||", parts[1:])


def _group_key(plan: Plan, grouping: Sequence[str]) -> exp.Expr:
    """As in race=Asian&sex=%null, with % and & escaped as in a URL."""
    escaped = "COALESCE(REPLACE(REPLACE(x, '%', '%25'), '&', '%26'), '%null')"
    parts = []
    for start, name in zip(_key_starts(grouping), grouping, strict=True):
        parts += [text(start), sql(escaped, x=plan.keys[name])]
    return joined("||", parts)


def _key_starts(names: Sequence[str]) -> list[str]:
    """What stands before each value in a key."""
    titles = (name.replace("%", "%25").replace("&", "%26").replace("=", "%3D") for name in names)
    return ["&" * bool(position) + title + "=" for position, title in enumerate(titles)]


def stratum_name(plan: Plan, key: str) -> exp.Expr:
    """As a group's, from the key, which is all that a tally keeps of a stratum."""
    first, *later = _key_starts(plan.spec.control)
    # With an & in front, the first name can't be taken for part of a value.
    name = joined("||", [text("&"), key])
    changes = {
        f"={MISSING}": f'="{MISSING}"',
        f"&{first}": "",
        **dict.fromkeys(later, " & "),
        "%null": MISSING,
        "%26": "&",
        "%25": "%",
    }
    for old, new in changes.items():
        name = sql("REPLACE(x, old, new_)", x=name, old=text(old), new_=text(new))
    is_total = sql("x = y", x=key, y=text(first + TOTAL))
    return case([(is_total, text(f'"{TOTAL}"'))], name)
