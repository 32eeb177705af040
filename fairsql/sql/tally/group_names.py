"""A group's name for display, and the key that tells it from every other."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from fairsql.sql.core.expressions import Columns, case, joined, lookup, one_of, sql, text, texts
from fairsql.sql.plan import Plan
from fairsql.values import MISSING, TOTAL


def columns(plan: Plan) -> Columns:
    """`group_name` and `group_key`, from `attribute` and the attributes' values."""
    names = {}
    for column, build in (("group_name", name), ("group_key", key)):
        each = {title: build(plan, grouping) for title, grouping in plan.groupings.items()}
        names[column] = lookup("attribute", {TOTAL: text(TOTAL), **each}, complete=True)
    return names


def is_grouped_by(plan: Plan, attribute: str) -> exp.Expr:
    titles = (title for title, names in plan.groupings.items() if attribute in names)
    return one_of("attribute", texts(titles))


def name(plan: Plan, grouping: Sequence[str]) -> exp.Expr:
    parts = []
    for attribute in grouping:
        parts += [text(" & "), sql("COALESCE(x, gap)", x=plan.keys[attribute], gap=text(MISSING))]
    return joined("||", parts[1:])


def key(plan: Plan, grouping: Sequence[str], columns: Sequence[str] = ()) -> exp.Expr:
    """As in race=Asian&sex=%null, escaped as in a URL. By default it reads the tally's columns."""
    columns = columns or [plan.keys[name] for name in grouping]
    escaped = "COALESCE(REPLACE(REPLACE(x, '%', '%25'), '&', '%26'), '%null')"
    parts = []
    for start, column in zip(_key_starts(grouping), columns, strict=True):
        parts += [text(start), sql(escaped, x=column)]
    return joined("||", parts)


def _key_starts(names: Sequence[str]) -> list[str]:
    """What stands before each value in a key."""
    titles = (name.replace("%", "%25").replace("&", "%26").replace("=", "%3D") for name in names)
    return [f"&{title}=" if position else f"{title}=" for position, title in enumerate(titles)]


def name_of_key(attributes: Sequence[str], column: str) -> exp.Expr:
    """The name that goes with a key of these attributes. A tally keeps only a stratum's key."""
    first, *later = _key_starts(attributes)
    # With an & in front, the first name can't be taken for part of a value.
    name = joined("||", [text("&"), column])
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
    is_total = sql("x = y", x=column, y=text(first + TOTAL))
    return case([(is_total, text(f'"{TOTAL}"'))], name)
