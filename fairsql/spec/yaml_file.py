"""A spec file's text, to and from plain mappings, lists and text."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import Any, NoReturn

import yaml

from fairsql import addresses, limits
from fairsql.encoding import GUESSED, encoding_of
from fairsql.errors import SpecError
from fairsql.spec.parts import Rules
from fairsql.spec.schema import ADDRESSES, Fields
from fairsql.values import visible

_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_CURLY_QUOTED = re.compile("[\u201c\u201e](.*)[\u201c\u201d]|\u2018(.*)\u2019", re.DOTALL)
_LEADING_SPACE = re.compile(r"^[ \t\xa0]+", re.MULTILINE)
_SPACE_AFTER_MARK = re.compile(r"(^ *-|^[ \w-]*:)[\t\xa0]+", re.MULTILINE)


def read_spec_file(path: Path) -> dict[str, Any]:
    """The file's fields.

    Scalars are kept as text, since YAML would read No as false and 010 as 8.
    """
    text, encoding = _read_text(path)
    text = unicodedata.normalize("NFC", _plain_spaces(text))
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        mark = error.problem_mark or error.context_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        cause = " ".join(filter(None, [error.context, error.problem]))
        raise SpecError(
            f"{path}{place}: not valid YAML: {cause}. Check the indentation, and put quotes "
            "round a value that holds a colon, # or brackets."
        ) from None
    except yaml.YAMLError:
        raise SpecError(f"{path} is not a text file. Save the spec as YAML in UTF-8.") from None
    except RecursionError:
        raise SpecError(f"{path} nests more than {limits.MAX_SPEC_DEPTH} deep.") from None
    fields = _Builder(path).build(root, depth=0) if root else None
    if not isinstance(fields, dict):
        raise SpecError(f"{path} must hold fields, one a line, as in: label: defaulted")
    named = {re.sub(r"[- ]", "_", name.strip().lower()): value for name, value in fields.items()}
    if len(named) < len(fields):
        raise SpecError(f"{path} gives a field twice, in two spellings. Keep one.")
    # A value in the wrong encoding would silently select other rows. A comment is harmless.
    if encoding == GUESSED and (odd := [name for name in named if not str(named[name]).isascii()]):
        raise SpecError(
            f"{path} is not UTF-8, so the letters in its field {odd[0]} could only be guessed. "
            "Save the spec with the encoding UTF-8."
        )
    return named


def spec_as_yaml(spec: Fields) -> str:
    """The fields that were given, as the text of a spec file, without any address's secrets."""
    given = spec.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    given |= {name: addresses.shown(given[name]) for name in ADDRESSES if name in given}
    for part in (given, *given.get("checks", ())):
        if "by" in part:
            part["by"] = [names[0] if len(names) == 1 else names for names in part["by"]]
    # The rules of evidence go last, since the source and the columns say more.
    names = sorted(given, key=lambda name: name in Rules.model_fields)
    return "".join(as_yaml({name: given[name]}) for name in names)


class _Dumper(yaml.SafeDumper):
    """Short lists stay on one line, and whole numbers have no decimals."""

    def represent_data(self, data: Any) -> yaml.Node:
        whole = isinstance(data, float) and data.is_integer() and abs(data) < 1e15
        node = super().represent_data(int(data) if whole else data)
        if isinstance(node, yaml.SequenceNode):
            node.flow_style = not any(isinstance(item, dict) for item in data)
        elif isinstance(data, str) and (visible(data) != data or _CURLY_QUOTED.fullmatch(data)):
            node.style = '"'  # type: ignore[attr-defined]
        return node


def as_yaml(fields: dict[str, Any], *, in_braces: bool = False) -> str:
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": 10**6}
    return str(yaml.dump(fields, Dumper=_Dumper, default_flow_style=in_braces, **options))


def as_yaml_line(name: str, mapping: dict[str, Any] | list[Any]) -> str:
    """A field on one line, to be pasted.

    >>> as_yaml_line("reference", {"sex": "Male", "band": "a, b"})
    "reference: {sex: Male, band: 'a, b'}"
    """
    # Dump the whole mapping in flow style and strip its outer braces, so that YAML quotes the name
    # if need be.
    return as_yaml({name: mapping}, in_braces=True).strip()[1:-1]


def _read_text(path: Path) -> tuple[str, str]:
    """The text, and its encoding."""
    try:
        with path.open("rb") as file:
            raw = file.read(limits.MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError(f"can't read the spec {path}: {error.strerror}. Check the path.") from error
    if len(raw) > limits.MAX_SPEC_BYTES:
        raise SpecError(f"{path} is over {limits.MAX_SPEC_BYTES:,} bytes, too large for a spec.")
    encoding = encoding_of(raw)
    return raw.decode(encoding, errors="replace"), encoding


def _plain_spaces(text: str) -> str:
    """Editors and web pages indent with tabs and no-break spaces, which YAML rejects."""
    text = re.sub(r"\r\n?", "\n", text)
    text = _LEADING_SPACE.sub(lambda found: found[0].replace("\xa0", " ").expandtabs(8), text)
    return re.sub(r"[\t\xa0]+$", "", _SPACE_AFTER_MARK.sub(r"\1 ", text), flags=re.MULTILINE)


class _Builder:
    """Builds plain values from YAML nodes. It counts them, as aliases can expand to billions."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._nodes = 0

    def _refuse(self, node: yaml.Node, problem: str) -> NoReturn:
        raise SpecError(f"{self._path}, line {node.start_mark.line + 1}: {problem}")

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._nodes += 1
        if self._nodes > limits.MAX_SPEC_NODES:
            most = limits.MAX_SPEC_NODES
            self._refuse(node, f"more than {most:,} values once aliases are expanded. Use fewer.")
        if depth > limits.MAX_SPEC_DEPTH:
            self._refuse(node, f"nested more than {limits.MAX_SPEC_DEPTH} deep, or in a loop.")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if node.tag == _NULL:
            return None
        curly = _CURLY_QUOTED.fullmatch(node.value) if not getattr(node, "style", None) else None
        return (curly[1] or curly[2]) if curly else node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            name, built = self.build(key, depth + 1), self.build(value, depth + 1)
            if key.tag == _MERGE:
                for other in reversed(built) if isinstance(built, list) else [built]:
                    if not isinstance(other, dict):
                        self._refuse(key, "<< takes a mapping, or a list of them.")
                    merged |= other
            elif not isinstance(name, str):
                self._refuse(key, "a name is expected here. Put quotes round a value with {{ }}.")
            elif name in own:
                self._refuse(key, f'"{name}" is given twice. Keep one.')
            else:
                own[name] = built
        return merged | own
