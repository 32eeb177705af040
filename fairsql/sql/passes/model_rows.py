"""The source's rows as a model reads them: its outcome, its numbers and its categories."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from fairsql.metrics import Interval, Metric
from fairsql.sql.core.expressions import (
    Columns,
    all_of,
    case,
    col,
    number,
    one_of,
    sql,
    text,
    texts,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.passes import covariates
from fairsql.sql.passes.covariates import NumberCovariate
from fairsql.sql.plan import Plan
from fairsql.sql.tally.attribute_texts import key_as_text
from fairsql.sql.tally.scan import row_columns
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source import Source
from fairsql.sql.tally.source_row import SourceRow

_AMONG = {"selected": ("prediction", 1), "positive": ("label", 1), "negative": ("label", 0)}


@dataclass(frozen=True)
class ModelRows:
    """The plan's question has one grouping, and is keyed by the covariates that are categories."""

    plan: Plan
    metric: Metric
    source: Source
    numbers: Sequence[NumberCovariate]
    # The same source, with the readings that make numbers of those covariates.
    source_of_numbers: Source
    # For the label and the prediction: the spellings of 1 and of 0 that the audit has found.
    spellings: Mapping[tuple[str, int], Sequence[str]]
    # The outcome is measured from this point, which is 0 for a decision.
    origin: float = 0

    def on_model_scale(self, value: float) -> float:
        return math.log(value) if self.metric.interval is Interval.GEOMETRIC else value

    def measured_from(self, value: float) -> ModelRows:
        """Given a usual value of the metric, so that an amount's sums keep their precision."""
        return replace(self, origin=self.on_model_scale(value)) if self.metric.is_amount else self

    @property
    def keys(self) -> list[str]:
        """The columns that hold the slices, the groups and the categories, as the source's text."""
        return [self.plan.keys[name] for name in self.plan.question.keyed_attributes]

    @property
    def number_columns(self) -> list[str]:
        return [f"covariate_{i}" for i in range(1, len(self.numbers) + 1)]

    @property
    def weight(self) -> str | None:
        return "weight" if self.plan.question.sampling.weight else None

    @cached_property
    def rows(self) -> Relation:
        """Has the `keys`, the `number_columns` and these columns.

        `outcome` is NULL if the row does not count in the metric. `lacking` numbers the first of
        the numbers that the row lacks, or is 0. `fault` names a covariate that should be a number.
        """
        plan, row = self.plan, SourceRow(self.plan, self.source)
        own, of_numbers = row_columns(plan, row), SourceRow(plan, self.source_of_numbers)
        # As text, a value is the same in every pass, and can be compared with a literal.
        template = plan.dialect.group_text or plan.dialect.text
        read = own.keys | {key: plan.native(template, own.keys[key]) for key in self.keys}
        read |= row.fault_figures | own.figures
        cells = own.cells | own.values
        for covariate, column in zip(self.numbers, self.number_columns, strict=True):
            figure = f"raw_{column}"
            read[figure] = covariates.as_number(plan, of_numbers, covariate.name)
            if covariate.name in plan.question.covariate_columns:
                of_numbers.note_unreadable(covariate.name, covariate.name, figure, has_codes=True)
            centred = sql("x - origin", x=figure, origin=number(covariate.origin, as_double=True))
            cells[column] = case([(is_finite(col(figure)), centred)])
        banded = {name: row.faults.get(f"attributes.{name}") for name in plan.question.control}
        faults = of_numbers.faults | {name: fault for name, fault in banded.items() if fault}
        cells["fault"] = case((test, text(name)) for name, (test, _) in faults.items())
        cells["fault_value"] = case(faults.values())

        rows = Relation("source_rows", "The columns in use.", source=self.source.relation)
        defined = read | of_numbers.fault_figures
        rows = replace(rows, defined=defined, where=row.condition(None), merging="fence")
        stands_for_someone = sql("weight <> 0") if self.weight else None
        purpose = "Each number, measured from its origin."
        rows = rows.extend("centred", purpose, cells, where=stands_for_someone, merging="fence")
        lacks = ((sql("x IS NULL", x=x), i) for i, x in enumerate(self.number_columns, start=1))
        columns: Columns = {"outcome": self._outcome(), "lacking": case(lacks, 0)}
        return rows.extend("model_rows", "What the model is to predict.", columns, merging="fence")

    def _outcome(self) -> exp.Expr:
        name, question = self.metric.name, self.plan.question
        has_time = sql("has_time = 1") if question.timeline.is_bounded else None
        if not self.metric.is_amount:
            sides = [(self._is("prediction", side), self.plan.double(side)) for side in (1, 0)]
            return case([(has_time, case(sides))]) if has_time else case(sides)
        among = self._is(*_AMONG[self.metric.among]) if self.metric.among in _AMONG else None
        is_counted = all_of(sql("x = 1", x=f"has_{name}"), has_time, among)
        assert is_counted is not None
        origin = number(self.origin, as_double=True)
        return case([(is_counted, sql("x - origin", x=f"value_{name}", origin=origin))])

    def _is(self, role: str, side: int) -> exp.Expr:
        question = self.plan.question
        if role not in question.class_columns:
            cut = number(question.thresholds[0], as_double=True)
            test = sql("score >= cut" if side else "score < cut", cut=cut)
            return sql("a AND b", a=is_finite(col("score")), b=test)
        if not (spellings := self.spellings[role, side]):
            return sql("1 = 0")
        written = key_as_text(self.plan, self.source, question.class_columns[role], role)
        return one_of(written, texts(spellings))
