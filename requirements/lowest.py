"""Print pyproject.toml's lower bounds as pip constraints, so that the two can't drift apart."""

import re
import tomllib
from itertools import chain
from pathlib import Path


def lower_bound(requirement):
    match = re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
    if match is None:
        raise SystemExit(f"{requirement} has no lower bound. Write it as name>=version")
    return match.groups()


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    # The package's own bounds come last, and so override those that an extra raises.
    requirements = chain(*project["optional-dependencies"].values(), project["dependencies"])
    for name, version in dict(map(lower_bound, requirements)).items():
        print(f"{name}=={version}")
