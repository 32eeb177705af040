"""What a stand-in offers besides an engine's methods."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from typing import ClassVar

from tests.support import Ran

# Left to themselves, the drivers look for a cloud's metadata address or for their vendor's hosts.
STAY_ON_LOOPBACK = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "GOOGLE_SDK_EXPERIMENTAL_PYTHON_REGIONAL_ACCESS_BOUNDARY_LOOKUP_ENABLED": "false",
    "NO_GCE_CHECK": "true",
    "NO_PROXY": "*",
    "no_proxy": "*",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
}


class Service:
    """The command runs in a process of its own, so that all that a driver prints is seen."""

    python = sys.executable
    environment: ClassVar = {}

    def n_running(self):
        """How many of fairsql's audits are running on the server."""
        raise NotImplementedError

    @contextmanager
    def auditing(self, *arguments, source=None):
        with subprocess.Popen(
            [self.python, "-m", "fairsql", "audit", source or self.source, *map(str, arguments)],
            env=os.environ | STAY_ON_LOOPBACK | self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def audit(self, *arguments, source=None):
        with self.auditing(*arguments, source=source) as process:
            return outcome(process)


def outcome(process):
    out, err = process.communicate(timeout=120)
    lines = [line for line in err.splitlines() if not line.startswith("Auditing... ")]
    return Ran(process.returncode, out, "\n".join(lines).strip())
