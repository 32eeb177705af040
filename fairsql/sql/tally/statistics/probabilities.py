"""Under `probabilities`, each cell keeps the sums of their powers, up to the fourth.

`moment_i_j` sums the group's probability to the power i, times its reference's to the power j.
Those give a regression on the probabilities, with its sandwich variance. `product_a_b` sums the
product of two of the attribute's probabilities, for a regression on all of them.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from sqlglot import exp

from fairsql.plan import Question
from fairsql.plan.membership import ListedGroup
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    flag,
    greatest,
    joined,
    least,
    over,
    sql,
    text,
    total,
)
from fairsql.sql.core.relation import Relation
from fairsql.sql.tally.measures import Measure
from fairsql.sql.tally.score_cells import is_finite
from fairsql.sql.tally.source_row import SourceRow
from fairsql.sql.tally.statistics import faults, listing
from fairsql.sql.tally.statistics.statistic import RowColumns, Statistic

Powers = tuple[int, int]
_DEGREE = 4
# Each probability may have been rounded to two decimals, and single precision may pass 1.
_ROUNDING, _SLACK = 0.005, 1e-6
_ALL_ZERO = 2
# If the listed groups hold this share of everyone else, a row that is surely in none of them more
# likely comes from a failed join.
_NEARLY_ALL = 0.95
_STATES = (
    f"1 if they are valid, give or take {_SLACK:g}, and {_ROUNDING} each in their sum.\n"
    f"0 if any is missing, and {_ALL_ZERO} if there are several and all are 0.\n"
    "Otherwise minus the number of the invalid one, or -99 for the sum."
)


def has_named_reference(question: Question) -> bool:
    return any(group.reference for group in question.membership.estimated)


def powers(question: Question) -> list[Powers]:
    """The powers of each moment. Against everyone else, the group's own probability is enough."""
    if not question.membership.estimated:
        return []
    of_reference = range(_DEGREE + 1 if has_named_reference(question) else 1)
    every = itertools.product(range(_DEGREE + 1), of_reference)
    return [each for each in every if sum(each) <= _DEGREE]


def moment(i: int, j: int) -> str:
    return f"moment_{i}_{j}"


def terms_of(question: Question) -> dict[str, list[ListedGroup]]:
    """Each attribute's groups by name, so that a spec may reorder them and keep its history."""
    found = defaultdict(list)
    for group in sorted(question.membership.estimated, key=lambda group: group.name):
        found[group.attribute].append(group)
    return found


def n_terms(question: Question) -> int:
    return max(map(len, terms_of(question).values()), default=0)


def term_pairs(question: Question) -> list[tuple[int, int]]:
    """Term k is the attribute's k-th probability. Term 0 is 1, or 0 if all of those are 0."""
    n = n_terms(question)
    return [*itertools.combinations_with_replacement(range(n + 1), 2)] if n else []


def product(a: int, b: int) -> str:
    return f"product_{a}_{b}"


def _factor(group: ListedGroup) -> str:
    return f"probability_{group.number}"


def _squared(factor: str) -> str:
    """Each square is computed once, which spares the higher powers a multiplication."""
    return f"{factor}_squared"


def _sum_of(columns: list[str]) -> Measure:
    own = sorted(Counter(columns).items())
    name = "sum_" + "_".join(f"{column}_{power}" for column, power in own)
    factors = tuple(
        factor
        for column, power in own
        for factor in [_squared(column)] * (power // 2) + [column] * (power % 2)
    )
    return Measure(name, "", factors=factors, is_weighted=True)


def _figure(group: ListedGroup) -> str:
    return f"number_{_factor(group)}"


def _state_of(groups: list[ListedGroup], whole: str) -> exp.Expr:
    figures = [col(_figure(group)) for group in groups]
    are_valid = sql(
        "whole <= most AND lowest >= -e AND highest <= 1 + e",
        whole=whole,
        most=round(1 + _ROUNDING * len(groups) + _SLACK, 9),
        lowest=least(figures),
        highest=greatest(figures),
        e=_SLACK,
    )
    # NaN is missing. Some engines put it above every number, but its inverse too.
    is_outside = "x < -e OR x > 1 + e AND 1 / x < 1"
    faulty = [(sql(is_outside, x=_figure(g), e=_SLACK), -g.number) for g in groups]
    if groups[1:]:
        are_valid = sql("whole > 0 AND x", whole=whole, x=are_valid)
        faulty.append((sql("x <= 0", x=whole), _ALL_ZERO))
    return case([(are_valid, 1), *faulty, (is_finite(col(whole)), -99)], 0)


class ProbabilityMoments(Statistic):
    @property
    def is_used(self) -> bool:
        return bool(self.question.membership.estimated)

    @property
    def _attributes(self) -> dict[str, list[ListedGroup]]:
        every = self.question.membership.listed_attributes.items()
        return {name: own for name, own in every if own[0].is_estimated}

    def measures(self) -> list[Measure]:
        meaning = (
            "The weighted sum of the probability to the power {}, times the reference's to {}."
        )
        of_terms = "The weighted sum of term {} times term {}, in the regression on all of them."
        meanings = {moment(*each): meaning.format(*each) for each in powers(self.question)[1:]}
        meanings |= {product(*each): of_terms.format(*each) for each in term_pairs(self.question)}
        return [Measure(name, words, follows_scan=True) for name, words in meanings.items()]

    def _beside(self, group: ListedGroup) -> str:
        """The second probability in the group's regression. The reference takes the first other."""
        others = [each for each in self._attributes[group.attribute] if each != group]
        if not group.reference:
            return f"other_than_{group.number}"
        return _factor(next((each for each in others if each.name == group.reference), others[0]))

    def _scanned(self) -> dict[str, list[tuple[exp.Expr, Measure]]]:
        """For each measure: a test of the tally's row, and the scan's sum that such a row takes."""
        found = defaultdict(list)
        for attribute, groups in terms_of(self.question).items():
            is_complete = self._is_complete(attribute)
            for group, (i, j) in itertools.product(groups, powers(self.question)[1:]):
                applies = sql("a AND b", a=listing.is_for(group), b=is_complete)
                factors = [*itertools.repeat(_factor(group), i)]
                factors += itertools.repeat(self._beside(group), j)
                found[moment(i, j)].append((applies, _sum_of(factors)))
            applies = sql("a AND b", a=joined("OR", map(listing.is_for, groups)), b=is_complete)
            for a, b in term_pairs(self.question):
                if b <= len(groups):
                    factors = [_factor(groups[k - 1]) for k in (a, b) if k]
                    own = _sum_of(factors or [self._of(attribute, "is_not_zero")])
                    found[product(a, b)].append((applies, own))
        return found

    def _is_complete(self, attribute: str) -> exp.Expr:
        return sql("x <> 0", x=self._of(attribute, "state"))

    def scan_measures(self) -> list[Measure]:
        sums = dict.fromkeys(own for each in self._scanned().values() for _, own in each)
        strays = (self._of(attribute, "stray") for attribute in self._attributes)
        return [*sums, *(Measure(name, "", "MIN", name) for name in strays)]

    def read(self, row: SourceRow, columns: RowColumns) -> None:
        for attribute, groups in self._attributes.items():
            for group in groups:
                figure = _figure(group)
                row.note_unreadable(group.column, group.field, figure, has_codes=True)
                columns.figures[figure] = row.number_unless_code(group.column)
                factors = {_factor(group): self._summable(figure)}
                if has_named_reference(self.question) and not group.reference:
                    factors[self._beside(group)] = sql("1 - x", x=self._summable(figure))
                columns.values |= factors
                columns.values |= {_squared(n): sql("x * x", x=x) for n, x in factors.items()}
            whole, state = self._of(attribute, "sum"), self._of(attribute, "state")
            columns.shared[whole] = (
                "The sum of a row's probabilities.",
                joined("+", map(_figure, groups)),
            )
            columns.shared[state] = _STATES, _state_of(groups, whole)
            columns.cells[state] = col(state)
            # A double, since some engines would divide two sums of integers inexactly.
            is_not_zero = self.plan.double(flag(sql("x > 0", x=whole)))
            columns.values[self._of(attribute, "is_not_zero")] = is_not_zero
            strays = case(((sql("x = n", x=state, n=-g.number), _figure(g)) for g in groups), whole)
            columns.values[self._of(attribute, "stray")] = case([(sql("x < 0", x=state), strays)])

    def read_texts(self, cells: Relation) -> Relation:
        """A text for each row's fault would slow the scan by a tenth, so it is given only here."""
        found = []
        for attribute, groups in self._attributes.items():
            state = self._of(attribute, "state")
            cells = self._with_zeros_read(cells, state, groups) if groups[1:] else cells
            value = self.plan.native(self.plan.dialect.text, self._of(attribute, "stray"))
            found += [(sql("x = n", x=state, n=-g.number), g.field, value) for g in groups]
            found.append((sql("x < 0", x=state), groups[0].attribute_field, value))
        purpose = "A cell with an invalid probability names it."
        return cells.extend("probability_faults", purpose, faults.found_after_scan(found))

    def _with_zeros_read(self, cells: Relation, state: str, groups: list[ListedGroup]) -> Relation:
        """Each period decides for itself, so that it is the same whichever run stores it."""

        def of_valid(value: Operand) -> exp.Expr:
            keys = ["period"] if self.question.period else []
            return over(total(value, sql("x = 1", x=state)), keys)

        members = of_valid(joined("+", (_sum_of([_factor(group)]).name for group in groups)))
        size = of_valid("weight" if self.question.sampling.weight else "n_rows")
        has_others = flag(sql("a < k * b", a=members, k=_NEARLY_ALL, b=size))
        read = case([(sql("x = n", x=state, n=_ALL_ZERO), has_others)], state)
        purpose = f"Zeros are missing if these groups hold {_NEARLY_ALL} of the other rows."
        return cells.extend("zero_probabilities", purpose, {state: read})

    def _summable(self, figure: str) -> exp.Expr:
        """Elsewhere a stray value spoils only the sums of its own cell, which nothing reads."""
        if not self.plan.dialect.traps_overflow:
            return col(figure)
        return sql("CASE WHEN x BETWEEN 1e-12 AND 2 THEN x ELSE 0 END", x=figure)

    def _of(self, attribute: str, stem: str) -> str:
        return f"{stem}_{self.plan.keys[attribute]}"

    def for_each_grouping(self) -> Columns:
        found = {}
        for attribute, groups in self._attributes.items():
            is_complete = self._is_complete(attribute)
            values = ((g, case([(is_complete, text(g.name))])) for g in groups)
            value = listing.attribute_value(self.plan, attribute, is_complete, values)
            found[self.plan.keys[attribute]] = value
        for name, sums in self._scanned().items():
            found[name] = case(((applies, own.name) for applies, own in sums), 0)
        return found

    def working_columns(self) -> list[str]:
        return [*super().working_columns(), *(self._of(name, "state") for name in self._attributes)]
