"""Rules on the shape of the package, which are held by reading its source.

Each rule is a function from source files to offences. It runs on the package, where it must find
none, and on small samples, which show that it can find one.
"""

from __future__ import annotations

import ast
import graphlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "fairsql"
# The text of each file, by its path inside the package.
Sources = Mapping[str, str]


@cache
def package() -> Sources:
    paths = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.html")])
    return {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in paths}


@cache
def _nodes_of(text: str) -> list[ast.AST]:
    return list(ast.walk(ast.parse(text)))


def nodes(sources: Sources, outside: tuple[str, ...] = ()) -> Iterator[tuple[str, ast.AST]]:
    for path, text in sources.items():
        if path.endswith(".py") and not path.startswith(outside):
            yield from ((path, node) for node in _nodes_of(text))


def offence(path: str, node: ast.expr | ast.stmt) -> str:
    return f"{path}:{node.lineno}: {ast.unparse(node).splitlines()[0]}"


def last_name(node: ast.AST) -> str | None:
    """`c` for each of `c` and `a.b.c`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


def test_the_rules_read_the_whole_package():
    assert {"api.py", "sql/core/relation.py", "export/report/report.html"} <= package().keys()


# No task is compared by name.

TASK_NAMES = {"binary", "multiclass", "regression"}
TASK_CLASSES = {name.capitalize() for name in TASK_NAMES}
MAY_NAME_TASKS = ("spec/", "plan/", "starter/")
_TASK, _COMPARES = r"\btask(\.name)?", r"\s*(==|!=|\bin\b|\bnot in\b)\s*"
_QUOTED_TASK = rf"""["']({"|".join(TASK_NAMES)})["']"""
TASK_TEST_IN_TEMPLATE = re.compile(
    rf"{_TASK}{_COMPARES}[\[(]?[\"']|{_COMPARES}[\[(]?{_QUOTED_TASK}|{_QUOTED_TASK}{_COMPARES}"
)


def _names_a_task(node: ast.AST) -> bool:
    """Whether it is a task's name, as text or as `task.name`, or a task's class."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(_names_a_task, node.elts))
    if isinstance(node, ast.BinOp):
        return _names_a_task(node.left) or _names_a_task(node.right)
    if isinstance(node, ast.Constant):
        return node.value in TASK_NAMES
    if isinstance(node, ast.Attribute) and node.attr == "name":
        return last_name(node.value) in {"task", *TASK_CLASSES}
    # sqlglot has a class called Binary too.
    return last_name(node) in TASK_CLASSES and not ast.unparse(node).startswith("exp.")


def tasks_compared_by_name(sources: Sources) -> Iterator[str]:
    for path, node in nodes(sources, outside=MAY_NAME_TASKS):
        match node:
            case ast.Compare():
                tested = [node.left, *node.comparators]
            case ast.Call(func=ast.Name(id="isinstance" | "issubclass")):
                tested = node.args[1:]
            case ast.Match():
                tested = [part for case in node.cases for part in ast.walk(case.pattern)]
            case _:
                continue
        if any(map(_names_a_task, tested)):
            yield offence(path, node)
    for path in (path for path in sources if path.endswith(".html")):
        for number, line in enumerate(sources[path].splitlines(), start=1):
            if TASK_TEST_IN_TEMPLATE.search(line):
                yield f"{path}:{number}: {line.strip()}"


def test_no_task_is_compared_by_name():
    assert list(tasks_compared_by_name(package())) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("run/a.py", 'spec.task == "binary"'),
        ("run/a.py", 'kind not in ("multiclass", "regression")'),
        ("run/a.py", "question.task.name != other"),
        ("run/a.py", "spec.task == Binary.name"),
        ("run/a.py", "isinstance(task, tasks.Binary | tasks.Multiclass)"),
        ("run/a.py", "type(task) is Regression"),
        ("run/a.py", "match task:\n case Binary(): pass"),
        ("export/a.html", '{% if question.task.name == "binary" %}'),
        ("export/a.html", "{% if kind in ('multiclass', 'regression') %}"),
    ],
)
def test_a_comparison_of_tasks_is_found(path, text):
    assert len(list(tasks_compared_by_name({path: text}))) == 1


def test_other_uses_of_a_task_s_name_are_allowed():
    sources = {
        "run/a.py": 'f"under {task.name}"',
        "plan/a.py": 'spec.task == "binary"',
        "sql/a.py": "isinstance(value, exp.Binary)",
    }
    assert list(tasks_compared_by_name(sources)) == []


# No spec is forged.

# Syntax does not show a value's type, so every copy is an offence but those of these parts.
PARTS_OF_A_SPEC = {"check"}


def forged_specs(sources: Sources) -> Iterator[str]:
    for path, node in nodes(sources, outside=("spec/",)):
        is_copy = isinstance(node, ast.Attribute) and node.attr == "model_copy"
        if is_copy and last_name(node.value) not in PARTS_OF_A_SPEC:
            yield offence(path, node)


def test_no_spec_is_copied_outside_spec():
    assert list(forged_specs(package())) == []


@pytest.mark.parametrize("copied", ["spec", "self._spec", "given", "stored()"])
def test_a_copied_spec_is_found(copied):
    text = copied + '.model_copy(update={"per": ()})'
    assert len(list(forged_specs({"store/a.py": text, "spec/a.py": text}))) == 1


# No multiplication stands for an `if`.

_CONDITIONS = re.compile(r"bool|any|all|isinstance|startswith|endswith|exists|_?(is|has|in|can)_.*")
_COUNTS = re.compile(r"len|int|round|max|min|sum|_?n_.*|.*(width|depth|count|level|power)s?", re.I)


def _is_sequence(node: ast.expr) -> bool:
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text or isinstance(node, ast.List | ast.Tuple | ast.ListComp | ast.JoinedStr)


def _called_or_named(node: ast.expr) -> str:
    return last_name(node.func if isinstance(node, ast.Call) else node) or ""


def _is_condition(node: ast.expr) -> bool:
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    is_named_so = _CONDITIONS.fullmatch(_called_or_named(node))
    return is_negation or isinstance(node, ast.Compare) or bool(is_named_so)


def _is_count(node: ast.expr) -> bool:
    """Whether it is plainly a number: a literal, arithmetic, or something named as a count."""
    is_named_so = _COUNTS.fullmatch(_called_or_named(node))
    return isinstance(node, ast.Constant | ast.BinOp) or bool(is_named_so)


def multiplications_by_a_condition(sources: Sources) -> Iterator[str]:
    """A list or a string that is written out may be multiplied only by what is plainly a count.

    Anything else may be a list or a string too, and so may not be multiplied by a condition.
    """
    for path, node in nodes(sources):
        match node:
            case ast.BinOp(op=ast.Mult(), left=left, right=right):
                pairs = [(left, right), (right, left)]
            case ast.AugAssign(op=ast.Mult(), target=left, value=right):
                pairs = [(left, right)]
            case _:
                continue
        if any(_is_condition(b) or (_is_sequence(a) and not _is_count(b)) for a, b in pairs):
            yield offence(path, node)


def test_nothing_is_multiplied_by_a_condition():
    assert list(multiplications_by_a_condition(package())) == []


@pytest.mark.parametrize(
    "text",
    [
        '["side"] * self.against_rest',
        '"s" * (count != 1)',
        '(not unit) * f" of {name}"',
        "REMEDY * bool(models)",
        "columns * plan.is_binned",
        "note *= any(hidden)",
    ],
)
def test_a_multiplication_by_a_condition_is_found(text):
    assert len(list(multiplications_by_a_condition({"a.py": text}))) == 1


@pytest.mark.parametrize("text", ["[None] * 5", '" " * (end - start)', "[0] * len(rows)", "a * b"])
def test_repetition_and_arithmetic_are_allowed(text):
    assert list(multiplications_by_a_condition({"a.py": text})) == []


# No files import each other in a circle.


def _module_of(path: str) -> str:
    return f"fairsql/{path}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def import_circle(sources: Sources) -> list[str]:
    """The modules of one circle, if there is any. Every import counts, wherever it stands."""
    modules = {_module_of(path) for path in sources if path.endswith(".py")}
    imports = defaultdict(set)
    for path, node in nodes(sources):
        if isinstance(node, ast.Import):
            imports[_module_of(path)].update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folders = f"fairsql/{path}".split("/")[: -node.level] if node.level else []
            origin = ".".join(filter(None, [*folders, node.module]))
            # `from a import b` imports the module a.b if there is one, and otherwise a.
            names = (f"{origin}.{alias.name}" for alias in node.names)
            imports[_module_of(path)].update(name if name in modules else origin for name in names)
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_no_files_import_each_other_in_a_circle():
    assert import_circle(package()) == []


@pytest.mark.parametrize(
    "text",
    [
        "import fairsql.run.a",
        "from fairsql.run import a",
        "from . import a",
        "if TYPE_CHECKING:\n from fairsql.run.a import A",
        "def f():\n from fairsql.run.a import A",
    ],
)
def test_a_circle_of_imports_is_found(text):
    sources = {"run/a.py": "from fairsql.run.b import B", "run/b.py": text}
    assert set(import_circle(sources)) == {"fairsql.run.a", "fairsql.run.b"}


def test_a_package_may_import_files_that_import_each_other_through_it():
    sources = {
        "run/__init__.py": "from fairsql.run import a",
        "run/a.py": "from fairsql.run import b",
        "run/b.py": "",
    }
    assert import_circle(sources) == []


# One word has one meaning.


def repeated_class_names(sources: Sources) -> dict[str, list[str]]:
    paths = defaultdict(list)
    for path, node in nodes(sources):
        if isinstance(node, ast.ClassDef):
            paths[node.name.lstrip("_")].append(path)
    return {name: found for name, found in paths.items() if len(found) > 1}


def test_no_class_name_occurs_twice():
    assert repeated_class_names(package()) == {}


def test_a_repeated_class_name_is_found():
    sources = {"a.py": "class Table: ...\nclass Row: ...", "b.py": "class Table: ..."}
    assert repeated_class_names(sources) == {"Table": ["a.py", "b.py"]}
