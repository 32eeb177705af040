"""Makes the steps that several statements have in common come out word for word the same.

Alone, a statement gives each step only the columns that it reads, so no two are quite alike.
Together, a step has the columns that any of them reads, and passes on the earlier ones with a *.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from sqlglot import exp


class Sharing:
    def __init__(self) -> None:
        self._wanted: dict[int, set[str]] = defaultdict(set)

    def widened(
        self, step: str, defined: Mapping[str, exp.Expr], offered: Iterable[str], wanted: set[str]
    ) -> set[str]:
        """What this statement wants of the step, and what others have wanted of one like it."""
        # By a hash, since the trees are changed as they are written.
        by_all = self._wanted[hash((step, *defined.items()))]
        by_all |= wanted
        return by_all.intersection(offered)


def written_together(write: Callable[[Sharing], list[exp.Select]]) -> list[exp.Select]:
    sharing = Sharing()
    # The first round only learns what each statement wants.
    write(sharing)
    return write(sharing)
