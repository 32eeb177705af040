"""Generating a dbt project, and reading its SQL without dbt."""

import datetime
from types import SimpleNamespace

import jinja2

from tests.support import command, write_spec

FOLDERS = ("sql", "tests", "macros")


def generate(folder, *flags, dialect="duckdb", settings="", **spec):
    (folder / "dbt_project.yml").write_text(f"name: p\nprofile: p\nmodel-paths: [sql]\n{settings}")
    return command(
        "dbt", write_spec(folder, **spec), "--project-dir", folder, "--dialect", dialect, *flags
    )


def files(folder):
    return {
        str(p.relative_to(folder)): p.read_text()
        for p in folder.glob("*/*/*")
        if p.parts[-3] in FOLDERS
    }


class Relation(str):
    render = str.__str__


def rendered(folder, node, adapter, ref=str, start_date=None):
    """A model's or a test's SQL, as dbt would compile it for that adapter."""
    written = files(folder)
    macros = "".join(text for name, text in written.items() if name.startswith("macros/"))
    [text] = (text for name, text in written.items() if name.endswith(f"/fairness_{node}.sql"))
    context = {
        "target": SimpleNamespace(type=adapter),
        "ref": lambda name: Relation(ref(name)),
        "config": lambda **_: "",
    }
    context |= {"execute": False, "this": "tally", "modules": SimpleNamespace(datetime=datetime)}
    context |= vars(jinja2.Template(macros).make_module(context))
    # The one macro that asks the warehouse.
    context["fairness__start_date"] = lambda: start_date
    return jinja2.Template(text).render(context).split("\n\n", 1)[1].strip()
