"""Which columns hold protected attributes, judged by their names and by their values."""

from __future__ import annotations

import re
from dataclasses import dataclass

from fairsql.starter.evidence import Naming, Roles, has_word
from fairsql.starter.profiles import MOST_VALUES, Profile
from fairsql.values import unused_name

_BESIDE = (
    "desc.*|cat|category|code|cd|id|group|grp|band|bracket|range|class|name|type|identity|derived|"
    "reported|self|primary|legal|birth|or|and|non|not|years?|yrs?|current"
)
_RACES = (
    "white|black|caucasian|cauc|african|afam|asian|hispanic|hisp|latin[aoxe]|native|indian|"
    "pacific|islander|hawaiian|non-?white|maori|aboriginal|indigenous|multiracial"
)
_COLOURS = re.compile(r"\b(red|blue|green|silver|gr[ae]y|yellow|orange|pink|gold|blonde?)\b")
_OLDEST, _AGE_EDGES = 125, [25, 45, 65]
_MOST_UNNAMED_GROUPS, _MOST_ATTRIBUTES = 12, 5


@dataclass(frozen=True)
class _ProtectedTrait:
    """A protected attribute: the words that name it, and those of its values."""

    names: str
    values: str = "(?!)"
    # Words that may stand beside its name.
    beside: str = "(?!)"

    @property
    def naming(self) -> Naming:
        return Naming(usual=self.names, beside=f"{_BESIDE}|{self.beside}")

    def is_held_by(self, column: Profile) -> bool:
        """Whether most rows have one of its values, in at least two different ones."""
        own = [value for value in column.counts if re.search(self.values, value)]
        has_rest = len(own) == 1 and set(column.counts) - set(own) <= {"other", "minority"}
        return (
            (len(own) > 1 or has_rest)
            and 2 * sum(column.counts[value] for value in own) > column.n_rows
            and not any(map(_COLOURS.search, column.counts))
        )


_AGE = _ProtectedTrait("age|age(cat|group|grp|band)|alter|edad")
_KINDS = (
    _ProtectedTrait(
        "sex|sex(code|desc)|gender|(fe)?male|woman|geschlecht|sexe|sexo|g[eé]nero",
        r"^(\d\W+)?([fm]|(fe)?males?|wom[ae]n|m[ae]n|girls?|boys?|non-?binary|femme|homme|"
        "weiblich|männlich|mujer|hombre|fem[ei]nino|masculino)$",
    ),
    _ProtectedTrait(
        "race|race(desc|eth|ethnicity|cat)|ethnic.*|minority|nonwhite|raza",
        rf"\b({_RACES})\b",
        beside="origin|background",
    ),
    _ProtectedTrait("black|afam|african", beside="american"),
    _ProtectedTrait("hispanic|hispan|hisp|latin[aoxe]", beside="origin|ethnicity"),
    _AGE,
    _ProtectedTrait("disabled|disability"),
    _ProtectedTrait(
        "relig.*", r"\b(catholic|protestant|christian|muslim|jewish|hindu|buddhist|sikh)\b"
    ),
    _ProtectedTrait("white|caucasian"),
    _ProtectedTrait("asian"),
    _ProtectedTrait(
        "nationality|citizen.*|immigrant|foreign|native", beside="born|american|speaker"
    ),
    _ProtectedTrait("caste"),
    _ProtectedTrait("veteran"),
    _ProtectedTrait("pregnan.*"),
    _ProtectedTrait("sexuality|lgbt.*|orientation", beside="sexual"),
)
# What names a column of groups, if no column is of a kind above.
_ANY_GROUPS = Naming(strong="protected|sensitive|demographic|subgroup", usual="group")
_LESS_USUAL = "marital|married|language|country"


def _is_years(column: Profile) -> bool:
    """Whether it holds ages that are too many to be groups as they are."""
    is_plausible = column.span and 0 <= column.span[0] <= column.span[1] <= _OLDEST
    return bool(is_plausible) and column.n_values > _MOST_UNNAMED_GROUPS


def _may_be_groups(column: Profile) -> bool:
    return 1 < column.n_values <= MOST_VALUES and column.is_whole and not column.is_time


def _columns_of(kind: _ProtectedTrait, columns: list[Profile]) -> list[Profile]:
    """The columns that surely hold the attribute, the most readable first.

    Values count only if no column is named for it, as F and M beside `sex` mean something else.
    """
    few = [column for column in columns if _may_be_groups(column)]
    # A share or a count of women is named for them too.
    few = [column for column in few if not column.span or column.n_values <= _MOST_UNNAMED_GROUPS]
    named = kind.naming.surest(few)
    if kind is _AGE:
        return named or kind.naming.surest(filter(_is_years, columns))
    held = [column for column in few if kind.is_held_by(column)]
    if not named and len(held) > 1:
        held = kind.naming.mentioning(held) or held
        return held if len(held) == 1 else []
    return sorted(named, key=lambda column: bool(column.span)) or held


def choose(found: Roles) -> None:
    """Chooses `by`. No column that may be an attribute is left free for another role."""
    columns, chosen, possible = found.free, list[Profile](), list[Profile]()
    for kind in _KINDS:
        own = _columns_of(kind, [column for column in columns if column not in chosen])
        # Race and ethnicity are often two columns, where two columns of sex are one in two codings.
        distinct = {has_word(column, "ethnic.*"): column for column in reversed(own)}
        chosen += distinct.values()
        few = list(filter(_may_be_groups, columns))
        possible += [*own, *kind.naming.mentioning(few), *filter(kind.is_held_by, few)]
    if len(chosen) == 1 and not chosen[0].is_whole:
        # With nothing else to show that the rows are people, this may be the age of anything.
        chosen = []
    if not chosen and len(named := _ANY_GROUPS.surest(filter(_may_be_groups, columns))) == 1:
        chosen = named
    by = [column for column in columns if column in chosen[:_MOST_ATTRIBUTES]]
    names = [column.name for column in by if not _is_years(column)]
    for ages in filter(_is_years, by):
        names.append(unused_name("age_band", [column.name for column in columns]))
        band = {names[-1]: {"column": ages.name, "edges": _AGE_EDGES}}
        found.choose("attributes", band, "bands for a continuous column")
    if names:
        found.choose("by", names, "the groups to compare")
    possible += [c for c in columns if _may_be_groups(c) and has_word(c, _LESS_USUAL)]
    found.offer("by", (column for column in possible if column not in by))
    found.free = [column for column in columns if column not in (*by, *possible)]


def offer_others(found: Roles) -> None:
    """Offers the columns with few values that got no other role, those of words first."""
    few = [c for c in found.free if _may_be_groups(c) and c.n_values <= _MOST_UNNAMED_GROUPS]
    found.offer("by", sorted(few, key=lambda column: bool(column.span)))
