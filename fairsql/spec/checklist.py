"""A spec's checks, with their names given and their defaults filled in."""

from __future__ import annotations

from dataclasses import dataclass

from fairsql.errors import SpecError, suggest
from fairsql.metrics.criteria import CRITERIA
from fairsql.spec import resolve
from fairsql.spec.parts import Check, Rules
from fairsql.spec.schema import Fields
from fairsql.values import TOTAL, unused_name


@dataclass(frozen=True)
class NamedCheck:
    """One named check: of metrics across some attributes, or of the newest row's age."""

    name: str
    check: Check
    rules: Rules
    metrics: tuple[str, ...]
    attributes: tuple[str, ...]
    max_age: str | None = None


def checklist(spec: Fields) -> list[NamedCheck]:
    """The checks in order. Each `max_age` becomes one of its own."""
    if not spec.checks:
        raise SpecError(
            "the spec has no checks, so nothing would be checked. Add one:\n"
            "    checks:\n      - criterion: equalized_odds"
        )
    found: list[NamedCheck] = []
    taken = [check.name for check in spec.checks if check.name]

    def new_name(stem: str) -> str:
        taken.append(unused_name(stem, taken))
        return taken[-1]

    freshness = [Check(max_age=spec.max_age)] if spec.max_age else []
    for number, check in enumerate([*spec.checks, *freshness], start=1):
        overrides = {f: getattr(check, f) for f in check.model_fields_set & set(Rules.model_fields)}
        rules = spec.model_copy(update=overrides)
        subject = check.criterion or check.metric
        if subject:
            by = "_by_" + "_".join("_".join(names) for names in check.by) if check.by else ""
            metrics = CRITERIA[subject].metrics if check.criterion else (subject,)
            name = check.name or new_name(subject + by)
            found.append(NamedCheck(name, check, rules, metrics, _attributes(spec, check, number)))
        if check.max_age:
            name = check.name if check.name and not subject else new_name("max_age")
            found.append(NamedCheck(name, check, rules, (), (TOTAL,), check.max_age))
    return found


def _attributes(spec: Fields, check: Check, number: int) -> tuple[str, ...]:
    audited = {frozenset(g): resolve.grouping_name(g) for g in resolve.groupings(spec)}
    for grouping in check.by:
        if frozenset(grouping) not in audited:
            name = resolve.grouping_name(grouping)
            raise SpecError(
                f'checks[{number}].by: "{name}" is not in the spec\'s by; add it there. '
                + suggest(name, audited.values())
            )
    chosen = [audited[frozenset(grouping)] for grouping in check.by]
    return tuple(dict.fromkeys(chosen or audited.values()))


def checks_within(spec: Fields, checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """Those of the checks that name only attributes which the spec audits."""
    audited = set(map(frozenset, resolve.groupings(spec)))
    return tuple(check for check in checks if audited.issuperset(map(frozenset, check.by)))


def checks_to_report(spec: Fields) -> list[NamedCheck]:
    """None if one names an attribute that is not audited, which stops `check` but no audit."""
    can_run = spec.checks and spec.checks == checks_within(spec, spec.checks)
    return checklist(spec) if can_run else []


def reach(spec: Fields) -> int:
    """How many periods before the newest stored one an incremental run must read again."""
    return max([spec.lookback, *(check.lag + check.window for check in spec.checks)])
