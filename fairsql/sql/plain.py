"""The query that an analyst would write, for one grouping of clean columns."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.dialects import Dialect
from fairsql.errors import SpecError
from fairsql.metrics import Metric
from fairsql.metrics.formula import COUNTS
from fairsql.plan import Question
from fairsql.spec.combinations import PLAIN, PLAIN_REMEDY
from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core import pipeline, user_sql
from fairsql.sql.core.expressions import Columns, col, joined, merged, number, sql
from fairsql.sql.core.relation import Relation
from fairsql.sql.estimators import arithmetic, shown_estimators
from fairsql.sql.plan import Plan, ValidatedTally
from fairsql.sql.results.query import output_name
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.values import unused_name


def plain_select(question: Question, dialect: Dialect, source: Source) -> exp.Select:
    """The estimators' own sums and formulas, taken straight from the source's rows."""
    plan = Plan(question, dialect, validated=ValidatedTally()).narrowed(
        m.name for m in _metrics(question)
    )
    row, estimators, [grouping] = (
        SourceRow(plan, source),
        shown_estimators(plan),
        plan.groupings.values(),
    )
    keys = {
        plan.keys[name]: plan.native(dialect.exact, source.read(name, row.column(name)))
        for name in grouping
    }
    values = {role: row.column(name) for role, name in question.outcome_columns.items()}
    if "prediction" not in values:
        values["score"] = row.number(question.score or "")
    # A score that takes more than a cast to read is read once, in a step of its own.
    is_parsed = "score" in values and not isinstance(values["score"].this, exp.Column)
    tests = _tests(plan, source, {name: col(name) for name in values} if is_parsed else values)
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


def _metrics(question: Question) -> list[Metric]:
    if reason := question.refusal(PLAIN):
        raise SpecError(reason)
    membership, model = question.membership, question.models.shared
    if len(membership.groupings) > 1 or question.attributes.derived.keys() & {
        *membership.attributes
    }:
        raise SpecError(
            f"--plain takes one grouping of the table's own columns, as in --by sex "
            f"or --by race,sex. Give one, or {PLAIN_REMEDY}"
        )
    if not model.prediction and len(model.thresholds) != 1:
        raise SpecError(
            "--plain needs --prediction, or --score with one --threshold. "
            f"Give that, or {PLAIN_REMEDY}"
        )
    of_counts = [metric for metric in question.metrics if metric.tree and not metric.parts]
    for name in question.subjects.selected_metrics:
        if name not in (metric.name for metric in of_counts):
            raise SpecError(
                f"--plain gives metrics of the counts, and {name} needs the scores. "
                f"Take it out of select, or {PLAIN_REMEDY}"
            )
    return of_counts


def _tests(plan: Plan, source: Source, values: Columns) -> dict[str, tuple[exp.Expr, exp.Expr]]:
    """For the label and the prediction: whether it is positive, and whether negative."""
    tests = {}
    for role, name in plan.question.outcome_columns.items():
        template = plan.dialect.is_flag
        if name in source.text_columns:
            template = "LOWER(x) IN ('{digit}', '{digit}.0', '{word}')"
        yes = plan.native(template.format(digit=1, word="true"), values[role])
        tests[role] = yes, plan.native(template.format(digit=0, word="false"), values[role])
    if "score" in values:
        # NaN compares above every number on Postgres, so a bare >= would count it as positive.
        cut = number(plan.question.thresholds[0], as_double=True)
        parts = {"x": values["score"], "cut": cut, "most": number(LARGEST_NUMBER)}
        yes = sql("x BETWEEN cut AND most", **parts)
        tests["prediction"] = yes, sql("x >= -most AND x < cut", **parts)
    return tests
