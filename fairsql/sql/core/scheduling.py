"""Merges steps that only add columns and don't wait for each other.

Operators write their own steps without regard to the others. Several engines limit how many a
statement may have, and each one costs time and lines.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.sql.core.expressions import Columns, fill, nodes_of, read_by
from fairsql.sql.core.relation import Relation
from fairsql.sql.core.sharing import Sharing

_MOST_REPEATED_NODES = 250


@dataclass
class _Placed:
    step: Relation
    # The step's columns that are needed, and the names of the columns that they read.
    columns: Columns
    reads: set[str]
    # How many steps it comes before the SELECT that reads the result. At 0, its expressions are
    # inlined in that SELECT.
    distance: int


def scheduled(
    rows: Relation,
    wanted: Iterable[str],
    dialect: Dialect,
    sharing: Sharing | None,
    read_once: Iterable[str] = (),
) -> tuple[Relation, Columns]:
    """The same columns, in as few steps as can be: windows early, and the others late.

    A step whose columns are all in `read_once` can be inlined in the SELECT that reads it. The
    second result holds those columns' expressions.
    """
    needed, single, placed = set(wanted), set(read_once), list[_Placed]()
    while rows.earlier and rows.only_adds and not rows.is_scheduled:
        own = sharing.widened(rows, needed) if sharing and rows.defined else needed
        if columns := {name: value for name, value in rows.computed.items() if name in own}:
            if placed and rows.merging != placed[0].step.merging:
                break
            reads = set(read_by(*columns.values()))
            step = _Placed(rows, columns, reads, 0 if single >= columns.keys() else 1)
            needs = (later.distance + _gap(step, later) for later in placed)
            step.distance = int(max([step.distance, *needs]))
            placed.append(step)
            own = (own - columns.keys()) | reads
        rows, needed = rows.earlier, own
    _bring_windows_forward(placed)
    levels = [
        [each for each in reversed(placed) if each.distance == distance]
        for distance in range(max((each.distance for each in placed), default=0) + 1)
    ]
    for level in filter(None, reversed(levels[1:])):
        rows = _as_one_step(rows, level)
        rows = _shortened(rows) if dialect.most_steps or dialect.limits_passes else rows
    return rows, {name: value for each in levels[0] for name, value in each.columns.items()}


def _shortened(step: Relation) -> Relation:
    """The step without the one before it, if it can cheaply repeat that one's expressions."""
    earlier = step.earlier
    if not (earlier and earlier.is_scheduled and earlier.merging == step.merging == "apart"):
        return step
    repeated = [earlier.defined.get(name) for name in read_by(*step.defined.values())]
    nodes = [each for value in filter(None, repeated) for each in value.walk()]
    # Windows can't be nested.
    if len(nodes) > _MOST_REPEATED_NODES or any(type(each) is exp.Window for each in nodes):
        return step
    columns = {name: fill(value, earlier.defined) for name, value in step.defined.items()}
    purpose = "\n".join(filter(None, [earlier.purpose, step.purpose]))
    return replace(earlier, name=step.name, purpose=purpose, defined={**earlier.defined, **columns})


def _bring_windows_forward(placed: list[_Placed]) -> None:
    """Moves windows to a step that sorts the rows the same way already.

    If there is none, they go to the earliest step possible, where the rows have fewest columns.
    """
    furthest = max((each.distance for each in placed), default=0)
    sorted_at = defaultdict[int, set[tuple[exp.Expr, ...]]](set)
    for i, each in reversed(list(enumerate(placed))):
        windows = nodes_of(exp.Window, *each.columns.values())
        if partitions := {tuple(window.args.get("partition_by") or ()) for window in windows}:
            room = (earlier.distance - _gap(earlier, each) for earlier in placed[i + 1 :])
            earliest = int(min([furthest, *room]))
            possible = range(each.distance, earliest + 1)
            each.distance = max(
                (d for d in possible if partitions <= sorted_at[d]), default=earliest
            )
            sorted_at[each.distance] |= partitions


def _gap(earlier: _Placed, later: _Placed) -> float:
    """The least number of steps by which `earlier` must come before `later`."""
    if not earlier.columns.keys().isdisjoint(later.reads | later.columns.keys()):
        return 1
    # If `later` replaces a column that `earlier` reads, they may share a step but not swap places.
    return -math.inf if earlier.reads.isdisjoint(later.columns) else 0


def _as_one_step(source: Relation, level: list[_Placed]) -> Relation:
    largest = max(level, key=lambda each: len(each.columns)).step
    purposes = dict.fromkeys(each.step.purpose for each in level if each.step.purpose)
    columns = {name: value for each in level for name, value in each.columns.items()}
    return Relation(
        *(largest.name, "\n".join(purposes), source.columns, columns, source),
        merging=largest.merging,
        is_scheduled=True,
    )
