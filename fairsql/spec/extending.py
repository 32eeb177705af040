"""One set of fields laid over another, as by a flag or by `extends`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from fairsql import addresses, limits
from fairsql.errors import SpecError
from fairsql.spec import resolve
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
_WITH_PATHS = {"source", "store", "query", "where"}


class Inherited(NamedTuple):
    """Fields that have not been checked yet, with all that they take from other files."""

    fields: dict[str, Any]
    # For a field that holds paths: the folder of the file that gave it.
    folders: dict[str, Path]
    # The files that were read, each extending the next.
    files: tuple[Path, ...]


def laid_over(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {old for new, old in _REPLACES if overrides.get(new) is not None}
    return {name: x for name, x in base.items() if name not in replaced} | _respelt(overrides)


def _respelt(fields: Mapping[str, Any]) -> dict[str, Any]:
    for alias, name in ALIASES.items():
        if alias in fields and name in fields:
            raise SpecError(f"{name} and {alias} are the same field. Keep one.")
    return {ALIASES.get(name, name): value for name, value in fields.items()}


def of_file(path: Path) -> Inherited:
    found = resolved(read_spec_file(path), (path,))
    if not found.fields.get("name"):
        found.fields["name"] = os.fsencode(path.stem).decode(errors="replace")[:200]
    return found


def resolved(given: Mapping[str, Any], files: tuple[Path, ...] = ()) -> Inherited:
    """The fields, over those of the file that they extend. They come from the last of `files`."""
    own = _respelt(given)
    folders = {name: files[-1].parent.absolute() for name in _WITH_PATHS & own.keys() if files}
    if (extended := own.pop("extends", None)) is None:
        return Inherited(own, folders, files)
    path = _extended_file(extended, files)
    try:
        fields = read_spec_file(path)
    except SpecError as error:
        raise SpecError(
            f"{files[-1]}: extends: {error}" if files else f"extends: {error}"
        ) from None
    base = resolved(fields, (*files, path))
    # Two audits with one name could not be told apart.
    base.fields.pop("name", None)
    folders |= {name: folder for name, folder in base.folders.items() if name not in own}
    return Inherited(laid_over(_with_references_for(own, base.fields), own), folders, base.files)


def _extended_file(name: object, files: tuple[Path, ...]) -> Path:
    where = f"{files[-1]}: " if files else ""
    written = os.fspath(name) if isinstance(name, os.PathLike) else name
    if (
        not isinstance(written, str)
        or "://" in written
        or addresses.is_malformed(written)
        or "\0" in written
    ):
        raise SpecError(f"{where}extends takes the path of one spec file, as in ../defaults.yml.")
    path = (files[-1].parent if files else Path()) / os.path.expanduser(written)  # noqa: PTH111
    if os.path.realpath(path) in map(os.path.realpath, files):
        cycle = " -> ".join(map(str, (*files, path)))
        raise SpecError(f"extends goes round in a cycle: {cycle}. Take it out of one of them.")
    if len(files) >= limits.MAX_SPEC_DEPTH:
        raise SpecError(f"{files[0]}: extends leads through over {limits.MAX_SPEC_DEPTH} files.")
    return path


def _with_references_for(own: Mapping[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """Shared defaults may name the reference of an attribute that this spec does not audit."""
    reference = base.get("reference")
    if not (isinstance(reference, dict) and own.get("by")):
        return base
    # A `by` that is wrong is reported with the spec's other problems.
    with suppress(ValidationError):
        theirs, ours = (resolve.attribute_names(Fields(by=x.get("by") or ())) for x in (base, own))
        dropped = set(theirs or reference) - set(ours)
        return base | {"reference": {k: x for k, x in reference.items() if k not in dropped}}
    return base
