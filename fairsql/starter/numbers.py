"""Which columns hold pay to compare, and which holds each row's weight."""

from __future__ import annotations

from fairsql.starter.evidence import Naming, Roles, has_word
from fairsql.starter.profiles import Profile
from fairsql.values import slug, unused_name

_PAY = Naming(
    usual=(
        "salary|salaries|wages?|pay|earnings?|compensation|remuneration|bonus|payrate|"
        "(base|total|gross|net|overtime)(pay|salary)|gehalt|lohn|salaire|salario|sueldo"
    ),
    beside=(
        "base|basic|total|gross|net|regular|overtime|other|annual|annualized|yearly|monthly|weekly|"
        "hourly|per|hour|year|month|week|rate|amount|current|actual|fte|paid|ytd|usd|eur|gbp"
    ),
    weak="income|inc|earn.*|.*wage|.*salary|.*pay|comp|amount|cost|price|apr|interest|premium|rate",
)
_NOT_MONEY = (
    "id|code|grade|band|level|step|scale|type|class|date|year|month|week|period|basis|frequency"
)
_SAMPLING_WEIGHT = Naming(strong="fnlwgt|perwt|pwgtp|asecwt|wtfinl|pweight|sampwt|wtssall")
_WEIGHT = Naming(
    usual="weights?|wt|wgt", beside="sample|sampling|survey|case|row|instance", weak=".+wgt"
)
_COUNT = Naming(usual="n|count|freq|frequency|headcount", beside="people|rows|cases", weak="total")
_MOST_AMOUNTS = 4
# Numbers up to this, if whole, are more likely grades or codes than money.
_HIGHEST_CODE = 12


def _may_be_money(column: Profile) -> bool:
    if not column.span or column.n_values < 2:
        return False
    is_code = column.is_whole and column.span[1] <= _HIGHEST_CODE
    return not is_code and ("per" in column.words or not has_word(column, _NOT_MONEY))


def choose_amounts(found: Roles) -> None:
    """Pay is chosen only if there is no model to audit, since beside one it is likely an input.

    Beside pay, a score with neither a label nor a decision is more likely a rating of the work.
    """
    pay = _PAY.surest(filter(_may_be_money, found.free))[:_MOST_AMOUNTS]
    if pay and not found.fields.keys() & {"prediction", "label"}:
        amounts: dict[str, dict[str, str]] = {}
        for name in (column.name for column in pay):
            amounts[unused_name(slug(name), amounts)] = {"column": name, "better": "higher"}
        found.choose("amounts", amounts, "the numbers whose means to compare", *pay)
        for name in ("label", "prediction", "score"):
            found.candidates.pop(name, None)
        if "score" in found.fields:
            found.withdraw("score")
    numeric = (c for c in found.free if c.span and (_may_be_money(c) or _PAY.rank(c) == 1))
    found.offer("amounts", _PAY.mentioning(numeric))
    if not found.fields.keys() & {"prediction", "score", "amounts"}:
        found.offer("amounts", filter(_may_be_money, found.free))


def choose_weight(found: Roles, columns: list[Profile]) -> None:
    """A column that is just called weight may be a body's, and one called n may count anything."""
    positive = [c for c in found.free if c.span and c.span[0] >= 0 and c.n_values > 1]
    sampling = _SAMPLING_WEIGHT.surest(positive) or [
        column
        for column in _WEIGHT.surest(positive)
        if has_word(column, "sample|sampling|survey") or _is_around_one(column)
    ]
    counts = [c for c in _COUNT.surest(positive) if c.is_whole and _counts_the_others(c, columns)]
    if len([*sampling, *counts]) != 1:
        found.offer("weight", [*sampling, *_WEIGHT.mentioning(positive), *_COUNT.surest(positive)])
        return
    [column] = [*sampling, *counts]
    found.choose("weight", column.name, "what each row stands for", column)
    if sampling:
        found.choose("weight_type", "sampling", "a row is one person, from a survey or a sample")
    else:
        found.choose("weight_type", "frequency", "a row stands for that many people")


def _is_around_one(column: Profile) -> bool:
    return bool(column.span and 0 < column.span[0] < 1 < column.span[1] < 20)


def _counts_the_others(count: Profile, columns: list[Profile]) -> bool:
    """Whether every other column holds a few classes, with at most a row for each combination."""
    combinations = 1
    for column in (column for column in columns if column is not count):
        if not column.counts or (column.span and column.n_values > 2):
            return False
        combinations *= column.n_values
    return count.n_rows <= combinations
