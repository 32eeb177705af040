"""The attributes' values as the text that names their groups, slices and strata."""

from __future__ import annotations

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.sql.core.expressions import Columns, case, col, merged, sql, text
from fairsql.sql.core.relation import Merging, Relation
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling, twins
from fairsql.sql.tally.source import Source
from fairsql.values import MISSING


def key_as_text(
    plan: Plan, source: Source, name: str | None, key: str, template: str | None = None
) -> exp.Expr:
    """The scan's `key`, which holds the source's column `name`, as text."""
    if name in source.readings:
        return source.read(name, col(key))
    is_text = name in source.text_columns
    return plan.native(plan.dialect.text if is_text or not template else template, key)


def attribute_texts(
    plan: Plan, source: Source, rows: Relation, prefix: str = ""
) -> tuple[Relation, Columns]:
    """The attributes as text, and the rows with the steps that `normalize_groups` needs first.

    With a `prefix`, these are the source's own rows, and the texts only tell their slices apart.
    """
    question, dialect, columns = plan.question, plan.dialect, Columns()
    keys = {name: prefix + plan.keys[name] for name in question.keyed_attributes}
    for name, key in keys.items():
        attribute = question.keyed_attributes[name]
        column = None if attribute.edges else attribute.column
        columns[key] = key_as_text(plan, source, column, plan.keys[name], dialect.group_text)
    if question.attributes.is_normalized:
        # The names of bands are fairsql's own.
        written = [key for name, key in keys.items() if not question.keyed_attributes[name].edges]
        rows = _normalized(dialect, rows, columns, written, "fence" if prefix else "apart")
        columns = {key: col(key) for key in columns}
        if not prefix:
            rows = rows.extend(*twins.SIZES_STEP, merged(map(twins.size_columns, written)))
    for name, key in keys.items():
        value = _named(plan, name, key, columns[key], is_shown=not prefix)
        if name in question.per:
            template = "CASE WHEN x IS NULL THEN gap WHEN x = gap THEN quoted ELSE x END"
            value = sql(template, x=value, gap=text(MISSING), quoted=text(f'"{MISSING}"'))
        columns[key] = value
    return rows, columns


def _normalized(
    dialect: Dialect, rows: Relation, values: Columns, written: list[str], merging: Merging
) -> Relation:
    names = {key: spelling.plain_name(dialect, value) for key, value in values.items()}
    codes = {key: spelling.plain_code(dialect, col(key)) for key in values}
    steps = [
        ("names", "Names in lower case, with plain spaces and accents.", names),
        (
            "narrow_names",
            "Codes such as 1.0 as 1, and names at their usual width.",
            codes | merged(twins.narrow_columns(dialect, key, codes[key]) for key in written),
        ),
        (*twins.BARE_STEP, merged(map(twins.bare_columns, written))),
    ]
    for name, purpose, columns in steps:
        rows = rows.extend(name, purpose, columns, merging=merging)
    return rows


def _named(plan: Plan, name: str, key: str, value: exp.Expr, *, is_shown: bool) -> exp.Expr:
    """The name of the value's group: the one that `map` gives it, or else its own or its twin's."""
    attribute, folded = plan.question.keyed_attributes[name], plan.question.attributes.is_normalized
    groups = attribute.map or {}
    listed = {member for members in groups.values() for member in members}
    renames = [
        (spelling.is_group(value, own, folded=folded, others=listed), text(new))
        for new, own in groups.items()
    ]
    if attribute.edges or not folded:
        return case(renames, value)
    renames += [(twins.is_twin(key, own), text(new)) for new, own in groups.items()]
    named = plan.question.named_groups(name)
    is_named = spelling.is_group(value, named, folded=True) if named else None
    return case(renames, twins.usual_spelling(key, is_named) if is_shown else twins.bare(key))
