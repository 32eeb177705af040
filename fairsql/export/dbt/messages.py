"""A row of `checks` as a sentence, in SQL, for whoever reads a failing test's rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from sqlglot import exp

from fairsql.export import next_steps, settings
from fairsql.export.dbt import jinja
from fairsql.export.dbt.audit import DbtAudit
from fairsql.plan.tables import TABLES
from fairsql.spec.checklist import NamedCheck
from fairsql.sql.core.expressions import case, col, joined, sql, text
from fairsql.sql.plan import Plan
from fairsql.sql.results.query import output_name

# Part of a sentence: a text, an expression, or a condition with the pieces that depend on it.
Piece = str | exp.Expr | tuple[exp.Expr, list["Piece"]]


def sentence(pieces: list[Piece]) -> exp.Expr:
    def tree(piece: Piece) -> exp.Expr:
        if isinstance(piece, tuple):
            return case([(piece[0], sentence(piece[1]))], text(""))
        return text(piece) if isinstance(piece, str) else piece

    return joined("||", map(tree, pieces))


def _if_known(value: str | exp.Expr, *pieces: Piece) -> Piece:
    return sql("x IS NOT NULL", x=value), list(pieces)


def comparison(plan: Plan, figure: Callable[[str], exp.Expr]) -> list[Piece]:
    """A row's verdict, with its reason and its figures. `figure` writes a column as text."""
    said = partial(plan.native, plan.dialect.joinable)
    is_compared = sql(
        "value IS NOT NULL AND reference_value IS NOT NULL AND own <> reference_group",
        own=plan.native(plan.dialect.collated, col("group_name")),
    )
    pieces: list[Piece] = [
        said("verdict"),
        _if_known("reason", " (", said("reason"), ")"),
        _if_known("value", ". ", said("metric"), " is ", figure("value")),
        (is_compared, [", against ", figure("reference_value"), " for ", said("reference_group")]),
    ]
    for gap in ("ratio", "difference"):
        interval = " (", figure(f"{gap}_low"), " to ", figure(f"{gap}_high"), ")"
        is_told = sql("x IS NOT NULL AND verdict <> 'undefined'", x=f"{gap}_low")
        pieces.append((is_told, [f"; {gap} ", figure(gap), *interval]))
    return pieces


class Messages:
    def __init__(self, audit: DbtAudit) -> None:
        self._audit = audit

    def _call(self, macro: str, argument: str = "") -> exp.Expr:
        return exp.Var(this=self._audit.placeholders.of(f"{self._audit.macro(macro)}({argument})"))

    def _figure(self, column: str) -> exp.Expr:
        return self._call("figure", f"'{column}'")

    def of(self, each: NamedCheck) -> exp.Expr:
        """What was found, what the check wanted, and what to do next."""
        if each.expectation:
            rule = f"Wanted: {each.expectation.wanted}."
        else:
            rule = f"Allowed: {settings.check_tolerance(each)}."
        note = f" Note: {each.check.note}" if each.check.note else ""
        step: Piece = self._call("next_step")
        if each.measures:
            step = next_steps.OF_EXPECTATIONS[each.measures]
        return sentence([self._call("finding"), f" {rule} ", step, note])

    def macros(self) -> Iterator[str]:
        column = exp.Var(this=self._audit.placeholders.of("column"))
        yield self._macro("figure", ["column"], lambda plan: rounded(plan, column.copy()))
        yield self._macro("finding", [], self._finding)
        yield self._macro("next_step", [], _next_step)

    def _macro(self, name: str, parameters: list[str], build: Callable[[Plan], exp.Expr]) -> str:
        # The renderer breaks only whole statements into lines, so this is rendered as a SELECT.
        select = self._audit.on_each_target(lambda plan: exp.select(build(plan)))
        body = f"({select.removeprefix('SELECT')}\n)"
        return jinja.macro(self._audit.macro(name), parameters, body)

    def _finding(self, plan: Plan) -> exp.Expr:
        checks, figure = TABLES["checks"], self._figure
        slices, pieces = checks.slices(plan.question), list[Piece]()

        said = partial(plan.native, plan.dialect.joinable)
        names = [axis.name for axis in slices]
        for axis in slices:
            value = exp.Column(this=output_name(plan, axis.name, names))
            shown = said(value) if axis.column.kind == "text" else _as_text(plan, value.copy())
            pieces.append(_if_known(value.copy(), f"{axis.title} ", shown, ", "))
        is_group = sql("group_name IS NOT NULL")
        of_attribute: list[Piece] = [said("attribute"), (is_group, [" ", said("group_name")]), ": "]
        pieces += [(sql("attribute <> '(all)'"), of_attribute), *comparison(plan, figure)]
        if (before := "baseline_value") in checks.kinds(plan.question):
            theirs = "baseline_reference_value"
            against = _if_known(theirs, ", against ", figure(theirs))
            pieces.append(_if_known(before, ". In the baseline it was ", figure(before), against))
        if plan.question.period:
            since = _as_text(plan, col("failing_since"))
            pieces.append(_if_known("failing_since", ". This has been so since ", since))
        return sentence([*pieces, "."])


def _next_step(plan: Plan) -> exp.Expr:
    def worded(step: str) -> exp.Expr:
        return text(step.format(accept="an entry under the check's accept"))

    *by_reason, (_, otherwise) = next_steps.OF_UNDEFINED.items()
    if not plan.question.membership.listed:
        by_reason = [each for each in by_reason if each[0] not in next_steps.OF_LISTED_GROUPS]
    branches = [
        (sql("verdict = 'fail'"), worded(next_steps.OF_FAIL)),
        (sql("verdict = 'inconclusive'"), worded(next_steps.OF_INCONCLUSIVE)),
        *((sql("reason LIKE x", x=text(f"{start}%")), worded(step)) for start, step in by_reason),
    ]
    return case(branches, worded(otherwise))


def _as_text(plan: Plan, value: exp.Expr) -> exp.Expr:
    """Casts to the engine's own type for text, which `no_text` names in its cast of NULL."""
    cast = plan.native(plan.dialect.no_text)
    cast.set("this", value)
    return cast


def rounded(plan: Plan, value: exp.Expr) -> exp.Expr:
    """The value as text, rounded to four decimal places unless it is a whole number.

    It is rounded with FLOOR and cast to a DECIMAL, since some engines can't ROUND a double, and
    some drop a decimal's scale.
    """
    decimal = sql("CAST(FLOOR(x * 10000 + 0.5) / 10000 AS DECIMAL(24, 4))", x=value)
    whole = _as_text(plan, plan.native(plan.dialect.integer, value))
    is_whole = sql("ABS(x) < 1e15 AND x = FLOOR(x)", x=value)
    branches = [(is_whole, whole), (sql("ABS(x) < 1e15", x=value), _as_text(plan, decimal))]
    return case(branches, text("unbounded"))
