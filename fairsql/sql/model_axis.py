"""Under `models`, the tally holds every row once for each model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sqlglot import exp

from fairsql.spec import Spec, models
from fairsql.sql.contrast import Contrast
from fairsql.sql.core.expressions import one_of, texts

KEY = "model_name"
CUT_KEYS = ("threshold", "top_size")


def keys(spec: Spec) -> list[str]:
    return [KEY] * bool(spec.models)


def is_among(names: Iterable[str]) -> exp.Expr:
    return one_of(KEY, texts(names))


def is_first(spec: Spec) -> exp.Expr:
    return is_among([models.first_name(spec)])


def once(spec: Spec) -> exp.Expr | None:
    """The condition under which a sum of the tally counts each of the source's rows once."""
    return is_first(spec) if spec.models else None


def against_first(spec: Spec, shared: Sequence[str]) -> Contrast:
    """Each model with the first, among the rows that agree in the others of these keys."""
    apart = [KEY, *(() if models.is_paired_by_cut(spec) else CUT_KEYS)]
    return Contrast([key for key in shared if key not in apart], "first", is_first(spec))
