"""The errors that a pass over the rows can end in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NoReturn

from fairsql import limits
from fairsql.errors import DataError, as_flag
from fairsql.plan import Question
from fairsql.run.diagnose import count_of_rows
from fairsql.spec.yaml_file import as_yaml_line

# So few levels are plausible as categories, however few the rows are.
FEW_LEVELS = 20
_MOST_STRAYS = 3


def require_few_levels(name: str, n_levels: int, n_rows: float = math.inf) -> None:
    if n_levels > limits.MAX_LEVELS:
        problem = f"has over {limits.MAX_LEVELS:,} values"
    elif n_levels > max(n_rows / 2, FEW_LEVELS):
        problem = f"has {n_levels:,} values in {n_rows:,.0f} rows"
    else:
        return
    raise DataError(
        f'adjust: "{name}" is not a number, and {problem}, which are too many to enter as '
        "categories. If it is an id, take it out of adjust. Otherwise merge its values with map, "
        "or make a number of it in a query."
    )


def _as_categories(name: str) -> str:
    declared = as_yaml_line("attributes", {name: {"column": name}})
    return f"If its values are categories, say so in a spec file: {declared}"


def is_a_date(name: str) -> NoReturn:
    raise DataError(
        f'adjust: "{name}" holds dates, and each would be a category of its own. Make a number of '
        "it, such as the years since that date, in a query or in an attribute's sql.\n"
        + _as_categories(name)
    )


def too_many_cells(question: Question, most: int) -> NoReturn:
    buckets = " Setting unit multiplies the number by up to 32." if question.sampling.unit else ""
    raise DataError(
        f"adjust: the groups, slices and categories form over {most:,} combinations, which is the "
        f"limit with so many covariates. Use fewer of any of them.{buckets}"
    )


def not_a_number(question: Question, name: str, strays: Sequence[str], n_rows: int) -> NoReturn:
    missing = as_flag("missing", *question.outcomes.missing, *strays[:_MOST_STRAYS])
    lines = [
        f'adjust: "{name}" is not a number in {count_of_rows(n_rows)}, such as "{strays[0][:40]}".',
        f"Convert those values to numbers in a query or, if they mean missing, give {missing}",
    ]
    if name in question.covariate_columns:
        lines.append(_as_categories(name))
    raise DataError("\n".join(lines))


def rows_changed() -> NoReturn:
    raise DataError(
        "adjust reads the source several times, and found other rows on a later pass. Audit rows "
        "that stay as they are: save a sampling query's result, wait for the load to end, or leave "
        "the newest rows out with --until."
    )
