"""Where a spec's rows and its history are, once variables and relative paths are filled in."""

from __future__ import annotations

import os
import re
from pathlib import Path

from fairsql import addresses
from fairsql.errors import SpecError
from fairsql.spec.schema import Fields


def with_variables(field: str, written: str) -> str:
    """The text with each ${VAR} taken from the environment."""

    def value_of(variable: re.Match[str]) -> str:
        if not os.environ.get(variable[1]):
            raise SpecError(f"{field} uses ${{{variable[1]}}}, which is not set. Export it first.")
        return os.environ[variable[1]]

    return re.sub(r"\$\{(\w+)\}", value_of, written)


def table_name(spec: Fields) -> str | None:
    name = spec.table and with_variables("table", spec.table)
    # A table's name is shown and stored, so a variable that holds a URL must not get that far.
    if name and name != spec.table and re.search("[:@=/]", name):
        raise SpecError(f"table: {spec.table} does not hold a table's name. Check the variable.")
    return name


def source_address(spec: Fields) -> str | None:
    return _address(spec, "source", spec.source)


def store_address(spec: Fields) -> str | None:
    return _address(spec, "store", spec.store)


def _address(spec: Fields, field: str, written: str | None) -> str | None:
    """With its variables expanded, and a relative path made relative to the spec file."""
    if written is None:
        return None
    address = with_variables(field, written)
    folder, (scheme, path) = spec._folders.get(field, Path()), split_address(address)
    if addresses.is_malformed(address, folder):
        raise SpecError(addresses.MALFORMED.replace("source", field))
    if path is None:
        return address
    return scheme + str(folder / os.path.expanduser(path))  # noqa: PTH111


def stored_name(spec: Fields, written: str) -> str:
    """The name of a stored history, with the audit's name in place of {name}."""
    if "{name}" not in written:
        return written
    if not (spec.name and re.fullmatch(r"[\w .-]+", spec.name, re.ASCII)):
        raise SpecError(
            f"{written} needs a name of plain letters and digits. Give the spec a name."
        )
    return written.replace("{name}", re.sub(r"\W", "_", spec.name.lower()))


def split_address(address: str) -> tuple[str, str | None]:
    """The address as a prefix and a path on disk. The path is None if it is not on disk."""
    if url := re.fullmatch("file://(?:localhost(?=/))?(.*)", address):
        from urllib.request import url2pathname

        return "", url2pathname(url[1])
    if in_file := re.fullmatch(r"((?:sqlite|duckdb)[\w+]*:///)((?!file:|:memory:).+)", address):
        return in_file[1], in_file[2]
    return "", None if "://" in address else address
