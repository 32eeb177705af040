"""The query that an analyst would write, for one grouping of clean columns."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from fairsql.errors import SpecError
from fairsql.metrics import Metric, formula
from fairsql.metrics.formula import ABSENT, COUNTS, NEGATIVE, POSITIVE
from fairsql.spec import resolve
from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import Columns, all_of, case, col, joined, number, sql, total
from fairsql.sql.core.pipeline import Rows
from fairsql.sql.estimators import arithmetic
from fairsql.sql.plan import Plan
from fairsql.sql.results.table import output_name
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow
from fairsql.values import unused_name

_NOT_PLAIN = (
    *("positive", "predicted_positive", "weight", "per", "control", "normalize_groups"),
    *("period", "since", "until", "missing", "top", "amounts", "models"),
)
_INSTEAD = "leave out --plain, and use --result groups."


def plain_select(plan: Plan, source: Source) -> exp.Select:
    spec, dialect, row = plan.spec, plan.dialect, SourceRow(plan, source)
    metrics, [grouping] = _metrics(plan), plan.groupings.values()
    keys = {
        plan.keys[name]: plan.native(dialect.exact, source.read(name, row.column(name)))
        for name in grouping
    }
    values = {r: row.column(name) for r in ("label", "prediction") if (name := getattr(spec, r))}
    if spec.score and not spec.prediction:
        values["score"] = row.number(spec.score)
    # A score that takes more than a cast to read is read once, in a step of its own.
    is_parsed = "score" in values and not isinstance(values["score"].this, exp.Column)
    tests = _tests(plan, source, {name: col(name) for name in values} if is_parsed else values)
    shown = ["n", "tp", "fp", "tn", "fn"] if spec.label else ["n", "n_selected"]
    clean = shown[1:] if spec.label else ["n_with_prediction"]
    named = [name for metric in metrics if metric.tree for name in formula.names(metric.tree)]
    sums = {}
    for name in dict.fromkeys([*shown, *clean, *named]):
        kinds = COUNTS[name].kinds.items()
        only = all_of(*(joined("OR", (tests[role][k] for k in own)) for role, own in kinds))
        sums[name] = total(1, only) if only else sql("COUNT(*)")

    purpose = "A row with an outcome that is neither 1 nor 0 is counted below, in n_neither."
    rows = Rows(source=source.relation, where=row.condition(None), merging="merge")
    if is_parsed:
        rows = replace(
            rows, name="source_rows", purpose="Scores as numbers.", defined=keys | values
        )
        rows = rows.aggregate("counts", purpose, list(keys), sums)
    else:
        rows = replace(rows, name="counts", purpose=purpose, defined=keys | sums, keys=list(keys))
    outputs: dict[str | exp.Identifier, exp.Expr] = {}
    for name, key in zip(grouping, keys, strict=True):
        own = unused_name(
            user_sql.column_spelling(name, dialect),
            [*sums, "n_neither", *(m.name for m in metrics)],
        )
        outputs[exp.to_identifier(own, quoted=True)] = plan.native(dialect.shown, key)
    outputs |= {name: col(name) for name in shown}
    outputs["n_neither"] = sql("n - x", x=joined("+", clean))
    for metric in metrics:
        value = arithmetic.compiled(metric, plan.double)
        if metric.is_proportion:
            # One cast keeps a division from truncating. A product needs more, or may overflow.
            value = arithmetic.compiled(metric)
            value.set("this", plan.double(value.this.unnest()))
        outputs[output_name(plan, metric.name)] = value
    return rows.select(dialect, outputs, order=list(keys))


def _metrics(plan: Plan) -> list[Metric]:
    spec = plan.spec
    if used := [field for field in _NOT_PLAIN if getattr(spec, field)]:
        raise SpecError(
            f"--plain reads clean 0/1 or boolean columns as they are, so it can't "
            f"apply {' or '.join(used)}. Do that in a query, or {_INSTEAD}"
        )
    if spec.task != "binary":
        raise SpecError(f"--plain is for a yes-or-no decision. For {spec.task}, {_INSTEAD}")
    if len(plan.groupings) > 1 or spec.attributes.keys() & set(resolve.attribute_names(spec)):
        raise SpecError(
            f"--plain takes one grouping of the table's own columns, as in --by sex "
            f"or --by race,sex. Give one, or {_INSTEAD}"
        )
    if not spec.prediction and len(resolve.thresholds(spec)) != 1:
        raise SpecError(
            f"--plain needs --prediction, or --score with one --threshold. Give that, or {_INSTEAD}"
        )
    for name in spec.select:
        if any(metric.parts or not metric.tree for metric in resolve.metrics_of(spec, name)):
            raise SpecError(
                f"--plain gives metrics of the counts, and {name} needs the scores. "
                f"Take it out of select, or {_INSTEAD}"
            )
    return [metric for metric in plan.metrics if metric.tree and not metric.parts]


def _tests(plan: Plan, source: Source, values: Columns) -> dict[str, dict[str, exp.Expr]]:
    """For the label and the prediction, the test of each kind of value."""
    spec, tests = plan.spec, {}
    for role in ("label", "prediction"):
        if name := getattr(spec, role):
            template, value = plan.dialect.is_flag, values[role]
            if name in source.text_columns:
                template = "LOWER(x) IN ('{digit}', '{digit}.0', '{word}')"
            yes, no = (
                plan.native(template.format(digit=digit, word=word), value)
                for digit, word in ((1, "true"), (0, "false"))
            )
            tests[role] = {POSITIVE: yes, NEGATIVE: no}
    if "score" in values:
        # NaN compares above every number on Postgres, so a bare >= would count it as positive.
        cut = number(resolve.thresholds(spec)[0], as_double=True)
        parts = {"x": values["score"], "cut": cut, "most": number(LARGEST_NUMBER)}
        yes, no = sql("x BETWEEN cut AND most", **parts), sql("x >= -most AND x < cut", **parts)
        tests["prediction"] = {POSITIVE: yes, NEGATIVE: no}
    for own in tests.values():
        known = joined("OR", own.values())
        own[ABSENT] = sql("x = 0", x=case([(known, 1)], 0))
    return tests
