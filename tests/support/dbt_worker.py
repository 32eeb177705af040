"""Runs dbt's commands for the tests, in the Python of dbt's own environment.

Starting dbt takes longer than most builds, so this process starts it once. Each command runs in a
fork, which keeps nothing from an earlier command and leaves no database open.
"""

import gc
import importlib
import json
import multiprocessing
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import dbt.adapters
import dbt.task
from dbt.cli.main import cli, dbtRunner
from dbt.deprecations import reset_deprecations
from dbt_common.tests import enable_test_caching

COMMAND_SECONDS = 300
SMALL_PROJECT = {
    "dbt_project.yml": "name: small\nprofile: p\n",
    "models/one.sql": "{{ config(tags=['a']) }} SELECT {{ 1 }} FROM {{ source('s', 't') }}",
    "models/described.yml": (
        "sources: [{name: s, tables: [{name: t}]}]\nmodels: [{name: one, columns: [{name: c}]}]\n"
    ),
    "tests/two.sql": "SELECT * FROM {{ ref('one') }}",
}


def prepare(profiles):
    """dbt builds its schemas and reads its own macros on first use, which a parse brings about."""
    for package in (dbt.adapters, dbt.task):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    enable_test_caching()
    with tempfile.TemporaryDirectory() as folder:
        for name, text in SMALL_PROJECT.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        places = ["--project-dir", folder, "--profiles-dir", profiles]
        # The static parser starts threads, and a fork would wait for them for ever.
        options = ["--no-static-parser", "--quiet", "--log-level-file", "none"]
        parsed = dbtRunner().invoke(["parse", *options, *places])
    if not parsed.success:
        sys.exit(f"dbt could not parse a small project: {parsed.exception}")
    # dbt tells of each deprecation once in a process, and the tests look for them.
    reset_deprecations()
    gc.freeze()


def run(folder, arguments, log):
    os.chdir(folder)
    with Path(log).open("w") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
    cli(arguments, prog_name="dbt")


if __name__ == "__main__":
    for number, request in enumerate(map(json.loads, sys.stdin)):
        if number == 0:
            prepare(profiles=request["folder"])
        command = multiprocessing.get_context("fork").Process(target=run, kwargs=request)
        command.start()
        command.join(COMMAND_SECONDS)
        print("timed out" if command.is_alive() else "done", flush=True)
        command.kill()
