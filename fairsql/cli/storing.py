"""The commands that keep results in the warehouse."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from fairsql.cli import completion, flags, options, streams
from fairsql.cli.exit_codes import CHECK_FAILED
from fairsql.errors import SpecError


@click.command(cls=flags.SpecCommand)
@click.option("--into", required=True, metavar="SCHEMA.NAME", help="The tables' schema and prefix.")
@click.option(
    "--publish", metavar="SCHEMA.NAME", help="Also write tables to share, with small groups hidden."
)
@click.option(
    "--restate",
    is_flag=True,
    help=(
        "Count stored periods again, to pick up added and deleted rows: all periods, or from "
        "--since to --until."
    ),
)
@click.option("--full-refresh", is_flag=True, help="Count every period again, as for a new spec.")
@click.option(
    "--drop-history",
    is_flag=True,
    help="With --restate or --full-refresh: delete stored history that the source no longer has.",
)
@click.option(
    "--renamed",
    is_flag=True,
    help="Keep the history although the table or its columns were renamed.",
)
@click.option(
    "--no-scan", is_flag=True, help="Only derive the results again, from the stored tally."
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
    renamed: bool,
    publish: str | None,
    named: tuple[str, ...],
    dry_run: bool,
    **given: Any,
) -> None:
    """Keep the tally and its results as tables, in the source or in another database.

    \b
    fairsql materialize fairness.yml --into ml.fairness
    fairsql materialize fairness.yml --into fairness --store history.duckdb
    """
    from fairsql import api
    from fairsql.store.options import Options

    spec, fields = flags.read(target, given)
    options = Options(
        into,
        full_refresh=full_refresh,
        drop_history=drop_history,
        scan=not no_scan,
        dry_run=dry_run,
        restate=restate,
        renamed=renamed,
        publish=publish,
        named=named,
    )
    with streams.progress("Materializing"):
        outcome = api.store(None, spec, fields, options, streams.tell)
    lines = [f"{s};\n" for s in outcome.statements] if dry_run else outcome.summary
    streams.emit("".join(f"{line}\n" for line in lines))
    streams.tell_each("warning", outcome.warnings)
    streams.tell_each("note", outcome.notes)


@click.command()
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
    metavar="NAMES",
    shell_complete=completion.dialects,
    help="The SQL of each target, as in duckdb,snowflake.",
)
@click.option(
    "--name", default="fairness", metavar="NAME", help="The models' prefix. Default: fairness."
)
@click.option(
    "--check", "only_check", is_flag=True, help="Change nothing; exit 1 if files are stale."
)
@options.results("Write only this result table's model, and the models that it and the tests need.")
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
    from fairsql import api, dialects
    from fairsql.export.dbt import project
    from fairsql.spec.model import Spec, complete

    spec = complete(Spec.load(spec_path), {})
    if not (dialect or spec.dialect or spec.source):
        raise SpecError("name the SQL dialect of the project's adapter, as in --dialect postgres.")
    listed = dialect or spec.dialect or api.dialect_of(spec).name
    chosen = {each.name: each for each in map(dialects.named, map(str.strip, listed.split(",")))}
    changes = project.changes(spec, spec_path, project_dir, [*chosen.values()], name, named)
    if not only_check:
        changes.apply()
    verbs = ("stale", "outdated") if only_check else ("wrote", "removed")
    lines = [f"{verbs[0]} {path}\n" for path in changes.write]
    lines += [f"{verbs[1]} {path}\n" for path in changes.remove]
    streams.emit("".join(lines) or "The generated files are up to date.\n")
    streams.tell_each("note", changes.notes)
    return CHECK_FAILED if only_check and lines else 0
