"""The spec files of a folder: those to run, and those that only hold shared defaults."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pydantic import ValidationError

from fairsql import addresses
from fairsql.errors import SpecError
from fairsql.spec import checklist, extending, places, resolve
from fairsql.spec.schema import Fields


def specs_in(folder: Path) -> tuple[list[Path], dict[Path, str]]:
    """The specs to run. Also the files that others extend and that are no audit, each with why."""
    paths, extended = list(_files(folder)), set[str]()
    if not paths:
        raise SpecError(
            f"{folder} holds no spec, which is a file named .yml or .yaml. To check the data "
            "files in a folder, name it as a spec's source."
        )
    for path in paths:
        # A file that can't be read is run, so that its error is reported.
        with suppress(SpecError):
            extended.update(map(os.path.realpath, extending.of_file(path).files[1:]))
    lacking = {path: _lack(path) for path in paths if os.path.realpath(path) in extended}
    defaults = {path: why for path, why in lacking.items() if why}
    return [path for path in paths if path not in defaults], defaults


def name_of(path: Path) -> str:
    """The audit's name, even if its spec has mistakes."""
    with suppress(SpecError):
        return str(extending.of_file(path).fields["name"])
    return path.stem


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise SpecError(f"can't list {error.filename}: {error.strerror}.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".") and os.path.realpath(Path(parent, name)) not in seen
        ]
        own = (x for x in sorted(names) if addresses.is_spec_file(x) and not x.startswith("."))
        yield from (Path(parent, name) for name in own)


def _lack(path: Path) -> str | None:
    """What keeps a file from being an audit of its own. A mistake in a field is no such thing."""
    given = {name: x for name, x in extending.of_file(path).fields.items() if x is not None}
    try:
        fields = Fields(**given)
    except ValidationError:
        return None
    needs = {
        "source": fields.source,
        "table": fields.table or fields.query or not _is_database(fields.source or ""),
        "checks": checklist.has_checks(fields),
        "by": fields.by,
        "model to audit": resolve.has_subject(fields),
    }
    return next((f"has no {what}" for what, is_given in needs.items() if not is_given), None)


def _is_database(source: str) -> bool:
    with suppress(SpecError):
        source = places.with_variables("source", source)
    is_url = "://" in source and not addresses.store_of(source)
    return is_url or "${" in source or Path(source).suffix.lower() in addresses.DATABASE_SUFFIXES
