"""Writes files for the user: whole or not at all, and never over a file of another kind."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fairsql.errors import SpecError


@dataclass(frozen=True)
class Kind:
    """A kind of output, and how to tell from a file's path and first lines that it is one too."""

    is_same: Callable[[Path, str], bool]
    refusal: str
    # The name of its format, and that format's suffixes with the usual one first. A kind
    # whose files fairsql names itself has neither.
    format: str = ""
    suffixes: tuple[str, ...] = ()


# The suffixes by which other programs know a format. A file with any other may hold anything.
_KNOWN_SUFFIXES = re.compile(
    r"\.(html?|md|markdown|xml|ya?ml|pdf|docx?|odt|rtf|xlsx?|ods|pptx?|[ct]sv|jsonl?|toml|sql|"
    r"png|jpe?g|svg|parquet|duckdb|ipynb|py|tex|rst|eml|zip|gz)"
)
HTML = Kind(
    lambda path, _: path.suffix.lower() in (".html", ".htm"),
    "exists and is no .html file, so it is kept. Name another.",
    "HTML",
    (".html", ".htm"),
)
MARKDOWN = Kind(
    lambda _, head: head.startswith(("# Adverse-impact table\n", "# Fairness audit of ")),
    "exists and holds neither a memo nor an impact table, so it is kept. Name another.",
    "Markdown",
    (".md", ".markdown", ".txt"),
)
JUNIT = Kind(
    lambda path, head: "<testsuite" in head or (path.suffix.lower() == ".xml" and "<" not in head),
    "exists and holds no JUnit results, so it is kept. Name another, as in --junit results.xml",
    "XML",
    (".xml",),
)
FIRST_SPEC = Kind(
    lambda *_: False,
    "exists, and is left as it is. Name another file with --output.",
    "YAML",
    (".yml", ".yaml"),
)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpecError(f"can't write {path}: {error.strerror}. Choose another path.") from error


def is_of_kind(path: Path, kind: Kind) -> bool:
    with _writing(path), path.open(encoding="utf-8", errors="replace") as file:
        return kind.is_same(path, file.read(1000))


def require_room(path: Path, kind: Kind) -> None:
    """Refuses a path that holds another kind of file, or whose suffix is another format's."""
    with _writing(path):
        if path.is_dir():
            raise SpecError(f"{path} is a folder. Name a file in it.")
        if path.is_file() and path.stat().st_size and not is_of_kind(path, kind):
            raise SpecError(f"{path} {kind.refusal}")
    suffix = path.suffix.lower()
    if kind.format and _KNOWN_SUFFIXES.fullmatch(suffix) and suffix not in kind.suffixes:
        printing = " For a PDF, print an .html file from a browser." if suffix == ".pdf" else ""
        raise SpecError(
            f"{path} would hold {kind.format}, which is not what {suffix} stands for. "
            f"Name it {path.with_suffix(kind.suffixes[0]).name}.{printing}"
        )


def save(texts: Mapping[Path, str], kind: Kind) -> None:
    """Writes every file in full under a temporary name, before any replaces its target."""
    for path in texts:
        require_room(path, kind)
    with ExitStack() as tidying:
        drafts = {path: _draft(path, text, tidying) for path, text in texts.items()}
        for path, draft in drafts.items():
            with _writing(path):
                if draft:
                    draft.replace(os.path.realpath(path))
                else:
                    path.write_text(texts[path], encoding="utf-8")


def _draft(path: Path, text: str, tidying: ExitStack) -> Path | None:
    """Writes a temporary file beside the path. Gives None for a pipe or a device."""
    with _writing(path):
        if path.exists() and not path.is_file():
            return None
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".fairsql-{uuid.uuid4().hex}")
        tidying.callback(draft.unlink, missing_ok=True)
        draft.write_text(text, encoding="utf-8", newline="\n")
        with suppress(FileNotFoundError):
            draft.chmod(target.stat().st_mode)
        return draft
