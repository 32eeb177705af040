"""Generating a dbt project, and reading its SQL without dbt."""

import datetime
from functools import cache
from types import SimpleNamespace

import jinja2

from tests.support import command, write_spec

FOLDERS = ("sql", "tests", "macros")


def generate(folder, *flags, dialect="duckdb", settings="", **spec):
    (folder / "dbt_project.yml").write_text(f"name: p\nprofile: p\nmodel-paths: [sql]\n{settings}")
    return command(
        "dbt", write_spec(folder, **spec), "--project-dir", folder, "--dialect", dialect, *flags
    )


def start_query(folder, adapter, table):
    """The statement by which a run finds where to start, in a stored tally of that name."""
    macros = "".join(text for name, text in files(folder).items() if name.startswith("macros/"))
    query = macros.partition("{%- set query %}")[2].partition("{%- endset %}")[0]
    target, history = SimpleNamespace(type=adapter), {"table": table}
    return jinja2.Template(query).render(target=target, history=history).strip()


def files(folder):
    return {
        str(p.relative_to(folder)): p.read_text()
        for p in folder.glob("*/*/*")
        if p.parts[-3] in FOLDERS
    }


@cache
def _compiled(template):
    return jinja2.Template(template, extensions=["jinja2.ext.do"])


class Relation(str):
    render = str.__str__


def rendered(folder, node, adapter, ref=str, start_date=None, **history):
    """A model's or a test's SQL, as dbt would compile it for that adapter.

    `history` is what the macro of that name would have found.
    """
    written = files(folder)
    macros = "".join(text for name, text in written.items() if name.startswith("macros/"))
    [text] = (text for name, text in written.items() if name.endswith(f"/fairness_{node}.sql"))
    context = {
        "target": SimpleNamespace(type=adapter),
        "ref": lambda name: Relation(ref(name)),
        "config": lambda **_: "",
    }
    context |= {"execute": False, "this": "tally", "modules": SimpleNamespace(datetime=datetime)}
    context |= vars(_compiled(macros).make_module(context))
    # The two macros that ask the warehouse.
    context["fairness__start_date"] = lambda _: start_date
    context["fairness__history"] = lambda: {"restates": False} | history
    return _compiled(text).render(context).split("\n\n", 1)[1].strip()
