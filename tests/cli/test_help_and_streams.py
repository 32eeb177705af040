"""The sections of --help, and the command under a foreign encoding or a limit on memory."""

import os
import re
import subprocess
import sys

import pytest

from fairsql import Spec
from fairsql.cli import sections
from fairsql.cli.commands import fairsql as command_group
from tests.support import LENDING, command


def flags_by_title(name):
    parts = re.split(r"^(\w[\w ]+):$", command(name, "--help").out, flags=re.MULTILINE)[1:]
    flags = (re.findall(r"^  (?:-\w, )?--([\w-]+)", part, re.MULTILINE) for part in parts[1::2])
    return dict(zip(parts[::2], flags, strict=True))


def test_help_groups_the_flags_by_job_with_the_everyday_ones_first():
    found = flags_by_title("audit")
    assert next(iter(found.values()))[:5] == ["by", "label", "prediction", "score", "threshold"]
    assert command("audit", "--help").out.count("SOURCE|SPEC") == 1
    assert max(map(len, found.values())) <= 12
    assert found["Options"] == ["format", "result", "stored", "debug", "help"]


@pytest.mark.parametrize("name", sections.UNUSED)
def test_a_flag_that_a_command_does_not_use_is_hidden_and_still_accepted(name):
    shown = {flag.replace("-", "_") for flags in flags_by_title(name).values() for flag in flags}
    nested = {"source", "attributes", "models", "checks"}
    assert Spec.model_fields.keys() - shown - nested == sections.UNUSED[name]
    for field in sections.UNUSED[name]:
        line = [f"--{field.replace('_', '-')}=1", *(["--into=x"] if name == "materialize" else [])]
        assert command_group.commands[name].make_context(name, line).params[field] == ("1",)


def test_output_to_a_file_is_utf_8_whatever_the_system_s_encoding():
    flags = ["--table", "t", "--prediction", "p", "--by", "g", "--where", "city <> 'Łódź'"]
    ran = subprocess.run(
        [sys.executable, "-m", "fairsql", "sql", "--plain", *flags],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert "city <> 'Łódź'" in ran.stdout.decode()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't enforce this limit")
def test_a_limit_on_memory_gives_a_report_or_an_error_and_the_caller_lives(tmp_path):
    program = f"""
import resource, fairsql
audit = fairsql.audit(spec=fairsql.Spec.load({str(LENDING)!r}), select="fpr", checks=())
resource.setrlimit(resource.RLIMIT_AS, (6_500_000 * 1024,) * 2)
try:
    audit.to_html("report.html")
    print("drawn" if "<svg" in open("report.html").read() else "empty")
except fairsql.FairsqlError as error:
    print(error)
"""
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert ran.stdout == "drawn\n" or "ulimit -v unlimited" in ran.stdout
