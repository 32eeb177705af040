"""The base class for a result table's SQL, which turns its operators into a statement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sqlglot import exp

from fairsql.plan.columns import COMMON, PERIOD_COMPLETE, SUPPRESSED
from fairsql.plan.tables import TABLES
from fairsql.sql.core import pipeline, user_sql
from fairsql.sql.core.expressions import Columns, Operand, case, col, sql, truth
from fairsql.sql.core.folding import is_constant
from fairsql.sql.core.sharing import Sharing
from fairsql.sql.derivation import Derivation, Operators
from fairsql.sql.operators import suppress
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods


@dataclass(frozen=True)
class Output:
    """A table's last SELECT. Each of its columns is the one of that name, unless it is `given`."""

    order: Sequence[Operand]
    given: Columns = field(default_factory=dict)
    where: exp.Expr | None = None


class TableQuery(ABC):
    # The table, as `plan.tables` declares it, and the operators that give its rows from the tally.
    name: ClassVar[str]
    operators: ClassVar[Operators]
    # Whether it reads the tally's rows for all groups together.
    reads_total: ClassVar[bool] = True
    # Whether all that it needs is in `disparities`, so that stored rows of that can serve.
    follows_disparities: ClassVar[bool] = False

    def narrowed(self, plan: Plan) -> Plan:
        """The plan, cut down to what the table rests on. A standalone scan counts only that."""
        return plan

    def reading(self, plan: Plan) -> Plan:
        """The plan under which the operators read the tally, if it is not that of the scan."""
        return plan

    @abstractmethod
    def output(self, plan: Plan) -> Output: ...

    def is_hidden(self) -> exp.Expr:
        """Whether `suppress_below` hides a row's figures."""
        return suppress.is_hidden()

    def select(
        self,
        derivation: Derivation,
        *,
        is_stored: bool = False,
        as_records: bool = False,
        working: Columns | None = None,
        sharing: Sharing | None = None,
    ) -> exp.Select:
        """The table's statement.

        With `is_stored`, the rows are not sorted and have any dashboard columns. `working` adds
        columns at the end. With `as_records`, an axis has the same column name in every table.
        `as_records` names the slices alike in every table.
        """
        question, table = derivation.plan.question, TABLES[self.name]
        if (plan := self.reading(derivation.plan)) is not derivation.plan:
            derivation = Derivation(plan, derivation.tally)
        rows, output = derivation.through(self.operators), self.output(plan)
        slices = table.axes(question) if as_records else table.slices(question)
        filters = table.filters(question) if is_stored else {}
        plain = {axis.name: col(axis.key) for axis in slices} | {
            column.name: periods.is_complete(plan) if key == PERIOD_COMPLETE.name else col(key)
            for key, column in filters.items()
        }
        is_hidden = self.is_hidden() if plan.suppression_applied else truth(False)
        given = {**output.given, SUPPRESSED.name: is_hidden, **plain}

        def shown(name: str, value: exp.Expr) -> exp.Expr:
            value = rows.resolved(value)
            is_figure = type(value) is not exp.Null and name not in (*plain, *suppress.SHOWN)
            if plan.suppression_applied and is_figure:
                return rows.resolved(case([(sql("NOT x", x=is_hidden), value)]))
            return value

        names = [axis.name for axis in slices]
        outputs: dict[str | exp.Identifier, exp.Expr] = {}
        for column in (
            *(a.column for a in slices),
            *table.other_columns(question),
            *filters.values(),
        ):
            value = shown(column.name, given.get(column.name) or col(column.name))
            outputs[output_name(plan, column.name, names)] = _typed(plan, column.kind, value)
        outputs.update((name, shown(name, value)) for name, value in (working or {}).items())
        order = () if is_stored else output.order
        return pipeline.select(
            rows, plan.dialect, outputs, where=output.where, order=order, sharing=sharing
        )


def _typed(plan: Plan, kind: str, value: exp.Expr) -> exp.Expr:
    """The value as a result column of this kind. A constant has no type of its own."""
    if kind == "text":
        return plan.as_text(value)
    if kind == "integer":
        return plan.integer(value)
    if kind == "boolean":
        test = sql("x = 1", x=plan.integer(value)) if type(value) is exp.Null else value
        return plan.native(plan.dialect.boolean, test)
    if not is_constant(value):
        return value
    return (
        plan.native(plan.dialect.date, plan.integer(value))
        if kind == "date"
        else plan.double(value)
    )


def output_name(plan: Plan, name: str, slices: Container[str] = ()) -> exp.Identifier:
    """A result column's name, quoted if it is the user's, since that may be anything."""
    # As `class`, `model` and `top` are keywords on some engines, any other slice is quoted too.
    own = (axis.name for axis in plan.question.axes if not axis.attribute)
    is_plain = name not in slices or (name in COMMON and name in own)
    if name in plan.question.subjects.users_names or not is_plain:
        return exp.to_identifier(user_sql.column_spelling(name, plan.dialect), quoted=True)
    return exp.to_identifier(name)
