"""The commands. Each imports what it needs as it runs, so that --help starts quickly."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairsql.cli import completion, flags, options, streams
from fairsql.errors import FairsqlError, SpecError
from fairsql.version import VERSION

if TYPE_CHECKING:
    from fairsql.run import Run

CHECK_FAILED = 1


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, message="fairsql %(version)s")
@options.debug
def fairsql() -> None:
    """Audit a model's predictions for fairness where the data lives.

    \b
    fairsql init loans.csv
    fairsql audit fairness.yml
    fairsql report fairness.yml -o report.html

    For completion in bash: eval "$(_FAIRSQL_COMPLETE=bash_source fairsql)"

    Exit codes: 0 done, 1 a check failed, 2 bad usage, spec or data, 3 the database or fairsql
    failed, 130 interrupted, 143 terminated.
    """


@fairsql.command(cls=flags.SpecCommand)
@options.output_format("json", "csv", "markdown")
@options.result
@options.stored
@options.debug
def audit(
    target: str | None, form: str, result: str | None, stored: str | None, **given: Any
) -> None:
    """Compare groups on every metric and criterion, with one scan.

    \b
    fairsql audit loans.csv --label defaulted --score risk --threshold 0.5 --by sex
    fairsql audit fairness.yml --format json
    """
    from fairsql.export import formats, terminal
    from fairsql.sql import results

    if result:
        results.named(result)
    with streams.progress("Auditing"):
        run = _look(target, stored, given, result)
        if form == "json":
            tables, spec = results.TABLES.items(), run.tally.spec
            names = [name for name, table in tables if table.is_asked_for(spec) or name == result]
            output = formats.as_json(run.tally, names, run.notes)
        elif form == "table":
            output = terminal.one_table(run, result) if result else terminal.report(run)
        else:
            write = formats.as_csv if form == "csv" else formats.as_markdown
            output = write(run.tally, result or "disparities")
    streams.emit(output)
    streams.tell_each("note", run.notes)


def _look(target: str | None, stored: str | None, given: dict[str, Any], table: str | None) -> Run:
    """A sound run that has the table, with any notes on that."""
    from fairsql import api
    from fairsql.run import notes
    from fairsql.spec.checklist import checks_within
    from fairsql.spec.model import complete, overridden
    from fairsql.sql import results

    spec, fields = flags.read(target, given)
    if spec and "by" in fields and table != "checks":
        fields["checks"] = checks_within(overridden(spec, fields | {"checks": ()}), spec.checks)
        if dropped := len(spec.checks) - len(fields["checks"]):
            streams.tell(f"note: --by leaves out the attributes of {dropped} of the file's checks.")
    if table and not stored:
        results.required(complete(spec, fields), table)
    run = api.run(None, spec, stored, fields).require_sound()
    if table:
        results.required(run.tally.spec, table)
    if table != "impact":
        return run
    return replace(run, first_notes=[*run.first_notes, *notes.on_impact(run.tally)])


@fairsql.command(cls=flags.SpecCommand)
@options.file("-o", "--output", purpose="Where to write it. Default: report.html, or report.md.")
@options.choice("--layout", "full", "impact", purpose="impact is a short page to publish.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "markdown"], case_sensitive=False),
    help="Default: html, but markdown for an impact page that is named .md.",
)
@click.option("--description", metavar="TEXT", help="For the impact page, an account of the data.")
@options.stored
@options.debug
def report(
    target: str | None,
    output: Path | None,
    layout: str,
    form: str | None,
    description: str | None,
    stored: str | None,
    **given: Any,
) -> None:
    """Write an audit as one file, for a reviewer or to publish.

    \b
    fairsql report fairness.yml -o report.html
    fairsql report hiring.yml --layout impact --suppress-below 11 -o impact.md
    """
    from fairsql.export import saving
    from fairsql.export.report import require_layout
    from fairsql.frames import Audit

    table = "impact" if layout == "impact" else None
    is_named_markdown = table and output and output.suffix.lower() in (".md", ".markdown")
    form = form or ("markdown" if is_named_markdown else "html")
    output = output or Path("report.html" if form == "html" else "report.md")
    if table and output.suffix.lower() == ".pdf":
        raise SpecError("fairsql writes no PDF. Name an .html file, and print that from a browser.")
    # Both are known before the scan, which may be long and may be billed.
    require_layout(layout, form, description)
    saving.require_room(output, saving.HTML if form == "html" else saving.MARKDOWN)
    with streams.progress("Auditing"):
        run = _look(target, stored, given, table)
        write = Audit.to_html if form == "html" else Audit.to_markdown
        write(Audit(run), output, layout=layout, description=description)
    streams.tell_each("note", run.notes)
    if table and not description:
        streams.tell("note: the page has a blank for an account of the data. Give --description.")
    streams.tell(f"wrote {output}")


@fairsql.command(cls=flags.SourceCommand)
@options.file("-o", "--output", purpose="Where to write it.", default="fairness.yml")
@options.debug
def init(target: str, output: Path, **given: Any) -> None:
    """Write a first spec, with guesses from the source's columns.

    \b
    fairsql init loans.csv
    fairsql init postgresql://ana@host/db --table ml.predictions
    """
    from fairsql import starter
    from fairsql.export import saving
    from fairsql.spec import Spec

    if flags.is_spec_file(target):
        raise SpecError(f"init reads data, and {target} is a spec. Give the file or the URL.")
    if not flags.is_spec_file(str(output)):
        raise SpecError(f"a spec's name must end in .yml or .yaml, and {output} does not.")
    saving.require_room(output, saving.FIRST_SPEC)
    with streams.progress("Looking at the columns"):
        text, to_do = starter.first_spec(Spec(**flags.read(target, given)[1]), output.parent)
    saving.save({output: text}, saving.FIRST_SPEC)
    streams.emit(text)
    streams.tell(
        f"\nwrote {output}. Check its guesses, then run: fairsql audit {shlex.quote(str(output))}"
    )
    streams.tell_each("to do", to_do)


@fairsql.command(cls=flags.SpecCommand)
@options.result
@click.option("--plain", is_flag=True, help="The short query for one grouping of clean columns.")
@options.debug
def sql(target: str | None, result: str | None, plain: bool, **given: Any) -> None:
    """Print one standalone statement for a result table.

    \b
    fairsql sql fairness.yml --dialect snowflake --result criteria
    fairsql sql fairness.yml --by sex --select selection_rate,fpr --plain
    """
    from fairsql import api

    spec, fields = flags.read(target, given)
    streams.emit(api.to_sql(result=result, plain=plain, spec=spec, **fields) + "\n")
    streams.tell_each("note", spec._notes if spec else ())


@fairsql.command(cls=flags.SpecCommand)
@options.output_format("json", "markdown")
@options.file("--junit", purpose="Also write JUnit XML to this file.")
@options.stored
@options.debug
def check(
    target: str | None, form: str, junit: Path | None, stored: str | None, **given: Any
) -> int:
    """Run the spec's checks, and exit 1 if any blocks.

    \b
    fairsql check fairness.yml --junit results.xml
    """
    from fairsql import api
    from fairsql.export import check_outcomes, formats, saving
    from fairsql.spec.checklist import checklist
    from fairsql.spec.model import complete

    if junit:
        saving.require_room(junit, saving.JUNIT)
    try:
        spec, fields = flags.read(target, given)
        if spec or not stored:
            checklist(complete(spec, fields))
        with streams.progress("Checking"):
            run = api.run(None, spec, stored, fields)
            outcomes = check_outcomes.summarise(run)
    except FairsqlError as error:
        if junit:
            # Left as it was, the file would show the last run's outcome as this one's.
            saving.save({junit: check_outcomes.as_junit([], str(error))}, saving.JUNIT)
        raise
    if junit:
        saving.save({junit: check_outcomes.as_junit(outcomes)}, saving.JUNIT)
    if form == "json":
        overview = [each.as_record(is_monitored=bool(run.tally.spec.period)) for each in outcomes]
        remarks = run.problems + run.notes
        streams.emit(formats.as_json(run.tally, ["checks"], remarks, summary=overview))
    else:
        write = check_outcomes.for_terminal if form == "table" else check_outcomes.as_markdown
        streams.emit(write(outcomes, run))
    streams.tell_each("problem", run.problems)
    streams.tell_each("note", run.notes)
    return CHECK_FAILED if any(outcome.blocking for outcome in outcomes) else 0


@fairsql.command(cls=flags.SpecCommand)
@click.option("--into", required=True, metavar="SCHEMA.NAME", help="The tables' schema and prefix.")
@click.option("--full-refresh", is_flag=True, help="Rebuild everything from the source.")
@click.option(
    "--drop-history", is_flag=True, help="Let a rebuild drop periods the source has lost."
)
@click.option(
    "--no-scan", is_flag=True, help="Only derive the results again, from the stored tally."
)
@click.option(
    "--restate", is_flag=True, help="Make the periods from --since to --until equal to the source."
)
@options.results("Also keep this table, as in impact.")
@click.option("--dry-run", is_flag=True, help="Print the statements, and change nothing.")
@options.debug
def materialize(
    target: str | None,
    into: str,
    full_refresh: bool,
    drop_history: bool,
    no_scan: bool,
    restate: bool,
    named: tuple[str, ...],
    dry_run: bool,
    **given: Any,
) -> None:
    """Keep the tally and its results as tables in the warehouse.

    \b
    fairsql materialize fairness.yml --into ml.fairness
    """
    from fairsql.spec.model import complete
    from fairsql.store import materialize as store
    from fairsql.store.options import Options

    if restate and bool(given["since"]) != bool(given["until"]):
        # With the other taken from the spec, it could remove months that have aged out.
        raise SpecError("--restate needs both --since and --until.")
    spec = complete(*flags.read(target, given))
    options = Options(into, full_refresh, drop_history, not no_scan, dry_run, restate, named)
    with streams.progress("Materializing"):
        outcome = store.materialize(spec, options, streams.tell)
    streams.emit(
        "".join(f"{s};\n\n" for s in outcome.statements) if dry_run else outcome.summary + "\n"
    )
    streams.tell_each("warning", outcome.warnings)
    streams.tell_each("note", outcome.notes)


@fairsql.command()
@click.argument("spec_path", metavar="SPEC.yml", type=Path, shell_complete=completion.files)
@click.option(
    "--project-dir",
    type=click.Path(path_type=Path),
    default=".",
    metavar="DIR",
    help="The dbt project. Default: .",
)
@click.option(
    "--dialect",
    metavar="NAME",
    shell_complete=completion.dialects,
    help="The SQL of the project's adapter.",
)
@click.option(
    "--name", default="fairness", metavar="NAME", help="The models' prefix. Default: fairness."
)
@click.option(
    "--check", "only_check", is_flag=True, help="Change nothing; exit 1 if files are stale."
)
@options.results("Write only this table's model, and those that it and the tests read.")
@options.debug
def dbt(
    spec_path: Path,
    project_dir: Path,
    dialect: str | None,
    name: str,
    only_check: bool,
    named: tuple[str, ...],
) -> int:
    """Write models and tests into a dbt project.

    \b
    fairsql dbt fairness.yml --project-dir analytics --dialect postgres
    """
    from fairsql import api
    from fairsql.export.dbt import project
    from fairsql.spec.model import Spec, complete

    spec = complete(Spec.load(spec_path), {"dialect": dialect} if dialect else {})
    if not (spec.dialect or spec.source):
        raise SpecError("say which SQL the project's adapter speaks, as in --dialect postgres.")
    changes = project.changes(spec, spec_path, project_dir, api.dialect_of(spec), name, named)
    if not only_check:
        changes.apply()
    verbs = ("stale", "outdated") if only_check else ("wrote", "removed")
    lines = [f"{verbs[0]} {path}\n" for path in changes.write]
    lines += [f"{verbs[1]} {path}\n" for path in changes.remove]
    streams.emit("".join(lines) or "The generated files are up to date.\n")
    streams.tell_each("note", spec._notes)
    return CHECK_FAILED if only_check and lines else 0


@fairsql.command()
@click.argument("name", required=False, shell_complete=completion.metrics)
@options.debug
def metrics(name: str | None) -> None:
    """List the metrics and criteria, or explain one.

    \b
    fairsql metrics equalized_odds
    """
    from fairsql.export import reference

    streams.emit(reference.describe(name))


@fairsql.command()
@options.debug
def schema() -> None:
    """Print the spec's JSON Schema, for an editor.

    \b
    fairsql schema > fairsql.schema.json
    """
    import json

    from fairsql.spec.json_schema import json_schema

    streams.emit(json.dumps(json_schema(), indent=2) + "\n")
