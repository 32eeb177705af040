"""Which metadata file in an Iceberg table's folder is current. Only its catalog is sure."""

from __future__ import annotations

import gzip
import json
import re
from collections import Counter
from typing import NoReturn

from fairsql.errors import DataError, listing
from fairsql.sources.files.formats import ICEBERG_MARK
from fairsql.sources.files.storage import FilePath

_METADATA = re.compile(r".*\.metadata\.json(\.gz)?")
# A file named v3.metadata.json is committed as soon as it is written. One named
# 00003-UUID.metadata.json is committed only when a catalog points to it.
_VERSION = re.compile(r"v?(\d+)(?:$|\.|-[\da-f]{8}-)")


def is_table(path: FilePath) -> bool:
    if path.is_dir():
        return any(_VERSION.match(file.name) for file in _metadata_files(path))
    return bool(_METADATA.fullmatch(path.name)) and path.is_file()


def text_of(file: FilePath) -> str:
    with file.open("rb") as stream:
        content = stream.read()
    return (gzip.decompress(content) if ".gz" in file.name else content).decode()


def current(folder: FilePath) -> tuple[FilePath, tuple[str, ...]]:
    """The newest metadata file, and any note. Raises if the folder suggests it is not current."""
    files = _metadata_files(folder)
    versions = {file: _version(file.name) for file in files}
    if -1 in versions.values():
        _refuse(folder, "not every file has a version number", files)
    # A catalog that takes over a table at v3 counts its own commits from 00000 again.
    if len(styles := {file.name.startswith("v"): file for file in files}) > 1:
        _refuse(folder, "its files are named in two ways", list(styles.values()))
    newest = max(files, key=versions.__getitem__)
    if rivals := _rivals(newest, versions):
        cause = "a commit failed, or the table was made anew"
        _refuse(folder, cause, [newest, *rivals])
    hint = folder / "metadata/version-hint.text"
    if hint.is_file() and _version(text_of(hint).strip()) != versions[newest]:
        _refuse(folder, f"{hint.name} does not name the newest", files[::-1])
    note = (
        f"{folder} was read as of {newest.name}, its newest metadata. Only the catalog knows "
        "whether that commit succeeded. To be sure, give the file that the catalog names."
    )
    return newest, () if hint.is_file() or newest.name.startswith("v") else (note,)


def _metadata_files(folder: FilePath) -> list[FilePath]:
    return sorted(file for file in folder.glob(ICEBERG_MARK) if _METADATA.fullmatch(file.name))


def _version(name: str) -> int:
    number = _VERSION.match(name)
    return int(number[1]) if number else -1


def _rivals(newest: FilePath, versions: dict[FilePath, int]) -> list[FilePath]:
    """The metadata files that may be current instead of the newest.

    They are not its ancestors, and have its version, another table's UUID or a later time.
    """
    own, n_files = json.loads(text_of(newest)), Counter(versions.values())
    logged = {entry["metadata-file"].rpartition("/")[2] for entry in own.get("metadata-log", [])}
    rivals = []
    for file, version in versions.items():
        # The log lists only recent files. An older one is taken for an ancestor, without being
        # read, if no other file has its number and the next number exists.
        is_in_line = n_files[version] == 1 and version + 1 in n_files
        if file == newest or file.name in logged or is_in_line:
            continue
        other = json.loads(text_of(file))
        if (
            version == versions[newest]
            or other.get("table-uuid") != own.get("table-uuid")
            or other["last-updated-ms"] > own["last-updated-ms"]
        ):
            rivals.append(file)
    return rivals


def _refuse(folder: FilePath, cause: str, files: list[FilePath]) -> NoReturn:
    raise DataError(
        f"can't tell which metadata of the Iceberg table {folder} is current, since {cause}: "
        f"{listing(map(str, files), 4)}. Give the file that its catalog names, or from Python "
        "catalog.load_table(NAME)."
    )
