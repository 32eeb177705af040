"""Starting and stopping a server that belongs to this test session alone."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support.engines.base import MissingEngine

LOOPBACK = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 30


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def find_program(name, package, also_in=()):
    folders = [*map(str, also_in), os.environ.get("PATH", "")]
    program = shutil.which(name, path=os.pathsep.join(folders))
    if program is None:
        raise MissingEngine(f"{name} was not found; on Debian, install {package}")
    return program


def run_program(command, **options):
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    if finished.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{finished.stdout}{finished.stderr}")
    return finished.stdout


@contextmanager
def serving(command, folder, ping, stop_signal=signal.SIGTERM, **options):
    """Run a server, from when `ping` stops raising until the block ends."""
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        _wait_until_ready(server, ping, log)
        yield
    finally:
        server.send_signal(stop_signal)
        try:
            server.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _wait_until_ready(server, ping, log):
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            ping()
            return
        except Exception as error:
            if server.poll() is not None or time.monotonic() > deadline:
                ending = log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{server.args[0]} did not start:\n{ending}") from error
            time.sleep(0.1)
