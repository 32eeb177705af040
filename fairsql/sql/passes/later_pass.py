"""A later pass, in which each row has the prediction that the coefficients so far give it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from fairsql.sql.core import pipeline
from fairsql.sql.core.expressions import (
    Columns,
    Operand,
    case,
    col,
    flag,
    joined,
    ladder,
    number,
    sql,
    text,
)
from fairsql.sql.passes.first_pass import products, scanned, summed
from fairsql.sql.passes.model_rows import ModelRows

RawValues = tuple[str | None, ...]
# The sums that a pass can give. These have a column for each pair out of 1 and the numbers.
MATRICES = INFORMATION, SQUARED_RESIDUALS = "information", "squared_residuals"
# These have a column for 1 and for each number, and the last have one column.
VECTORS = GRADIENT, EXPECTED_SLOPE = "gradient", "expected_slope"
EXPECTED, OUTSIDE, CHECKSUM = "expected", "outside", "checksum"
# The number of a level that is not in the model. The sums of such a cell mean nothing.
LEFT_OUT = -1
# Beyond this, a probability is within 1e-13 of 0 or 1.
_LARGEST_LOG_ODDS = 30


@dataclass(frozen=True)
class Factor:
    """Numbers the slices, the groups or a category's levels, by the source's values."""

    keys: Sequence[str]
    numbers: Mapping[RawValues, int]


@dataclass(frozen=True)
class Coefficients:
    # For each factor, by the numbers of the slice and the level. The first factor is the slice
    # itself, whose coefficient is the intercept, and the last is the group.
    of_levels: Sequence[Mapping[tuple[int, int], float]]
    # For each of the numbers, by slice: its coefficient, and its range in the reference.
    slopes: Sequence[Sequence[float]]
    # An end is left out, by the number's place, if no row of any slice lies beyond it.
    lowest: Mapping[int, Sequence[float]]
    highest: Mapping[int, Sequence[float]]
    # Linear combinations that take the numbers' place in `SQUARED_RESIDUALS`, if there are any.
    # Each has a coefficient for each number and slice.
    combinations: Sequence[Sequence[Sequence[float]]]


def statement(
    model: ModelRows,
    factors: Sequence[Factor],
    found: Coefficients,
    scales: Sequence[float],
    wanted: Sequence[str],
    *,
    by_bucket: bool,
) -> exp.Select:
    """A row for each cell: its levels' numbers, any bucket, its rows, and the sums wanted.

    The checksum divides the numbers and the outcome by `scales`, so that each counts alike.
    """
    plan, levels = model.plan, [f"level_{i}" for i in range(len(factors))]
    numbered = {n: _numbered(f.keys, f.numbers) for n, f in zip(levels, factors, strict=True)}
    # A WHERE would be pushed down to the source, where its columns are then worked out twice.
    is_counted = sql("outcome IS NOT NULL AND lacking = 0")
    numbered[levels[0]] = case([(is_counted, numbered[levels[0]])], LEFT_OUT)
    purpose = f"The number of the row's slice, levels and group, or {LEFT_OUT} if it is left out."
    rows = model.rows.extend("levels", purpose, numbered, merging="fence")
    for step in _predictions(model, levels, found):
        rows = rows.extend(*step, merging="fence")
    sums = {"n_rows": sql("COUNT(*)")}
    for name in wanted:
        sums |= _sums(model, name, found, scales)
    keys = [*levels, *(["bucket"] if by_bucket else [])]
    outputs = {name: plan.double(name) for name in (*keys, *sums)}
    return pipeline.select(scanned(model, rows, "Their sums.", keys, sums), plan.dialect, outputs)


def _numbered(keys: Sequence[str], numbers: Mapping[RawValues, int]) -> exp.Expr:
    if not keys:
        return number(numbers.get((), LEFT_OUT))
    by_value: dict[str | None, dict[RawValues, int]] = defaultdict(dict)
    for (value, *others), place in numbers.items():
        by_value[value][tuple(others)] = place

    def has(value: str | None) -> exp.Expr:
        return sql("x IS NULL" if value is None else "x = y", x=keys[0], y=text(value or ""))

    return case(((has(x), _numbered(keys[1:], own)) for x, own in by_value.items()), LEFT_OUT)


def _looked_up(column: str, values: Mapping[int, float]) -> exp.Expr:
    # The exponent makes each a double, on engines that would take 0.5 for a decimal.
    places = sorted(values)
    literals = [number(values[place], as_double=True) for place in places] or [number(0)]
    return ladder(col(column), places[1:], literals)


def _by_slice(values: Sequence[float]) -> exp.Expr:
    return _looked_up("level_0", dict(enumerate(values)))


def _multiples(model: ModelRows, slopes: Sequence[Sequence[float]]) -> list[exp.Expr]:
    each = zip(model.number_columns, slopes, strict=True)
    return [sql("b * x", b=_by_slice(own), x=name) for name, own in each]


def _combination_names(found: Coefficients) -> list[str]:
    return [f"combination_{i}" for i in range(1, len(found.combinations) + 1)]


def _predictions(
    model: ModelRows, levels: Sequence[str], found: Coefficients
) -> list[tuple[str, str, Columns]]:
    places, terms = Columns(), []
    for level, known in zip(levels, found.of_levels, strict=True):
        width = 1 + max((place for _, place in known), default=0)
        places[f"place_of_{level}"] = sql("level_0 * width + x", width=width, x=level)
        in_order = {slice_ * width + place: value for (slice_, place), value in known.items()}
        terms.append(_looked_up(f"place_of_{level}", in_order))
    of_group = terms.pop()
    terms += _multiples(model, found.slopes)
    linear = {"as_reference": model.plan.double(joined("+", terms)), "group_term": of_group}
    for name, slopes in zip(_combination_names(found), found.combinations, strict=True):
        linear[name] = joined("+", _multiples(model, slopes))
    steps = [
        ("places", "The place of each level's coefficient among those of all the slices.", places),
        ("linear", "The prediction were the row the reference's, and its group's term.", linear),
    ]
    own = sql("as_reference + group_term")
    if model.metric.is_amount:
        return [*steps, ("residuals", "", {"residual": sql("outcome - x", x=own)})]
    template = "1 / (1 + EXP(-GREATEST(LEAST(x, most), -most)))"
    chances = {
        name: sql(template, x=x, most=_LARGEST_LOG_ODDS)
        for name, x in (("chance", own), ("reference_chance", col("as_reference")))
    }
    return [
        *steps,
        ("chances", f"Log odds are kept within {_LARGEST_LOG_ODDS} of 0.", chances),
        (
            "residuals",
            "",
            {"residual": sql("outcome - chance"), "spread": sql("chance * (1 - chance)")},
        ),
    ]


def _sums(model: ModelRows, name: str, found: Coefficients, scales: Sequence[float]) -> Columns:
    weight, numbers = model.weight, model.number_columns

    def weighted(*factors: Operand | None) -> exp.Expr | None:
        given = [x for x in (weight, *factors) if x is not None]
        return joined("*", given) if given else None

    def with_each_number(figure: Operand) -> Columns:
        return {f"{name}_{i}": summed(weighted(figure), x) for i, x in enumerate([None, *numbers])}

    if name == GRADIENT:
        return with_each_number("residual")
    if name == INFORMATION:
        return products(name, weighted(None if model.metric.is_amount else "spread"), numbers)
    if name == SQUARED_RESIDUALS:
        # A frequency weight stands for so many rows, and a survey weight scales one row's part.
        again = weight if model.plan.question.sampling.has_survey_weights else None
        factors = _combination_names(found) or numbers
        return products(name, weighted(again, "residual", "residual"), factors)
    if name == EXPECTED:
        return {name: summed(weight, "reference_chance")}
    if name == EXPECTED_SLOPE:
        return with_each_number(sql("reference_chance * (1 - reference_chance)"))
    if name == CHECKSUM:
        each = zip([*numbers, "outcome"], scales, strict=True)
        terms = (sql("x * k", x=x, k=number(1 / scale, as_double=True)) for x, scale in each)
        return {name: summed(weight, joined("+", terms))}
    tests = [
        sql(f"x {sign} y", x=numbers[place], y=_by_slice(end))
        for sign, ends in (("<", found.lowest), (">", found.highest))
        for place, end in ends.items()
    ]
    return {name: summed(weight, flag(joined("OR", tests) if tests else sql("1 = 0")))}
