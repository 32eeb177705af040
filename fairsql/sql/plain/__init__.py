"""Short queries for one grouping of clean columns, which a colleague can review."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.metrics import Metric
from fairsql.plan import Question
from fairsql.spec.combinations import PLAIN, PLAIN_VERDICTS
from fairsql.sql.core.rendering import render
from fairsql.sql.plain.counts import counts_select
from fairsql.sql.plain.verdicts import verdicts_select
from fairsql.sql.plan import Plan, ValidatedTally
from fairsql.sql.tally.source import Source


class _PlainQuery(NamedTuple):
    title: str
    select: Callable[[Plan, Source], exp.Select]
    # Its names in the table of features that can't be combined.
    features: tuple[str, ...]
    gives: Callable[[Metric], object]
    # Why it can't give a metric. The metric's name goes in place of {}.
    refusal: str


_QUERIES = {
    "groups": _PlainQuery(
        "counts and rates",
        counts_select,
        (PLAIN,),
        lambda metric: metric.tree and not metric.parts,
        "gives metrics of the counts, and {} needs the scores",
    ),
    "disparities": _PlainQuery(
        "rates and verdicts",
        verdicts_select,
        (PLAIN, PLAIN_VERDICTS),
        lambda metric: metric.is_proportion,
        "judges rates, and {} is not one",
    ),
}


def plain_sql(question: Question, dialect: Dialect, result: str, source: Source) -> str:
    plan = plain_plan(question, dialect, result)
    query = _QUERIES[result]
    return render(
        query.select(plan, source), dialect, query.title, is_compact=result == "disparities"
    )


def plain_plan(question: Question, dialect: Dialect, result: str) -> Plan:
    """The plan for the metrics that a plain query gives. Raises if it can't answer the question."""
    if result not in _QUERIES:
        raise SpecError(f"--plain gives groups or disparities, and no {result}. Keep one.")
    query, membership, model = _QUERIES[result], question.membership, question.models.shared
    remedy = f"leave out --plain, and use --result {result}."
    for reason in filter(None, map(question.refusal, query.features)):
        raise SpecError(f"{reason} {remedy}")
    is_derived = not question.attributes.derived.keys().isdisjoint(membership.attributes)
    if len(membership.groupings) > 1 or is_derived:
        raise SpecError(
            f"--plain takes one grouping of the table's own columns, as in --by sex "
            f"or --by race,sex. Give one, or {remedy}"
        )
    if not model.prediction and len(model.thresholds) != 1:
        raise SpecError(
            f"--plain needs --prediction, or --score with one --threshold. Give that, or {remedy}"
        )
    given = [metric.name for metric in question.metrics if query.gives(metric)]
    for name in question.subjects.selected_metrics:
        if name not in given:
            why = query.refusal.format(name)
            raise SpecError(f"--plain {why}. Take it out of select, or {remedy}")
    return Plan(question, dialect, validated=ValidatedTally()).narrowed(given)
