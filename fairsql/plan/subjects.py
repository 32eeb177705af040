"""What a question measures and checks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fairsql.errors import SpecError
from fairsql.metrics import Metric
from fairsql.metrics.criteria import Criterion
from fairsql.spec.checklist import NamedCheck
from fairsql.spec.parts import Check


@dataclass(frozen=True)
class Subjects:
    """The metrics and criteria that are asked for, whether or not the inputs can give them."""

    # The task's metrics and the user's, by name.
    declared: Mapping[str, Metric]
    metrics: tuple[Metric, ...]
    criteria: tuple[Criterion, ...]
    # The entries of `select`, and the metrics that they name or bring, in that order.
    select: tuple[str, ...]
    selected_metrics: tuple[str, ...]

    @property
    def users_names(self) -> list[str]:
        return [name for name, metric in self.declared.items() if metric.is_users]


@dataclass(frozen=True)
class Checklist:
    # Whether the spec has checks or expectations, and its `checks` as they were written.
    is_given: bool = False
    written: tuple[Check, ...] = ()
    # The columns of `expect.unique`.
    unique: tuple[str, ...] = ()
    # If the checks are invalid, `runnable` is empty and `problem` is the error message. That stops
    # `fairsql check`, but not an audit.
    runnable: tuple[NamedCheck, ...] = ()
    problem: str | None = None
    # The checks that join `runnable` where history is kept.
    of_history: tuple[NamedCheck, ...] = ()

    def required(self) -> tuple[NamedCheck, ...]:
        if self.problem:
            raise SpecError(self.problem)
        return self.runnable


@dataclass(frozen=True)
class ChoiceRule:
    """How models and cuts are ranked: by a utility metric, and by the worst of some gaps."""

    utility: Metric | None
    # Whether the spec names the utility, which asks for the frontier.
    is_named: bool
    gap_metrics: tuple[Metric, ...]
    is_on_ratio: bool
    # A group with a smaller share of the rows counts only if it fails under one of the choices.
    small_share: float
    missing_requirement: str | None
