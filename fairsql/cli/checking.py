"""The command that runs the checks of one spec, or of every spec in a folder."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairsql import addresses
from fairsql.cli import flags, options, streams
from fairsql.cli.exit_codes import CHECK_FAILED, explained
from fairsql.errors import SpecError
from fairsql.values import slug

if TYPE_CHECKING:
    from fairsql.export.overview import CheckedSpec
    from fairsql.run import Run


@click.command(cls=flags.SpecCommand)
@options.output_format("json", "markdown")
@options.file("--junit", purpose="Also write JUnit XML to this file.")
@options.stored
@options.choice(
    "--fail-on",
    among=["any", "new"],
    default="any",
    purpose="With new and --stored, only what began since the last run blocks. Default: any.",
)
@options.debug
def check(
    target: str | None,
    form: str,
    junit: Path | None,
    stored: str | None,
    fail_on: str,
    **given: Any,
) -> int:
    """Run the checks of a spec, or of every spec in a folder, and exit 1 if any blocks.

    \b
    fairsql check fairness.yml --junit results.xml
    fairsql check specs --stored 'ml.{name}' --fail-on new
    """
    from fairsql.export import junit_xml, saving
    from fairsql.export.overview import CheckedSpec

    def record(checked: list[CheckedSpec]) -> None:
        if junit:
            saving.save({junit: junit_xml.as_junit(checked)}, saving.JUNIT)

    if junit:
        saving.require_room(junit, saving.JUNIT)
    try:
        request = _Request(stored, fail_on == "new", given, form)
        if target and flags.is_folder_of_specs(target, given):
            checked = request.of_folder(Path(target))
        else:
            checked = [request.of_one(target)]
    except Exception as error:
        # Left as it was, the file would show the last run's outcome as this one's.
        record([CheckedSpec(_name_of(target, given), *explained(error))])
        raise
    record(checked)
    return max(each.exit_code for each in checked)


def _name_of(target: str | None, given: dict[str, Any]) -> str | None:
    from fairsql.spec import folders

    of_file = folders.name_of(Path(target)) if target and addresses.is_spec_file(target) else None
    return next(iter(given["name"]), of_file)


@dataclass(frozen=True)
class _Request:
    stored: str | None
    only_new: bool
    given: dict[str, Any]
    form: str

    def __post_init__(self) -> None:
        if self.only_new and not self.stored:
            raise SpecError(
                "--fail-on new needs a record of the last run, which only a stored history has. "
                "Run fairsql materialize --into NAME before each check, and give --stored NAME."
            )

    def _run(self, target: str | None) -> tuple[Run, CheckedSpec]:
        from fairsql import api
        from fairsql.export import check_outcomes
        from fairsql.export.overview import CheckedSpec
        from fairsql.plan import question_of
        from fairsql.spec.model import complete

        spec, fields = flags.read(target, self.given)
        if spec or not self.stored:
            question_of(complete(spec, fields)).checklist.required()
        run = api.run(None, spec, self.stored, fields, reads_check_log=self.only_new)
        outcomes = check_outcomes.summarise(run)
        code = CHECK_FAILED if any(outcome.blocking for outcome in outcomes) else 0
        return run, CheckedSpec.of(run, outcomes, code)

    def of_one(self, target: str | None) -> CheckedSpec:
        from fairsql.export import check_outcomes, formats

        with streams.progress("Checking"):
            run, checked = self._run(target)
        if self.form == "json":
            streams.emit(formats.as_json(run, ["checks"], checked.notes, summary=checked.summary))
        elif self.form == "table":
            streams.emit(check_outcomes.for_terminal(checked.outcomes, run))
        else:
            streams.emit(check_outcomes.as_markdown(checked.outcomes, run))
        _tell_remarks(run, "")
        return checked

    def of_folder(self, folder: Path) -> list[CheckedSpec]:
        from fairsql.export import overview
        from fairsql.spec import folders

        if self.given["name"]:
            raise SpecError("--name would give every spec in the folder one name. Leave it out.")
        if self.stored and "{name}" not in self.stored:
            raise SpecError(
                "each spec in a folder has its own history. Write {name} for the spec's name, "
                "as in --stored 'ml.{name}', and give fairsql materialize the same as --into."
            )
        paths, defaults = folders.specs_in(folder)
        names = {path: folders.name_of(path) for path in paths}
        counts = Counter(map(slug, names.values()))
        with streams.progress("Checking"):
            checked = [
                self._in_folder(p, x, is_shared=counts[slug(x)] > 1) for p, x in names.items()
            ]
        write = {"table": overview.for_terminal, "markdown": overview.as_markdown}
        streams.emit(write.get(self.form, overview.as_json)(checked, defaults))
        return checked

    def _in_folder(self, path: Path, name: str, *, is_shared: bool) -> CheckedSpec:
        """One spec's outcome, which is its error if it has any."""
        from fairsql.export.overview import CheckedSpec

        title = str(path) if is_shared else name
        try:
            if is_shared and self.stored:
                raise SpecError(
                    f'another spec is called "{name}" too, so both would read one history. '
                    "Give each its own name."
                )
            run, checked = self._run(str(path))
        except Exception as error:
            checked = CheckedSpec(title, *explained(error))
        else:
            _tell_remarks(run, f"{title}: ")
        return replace(checked, name=title, path=str(path))


def _tell_remarks(run: Run, prefix: str) -> None:
    streams.tell_each(f"{prefix}problem", run.problems)
    streams.tell_each(f"{prefix}note", run.notes)
    streams.tell_each(f"{prefix}warning", run.warnings)
