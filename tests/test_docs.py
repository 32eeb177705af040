"""The docs' examples run, and their references are complete."""

import doctest
import re
import runpy
import shlex

import duckdb
import pytest
import yaml

from fairsql import Spec, dialects, limits
from fairsql.cli.commands import fairsql as command_group
from tests.support import ROOT
from tools import documentation
from tools.documentation import BLOCK, PAGES

pytestmark = pytest.mark.slow

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
EVERYTHING = "".join(page.read_text() for page in PAGES)


@each_page
def test_examples_give_what_the_page_shows(page):
    text = page.read_text()
    with documentation.checkout_copy():
        assert documentation.up_to_date(text) == text, "run python -m tools.documentation"
        sessions = "\n".join(code for language, code in BLOCK.findall(text) if language == "pycon")
        test = doctest.DocTestParser().get_doctest(sessions, {}, page.name, None, 0)
        assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0
        for language, code in BLOCK.findall(text) if page.name == "monitoring.md" else ():
            with duckdb.connect("nights.duckdb") as warehouse:
                assert language != "sql" or warehouse.execute(code).fetchall()


@each_page
def test_examples_that_need_a_server_are_at_least_well_formed(page, tmp_path):
    for language, code in BLOCK.findall(page.read_text()):
        fields = yaml.safe_load(code) if language == "yaml" else {}
        if fields and not (fields.keys() & {"jobs", "packages"} or "data_tests" in code):
            name = re.match(r"# (?:\w+/)?(\S+\.yml)\n", code)
            (path := tmp_path / (name[1] if name else "s.yml")).write_text(code)
            assert Spec.load(path).model_fields_set - {"name"}
        elif language == "python":
            assert compile(code, page.name, "exec")
        for line in re.findall(r"^fairsql (.*)", code.replace("\\\n", ""), re.MULTILINE):
            name, *arguments = shlex.split(line.partition(" >")[0], comments=True)
            assert command_group.commands[name].make_context(name, arguments)


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings], (
            name
        )


def test_every_command_option_dialect_limit_and_page_is_documented():
    for name, command in command_group.commands.items():
        assert f"fairsql {name}" in EVERYTHING
        own = [p.opts[0] for p in command.params if p.name not in Spec.model_fields]
        assert [flag for flag in own if flag.startswith("--") and flag not in EVERYTHING] == []
    engines = (ROOT / "docs/engines.md").read_text()
    assert [d.name for d in dialects.ALL if f"| `{d.name}` |" not in engines] == []
    assert set(documentation.LIMITS) == {name for name in vars(limits) if name.startswith("MAX_")}
    assert [page for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_fixture_is_what_its_script_makes(tmp_path):
    runpy.run_path(ROOT / "fixtures/make_lending.py")["write"](tmp_path / "lending.csv")
    assert (tmp_path / "lending.csv").read_bytes() == (ROOT / "fixtures/lending.csv").read_bytes()
