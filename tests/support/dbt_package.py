"""The dbt package's macros without dbt, for the engines whose adapters are not installed."""

import re
from functools import cache, wraps
from types import SimpleNamespace

import jinja2

from tests.support import ROOT

PACKAGE = ROOT / "dbt_package"


class Returned(BaseException):
    """dbt's return() ends a macro with a value."""


class Refused(Exception):
    pass


def _raise(kind):
    def raising(value):
        raise kind(value)

    return raising


def _returning(macro):
    @wraps(macro, updated=())
    def call(*arguments, **keywords):
        try:
            return macro(*arguments, **keywords)
        except Returned as returned:
            return returned.args[0]

    return call


@cache
def _template():
    text = "".join(path.read_text() for path in sorted(PACKAGE.glob("macros/**/*.sql")))
    text = re.sub(r"\{% (end)?test\b", r"{% \1macro", text)
    return jinja2.Template(text, extensions=["jinja2.ext.do"])


def macros(adapter):
    package = SimpleNamespace()
    context = {"fairsql": package, "target": SimpleNamespace(type=adapter), "execute": True}
    context |= {"return": _raise(Returned), "config": lambda **_: ""}
    context["exceptions"] = SimpleNamespace(raise_compiler_error=_raise(Refused))
    for name, macro in vars(_template().make_module(context)).items():
        if callable(macro):
            setattr(package, name, _returning(macro))
    return package
