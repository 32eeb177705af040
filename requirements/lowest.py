"""Print pyproject.toml's lower bounds as pip constraints, so that the two can't drift apart."""

import re
import tomllib
from itertools import chain
from pathlib import Path


def lowest_pin(requirement):
    match = re.match(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
    if match is None:
        raise SystemExit(f"{requirement} has no lower bound. Write it as name>=version")
    return "==".join(match.groups())


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
        print(lowest_pin(requirement))
