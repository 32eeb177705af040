"""Installs fairsql outside the checkout, from a wheel and from git, and audits the fixture.

Run as `python -m tools.check_install`. It downloads the dependencies, so it is no unit test.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import LENDING, ROOT, command

# Little of what is installed is ever imported, and compiling all of it takes most of pip's time.
INSTALL = ("env/bin/pip", "install", "-qq", "--no-compile")


def run(*arguments, cwd):
    return subprocess.run(arguments, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def main():
    audit = ("audit", LENDING, "--format", "markdown")
    expected = command(*audit).out
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(sys.executable, "-m", "build", "--quiet", "--outdir", folder, ROOT, cwd=folder)
        run(sys.executable, "-m", "venv", "env", cwd=folder)
        wheel = next(folder.glob("*.whl"))
        for package in (f"git+{ROOT.as_uri()}", wheel):
            run("env/bin/pip", "uninstall", "-qq", "--yes", "fairsql", cwd=folder)
            run(*INSTALL, package, cwd=folder)
            if run("env/bin/fairsql", *audit, cwd=folder) != expected:
                sys.exit(f"Installed from {package}, fairsql gives another audit.")
        impact = ("--layout", "impact", "--suppress-below", "11")
        run("env/bin/fairsql", "report", LENDING, *impact, cwd=folder)
        run(*INSTALL, f"{wheel}[report]", cwd=folder)
        run("env/bin/fairsql", "report", LENDING, cwd=folder)
    print("The wheel and the git URL give the same audit as the checkout.")


if __name__ == "__main__":
    main()
