"""What the scan takes from one row of the source: its keys, its figures and its faults."""

from __future__ import annotations

from itertools import pairwise

from sqlglot import exp

from fairsql.spec import models, resolve
from fairsql.spec.fields import LARGEST_NUMBER
from fairsql.spec.parts import Amount, Attribute
from fairsql.sql.core import user_sql
from fairsql.sql.core.expressions import (
    Columns,
    case,
    col,
    joined,
    ladder,
    number,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.plan import Plan
from fairsql.sql.tally import periods
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.spelling import allows_fractions
from fairsql.values import number_text

# Every fraction in a label or prediction is invalid, so they are all counted as this one.
ANY_FRACTION = 0.5


def band_names(edges: tuple[float, ...]) -> list[str]:
    cuts = [number_text(edge) for edge in edges]
    return [
        f"< {cuts[0]}",
        *(f"{low} to < {high}" for low, high in pairwise(cuts)),
        f">= {cuts[-1]}",
    ]


class SourceRow:
    def __init__(self, plan: Plan, source: Source) -> None:
        self._plan, self._source, self._dialect = plan, source, plan.dialect
        # By field: the test of the next step's row, and the value as text.
        self._faults: dict[str, tuple[exp.Expr, exp.Expr]] = {}
        self._for_faults: Columns = {}

    def keys(self) -> Columns:
        plan, spec = self._plan, self._plan.spec
        keys = {
            plan.keys[name]: self._attribute(name, attribute)
            for name, attribute in resolve.keyed_attributes(spec).items()
        }
        for key, name in resolve.class_columns(spec).items():
            keys[key] = self._outcome(name, resolve.named_values(spec, *resolve.roles([key])))
        for key, name in resolve.continuous_columns(spec).items():
            self._note_unreadable(name, key, f"number_{key}", has_codes=True)
        for amount, name in resolve.amount_columns(spec).items():
            self._note_unreadable(name, f"amounts.{amount}", f"number_{amount}")
        for key, name in models.columns(spec, "score").items():
            self._note_unreadable(name, key, key, has_codes=True)
        if spec.weight:
            unusable = sql("NOT COALESCE(weight, -1) BETWEEN 0 AND most", most=LARGEST_NUMBER)
            self._faults["weight"] = unusable, self._given(spec.weight, "weight")
        return keys

    def figures(self) -> Columns:
        spec, figures = self._plan.spec, {}
        for key, name in models.columns(spec, "score").items():
            figures[key] = self._unless_code(name)
        for key, name in resolve.continuous_columns(spec).items():
            figures[f"number_{key}"] = self._unless_code(name)
        for name, amount in spec.amounts.items():
            figures[f"number_{name}"] = self._amount(name, amount)
        if spec.weight:
            figures["weight"] = self.number(spec.weight)
        if spec.time:
            figures["seconds"] = self._plan.native(self._dialect.epoch, self.column(spec.time))
        if spec.unit:
            figures["digest"] = self._digest(spec.unit)
        return self._for_faults | figures

    def _unless_code(self, name: str) -> exp.Expr:
        value, codes = self.number(name), resolve.missing_numbers(self._plan.spec)
        is_code = one_of(value, [number(x, as_double=True) for x in codes]) if codes else None
        return case([(is_code, exp.Null())], value) if is_code else value

    def _amount(self, name: str, amount: Amount) -> exp.Expr:
        if not amount.sql:
            return self.number(amount.column or name)
        own = user_sql.expression(f"amounts.{name}.sql", amount.sql, self._dialect)
        value: exp.Expr = exp.Paren(this=own.node())
        if own.is_condition:
            value = sql("CASE WHEN x THEN 1 WHEN NOT x THEN 0 END", x=value)
        return self._plan.double(value)

    def _digest(self, name: str) -> exp.Expr:
        dialect, is_text = self._dialect, name in self._source.text_columns
        template = dialect.text if is_text else dialect.group_text or dialect.text
        return self._plan.native(dialect.md5, self._plan.native(template, self.column(name)))

    def faults(self) -> tuple[Columns, Columns]:
        """The field that is unusable, and its value. A step later, so text is parsed only once."""
        if not self._faults:
            return {}, {}
        fields = case((test, text(field)) for field, (test, _) in self._faults.items())
        return {"fault": fields}, {"fault_value": case(self._faults.values())}

    def condition(self, resume: periods.Resume) -> exp.Expr | None:
        spec, conditions = self._plan.spec, list[exp.Expr]()
        if spec.where:
            where = user_sql.expression("where", spec.where, self._dialect)
            conditions.append(exp.Paren(this=where.node()))
        if spec.time and (
            bounds := periods.time_bounds(self._plan, self.column(spec.time), resume)
        ):
            # Rows without a time are kept so that they can be counted.
            time = self._plan.native(self._dialect.comparable_time, self.column(spec.time))
            conditions.append(sql("(inside) OR t IS NULL", inside=joined("AND", bounds), t=time))
        return joined("AND", conditions).unnest() if conditions else None

    def column(self, name: str) -> exp.Expr:
        # Qualified, since SQLite reads a misspelt quoted name as a string.
        spelling = self._source.spellings.get(name) or user_sql.column_spelling(name, self._dialect)
        relation = self._source.relation
        owner = (relation.args.get("alias") or relation).this.copy()
        return exp.Column(this=exp.to_identifier(spelling, quoted=True), table=owner)

    def _text(self, name: str, value: exp.Expr) -> exp.Expr:
        if name in self._source.text_columns and self._dialect.exact == "x":
            return value
        return self._plan.native(self._dialect.text, value)

    def _given(self, name: str, figure: str) -> exp.Expr:
        """For the next step: the column from which a figure was read, as text."""
        self._for_faults[f"given_{figure}"] = self.column(name)
        return self._text(name, col(f"given_{figure}"))

    def _is_numeric(self, name: str) -> exp.Expr | None:
        template = self._dialect.is_numeric
        return self._plan.native(template, self.column(name)) if template else None

    def number(self, name: str) -> exp.Expr:
        if name in self._source.readings:
            return self._source.read(name, self.column(name))
        parsed = self._plan.native(self._dialect.parsed, self._text(name, self.column(name)))
        if name in self._source.text_columns:
            return parsed
        cast, is_numeric = self._plan.double(self.column(name)), self._is_numeric(name)
        return cast if is_numeric is None else case([(is_numeric, cast)], parsed)

    def _note_unreadable(
        self, name: str, field: str, figure: str, *, has_codes: bool = False
    ) -> None:
        if name in self._source.text_columns or self._dialect.is_numeric:
            given = self._given(name, figure)
            if has_codes and resolve.missing_numbers(self._plan.spec):
                # A code for missing has been read, though it leaves no number.
                figure += "_or_code"
            self._for_faults[figure] = self.number(name)
            # Inside the list's operand, since an engine may work that out for every row.
            unread = sql("CASE WHEN x IS NULL THEN given END", x=col(figure), given=given)
            word = self._plan.native(self._dialect.folded, unread)
            # Oracle reads '' as NULL, and NOT IN a list that holds NULL is never true.
            words = [
                *resolve.missing_words(self._plan.spec),
                "inf",
                "-inf",
                "infinity",
                "-infinity",
            ]
            is_fault = sql("NULLIF(x, '') NOT IN (w)", x=word, w=texts(filter(None, words)))
            self._faults[field] = is_fault, given

    def _attribute(self, name: str, attribute: Attribute) -> exp.Expr:
        if attribute.column:
            value = self.column(attribute.column)
        else:
            own = user_sql.expression(f"attributes.{name}.sql", attribute.sql or "", self._dialect)
            value = exp.Paren(this=own.node())
        if attribute.edges:
            if attribute.column:
                self._note_unreadable(
                    attribute.column, f"attributes.{name}", f"number_{self._plan.keys[name]}"
                )
            value = self.number(attribute.column) if attribute.column else self._plan.double(value)
            bands = ladder(value, attribute.edges, texts(band_names(attribute.edges)))
            return case([(is_finite(value), bands)])
        if not attribute.column and own.is_condition:
            return sql("CASE WHEN x THEN 'true' WHEN NOT x THEN 'false' END", x=value)
        return self._plan.native(self._dialect.exact, value)

    def _outcome(self, name: str, positive: tuple[str, ...] | None) -> exp.Expr:
        value = self.column(name)
        if name in self._source.fraction_columns and not allows_fractions(positive):
            # Probabilities given by mistake would otherwise make a cell of every row.
            return sql(
                "CASE WHEN x <> FLOOR(x) THEN any_ ELSE x END",
                x=self._plan.double(value),
                any_=ANY_FRACTION,
            )
        return self._plan.native(self._dialect.exact, value)
