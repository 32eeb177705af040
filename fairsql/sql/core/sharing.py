"""Makes the steps that several statements have in common come out word for word the same.

Alone, a statement gives each step only the columns that it reads, so no two are quite alike.
Together, a step has the columns that any of them reads, and passes on the earlier ones with a *.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from sqlglot import exp

from fairsql.sql.core.relation import Relation


class Sharing:
    def __init__(self) -> None:
        self._wanted: dict[int, set[str]] = defaultdict(set)

    def widened(self, step: Relation, wanted: set[str]) -> set[str]:
        """What this statement wants of the step, and what others have wanted of one like it."""
        written = step.written_columns
        # The key is a hash, since the trees are mutated when the statement is written.
        own = ((name, value) for name, value in step.computed.items() if name in written)
        by_all = self._wanted[hash((step.name, *own))]
        by_all |= wanted
        return wanted | by_all.intersection(written)


def written_together(write: Callable[[Sharing], list[exp.Select]]) -> list[exp.Select]:
    sharing = Sharing()
    # The first round only learns what each statement wants.
    write(sharing)
    return write(sharing)
