"""The spec as users hold it: made from keywords or a file, and overridden by keywords or flags."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from fairsql import addresses
from fairsql.errors import SpecError
from fairsql.spec import extending, problems, resolve
from fairsql.spec.schema import ADDRESSES, Fields


class Spec(Fields):
    """What to audit and how to judge it. docs/spec.md describes every field.

    >>> Spec(label="y", prediction="p", by=["race", ("race", "sex")]).by
    (('race',), ('race', 'sex'))
    """

    model_config = ConfigDict(defer_build=False)

    def __init__(self, /, **fields: Any) -> None:
        inherited = extending.resolved(fields)
        given = {name: value for name, value in inherited.fields.items() if value is not None}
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
        self._folders = inherited.folders

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Spec:
        """Read a YAML spec. Its relative paths start at its folder."""
        inherited = extending.of_file(Path(path))
        try:
            spec = cls(**inherited.fields)
        except SpecError as error:
            others = "".join(f", which extends {each}" for each in inherited.files[1:])
            raise SpecError(f"{path}{others}: {error}") from None
        spec._folders = inherited.folders
        return spec

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        for name, value in given_fields(self).items():
            yield name, addresses.shown(value) if name in ADDRESSES else value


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
    spec = Spec(**extending.laid_over(given_fields(base) if base else {}, overrides))
    if base and isinstance(base.reference, dict) and "reference" not in overrides:
        dropped = set(resolve.attribute_names(base)) - set(resolve.attribute_names(spec))
        kept = {name: group for name, group in base.reference.items() if name not in dropped}
        spec = spec.model_copy(update={"reference": kept})
    if base:
        kept_folders = {name: x for name, x in base._folders.items() if name not in overrides}
        spec._folders = spec._folders | kept_folders
    return spec
