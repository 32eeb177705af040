"""Earlier versions, from this repository's history, for what their users have stored."""

import subprocess
import sys
import tempfile
from functools import cache

import pytest

from tests.support import ROOT

# Version 0.1.0, which wrote format 1.
COMMIT = "2952eb1"
OF_FORMAT_2 = "33cceb3"
OF_FORMAT_3 = "e76224d"


def unpack(folder, commit=COMMIT):
    archive = subprocess.run(
        ["git", "archive", commit, "fairsql"], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.fail(f"this test needs commit {commit}. Run git fetch --unshallow.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


@cache
def _folder(commit):
    folder = tempfile.TemporaryDirectory(prefix="fairsql-release-")
    unpack(folder.name, commit)
    return folder


def run(*arguments, code=0, commit=COMMIT):
    """Its command. Python takes the package from the working folder before the installed one."""
    line = [sys.executable, "-m", "fairsql", *map(str, arguments)]
    ran = subprocess.run(
        line, cwd=_folder(commit).name, capture_output=True, text=True, check=False
    )
    assert ran.returncode == code, ran.stderr
    return ran.stderr
