"""The attributes' values as the text that names their groups, slices and strata."""

from __future__ import annotations

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, case, col, sql, text
from fairsql.sql.plan import Plan
from fairsql.sql.tally import spelling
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


def attribute_texts(plan: Plan, source: Source, prefix: str = "") -> tuple[Columns, Columns]:
    """The attributes as text, in two steps. The first is empty without `normalize_groups`."""
    dialect, question, attributes = plan.dialect, plan.question, plan.question.keyed_attributes
    names, columns = Columns(), Columns()
    for name, attribute in attributes.items():
        key = prefix + plan.keys[name]
        value = key_as_text(plan, source, attribute.column, plan.keys[name], dialect.group_text)
        if question.attributes.is_normalized:
            names[key] = spelling.plain_name(dialect, value)
            value = spelling.plain_code(dialect, col(key))
        groups = attribute.map or {}
        listed = {member for members in groups.values() for member in members}
        renames = [
            (
                spelling.is_group(
                    value, own, folded=question.attributes.is_normalized, others=listed
                ),
                text(new),
            )
            for new, own in groups.items()
        ]
        value = case(renames, value)
        if name in question.per:
            template = "CASE WHEN x IS NULL THEN gap WHEN x = gap THEN quoted ELSE x END"
            value = sql(template, x=value, gap=text(MISSING), quoted=text(f'"{MISSING}"'))
        columns[key] = value
    return names, columns


NAMES_STEP = "names", "Names in lower case, with plain spaces and accents."
