"""What a project's dbt_project.yml says about the generated files."""

from __future__ import annotations

from pathlib import Path

import yaml

from fairsql.errors import SpecError


class ProjectSettings:
    def __init__(self, project: Path) -> None:
        self._project, self._file = project, project / "dbt_project.yml"
        try:
            self._given = yaml.safe_load(self._file.read_bytes())
        except OSError as error:
            raise SpecError(
                f"can't read {self._file}: {error.strerror}. "
                "Give a dbt project's folder as --project-dir."
            ) from error
        except yaml.YAMLError as error:
            raise SpecError(f"{self._file} is not valid YAML. Run dbt debug to see why.") from error

    def folder(self, kind: str) -> Path:
        """Where a model, a test or a macro goes."""
        key, default = f"{kind}-paths", f"{kind}s"
        listed = self._given.get(key, [default]) if isinstance(self._given, dict) else None
        is_listed = isinstance(listed, list) and listed and isinstance(listed[0], str)
        if not (listed and is_listed) or "{{" in listed[0]:
            raise SpecError(
                f"{self._file}: {key} must list a plain folder first, such as {default}."
            )
        return self._project / str(listed[0])

    def materializes(self, folder: str, model: str) -> bool:
        """Whether the project sets a materialization for the model, other than incremental."""
        level, nearest = self._given, None
        for key in ("models", self._given.get("name"), folder, model):
            level = level.get(key)
            if not isinstance(level, dict):
                break
            nearest = level.get("+materialized", level.get("materialized", nearest))
        # An incremental model would add every row again in each run.
        return isinstance(nearest, str) and "incremental" not in nearest
