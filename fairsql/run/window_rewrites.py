"""Equivalent forms of a statement's windows, which DuckDB runs faster on a tally of some size.

The compiler writes windows because other engines would run a step again for a second reference.
"""

from __future__ import annotations

from collections import defaultdict

from sqlglot import exp

from fairsql.sql.core.expressions import col, identifier, joined, node, nodes_of

_AGGREGATES = (exp.Sum, exp.Min, exp.Max, exp.Count, exp.Avg)
_MOST_REPEATS = 3
_LAST = "last_step"


def as_sorts(select: exp.Select) -> None:
    """Rewrites PARTITION BY as ORDER BY, with a frame of the tied rows.

    DuckDB allocates buffers for each column of each partition, and on a small table that is most of
    the work.
    """
    for window in nodes_of(exp.Window, select):
        keys = window.args.get("partition_by")
        if keys and not window.args.get("order"):
            window.set("partition_by", None)
            window.set("order", exp.Order(expressions=[exp.Ordered(this=key) for key in keys]))
            window.set("spec", exp.WindowSpec(kind="RANGE", start="CURRENT ROW", end="CURRENT ROW"))


def as_joins(select: exp.Select) -> None:
    """Rewrites windows as joins to a GROUP BY, where they have one value for each of its keys.

    A window sorts every column of every row, and on a large table that is most of the work.
    """
    steps, stored, n_repeats = dict[str, exp.Expr](), set[str](), 0
    for name, step in (*((cte.alias, cte.this) for cte in select.ctes), (_LAST, select)):
        totals = _joined_totals(name, step)
        steps |= {**totals, name: step}
        # Steps that work row by row are cheaper to repeat than to store, but only a few times.
        n_repeats += len(totals)
        if n_repeats > _MOST_REPEATS:
            stored.add(step.args["from_"].name)
            n_repeats = 0
        # A sum of floats may differ if it is repeated, and would then match no key of a join.
        if step.args.get("group") or nodes_of(exp.Window, *step.expressions):
            stored.add(name)
            n_repeats = 0
        stored.update(totals)
    del steps[_LAST]
    if len(steps) > len(select.ctes):
        ctes = [
            exp.CTE(this=step, alias=_alias(name), materialized=name in stored)
            for name, step in steps.items()
        ]
        select.set("with_", exp.With(expressions=ctes))


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=identifier(name))


def _keys(window: exp.Window) -> tuple[exp.Expr, ...]:
    """What determines the window's value, or nothing if the row's own place does."""
    partition, order = window.args.get("partition_by") or (), window.args.get("order")
    if partition and order and type(window.this) is exp.DenseRank:
        return *partition, *(each.this for each in order.expressions)
    return tuple(partition) if type(window.this) in _AGGREGATES and not order else ()


def _joined_totals(name: str, step: exp.Expr) -> dict[str, exp.Expr]:
    """Joins the step to new ones that take the place of its windows, and returns those."""
    by_keys = defaultdict(list)
    for window in nodes_of(exp.Window, *step.expressions):
        by_keys[_keys(window)].append(window)
    # A window that must stay has the rows sorted, and others of its partition then cost little.
    for window in by_keys.pop((), ()):
        by_keys.pop(tuple(window.args.get("partition_by") or ()), None)
    if not by_keys or step.args.get("group"):
        return {}
    source, where = step.args["from_"], step.args.get("where")
    found, joins = dict[str, exp.Expr](), list(step.args.get("joins") or ())
    for keys, windows in by_keys.items():
        table = f"{name}_totals_{len(found)}"
        named = {f"{table}_key_{i}": key for i, key in enumerate(keys)}
        same = [exp.NullSafeEQ(this=node(key), expression=col(own)) for own, key in named.items()]
        group = exp.Group(expressions=[*map(col, named)])
        for i, window in enumerate(windows):
            named[f"{table}_{i}"] = window if window.args.get("order") else window.this
            window.replace(col(f"{table}_{i}"))
        outputs = [exp.Alias(this=node(x), alias=identifier(own)) for own, x in named.items()]
        rows = {"from_": node(source), "joins": [*map(node, joins)], "where": where and node(where)}
        found[table] = exp.Select(expressions=outputs, group=group, **rows)
        own = exp.Join(this=exp.Table(this=identifier(table)), on=joined("AND", same))
        step.append("joins", own)
    return found
