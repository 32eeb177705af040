"""Version 0.1.0, from this repository's history, for what its users have stored."""

import subprocess
import sys
import tempfile
from functools import cache

import pytest

from tests.support import ROOT

COMMIT = "2952eb1"


def unpack(folder):
    archive = subprocess.run(
        ["git", "archive", COMMIT, "fairsql"], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.fail(f"this test needs commit {COMMIT}. Run git fetch --unshallow.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


@cache
def _folder():
    folder = tempfile.TemporaryDirectory(prefix="fairsql-release-")
    unpack(folder.name)
    return folder


def run(*arguments, code=0):
    """Its command. Python takes the package from the working folder before the installed one."""
    line = [sys.executable, "-m", "fairsql", *map(str, arguments)]
    ran = subprocess.run(line, cwd=_folder().name, capture_output=True, text=True, check=False)
    assert ran.returncode == code, ran.stderr
    return ran.stderr
