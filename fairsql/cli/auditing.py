"""The commands that run an audit and show it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairsql.cli import flags, options, streams

if TYPE_CHECKING:
    from fairsql.run import Run


@click.command(cls=flags.SpecCommand)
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
    from fairsql.export import formats, terminal, terminal_table
    from fairsql.plan import tables

    if result:
        tables.named(result)
    with streams.progress("Auditing"):
        run = _sound_run(target, stored, given, result)
        if form == "json":
            wanted = tables.wanted(run.results.question, [result] if result else [])
            output = formats.as_json(run, [table.name for table in wanted], run.notes)
        elif form == "table" and result:
            output = terminal_table.one_table(run.results, result)
        elif form == "table":
            output = terminal.report(run)
        else:
            write = formats.as_csv if form == "csv" else formats.as_markdown
            output = write(run.results, result or "disparities")
    streams.emit(output)
    streams.tell_each("note", run.notes)
    streams.tell_each("warning", run.warnings)


def _sound_run(
    target: str | None, stored: str | None, given: dict[str, Any], table: str | None
) -> Run:
    """Runs the audit, and fails if the data has problems or the table can't be given."""
    from fairsql import api
    from fairsql.plan import question_of, tables
    from fairsql.run import notes
    from fairsql.spec.checklist import checks_within
    from fairsql.spec.model import complete, overridden

    spec, fields = flags.read(target, given)
    if spec and "by" in fields and table != "checks":
        fields["checks"] = checks_within(overridden(spec, fields | {"checks": ()}), spec.checks)
        if dropped := len(spec.checks) - len(fields["checks"]):
            streams.tell(f"note: --by leaves out the attributes of {dropped} of the file's checks.")
    if table and not stored:
        tables.required(question_of(complete(spec, fields)), table)
    run = api.run(None, spec, stored, fields).require_sound()
    if table:
        tables.required(run.results.question, table)
    if table != "impact":
        return run
    return replace(run, first_notes=[*run.first_notes, *notes.on_impact(run.results)])


@click.command(cls=flags.SpecCommand)
@options.file("-o", "--output", purpose="Where to write it. Default: report.html, or report.md.")
@options.choice(
    "--layout",
    among=["full", "memo", "impact"],
    default=None,
    purpose="memo is one page for an email, and impact a page to publish. "
    "Default: full, but memo for Markdown.",
)
@options.choice(
    "--format",
    "form",
    among=["html", "markdown"],
    default=None,
    purpose="Default: html, but markdown for a file that is named .md.",
)
@click.option(
    "--description", metavar="TEXT", help="For a memo or the impact page, an account of the data."
)
@options.stored
@options.debug
def report(
    target: str | None,
    output: Path | None,
    layout: str | None,
    form: str | None,
    description: str | None,
    stored: str | None,
    **given: Any,
) -> None:
    """Write an audit as one file, for a reviewer or to publish.

    \b
    fairsql report fairness.yml -o report.html
    fairsql report fairness.yml -o memo.md
    fairsql report hiring.yml --layout impact --suppress-below 11 -o impact.md
    """
    from fairsql.export import pages, saving
    from fairsql.export.summary import Summary

    # Check the layout and the output path before the scan, which may be long and may be billed.
    request = pages.PageRequest.for_file(output, layout, form, description)
    output = output or Path("report" + request.kind.suffixes[0])
    saving.require_room(output, request.kind)
    table = "impact" if request.layout == "impact" else None
    with streams.progress("Auditing"):
        run = _sound_run(target, stored, given, table)
        request.save(summary := Summary(run), output)
    streams.tell_each("note", [*([] if table else summary.advice), *run.notes])
    streams.tell_each("warning", run.warnings)
    if table and not description:
        streams.tell("note: the page has a blank for an account of the data. Give --description.")
    streams.tell(f"wrote {output}")
