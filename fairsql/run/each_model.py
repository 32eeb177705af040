"""Errors and notes about the columns of several models, each of which is looked at alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from fairsql.run.derive import Tally
from fairsql.run.diagnose import Diagnosis, classes_found
from fairsql.sql.plan import Plan

Subject = TypeVar("Subject")


def said_of_each(each: Mapping[str, Subject], say: Callable[[Subject], Iterable[str]]) -> list[str]:
    """What holds for every model is said once, and anything else names its models."""
    owners: dict[str, dict[str, None]] = {}
    for name, subject in each.items():
        for line in say(subject):
            owners.setdefault(line, {})[name] = None
    return [
        f"in model {' and '.join(names)}, " * (len(names) < len(each)) + line
        for line, names in owners.items()
    ]


class Diagnoses:
    def __init__(self, tally: Tally) -> None:
        tallies = tally.of_models or {"": tally}
        self._each = {name: Diagnosis(own, tally) for name, own in tallies.items()}
        first = next(iter(self._each.values()))
        self.n_rows, self.score_span = first.n_rows, first.score_span

    def said(self, say: Callable[[Diagnosis], Iterable[str]]) -> list[str]:
        return said_of_each(self._each, say)

    def problems(self, description: str) -> list[str]:
        return self.said(lambda found: found.problems(description))

    def known(self, plan: Plan) -> Plan:
        """The plan, with what a sound tally shows only as a whole."""
        unscaled = [name for name, found in self._each.items() if found.unscaled]
        return replace(
            plan,
            known_unscaled=bool(unscaled),
            unscaled_models=tuple(filter(None, unscaled)),
            known_classes=classes_found(list(self._each.values())),
        )
