"""What `suppress_below` can't protect, and so refuses or leaves out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from fairsql.errors import SpecError
from fairsql.metrics import Metric
from fairsql.spec.schema import Fields

UNPROTECTED = "is of score bins, which suppress_below can't protect"


def splits_scores(metric: Metric) -> bool:
    """Whether it tells of the scores in a part of a group, by label or by bin."""
    if metric.tree:
        return any(map(splits_scores, metric.parts))
    return "score" in metric.needs and set(metric.terms) != {"all"}


def conflicts(spec: Fields) -> Iterator[str]:
    if not spec.suppress_below:
        return
    for field in ("threshold", "top"):
        if isinstance(cuts := getattr(spec, field), tuple) and len(cuts) > 1:
            yield (
                f"suppress_below can't protect a list under {field}: one less another gives the "
                "few rows between them. Give one."
            )
    if spec.models:
        yield (
            "suppress_below can't protect models: one less another gives the few rows on which "
            "they differ. Audit one, with score or prediction."
        )
    if spec.control:
        yield (
            "suppress_below can't protect control: its figures give away the counts in single "
            "strata. Give those columns as per, which protects each stratum."
        )
    # Most engines take a name in any case.
    rows_of = defaultdict(set, {(spec.score or "").casefold(): {"all"}})
    for name, amount in spec.amounts.items():
        column = amount.sql or amount.column or name
        (own := rows_of[column.strip().casefold()]).add(amount.among)
        if len(own) > 1:
            yield (
                f"suppress_below can't protect amounts.{name}: {column} also has a mean over other "
                "rows, and one less the other gives those between them. Keep one."
            )


def refuse_outside_audit(spec: Fields, command: str) -> None:
    if spec.suppress_below:
        raise SpecError(
            "suppress_below is for audit, report and check, and for materialize with --publish. "
            f"{command} would give every group's counts. Take the field out of the spec, and give "
            f"those --suppress-below {spec.suppress_below}."
        )
