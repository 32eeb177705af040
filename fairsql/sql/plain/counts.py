"""Each group's counts and their metrics, as an analyst would write the query."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.metrics.formula import COUNTS
from fairsql.sql.core import pipeline, user_sql
from fairsql.sql.core.expressions import col, joined, merged, number, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import arithmetic, shown_estimators
from fairsql.sql.plain import clean_values
from fairsql.sql.plan import Plan
from fairsql.sql.results.query import output_name
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.values import unused_name


def counts_select(plan: Plan, source: Source) -> exp.Select:
    """The estimators' own sums and formulas, taken straight from the source's rows."""
    question, dialect, row = plan.question, plan.dialect, SourceRow(plan, source)
    estimators, [grouping] = shown_estimators(plan), plan.groupings.values()
    keys = {
        plan.keys[name]: plan.native(dialect.exact, source.read(name, row.column(name)))
        for name in grouping
    }
    values = {role: row.column(name) for role, name in question.outcome_columns.items()}
    if "prediction" not in values:
        values["score"] = row.number(question.score or "")
    # A score that takes more than a cast to read is read once, in a step of its own.
    is_parsed = "score" in values and not isinstance(values["score"].this, exp.Column)
    read = {name: col(name) for name in values} if is_parsed else values
    tests = clean_values.of_flags(plan, source, read)
    if "score" in read:
        cut = number(question.thresholds[0], as_double=True)
        tests["prediction"] = clean_values.of_score(read["score"], cut)
    shown = ["n", "tp", "fp", "tn", "fn"] if question.outcomes.label else ["n", "n_selected"]
    clean = shown[1:] if question.outcomes.label else ["n_with_prediction"]
    needed = merged(each.sums() for each in estimators)
    sums = {
        name: arithmetic.count_of_rows(name, tests)
        for name in dict.fromkeys([*shown, *clean, *needed])
        if name in COUNTS
    }

    purpose = "A row with an outcome that is neither 1 nor 0 is counted below, in n_neither."
    rows = Relation(source=source.relation, where=row.condition(None), merging="merge")
    if is_parsed:
        rows = replace(
            rows, name="source_rows", purpose="Scores as numbers.", defined=keys | values
        )
        rows = rows.aggregate("counts", purpose, list(keys), sums)
    else:
        rows = replace(rows, name="counts", purpose=purpose, defined=keys | sums, keys=list(keys))
    taken = [*sums, "n_neither", *(metric.name for metric in plan.metrics)]
    outputs: dict[str | exp.Identifier, exp.Expr] = {}
    for name, key in zip(grouping, keys, strict=True):
        own = unused_name(user_sql.column_spelling(name, dialect), taken)
        outputs[exp.to_identifier(own, quoted=True)] = plan.native(dialect.shown, key)
    outputs |= {name: col(name) for name in shown}
    outputs["n_neither"] = sql("n - x", x=joined("+", clean))
    for each in estimators:
        # The counts are integers here. One cast keeps a proportion's division from truncating.
        value = each.of_sums(col if each.metric.is_proportion else plan.double)
        assert value is not None
        if each.metric.is_proportion:
            value.set("this", plan.double(value.this.unnest()))
        outputs[output_name(plan, each.metric.name)] = value
    return pipeline.select(rows, dialect, outputs, order=list(keys))
