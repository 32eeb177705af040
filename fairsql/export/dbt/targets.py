"""Merges several dialects' templates into one, which branches on dbt's target where they differ."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from fairsql.dialects import Dialect
from fairsql.export.dbt import jinja

# Pieces of a template, by the adapters that get them.
Versions = dict[tuple[str, ...], list[str]]
_WORD = re.compile(r" *(?:\{\{.*?\}\}|[^ ])+| +")
# If the versions of a line differ in more characters, each is written whole in its own branch.
_MOST_INLINE = 24


class Targets:
    def __init__(self, dialects: Sequence[Dialect]) -> None:
        self.dialects = dialects
        # If two dialects serve an adapter, it gets the dialect that has the adapter's name.
        self._dialect_of = {a: d.name for d in dialects for a in d.dbt_adapters}
        self._dialect_of |= {d.name: d.name for d in dialects if d.name in d.dbt_adapters}

    @property
    def adapters(self) -> list[str]:
        return list(dict.fromkeys(a for each in self.dialects for a in each.dbt_adapters))

    def merged(self, templates: Mapping[str, str]) -> str:
        """One template that renders, on each target, as that target's dialect's template does.

        The only difference is that the first line may be blank.
        """
        versions: Versions = {
            (adapter,): list(jinja.lines(templates[self._dialect_of[adapter]]))
            for adapter in self.adapters
            if self._dialect_of[adapter] in templates
        }
        lines: list[str] = []
        for stretch in map(_merged_if_equal, _stretches(versions)):
            [first, *others] = stretch.values()
            lines += (_inline(stretch) or _branches(stretch, not lines)) if others else first
        return "\n".join(lines)


def _stretches(versions: Versions) -> Iterator[Versions]:
    """Splits the versions at the lines they all share, and yields those lines and the gaps."""
    first = next(iter(versions.values()), [])
    places = {
        key: {
            match.a + i: match.b + i
            for match in SequenceMatcher(None, first, lines, autojunk=False).get_matching_blocks()
            for i in range(match.size)
        }
        for key, lines in versions.items()
    }
    starts = dict.fromkeys(versions, 0)
    for i in (i for i in range(len(first)) if all(i in own for own in places.values())):
        yield {key: lines[starts[key] : places[key][i]] for key, lines in versions.items()}
        yield {key: [first[i]] for key in versions}
        starts = {key: places[key][i] + 1 for key in versions}
    yield {key: lines[starts[key] :] for key, lines in versions.items()}


def _merged_if_equal(versions: Versions) -> Versions:
    adapters: dict[tuple[str, ...], tuple[str, ...]] = {}
    for key, pieces in versions.items():
        adapters[tuple(pieces)] = adapters.get(tuple(pieces), ()) + key
    return {key: list(pieces) for pieces, key in adapters.items()}


def _tags(versions: Versions) -> Iterator[tuple[str, list[str]]]:
    """Each branch's Jinja tag, with its pieces.

    If every version has a branch, the last is `else`, so that an unlisted target still parses and
    reaches the error in `require_setup`.
    """
    present = {key: pieces for key, pieces in versions.items() if pieces}
    for i, (key, pieces) in enumerate(present.items(), start=1):
        test = f"target.type == '{key[0]}'" if len(key) == 1 else f"target.type in {list(key)}"
        yield "else" if i == len(versions) else f"{'elif' if i > 1 else 'if'} {test}", pieces


def _branches(versions: Versions, starts_template: bool) -> list[str]:
    lines: list[str] = []
    for tag, own in _tags(versions):
        # A branch takes over the line end before it. At the start of a template there is none.
        start = "{%" if starts_template and not lines else "{%-"
        lines += [f"{start} {tag} {'-%}' if starts_template else '%}'}", *own]
    return [*lines, "{%- endif %}"]


def _inline(versions: Versions) -> list[str] | None:
    """One line with an inline `if`, or None unless the versions differ by only a few words."""
    if any(len(own) != 1 or re.search(r"\n|\{%", own[0]) for own in versions.values()):
        return None
    words = {key: _WORD.findall(line) for key, [line] in versions.items()}
    head = jinja.n_leading(*words.values())
    tail = jinja.n_leading(*(own[head:][::-1] for own in words.values()))
    differing = {key: own[head : len(own) - tail] for key, own in words.items()}
    if sum(len(word) for own in differing.values() for word in own) > _MOST_INLINE:
        return None
    choice = "".join(f"{{% {tag} %}}" + "".join(own) for tag, own in _tags(differing))
    any_one = next(iter(words.values()))
    return ["".join([*any_one[:head], choice, "{% endif %}", *any_one[len(any_one) - tail :]])]
