"""Shorthand that many tests share."""

import io
import re
import shlex
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import yaml

import fairsql
from fairsql import cli

ROOT = Path(__file__).parents[2]
LENDING = ROOT / "fixtures" / "lending.yml"
GYP = {"g": "text", "y": "int", "p": "int"}
BASIC = {"label": "y", "prediction": "p", "by": ["g"]}


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def command(*arguments):
    """Run the command in this process."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = cli.run([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


def followed(spec, advice):
    """The fields as they are after a line of advice that offers a column and flags."""
    spec = dict(spec)
    if renamed := re.search(r"use (\w+) in place of (.+?), and", advice):
        spec = {name: renamed[1] if x == renamed[2] else x for name, x in spec.items()}
    for flag, rest in re.findall(r"(?=--(query|where|prediction|weight-type|weight) (.*))", advice):
        if not rest.startswith("give "):
            spec[flag.replace("-", "_")] = shlex.split(rest)[0].rstrip(",")
    return spec | ({"table": None} if spec.get("query") else {})


def write_spec(folder, **fields):
    path = folder / "fairness.yml"
    path.write_text(yaml.safe_dump(fields, allow_unicode=True, sort_keys=False), encoding="utf-8")
    return path


def audit_rows(engine, rows, columns=GYP, **spec):
    return fairsql.audit(engine.source, table=engine.load(columns, rows), **BASIC | spec)


def both_ways(engine, result, **spec):
    """A result table from standalone SQL and, where the engine has a driver, from an audit."""
    yield pd.DataFrame(engine.run(fairsql.to_sql(dialect=engine.dialect, result=result, **spec)))
    if engine.source is not None:
        yield getattr(fairsql.audit(engine.source, **spec), result)


def confusion(group, tp=0, fp=0, tn=0, fn=0):
    return [(group, 1, 1)] * tp + [(group, 0, 1)] * fp + [(group, 0, 0)] * tn + [(group, 1, 0)] * fn


def row(frame, group=None, **where):
    """The one row with these values."""
    for name, value in (({"group_name": group} if group else {}) | where).items():
        frame = frame[frame[name] == value]
    assert len(frame) == 1, frame
    return frame.iloc[0]


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
