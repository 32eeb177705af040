"""Draws charts in a process of its own, which runs this file.

The chart library's JavaScript engine ends its whole process if it can't reserve its memory, as
under ulimit -v. Here that can't take the caller along.
"""

from __future__ import annotations

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any


class WorkerEnded(Exception):
    """The process gave no chart. The argument is its exit status."""


class Worker:
    """The process is kept for later charts, since it takes about a second to start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # By the id of the process that started it, since a fork must not share its parent's.
        self._started: dict[int, subprocess.Popen[bytes]] = {}
        atexit.register(self._stop)

    def svg(self, chart: dict[str, Any]) -> str:
        with self._lock:
            process = self._started.get(os.getpid())
            if process is None or process.poll() is not None:
                self._stop()
                process = self._started[os.getpid()] = subprocess.Popen(
                    # With -P, the modules beside this file can't hide those of the same name.
                    [sys.executable, "-P", __file__, *sys.path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            try:
                return _answer(process, chart)
            except BaseException:
                # After a Ctrl-C, its next answer would be to this chart.
                self._stop()
                raise

    def _stop(self) -> None:
        if process := self._started.pop(os.getpid(), None):
            with suppress(BrokenPipeError), process:
                process.kill()


def _answer(process: subprocess.Popen[bytes], chart: dict[str, Any]) -> str:
    assert process.stdin
    assert process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(chart).encode() + b"\n")
        process.stdin.flush()
    if not (line := process.stdout.readline()):
        raise WorkerEnded(process.wait())
    answer = json.loads(line)
    if "error" in answer:
        raise ValueError(answer["error"])
    return str(answer["svg"])


def _serve() -> None:
    sys.path[:] = sys.argv[1:]
    import vl_convert

    for line in sys.stdin.buffer:
        try:
            answer = {"svg": vl_convert.vegalite_to_svg(json.loads(line), allowed_base_urls=[])}
        except ValueError as error:
            answer = {"error": str(error)}
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
