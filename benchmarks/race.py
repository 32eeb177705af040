"""Runs contestants side by side. Times are only ever compared with others from the same run."""

import compileall
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from statistics import median

from tests.support import ROOT
from tests.support.release import unpack

PEERS = ("aequitas", "fairlearn")
# The most that a ratio to the release may be. The tenth allows for a machine's noise.
NO_SLOWER = 1.1


def release(folder):
    """The environment in which Python imports the released fairsql, and not this one."""
    tree = folder / "release"
    if not tree.exists():
        tree.mkdir()
        unpack(tree)
        compileall.compile_dir(tree, quiet=1)
    return os.environ | {"PYTHONPATH": str(tree)}


def _run(name, options, env):
    library = name.split("_")[0]
    python = ROOT / ".engines" / library / "bin/python" if library in PEERS else sys.executable
    script = ROOT / "benchmarks/contestants.py"
    ran = subprocess.run(
        [python, script, name, json.dumps(options)], capture_output=True, text=True, env=env
    )
    if ran.returncode:
        sys.exit(f"{name} failed:\n{ran.stderr}")
    return json.loads(ran.stdout.splitlines()[-1])


def contestant(name, source, env=None, **options):
    return partial(_run, name, {"source": source, **options}, env)


def clocked(action):
    start = time.perf_counter()
    action()
    return {"seconds": time.perf_counter() - start}


def program(*arguments, env=None):
    """A whole process, from its start to its exit."""
    return partial(
        clocked, partial(subprocess.run, arguments, capture_output=True, check=True, env=env)
    )


def require_agreement(ours, theirs):
    """On every figure that both give, for every group of theirs."""
    compared = 0
    for group, figures in theirs.items():
        for name in figures.keys() & ours[group].keys():
            if not math.isclose(figures[name], ours[group][name], rel_tol=1e-9):
                sys.exit(f"{name} of {group} differs: {ours[group][name]} and {figures[name]}")
            compared += 1
    if not compared:
        sys.exit("the contestants have no figure in common")


def medians(*contestants, rounds=5, shared=lambda figures: figures):
    """After a round that only checks the results. Interleaved, so a busy moment slows all alike."""
    ours, *others = (run().get("figures") for run in contestants)
    for theirs in filter(None, others):
        require_agreement(ours, shared(theirs))
    results = [[run() for run in contestants] for _ in range(rounds)]
    return [
        {key: median(result[key] for result in own) for key in own[0] if key != "figures"}
        for own in zip(*results, strict=True)
    ]


def against_release(folder, source, rounds, **spec):
    """The medians of one audit in this tree and in the release."""
    trees = (None, release(folder))
    return medians(*(contestant("fairsql", source, env, **spec) for env in trees), rounds=rounds)


@dataclass
class Line:
    measure: str
    ours: float
    theirs: float
    target: float
    unit: str = "s"
    faster: bool = False

    @property
    def ratio(self):
        return self.theirs / self.ours if self.faster else self.ours / self.theirs

    @property
    def met(self):
        return self.ratio >= self.target if self.faster else self.ratio <= self.target

    def __str__(self):
        form = ".2f" if self.unit == "s" else ",.0f"
        sides = [f"{side:{form}} {self.unit}" for side in (self.ours, self.theirs)]
        ratio = (
            f"{self.ratio:.{int(self.ratio < 10)}f}x faster"
            if self.faster
            else f"{self.ratio:.2f}x"
        )
        target = f"{'≥' if self.faster else '≤'} {self.target:g}x{'' if self.met else ', missed'}"
        return "| " + " | ".join([self.measure, *sides, ratio, target]) + " |"
