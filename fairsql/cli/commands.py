"""The `fairsql` command. Each imports what it needs as it runs, so that --help starts quickly."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from fairsql import addresses
from fairsql.cli import auditing, checking, completion, flags, options, storing, streams
from fairsql.errors import SpecError
from fairsql.version import VERSION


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


for command in (auditing.audit, auditing.report, checking.check, storing.materialize, storing.dbt):
    fairsql.add_command(command)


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

    if addresses.is_spec_file(target):
        raise SpecError(f"init reads data, and {target} is a spec. Give the file or the URL.")
    if not addresses.is_spec_file(str(output)):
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
@click.option(
    "--plain", is_flag=True, help="Print a short query, for one grouping and clean 0/1 columns."
)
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
