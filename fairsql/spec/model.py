"""The spec as users hold it: made from keywords or a file, and overridden by keywords or flags."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fairsql import addresses
from fairsql.errors import SpecError
from fairsql.spec import problems, resolve
from fairsql.spec.schema import ALIASES, Fields
from fairsql.spec.yaml_file import read_spec_file

# Giving the first of a pair takes the place of the second.
_REPLACES = (
    ("table", "query"),
    ("query", "table"),
    ("prediction", "threshold"),
    ("threshold", "prediction"),
    ("threshold", "predicted_positive"),
    *(("top", other) for other in ("prediction", "predicted_positive", "threshold")),
    *((other, "top") for other in ("prediction", "threshold")),
)
_WITH_PATHS = {"source", "query", "where"}


class Spec(Fields):
    """What to audit and how to judge it. docs/spec.md describes every field.

    >>> Spec(label="y", prediction="p", by=["race", ("race", "sex")]).by
    (('race',), ('race', 'sex'))
    """

    def __init__(self, /, **fields: Any) -> None:
        given = {name: value for name, value in _respelt(fields).items() if value is not None}
        try:
            super().__init__(**given)
        except ValidationError as error:
            wrong = {found["loc"][0] for found in error.errors()}
            if wrong & {"task", "classes", "amounts"}:
                wrong |= {"metrics", "classes"}
            if wrong & {"metrics", "models"}:
                wrong.add("checks")
            rest = Fields(**{name: value for name, value in given.items() if name not in wrong})
            found = [*problems.field_problems(error), *problems.conflicts(rest)]
        else:
            found = list(problems.conflicts(self))
        problems.refuse(found)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Spec:
        """Read a YAML spec. Relative paths in `source`, `query` and `where` start at its folder."""
        fields = read_spec_file(Path(path))
        try:
            spec = cls(**fields)
        except SpecError as error:
            raise SpecError(f"{path}: {error}") from None
        spec._folders = dict.fromkeys(_WITH_PATHS & fields.keys(), Path(path).parent.absolute())
        return spec

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        for name, value in given_fields(self).items():
            yield name, addresses.shown(value) if name == "source" else value


def _respelt(fields: Mapping[str, Any]) -> dict[str, Any]:
    for alias, name in ALIASES.items():
        if alias in fields and name in fields:
            raise SpecError(f"{name} and {alias} are the same field. Keep one.")
    return {ALIASES.get(name, name): value for name, value in fields.items()}


def given_fields(spec: Fields) -> dict[str, Any]:
    return {name: value for name, value in spec if name in spec.model_fields_set}


def complete(base: Spec | None, overrides: Mapping[str, Any]) -> Spec:
    """The spec with the overrides laid over it, refused unless it has all that an audit needs."""
    spec = overridden(base, overrides)
    problems.refuse(list(problems.omissions(spec)))
    return spec


def overridden(base: Spec | None, overrides: Mapping[str, Any]) -> Spec:
    if base is not None and not isinstance(base, Spec):
        raise SpecError("spec must be a fairsql.Spec. Read a file with fairsql.Spec.load(path).")
    fields = given_fields(base) if base else {}
    for given, replaced in _REPLACES:
        if overrides.get(given) is not None:
            fields.pop(replaced, None)
    spec = Spec(**{**fields, **_respelt(overrides)})
    if base and isinstance(base.reference, dict) and "reference" not in overrides:
        dropped = set(resolve.attribute_names(base)) - set(resolve.attribute_names(spec))
        kept = {name: group for name, group in base.reference.items() if name not in dropped}
        spec = spec.model_copy(update={"reference": kept})
    if base:
        spec._folders = {name: x for name, x in base._folders.items() if name not in overrides}
    return spec


def source_address(spec: Spec) -> str | None:
    """`source` with its variables expanded, and a relative path made relative to the spec file."""
    if spec.source is None:
        return None

    def value_of(variable: re.Match[str]) -> str:
        if not os.environ.get(variable[1]):
            raise SpecError(f"source uses ${{{variable[1]}}}, which is not set. Export it first.")
        return os.environ[variable[1]]

    address = re.sub(r"\$\{(\w+)\}", value_of, spec.source)
    folder, (scheme, path) = spec._folders.get("source", Path()), split_address(address)
    if addresses.is_malformed(address, folder):
        raise SpecError(addresses.MALFORMED)
    if path is None:
        return address
    return scheme + str(folder / os.path.expanduser(path))  # noqa: PTH111


def split_address(address: str) -> tuple[str, str | None]:
    """The address as a prefix and a path on disk. The path is None if it is not on disk."""
    if url := re.fullmatch("file://(?:localhost(?=/))?(.*)", address):
        from urllib.request import url2pathname

        return "", url2pathname(url[1])
    if in_file := re.fullmatch(r"((?:sqlite|duckdb)[\w+]*:///)((?!file:|:memory:).+)", address):
        return in_file[1], in_file[2]
    return "", None if "://" in address else address
