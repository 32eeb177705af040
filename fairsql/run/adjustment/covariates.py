"""Tells the covariates that are numbers from those that are categories, and refuses an id."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlglot import exp

from fairsql.errors import DataError
from fairsql.run.adjustment import refusals
from fairsql.run.locate import Located
from fairsql.sources.database import Database
from fairsql.sql.core.rendering import render
from fairsql.sql.passes import covariates as samples
from fairsql.sql.passes.covariates import NumberCovariate
from fairsql.sql.plan import Plan
from fairsql.sql.tally.source import Source
from fairsql.values import words_of

# A column of text is a number if this share of its first values are, or if it has many different
# numbers. The other values are then errors.
_MOSTLY = 0.9
# Fewer whole numbers than this may all differ by chance.
_FEWEST_IDS = 30
_WORDS_OF_IDS = {"id", "uid", "key", "no", "number", "ref"}


@dataclass(frozen=True)
class Covariates:
    numbers: list[NumberCovariate]
    categories: list[str]
    # The source, with the readings that make numbers of the first.
    source: Source


def classified(plan: Plan, database: Database, located: Located) -> Covariates:
    question, source = plan.question, located.source

    def sampled(select: exp.Select) -> list[float]:
        [row] = database.fetch(render(select, plan.dialect, "a covariate's first rows"))
        return [float(value or 0) for value in row]

    def is_number(name: str) -> bool:
        if name in question.covariate_columns:
            kind = located.kinds[source.spellings[name]]
            if name in question.number_columns or kind in ("integer", "fraction", "double"):
                return True
        if not samples.may_be_number(plan, name):
            return False
        n, n_numbers, n_codes, n_distinct, n_dates = sampled(
            samples.texts_sample(plan, source, name)
        )
        if n_dates > refusals.FEW_LEVELS:
            refusals.is_a_date(name)
        return not n_codes and (n_numbers > _MOSTLY * n or n_distinct > refusals.FEW_LEVELS)

    names = [name for name in question.covariates if is_number(name)]
    unread = [
        n for n in question.covariate_columns if n in names and n not in question.number_columns
    ]
    readings = {name: x for name, x in source.readings.items() if name not in unread}
    of_numbers, numbers = replace(source, readings=readings | located.number_readings(unread)), []
    for name in names:
        n, mean, span, n_distinct = sampled(samples.numbers_sample(plan, of_numbers, name))
        is_serial = span < 1.5 * n or _WORDS_OF_IDS.intersection(words_of(name)[-1:])
        if n_distinct == n >= _FEWEST_IDS and is_serial:
            raise DataError(
                f'adjust: "{name}" looks like an id, since each row has a whole number of its own. '
                "Take it out of adjust. If it is a quantity, band it with edges."
            )
        numbers.append(NumberCovariate(name, mean))
    return Covariates(numbers, [n for n in question.covariates if n not in names], of_numbers)
